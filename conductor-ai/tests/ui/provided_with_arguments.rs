use conductor_ai::*;

struct Pool;

/// Do.
#[tool]
fn ping(#[provided("db")] _db: &Pool) {}

fn main() {
    let _ = ping::tool();
}
