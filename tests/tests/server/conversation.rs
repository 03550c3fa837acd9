//! What the model is sent.

use conductor_ai::{Message, Model, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{PROVIDERS, Scene, assert_error, done, model, tests_embedded, value};
use serde_json::{Value, json};

use crate::tools::echo;

/// Return this many bytes.
#[tool]
pub fn bulk(bytes: usize) -> String {
    "x".repeat(bytes)
}

/// The part of a request that holds the conversation.
fn items(body: &Value) -> &[Value] {
    body.get("input").unwrap_or(&body["messages"]).as_array().unwrap()
}

#[tokio::test]
async fn each_result_is_sent_once_as_a_native_turn_and_each_request_extends_the_last() {
    for provider in PROVIDERS {
        let first = Reply::call("bulk", json!({"bytes": 11})).and_call("bulk", json!({"bytes": 0}));
        let replies = [first, Reply::call("bulk", json!({"bytes": 2})), done()];
        let scene = Scene::with(|name| Model::server(format!("{provider}/{name}")), replies);
        let result = scene.run(scene.agent().instructions("Be brief.").tool(bulk::tool())).await;

        let sent = scene.last_request();
        let outline = sent.messages.iter().map(|message| match message {
            Message::Assistant(reply) => format!("{} {} calls", reply.text, reply.tool_calls.len()),
            Message::Tool { name, .. } => name.clone(),
            other => other.text().unwrap().to_owned(),
        });
        let expected =
            ["Be brief.", "go", " 2 calls", "bulk", "bulk", "Continue.", " 1 calls", "bulk", "Continue."];
        assert_eq!(outline.collect::<Vec<_>>(), expected, "{provider}");
        assert_eq!(sent.body.to_string().matches("xxxxxxxxxxx").count(), 1, "{provider}");
        for pair in scene.requests().windows(2) {
            assert!(items(&pair[1].body).starts_with(items(&pair[0].body)), "{provider}: {pair:#?}");
        }
        assert_eq!(result.messages().len(), 7);
        assert_eq!(result.messages().last().unwrap().text(), Some("done"));
    }
}

#[tokio::test]
async fn six_results_of_80_kb_pass_whole_and_a_longer_one_is_cut() {
    let calls = (0..6).map(|_| Reply::call("bulk", json!({"bytes": 80_000})));
    let scene = Scene::new(calls.chain([Reply::call("bulk", json!({"bytes": 300_000})), done()]));
    // The hooks make the server hold further copies.
    let agent = scene
        .agent()
        .tool(bulk::tool())
        .on_model_start(async |_, _| Ok(None))
        .on_tool_end(async |_, _| Ok(None));
    assert_eq!(scene.run(agent).await.tool_calls().len(), 7);

    assert!(scene.results()[..6].iter().all(|result| *result == value("x".repeat(80_000))));
    conductor_ai_tests::assert_mentions(&json!(scene.results()[6]), "267232 bytes are left out");
}

#[tokio::test]
async fn an_argument_that_holds_a_method_does_not_rename_the_call() {
    let scene = Scene::calling("echo", json!({"text": {"method": "other"}}));
    scene.run(scene.agent().tool(echo::tool())).await;
    let Message::Assistant(reply) = &scene.last_request().messages[1] else { panic!() };
    assert_eq!(reply.tool_calls[0].name, "echo");
}

/// All bytes of the conversation, and those that are not a prefix of the request before.
async fn bytes_over_ten_turns(is_ours: bool) -> (usize, usize) {
    let scene = Scene::on_server([]);
    model().script(&scene.name, (0..10).map(|_| Reply::call("bulk", json!({"bytes": 2000}))).chain([done()]));
    let agent = scene.agent().tool(bulk::tool()).build().unwrap();
    if !is_ours {
        conductor_ai_tests::deploy_as_another_sdk(&agent).await;
    }
    let run = async { scene.runtime.client().start_version(&scene.name, 1, "go").await?.result().await };
    scene.serving(&agent, run).await.unwrap();
    let inputs: Vec<String> =
        scene.requests().iter().map(|request| request.body["input"].to_string()).collect();
    let shared = inputs
        .windows(2)
        .map(|pair| pair[0].bytes().zip(pair[1].bytes()).take_while(|(old, new)| old == new).count());
    let total = inputs.iter().map(String::len).sum();
    (total, total - shared.sum::<usize>())
}

#[tokio::test]
async fn ten_turns_send_far_fewer_bytes_than_the_servers_own_workflow() {
    let (ours, servers) = tokio::join!(bytes_over_ten_turns(true), bytes_over_ten_turns(false));
    println!("bytes in all and not a prefix: ours {ours:?}, the server's {servers:?}");
    assert!(ours.0 * 100 <= servers.0 * 55, "{ours:?} against {servers:?}");
    assert!(ours.1 * 100 <= servers.1 * 20, "{ours:?} against {servers:?}");
}

#[tokio::test]
async fn arguments_or_a_result_nested_too_deep_are_an_error_for_the_model() {
    let nested = |levels| format!("{}1{}", "[".repeat(levels), "]".repeat(levels));
    let deep = conductor_ai_tests::web::serve(axum::Router::new().fallback(async move || nested(150))).await;
    let echoing = |levels| Reply::call("echo", json!(format!(r#"{{"text": {}}}"#, nested(levels))));
    let calls = |levels| echoing(levels).and_call("deep", json!({})).and_call("echo", json!({"text": "a"}));
    let is_hosted = conductor_ai_tests::tests_hosted_models();
    // The server parses the arguments into its record. If that makes it too deep to read, the model is asked again.
    let replies = if is_hosted { vec![calls(150), done()] } else { vec![echoing(150), calls(80), done()] };
    let scene = Scene::new(replies);
    let deep = conductor_ai::ToolDef::http("deep", "Get.", conductor_ai::Http::get(deep));
    assert_eq!(scene.run(scene.agent().tools([echo::tool(), deep])).await.tool_calls().len(), 3);
    assert_error(
        &scene.results()[0],
        if is_hosted { "recursion limit" } else { "nested more than 64 levels" },
    );
    if tests_embedded() {
        assert_eq!(scene.results()[1], value(json!({"status": 200, "body": nested(150)})));
    } else {
        assert_error(&scene.results()[1], "nested more than 100 levels");
    }
    assert_eq!(scene.results()[2], value("a"));
}
