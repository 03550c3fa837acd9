use conductor_ai::*;

/// Do.
#[tool]
fn ping(#[provided] #[state("user")] _user: String) {}

fn main() {
    let _ = ping::tool();
}
