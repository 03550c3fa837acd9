use conductor_ai::{Agent, Flow};

fn main() {
    let _ = Agent::builder("flow").flow(|_: Flow, text: String| Ok::<_, conductor_ai::FlowError>(text));
}
