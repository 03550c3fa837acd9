//! The model calls that need a server with other providers, or one that is killed. They share one
//! server, since it is slow to start.

use std::sync::mpsc;
use std::time::Duration;

use conductor_ai::{Agent, Guardrail, ToolDef};
use conductor_ai_runtime::dev::{DevServer, ScriptedModel};
use conductor_ai_runtime::{AgentRuntime, ErrorKind, Outcome};
use conductor_ai_tests::web::serve;
use conductor_ai_tests::{Log, assert_mentions, done, eventually, in_time};
use serde_json::{Value, json};

/// Stands for gemini, grok and mistral. The prompt says how a reply is to end.
async fn other_providers(requests: Log<Value>) -> String {
    let answer = async move |axum::Json(request): axum::Json<Value>| {
        requests.push(request.clone());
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
    let keys = ["GEMINI_API_KEY", "XAI_API_KEY", "MISTRAL_API_KEY", "OPENAI_API_KEY"];
    let builder = keys.into_iter().fold(DevServer::builder(), |builder, key| builder.env(key, "dummy"));
    let with_url = |builder: conductor_ai_runtime::dev::DevServerBuilder, provider| {
        builder.setting(&format!("conductor.ai.{provider}.base-url"), &url)
    };
    let builder = ["gemini", "grok", "mistral", "openai"].into_iter().fold(builder, with_url);
    let mut server = builder.env("OLLAMA_BASE_URL", model.url()).start().await.unwrap();
    let runtime = AgentRuntime::new(server.config()).unwrap();

    each_spelling_works_or_is_refused(&runtime).await;
    unfinished_replies_are_errors(&runtime).await;
    gemini_gets_a_turns_results_together(&runtime, &requests).await;
    one_agents_base_url_gets_the_prompts_of_others(&runtime, &model).await;
    a_model_call_is_made_again_after_a_crash(&runtime, &model, &mut server).await;
}

fn on(model: &str) -> Agent {
    Agent::builder("prompter").model(model).build().unwrap()
}

async fn each_spelling_works_or_is_refused(runtime: &AgentRuntime) {
    for model in ["grok/grok-4", "gemini/gemini-2.5-flash", "google_gemini/gemini-2.5-flash"] {
        assert_eq!(in_time(runtime.run(&on(model), "STOP")).await.unwrap().text(), "Hello.", "{model}");
    }
    let judge = Guardrail::model("judge", "azureopenai/gpt-4o", "Be kind.");
    let judged = Agent::builder("judged").model("grok/grok-4").output_guardrail(judge).build().unwrap();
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
        assert_mentions(&error, &finish_reason.to_uppercase());
    }
}

async fn gemini_gets_a_turns_results_together(runtime: &AgentRuntime, requests: &Log<Value>) {
    let ping = ToolDef::from_blocking_fn("ping", "Ping.", |(): (), _| Ok("pong"));
    let agent = Agent::builder("pinger").model("gemini/gemini-2.5-flash").tool(ping).build().unwrap();
    assert_eq!(in_time(runtime.run(&agent, "STOP")).await.unwrap().tool_calls().len(), 2);
    let results = requests.entries().pop().unwrap()["contents"][2]["parts"].take();
    assert_eq!([0, 1].map(|index| &results[index]["functionResponse"]["response"]["result"]), ["pong"; 2]);
}

/// This is why a deploy warns of `base_url`.
async fn one_agents_base_url_gets_the_prompts_of_others(runtime: &AgentRuntime, model: &ScriptedModel) {
    model.script("shared", [done(), done()]);
    let elsewhere =
        Agent::builder("elsewhere").model("openai/shared").base_url(format!("{}/v1", model.url()));
    for agent in [elsewhere.build().unwrap(), on("openai/shared")] {
        in_time(runtime.run(&agent, agent.name())).await.unwrap();
    }
    assert_eq!(model.requests("shared")[1].prompt(), "prompter");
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
    let agent = Agent::builder("survivor").model("ollama/slow").model_timeout(Duration::from_secs(10));
    let handle = runtime.start(&agent.build().unwrap(), "go").await.unwrap();
    eventually(async || model.requests("slow").len() == 1).await;
    server.restart().await.unwrap();
    drop(restarted);
    assert_eq!(handle.result_within(Duration::from_secs(400)).await.unwrap().text(), "done");
    assert!(model.requests("slow").len() > 1);
}
