use conductor_ai::*;

#[tool]
fn ping() {}

fn main() {
    let _ = ping::tool();
    ping();
}
