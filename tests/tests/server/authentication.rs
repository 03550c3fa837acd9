//! Tokens, behind a proxy that asks for them. The open-source server has no authentication.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, Config, ErrorKind};
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{Log, Scene, assert_mentions, done, in_time};
use serde_json::json;

use crate::steering::Gate;

/// Lets only the token numbered `epoch` through, and logs each path that it served.
async fn gatekeeper(header: &'static str, epoch: &Arc<AtomicUsize>, paths: &Log<String>) -> String {
    let (epoch, paths) = (Arc::clone(epoch), paths.clone());
    let guard = move |request: Passing| {
        let token = format!("token-{}", epoch.load(SeqCst));
        let is_known = request.parts.headers.get(header).is_some_and(|given| *given == *token);
        (is_known || request.is_to("/token")).then(|| paths.push(request.parts.uri.path()));
        async move {
            if request.is_to("/token") && request.body == r#"{"keyId":"key","keySecret":"dummy"}"# {
                Json(json!({"token": token})).into_response()
            } else if is_known {
                request.forward().await
            } else {
                (
                    StatusCode::UNAUTHORIZED,
                    Json(
                        json!({"error": "EXPIRED_TOKEN", "message": String::from_utf8_lossy(&request.body)}),
                    ),
                )
                    .into_response()
            }
        }
    };
    proxy(guard).await
}

/// Runs ten tools at once, and lets the token expire while they are all running.
async fn run_through_an_expiry(config: Config, epoch: &AtomicUsize) {
    let names: Vec<String> = (0..10).map(|index| format!("signed_{index}")).collect();
    let scene = Scene::new([
        names.iter().fold(Reply::text(""), |reply, name| reply.and_call(name, json!({}))),
        done(),
    ]);
    let (gate, runtime) = (Gate::new(), AgentRuntime::new(config.domain(&scene.name)).unwrap());
    let agent =
        scene.agent().tools(names.iter().map(|name| gate.tool(name)).collect::<Vec<_>>()).build().unwrap();
    let expire = async {
        gate.entered(10).await;
        epoch.fetch_add(1, SeqCst);
        (0..10).for_each(|_| gate.open());
    };
    assert_eq!(
        in_time(async { tokio::join!(runtime.run(&agent, "go"), expire) })
            .await
            .0
            .unwrap()
            .tool_calls()
            .len(),
        10
    );
}

#[tokio::test]
async fn an_expired_token_is_refreshed_once() {
    let (epoch, paths) = (Arc::default(), Log::default());
    run_through_an_expiry(
        Config::new(gatekeeper("x-authorization", &epoch, &paths).await).key("key", "dummy"),
        &epoch,
    )
    .await;
    assert_eq!(paths.entries().iter().filter(|path| *path == "/api/token").count(), 2);
}

#[tokio::test]
async fn a_token_source_and_a_client_of_ones_own_serve_polls_updates_and_pages() {
    let (epoch, paths) = (Arc::<AtomicUsize>::default(), Log::default());
    let current = Arc::clone(&epoch);
    let config = Config::new(gatekeeper("authorization", &epoch, &paths).await)
        .token_source("Authorization", move || {
            std::future::ready(Ok(format!("token-{}", current.load(SeqCst))))
        });
    run_through_an_expiry(config, &epoch).await;
    for route in ["/api/tasks/poll/", "/api/agent/start"] {
        assert!(paths.entries().iter().any(|path| path.starts_with(route)), "{route}");
    }

    let headers = [(reqwest::header::AUTHORIZATION, "token-1".parse().unwrap())].into_iter().collect();
    let client =
        reqwest::Client::builder().no_proxy().tls_certs_only([]).default_headers(headers).build().unwrap();
    let config = Config::new(gatekeeper("authorization", &epoch, &paths).await).http_client(client);
    let scene = Scene::new([done()]).configured(|_| config);
    assert_eq!(scene.run(scene.agent()).await.text(), "done");
}

#[tokio::test]
async fn a_wrong_key_is_a_clear_error_and_is_not_tried_again_at_once() {
    let paths = Log::default();
    let config =
        Config::new(gatekeeper("x-authorization", &Arc::default(), &paths).await).key("key", "hunter2");
    let scene = Scene::new([]).configured(|_| config);
    for _ in 0..3 {
        let error = scene.try_run(scene.agent(), "go").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unauthorized);
        assert_mentions(&error, "CONDUCTOR_AUTH_KEY");
        assert!(!error.to_string().contains("hunter2"));
    }
    assert_eq!(paths.entries().len(), 1);
}

#[tokio::test]
async fn a_token_is_asked_for_again_when_a_server_that_seemed_open_wants_one() {
    let asked = Arc::new(AtomicUsize::new(0));
    let url = proxy(move |request: Passing| {
        let is_first = request.is_to("/token") && asked.fetch_add(1, SeqCst) == 0;
        async move {
            if is_first {
                StatusCode::NOT_FOUND.into_response()
            } else if request.is_to("/token") {
                Json(json!({"token": "dummy"})).into_response()
            } else if request.parts.headers.contains_key("x-authorization") {
                request.forward().await
            } else {
                StatusCode::UNAUTHORIZED.into_response()
            }
        }
    })
    .await;
    let scene = Scene::new([done()]).configured(|_| Config::new(url).key("key", "dummy"));
    assert_eq!(scene.run(scene.agent()).await.text(), "done");
}

#[tokio::test]
async fn a_server_without_authentication_ignores_a_key() {
    let scene = Scene::new([done()]).configured(|config| config.key("key", "dummy"));
    assert_eq!(scene.run(scene.agent()).await.text(), "done");
}
