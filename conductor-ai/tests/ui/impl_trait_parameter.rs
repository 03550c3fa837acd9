use conductor_ai::*;

/// Do.
#[tool]
fn ping(_value: impl Into<String>) {}

fn main() {
    let _ = ping::tool();
}
