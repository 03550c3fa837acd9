use conductor_ai::*;

/// Do.
#[tool]
fn ping(#[state("visits")] _visits: &mut u32) {}

fn main() {
    let _ = ping::tool();
}
