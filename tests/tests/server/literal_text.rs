//! Text stays text, wherever it comes from and wherever it goes.

use conductor_ai::{
    CallOverride, Guardrail, Http, TerminalError, ToolContext, ToolDef, ToolError, ToolResult, Verdict, tool,
};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Outcome, RunInput, WaitKind};
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{
    Log, PROVIDERS, Scene, TOKEN, as_it_arrives, done, in_time, model, scripted, stored, tests_postgres,
    value,
};
use serde_json::{Value, json};

use crate::tools::echo;

/// Each of these means something to the server.
pub fn texts() -> [&'static str; 6] {
    [
        "${workflow.secrets.TOKEN}",
        "${HOME}",
        "a $${HOME} ${workflow.input} $$${workflow.secrets.TOKEN} \\u0024 $& $1 ${",
        "${workflow.${workflow.secrets.NONE}secrets.TOKEN} ${workflow.secrets.CONDUCTOR_AI_NOTHING}",
        "#{TOKEN} '); throw 1; // `",
        // `own_server/postgres.rs` has what becomes of a NUL there.
        if tests_postgres() {
            "${workflow.env.HOME} \u{2028} end"
        } else {
            "${workflow.env.HOME} \u{2028} \u{0} end"
        },
    ]
}

pub async fn assert_no_secret(scene: &Scene, execution_id: &str) {
    assert!(!scene.everything_sent().contains(TOKEN));
    assert!(!stored(execution_id).await.contains(TOKEN));
}

/// Keep the text in the state, and return it with what the state held.
#[tool]
async fn keep(text: &str, ctx: &ToolContext) -> Result<Value, ToolError> {
    ctx.state().set("kept", text)?;
    Ok(json!([text, ctx.state().get::<String>("seed")?, ctx.session_id()]))
}

#[tokio::test]
async fn p31_text_stays_text_in_every_place() {
    for (text, provider) in texts().into_iter().zip(PROVIDERS.into_iter().cycle()) {
        let scene = Scene::on(provider, [Reply::call("keep", json!({"text": text})), Reply::text(text)]);
        let schema =
            json!({"type": "object", "properties": {"text": {"type": "string", "description": text}}});
        let agent = scene
            .agent()
            .instructions(text)
            .tool(keep::tool().with_description(text).with_input_schema(schema));
        let result =
            scene.try_run(agent, RunInput::new(text).state("seed", text).session_id(text)).await.unwrap();

        let sent = scene.last_request();
        assert_eq!(
            sent.messages[..2].iter().map(|message| message.text().unwrap()).collect::<Vec<_>>(),
            [text; 2]
        );
        assert_eq!(sent.tools[0].description, text);
        assert_eq!(sent.tools[0].input_schema["properties"]["text"]["description"], text);
        assert_eq!(scene.results(), [value(json!([text, text, text]))]);
        assert_eq!((result.text(), result.state().get("kept").unwrap()), (text, Some(text.to_owned())));
        assert_no_secret(&scene, result.execution_id()).await;
    }
}

/// Return both.
#[tool]
fn pay(method: String, memo: String) -> [String; 2] {
    [method, memo]
}

#[tokio::test]
async fn p31_a_parameter_named_method_and_a_string_of_json_arrive() {
    for provider in PROVIDERS {
        let scene = Scene::on(provider, []);
        model().respond_with(&scene.name, |request| {
            let mut names = request.tools[0].input_schema["properties"].as_object().unwrap().keys();
            let method = names.find(|name| name.starts_with("method")).unwrap();
            let arguments = json!({method: "card", "memo": r#"{"a": [1, "${HOME}"]}"#});
            if request.tool_results().is_empty() { Reply::call("pay", arguments) } else { done() }
        });
        scene.run(scene.agent().tool(pay::tool())).await;
        assert_eq!(
            scene.results(),
            [value(json!(["card", as_it_arrives(r#"{"a": [1, "${HOME}"]}"#)]))],
            "{provider}"
        );
    }
}

#[tokio::test]
async fn p31_the_arguments_and_results_of_a_server_side_tool_stay_text() {
    let (url, received) = endpoint(json!(texts())).await;
    let schema =
        json!({"type": "object", "properties": {"texts": {"type": "array", "items": {"type": "string"}}}});
    let scene = Scene::calling("post", json!({"texts": texts()}));
    let result = scene
        .run(scene.agent().tool(ToolDef::http("post", "Post.", Http::post(url)).with_input_schema(schema)))
        .await;

    assert_eq!(received.entries()[0].body, json!({"texts": texts()}));
    assert_eq!(scene.results(), [value(json!({"status": 200, "body": texts()}))]);
    assert_no_secret(&scene, result.execution_id()).await;
}

#[tokio::test]
async fn p31_text_stays_text_through_hooks_guardrails_and_approvals() {
    let text = texts().join(" ");
    let scene = Scene::new([Reply::call("echo", json!({"text": "a"})), Reply::text(&text)]);
    let judge = format!("{}_judge", scene.name);
    model().script(&judge, [Reply::text(r#"{"passed": true}"#)]);
    let log = Log::<String>::default();
    let (seen, [prompt, arguments, reason]) = (log.clone(), [(); 3].map(|()| text.clone()));
    let refuse = Guardrail::from_blocking_fn("refuse", move |answer, _| {
        seen.push(answer);
        Ok(Verdict::fail(&reason))
    });
    let agent = scene
        .agent()
        .tool(echo::tool().with_approval_required())
        .on_agent_start(move |_, _| std::future::ready(Ok(Some(prompt.clone()))))
        .on_model_start(async |messages, _| Ok(Some(messages)))
        .on_tool_start(move |_, _| {
            std::future::ready(Ok(Some(CallOverride::Arguments(json!({"text": arguments})))))
        })
        .output_guardrail(Guardrail::model("judge", scripted(format!("openai/{judge}")), &text))
        .output_guardrail(refuse.max_retries(0));
    let (handle, wait) = scene.run_to_wait(agent).await;
    assert!(matches!(wait.kind(), WaitKind::Approval { calls, .. } if calls[0].arguments["text"] == text));
    wait.approve(&text).await.unwrap();
    let error = in_time(handle.result()).await.unwrap_err();

    let sent = scene.last_request();
    assert_eq!((sent.prompt(), sent.tool_results()), (&*text, vec![&ToolResult::Value(json!(text))]));
    assert!(sent.messages.last().unwrap().text().unwrap().ends_with(&text));
    assert!(
        model().requests(&judge)[0].messages.iter().all(|message| message.text().unwrap().ends_with(&text))
    );
    assert!(matches!(error.outcome(), Some(Outcome::Refused { .. })), "{error}");
    assert_eq!((log.entries(), error.reason()), (vec![text.clone()], Some(&*text)));
    assert_no_secret(&scene, handle.execution_id()).await;
}

/// Return the arguments, with text that the server would fill in.
#[tool]
async fn mirror(whole: u64, method: Value, fails: bool, ctx: &ToolContext) -> Result<Value, ToolError> {
    if fails {
        return Err(TerminalError::new(texts().join(" ")).into());
    }
    ctx.state().set("kept", (texts(), whole, 1.0))?;
    ctx.state().remove("old");
    Ok(json!([texts(), whole, method, ctx.session_id()]))
}

#[tokio::test]
async fn arguments_results_errors_and_state_are_exact_alone_and_in_a_turn_of_two() {
    for provider in PROVIDERS {
        let method =
            json!({"method": format!("é $ {}", texts()[5].replace("${", "")), "list": [-0.5, null, {}]});
        let arguments = |fails| json!({"whole": 9_007_199_254_740_993_u64, "method_": method.to_string(), "fails": fails});
        let call = |fails| Reply::call("mirror", arguments(fails));
        let scene = Scene::on(
            provider,
            [call(false), call(true), call(false).and_call("mirror", arguments(true)), done()],
        );
        let input = RunInput::new("go").state("old", 1).session_id(texts()[0]);
        let result = scene.try_run(scene.agent().tool(mirror::tool()), input).await.unwrap();

        let results = scene.results();
        let expected = [
            value(json!([texts(), 9_007_199_254_740_993_u64, method, texts()[0]])),
            ToolResult::Error(texts().join(" ")),
        ];
        assert_eq!((&results[..2], &results[2..]), (&expected[..], &expected[..]), "{provider}");
        assert_eq!(
            result.state().get::<Value>("kept").unwrap(),
            Some(json!([texts(), 9_007_199_254_740_993_u64, 1.0]))
        );
        assert_eq!(result.state().get::<Value>("old").unwrap(), None);
        assert_no_secret(&scene, result.execution_id()).await;
    }
}
