//! The model calls that need a server with other providers, or one that is killed. They share one
//! server, since it is slow to start.

use std::sync::mpsc;
use std::time::Duration;

use conductor_ai::{Agent, Guardrail, Model, Strategy, ToolDef};
use conductor_ai_runtime::dev::{DevServer, ScriptedModel};
use conductor_ai_runtime::{AgentRuntime, ErrorKind, Outcome};
use conductor_ai_tests::web::serve;
use conductor_ai_tests::{Log, assert_mentions, done, eventually, in_time};
use serde_json::{Value, json};

/// Stands for gemini, grok and mistral, whose prompt says how a reply is to end, and for each of [`unfinished`].
async fn other_providers(requests: Log<Value>) -> String {
    let answer = async move |axum::Json(request): axum::Json<Value>| {
        requests.push(request.clone());
        if let Some(case) =
            request["model"].as_str().and_then(|name| name.strip_prefix("case")?.parse::<usize>().ok())
        {
            return axum::Json(unfinished()[case].1.clone());
        }
        let Some(contents) = request["contents"].as_array() else {
            let choice = json!({
                "index": 0,
                "message": {"role": "assistant", "content": "Hello."},
                "finish_reason": if request.to_string().contains("model_length") { "model_length" } else { "stop" },
            });
            let usage = json!({"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2});
            return axum::Json(
                json!({"id": "1", "model": "m", "created": 1, "choices": [choice], "usage": usage}),
            );
        };
        let call = json!({"functionCall": {"name": "ping", "args": {}}});
        let calls_tools = request.get("tools").is_some() && contents.len() == 1;
        let parts = if calls_tools { json!([call, call]) } else { json!([{"text": "Hello."}]) };
        let finish_reason = &contents[0]["parts"][0]["text"];
        axum::Json(
            json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish_reason}]}),
        )
    };
    serve(axum::Router::new().fallback(answer)).await
}

#[tokio::test]
async fn other_providers_work_or_are_refused_and_a_call_outlives_the_server() {
    let (model, requests) = (ScriptedModel::start().unwrap(), Log::default());
    let url = other_providers(requests.clone()).await;
    // As most people set a key: in the provider's variable, and not as a secret.
    let keys = ["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "XAI_API_KEY", "MISTRAL_API_KEY", "OPENAI_API_KEY"];
    let builder = keys.into_iter().fold(DevServer::builder(), |builder, key| builder.env(key, "dummy"));
    let with_url = |builder: conductor_ai_runtime::dev::DevServerBuilder, provider| {
        builder.setting(&format!("conductor.ai.{provider}.base-url"), &url)
    };
    let builder = ["anthropic", "gemini", "grok", "mistral", "openai"].into_iter().fold(builder, with_url);
    let builder = builder.env("PERPLEXITY_BASE_URL", &url).env("MISTRAL_BASE_URL", &url);
    let mut server = builder.env("OLLAMA_BASE_URL", model.url()).start().await.unwrap();
    let runtime = AgentRuntime::new(server.config()).unwrap();

    each_spelling_works_or_is_refused(&runtime).await;
    unfinished_replies_are_errors(&runtime).await;
    gemini_gets_a_turns_results_together(&runtime, &requests).await;
    a_reply_that_the_provider_did_not_finish_is_an_error_with_the_cause(&runtime).await;
    a_base_url_without_a_key_is_refused_at_deploy(&runtime).await;
    a_model_call_is_made_again_after_a_crash(&runtime, &model, &mut server).await;
}

fn on(model: &str) -> Agent {
    Agent::builder("prompter").model(Model::server(model)).build().unwrap()
}

async fn each_spelling_works_or_is_refused(runtime: &AgentRuntime) {
    for model in ["grok/grok-4", "gemini/gemini-2.5-flash", "google_gemini/gemini-2.5-flash"] {
        assert_eq!(in_time(runtime.run(&on(model), "STOP")).await.unwrap().text(), "Hello.", "{model}");
    }
    let judge = Guardrail::model("judge", Model::server("azureopenai/gpt-4o"), "Be kind.");
    let judged =
        Agent::builder("judged").model(Model::server("grok/grok-4")).output_guardrail(judge).build().unwrap();
    for agent in [on("azureopenai/gpt-4o"), judged] {
        let error = runtime.deploy(&agent).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Deploy);
        assert_mentions(&error, "write `azure_openai/`");
    }
}

async fn unfinished_replies_are_errors(runtime: &AgentRuntime) {
    for (model, finish_reason, outcome) in [
        ("gemini/gemini-2.5-flash", "SAFETY", Outcome::CutOff),
        ("gemini/gemini-2.5-flash", "RECITATION", Outcome::CutOff),
        ("gemini/gemini-2.5-flash", "MALFORMED_FUNCTION_CALL", Outcome::Failed),
        ("mistral/mistral-large", "model_length", Outcome::CutOff),
    ] {
        let error = in_time(runtime.run(&on(model), finish_reason)).await.unwrap_err();
        assert_eq!(error.outcome(), Some(&outcome), "{error}");
        assert_mentions(&error, &finish_reason.replace("model_length", "context window is full"));
    }
}

async fn gemini_gets_a_turns_results_together(runtime: &AgentRuntime, requests: &Log<Value>) {
    let ping = ToolDef::from_blocking_fn("ping", "Ping.", |(): (), _| Ok("pong"));
    let agent =
        Agent::builder("pinger").model(Model::server("gemini/gemini-2.5-flash")).tool(ping).build().unwrap();
    assert_eq!(in_time(runtime.run(&agent, "STOP")).await.unwrap().tool_calls().len(), 2);
    let results = requests.entries().pop().unwrap()["contents"][2]["parts"].take();
    assert_eq!([0, 1].map(|index| &results[index]["functionResponse"]["response"]["result"]), ["pong"; 2]);
}

fn from_anthropic(stop_reason: &str) -> Value {
    let usage = json!({"input_tokens": 9, "output_tokens": 12});
    json!({"content": [{"type": "text", "text": "The first ha"}], "stop_reason": stop_reason, "usage": usage})
}

fn from_openai(status: &str, content: &Value) -> Value {
    let usage = json!({"input_tokens": 9, "output_tokens": 12, "total_tokens": 21});
    json!({"id": "resp_1", "status": status, "output": [{"type": "message", "content": [content]}], "usage": usage})
}

/// Each is a provider, its reply, and the outcome with its cause.
fn unfinished() -> [(&'static str, Value, Outcome, &'static str); 7] {
    let half = json!({"type": "output_text", "text": "The first ha"});
    let refusal = json!({"type": "refusal", "refusal": "I cannot help with that."});
    [
        ("anthropic", from_anthropic("refusal"), Outcome::CutOff, "a refusal ended the reply (REFUSAL)"),
        (
            "anthropic",
            from_anthropic("model_context_window_exceeded"),
            Outcome::CutOff,
            "context window is full",
        ),
        ("anthropic", from_anthropic("pause_turn"), Outcome::Failed, "PAUSE_TURN"),
        ("openai", from_openai("failed", &half), Outcome::Failed, "ERROR"),
        ("openai", from_openai("incomplete", &half), Outcome::CutOff, "content filter"),
        ("openai", from_openai("completed", &refusal), Outcome::CutOff, "refusal"),
        ("openai", json!({}), Outcome::Failed, "reply was empty"),
    ]
}

async fn a_reply_that_the_provider_did_not_finish_is_an_error_with_the_cause(runtime: &AgentRuntime) {
    for (case, (provider, _, outcome, cause)) in unfinished().into_iter().enumerate() {
        let agent = || Agent::builder("unfinished").model(Model::server(format!("{provider}/case{case}")));
        let ping = ToolDef::from_blocking_fn("unasked", "Ping.", |(): (), _| Ok("pong"));
        for agent in
            [agent(), agent().tool(ping), agent().agents([on("openai/unasked")], Strategy::handoff())]
        {
            let error = in_time(runtime.run(&agent.build().unwrap(), "go")).await.unwrap_err();
            assert_eq!(error.outcome(), Some(&outcome), "{error}");
            assert_mentions(&error, cause);
            assert!(!error.to_string().contains("max_tokens"), "{error}");
        }
    }
}

/// No run is started, since its request would go to the vendor.
async fn a_base_url_without_a_key_is_refused_at_deploy(runtime: &AgentRuntime) {
    let error = runtime.deploy(&on("perplexity/sonar")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Deploy);
    assert_mentions(&error, "set PERPLEXITY_API_KEY on the server");
    runtime.deploy(&on("mistral/mistral-large")).await.unwrap();
}

async fn a_model_call_is_made_again_after_a_crash(
    runtime: &AgentRuntime,
    model: &ScriptedModel,
    server: &mut DevServer,
) {
    let (restarted, held) = mpsc::channel::<()>();
    let held = std::sync::Mutex::new(held);
    model.respond_with("slow", move |_| {
        // This returns once the sender is dropped.
        held.lock().unwrap().recv().unwrap_err();
        done()
    });
    let agent =
        Agent::builder("survivor").model(Model::server("ollama/slow")).model_timeout(Duration::from_secs(10));
    let handle = runtime.start(&agent.build().unwrap(), "go").await.unwrap();
    eventually(async || model.requests("slow").len() == 1).await;
    server.restart().await.unwrap();
    drop(restarted);
    assert_eq!(handle.result_within(Duration::from_secs(400)).await.unwrap().text(), "done");
    assert!(model.requests("slow").len() > 1);
}
