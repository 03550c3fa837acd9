//! Tools that make a PDF, a picture, speech and a clip. The files are on the server's disk.

use conductor_ai::{Media, ToolDef};
use conductor_ai_examples::{Setup, calls_then_report, print};
use serde_json::json;

/// The scripted model makes a placeholder of each kind.
fn model(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| "openai/scripted".to_owned())
}

fn tools() -> [ToolDef; 4] {
    [
        ToolDef::media("print", "Make a PDF.", Media::pdf()),
        ToolDef::media("draw", "Make a picture.", Media::image(model("IMAGE_MODEL"))),
        ToolDef::media("say", "Read a text aloud.", Media::audio(model("AUDIO_MODEL"), "alloy")),
        ToolDef::media("film", "Make a clip.", Media::video(model("VIDEO_MODEL"))),
    ]
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let script = calls_then_report([
        ("draw", json!({"prompt": "A lighthouse"})),
        ("say", json!({"text": "Welcome."})),
        ("film", json!({"prompt": "Waves"})),
        ("print", json!({"markdown": "# The lighthouse"})),
    ]);
    let setup = Setup::start_apart(script, |server| server).await?;

    let agent = setup.agent("studio").tools(tools()).build()?;
    print(&setup.runtime.run(&agent, "Make a one-line leaflet about a lighthouse, as a PDF.").await?);
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(tools(), "schemas/media.json")?)
}
