use conductor_ai::*;

/// Do.
#[tool]
fn ping(_a: &ToolContext, _b: ToolContext) {}

fn main() {
    let _ = ping::tool();
}
