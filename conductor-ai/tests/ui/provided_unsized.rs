use conductor_ai::*;

trait Store: Send + Sync {}

/// Do.
#[tool]
fn ping(#[provided] _db: &dyn Store) {}

fn main() {
    let _ = ping::tool();
}
