use conductor_ai::{Agent, Flow};

struct Receipt;

fn main() {
    let _ = Agent::builder("flow").flow(async |_: Flow, _: String| Ok(Receipt));
}
