//! The clouds that serve other makers' models, and what a user adds to a request.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use conductor_ai::{Model, ModelApi, ReasoningEffort};
use conductor_ai_runtime::RunInput;
use conductor_ai_tests::{Scene, assert_mentions, done};
use serde_json::json;

use super::stand_in::{
    answering, chat, claude, claude_says, gemini, message_item, refusal, replying, responses, stream,
    unmarked,
};
use super::{ANTHROPIC, GEMINI, OPENAI, REASONER};
use crate::tools::echo;

#[tokio::test]
async fn claude_gets_the_same_request_at_each_of_its_hosts() {
    let mut bodies = Vec::new();
    for (name, uri, header, key) in [
        ("anthropic/claude-opus-5-5", "/v1/messages", "x-api-key", "dummy-key"),
        (
            "vertex/claude-opus-5-5",
            "/publishers/anthropic/models/claude-opus-5-5:streamRawPredict",
            "authorization",
            "Bearer dummy-key",
        ),
        (
            "bedrock/us.anthropic.claude-opus-5-5",
            "/anthropic/v1/messages",
            "authorization",
            "Bearer dummy-key",
        ),
    ] {
        let (scene, sent) = replying(name, [claude_says("done")]).await;
        let agent = scene.agent().instructions("Be brief.").tool(echo::tool().with_name("web_search"));
        scene.run(agent.reasoning_effort(ReasoningEffort::Low).stop_sequences(["END"])).await;
        let mut sent = sent.entries().remove(0);
        assert_eq!((&*sent.uri, sent.headers[header].to_str().unwrap()), (uri, key));
        let fields = sent.body.as_object_mut().unwrap();
        let is_named_once = fields.remove("model").is_some() != fields.remove("anthropic_version").is_some();
        assert!(is_named_once && fields["tools"][0]["input_schema"].is_object(), "{name}");
        bodies.push(sent.body);
    }
    assert_eq!(
        (&bodies[0]["output_config"]["effort"], &bodies[0]["stop_sequences"]),
        (&json!("low"), &json!(["END"]))
    );
    assert_eq!([&bodies[1], &bodies[2]], [&bodies[0]; 2]);
}

#[tokio::test]
async fn azure_and_vertex_are_reached_in_the_api_that_is_usual_or_chosen() {
    let said = json!([message_item("m", "final_answer", "done")]);
    for (name, api, reply, uri, header) in [
        ("azure/shop", None, responses(&said), "/openai/v1/responses", "api-key"),
        (
            "azure/shop",
            Some(ModelApi::ChatCompletions),
            chat(&json!({"content": "done"})),
            "/openai/v1/chat/completions",
            "api-key",
        ),
        (
            "vertex/gemini-4",
            None,
            gemini(&json!([{"text": "done"}]), "STOP"),
            "/publishers/google/models/gemini-4:streamGenerateContent?alt=sse",
            "authorization",
        ),
    ] {
        let (scene, sent) = replying(name, [reply]).await;
        let model = api.into_iter().fold(scene.model.clone(), Model::api);
        assert_eq!(scene.run(scene.agent().model(model)).await.text(), "done");
        let sent = sent.entries().remove(0);
        assert!(sent.uri == uri && sent.headers[header].to_str().unwrap().ends_with("dummy-key"), "{sent:?}");
    }
}

#[tokio::test]
async fn a_header_a_field_and_a_client_of_the_users_reach_the_provider_and_no_error() {
    let (scene, sent) =
        answering(OPENAI, |sent| refusal(400, &json!(format!("No: {:?}", sent.headers)))).await;
    let own = [("x-client".parse().unwrap(), "own".parse().unwrap())].into_iter().collect();
    let client = reqwest::Client::builder().no_proxy().default_headers(own).build().unwrap();
    let scene = scene.configured(|config| config.model_http_client(client));
    let model = scene.model.clone().header("X-Gateway", " Token gateway-secret\r\n");
    let model = model
        .extra_body(json!({"stream_options": {"more": 1}, "top_p": null}))
        .extra_body(json!({"seed": 7}));
    let agent = scene.agent().model(model).top_p(0.5);
    let error = scene.try_run(agent.clone(), "go").await.unwrap_err();

    let sent = sent.entries().remove(0);
    assert_eq!([&sent.headers["x-gateway"], &sent.headers["x-client"]], ["Token gateway-secret", "own"]);
    assert_eq!(
        (&sent.body["stream_options"], &sent.body["seed"], sent.body.get("top_p")),
        (&json!({"include_usage": true, "more": 1}), &json!(7), None)
    );
    assert_mentions(&error, "Token [key]");
    assert!(!format!("{error:?} {agent:?}").contains("gateway-secret"));
}

#[tokio::test]
async fn a_token_is_fetched_once_and_again_when_it_is_refused() {
    let answer = |sent: &super::stand_in::Sent| match sent.headers["authorization"].to_str().unwrap() {
        "Bearer token-1" => claude_says("done"),
        other => refusal(401, &json!(format!("{other} has expired"))),
    };
    let ((scene, sent), fetches) = (answering(ANTHROPIC, answer).await, Arc::new(AtomicUsize::new(0)));
    let counting = Arc::clone(&fetches);
    let fetch =
        move || std::future::ready(Ok(format!("token-{}\n", counting.fetch_add(1, Ordering::SeqCst))));
    let agent = scene.agent().model(scene.model.clone().token_source(fetch));
    for _ in 0..2 {
        scene.run(agent.clone()).await;
    }
    assert_eq!((fetches.load(Ordering::SeqCst), sent.entries().len()), (2, 3));

    let revoked = scene.model.clone().token_source(async || Ok("token-revoked".to_owned()));
    assert_mentions(
        &scene.try_run(scene.agent().model(revoked), "go").await.unwrap_err(),
        "Bearer [key] has expired",
    );

    let stopped = json!({"code": "misalignment_policy_violation", "message": "Stopped."});
    let (scene, sent) = answering(REASONER, move |_| refusal(403, &stopped)).await;
    let model = scene.model.clone().token_source(async || Ok("token".to_owned()));
    scene.try_run(scene.agent().model(model), "go").await.unwrap_err();
    assert_eq!(sent.entries().len(), 1);
}

#[tokio::test]
async fn a_deployment_with_stop_sequences_is_spoken_to_in_the_api_that_takes_them() {
    let (scene, sent) = replying("azure/shop", [chat(&json!({"content": "done"}))]).await;
    scene.run(scene.agent().stop_sequences(["END"])).await;
    assert_eq!(sent.entries()[0].body["stop"], json!(["END"]));
}

#[tokio::test]
async fn the_scripted_model_answers_for_each_cloud() {
    for name in
        ["azure/shop", "azure/gpt-4o", "bedrock/claude", "bedrock/nova", "vertex/claude", "vertex/gemini-4"]
    {
        let scene = Scene::hosted(name, [done()]);
        assert_eq!((scene.run(scene.agent()).await.text(), scene.last_request().prompt()), ("done", "go"));
    }
}

#[tokio::test]
async fn a_limit_that_the_user_has_not_set_stays_above_a_budget_of_thinking() {
    let too_many = refusal(400, &json!("max_tokens: 64000 > 32000"));
    let (scene, sent) = replying("anthropic/claude-opus-4-5", [too_many, claude_says("done")]).await;
    scene.run(scene.agent().thinking_budget(20_000)).await;
    let limits: Vec<_> = sent.entries().iter().map(|sent| sent.body["max_tokens"].clone()).collect();
    assert_eq!(limits, [64_000, 24_096]);
}

#[tokio::test]
async fn a_search_of_anthropics_goes_on_after_a_pause_and_names_its_sources() {
    let searching = json!([
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "tides"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"type": "web_search_result", "encrypted_content": "x"}]},
    ]);
    let citation = json!({"type": "web_search_result_location", "url": "https://a.example", "title": "Tides", "encrypted_index": "y"});
    let answer = json!([{"type": "text", "text": "High tide is "}, {"type": "text", "text": "at noon.", "citations": [citation, citation]}]);
    let (scene, sent) = replying(
        ANTHROPIC,
        [claude(&searching, "pause_turn"), claude(&answer, "end_turn"), claude_says("Yes.")],
    )
    .await;
    let tool = json!({"type": "web_search_20260209", "name": "web_search"});
    let agent = scene.agent().model(scene.model.clone().provider_tool(tool.clone())).tool(echo::tool());
    let result = scene.run(agent.clone()).await;
    let sources: Vec<_> = result.citations().into_iter().map(|source| [source.url, source.title]).collect();
    assert_eq!(
        (result.text(), result.usage().total(), result.tool_calls().len()),
        ("High tide is at noon.", 30, 0)
    );
    assert_eq!(sources, [["https://a.example", "Tides"]]);

    scene.try_run(agent, RunInput::new("Sure?").history(result.messages())).await.unwrap();
    let sent: Vec<_> = sent.entries().iter().map(|sent| unmarked(&sent.body)).collect();
    assert_eq!((&sent[0]["tools"][1], &sent[1]["messages"][1]["content"]), (&tool, &searching));
    assert_eq!(sent[2]["messages"][1]["content"], json!([searching[0], searching[1], answer[0], answer[1]]));
}

#[tokio::test]
async fn the_searches_of_the_other_apis_name_their_sources_too() {
    let mut said = message_item("m", "final_answer", "Noon.");
    said["content"][0]["annotations"] =
        json!([{"type": "url_citation", "url": "https://a.example", "title": "Tides"}]);
    let grounding = json!({"groundingChunks": [{"web": {"uri": "https://a.example", "title": "Tides"}}]});
    let grounded = json!([{"candidates": [{"content": {"parts": [{"text": "Noon."}]}, "finishReason": "STOP", "groundingMetadata": grounding}]}]);
    let noted = json!({"content": "Noon.", "annotations": [{"url_citation": {"url": "https://a.example", "title": "Tides"}}]});
    for (name, tool, reply) in [
        (
            REASONER,
            json!({"type": "web_search"}),
            responses(&json!([{"type": "web_search_call", "id": "s"}, said])),
        ),
        (GEMINI, json!({"googleSearch": {}}), stream(&grounded)),
        (OPENAI, json!({"type": "browser_search"}), chat(&noted)),
    ] {
        let (scene, sent) = replying(name, [reply]).await;
        let result = scene
            .run(scene.agent().model(scene.model.clone().provider_tool(tool.clone())).tool(echo::tool()))
            .await;
        assert_eq!(
            (result.text(), &*result.citations()[0].title, &sent.entries()[0].body["tools"][1]),
            ("Noon.", "Tides", &tool)
        );
    }
}
