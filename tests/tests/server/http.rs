//! The HTTP tool.

use conductor_ai::{Http, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{Scene, TOKEN, as_it_arrives, assert_error, done, stored, value};
use serde_json::json;

#[derive(schemars::JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Search {
    shelf: String,
    q: Option<String>,
    ids: Option<Vec<u64>>,
    method: Option<String>,
    note: Option<String>,
}

fn search(request: Http) -> ToolDef {
    ToolDef::http("search", "Search.", request).with_arguments::<Search>()
}

#[tokio::test]
async fn p15_the_server_sends_intact_arguments_and_secret_headers() {
    let (url, received) = endpoint(json!({"hits": 1})).await;
    let text = "a b=50%20 é@日本?/;$'\"\n";
    let arguments = json!({"shelf": "a b%41é", "q": text, "ids": [1, u64::MAX >> 1], "method_": "", "note": "{\"a\": 1}", "stray": 1});
    for (method, hosted) in [
        ("GET", false),
        ("delete", false),
        ("OPTIONS", false),
        ("HEAD", false),
        ("HEAD", true),
        ("POST", false),
        ("PUT", false),
        ("PATCH", false),
        ("GET", true),
        ("PUT", true),
    ] {
        let scene = Scene::calling("signed_search", arguments.clone());
        let request = Http::new(method, format!("{url}/my%20shelves/{{shelf}}?v=1"))
            .header("Authorization", "Bearer ${TOKEN}");
        let request = if hosted { request.hosted() } else { request };
        let has_body = method.starts_with('P');
        let mut arguments = arguments.clone();
        if !has_body {
            arguments["note"] = json!(null);
            conductor_ai_tests::model()
                .script(&scene.name, [Reply::call("signed_search", arguments), done()]);
        }
        let result =
            scene
                .run(scene.agent().tool(
                    search(request.query(["q"])).with_name("signed_search").with_credentials(["TOKEN"]),
                ))
                .await;

        let body = (method != "HEAD").then(|| json!({"hits": 1}));
        assert_eq!(scene.results(), [value(json!({"status": 200, "body": body}))], "{method}");
        let got = received.entries().pop().unwrap();
        assert_eq!((got.method, &*got.path), (method.to_uppercase(), "/my%20shelves/a%20b%2541%C3%A9"));
        assert_eq!(got.headers["authorization"], format!("Bearer {TOKEN}"));
        if has_body {
            assert_eq!(json!(got.query), json!([["v", "1"], ["q", text]]));
            assert_eq!(
                got.body,
                json!({"ids": [1, u64::MAX >> 1], "method": "", "note": as_it_arrives("{\"a\": 1}")})
            );
        } else {
            assert_eq!(
                json!(got.query),
                json!([
                    ["v", "1"],
                    ["ids", "1"],
                    ["ids", "9223372036854775807"],
                    ["method", ""],
                    ["q", text]
                ])
            );
        }
        assert!(!scene.everything_sent().contains("private-cookie"));
        assert!(!stored(result.execution_id()).await.contains(TOKEN));
    }
}

#[tokio::test]
async fn p15_a_value_that_cannot_be_sent_intact_is_an_error_and_sends_nothing() {
    let (url, received) = endpoint(json!({})).await;
    let calls = [
        (json!({"shelf": "a", "q": "x&admin=1"}), "`q` cannot be sent in the URL, since it holds \"&\""),
        (json!({"shelf": "a", "q": "1+1"}), "it holds \"+\""),
        (json!({"shelf": "a", "q": "${workflow.secrets.TOKEN}"}), "it holds \"{\""),
        (json!({"shelf": "../admin"}), "`shelf` cannot be sent"),
        (json!({"shelf": ".."}), "`shelf` cannot be sent"),
        (json!({"shelf": "5%"}), "it holds \"%\""),
        (json!({"q": "a"}), "`shelf`: missing"),
    ];
    let turn = calls
        .iter()
        .fold(Reply::text(""), |reply, (arguments, _)| reply.and_call("search", arguments.clone()));
    let scene = Scene::new([turn, done()]);
    scene.run(scene.agent().tool(search(Http::get(format!("{url}/{{shelf}}"))))).await;

    for (index, (_, problem)) in calls.iter().enumerate() {
        assert_error(&scene.results()[index], problem);
    }
    assert_eq!(received.entries().len(), 0);
}

#[tokio::test]
async fn p15_a_missing_secret_sends_nothing_and_a_bad_status_is_an_error() {
    let (url, received) = endpoint(json!({"why": "no such shelf"})).await;
    let scene = Scene::new([Reply::call("keyless", json!({})).and_call("missing", json!({})), done()]);
    let keyless = ToolDef::http("keyless", "Get.", Http::get(&url).header("X-Key", "${ABSENT}"))
        .with_credentials(["ABSENT"]);
    scene
        .run(
            scene
                .agent()
                .tools([keyless, ToolDef::http("missing", "Get.", Http::get(format!("{url}/missing")))]),
        )
        .await;

    assert_error(&scene.results()[0], "the credential `ABSENT` is missing");
    assert_error(&scene.results()[1], "404");
    assert_error(&scene.results()[1], "no such shelf");
    assert_eq!(received.entries().iter().map(|request| &*request.path).collect::<Vec<_>>(), ["/missing"]);
}

#[tokio::test]
async fn p15_a_hosted_request_sends_any_value_and_checks_the_schema() {
    let (url, received) = endpoint(json!("ok")).await;
    let text = "a&b=1+1#{x}/?%";
    let calls = Reply::call("search", json!({"shelf": text, "q": text}))
        .and_call("search", json!({"shelf": ".."}))
        .and_call("search", json!({"shelf": "a", "ids": [-1]}))
        .and_call("search", json!({"shelf": "missing"}));
    let scene = Scene::new([calls, done()]);
    scene.run(scene.agent().tool(search(Http::get(format!("{url}/{{shelf}}")).hosted()))).await;

    let got = received.entries().into_iter().find(|request| request.path != "/missing").unwrap();
    assert_eq!((&*got.path, json!(got.query)), ("/a%26b%3D1%2B1%23%7Bx%7D%2F%3F%25", json!([["q", text]])));
    assert_error(&scene.results()[1], "`shelf` cannot be");
    assert_error(&scene.results()[2], "`ids[0]`");
    assert_error(&scene.results()[3], "404 Not Found");
    assert_eq!(received.entries().len(), 2);
}

#[tokio::test]
async fn p15_an_open_schema_keeps_other_keys_and_still_restores_its_own() {
    let (url, received) = endpoint(json!({})).await;
    let properties = json!({"id": {"type": "string"}, "method": {"type": "string"}});
    let schema =
        json!({"type": "object", "properties": properties, "required": ["id"], "additionalProperties": true});
    let scene = Scene::calling("open", json!({"id": "7", "method_": "card", "more": 1}));
    scene
        .run(scene.agent().tool(
            ToolDef::http("open", "Post.", Http::post(format!("{url}/{{id}}"))).with_input_schema(schema),
        ))
        .await;
    assert_eq!(
        (&*received.entries()[0].path, &received.entries()[0].body),
        ("/7", &json!({"method": "card", "more": 1}))
    );
}

#[tokio::test]
async fn a_text_reply_that_the_server_would_cut_short_is_an_error() {
    let routes = axum::Router::new()
        .route("/hours", axum::routing::get("9 to 5, café closed"))
        .fallback(async || "Café, 9 to 5");
    let url = conductor_ai_tests::web::serve(routes).await;
    let requests = [
        ("cut", Http::get(format!("{url}/hours"))),
        ("hosted_hours", Http::get(format!("{url}/hours")).hosted()),
        ("whole", Http::get(url)),
    ];
    let scene = Scene::new([
        requests.iter().fold(Reply::text(""), |reply, (name, _)| reply.and_call(*name, json!({}))),
        done(),
    ]);
    scene
        .run(scene.agent().tools(requests.map(|(name, request)| ToolDef::http(name, "Get.", request))))
        .await;
    assert_error(&scene.results()[0], "cannot pass its reply on intact");
    assert_eq!(
        scene.results()[1..],
        ["9 to 5, café closed", "Café, 9 to 5"].map(|body| value(json!({"status": 200, "body": body})))
    );
}

#[tokio::test]
async fn a_reply_is_read_in_its_charset() {
    for (kind, bytes, body) in [
        ("text/plain; charset=ISO-8859-1", &b"caf\xe9"[..], json!("café")),
        ("application/json; Charset=\"Shift_JIS\"", b"{\"a\": \"\x93\xfa\x96\x7b\"}", json!({"a": "日本"})),
        ("application/json", b"\xef\xbb\xbf{\"a\": \"caf\xc3\xa9\"}", json!({"a": "café"})),
        ("text/plain", "café 日本".as_bytes(), json!("café 日本")),
        ("text/html", r#"{"é": ["日本"]}"#.as_bytes(), json!({"é": ["日本"]})),
        ("application/problem+json", r#"{"é": "日本"}"#.as_bytes(), json!({"é": "日本"})),
    ] {
        let reply = move || std::future::ready(([("content-type", kind)], bytes));
        let url = conductor_ai_tests::web::serve(axum::Router::new().fallback(reply)).await;
        for request in [Http::get(&url).hosted(), Http::get(&url)] {
            let scene = Scene::calling("menu", json!({}));
            scene.run(scene.agent().tool(ToolDef::http("menu", "Read.", request.clone()))).await;
            assert_eq!(scene.results(), [value(json!({"status": 200, "body": body}))], "{kind} {request:?}");
        }
    }
}
