use conductor_ai::{Agent, Flow};

fn main() {
    let _ = Agent::builder("flow").flow(async |_: Flow| Ok(()));
}
