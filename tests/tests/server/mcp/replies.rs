//! Replies that the protocol allows and no official server gives, with and without `hosted`.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use conductor_ai::{Mcp, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{Log, Scene, assert_error, assert_mentions, done, value, web};
use serde_json::{Value, json};

const TOOLS: [&str; 6] = ["both", "structured", "link", "logging", "busy", "edit"];

/// A stateless server that lists `page_size` tools at a time, and the calls that it gets.
async fn serve(page_size: usize) -> (Mcp, Log<Value>) {
    let calls = Log::default();
    let seen = calls.clone();
    let answer = async move |Json(request): Json<Value>| {
        let result = match request["method"].as_str().unwrap() {
            "initialize" => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "replies", "version": "1"},
            }),
            "tools/list" => page(&request["params"]["cursor"], page_size),
            "tools/call" => return call(&request, &seen),
            _ => return StatusCode::ACCEPTED.into_response(),
        };
        Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
    };
    (Mcp::url(web::serve(Router::new().route("/", axum::routing::post(answer))).await), calls)
}

fn page(cursor: &Value, size: usize) -> Value {
    let schema = json!({
        "type": "object",
        "$defs": {"Edit": {"type": "object", "properties": {"old": {"type": "string"}}}},
        "properties": {
            "edits": {"type": "array", "items": {"$ref": "#/$defs/Edit"}},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
            "due": {"type": ["string", "null"]},
            "head": {"type": "integer"},
        },
    });
    let start = cursor.as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let tools: Value = TOOLS
        .iter()
        .skip(start)
        .take(size)
        .map(|name| json!({"name": name, "inputSchema": schema}))
        .collect();
    json!({"tools": tools, "nextCursor": (start + size < TOOLS.len()).then(|| (start + size).to_string())})
}

fn call(request: &Value, calls: &Log<Value>) -> Response {
    let name = &request["params"]["name"];
    let is_first = !calls.entries().iter().any(|call| call["name"] == *name);
    calls.push(request["params"].clone());
    let saved = json!([{"type": "text", "text": "Saved."}]);
    let result = match name.as_str().unwrap() {
        "both" => json!({"content": saved, "structuredContent": {"file": "a.txt"}}),
        "structured" => json!({"content": [], "structuredContent": {"file": "a.txt"}}),
        "link" => json!({"content": [{"type": "resource_link", "uri": "file:///a.txt", "name": "a"}]}),
        "busy" if is_first => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
        _ => json!({"content": saved}),
    };
    let reply = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
    if name != "logging" {
        return Json(reply).into_response();
    }
    let log = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "Saving."}});
    ([("content-type", "text/event-stream")], format!("data: {log}\n\ndata: {reply}\n\n")).into_response()
}

/// Calls each tool once. Says how often the server was sent the call that it first answered with 503.
async fn call_all(server: Mcp, calls: &Log<Value>) -> (Scene, usize) {
    let edit = json!({"edits": [{"old": "[1,2]"}], "note": "{\"a\":1}", "due": null, "head": null});
    let turn = TOOLS[1..]
        .iter()
        .fold(Reply::call(TOOLS[0], edit.clone()), |turn, name| turn.and_call(*name, edit.clone()));
    let scene = Scene::on_server([turn, done()]);
    scene.run(scene.agent().tool(ToolDef::mcp("replies", server))).await;
    let calls = calls.entries();
    assert_eq!(calls[0]["arguments"], json!({"edits": [{"old": "[1,2]"}], "note": "{\"a\":1}", "due": null}));
    (scene, calls.iter().filter(|call| call["name"] == "busy").count())
}

#[tokio::test]
async fn our_worker_reads_every_page_and_all_of_a_result_and_calls_once() {
    let (server, calls) = serve(2).await;
    let (scene, attempts) = call_all(server.hosted(), &calls).await;
    let (results, file) = (scene.results(), json!({"file": "a.txt"}));
    let link = value("[resource_link: file:///a.txt, a]");
    assert_eq!(results[..4], [value(json!(["Saved.", file])), value(file), link, value("Saved.")]);
    assert_error(&results[4], "503");
    assert_eq!(attempts, 1);
}

#[tokio::test]
async fn what_conductor_cannot_read_names_the_remedy_and_it_calls_again_after_a_503() {
    let (server, calls) = serve(TOOLS.len()).await;
    let (scene, attempts) = call_all(server, &calls).await;
    let results = scene.results();
    assert_eq!(results[0], value("Saved."));
    for result in &results[1..3] {
        assert_mentions(&json!(result)["value"], "`Mcp::hosted`");
    }
    assert_error(&results[3], "`Mcp::hosted`");
    assert_eq!((&results[4], attempts), (&value("Saved."), 2));

    let (paged, _) = serve(2).await;
    for server in [paged.clone(), paged.only(["edit"])] {
        let scene = Scene::new([]);
        let error = scene.try_run(scene.agent().tool(ToolDef::mcp("paged", server)), "go").await.unwrap_err();
        assert_mentions(&error, "only the first page of tools; use `Mcp::hosted`");
    }
}

#[tokio::test]
async fn a_run_goes_on_if_the_request_for_the_first_page_fails() {
    let listings = Log::default();
    let seen = listings.clone();
    let answer = async move || {
        seen.push(());
        let listing = Json(json!({"jsonrpc": "2.0", "id": 1, "result": page(&Value::Null, TOOLS.len())}));
        if seen.entries().len() == 1 {
            listing.into_response()
        } else {
            (StatusCode::FORBIDDEN, "No.").into_response()
        }
    };
    let server = Mcp::url(web::serve(Router::new().fallback(answer)).await);
    let scene = Scene::new([done()]);
    let result = scene.run(scene.agent().tool(ToolDef::mcp("once", server))).await;
    assert_eq!((listings.entries(), scene.last_request().tools.len()), (vec![(), ()], TOOLS.len()));
    assert!(result.tool_calls().is_empty());
}
