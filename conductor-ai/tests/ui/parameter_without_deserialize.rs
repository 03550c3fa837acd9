use conductor_ai::*;

#[derive(schemars::JsonSchema)]
struct City;

/// Do.
#[tool]
fn ping(_cities: &[City]) {}

fn main() {
    let _ = ping::tool();
}
