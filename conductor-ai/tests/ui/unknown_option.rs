use conductor_ai::*;

/// Do.
#[tool(timeout = 5)]
fn ping() {}

fn main() {
    let _ = ping::tool();
    ping();
}
