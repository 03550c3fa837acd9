//! The operations of API documents.

mod requests;

use conductor_ai::Api;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{Scene, TOKEN, done};
use serde_json::{Value, json};

/// One API in each format.
fn documents(url: &str) -> [Value; 3] {
    let pet = json!({"type": "object", "required": ["id", "name"], "properties": {"id": {"type": "integer", "readOnly": true}, "name": {"type": "string"}, "tags": {"type": "array", "items": {"type": "string"}}}});
    let openapi = json!({
        "openapi": "3.0.3",
        "servers": [{"url": format!("{url}/{{version}}"), "variables": {"version": {"default": "v1"}}}],
        "paths": {"/shops/{shop}/pets": {
            "parameters": [{"$ref": "#/components/parameters/shop"}],
            "get": {"operationId": "pets.find", "summary": "Find pets.", "parameters": [{"name": "q", "in": "query", "schema": {"type": "string"}}]},
            "post": {
                "operationId": "pets_add",
                "parameters": [{"name": "dry-run", "in": "query", "schema": {"type": "string"}}, {"name": "X-Key", "in": "header", "required": true}],
                "requestBody": {"required": true, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Pet"}}}},
            },
        }},
        "components": {"schemas": {"Pet": pet}, "parameters": {"shop": {"name": "shop", "in": "path", "schema": {"type": "string"}}}},
    });
    let shop = json!({"name": "shop", "in": "path", "required": true, "type": "string"});
    let swagger = json!({
        "swagger": "2.0", "host": url.trim_start_matches("http://"), "schemes": ["http"], "basePath": "/v1",
        "paths": {"/shops/{shop}/pets": {
            "get": {"operationId": "pets_find", "description": "Find pets.", "parameters": [shop, {"name": "q", "in": "query", "type": "string"}]},
            "post": {"operationId": "pets_add", "parameters": [
                shop,
                {"name": "dry-run", "in": "query", "type": "string"},
                {"name": "pet", "in": "body", "required": true, "schema": {"$ref": "#/definitions/Pet"}},
            ]},
        }},
        "definitions": {"Pet": pet},
    });
    let postman = json!({
        "info": {"name": "Pets"},
        "variable": [{"key": "base", "value": url}, {"key": "version", "value": "1"}],
        "item": [{"name": "Pets", "item": [
            {"name": "Find", "request": {"method": "GET", "description": "Find pets.", "url": "{{base}}/v{{version}}/shops/:shop/pets?q=cat"}},
            {"name": "Add", "request": {
                "method": "POST",
                "url": {"host": ["{{base}}"], "path": ["v1", "shops", "{{shop}}", "pets"], "query": [{"key": "dry-run"}]},
                "body": {"mode": "raw", "raw": r#"{"name": "Rex", "tags": ["dog"]}"#},
            }},
        ]}],
    });
    [openapi, swagger, postman]
}

#[tokio::test]
async fn p17_the_operations_of_each_format_are_offered_and_called() {
    let (url, received) = endpoint(json!({})).await;
    for (document, hosted) in
        documents(&url).into_iter().flat_map(|document| [(document.clone(), false), (document, true)])
    {
        let add = json!({"shop": "7", "dry_run": "yes", "body": {"name": "Rex", "tags": ["a"]}});
        let scene = Scene::on(
            "anthropic",
            [
                Reply::call("pets_find", json!({"shop": "a b", "q": "x y@z"})),
                Reply::call("pets_add", add),
                done(),
            ],
        );
        let api =
            Api::new(&format!("\u{feff}{document:#}\r\n")).header("X-Key", "${TOKEN}").credentials(["TOKEN"]);
        scene.run(scene.agent().tools(if hosted { api.hosted() } else { api }.tools().unwrap())).await;

        let offered = scene.last_request().tools;
        assert_eq!((&*offered[0].name, &*offered[0].description), ("pets_find", "Find pets."));
        assert_eq!(
            offered[1].input_schema["properties"]["body"]["properties"]["tags"]["items"],
            json!({"type": "string"})
        );
        let requests = received.entries();
        let [.., find, add] = requests.as_slice() else { panic!("{:?}", scene.results()) };
        assert_eq!(
            json!([find.method, find.path, find.query]),
            json!(["GET", "/v1/shops/a%20b/pets", [["q", "x y@z"]]])
        );
        let expected =
            json!(["POST", "/v1/shops/7/pets", [["dry-run", "yes"]], {"name": "Rex", "tags": ["a"]}]);
        assert_eq!(json!([add.method, add.path, add.query, add.body]), expected);
        assert_eq!(add.headers["x-key"], TOKEN);
    }
    assert_eq!(received.entries().len(), 12);
}

#[tokio::test]
async fn a_deploy_warns_of_a_key_that_is_not_set() {
    let document = json!({"security": [{"oauth": []}], "paths": {"/pets": {"get": {}}}});
    let (scene, lines) = (Scene::new([]), crate::monitoring::Lines::default());
    let _capturing = lines.capture();
    let tools = Api::new(&document.to_string()).base_url("http://127.0.0.1:1").tools().unwrap();
    scene.runtime.deploy(&scene.agent().tools(tools).build().unwrap()).await.unwrap();
    conductor_ai_tests::assert_mentions(
        &lines.text(),
        "the API asks for a key that is not set, for get_pets",
    );
}
