//! Tools served as an MCP server, to the official TypeScript client.

use std::process::{Command, Stdio};
use std::sync::Arc;

use conductor_ai::{Guardrail, ToolDef};
use conductor_ai_runtime::{ErrorKind, McpServer};
use conductor_ai_tests::{TOKEN, assert_mentions, in_time, notebook, peers, run, web, workshop};
use serde_json::{Value, json};
use tokio::sync::Notify;

fn call(name: &str, arguments: &Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

fn idle(name: &str) -> ToolDef {
    ToolDef::from_blocking_fn(name, "Do nothing.", |(): (), _| Ok(()))
}

#[track_caller]
fn assert_text(result: &Value, text: &str) {
    assert_eq!(
        (&result["content"], &result["isError"]),
        (&json!([{"type": "text", "text": text}]), &json!(false))
    );
}

#[track_caller]
fn assert_failure(result: &Value, text: &str) {
    assert_eq!(result["isError"], true, "{result}");
    assert_mentions(&result["content"][0]["text"], text);
}

async fn the_workshop_works_at(mut target: Value) {
    let bare = |name| json!({"name": name});
    target["turns"] = json!([
        [call("measure", &json!({"length": "12", "label": "[1, 2]"})), call("measure", &json!({"length": -1}))],
        [bare("draw"), bare("order"), bare("slip"), bare("glue"), bare("remember"), bare("absent")],
        [bare("saw"), bare("saw"), bare("dry"), {"name": "wait", "isCancelled": true}],
        [call("await_cancellations", &json!({"count": 2}))],
    ]);
    let seen = peers::client(&target).await;
    assert_eq!(
        (&seen["name"], &seen["tools"][0]["description"]),
        (&json!("workshop"), &json!("Measure a board."))
    );
    let schema = &seen["tools"][0]["inputSchema"];
    assert_eq!(
        (&schema["required"], &schema["properties"]["length"]["type"]),
        (&json!(["length"]), &json!("integer"))
    );

    let results: [Value; 13] = serde_json::from_value(seen["results"].clone()).unwrap();
    let [measured, negative, drawn, order, slip, glue, remember, absent, saws @ .., dry, wait, cancellations] =
        results;
    let board = json!({"length": 12, "unit": "cm", "label": "[1, 2]", "has_token": false});
    assert_eq!(measured["structuredContent"], board);
    assert_eq!(
        serde_json::from_str::<Value>(measured["content"][0]["text"].as_str().unwrap()).unwrap(),
        board
    );
    assert_failure(&negative, "`length`");
    assert_eq!(
        drawn["content"][1],
        json!({"type": "image", "mimeType": "image/png", "data": notebook::SKETCH})
    );
    assert_failure(&order, "[TOKEN] was refused");
    assert_failure(&slip, "it panicked: the saw slipped");
    assert_text(&glue, "true");
    assert_failure(&remember, "under `board` is lost");
    assert_eq!(absent["code"], -32602);
    assert_mentions(&absent["message"], "There is no tool `absent`. The tools are: measure, draw");
    for saw in &saws {
        assert_text(saw, "false");
    }
    assert_failure(&dry, "it timed out after 1s");
    assert_eq!(wait["progress"], json!(["waiting"]));
    assert_text(&cancellations, "seen");
}

#[tokio::test]
async fn the_official_client_uses_the_tools_on_stdio() {
    the_workshop_works_at(json!({"command": env!("CARGO_BIN_EXE_workshop")})).await;
}

#[tokio::test]
async fn the_official_client_uses_the_tools_on_http() {
    the_workshop_works_at(json!({"url": workshop::serve().await, "token": TOKEN})).await;
}

#[test]
fn a_stdio_server_ends_well_when_its_input_closes() {
    run(Command::new(env!("CARGO_BIN_EXE_workshop")).stdin(Stdio::null()));
}

fn post(url: &str, method: &str, params: &Value) -> reqwest::RequestBuilder {
    let mut message = json!({"jsonrpc": "2.0", "method": method, "params": params});
    if !method.starts_with("notifications/") {
        message["id"] = 1.into();
    }
    web::client().post(url).header("accept", "application/json, text/event-stream").json(&message)
}

#[tokio::test]
async fn http_answers_only_with_the_token_for_a_known_host_and_to_no_web_page() {
    let url = workshop::serve().await;
    let list = || post(&url, "tools/list", &json!({}));
    let known = || list().bearer_auth(TOKEN);
    for (request, status) in [
        (known(), 200),
        (known().header("host", "Tools.Example:8000"), 200),
        (list(), 401),
        (list().bearer_auth("another"), 401),
        (known().header("host", "other.example"), 403),
        (known().header("origin", "https://other.example"), 403),
        (known().body("{"), 400),
    ] {
        let shown = format!("{request:?}");
        assert_eq!(request.send().await.unwrap().status(), status, "{shown}");
    }
}

#[tokio::test]
async fn a_call_that_is_running_outlasts_a_shutdown_and_another_clients_cancellation() {
    let [begun, released, stop] = [(); 3].map(|()| Arc::new(Notify::new()));
    let signals = (Arc::clone(&begun), Arc::clone(&released));
    let slow = ToolDef::from_fn("slow", "Wait.", move |(): (), _| {
        let (begun, released) = signals.clone();
        async move {
            begun.notify_one();
            released.notified().await;
            Ok("finished")
        }
    });
    let (listener, url) = workshop::listen().await;
    let address = listener.local_addr().unwrap();
    let serving = McpServer::new("slow", [slow]).serve_http(listener, stop.notified());
    let calling = async {
        let reply =
            post(&url, "tools/call", &call("slow", &json!({}))).header("mcp-session-id", "a").send().await;
        reply.unwrap().text().await.unwrap()
    };
    let stopping = async {
        begun.notified().await;
        let cancel =
            post(&url, "notifications/cancelled", &json!({"requestId": 1})).header("mcp-session-id", "b");
        assert_eq!(cancel.send().await.unwrap().status(), 202);
        stop.notify_one();
        conductor_ai_tests::eventually(async || tokio::net::TcpStream::connect(address).await.is_err()).await;
        released.notify_one();
    };
    let (served, reply, ()) = in_time(async { tokio::join!(serving, calling, stopping) }).await;
    served.unwrap();
    assert_mentions(&reply, "finished");
}

#[tokio::test]
async fn a_client_that_hangs_up_cancels_its_call() {
    let url = workshop::serve().await;
    let send =
        async |params: Value| post(&url, "tools/call", &params).bearer_auth(TOKEN).send().await.unwrap();
    let mut waiting = send(json!({"name": "wait", "_meta": {"progressToken": 1}})).await;
    while !String::from_utf8_lossy(&waiting.chunk().await.unwrap().unwrap()).contains("waiting") {}
    drop(waiting);
    let reply = in_time(async { send(call("await_cancellations", &json!({"count": 1}))).await.text().await });
    assert_mentions(&reply.await.unwrap(), "seen");
}

/// Greet.
#[conductor_ai::tool]
fn greet(#[provided] greeting: &String, #[state("nick")] nick: Option<&str>) -> String {
    format!("{greeting} {}", nick.unwrap_or("you"))
}

/// Name the user.
#[conductor_ai::tool]
fn whoami(#[state("user")] user: String) -> String {
    user
}

#[tokio::test]
async fn a_tool_gets_what_is_provided_and_no_state() {
    let (listener, url) = workshop::listen().await;
    let mut reply = String::new();
    let calling = async {
        let sent = post(&url, "tools/call", &call("greet", &json!({}))).send().await;
        reply = sent.unwrap().text().await.unwrap();
    };
    let server = McpServer::new("s", [greet::tool()]).provide("Hello".to_owned());
    in_time(server.serve_http(listener, calling)).await.unwrap();
    assert_mentions(&reply, "Hello you");
}

#[tokio::test]
async fn what_cannot_take_effect_is_refused_by_name() {
    let with = |tool: ToolDef| McpServer::new("s", [tool]);
    let keyed = || with(idle("t").with_credentials(["KEY"]));
    for (server, problem) in [
        (with(idle("t").with_approval_required()), "tool `t`: it needs approval"),
        (with(idle("t").with_approval_when(async |(): (), _| Ok(true))), "tool `t`: it needs approval"),
        (keyed(), "tool `t`: nothing supplies its credential `KEY`"),
        (keyed().credential("KEY", " "), "tool `t`: nothing supplies its credential `KEY`"),
        (with(idle("t")).credential("KEY", TOKEN), "no tool declares the credential `KEY`"),
        (
            with(idle("t").with_input_guardrail(Guardrail::deny_pattern("g", "x"))),
            "tool `t`: it has a guardrail",
        ),
        (
            with(idle("t").with_output_guardrail(Guardrail::deny_pattern("g", "x"))),
            "tool `t`: it has a guardrail",
        ),
        (
            with(greet::tool()),
            "tool `greet`: no `alloc::string::String` was provided; pass one to `McpServer::provide`",
        ),
        (with(whoami::tool()), "tool `whoami`: it takes the state's `user`, which only an agent's run has"),
        (with(ToolDef::external("t", "Do.")), "tool `t`: it has no Rust body"),
        (with(idle("t").with_description("")), "tool `t`: the description is empty"),
        (with(idle("t")).tools([idle("t").with_description("Other.")]), "two different tools are named `t`"),
        (McpServer::new("s", Vec::new()), "it has no tools"),
        (with(idle("t")).bearer_token(""), "the `bearer_token` must be one word"),
        (with(idle("t")).allow_host("https://tools.example"), "`allow_host` takes a name or an address"),
    ] {
        let error = server.serve_http(workshop::listen().await.0, async {}).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_mentions(&error, problem);
    }
    let server = workshop::server().bearer_token(TOKEN);
    assert!(!format!("{server:?}").contains(TOKEN));
    assert_mentions(&in_time(server.serve_stdio()).await.unwrap_err(), "have no effect on stdio");
}
