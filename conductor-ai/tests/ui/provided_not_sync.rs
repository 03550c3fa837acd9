use conductor_ai::*;

/// Do.
#[tool]
fn ping(#[provided] _count: &std::cell::Cell<u8>) {}

fn main() {
    let _ = ping::tool();
}
