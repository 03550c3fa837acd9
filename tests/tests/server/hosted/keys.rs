//! A hosted model's key: where it comes from, and where it never goes.

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use conductor_ai::{Model, ModelErrorKind, ReasoningEffort, ToolChoice};
use conductor_ai_tests::web::serve;
use conductor_ai_tests::{HOSTED_MODELS, Log, Scene, TOKEN, assert_mentions, by_engine, get, in_time};
use serde_json::json;

use super::{OPENAI, worker_process};
use crate::monitoring::Lines;
use crate::tools::echo;

const KEY: &str = "sk-dummy-0123456789";

/// A provider that refuses each request, and repeats its headers.
async fn tattler() -> (String, Log<String>) {
    let log = Log::default();
    let seen = log.clone();
    let refuse = async move |headers: HeaderMap| {
        seen.push(format!("{headers:?}"));
        (StatusCode::UNAUTHORIZED, format!("Incorrect key in {headers:?}"))
    };
    (serve(Router::new().fallback(refuse)).await, log)
}

#[tokio::test]
async fn a_key_reaches_its_provider_and_no_workflow_record_log_or_error() {
    for family in HOSTED_MODELS {
        let (url, received) = tattler().await;
        let model = Model::hosted(family).base_url(url);
        for (model, key) in
            [(model.clone().api_key(format!(" {KEY}\r\n")), KEY), (model.credential("TOKEN"), TOKEN)]
        {
            let lines = Lines::default();
            let _capturing = lines.capture();
            let scene = Scene::with(|_| model, []);
            let error = scene.try_run(scene.agent(), "go").await.unwrap_err();
            assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::Unauthorized);
            assert_mentions(received.entries().last().unwrap(), &format!("{key}\""));
            assert_mentions(&error, "[key]");

            let record = get(&format!("workflow/{}", error.execution_id().unwrap())).await;
            assert_mentions(&lines.text(), "a model call has failed");
            let everything = format!("{record} {} {error:?} {:?}", lines.text(), scene.agent().build());
            assert!(!everything.contains(key), "{everything}");
        }
    }
}

#[tokio::test]
async fn a_worker_without_a_key_does_not_start() {
    let output = in_time(worker_process(&Scene::hosted(OPENAI, []), None).wait_with_output()).await.unwrap();
    assert!(!output.status.success());
    assert_mentions(&String::from_utf8_lossy(&output.stderr), "it has no key; set OPENAI_API_KEY");
}

#[tokio::test]
async fn a_model_that_cannot_be_called_is_an_error_before_the_run() {
    let scene = Scene::hosted(OPENAI, []);
    for (model, problem) in [
        (
            scene.model.clone().credential("ABSENT"),
            by_engine("the credential `ABSENT`, which is missing", "the credential `ABSENT` is missing"),
        ),
        (scene.model.clone().api_key("sk-dummy\u{a0}1"), "copy it again"),
        (scene.model.clone().fallback(Model::hosted("opnai/gpt-5")), "there is no provider `opnai`"),
    ] {
        let error = scene.try_run(scene.agent().model(model), "go").await.unwrap_err();
        assert_mentions(&error, problem);
        assert_eq!((error.execution_id(), scene.requests().len()), (None, 0));
    }
}

#[test]
fn settings_that_cannot_hold_are_not_built() {
    let agent = |model: Model| conductor_ai::Agent::builder("a").model(model);
    let hosted = || Model::hosted("openai/gpt-6-luna");
    let cases = vec![
        (agent(Model::server("openai/gpt-6-luna").api_key(KEY)), "only `Model::hosted` takes a key"),
        (agent(hosted().fallback(Model::server("openai/m"))), "must all be `Model::hosted`"),
        (agent(hosted().api_key(" ")), "`api_key` is empty"),
        (agent(hosted().cache_marks(false)), "only anthropic"),
        (agent(hosted().base_url("http://a")).base_url("http://b"), "a URL or a provider of its own"),
        (agent(hosted()).temperature(0.5), "take no `temperature`"),
        (agent("anthropic/claude-opus-4-7".into()).temperature(0.5), "take no `temperature`"),
        (agent("bedrock/anthropic.claude-opus-4-7".into()).top_p(0.5), "take no `top_p`"),
        (agent("vertex/claude-sonnet-5-5".into()).thinking_budget(2000), "use `reasoning_effort`"),
        (
            agent("anthropic/claude-sonnet-5-5".into()).tool(echo::tool()).tool_choice(ToolChoice::Required),
            "cannot be made to call",
        ),
        (agent(hosted().header("a b", "c")), "is not a header's name"),
        (agent(hosted().header("a", "b\nc: d")), "must be printable ASCII"),
        (agent(hosted().extra_body(json!({"tools": []}))), "add a tool with `provider_tool`"),
        (agent(hosted().provider_tool(json!("web_search"))), "a JSON object"),
        (agent(hosted().requests_per_minute(0)), "is 0"),
        (agent(Model::server("openai/m").header("a", "b")), "only `Model::hosted` takes"),
        (agent(hosted()).stop_sequences(["END"]), "reasoning models take no `stop_sequences`"),
        (agent(Model::hosted("gemini/gemini-flash-latest")).thinking_budget(2000), "use `reasoning_effort`"),
        (agent(Model::hosted("anthropic/claude-opus-4-6")).top_p(0.9).temperature(0.5), "no `top_p` beside"),
        (agent("openai_resp/m".into()).stop_sequences(["END"]), "nor does the Responses API"),
        (agent("openai/gpt-4.1".into()).reasoning_effort(ReasoningEffort::Low), "does not reason"),
        (
            agent("anthropic/claude-3-5-haiku".into()).reasoning_effort(ReasoningEffort::Low),
            "does not reason",
        ),
        (
            agent("anthropic/claude-haiku-4-5".into())
                .max_tokens(1024)
                .reasoning_effort(ReasoningEffort::Low),
            "raise `max_tokens`",
        ),
        (agent(hosted()).top_p(1.5), "`top_p` must be from 0 to 1"),
        (agent(hosted()).tool_choice(ToolChoice::Required), "does not have"),
        (agent(Model::server("openai/m")).stop_sequences(["END"]), "need `Model::hosted`"),
    ];
    for (agent, problem) in cases {
        assert_mentions(&agent.build().unwrap_err(), problem);
    }
    // One that reasons only when it is asked to, and a chain in which the setting is for another.
    for model in ["openai/gpt-5.4".into(), hosted().fallback("anthropic/claude-sonnet-4-6")] {
        agent(model).temperature(0.5).build().unwrap();
    }
}
