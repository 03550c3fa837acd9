//! Servers that speak only the protocol of 2026-07-28, which has no handshake.

use std::borrow::Cow;
use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use conductor_ai::{Mcp, ToolDef};
use conductor_ai_tests::{Scene, assert_mentions, tests_embedded, value, web};
use rmcp::model::ProtocolVersion;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use serde_json::{Value, json};

const VERSION: &str = "2026-07-28";

/// Its tool `locate` gives the header that repeats its argument, after one round in which it asks to be called again.
fn answer(request: &Value, headers: &HeaderMap) -> Result<Value, Value> {
    let params = &request["params"];
    if params["_meta"]["io.modelcontextprotocol/protocolVersion"] != VERSION {
        return Err(
            json!({"code": -32022, "message": "Unsupported version", "data": {"supported": [VERSION]}}),
        );
    }
    let schema =
        json!({"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
    let mut result = match request["method"].as_str().unwrap() {
        "server/discover" => json!({"supportedVersions": [VERSION], "capabilities": {"tools": {}}}),
        "tools/list" => json!({"tools": [{"name": "locate", "inputSchema": schema}]}),
        _ if params["requestState"].is_null() => {
            return Ok(json!({"resultType": "input_required", "requestState": "begun"}));
        }
        _ => json!({"content": [{"type": "text", "text": headers["mcp-param-region"].to_str().unwrap()}]}),
    };
    (result["resultType"], result["ttlMs"], result["cacheScope"]) =
        (json!("complete"), json!(0), json!("private"));
    Ok(result)
}

async fn serve() -> Mcp {
    let reply = async |headers: HeaderMap, Json(request): Json<Value>| {
        let (status, key, content) = match answer(&request, &headers) {
            Ok(result) => (StatusCode::OK, "result", result),
            Err(error) => (StatusCode::BAD_REQUEST, "error", error),
        };
        (status, Json(json!({"jsonrpc": "2.0", "id": request["id"], key: content})))
    };
    Mcp::url(web::serve(Router::new().route("/", axum::routing::post(reply))).await)
}

/// The same tool, served by the official SDK.
struct Atlas;

#[tool_router]
#[expect(clippy::unused_self, reason = "the router calls methods")]
impl Atlas {
    #[tool(description = "Locate.")]
    fn locate(&self) -> String {
        "north".to_owned()
    }
}

#[tool_handler]
impl ServerHandler for Atlas {
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        vec![ProtocolVersion::V_2026_07_28].into()
    }
}

async fn serve_official() -> Mcp {
    let (sessions, config) =
        (Arc::new(LocalSessionManager::default()), StreamableHttpServerConfig::default());
    let service = StreamableHttpService::new(|| Ok(Atlas), sessions, config);
    Mcp::url(web::serve(Router::new().fallback_service(service)).await)
}

const ON_STDIO: &str = r#"
import json, sys
results = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": "locate", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "north"}]},
}
for line in sys.stdin:
    request = json.loads(line)
    reply = {"error": {"code": -32601, "message": "Method not found"}}
    if request["method"] in results:
        reply = {"result": {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", **results[request["method"]]}}
    print(json.dumps({"jsonrpc": "2.0", "id": request.get("id"), **reply}), flush=True)
"#;

#[tokio::test]
async fn our_worker_calls_a_server_that_has_no_handshake() {
    for server in
        [serve().await.hosted(), serve_official().await.hosted(), Mcp::stdio(["python3", "-c", ON_STDIO])]
    {
        let scene = Scene::calling("locate", json!({"region": "north"}));
        scene.run(scene.agent().tool(ToolDef::mcp("atlas", server))).await;
        assert_eq!(scene.results(), [value("north")]);
    }
}

#[tokio::test]
async fn conductor_cannot_and_the_error_names_the_remedy() {
    let scene = Scene::calling("locate", json!({"region": "north"}));
    let ended = scene.try_run(scene.agent().tool(ToolDef::mcp("atlas", serve().await)), "go").await;
    if tests_embedded() {
        assert_eq!(ended.unwrap().tool_calls()[0].result, value("north"));
    } else {
        assert_mentions(&ended.unwrap_err(), "use `Mcp::hosted`");
    }
}
