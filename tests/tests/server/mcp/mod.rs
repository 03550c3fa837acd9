//! MCP servers: stateless, stateful and on stdio.

mod official;
mod replies;
mod versions;

use conductor_ai::{Guardrail, Mcp, ToolDef};
use conductor_ai_runtime::WaitKind;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{
    Scene, TOKEN, assert_error, assert_mentions, done, in_time, notebook, stored, value, workshop,
};
use serde_json::json;

use crate::tools::echo;

fn entry(name: &str, server: Mcp) -> ToolDef {
    ToolDef::mcp(name, server).with_credentials(["TOKEN"])
}

async fn over_http(needs_session: bool) -> Mcp {
    Mcp::url(notebook::serve(needs_session).await).header("X-Token", "${TOKEN}")
}

#[tokio::test]
async fn p16_the_tools_of_any_kind_of_server_are_offered_and_called() {
    let first = "${workflow.secrets.TOKEN} ${HOME}";
    let servers = [
        (over_http(false).await, "[1]!".to_owned()),
        (over_http(true).await.hosted(), format!("{first}|[1]!")),
        (Mcp::stdio([env!("CARGO_BIN_EXE_notebook")]), format!("{first}|[1]!")),
    ];
    for (server, second) in servers {
        let turn = Reply::call("note", json!({"text": "[1]", "method_": "!"}))
            .and_call("burn", json!({}))
            .and_call("echo", json!({"text": "a"}));
        let scene = Scene::new([Reply::call("note", json!({"text": first})), turn, done()]);
        let result = scene.run(scene.agent().tools([echo::tool(), entry("notebook", server.clone())])).await;

        let offered = scene.last_request().tools;
        assert_eq!(
            offered.iter().map(|tool| &*tool.name).collect::<Vec<_>>(),
            ["echo", "burn", "environment", "note", "sketch"],
            "{server:?}"
        );
        assert_mentions(&offered[3].description, "${workflow.secrets.TOKEN}");
        let results = scene.results();
        assert_eq!(
            [&results[0], &results[1], &results[3]],
            [&value(first), &value(second), &value("a")],
            "{server:?}"
        );
        assert_error(&results[2], "the notebook is fireproof");
        assert!(!scene.everything_sent().contains(TOKEN));
        assert!(!stored(result.execution_id()).await.contains(TOKEN));
    }
}

#[tokio::test]
async fn p16_a_stdio_server_gets_its_credentials_and_no_other_variable() {
    let scene = Scene::calling("environment", json!({}));
    scene.run(scene.agent().tool(entry("notebook", Mcp::stdio([env!("CARGO_BIN_EXE_notebook")])))).await;
    assert_eq!(scene.results(), [value("true false")]);
}

#[tokio::test]
async fn p16_a_filter_an_approval_and_a_guardrail_hold_for_its_tools() {
    let calls = Reply::call("note", json!({"text": "a"}))
        .and_call("note", json!({"text": "rude"}))
        .and_call("burn", json!({}));
    let scene = Scene::new([calls, done()]);
    let notebook = entry("notebook", over_http(false).await.only(["note"]));
    let notebook =
        notebook.with_approval_required().with_input_guardrail(Guardrail::deny_pattern("tone", "rude"));
    let (handle, wait) = scene.run_to_wait(scene.agent().tool(notebook)).await;
    assert!(matches!(wait.kind(), WaitKind::Approval { calls, .. } if calls[0].name == "note"), "{wait:?}");
    wait.approve("").await.unwrap();
    in_time(handle.result()).await.unwrap();

    assert_eq!((scene.last_request().tools.len(), &scene.results()[0]), (1, &value("a")));
    assert_error(&scene.results()[1], "The call was refused.");
    assert_error(&scene.results()[2], "There is no tool `burn`");
}

#[tokio::test]
async fn a_server_that_cannot_be_used_fails_the_run_before_the_model_is_asked() {
    let server = over_http(false).await;
    for (tools, problem) in [
        (
            vec![entry("notebook", server.clone().only(["erase"]))],
            "has no tool `erase`; it has burn, environment, note",
        ),
        (
            vec![entry("notebook", server.clone()), echo::tool().with_name("note")],
            "two tools are named `note`; give an MCP server a `prefix`",
        ),
        (vec![entry("notebook", server).with_credentials(["ABSENT"])], "the credential `ABSENT` is missing"),
        (vec![entry("notebook", Mcp::stdio(["no-such-program"]))], "`no-such-program` cannot be run"),
    ] {
        let scene = Scene::new([]);
        assert_mentions(&scene.try_run(scene.agent().tools(tools), "go").await.unwrap_err(), problem);
        assert_eq!(scene.requests().len(), 0);
    }
}

#[tokio::test]
async fn conductor_and_our_worker_can_call_tools_that_we_serve() {
    let server = Mcp::url(workshop::serve().await).header("Authorization", "Bearer ${TOKEN}");
    for server in [server.clone(), server.hosted()] {
        let calls = Reply::call("glue", json!({})).and_call("measure", json!({"length": -1}));
        let scene = Scene::new([calls, done()]);
        scene.run(scene.agent().tool(entry("workshop", server))).await;
        assert_eq!(scene.results()[0], value("true"));
        assert_error(&scene.results()[1], "`length`");
    }
}
