use conductor_ai::*;

/// Do.
#[tool]
fn ping(#[state] _user: String) {}

fn main() {
    let _ = ping::tool();
}
