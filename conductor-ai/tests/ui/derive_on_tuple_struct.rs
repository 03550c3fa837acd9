use conductor_ai::*;

/// Do.
#[derive(Tool)]
struct Ping(String);

fn main() {
    let _ = Ping::tool();
}
