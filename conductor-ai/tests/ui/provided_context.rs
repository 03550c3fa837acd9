use conductor_ai::*;

/// Do.
#[tool]
fn ping(#[provided] _ctx: &ToolContext) {}

fn main() {
    let _ = ping::tool();
}
