//! Whom the page answers, and that a read-only one changes nothing.

use std::time::Duration;

use conductor_ai::OnDeadline;
use conductor_ai_runtime::{RunInput, Status};
use conductor_ai_tests::web::client;
use conductor_ai_tests::{Log, Scene, assert_mentions, done, in_time};
use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};

use super::{Page, assert_fails, json_of, refund, refunding, settled};

async fn status_of(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn it_needs_its_token_its_host_and_its_origin() {
    let scene = Scene::hosted("anthropic/claude-sonnet-4-6", [refunding(&[1])]);
    let input = RunInput::new("go").attach("%PDF-1.4 <script>", "application/pdf");
    let run = settled(&scene, &scene.agent().tool(refund(&Log::default())).build().unwrap(), input).await;
    let (page, other, http) = (Page::serve(&[]).await, Page::serve(&["--read-only"]).await, client());
    let (link, path) = (Url::parse(&page.link).unwrap(), format!("api/runs/{}", run.execution_id()));
    let (origin, port) = (link.origin().ascii_serialization(), link.port().unwrap());
    assert_eq!(link.host_str(), Some("127.0.0.1"));
    let cancel =
        |base: &str| http.post(format!("{base}{path}")).json(&json!({"action": "cancel", "reason": ""}));

    let others_token = format!("{origin}{}", Url::parse(&other.link).unwrap().path());
    for base in [format!("{origin}/"), format!("{}0/", page.link.trim_end_matches('/')), others_token] {
        for request in [http.get(&base), http.get(format!("{base}{path}")), cancel(&base)] {
            assert_eq!(status_of(request).await, 403, "{base}");
        }
    }
    for (header, value) in [
        ("host", format!("example.test:{port}")),
        ("host", format!("127.0.0.1.example.test:{port}")),
        ("host", "127.0.0.1".to_owned()),
        ("origin", "http://example.test".to_owned()),
        ("origin", Url::parse(&other.link).unwrap().origin().ascii_serialization()),
        ("origin", "null".to_owned()),
    ] {
        for request in [http.get(&page.link), cancel(&page.link)] {
            assert_eq!(status_of(request.header(header, &value)).await, 403, "{header}: {value}");
        }
    }
    assert_eq!(status_of(cancel(&other.link)).await, 403);
    assert_eq!(run.status().await.unwrap(), Status::Waiting);

    let served = http
        .get(page.link.trim_end_matches('/'))
        .header("host", format!("localhost:{port}"))
        .send()
        .await
        .unwrap();
    assert_mentions(&served.headers()["content-security-policy"].to_str().unwrap(), "default-src 'none'");
    assert_mentions(&served.text().await.unwrap(), "<title>conductor-ai");
    let shown = json_of(&["show", run.execution_id()]).await.remove(0);
    let file =
        http.get(format!("{}api/file", page.link)).query(&[("url", &shown["notes"][0]["files"][0]["url"])]);
    let file = file.send().await.unwrap();
    assert_eq!(file.headers()["content-disposition"], "attachment");
    assert_eq!(file.text().await.unwrap(), "%PDF-1.4 <script>");
    assert_fails(&["ui", "--port", &port.to_string()], 2, "choose another --port").await;
    assert_eq!(status_of(cancel(&page.link).header("origin", origin)).await, 200);
    assert_eq!(run.status().await.unwrap(), Status::Ended);
}

/// On a server, any reader brings a run up to date.
#[tokio::test]
async fn a_read_only_page_lets_no_deadline_take_effect_in_a_file() {
    const DEADLINE: Duration = Duration::from_secs(2);
    let (scene, folder) =
        (Scene::hosted("openai/gpt-6-luna", [refunding(&[1]), done()]), tempfile::tempdir().unwrap());
    let url = format!("sqlite:{}", folder.path().join("runs.db").display());
    let scene = scene.configured(|_| conductor_ai_runtime::Config::new(&url));
    let agent = scene.agent().tool(refund(&Log::default())).wait_deadline(DEADLINE, OnDeadline::End);
    let run = settled(&scene, &agent.build().unwrap(), "go").await;
    in_time(scene.runtime.shutdown()).await;
    let status = async || json_of(&["runs", "--url", &url]).await[0]["status"].clone();
    let before = status().await;
    tokio::time::sleep(DEADLINE).await;

    let page = Page::serve(&["--read-only", "--url", &url]).await;
    let get = async |path: &str| client().get(format!("{}api/{path}", page.link)).send().await.unwrap();
    let waits: Vec<Value> = get("waits?limit=9").await.json().await.unwrap();
    assert!(get(&format!("runs/{}", run.execution_id())).await.chunk().await.unwrap().is_some());
    assert_eq!((status().await, waits.len()), (before.clone(), usize::from(before == "waiting")));
    let shown = json_of(&["show", run.execution_id(), "--url", &url]).await.remove(0);
    assert_eq!(shown["outcome"], "timed_out");

    // The wait's bar is shorter than the wait, which would leave no room for the others.
    let wait = shown["steps"].as_array().unwrap().last().unwrap();
    let [from, to, began] =
        [&wait["bar"][0], &wait["bar"][1], &wait["began_ms"]].map(|time| time.as_u64().unwrap());
    assert!((500..=(began / 5).max(500)).contains(&(to - from)), "{wait}");
}
