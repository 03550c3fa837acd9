use conductor_ai::*;

/// Do.
#[tool(external, stateful)]
fn ping();

fn main() {
    let _ = ping::tool();
}
