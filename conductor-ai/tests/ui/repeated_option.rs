use conductor_ai::*;

/// Do.
#[tool(retry_count = 1, retry_count = 2)]
fn ping() {}

fn main() {
    let _ = ping::tool();
}
