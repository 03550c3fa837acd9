//! An agent's settings take effect, or are refused.

use std::time::Duration;

use conductor_ai::{ReasoningEffort, ToolDef};
use conductor_ai_runtime::{Outcome, RunInput};
use conductor_ai_tests::{Scene, assert_mentions, done};
use serde_json::json;

#[tokio::test]
async fn each_setting_of_the_servers_model_reaches_the_providers_that_take_it() {
    type Setting = fn(conductor_ai::AgentBuilder) -> conductor_ai::AgentBuilder;
    let cases: [(&str, Setting, &str, _); 4] = [
        ("anthropic", |agent| agent.temperature(0.5), "/temperature", json!(0.5)),
        ("ollama", |agent| agent.temperature(0.5), "/options/temperature", json!(0.5)),
        ("openai", |agent| agent.reasoning_effort(ReasoningEffort::High), "/reasoning/effort", json!("high")),
        ("anthropic", |agent| agent.thinking_budget(2000), "/thinking/budget_tokens", json!(2000)),
    ];
    for (provider, set, pointer, expected) in cases {
        let scene = Scene::server_of(provider, [done()]);
        scene.run(set(scene.agent())).await;
        let body = scene.last_request().body;
        assert_eq!(body.pointer(pointer), Some(&expected), "{body}");

        let other = Scene::server_of(if provider == "openai" { "ollama" } else { "openai" }, []);
        assert_mentions(&set(other.agent()).build().unwrap_err(), "drop it");
    }
    let anthropic = || Scene::server_of("anthropic", []).agent();
    assert_mentions(&anthropic().temperature(1.5).build().unwrap_err(), "from 0 to 1");
    assert_mentions(
        &anthropic().thinking_budget(2000).max_tokens(2000).build().unwrap_err(),
        "below `max_tokens`",
    );
}

#[tokio::test]
async fn instructions_are_made_for_each_run() {
    let scene = Scene::new([done(), done()]);
    let agent = scene.agent().instructions("Be brief.").instructions_from(async |prompt, ctx| {
        Ok(format!("{prompt} is for {}.", ctx.state().get::<String>("name")?.unwrap_or_default()))
    });
    for name in ["Ada", "${workflow.secrets.TOKEN}"] {
        scene.try_run(agent.clone(), RunInput::new("This").state("name", name)).await.unwrap();
        assert_eq!(
            scene.last_request().messages[0].text().unwrap(),
            format!("This is for {name}.\n\nBe brief.")
        );
    }
}

#[tokio::test]
async fn an_agents_timeout_ends_its_runs() {
    let scene = Scene::calling("ask", json!({"question": "?"}));
    let agent = scene
        .agent()
        .timeout(Duration::from_millis(500))
        .tool(ToolDef::human("ask", "Ask."))
        .build()
        .unwrap();
    let handle = scene.runtime.start(&agent, "go").await.unwrap();
    assert_eq!(
        conductor_ai_tests::in_time(handle.result()).await.unwrap_err().outcome(),
        Some(&Outcome::TimedOut)
    );
}
