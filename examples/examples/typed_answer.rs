//! An agent whose answer is a Rust type.

use conductor_ai_examples::Setup;
use conductor_ai_runtime::dev::Reply;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Deserialize, JsonSchema)]
enum Urgency {
    Low,
    High,
}

#[derive(Deserialize, JsonSchema)]
struct Triage {
    /// The problem, in five words at most.
    summary: String,
    urgency: Urgency,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setup =
        Setup::start(|_| Reply::text(r#"{"summary": "Nobody can log in", "urgency": "High"}"#)).await?;

    let agent =
        setup.agent("triage").instructions("Sort support tickets.").answer_type::<Triage>().build()?;
    let triage: Triage =
        setup.runtime.run(&agent, "Since this morning none of us can log in!").await?.json()?;
    println!("{:?}: {}", triage.urgency, triage.summary);
    Ok(())
}
