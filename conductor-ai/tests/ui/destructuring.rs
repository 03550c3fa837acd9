use conductor_ai::*;

/// Do.
#[tool]
fn ping((x, y): (u8, u8)) -> u8 {
    x + y
}

fn main() {
    let _ = ping::tool();
}
