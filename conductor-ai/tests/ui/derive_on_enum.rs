use conductor_ai::*;

/// Do.
#[derive(Tool)]
enum Ping {
    Once,
}

fn main() {
    let _ = Ping::tool();
}
