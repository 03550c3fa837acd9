use conductor_ai::*;

/// Do.
#[tool(external, retry_count = 1)]
fn ping();

fn main() {
    let _ = ping::tool();
}
