//! A model that is named by a string alone.

use conductor_ai::{Agent, Guardrail};
use conductor_ai_runtime::dev::{Reply, ScriptedModel};
use conductor_ai_runtime::{AgentClient, AgentRuntime, Config, ErrorKind};
use conductor_ai_tests::{Scene, assert_mentions, done, in_time, model, server, value};
use serde_json::json;

use crate::monitoring::Lines;
use crate::tools::echo;

fn plain(scene: &Scene) -> conductor_ai::AgentBuilder {
    Agent::builder(&scene.name).model(format!("openai/{}", scene.name))
}

#[tokio::test]
async fn its_text_is_exact_and_a_local_servers_scripted_model_answers_for_any_provider() {
    let texts = ["{\"a\": 1} is the config", "{\"a\": 1}\n{\"b\": 2}", "12345678901234567890.10"];
    for (provider, text) in ["openai", "gemini", "groq"].into_iter().zip(texts) {
        let scene = Scene::new([Reply::call("echo", json!({"text": text})), Reply::text(text)]);
        // As in another process, which has only the server's URL.
        let runtime = AgentRuntime::new(Config::new(server().url()).domain(&scene.name)).unwrap();
        let agent = plain(&scene).model(format!("{provider}/{}", scene.name)).tool(echo::tool());
        let result = in_time(runtime.run(&agent.build().unwrap(), "go")).await.unwrap();
        assert_eq!((result.text(), &result.tool_calls()[0].result), (text, &value(text)));
    }
}

#[tokio::test]
async fn a_bare_client_runs_an_agent_that_has_only_models() {
    let scene = Scene::new([done(), done()]);
    let (client, agent) = (AgentClient::new(scene.config()).unwrap(), plain(&scene).build().unwrap());
    assert_eq!(in_time(client.run(&agent, "go")).await.unwrap().text(), "done");
    client.deploy(&agent).await.unwrap();
    let handle = client.start_deployed(&scene.name, "go").await.unwrap();
    assert_eq!(in_time(handle.result()).await.unwrap().text(), "done");

    let hooked = plain(&scene).on_model_start(async |_, _| Ok(None)).build().unwrap();
    assert_eq!(client.run(&hooked, "go").await.unwrap_err().kind(), ErrorKind::NotServed);
}

#[tokio::test]
async fn a_schedule_that_nothing_serves_is_warned_of() {
    let (scene, lines) = (Scene::new([]), Lines::default());
    let _capturing = lines.capture();
    let client = scene.runtime.client();
    client.schedule(&scene.name, "0 0 29 2 *", &plain(&scene).build().unwrap(), "go").await.unwrap();
    client.delete_schedule(&scene.name).await.unwrap();
    assert_mentions(&lines.text(), "`serve` the agent, even if it has only a model");
}

#[tokio::test]
async fn an_agents_base_url_is_that_of_its_judge_too_unless_the_provider_is_another() {
    let (scene, elsewhere) = (Scene::new([]), ScriptedModel::start().unwrap());
    let (judge, passed) = (format!("{}_judge", scene.name), || Reply::text(r#"{"passed": true}"#));
    elsewhere.script(&scene.name, [done()]);
    elsewhere.script(&judge, [passed()]);
    model().script(&judge, [passed()]);
    let judging = |provider: &str| Guardrail::model(provider, format!("{provider}/{judge}"), "Be kind.");
    scene
        .run(
            plain(&scene)
                .base_url(elsewhere.url())
                .output_guardrail(judging("openai"))
                .output_guardrail(judging("groq")),
        )
        .await;
    assert_eq!(
        [elsewhere.requests(&judge).len(), model().requests(&judge).len(), scene.requests().len()],
        [1, 1, 0]
    );
}

#[test]
fn no_feature_changes_the_order_of_keys_in_the_users_json() {
    assert_eq!(json!({"b": 1, "a": 2}).to_string(), r#"{"a":2,"b":1}"#);
}
