use conductor_ai::*;

struct Pool;

/// Do.
#[tool]
fn ping(#[provided] _db: &mut Pool) {}

fn main() {
    let _ = ping::tool();
}
