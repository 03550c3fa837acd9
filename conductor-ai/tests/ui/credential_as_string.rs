use conductor_ai::*;

/// Do.
#[tool]
fn ping(#[credential("TOKEN")] token: String) -> usize {
    token.len()
}

fn main() {
    let _ = ping::tool();
}
