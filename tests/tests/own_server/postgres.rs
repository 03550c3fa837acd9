//! What PostgreSQL's index refuses, on a server that indexes its tasks as a stock one does.

use conductor_ai::{Agent, AgentBuilder, Model, Strategy, ToolContext, ToolDef, ToolError, ToolResult};
use conductor_ai_runtime::dev::{DevServer, Reply, ScriptedModel};
use conductor_ai_runtime::{AgentRuntime, RunInput, Severity};
use conductor_ai_tests::postgres::Postgres;
use conductor_ai_tests::{assert_mentions, done, in_time, value};
use serde_json::{Value, json};

const TEXT: &str = "a\0b, and \\u0000 as a program has it";
/// What stands for a NUL where the server reads text, as a user may type it.
const LOOKALIKE: &str = "\u{2400}\u{fdd0}";

fn tools() -> [ToolDef; 3] {
    let give = ToolDef::from_blocking_fn("give", "Give.", |given: Value, ctx: ToolContext| {
        ctx.state().set("kept", TEXT)?;
        Ok(given["text"]
            .as_str()
            .unwrap_or(TEXT)
            .repeat(usize::try_from(given["times"].as_u64().unwrap_or(1))?))
    });
    let schema =
        json!({"type": "object", "properties": {"text": {"type": "string"}, "times": {"type": "integer"}}});
    let fail =
        ToolDef::from_blocking_fn("fail", "Fail.", |(): (), _| Err::<(), _>(ToolError::terminal(TEXT)));
    let ask = ToolDef::from_blocking_fn("ask", "Ask.", |(): (), _| Ok(()));
    [give.with_input_schema(schema), fail, ask.with_approval_required()]
}

fn agent(name: &str, model: Model) -> AgentBuilder {
    Agent::builder(name).model(model).tools(tools())
}

async fn a_nul_from_our_side_arrives(runtime: &AgentRuntime, model: &ScriptedModel, is_hosted: bool) {
    let name = if is_hosted { "hosted" } else { "server" };
    let (argument, answer) = if is_hosted { (json!({"text": TEXT}), TEXT) } else { (json!({}), "done") };
    let calls = [
        Reply::call("give", argument.clone()),
        Reply::call("give", json!({"times": 100})).and_call("fail", json!({})).and_call("give", argument),
    ];
    model.script(name, calls.into_iter().chain([Reply::call("ask", json!({})), Reply::text(answer)]));
    let called = if is_hosted { model.hosted("openai/hosted") } else { Model::server("openai/server") };
    let input = RunInput::new(TEXT)
        .state("given", TEXT)
        .session_id(TEXT)
        .idempotency_key(TEXT)
        .history([conductor_ai::Message::user(TEXT)]);
    let handle = runtime.start(&agent(name, called).build().unwrap(), input).await.unwrap();
    let wait = in_time(handle.next_wait()).await.unwrap().unwrap();
    handle.signal(TEXT).await.unwrap();
    wait.approve(TEXT).await.unwrap();

    let result = in_time(handle.result()).await.unwrap();
    let results: Vec<_> = result.tool_calls().iter().map(|call| call.result.clone()).collect();
    assert_eq!(
        results[..4],
        [value(TEXT), value(TEXT.repeat(100)), ToolResult::Error(TEXT.to_owned()), value(TEXT)]
    );
    assert_eq!(
        (result.text(), json!(result.state().to_map())),
        (answer, json!({"given": TEXT, "kept": TEXT}))
    );
    let shown = if is_hosted { TEXT.to_owned() } else { TEXT.replace('\0', "\u{2400}\u{fdd0}") };
    let request = model.requests(name).pop().unwrap();
    // The history, the prompt, the comment and the signal.
    assert_eq!(
        request
            .messages
            .iter()
            .filter(|message| message.text().is_some_and(|text| text.ends_with(&shown)))
            .count(),
        4
    );
    assert_eq!(request.tool_results()[0], &value(shown));
}

#[tokio::test]
async fn what_the_index_refuses_arrives_or_is_an_error_that_names_the_cause() {
    let (postgres, model) = (Postgres::start(), ScriptedModel::start().unwrap());
    let builder = DevServer::builder().model(&model);
    let server =
        postgres.under(builder.setting("conductor.app.taskIndexingEnabled", "true")).start().await.unwrap();
    let runtime = AgentRuntime::new(server.config()).unwrap();
    let check = runtime.client().check_server([]).await.unwrap();
    assert!(check.findings().iter().all(|finding| finding.severity == Severity::Fine), "{check}");

    for is_hosted in [true, false] {
        a_nul_from_our_side_arrives(&AgentRuntime::new(server.config()).unwrap(), &model, is_hosted).await;
    }
    let members = ["first", "second"].map(|name| {
        model.script(name, [Reply::text(TEXT)]);
        Agent::builder(name).model(model.hosted(format!("openai/{name}"))).build().unwrap()
    });
    let team = Agent::builder("team").agents(members, Strategy::sequential()).build().unwrap();
    assert_eq!(in_time(runtime.run(&team, "go")).await.unwrap().text(), TEXT);
    assert_mentions(&model.requests("second")[0].prompt(), TEXT);

    let plain = || Agent::builder("plain").model(Model::server("openai/plain"));
    let error = runtime.deploy(&plain().instructions(TEXT).build().unwrap()).await.unwrap_err();
    assert_mentions(&error, "NUL");
    // The server has its own model's reply before we can see to it.
    model.script("plain", [Reply::call("give", json!({"text": TEXT})), Reply::text(TEXT)]);
    let result = in_time(runtime.run(&plain().tools(tools()).build().unwrap(), "go")).await.unwrap();
    assert_eq!((result.text(), &result.tool_calls()[0].result), (TEXT, &value(TEXT)));

    model.respond_with("plain", |_| done());
    let (plain, long_key) = (plain().build().unwrap(), RunInput::new("go").idempotency_key("k".repeat(129)));
    let first = in_time(runtime.run(&plain, long_key.clone())).await.unwrap();
    assert_eq!(in_time(runtime.run(&plain, long_key)).await.unwrap().execution_id(), first.execution_id());
    let words: Vec<String> = (0..128_000).map(|index| format!("w{index:05x}")).collect();
    let prompt = format!("{LOOKALIKE} {}", words.join(" "));
    model.script("exact", [Reply::text(LOOKALIKE)]);
    let exact = Agent::builder("exact").model(model.hosted("openai/exact")).build().unwrap();
    let id = in_time(runtime.run(&exact, &*prompt)).await.unwrap().execution_id().to_owned();
    let read = AgentRuntime::new(server.config()).unwrap().handle(id).result().await.unwrap();
    assert!(read.text() == LOOKALIKE && read.messages()[0].text() == Some(&prompt));
}
