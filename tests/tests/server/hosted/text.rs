//! What passes between a hosted model and its tools or caller is exact.

use conductor_ai::{Guardrail, Http, Message, ToolDef, ToolResult};
use conductor_ai_runtime::Outcome;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{HOSTED_MODELS, Scene, TOKEN, assert_error, assert_mentions, done, stored, value};
use serde_json::json;

use super::{ANTHROPIC, OPENAI};
use crate::literal_text::texts;
use crate::tools::echo;

const PACKAGE: &str = "{\n  \"version\": \"1.0\",\r\n\t\"name\": \"app\", \"n\": 1.50, \"big\": 1e400\n}\n";
const LIKE_JSON: [&str; 7] = [
    "[1] and see [2]",
    PACKAGE,
    "{\"a\": 1}\n{\"b\": 2}",
    "null hypothesis",
    "```json\n{}\n```",
    "  ",
    "é 終 🦀",
];

#[tokio::test]
async fn arguments_results_and_answers_arrive_byte_for_byte() {
    let mixed = [&LIKE_JSON[..], &texts()].concat();
    for family in HOSTED_MODELS {
        let beside = format!("{PACKAGE} {}", texts()[2]);
        let all = mixed
            .iter()
            .fold(Reply::text(&beside), |reply, text| reply.and_call("echo", json!({"text": text})));
        let scene =
            Scene::hosted(family, [Reply::call("echo", json!({"text": PACKAGE})), all, Reply::text(PACKAGE)]);
        let result =
            scene.try_run(scene.agent().instructions(texts()[0]).tool(echo::tool()), PACKAGE).await.unwrap();

        let expected: Vec<_> = [PACKAGE].iter().chain(&mixed).map(|text| value(*text)).collect();
        let returned: Vec<_> = result.tool_calls().iter().map(|call| call.result.clone()).collect();
        assert_eq!((result.text(), &returned, &scene.results()), (PACKAGE, &expected, &expected), "{family}");
        let sent = scene.last_request().messages;
        assert_eq!(sent[..2], [Message::system(texts()[0]), Message::user(PACKAGE)], "{family}");
        assert_eq!(
            (sent[4].text(), result.messages()[3].text()),
            (Some(&*beside), Some(&*beside)),
            "{family}"
        );
        assert_eq!(sent.len(), 5 + mixed.len(), "{family}: something was added");
        assert!(!scene.everything_sent().contains(TOKEN));
        assert!(!stored(result.execution_id()).await.contains(TOKEN));
    }
}

#[tokio::test]
async fn arguments_stay_exact_through_a_hook_a_guardrail_and_a_tool_that_the_server_runs() {
    let (url, received) = endpoint(json!(1)).await;
    let schema =
        json!({"type": "object", "properties": {"text": {"type": "string"}, "method": {"type": "string"}}});
    let upload = ToolDef::http("upload", "Upload.", Http::post(url)).with_input_schema(schema);
    let guarded = echo::tool().with_input_guardrail(Guardrail::deny_pattern("none", "zzz"));
    let arguments = json!({"text": PACKAGE, "method": "[1] and see [2]"});
    let calls = Reply::call("upload", arguments.clone()).and_call("echo", json!({"text": PACKAGE}));
    let scene = Scene::hosted(OPENAI, [calls, done()]);
    scene.run(scene.agent().tools([upload, guarded]).on_model_end(async |reply, _| Ok(Some(reply)))).await;
    assert_eq!((&received.entries()[0].body, &scene.results()[1]), (&arguments, &value(PACKAGE)));
}

#[tokio::test]
async fn a_large_argument_and_a_large_answer_arrive_whole() {
    let large = PACKAGE.repeat(2000);
    let scene = Scene::hosted(ANTHROPIC, [Reply::call("echo", json!({"text": large})), Reply::text(&large)]);
    let result = scene.run(scene.agent().tool(echo::tool())).await;
    assert!(result.text() == large && scene.results() == [value(large)]);
}

#[tokio::test]
async fn garbled_arguments_are_an_error_to_the_model_and_run_nothing() {
    for family in HOSTED_MODELS {
        let garbled = Reply::call("echo", json!(r#"{"text": "half"#));
        let mixed = Reply::call("echo", json!("[1]")).and_call("echo", json!({"text": "whole"}));
        let scene = Scene::hosted(family, [garbled, mixed, done()]);
        scene.run(scene.agent().tool(echo::tool())).await;
        let results = scene.results();
        assert_error(&results[0], "Invalid arguments: they are not JSON");
        assert_error(&results[1], "must be a JSON object");
        assert_eq!(results[2], value("whole"), "{family}");
    }
}

#[tokio::test]
async fn a_reply_that_is_cut_off_or_refused_is_no_answer_and_runs_nothing() {
    for family in HOSTED_MODELS {
        let call = || Reply::call("echo", json!({"text": "a"}));
        let cut = [Reply::text("The first ha").cut_off(), call().cut_off()]
            .map(|reply| (reply, "raise `max_tokens`"));
        let refused = [Reply::text("I will n").filtered(), call().filtered()].map(|reply| (reply, "refusal"));
        for (reply, cause) in
            cut.into_iter().chain(refused.into_iter().filter(|_| !family.starts_with("ollama")))
        {
            let scene = Scene::hosted(family, [reply]);
            let error = scene.try_run(scene.agent().tool(echo::tool()), "go").await.unwrap_err();
            assert_eq!(error.outcome(), Some(&Outcome::CutOff), "{family}: {error}");
            assert_mentions(&error, cause);
            assert_eq!(error.progress().unwrap().tool_calls(), []);
        }
    }
}

#[tokio::test]
async fn a_reply_without_end_is_refused_with_the_limit() {
    let scene = Scene::hosted(OPENAI, [Reply::text("x".repeat(1_100_000))]);
    assert_mentions(&scene.try_run(scene.agent(), "go").await.unwrap_err(), "1048576 bytes");
}

#[tokio::test]
async fn a_string_result_is_told_from_the_json_that_it_looks_like() {
    let texts = [r#"{"error":"none"}"#, "7", ""];
    let calls =
        texts.iter().fold(Reply::default(), |reply, text| reply.and_call("echo", json!({"text": text})));
    let scene = Scene::hosted(ANTHROPIC, [calls, done()]);
    scene.run(scene.agent().tool(echo::tool())).await;
    assert_eq!(scene.results(), texts.map(|text| ToolResult::Value(text.into())));
}
