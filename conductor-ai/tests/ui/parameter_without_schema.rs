use conductor_ai::*;

#[derive(serde::Deserialize)]
struct City;

/// Do.
#[tool]
async fn ping(_city: City) {}

fn main() {
    let _ = ping::tool();
}
