use conductor_ai::{Agent, Flow};

#[derive(serde::Deserialize)]
struct Order;

fn main() {
    let _ = Agent::builder("flow").flow(async |_: Flow, _: Order| Ok(()));
}
