use conductor_ai::*;

/// Do.
#[tool(credentials = "TOKEN")]
fn ping() {}

fn main() {
    let _ = ping::tool();
}
