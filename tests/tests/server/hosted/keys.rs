//! A hosted model's key: where it comes from, and where it never goes.

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use conductor_ai::{Model, ModelErrorKind};
use conductor_ai_runtime::{AgentClient, ErrorKind};
use conductor_ai_tests::web::serve;
use conductor_ai_tests::{HOSTED_MODELS, Log, Scene, TOKEN, assert_mentions, get, in_time};

use super::{OPENAI, worker_process};
use crate::monitoring::Lines;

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
        (scene.model.clone().credential("ABSENT"), "the credential `ABSENT`, which is missing"),
        (scene.model.clone().api_key("sk-dummy\u{a0}1"), "copy it again"),
        (scene.model.clone().fallback(Model::hosted("opnai/gpt-5")), "there is no provider `opnai`"),
    ] {
        let error = scene.try_run(scene.agent().model(model), "go").await.unwrap_err();
        assert_mentions(&error, problem);
        assert_eq!((error.execution_id(), scene.requests().len()), (None, 0));
    }
    let bare = AgentClient::new(scene.config()).unwrap().run(&scene.agent().build().unwrap(), "go").await;
    assert_eq!(bare.unwrap_err().kind(), ErrorKind::NotServed);
}

#[test]
fn settings_that_cannot_hold_are_not_built() {
    let agent = |model: Model| conductor_ai::Agent::builder("a").model(model);
    let hosted = || Model::hosted("openai/gpt-5");
    for (agent, problem) in [
        (agent(Model::server("openai/gpt-5").api_key(KEY)), "only `Model::hosted` takes a key"),
        (agent(hosted().fallback("openai/gpt-4o")), "must all be `Model::hosted`"),
        (agent(hosted().api_key(" ")), "`api_key` is empty"),
        (agent(hosted().cache_marks(false)), "only anthropic"),
        (agent(hosted()).base_url("http://localhost"), "use `Model::base_url`"),
        (agent(hosted()).stop_sequences(["END"]), "reasoning models take no `stop_sequences`"),
        (agent(Model::hosted("gemini/gemini-3-pro")).thinking_budget(2000), "use `reasoning_effort`"),
        (agent(Model::hosted("anthropic/claude-opus-4-6")).top_p(0.9).temperature(0.5), "no `top_p` beside"),
        (agent(hosted()).top_p(1.5), "`top_p` must be from 0 to 1"),
        (agent(hosted()).tool_choice(conductor_ai::ToolChoice::Required), "does not have"),
        (agent("openai/gpt-5".into()).stop_sequences(["END"]), "need `Model::hosted`"),
    ] {
        assert_mentions(&agent.build().unwrap_err(), problem);
    }
}
