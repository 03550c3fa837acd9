use conductor_ai::*;

/// Do.
#[tool(external, timeout_seconds = 1)]
fn ping();

fn main() {
    let _ = ping::tool();
}
