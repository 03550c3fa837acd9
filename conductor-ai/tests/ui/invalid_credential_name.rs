use conductor_ai::*;

/// Do.
#[tool(credentials = ["my token"])]
fn ping() {}

fn main() {
    let _ = ping::tool();
}
