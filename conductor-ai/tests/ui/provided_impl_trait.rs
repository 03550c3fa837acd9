use conductor_ai::*;

/// Do.
#[tool]
fn ping(#[provided] _db: &impl Send) {}

fn main() {
    let _ = ping::tool();
}
