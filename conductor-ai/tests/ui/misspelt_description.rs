use conductor_ai::*;

#[tool(descripton = "Do.")]
fn ping() {}

fn main() {
    let _ = ping::tool();
}
