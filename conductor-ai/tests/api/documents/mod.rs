//! API documents: reading them, and what becomes a tool. What is sent is tested on a server.

mod reading;
mod schemas;

use conductor_ai::__runtime::agent_spec;
use conductor_ai::{Agent, Api, ApiOperation, Model, ToolDef};
use serde_json::{Value, json};

fn api(document: &Value) -> Api {
    Api::new(&document.to_string()).base_url("http://127.0.0.1:1")
}

fn with_paths(paths: &Value) -> Api {
    api(&json!({"openapi": "3.0.3", "paths": paths}))
}

fn names(api: &Api) -> Vec<String> {
    let mut names: Vec<_> = api.operations().unwrap().iter().map(|one| one.name().to_owned()).collect();
    names.sort();
    names
}

fn only_operation(api: &Api) -> ApiOperation {
    let [operation] = api.operations().unwrap().try_into().unwrap();
    operation
}

fn agent(model: impl Into<Model>, api: &Api) -> Agent {
    Agent::builder("a").model(model).tools(api.clone().tools().unwrap()).build().unwrap()
}

fn only_tool(api: &Api) -> ToolDef {
    let [tool] = agent("anthropic/claude", api).tools().to_vec().try_into().unwrap();
    tool
}

fn warnings(api: &Api) -> String {
    agent_spec(&agent("anthropic/claude", api)).warnings().join("\n")
}

#[track_caller]
fn assert_refused(api: Api, problem: &str) {
    let error = api.tools().unwrap_err().to_string();
    assert!(error.contains(problem), "{problem:?} is not in {error:?}");
}

fn shop() -> Api {
    let tenant = json!({"name": "X-Tenant", "in": "header", "required": true});
    let etag = json!({"name": "If-Match", "in": "header"});
    with_paths(&json!({
        "/pets": {
            "get": {"operationId": "list_pets", "tags": ["Pets"]},
            "put": {"operationId": "put_pet", "tags": ["Pets"], "deprecated": true, "parameters": [etag]},
        },
        "/orders": {"get": {"operationId": "list_orders", "tags": ["Orders"], "parameters": [tenant]}},
    }))
}

#[test]
fn operations_are_listed_with_their_problems_and_notes() {
    let mut listed: Vec<_> = shop().operations().unwrap();
    listed.sort_by_key(|one| one.name().to_owned());
    let row = |one: &ApiOperation| {
        json!([one.method(), one.path(), one.is_deprecated(), one.problem(), one.notes()])
    };
    let problem =
        "needs the header `X-Tenant`; set it with `header`, or let the model give it with `offer_headers`";
    assert_eq!(
        listed.iter().map(row).collect::<Value>(),
        json!([
            ["GET", "/orders", false, problem, []],
            ["GET", "/pets", false, null, []],
            ["PUT", "/pets", true, null, ["the header `If-Match` is not sent"]],
        ])
    );
}

#[test]
fn operations_are_chosen_by_name_tag_and_predicate() {
    assert_eq!(names(&shop().tagged([" pets"])), ["list_pets", "put_pet"]);
    assert_eq!(names(&shop().filter(|one| one.method() == "GET")), ["list_orders", "list_pets"]);
    assert_eq!(names(&shop().tagged(["Pets"]).filter(|one| !one.is_deprecated())), ["list_pets"]);
    assert_refused(shop().only(["list_pet"]), "it has no `list_pet`; it has list_pets, ");
    assert_refused(shop().tagged(["Pet"]), "it has no tag `Pet`; it has Pets, Orders");
    assert_refused(
        Api::new(r#"{"paths": {"/a": {"get": {}}}}"#),
        "`get_a` has no server with a full URL; set `base_url`",
    );
    assert_refused(shop().filter(|_| false), "leave no operation");
    assert_refused(shop().parameter("key", "1"), "no operation has `key`");
    assert_refused(shop().offer_headers(["ETag"]), "no operation has the header `etag`");
}

#[test]
fn what_is_skipped_or_left_out_is_reported() {
    assert_refused(shop(), "`list_orders` needs the header `X-Tenant`");
    assert_refused(shop(), "add `skip_unusable`");
    assert_eq!(shop().skip_unusable().tools().unwrap().len(), 2);
    let warned = warnings(&shop().skip_unusable());
    assert!(
        warned.contains("says why: list_orders") && warned.contains("`If-Match` is not sent"),
        "{warned}"
    );
    assert_eq!(warnings(&shop().header("x-tenant", "7").offer_headers(["if-match"])), "");
}

#[test]
fn what_no_setting_can_mend_does_not_keep_the_rest_from_use() {
    let exploded = json!([{"name": "id", "in": "path", "explode": true, "schema": {"type": "object"}}]);
    let api = with_paths(&json!({
        "/a": {"get": {"operationId": 7}, "trace": {}},
        "/b": {"$ref": "b.json"},
        "/c/{id}": {"get": {"parameters": exploded}},
    }));
    assert_eq!(only_tool(&api).name(), "get_a");
    assert!(warnings(&api).ends_with("says why: trace_a, b, get_c_id"));
    assert_refused(api.only(["trace_a"]), "has the method TRACE");
}

#[test]
fn a_key_that_is_not_set_is_a_warning() {
    let schemes = json!({
        "bearer": {"type": "http", "scheme": "bearer"},
        "key": {"type": "apiKey", "in": "query", "name": "api_key"},
    });
    let token = json!({"name": "token", "in": "header", "required": true});
    let openapi = api(&json!({
        "security": [{"bearer": []}, {"key": []}],
        "components": {"securitySchemes": schemes},
        "paths": {"/a": {"get": {}}, "/open": {"get": {"security": []}}, "/t": {"get": {"parameters": [token]}}},
    }));
    let warned = warnings(&openapi);
    assert!(
        warned.contains(r#"for get_a; add `.header("Authorization", ..)`, or `.parameter("api_key", ..)`"#),
        "{warned}"
    );
    assert!(warned.contains(r#"`.header("token", ..)`"#) && !warned.contains("get_open"), "{warned}");
    assert_eq!(warnings(&openapi.clone().header("authorization", "x").header("token", "x")), "");
    assert_eq!(warnings(&openapi.parameter("api_key", "x").only(["get_a"])), "");

    let auth = json!({"type": "apikey", "apikey": [{"key": "key", "value": "X-Key"}]});
    let postman = api(&json!({"collection": {"auth": auth, "item": [
        {"name": "closed", "request": {"url": "/a"}},
        {"name": "open", "auth": {"type": "noauth"}, "item": [{"name": "b", "request": "/b"}]},
    ]}}));
    assert!(warnings(&postman).ends_with(r#"for closed; add `.header("X-Key", ..)`"#));
}

#[test]
fn a_model_that_cannot_leave_a_field_out_is_warned_of_where_null_clears_it() {
    let schema = json!({"type": "object", "properties": {"due": {"type": "string", "nullable": true}}});
    let api = with_paths(
        &json!({"/a": {"patch": {"requestBody": {"content": {"application/json": {"schema": schema}}}}}}),
    );
    assert!(
        agent_spec(&agent(Model::server("openai/gpt-4o"), &api)).warnings()[0]
            .contains("`patch_a` sends that to clear")
    );
    assert_eq!(agent_spec(&agent(Model::hosted("openai/gpt-4o"), &api)).warnings(), [""; 0]);
}

#[test]
fn names_that_repeat_are_told_apart_and_others_stay() {
    let long = "very_".repeat(13);
    let api = with_paths(&json!({
        "/v1/jobs": {"get": {"operationId": "list", "tags": ["v1"]}},
        "/v2/jobs": {"get": {"operationId": "list", "tags": ["v2"]}},
        "/x": {"get": {"operationId": "x"}, "put": {"operationId": "x"}},
        "/y/1": {"get": {"operationId": "y"}},
        "/y/2": {"put": {"operationId": "y"}},
        "/taken": {"get": {"operationId": "y_get"}},
        "/long": {"get": {"operationId": format!("{long}one")}},
        "/longer": {"get": {"operationId": format!("{long}two")}},
        "/alone": {"get": {"operationId": format!("a_{long}")}},
    }));
    let (alone, ending) = (&format!("a_{long}")[..64], "very_".repeat(12));
    let (one, two) = (format!("{ending}one"), format!("{ending}two"));
    assert_eq!(
        names(&api),
        [alone, "list_v1", "list_v2", &one, &two, "x_get", "x_put", "y_get", "y_y_1", "y_y_2"]
    );
    assert_eq!(names(&api.only(["list"])), ["list_v1", "list_v2"]);

    let twin = json!({"name": "Pay", "request": {"url": "/pay"}});
    assert_eq!(names(&self::api(&json!({"item": [twin, twin]}))), ["pay_1", "pay_2"]);
}

#[test]
fn the_summary_and_the_description_are_both_given_within_a_limit() {
    let described = |summary: &str, description: &str| {
        let api = with_paths(&json!({"/a": {"get": {"summary": summary, "description": description}}}));
        only_tool(&api).description().to_owned()
    };
    assert_eq!(described("List pets", "Newest first."), "List pets\n\nNewest first.");
    assert_eq!(described("List pets.", "List pets, newest first."), "List pets, newest first.");
    assert_eq!(described("", ""), "GET /a");
    assert_eq!(described("A", &"é".repeat(5000)), format!("A\n\n{}…", "é".repeat(1020)));
}

#[test]
fn only_what_the_server_cannot_send_is_hosted() {
    let body = |media_type: &str, schema: Value| json!({"requestBody": {"content": {media_type: {"schema": schema}}}});
    let fields = || json!({"type": "object", "properties": {"a": {"type": "string"}}});
    let nothing = json!({"type": "object", "properties": {}, "additionalProperties": false});
    let deep =
        json!({"parameters": [{"name": "a", "in": "query", "style": "deepObject", "schema": fields()}]});
    for (path, method, operation, is_hosted) in [
        ("/a", "post", body("application/json", fields()), false),
        ("/a", "patch", body("application/merge-patch+json", fields()), false),
        ("/a", "get", body("application/x-www-form-urlencoded", nothing), false),
        ("/a#copy", "get", deep, false),
        ("/a%2Fb", "get", json!({}), true),
        ("/a", "delete", body("application/json", fields()), true),
        ("/a", "post", body("application/x-www-form-urlencoded", fields()), true),
        ("/a", "post", body("multipart/form-data", fields()), true),
        ("/a", "put", body("text/csv", json!({})), true),
        ("/a", "put", body("image/png", json!({})), true),
    ] {
        let listed = only_operation(&with_paths(&json!({path: {method: operation}})));
        assert_eq!((listed.is_hosted(), listed.problem()), (is_hosted, None), "{method} {operation}");
    }
}

#[test]
fn a_secret_in_a_collection_is_not_copied() {
    let collection = api(&json!({"item": [
        {"name": "a", "request": {"url": "/a?api_key=hunter2", "header": [{"key": "X-Version", "value": "2"}]}},
        {"name": "b", "request": {"url": "/b", "header": [{"key": "X-Token", "value": "hunter2"}]}},
    ]}));
    assert_refused(collection.clone(), "`b` needs the header `X-Token`");
    let usable = collection.skip_unusable();
    assert!(warnings(&usable).contains("the value of `api_key` may be a secret, and is not sent"));
    assert!(!format!("{:?}", usable.operations()).contains("hunter2"));
    assert!(!only_tool(&usable).input_schema().to_string().contains("hunter2"));
}

#[test]
fn a_secret_in_a_collections_variable_is_not_copied() {
    let form = json!({"mode": "urlencoded", "urlencoded": [
        {"key": "grant_type", "value": "client_credentials"},
        {"key": "client_secret", "value": "hunter2"},
    ]});
    let collection = api(&json!({
        "variable": [{"key": "apiKey", "value": "hunter2"}, {"key": "pin", "value": "hunter2", "type": "secret"}],
        "item": [
            {"name": "a", "request": {"method": "POST", "url": "/a?appid={{apiKey}}", "body": form}},
            {"name": "b", "request": {"url": "/b", "header": [{"key": "X-Pin", "value": "{{pin}}"}]}},
        ],
    }));
    assert_refused(collection.clone(), "`b` needs the header `X-Pin`");
    let usable = collection.skip_unusable();
    assert!(warnings(&usable).contains("the value of `appid` may be a secret"));
    let offered = only_tool(&usable).input_schema().to_string();
    assert!(offered.contains("client_credentials") && !offered.contains("hunter2"), "{offered}");
}
