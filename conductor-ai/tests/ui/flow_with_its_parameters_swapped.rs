use conductor_ai::{Agent, Flow};

fn main() {
    let _ = Agent::builder("flow").flow(async |text: String, _: Flow| Ok(text));
}
