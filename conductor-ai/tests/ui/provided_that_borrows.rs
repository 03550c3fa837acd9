use conductor_ai::*;

/// Do.
#[tool]
fn ping(#[provided] _names: Vec<&str>) {}

fn main() {
    let _ = ping::tool();
}
