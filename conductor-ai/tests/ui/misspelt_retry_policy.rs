use conductor_ai::*;

/// Do.
#[tool(retry_policy = "exponential")]
fn ping() {}

fn main() {
    let _ = ping::tool();
}
