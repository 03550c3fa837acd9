use conductor_ai::*;

/// Do.
#[tool]
fn ping(_labels: std::collections::HashMap<&str, u8>) {}

fn main() {
    let _ = ping::tool();
}
