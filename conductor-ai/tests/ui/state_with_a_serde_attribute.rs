use conductor_ai::*;

/// Do.
#[tool]
fn ping(#[state("visits")] #[serde(default)] _visits: u32) {}

fn main() {
    let _ = ping::tool();
}
