use conductor_ai::*;

/// Do.
#[tool(name = "get weather")]
fn ping() {}

fn main() {
    let _ = ping::tool();
}
