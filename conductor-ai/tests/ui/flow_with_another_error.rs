use conductor_ai::{Agent, Flow};

async fn check(_: Flow, text: String) -> std::io::Result<String> {
    Ok(text)
}

fn main() {
    let _ = Agent::builder("flow").flow(check);
}
