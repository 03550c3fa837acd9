//! Each kind of request, as a web framework's own extractors read it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Form, Json, Multipart, Path, Query, RawQuery};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{any, delete, get, patch, post, put};
use conductor_ai::{Api, Http, ToolDef, ToolResult};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::web::serve;
use conductor_ai_tests::{Scene, assert_error, by_engine, done};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

type Pairs = Vec<(String, String)>;

#[derive(Deserialize, Serialize)]
struct Charge {
    amount: u32,
    metadata: BTreeMap<String, String>,
    items: Vec<BTreeMap<String, u32>>,
}

fn header(headers: &HeaderMap, name: &str) -> Option<String> {
    headers.get(name).map(|value| value.to_str().unwrap().to_owned())
}

fn nested(text: &str) -> Json<Charge> {
    Json(serde_qs::Config::new().use_form_encoding(true).deserialize_str(text).unwrap())
}

async fn parts(mut form: Multipart) -> Json<Vec<Value>> {
    let mut parts = Vec::new();
    while let Some(part) = form.next_field().await.unwrap() {
        let head = json!([part.name(), part.file_name(), part.content_type()]);
        parts.push(json!([head, part.bytes().await.unwrap().escape_ascii().to_string()]));
    }
    Json(parts)
}

/// Each route answers with what it has extracted.
async fn echo() -> String {
    let typed = async |headers: HeaderMap, Json(body): Json<Value>| {
        Json(json!([header(&headers, "content-type"), body]))
    };
    let raw = async |headers: HeaderMap, body: Bytes| {
        Json(json!([header(&headers, "content-type"), body.escape_ascii().to_string()]))
    };
    let query = async |Path(path): Path<String>, Query(query): Query<Pairs>| Json(json!([path, query]));
    let headers = async |headers: HeaderMap| {
        Json(["if-match", "x-version", "accept", "user-agent"].map(|name| header(&headers, name)))
    };
    serve(
        Router::new()
            .route("/query/{path}", any(query))
            .route("/deep", get(async |RawQuery(query): RawQuery| nested(&query.unwrap())))
            .route("/deep", post(async |body: String| nested(&body)))
            .route("/form", post(async |Form(form): Form<Pairs>| Json(form)))
            .route("/parts", post(parts))
            .route("/json", patch(typed).merge(put(typed)).merge(delete(typed)))
            .route("/raw", any(raw))
            .route("/headers", get(headers))
            .route("/url", get(async |RawQuery(query): RawQuery| Json(query)))
            .route("/length", post(async |headers: HeaderMap| Json(header(&headers, "content-length")))),
    )
    .await
}

/// Makes the calls in one turn, and gives the body of each reply.
async fn replies(api: Api, calls: &[(&str, Value)]) -> Value {
    let turn = calls
        .iter()
        .fold(Reply::text(""), |reply, (name, arguments)| reply.and_call(*name, arguments.clone()));
    let scene = Scene::on("anthropic", [turn, done()]);
    scene.run(scene.agent().tools(api.base_url(echo().await).tools().unwrap())).await;
    let body = |result| match result {
        ToolResult::Value(reply) => reply["body"].clone(),
        ToolResult::Error(error) => json!({"error": error}),
    };
    scene.results().into_iter().map(body).collect()
}

fn openapi(paths: &Value) -> Api {
    Api::new(&json!({"openapi": "3.1.0", "paths": paths}).to_string())
}

fn taking(media_type: &str, content: &Value) -> Value {
    json!({"requestBody": {"content": {media_type: content}}})
}

fn object(properties: &Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn strings() -> Value {
    json!({"type": "array", "items": {"type": "string"}})
}

/// The fields of a [`Charge`], and their values.
fn charge() -> (Value, Value) {
    let fields = json!({
        "amount": {"type": "integer"},
        "metadata": {"type": "object", "additionalProperties": {"type": "string"}},
        "items": {"type": "array", "items": object(&json!({"count": {"type": "integer"}}))},
    });
    (fields, json!({"amount": 5, "metadata": {"note": "a b/é"}, "items": [{"count": 1}, {"count": 2}]}))
}

#[tokio::test]
async fn each_query_style_is_sent_by_the_server_and_by_our_worker() {
    let point = object(&json!({"x": {"type": "integer"}, "y": {"type": "integer"}}));
    let styled = json!([
        {"name": "id", "in": "path", "style": "matrix", "schema": strings()},
        {"name": "id", "in": "query", "schema": strings()},
        {"name": "joined", "in": "query", "explode": false, "schema": strings()},
        {"name": "pipes", "in": "query", "style": "pipeDelimited", "schema": strings()},
        {"name": "spaces", "in": "query", "style": "spaceDelimited", "schema": strings()},
        {"name": "point", "in": "query", "schema": point},
        {"name": "flat", "in": "query", "explode": false, "schema": point},
    ]);
    let (fields, charge) = charge();
    let deep = fields.as_object().unwrap().iter();
    let deep: Value = deep
        .map(|(name, schema)| json!({"name": name, "in": "query", "style": "deepObject", "schema": schema}))
        .collect();
    let api = openapi(&json!({
        "/query/{id}#styles": {"get": {"operationId": "styled", "parameters": styled}},
        "/deep": {"get": {"parameters": deep}},
    }));
    let point = json!({"x": 1, "y": 2});
    let arguments = json!({"id": "1,2", "query_id": ["a", "b"], "joined": ["a", "b"], "pipes": "a|b", "spaces": "a b", "point": point, "flat": point});
    let expected = [
        ("flat", "x,1,y,2"),
        ("id", "a"),
        ("id", "b"),
        ("joined", "a,b"),
        ("pipes", "a|b"),
        ("spaces", "a b"),
        ("x", "1"),
        ("y", "2"),
    ];
    for api in [api.clone(), api.hosted()] {
        let mut got = replies(api, &[("styled", arguments.clone()), ("get_deep", charge.clone())]).await;
        got[0][1].as_array_mut().unwrap().sort_by_key(Value::to_string);
        assert_eq!(got, json!([[";id=1,2", expected], charge]));
    }
}

#[tokio::test]
async fn json_is_sent_as_declared_and_null_only_where_it_may_be() {
    let task = json!({"schema": object(&json!({
        "due": {"type": "string", "nullable": true},
        "owner": {"type": ["string", "null"]},
        "list": {"anyOf": [object(&json!({"id": {"type": "integer"}})), {"type": "null"}]},
        "note": {"type": "string", "x-nullable": true},
        "title": {"type": "string"},
    }))});
    let steps = json!({"schema": {"type": "array", "items": object(&json!({"op": {"type": "string"}}))}});
    let api = openapi(&json!({"/json": {
        "patch": taking("application/merge-patch+json", &task),
        "put": taking("application/json-patch+json", &steps),
        "delete": taking("application/json", &task),
    }}));
    let calls = [
        ("patch_json", json!({"body": {"due": null, "owner": null, "list": null, "title": null}})),
        ("put_json", json!({"body": [{"op": "remove"}]})),
        ("delete_json", json!({"body": {"note": null, "title": "t"}})),
    ];
    let expected = json!([
        ["application/merge-patch+json", {"due": null, "owner": null, "list": null}],
        ["application/json-patch+json", [{"op": "remove"}]],
        ["application/json", {"note": null, "title": "t"}],
    ]);
    for api in [api.clone(), api.hosted()] {
        assert_eq!(replies(api, &calls).await, expected);
    }
}

#[tokio::test]
async fn forms_files_and_text_are_sent() {
    let (fields, charge) = charge();
    let deep = json!({"style": "deepObject", "explode": true});
    let meta = object(&json!({"id": {"type": "integer"}}));
    let plain = object(
        &json!({"text": {"type": "string"}, "tags": strings(), "meta": meta, "token": {"type": "string"}}),
    );
    let files = object(
        &json!({"docs": {"type": "array", "items": {"type": "string", "format": "binary"}}, "meta": meta, "why": {"type": "string"}}),
    );
    let api = openapi(&json!({
        "/deep": {"post": taking("application/x-www-form-urlencoded", &json!({"schema": object(&fields), "encoding": {"metadata": deep, "items": deep}}))},
        "/form": {"post": taking("application/x-www-form-urlencoded", &json!({"schema": plain}))},
        "/parts": {"post": taking("multipart/form-data", &json!({"schema": files}))},
        "/raw": {"post": taking("text/csv", &json!({})), "put": taking("image/*", &json!({}))},
    }));
    let text = "a&b=c+d 50%\r\n";
    let docs = json!([
        {"file_name": "a\"\r\n.txt", "file_content": "--x\r\n"},
        {"file_name": "b.png", "file_content": "/wAB", "is_base64": true, "media_type": "image/png"},
    ]);
    let calls = [
        ("post_deep", json!({"body": charge})),
        ("post_form", json!({"body": {"text": text, "tags": ["a", "b"], "meta": {"id": 1}}})),
        ("post_parts", json!({"body": {"docs": docs, "meta": {"id": 1}, "why": "so"}})),
        ("post_raw", json!({"body": "a,b\n"})),
        ("put_raw", json!({"body": {"file_content": "/wAB", "is_base64": true, "media_type": "image/png"}})),
        ("put_raw", json!({"body": {"file_content": "?", "is_base64": true}})),
    ];
    let got = replies(api.parameter("token", "${TOKEN}").credentials(["TOKEN"]), &calls).await;
    assert_eq!(got[0], charge);
    assert_eq!(
        got[1],
        json!([["meta", r#"{"id":1}"#], ["tags", "a"], ["tags", "b"], ["text", text], ["token", "[TOKEN]"]])
    );
    let parts = json!([
        [["meta", null, "application/json"], r#"{\"id\":1}"#],
        [["why", null, null], "so"],
        [["docs", "a%22%0D%0A.txt", "application/octet-stream"], r"--x\r\n"],
        [["docs", "b.png", "image/png"], r"\xff\x00\x01"],
    ]);
    assert_eq!(got[2], parts);
    assert_eq!(json!([got[3], got[4]]), json!([["text/csv", r"a,b\n"], ["image/png", r"\xff\x00\x01"]]));
    conductor_ai_tests::assert_mentions(&got[5], "`file_content` is not base64");
}

#[tokio::test]
async fn swagger_forms_keys_and_headers_are_sent() {
    let field = |name: &str, kind: &str| json!({"name": name, "in": "formData", "type": kind, "items": {"type": "string"}});
    let patch = json!({
        "consumes": ["application/json-patch+json", "application/merge-patch+json"],
        "parameters": [{"name": "patch", "in": "body", "schema": {"type": "object"}}],
    });
    let document = json!({
        "swagger": "2.0",
        "securityDefinitions": {"key": {"type": "apiKey", "in": "query", "name": "api_key"}},
        "paths": {
            "/form": {"post": {"parameters": [field("tags", "array")]}},
            "/parts": {"post": {"parameters": [field("photo", "file")]}},
            "/json": {"patch": patch},
            "/query/{owner}": {"get": {"security": [{"key": []}], "parameters": [{"name": "owner", "in": "path", "type": "string"}]}},
            "/headers": {"get": {"produces": ["text/csv"], "parameters": [{"name": "If-Match", "in": "header", "type": "string"}]}},
        },
    });
    let api = Api::new(&document.to_string()).parameter("api_key", "${TOKEN}").parameter("owner", "a/b");
    let calls = [
        ("post_form", json!({"body": {"tags": ["a", "b"]}})),
        ("post_parts", json!({"body": {"photo": {"file_name": "a", "file_content": "b"}}})),
        ("patch_json", json!({"body": {"a": null}})),
        ("get_query_owner", json!({})),
        ("get_query_owner", json!({"api_key": "mine"})),
        ("get_headers", json!({"If_Match": "\"v1\""})),
        ("get_headers", json!({"If_Match": "a\r\nX-Version: 2"})),
    ];
    let agent = "conductor-ai/0.1.0";
    assert_eq!(
        replies(api.offer_headers(["If-Match"]).credentials(["TOKEN"]), &calls).await,
        json!([
            [["tags", "a,b"]],
            [[["photo", "a", "application/octet-stream"], "b"]],
            ["application/merge-patch+json", {"a": null}],
            ["a/b", [["api_key", "[TOKEN]"]]],
            {"error": "Invalid arguments: `api_key`: no such field; leave it out"},
            ["\"v1\"", null, "application/json,text/csv", agent],
            {"error": "Invalid arguments: `If-Match` is a header, and must be one line of text."},
        ])
    );
}

#[tokio::test]
async fn a_collection_sends_its_own_values_and_bodies() {
    let request = |name: &str, method: &str, url: &str, rest: Value| {
        let mut request = json!({"method": method, "url": format!("{{{{base}}}}{url}")});
        request.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
        json!({"name": name, "request": request})
    };
    let collection = json!({"variable": [{"key": "version", "value": 3}], "item": [
        request("query", "GET", "/query/u_{{name}}?api-version={{version}}&q=a+b%21&q=z&limit=<integer>", json!({})),
        request("headers", "GET", "/headers", json!({"header": [{"key": "X-Version", "value": "v{{version}}"}]})),
        request("form", "POST", "/form", json!({"body": {"mode": "urlencoded", "urlencoded": [{"key": "a"}]}})),
        request("xml", "POST", "/raw", json!({"body": {"mode": "raw", "raw": "<a/>", "options": {"raw": {"language": "xml"}}}})),
    ]});
    let calls = [
        ("query", json!({"name": "ann"})),
        ("query", json!({"name": "ann", "q": "c"})),
        ("headers", json!({})),
        ("form", json!({"body": {"a": "1"}})),
        ("xml", json!({"body": "<b/>"})),
    ];
    let api = Api::new(&collection.to_string()).header("User-Agent", "mine");
    for api in [api.clone(), api.hosted()] {
        let mut got = replies(api, &calls).await;
        (0..2).for_each(|call| got[call][1].as_array_mut().unwrap().sort_by_key(Value::to_string));
        let expected = json!([
            ["u_ann", [["api-version", "3"], ["q", "a b!"]]],
            ["u_ann", [["api-version", "3"], ["q", "c"]]],
            [null, "v3", "application/json", "mine"],
            [["a", "1"]],
            ["application/xml", "<b/>"],
        ]);
        assert_eq!(got, expected);
    }
}

#[tokio::test]
async fn a_collections_value_that_the_server_cannot_send_is_noted_and_fails_no_call() {
    let api = Api::new(r#"{"item": [{"name": "a", "request": "/url?zone=%2B01&tag=a&tag=b"}]}"#);
    let listed = api.clone().base_url("http://127.0.0.1:1").operations().unwrap();
    let notes = [
        "only the first value of `tag` is sent",
        "the value of `zone` is not sent, since the server cannot; add `hosted`",
    ];
    assert_eq!((listed[0].is_hosted(), json!(listed[0].notes())), (false, json!(notes)));
    assert_eq!(replies(api.clone(), &[("a", json!({}))]).await, json!(["tag=a"]));
    assert_eq!(replies(api.hosted(), &[("a", json!({}))]).await, json!(["tag=a&zone=%2B01"]));
}

#[tokio::test]
async fn a_model_cannot_replace_a_fixed_parameter() {
    let map = json!({"type": "object", "properties": {}, "additionalProperties": {"type": "string"}});
    let tenant = json!({"name": "tenant", "in": "query"});
    let form = |schema: &Value| taking("application/x-www-form-urlencoded", &json!({"schema": schema}));
    let mut free = form(&map);
    free["parameters"] = json!([tenant]);
    let text = json!({"type": "string"});
    let api = openapi(&json!({
        "x-owned": object(&json!({"tenant": text, "note": text})),
        "/query/a": {"get": {"parameters": [tenant, {"name": "filter", "in": "query", "schema": map}]}},
        "/form#free": {"post": free},
        "/form#parts": {"post": form(&json!({"allOf": [{"$ref": "#/paths/x-owned"}, {"required": ["tenant"]}]}))},
    }));
    let calls = [
        ("get_query_a", json!({"filter": {"tenants": "2"}})),
        ("post_form_free", json!({"body": {"note": "n"}})),
        ("post_form_parts", json!({"body": {"note": "n"}})),
        ("post_form_parts", json!({"body": {"tenant": "theirs", "note": "n"}})),
        ("get_query_a", json!({"filter": {"Tenant": "theirs"}})),
        ("post_form_free", json!({"body": {"tenant[]": "theirs"}})),
    ];
    let refused = json!({"error": "Invalid arguments: `tenant` is set for you; leave it out."});
    let unlisted = json!({"error": "Invalid arguments: `body.tenant`: no such field; leave it out"});
    let (note, ours) = (["note", "n"], ["tenant", "ours"]);
    assert_eq!(
        replies(api.parameter("tenant", "ours"), &calls).await,
        json!([["a", [["tenants", "2"], ours]], [note], [note, ours], unlisted, refused, refused])
    );
}

#[tokio::test]
async fn the_model_is_told_of_what_a_request_would_leave_out() {
    let tagged = object(&json!({"tags": strings()}));
    let parameters = json!([
        {"name": "tags", "in": "query", "schema": strings()},
        {"name": "flat", "in": "query", "schema": tagged},
        {"name": "deep", "in": "query", "style": "deepObject", "schema": {"type": "array", "items": tagged}},
        {"name": "json", "in": "query", "content": {"application/json": {"schema": strings()}}},
    ]);
    let content = json!({"schema": tagged});
    let api = openapi(&json!({
        "/url": {"get": {"parameters": parameters}},
        "/form": {"post": taking("application/x-www-form-urlencoded", &content)},
        "/parts": {"post": taking("multipart/form-data", &content)},
        "/json": {"put": taking("application/json", &content)},
    }));
    let none = json!({"tags": []});
    let calls = [
        ("get_url", none.clone()),
        ("get_url", json!({"flat": none})),
        ("get_url", json!({"deep": [none]})),
        ("post_form", json!({"body": none})),
        ("post_parts", json!({"body": none})),
        ("put_json", json!({"body": {"tags": ["a"], "colour": "red"}})),
        ("put_json", json!({"body": none})),
        ("get_url", json!({"json": []})),
    ];
    for api in [api.clone(), api.hosted()] {
        let got = replies(api, &calls).await;
        for (index, path) in
            ["tags", "flat.tags", "deep[0].tags", "body.tags", "body.tags"].iter().enumerate()
        {
            conductor_ai_tests::assert_mentions(&got[index], &format!("`{path}` is an empty list"));
        }
        assert_eq!(got[5]["error"], "Invalid arguments: `body.colour`: no such field; leave it out");
        assert_eq!(json!([got[6], got[7]]), json!([["application/json", none], "json=%5B%5D"]));
    }
}

#[tokio::test]
async fn a_request_that_lacks_its_body_says_so() {
    let api = openapi(&json!({"/length": {"post": {}}})).hosted();
    assert_eq!(replies(api, &[("post_length", json!({}))]).await, json!(["0"]));
}

#[tokio::test]
async fn the_server_sends_a_request_again_after_429_or_503_and_our_worker_does_not() {
    static SENT: [AtomicUsize; 6] = [const { AtomicUsize::new(0) }; 6];
    let answer = async |Path((index, status)): Path<(usize, u16)>, _: Bytes| {
        SENT[index].fetch_add(1, Ordering::SeqCst);
        StatusCode::from_u16(status).unwrap()
    };
    let url = serve(Router::new().route("/{index}/{status}", post(answer))).await;
    let cases = [(429, false), (503, false), (500, false), (429, true), (503, true), (500, true)];
    let tools = cases.iter().enumerate().map(|(index, (status, hosted))| {
        let request = Http::post(format!("{url}/{index}/{status}"));
        ToolDef::http(format!("pay{index}"), "Pay.", if *hosted { request.hosted() } else { request })
    });
    let tools: Vec<_> = tools.collect();
    let scene = Scene::new([
        tools.iter().fold(Reply::text(""), |reply, tool| reply.and_call(tool.name(), json!({}))),
        done(),
    ]);
    scene.run(scene.agent().tools(tools)).await;
    assert_eq!(
        SENT.each_ref().map(|sent| sent.load(Ordering::SeqCst)),
        by_engine([2, 2, 1, 1, 1, 1], [1; 6])
    );
    for (index, (status, _)) in cases.iter().enumerate() {
        assert_error(&scene.results()[index], &status.to_string());
    }
}
