use conductor_ai::*;

/// Do.
#[tool]
fn ping(_agent_state: u8) {}

fn main() {
    let _ = ping::tool();
}
