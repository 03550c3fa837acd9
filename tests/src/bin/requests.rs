//! Prints each kind of request that a hosted model is sent, one on a line, for `.ci/provider-types`.

use anyhow::Result;
use conductor_ai::{Agent, AgentBuilder, Image, ReasoningEffort, ToolChoice, tool};
use conductor_ai_runtime::dev::{DevServer, Reply, ScriptedModel};
use conductor_ai_runtime::{AgentRuntime, RunInput};
use serde_json::{Value, json};

const PICTURE: &[u8] = b"\x89PNG picture";

/// Draw a chart.
#[tool]
fn chart(title: &str, years: Option<u8>) -> (String, Image) {
    (format!("{title} {years:?}"), Image::new(PICTURE, "image/png"))
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Verdict {
    note: Option<String>,
}

type Settings = fn(AgentBuilder) -> AgentBuilder;

/// Each is a model, a tool of its provider's, and settings that it takes.
fn kinds() -> [(&'static str, Value, Settings); 9] {
    let thinking: Settings = |agent| agent.reasoning_effort(ReasoningEffort::High);
    let forced: Settings = |agent| agent.max_tokens(5000).tool_choice(ToolChoice::Tool("chart".into()));
    let sampled: Settings =
        |agent| agent.top_p(0.5).stop_sequences(["END"]).tool_choice(ToolChoice::Required);
    let search = json!({"type": "web_search_20260209", "name": "web_search"});
    [
        ("anthropic/claude-opus-5-5", search, thinking),
        ("anthropic/claude-haiku-4-5", Value::Null, thinking),
        ("anthropic/claude-opus-5", Value::Null, forced),
        ("openai/gpt-6-luna", json!({"type": "web_search"}), thinking),
        ("openai/gpt-6-sol", Value::Null, forced),
        ("openai/gpt-4.1", Value::Null, sampled),
        ("openai/gpt-oss-120b", Value::Null, |agent| {
            agent.temperature(0.5).max_tokens(5000).reasoning_effort(ReasoningEffort::Low)
        }),
        ("gemini/gemini-flash-latest", json!({"googleSearch": {}}), thinking),
        ("gemini/gemini-2.5-flash", Value::Null, |agent| {
            agent
                .thinking_budget(2000)
                .temperature(0.5)
                .stop_sequences(["END"])
                .tool_choice(ToolChoice::Tool("chart".into()))
        }),
    ]
}

#[tokio::main]
async fn main() -> Result<()> {
    let (server, scripted) = (DevServer::builder().start().await?, ScriptedModel::start()?);
    let runtime = AgentRuntime::new(server.config())?;
    for (name, provider_tool, settings) in kinds() {
        let script = name.split_once('/').unwrap_or_default().1;
        // Openai's own Chat Completions has no reasoning, so its types lack the field.
        let thought = if name.contains("gpt-4") || name.contains("gpt-oss") { "" } else { "Think" };
        let calls = Reply::text("I will draw it.")
            .and_call("chart", json!({"title": "Sales"}))
            .and_call("absent", json!({}));
        scripted.script(script, [calls.reasoning(thought), Reply::text("{}"), Reply::text("{}")]);
        let model = scripted.hosted(name);
        let model = if provider_tool.is_null() { model } else { model.provider_tool(provider_tool) };
        let agent = Agent::builder("requests").model(model).instructions("Be brief.").tool(chart::tool());
        let agent = settings(agent).answer_type::<Verdict>().build()?;
        let input = RunInput::new("Go.").attach(PICTURE, "image/png").attach(b"%PDF-1.7", "application/pdf");
        let first = runtime.run(&agent, input.media("https://files.example/a.png")).await?;
        runtime.run(&agent, RunInput::new("And?").history(first.messages())).await?;
        for request in scripted.requests(script) {
            // A real signature is base64.
            println!(
                "{}",
                json!({"model": name, "body": request.body}).to_string().replace("signed:Think", "c2lnbmVk")
            );
        }
    }
    Ok(())
}
