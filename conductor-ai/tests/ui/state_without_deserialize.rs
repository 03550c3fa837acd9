use conductor_ai::*;

struct User;

/// Do.
#[tool]
fn ping(#[state("user")] _user: &User) {}

fn main() {
    let _ = ping::tool();
}
