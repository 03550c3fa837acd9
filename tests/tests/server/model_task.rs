//! What the server's model task does to a conversation or a reply never passes for a right result.

use conductor_ai::{Agent, AgentBuilder, Guardrail, Http, Message, Model, Strategy, ToolDef, tool};
use conductor_ai_runtime::dev::{ModelRequest, Reply};
use conductor_ai_runtime::{Outcome, RunInput};
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{PROVIDERS, Scene, TOKEN, assert_mentions, done, model, value};
use serde_json::json;

use crate::conversation::bulk;
use crate::literal_text::texts;
use crate::monitoring::Lines;
use crate::teams::saying;
use crate::tools::echo;

/// An agent on a model whose window the server knows, so that it would condense a long conversation.
fn on_known_model(scene: &Scene, family: &str, replies: impl IntoIterator<Item = Reply>) -> AgentBuilder {
    let name = format!("{family}-{}", scene.name);
    model().script(&name, replies);
    scene.agent().model(Model::server(format!("openai/{name}")))
}

fn last_request(scene: &Scene, family: &str) -> ModelRequest {
    model().requests(&format!("{family}-{}", scene.name)).pop().unwrap()
}

fn all_text(request: &ModelRequest) -> String {
    request.messages.iter().filter_map(Message::text).collect()
}

fn after_history(prompt: &str) -> RunInput {
    RunInput::new(prompt).history([Message::user("Hello."), Message::assistant("What can I do?")])
}

#[tokio::test]
async fn the_server_condenses_nothing() {
    let prompt = format!("{} {}", "Mind this. ".repeat(45), texts().join(" "));
    let instructions = "Be thorough. ".repeat(40);
    let hooks: [fn(AgentBuilder) -> AgentBuilder; 3] = [
        |agent| agent,
        |agent| agent.on_model_start(async |_, _| Ok(None)),
        |agent| agent.on_model_start(async |messages, _| Ok(Some(messages))),
    ];
    for (with_hook, bytes) in hooks.into_iter().zip([110_000, 20_000, 20_000]) {
        let (scene, family) =
            (Scene::on_server([]), if bytes > 100_000 { "gpt-4o-mini" } else { "gpt-3.5-turbo" });
        let calls = (0..4).map(|_| Reply::call("bulk", json!({"bytes": bytes})));
        let agent = on_known_model(&scene, family, calls.chain([done()])).instructions(&instructions);
        scene.try_run(with_hook(agent.tool(bulk::tool())), after_history(&prompt)).await.unwrap();

        let sent = last_request(&scene, family);
        assert_eq!(sent.tool_results().len(), 4);
        assert_eq!(sent.messages[0].text(), Some(&*instructions));
        assert_eq!(all_text(&sent).matches(&prompt).count(), 1, "{}", all_text(&sent));
        assert!(!sent.body.to_string().contains(TOKEN));
    }
}

#[tokio::test]
async fn a_long_prompt_after_a_history_is_a_plain_message() {
    let scene = Scene::on_server([]);
    let agent = || on_known_model(&scene, "gpt-3.5-turbo", [done()]).max_tokens(100);
    let history: Vec<_> = (0..4).flat_map(|_| [Message::user("Hello."), Message::assistant("Hi.")]).collect();
    for length in [500, 60_000] {
        let prompt = "p".repeat(length);
        scene.try_run(agent(), RunInput::new(&prompt).history(history.clone())).await.unwrap();
        let sent = last_request(&scene, "gpt-3.5-turbo");
        assert_eq!((sent.messages.len(), sent.messages.last()), (9, Some(&Message::user(prompt))));
    }
}

#[tokio::test]
async fn a_model_call_that_is_made_again_sends_the_same_request() {
    let prompt = format!("{} {}", "Mind this. ".repeat(45), texts().join(" "));
    let hooks: [fn(AgentBuilder) -> AgentBuilder; 3] = [
        |agent| agent,
        |agent| agent.on_model_start(async |_, _| Ok(None)),
        |agent| agent.on_model_start(async |messages, _| Ok(Some(messages))),
    ];
    for with_hook in hooks {
        let (scene, family) = (Scene::on_server([]), "gpt-3.5-turbo");
        // The server does not repeat this one within its attempt, as it does a 429.
        let busy = || [done().broken_after(1)];
        let calls = (0..4).map(|_| Reply::call("bulk", json!({"bytes": 20_000})));
        let replies = busy().into_iter().chain(calls).chain(busy()).chain(busy()).chain([done()]);
        let agent = with_hook(on_known_model(&scene, family, replies).tool(bulk::tool()));
        assert_eq!(scene.try_run(agent, after_history(&prompt)).await.unwrap().text(), "done");

        let sent = model().requests(&format!("{family}-{}", scene.name));
        assert_eq!(sent.len(), 8);
        assert_eq!(sent[1].messages.last(), Some(&Message::user(&prompt)));
        assert_eq!(sent[7].tool_results().len(), 4);
        assert_eq!(
            [&sent[1].body, &sent[6].body, &sent[7].body],
            [&sent[0].body, &sent[5].body, &sent[5].body]
        );
    }
}

#[tokio::test]
async fn a_key_that_names_a_secret_stays_text() {
    let (scene, key) = (Scene::on_server([]), "${workflow.secrets.TOKEN}");
    let keyed = ToolDef::from_blocking_fn("keyed", "Return it.", move |(): (), ctx| {
        ctx.state().set(key, json!({key: 1}))?;
        Ok(json!({"found": {key: 1}}))
    });
    let calls = [Reply::call("keyed", json!({})), Reply::call("echo", json!({"text": "a", key: 1}))];
    let agent =
        on_known_model(&scene, "gpt-3.5-turbo", calls.iter().cycle().take(5).cloned().chain([done()]));
    let result = scene.run(agent.tools([keyed, echo::tool()])).await;

    let sent = last_request(&scene, "gpt-3.5-turbo");
    assert_mentions(&sent.body, key);
    assert!(!sent.body.to_string().contains(TOKEN));
    assert_eq!(result.tool_calls()[0].result, value(json!({"found": {key: 1}})));
    assert_eq!(result.state().get(key).unwrap(), Some(json!({key: 1})));
}

/// Delete the matching records, or all of them.
#[tool]
fn purge(matching: Option<String>) -> String {
    matching.unwrap_or_default()
}

#[tokio::test]
async fn a_reply_that_is_cut_off_inside_a_call_runs_nothing() {
    for provider in PROVIDERS {
        let arguments = if provider == "openai" { json!(r#"{"matching": "old dra"#) } else { json!({}) };
        let scene = Scene::with(
            |name| Model::server(format!("{provider}/{name}")),
            [Reply::call("purge", arguments).cut_off().usage(9, 50), done()],
        );
        let error = scene.try_run(scene.agent().max_tokens(50).tool(purge::tool()), "go").await.unwrap_err();
        assert_eq!(error.outcome(), Some(&Outcome::CutOff), "{provider}");
        assert_mentions(&error, "raise `max_tokens`");
        assert_eq!(error.progress().unwrap().tool_calls(), []);
    }
}

#[tokio::test]
async fn a_teams_answer_that_is_cut_off_is_no_answer() {
    let scene = Scene::on_server([Reply::text("DONE"), Reply::text("The first ha").cut_off()]);
    let team = scene.agent().agents([saying(&scene, "a", "unasked")], Strategy::handoff());
    assert_eq!(scene.try_run(team, "go").await.unwrap_err().outcome(), Some(&Outcome::CutOff));
}

#[tokio::test]
async fn a_string_argument_that_the_server_has_parsed_is_warned_of_by_its_tool() {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    let upload =
        ToolDef::http("upload", "Upload.", Http::post(endpoint(json!(1)).await.0)).with_input_schema(schema);
    let guarded =
        echo::tool().with_name("guarded").with_input_guardrail(Guardrail::deny_pattern("none", "zzz"));
    for tool in [echo::tool(), guarded, upload] {
        for (text, warnings) in [("see [1]", 0), ("[1] and see [2]", 1), ("{\"a\": 1}\n{\"b\": 2}", 1)] {
            let lines = Lines::default();
            let _capturing = lines.capture();
            let scene = Scene::calling_on_server(tool.name(), json!({"text": text}));
            scene.run(scene.agent().tool(tool.clone())).await;
            let warning = format!("are lost tool=\"{}\"", tool.name());
            assert_eq!(lines.text().matches(&warning).count(), warnings, "{text}: {}", lines.text());
        }
    }
}

#[tokio::test]
async fn an_answer_that_the_server_has_parsed_is_warned_of_unless_json_was_asked_for() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    #[expect(dead_code, reason = "it only has to decode")]
    struct Typed {
        a: u8,
    }
    for (said, is_typed, warnings) in [
        (r#"{"a":1} and more"#, false, 1),
        ("```json\n{\"a\":1}\n```\nThat is all.", false, 1),
        ("null hypothesis rejected", false, 1),
        (r#"It is {"a":1}."#, false, 0),
        (r#"{"a":1}"#, true, 0),
    ] {
        let lines = Lines::default();
        let _capturing = lines.capture();
        let scene = Scene::on_server([Reply::text(said)]);
        scene.run(if is_typed { scene.agent().answer_type::<Typed>() } else { scene.agent() }).await;
        let warning = format!("is lost agent=\"{}\"", scene.name);
        assert_eq!(lines.text().matches(&warning).count(), warnings, "{said}: {}", lines.text());
    }
}

#[tokio::test]
async fn the_results_of_a_turn_go_in_one_message() {
    let call = Reply::call("echo", json!({"text": "a"}));
    let scene = Scene::with(
        |name| Model::server(format!("anthropic/{name}")),
        [call.and_call("echo", json!({"text": "b"})), done()],
    );
    scene.run(scene.agent().tool(echo::tool())).await;
    let blocks = scene.last_request().body["messages"][2]["content"].clone();
    assert_eq!([&blocks[0]["type"], &blocks[1]["type"]], ["tool_result"; 2]);
}

#[test]
fn what_the_server_would_ignore_or_run_itself_is_not_built() {
    let agent = |model| Agent::builder("a").model(Model::server(model));
    let cohere_member = Agent::builder("b").model(Model::server("cohere/command-r")).build().unwrap();
    let swarm = Strategy::swarm(conductor_ai::Turns::up_to(2));
    for (agent, problem) in [
        (agent("openai/m").base_url("http://localhost"), "set the URL on the server"),
        (agent("cohere/command-r").tool(echo::tool()), "sends cohere no tools"),
        (agent("openai/m").agents([cohere_member], swarm), "sends cohere no tools, and `b` needs some"),
        (
            agent("openai/m").tool(echo::tool().with_name("LLM_CHAT_COMPLETE")),
            "the server has a task of this name",
        ),
        (
            agent("openai/m").tool(echo::tool().with_name("SET_VARIABLE")),
            "the server has a task of this name",
        ),
        (
            agent("openai/m").output_guardrail(Guardrail::external("HTTP")),
            "the server has a task of this name",
        ),
    ] {
        assert_mentions(&agent.build().unwrap_err(), problem);
    }
}
