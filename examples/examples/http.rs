//! An HTTP tool with a secret header, and tools from an OpenAPI document.

use axum::extract::Path;
use axum::http::HeaderMap;
use axum::routing::get;
use axum::{Json, Router};
use conductor_ai::{Api, Http, ToolDef};
use conductor_ai_examples::{Setup, calls_then_report, print};
use serde_json::json;

const DOCUMENT: &str = r#"{
    "openapi": "3.0.0",
    "paths": {"/hours": {"get": {"operationId": "opening_hours", "summary": "Say when the shop is open."}}}
}"#;

fn tools(shop: &str) -> anyhow::Result<Vec<ToolDef>> {
    let request = Http::get(format!("{shop}/orders/{{id}}")).header("Authorization", "Bearer ${SHOP_KEY}");
    let get_order = ToolDef::http("get_order", "Look up an order.", request)
        .with_input_schema(
            json!({"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}),
        )
        .with_credentials(["SHOP_KEY"]);
    Ok([vec![get_order], Api::new(DOCUMENT).base_url(shop).tools()?].concat())
}

/// Stands in for a real service.
async fn start_shop() -> anyhow::Result<String> {
    let order = async |Path(id): Path<u32>, headers: HeaderMap| {
        Json(json!({"id": id, "signed": headers.contains_key("authorization")}))
    };
    let routes = Router::new().route("/orders/{id}", get(order)).route("/hours", get("Nine to five"));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let script = calls_then_report([("get_order", json!({"id": 1042})), ("opening_hours", json!({}))]);
    let setup = Setup::start_with(script, |config| config.secret("SHOP_KEY", "dummy")).await?;

    // The server makes these calls, so a client that hosts nothing can run the agent.
    let agent = setup.agent("shop").tools(tools(&start_shop().await?)?).build()?;
    print(&setup.runtime.client().run(&agent, "Where is order 1042, and when are you open?").await?);
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(tools("http://127.0.0.1")?, "schemas/http.json")?)
}
