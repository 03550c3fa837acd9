//! What each provider is sent beside the conversation, and what it says it has used.

use conductor_ai::{AgentBuilder, Message, ReasoningEffort, ToolChoice};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, RunInput};
use conductor_ai_tests::{HOSTED_MODELS, Scene, assert_mentions, done, in_time, model, scripted};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::stand_in::{chat, replying};
use super::{ANTHROPIC, OPENAI, start};
use crate::tools::echo;

fn calling() -> Reply {
    Reply::call("echo", json!({"text": "a"}))
}

#[tokio::test]
async fn reasoning_goes_back_to_its_provider_also_from_a_worker_that_has_not_seen_it() {
    let thought = "First I echo.";
    let signature = format!("signed:{thought}");
    for (family, place, expected) in [
        (OPENAI, "/messages/1/reasoning_content", json!(thought)),
        ("openai/gpt-6-luna", "/input/1/encrypted_content", json!(signature)),
        (
            ANTHROPIC,
            "/messages/1/content/0",
            json!({"type": "thinking", "thinking": thought, "signature": signature}),
        ),
        ("gemini/gemini-flash-latest", "/contents/1/parts/0/thoughtSignature", json!(signature)),
    ] {
        let scene = Scene::hosted(family, [calling().reasoning(thought), calling(), done()]);
        let agent = scene.agent().tool(echo::tool().with_approval_required());
        let (handle, wait) = scene.run_to_wait(agent.clone()).await;
        wait.approve("").await.unwrap();
        let wait = in_time(handle.next_wait()).await.unwrap().unwrap();
        scene.runtime.shutdown().await;

        let (successor, agent) = (AgentRuntime::new(scene.config()).unwrap(), agent.build().unwrap());
        wait.approve("").await.unwrap();
        in_time(successor.serve([&agent], successor.handle(handle.execution_id()).result())).await.unwrap();
        for request in &scene.requests()[1..] {
            assert_eq!(request.body.pointer(place), Some(&expected), "{}", request.body);
        }
        assert_eq!(scene.last_request().tool_results().len(), 2);
    }
}

#[tokio::test]
async fn reasoning_in_a_history_goes_to_its_own_model_and_to_no_other() {
    let first = Scene::hosted(ANTHROPIC, [done().reasoning("Hidden."), done()]);
    let history: Vec<Message> = first.run(first.agent()).await.messages().to_vec();
    let other = Scene::hosted("gemini/gemini-flash-latest", [done()]);
    for scene in [&first, &other] {
        scene.try_run(scene.agent(), RunInput::new("And?").history(history.clone())).await.unwrap();
    }
    assert_mentions(&first.last_request().body, "signed:Hidden.");
    assert!(!other.everything_sent().contains("Hidden"));
}

#[tokio::test]
async fn anthropic_gets_cache_marks_unless_they_are_turned_off() {
    for (are_set, expected) in [(true, [2, 3, 3]), (false, [0; 3])] {
        let scene = Scene::hosted(ANTHROPIC, [calling(), calling(), done()]);
        let model = if are_set { scene.model.clone() } else { scene.model.clone().cache_marks(false) };
        scene.run(scene.agent().model(model).instructions("Be brief.").tool(echo::tool())).await;
        let marks =
            scene.requests().into_iter().map(|sent| sent.body.to_string().matches("cache_control").count());
        assert_eq!(marks.collect::<Vec<_>>(), expected);
        assert_eq!(
            scene.last_request().body.pointer("/messages/4/content/0/cache_control").is_some(),
            are_set
        );
    }
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Verdict {
    score: u8,
    note: Option<String>,
}

#[tokio::test]
async fn a_typed_answer_has_its_schema_enforced() {
    let places = [
        "/response_format/json_schema/schema",
        "/text/format/schema",
        "/output_config/format/schema",
        "/generationConfig/responseJsonSchema",
        "/response_format/json_schema/schema",
    ];
    for (family, place) in HOSTED_MODELS.into_iter().zip(places) {
        let scene = Scene::hosted(family, [Reply::text(r#"{"score": 7, "note": null}"#)]);
        let result = scene.run(scene.agent().answer_type::<Verdict>()).await;
        assert_eq!(result.json::<Verdict>().unwrap(), Verdict { score: 7, note: None });
        let sent = scene.last_request().body;
        assert_eq!(
            sent.pointer(&format!("{place}/properties/score/type")),
            Some(&json!("integer")),
            "{sent}"
        );
    }
}

#[tokio::test]
async fn a_model_that_cannot_enforce_a_schema_is_asked_without_one() {
    for (family, field, words) in [
        (
            OPENAI,
            "response_format",
            "'response_format' of type 'json_schema' is not supported with this model.",
        ),
        (
            ANTHROPIC,
            "output_config",
            "Schemas contains too many parameters with union types (17 parameters).",
        ),
    ] {
        let replies = [Reply::error(400, words), Reply::text("Seven."), Reply::text(r#"{"score": 7}"#)];
        let scene = Scene::hosted(family, replies);
        assert_eq!(
            scene.run(scene.agent().answer_type::<Verdict>()).await.json::<Verdict>().unwrap().score,
            7
        );
        let has_schema = scene.requests().into_iter().map(|sent| sent.body.get(field).is_some());
        assert_eq!(has_schema.collect::<Vec<_>>(), [true, false, false]);
    }
}

#[tokio::test]
#[expect(dead_code, reason = "only the types' schemas are used")]
async fn the_fields_of_an_answer_are_enforced_in_their_declared_order() {
    #[derive(Deserialize, JsonSchema)]
    struct Review {
        thoughts: Option<String>,
        steps: Vec<Step>,
        action: Action,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Step {
        why: Option<String>,
        how: String,
    }
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "kind")]
    enum Action {
        Reply { tone: String, body: String },
        Wait,
    }
    let answer = json!({"content": r#"{"steps": [], "action": {"kind": "Wait"}}"#});
    let (scene, sent) = replying(OPENAI, [chat(&answer)]).await;
    scene.run(scene.agent().answer_type::<Review>()).await;
    let text = sent.entries().remove(0).text;
    let fields = ["thoughts", "steps", "why", "how", "action", "kind", "tone", "body"];
    let places = fields.map(|field| text.find(&format!("\"{field}\":{{")).unwrap());
    assert!(places.is_sorted(), "{text}");
}

#[tokio::test]
async fn unless_it_is_set_the_limit_of_tokens_is_the_providers_or_one_that_fits() {
    for (family, place, usual) in [
        (OPENAI, "/max_tokens", None),
        ("openai/gpt-6-luna", "/max_output_tokens", None),
        ("gemini/gemini-4", "/generationConfig/maxOutputTokens", None),
        ("anthropic/claude-opus-5-5", "/max_tokens", Some(64_000)),
        ("anthropic/claude-3-5-haiku", "/max_tokens", Some(8192)),
    ] {
        let scene = Scene::hosted(family, [done(), done()]);
        scene.run(scene.agent()).await;
        scene.run(scene.agent().max_tokens(16_384)).await;
        let limits: Vec<_> =
            scene.requests().iter().map(|sent| sent.body.pointer(place).and_then(Value::as_u64)).collect();
        assert_eq!(limits, [usual, Some(16_384)], "{family}");
    }
    let refusal =
        Reply::error(400, "max_tokens: 16384 > 8000, which is the maximum allowed number of output tokens");
    let scene = Scene::hosted("anthropic/small", [refusal, done()]);
    scene.run(scene.agent()).await;
    assert_eq!(scene.last_request().body["max_tokens"], 4096);
}

#[tokio::test]
async fn the_settings_reach_each_provider_and_a_forced_call_holds_for_one_turn() {
    for (family, [top_p, stop, choice]) in [
        (OPENAI, ["/top_p", "/stop", "/tool_choice/function/name"]),
        (ANTHROPIC, ["/top_p", "/stop_sequences", "/tool_choice/name"]),
        (
            "gemini/gemini-flash-latest",
            [
                "/generationConfig/topP",
                "/generationConfig/stopSequences",
                "/toolConfig/functionCallingConfig/allowedFunctionNames/0",
            ],
        ),
        ("ollama/qwen3:8b", ["/top_p", "/stop", "/tools/0/function/name"]),
    ] {
        let (scene, can_force) = (Scene::hosted(family, [calling(), done()]), !family.starts_with("ollama"));
        let agent = scene.agent().tool(echo::tool()).top_p(0.5).stop_sequences(["END"]);
        scene.run(if can_force { agent.tool_choice(ToolChoice::Tool("echo".into())) } else { agent }).await;
        let [first, second] = [0, 1].map(|turn| scene.requests()[turn].body.clone());
        let found: Value = [top_p, stop, choice].iter().map(|place| json!(first.pointer(place))).collect();
        assert_eq!(found, json!([0.5, ["END"], "echo"]), "{first}");
        assert_eq!(second.pointer(choice).is_none(), can_force, "{second}");
    }
}

#[tokio::test]
async fn each_model_is_told_how_much_to_think_in_the_form_that_it_takes() {
    let high: fn(AgentBuilder) -> AgentBuilder = |agent| agent.reasoning_effort(ReasoningEffort::High);
    let budget: fn(AgentBuilder) -> AgentBuilder = |agent| agent.thinking_budget(2000);
    let enabled = |tokens| json!({"type": "enabled", "budget_tokens": tokens});
    for (family, set, place, expected) in [
        (ANTHROPIC, budget, "/thinking", enabled(2000)),
        (ANTHROPIC, high, "/output_config/effort", json!("high")),
        ("anthropic/claude-haiku-4-5", high, "/thinking", enabled(12_288)),
        ("gemini/gemini-2.5-pro", budget, "/generationConfig/thinkingConfig/thinkingBudget", json!(2000)),
        ("gemini/gemini-flash-latest", high, "/generationConfig/thinkingConfig/thinkingLevel", json!("HIGH")),
        ("gemini/gemini-4", high, "/generationConfig/thinkingConfig/thinkingLevel", json!("HIGH")),
        ("openai/gpt-6-luna", high, "/reasoning/effort", json!("high")),
        ("openai/gpt-oss-120b", high, "/reasoning_effort", json!("high")),
        ("ollama/gpt-oss:20b", high, "/reasoning_effort", json!("high")),
    ] {
        let scene = Scene::hosted(family, [done()]);
        scene.run(set(scene.agent())).await;
        assert_eq!(
            scene.last_request().body.pointer(place),
            Some(&expected),
            "{}",
            scene.last_request().body
        );
    }
}

#[tokio::test]
async fn an_endpoint_that_refuses_its_own_reasoning_is_asked_without_from_then_on() {
    let refusal = Reply::error(400, "'messages.1' : property 'reasoning_content' is unsupported");
    let scene = Scene::hosted("openai/qwen3-32b", [calling().reasoning("So."), refusal, calling(), done()]);
    scene.run(scene.agent().tool(echo::tool())).await;
    let has_reasoning = scene.requests().into_iter().map(|sent| sent.body.to_string().contains("So."));
    assert_eq!(has_reasoning.collect::<Vec<_>>(), [false, true, false, false]);
}

#[tokio::test]
async fn a_hook_can_read_and_drop_the_reasoning() {
    let scene = Scene::hosted(ANTHROPIC, [done().reasoning("Private.")]);
    let agent = scene.agent().on_model_end(async |reply, _| {
        Ok(Some(conductor_ai::ModelReply::new(reply.reasoning.unwrap_or_default().text.len().to_string())))
    });
    let result = scene.run(agent).await;
    assert_eq!(result.messages().last(), Some(&Message::assistant("8")));
}

#[tokio::test]
async fn real_names_of_models_and_tools_are_sent_as_they_are() {
    for name in
        ["openai/ft:gpt-4o-mini:acme::9x", "openai/qwen3-max", "openai/meta/llama-4", "anthropic/claude-high"]
    {
        let scene =
            Scene::with(|_| model().hosted(name), [Reply::call("web_search", json!({"text": "a"})), done()]);
        scene.run(scene.agent().tool(echo::tool().with_name("web_search"))).await;
        let sent = scene.last_request();
        assert_eq!((&sent.body["model"], &*sent.tools[0].name), (&json!(scene.script()), "web_search"));
        assert_eq!(scene.results(), [conductor_ai_tests::value("a")]);
        assert_eq!(sent.tools[0].input_schema["properties"]["text"]["type"], "string", "{}", sent.body);
    }
}

#[tokio::test]
async fn usage_is_given_for_each_model_with_cached_and_reasoning_tokens() {
    let details = [(80, 5), (80, 5), (80, 0), (80, 5), (80, 5)];
    for (family, (cached, reasoning)) in HOSTED_MODELS.into_iter().zip(details) {
        let scene = Scene::hosted(
            family,
            [calling().usage(100, 20).cached_tokens(80).reasoning_tokens(5), done().usage(7, 1)],
        );
        let judge = format!("{}_judge", scene.name);
        model().script(&judge, [Reply::text(r#"{"passed": true}"#).usage(3, 2)]);
        let guardrail =
            conductor_ai::Guardrail::model("kind", scripted(format!("openai/{judge}")), "Be kind.");
        let handle = start(&scene, scene.agent().tool(echo::tool()).output_guardrail(guardrail)).await;
        let result = in_time(handle.result()).await.unwrap();

        let of = |name: &str| result.usage_by_model().find(|(model, _)| *model == name).unwrap().1;
        let own = of(scene.model.name());
        assert_eq!(
            (own.input, own.output, own.cached, own.reasoning),
            (107, 21, cached, reasoning),
            "{family}"
        );
        assert_eq!((of(&format!("openai/{judge}")).total(), result.usage().total()), (5, 133));
    }
}
