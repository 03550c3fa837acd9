use conductor_ai::*;

/// Do.
#[tool]
struct Ping;

fn main() {}
