use conductor_ai::*;

/// Do.
#[tool(external)]
fn ping() {}

fn main() {
    let _ = ping::tool();
}
