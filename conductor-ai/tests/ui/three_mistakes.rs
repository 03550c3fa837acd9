use conductor_ai::*;

#[tool(retry_policy = "fxed", name = "a b")]
fn ping() {}

fn main() {
    let _ = ping::tool();
    ping();
}
