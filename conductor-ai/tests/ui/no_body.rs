use conductor_ai::*;

/// Do.
#[tool]
fn ping();

fn main() {
    let _ = ping::tool();
}
