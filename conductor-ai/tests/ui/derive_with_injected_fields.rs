use conductor_ai::*;

/// Do.
#[derive(Tool, serde::Deserialize, schemars::JsonSchema)]
struct Ping {
    #[provided]
    limit: u32,
    #[state("user")]
    user: String,
    #[credential("KEY")]
    key: String,
}

fn main() {
    let _ = Ping::tool();
}
