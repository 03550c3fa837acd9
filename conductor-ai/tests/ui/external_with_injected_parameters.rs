use conductor_ai::*;

/// Do.
#[tool(external)]
fn ping(#[provided] db: &u8, #[state("user")] user: String);

fn main() {
    let _ = ping::tool();
}
