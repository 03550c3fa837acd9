use conductor_ai::*;

/// Do.
#[derive(Tool, serde::Deserialize, schemars::JsonSchema)]
struct Ping {}

fn main() {
    let _ = Ping::tool();
}
