//! What must reach neither a later run nor the model.

use std::time::Duration;

use anyhow::Context;
use axum::extract::Request;
use conductor_ai::{
    Budget, CallOverride, Cli, Guardrail, HookContext, Http, Mcp, OnFail, Secret, ToolCall, ToolContext,
    ToolDef, ToolResult, Verdict, Workspace, tool,
};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Event, McpServer, RunInput};
use conductor_ai_tests::{
    Log, Scene, TOKEN, assert_error, assert_mentions, by_engine, done, eventually, in_time, model, stored,
    value, web, workshop,
};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::agent_tools::member;
use crate::control::pipeline;
use crate::monitoring::Lines;

#[tokio::test]
async fn the_key_of_a_deleted_run_starts_a_new_one() {
    let charging = |text| Reply::text(text).and_call("charge", json!({}));
    let scene = Scene::hosted("openai/gpt-4o-mini", [charging("Old."), charging("New."), done()]);
    let keys = Log::<String>::default();
    let seen = keys.clone();
    let charge = ToolDef::from_fn("charge", "Charge.", move |(): (), ctx: ToolContext| {
        seen.push(ctx.idempotency_key());
        let is_first = seen.entries().len() == 1;
        async move {
            if is_first {
                ctx.progress("Old progress.");
                ctx.cancelled().await;
            }
            Ok(())
        }
    });
    let agent = scene.agent().tool(charge).build().unwrap();
    let input = |prompt| RunInput::new(prompt).idempotency_key("order-7");

    let old = scene.runtime.start(&agent, input("old prompt")).await.unwrap();
    eventually(async || !keys.entries().is_empty()).await;
    old.cancel("").await.unwrap();
    old.delete().await.unwrap();

    let new = scene.runtime.start(&agent, input("new prompt")).await.unwrap();
    let events: Vec<Event> = in_time(new.events().collect()).await;
    assert_eq!(new.execution_id() == old.execution_id(), by_engine(true, false));
    assert!(!format!("{events:?}").contains("Old"), "{events:?}");
    assert_eq!(in_time(scene.runtime.run(&agent, input("repeated"))).await.unwrap().text(), "done");
    let prompts: Vec<_> = scene.requests().iter().map(|request| request.prompt().to_owned()).collect();
    assert_eq!(prompts, ["old prompt", "new prompt", "new prompt"]);
    let keys = keys.entries();
    assert!(keys.len() == 2 && keys[0] != keys[1], "{keys:?}");
}

#[tokio::test]
async fn a_budget_does_not_count_what_the_agents_of_a_deleted_run_have_used() {
    let asking = || Reply::call("ask", json!({"request": "Well?"})).usage(1, 0);
    let scene = Scene::new([asking(), asking(), done()]);
    let clerk = member(&scene, "clerk", [done().usage(500, 0), done().usage(1, 0)]).build().unwrap();
    let agent =
        scene.agent().tool(ToolDef::agent(&clerk).with_name("ask")).budget(Budget::new().total_tokens(100));
    let input = RunInput::new("go").idempotency_key("order-7");

    let spent = scene.try_run(agent.clone(), input.clone()).await.unwrap_err();
    scene.runtime.handle(spent.execution_id().unwrap()).delete().await.unwrap();
    assert_eq!(scene.try_run(agent, input).await.unwrap().text(), "done");
}

#[tokio::test]
async fn a_run_with_the_id_of_a_deleted_one_has_an_empty_folder() {
    let write = |path| json!({"path": path, "content": "text"});
    for input in [RunInput::new("go").conversation("chat-7"), RunInput::new("go").idempotency_key("order-7")]
    {
        let scene = Scene::new([Reply::call("write_file", write("old")), done()]);
        let parent = tempfile::tempdir().unwrap();
        let workspace = Workspace::per_run(parent.path(), Duration::from_secs(3600));
        let agent = scene.agent().tools(workspace.clone());
        let old = scene.try_run(agent.clone(), input.clone()).await.unwrap();
        let folder = workspace.path(old.execution_id());
        assert!(folder.join("old").exists(), "{:?} after {:?}", old.tool_calls(), scene.requests());
        scene.runtime.handle(old.execution_id()).delete().await.unwrap();

        let read = || json!({"path": "old"});
        let calls = Reply::call("read_file", read()).and_call("write_file", write("new"));
        model().script(scene.script(), [calls, Reply::call("read_file", read()), done()]);
        let new = scene.try_run(agent, input).await.unwrap();
        assert_eq!(workspace.path(new.execution_id()) == folder, by_engine(true, false));
        let folder = workspace.path(new.execution_id());
        assert_error(&scene.results()[0], "there is no such file");
        assert_error(&scene.results()[2], "there is no such file");
        assert_eq!(["old", "new"].map(|file| folder.join(file).exists()), [false, true]);
    }
}

/// Each way to write it has `sesame`.
const USERS_KEY: &str = "sesame \"q\" \\ é/+";

/// Give the keys away.
#[tool]
fn spill(
    #[credential("TOKEN")] token: &Secret,
    #[credential("USER_KEY")] key: &Secret,
    ctx: &ToolContext,
) -> Value {
    ctx.progress(format!("{:?}", key.expose()));
    json!({token.expose(): [{"key": key.expose()}], "text": json!([key.expose()]).to_string(), "count": 17})
}

async fn served(server: McpServer) -> Mcp {
    let (listener, url) = workshop::listen().await;
    tokio::spawn(server.serve_http(listener, std::future::pending::<()>()));
    Mcp::url(url).hosted()
}

#[tokio::test]
async fn a_credential_in_a_result_reaches_neither_the_model_nor_the_record_nor_events() {
    let echo = async |request: Request| {
        let sent = [request.headers()["x-key"].to_str().unwrap(), USERS_KEY];
        json!({"sent": sent}).to_string().replace('é', r"\u00e9").replace('/', r"\/")
    };
    let url = web::serve(axum::Router::new().fallback(echo)).await;
    let tell =
        ToolDef::from_blocking_fn("tell", format!("Use {TOKEN}."), |(): (), _| Ok(json!({"key": USERS_KEY})));
    let tools = [
        ToolDef::http("fetch", "Get.", Http::get(url).header("X-Key", "Bearer ${TOKEN}").hosted()),
        ToolDef::mcp("teller", served(McpServer::new("teller", [tell])).await),
        ToolDef::cli("run", "Run.", Cli::allow(["printenv"])),
    ];
    let tools = tools.map(|tool| tool.with_credentials(["TOKEN", "USER_KEY"]));
    let calls = Reply::call("fetch", json!({}))
        .and_call("tell", json!({}))
        .and_call("run", json!({"command": "printenv USER_KEY"}));
    let scene = Scene::new([Reply::call("spill", json!({})), calls, done()]).configured(|config| {
        config.resolve_credential("USER_KEY", async |_| Ok(Some(Secret::new(USERS_KEY))))
    });
    let agent = scene.agent().tool(spill::tool()).tools(tools).build().unwrap();
    let handle = scene.runtime.start(&agent, "go").await.unwrap();
    let events: Vec<Event> = in_time(handle.events().collect()).await;

    let expected = [
        json!({"[TOKEN]": [{"key": "[USER_KEY]"}], "text": "[\"[USER_KEY]\"]", "count": 17}),
        json!({"status": 200, "body": {"sent": ["Bearer [TOKEN]", "[USER_KEY]"]}}),
        json!({"key": "[USER_KEY]"}),
        json!({"exit_code": 0, "stdout": "[USER_KEY]\n", "stderr": ""}),
    ];
    assert_eq!(scene.results(), expected.map(value));
    let record = stored(handle.execution_id()).await;
    let all = format!("{record}{events:?}{}", scene.everything_sent());
    assert!(!all.contains(TOKEN) && !all.contains("sesame"));
}

#[tokio::test]
async fn our_mcp_server_masks_its_credentials_in_a_result() {
    let server = McpServer::new("spiller", [spill::tool()])
        .credential("TOKEN", TOKEN)
        .credential("USER_KEY", USERS_KEY);
    let scene = Scene::calling("spill", json!({}));
    scene.run(scene.agent().tool(ToolDef::mcp("spiller", served(server).await))).await;
    assert_mentions(&json!(scene.results()), r#""[TOKEN]":[{"key":"[USER_KEY]"}]"#);
}

#[tokio::test]
async fn what_tool_hooks_and_guardrails_return_is_masked() {
    let idle = |name| ToolDef::from_blocking_fn(name, "Do nothing.", |(): (), _| Ok("ok"));
    let judge = |name, verdict: Verdict| Guardrail::from_blocking_fn(name, move |_, _| Ok(verdict.clone()));
    let tools = [
        idle("refused"),
        idle("replaced"),
        idle("fixed").with_output_guardrail(judge("fix", Verdict::fix("No.", TOKEN)).on_fail(OnFail::Fix)),
        idle("failed").with_output_guardrail(judge("fail", Verdict::fail(TOKEN)).on_fail(OnFail::Retry)),
    ];
    let calls = ["replaced", "fixed", "failed"]
        .into_iter()
        .fold(Reply::call("refused", json!({})), |reply, name| reply.and_call(name, json!({})));
    let scene = Scene::new([calls, done()]);
    let agent = scene
        .agent()
        .credentials(["TOKEN"])
        .tools(tools)
        .on_tool_start(async |call: ToolCall, _| {
            Ok((call.name == "refused").then(|| CallOverride::Refuse(TOKEN.to_owned())))
        })
        .on_tool_end(async |done, _| Ok((done.call.name == "replaced").then(|| value(json!([TOKEN])))));
    let result = scene.run(agent).await;

    let results = scene.results();
    assert_error(&results[0], "refused. [TOKEN]");
    assert_eq!(results[1..3], [value(json!(["[TOKEN]"])), value("[TOKEN]")]);
    assert_error(&results[3], "refused. [TOKEN]");
    assert!(!stored(result.execution_id()).await.contains(TOKEN));
}

#[tokio::test]
async fn a_credential_on_demand_or_cut_in_two_is_masked() {
    // 5,592,405 bytes are read, which ends 11 bytes into one of these.
    let repeat = "sh -c 'echo 123456789; yes $TOKEN | head -n 400000'";
    let calls = Reply::call("run", json!({"command": repeat})).and_call("pooled", json!({}));
    let scene = Scene::new([calls, done()]);
    let pooled =
        ToolDef::from_blocking_fn("pooled", "Tell.", |(): (), _| Ok(TOKEN)).with_credentials(["TOKEN"]);
    let run = ToolDef::cli("run", "Run.", Cli::allow(["sh"])).with_credentials(["TOKEN"]);
    scene.run(scene.agent().tool(run).tools_on_demand([pooled])).await;
    assert_mentions(&json!(scene.results()[0]), r"[TOKEN]\n[TOKEN]\n[The rest is cut off.]");
    assert_eq!(scene.results()[1], value("[TOKEN]"));
    assert!(!scene.everything_sent().contains("dummy-"));
}

struct Pool;

/// Need what the program lacks.
#[tool]
fn lacking(way: &str, ctx: &ToolContext) -> anyhow::Result<()> {
    match way {
        "wrapped" => _ = ctx.value::<Pool>().context("no orders")?,
        "text" => _ = ctx.value::<Pool>().map_err(|error| anyhow::anyhow!("failed: {error}"))?,
        "unwrapped" => drop(ctx.credential("UNDECLARED").unwrap()),
        _ => drop(ctx.credential("UNDECLARED")?),
    }
    Ok(())
}

fn unavailable() -> ToolResult {
    ToolResult::Error("The tool is unavailable.".to_owned())
}

#[tokio::test]
async fn the_operator_is_told_what_the_setup_lacks_and_the_model_is_not() {
    let lines = Lines::default();
    let _capturing = lines.capture();
    let calls = ["wrapped", "text", "unwrapped", "plain"]
        .into_iter()
        .fold(Reply::call("list_files", json!({})), |reply, way| {
            reply.and_call("lacking", json!({"way": way}))
        });
    let lone = Reply::call("lacking", json!({"way": "wrapped"}));
    let scene = Scene::new([calls, lone, done()]);
    let parent = tempfile::tempdir().unwrap();
    let result = scene
        .run(scene.agent().tool(lacking::tool()).tools(Workspace::at(parent.path().join("absent"))))
        .await;

    assert_eq!(scene.results(), vec![unavailable(); 6]);
    let reasons = stored(result.execution_id()).await;
    for remedy in [
        "Pool` was provided; pass one to `Config::provide`",
        "`UNDECLARED` is not declared",
        "absent` cannot be used",
    ] {
        assert_mentions(&reasons, remedy);
        assert!(lines.text().lines().any(|line| line.contains("ERROR") && line.contains(remedy)), "{remedy}");
    }
}

#[tokio::test]
async fn no_remedy_reaches_a_model_before_an_approval_through_mcp_or_from_an_agent_below() {
    let lines = Lines::default();
    let _capturing = lines.capture();
    let calls = ["asking", "resolved", "remote", "by_server"]
        .into_iter()
        .fold(Reply::call("ask", json!({"request": "Well?"})), |reply, name| {
            reply.and_call(name, json!({"way": "text"}))
        });
    let resolve = async |ctx: HookContext| Ok(ctx.value::<Pool>().map(|_| None)?);
    let scene =
        Scene::new([calls, done()]).configured(|config| config.resolve_credential("USER_KEY", resolve));
    let clerk =
        member(&scene, "clerk", []).on_agent_start(async |_, ctx| Ok(ctx.value::<Pool>().map(|_| None)?));
    let asking = |name, credential| {
        lacking::tool().with_name(name).with_credentials([credential]).with_approval_required()
    };
    let by_server = Http::get(web::endpoint(json!("ok")).await.0).header("X-Key", "${ABSENT}");
    let tools = [
        ToolDef::agent(&clerk.clone().build().unwrap()).with_name("ask"),
        asking("asking", "ABSENT"),
        asking("resolved", "USER_KEY"),
        ToolDef::mcp("shop", served(McpServer::new("shop", [lacking::tool().with_name("remote")])).await),
        ToolDef::http("by_server", "Get.", by_server).with_credentials(["ABSENT"]),
    ];
    scene.run(scene.agent().tools(tools)).await;

    let missing =
        || ToolResult::Error("The tool is unavailable: the credential `ABSENT` is missing.".to_owned());
    assert_eq!(scene.results()[1..], [missing(), unavailable(), unavailable(), missing()]);
    assert_error(&scene.results()[0], "unavailable");
    assert!(!scene.everything_sent().contains("Pool"), "{:?}", scene.results());
    assert_mentions(&lines.text(), "`CONDUCTOR_SECRET_ABSENT`");
    for agent in [clerk.clone(), pipeline(&scene, [clerk])] {
        assert_mentions(&scene.try_run(agent, "go").await.unwrap_err(), "pass one to `Config::provide`");
    }
}
