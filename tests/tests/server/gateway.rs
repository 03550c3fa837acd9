//! What a gateway in front of the server answers for a while is not taken for the server's last word.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use conductor_ai_runtime::{AgentRuntime, Config, ErrorKind, Health};
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{Log, Scene, assert_mentions, done, eventually, in_time, value};
use serde_json::json;

use crate::steering::Gate;
use crate::tools::echo;

const NO_ROUTE: (StatusCode, &str) = (StatusCode::NOT_FOUND, "404 page not found");

#[derive(Clone, Default)]
struct Gateway {
    is_down: Arc<AtomicBool>,
    refused: Log<String>,
    passed: Log<String>,
}

impl Gateway {
    /// While it is down, it answers every request with `refusal`.
    async fn runtime(&self, scene: &Scene, refusal: (StatusCode, &'static str)) -> AgentRuntime {
        let gateway = self.clone();
        let url = proxy(move |request: Passing| {
            let is_down = gateway.is_down.load(SeqCst);
            if is_down { &gateway.refused } else { &gateway.passed }.push(request.parts.uri.to_string());
            async move { if is_down { refusal.into_response() } else { request.forward().await } }
        });
        AgentRuntime::new(Config::new(url.await).domain(&scene.name)).unwrap()
    }

    async fn refuses(&self, ending: &str) {
        eventually(async || self.refused.entries().iter().any(|uri| uri.ends_with(ending))).await;
    }
}

#[tokio::test]
async fn a_handle_and_a_result_outlast_a_gateway_that_has_lost_its_route() {
    for refusal in [NO_ROUTE, (StatusCode::NOT_FOUND, r#"{"message":"no route"}"#)] {
        let (scene, gate) = (Scene::calling("routed_gate", json!({})), Gate::new());
        let gateway = Gateway::default();
        let agent = scene.agent().tool(gate.tool("routed_gate")).build().unwrap();
        let handle = gateway.runtime(&scene, refusal).await.start(&agent, "go").await.unwrap();
        gate.entered(1).await;
        gateway.is_down.store(true, SeqCst);
        gate.open();
        let recover = async {
            tokio::join!(gateway.refuses("/api/tasks"), gateway.refuses("/agent/start"));
            gateway.is_down.store(false, SeqCst);
            Ok(())
        };
        in_time(async { tokio::try_join!(handle.result(), recover) }).await.unwrap();
        assert_eq!((scene.results(), gate.log.entries()), (vec![value("through")], vec!["began"]));
    }
}

#[tokio::test]
async fn a_result_outlasts_a_gateway_that_forbids_everything() {
    let (scene, gate) = (Scene::calling("forbidden_gate", json!({})), Gate::new());
    let gateway = Gateway::default();
    let agent = scene.agent().tool(gate.tool("forbidden_gate")).build().unwrap();
    let runtime = gateway.runtime(&scene, (StatusCode::FORBIDDEN, "")).await;
    let handle = runtime.start(&agent, "go").await.unwrap();
    gate.entered(1).await;
    gateway.is_down.store(true, SeqCst);
    // The second is for a body that runs again.
    (0..2).for_each(|_| gate.open());
    let error = in_time(handle.result()).await.unwrap_err();
    assert_eq!((error.kind(), error.execution_id()), (ErrorKind::Unauthorized, Some(handle.execution_id())));
    gateway.refuses("/api/tasks").await;
    gateway.is_down.store(false, SeqCst);
    in_time(handle.result()).await.unwrap();
    assert_eq!(gate.log.entries(), ["began"]);
}

#[tokio::test]
async fn long_polls_end_once_the_queues_are_reported_again() {
    let (scene, gateway) = (Scene::new([]), Gateway::default());
    let (agent, runtime) =
        (scene.agent().tool(echo::tool()).build().unwrap(), gateway.runtime(&scene, NO_ROUTE).await);
    let outage = async {
        eventually(async || runtime.health() == Health::Serving).await;
        gateway.is_down.store(true, SeqCst);
        gateway.refuses("timeout=1000").await;
        let before = gateway.passed.entries().len();
        gateway.is_down.store(false, SeqCst);
        let only_watches = async || {
            let since = gateway.passed.entries().split_off(before);
            since.last_chunk::<15>().is_some_and(|latest| latest.iter().all(|uri| uri.contains("/sizes")))
        };
        eventually(only_watches).await;
        assert_eq!(runtime.health(), Health::Serving);
    };
    in_time(runtime.serve([&agent], outage)).await.unwrap();
}

#[tokio::test]
async fn an_address_with_no_server_behind_it_is_named() {
    let (scene, gateway) = (Scene::new([]), Gateway::default());
    gateway.is_down.store(true, SeqCst);
    let error = gateway.runtime(&scene, NO_ROUTE).await.deploy(&scene.agent().build().unwrap()).await;
    let error = error.unwrap_err();
    assert_eq!((error.kind(), error.status()), (ErrorKind::Unreachable, Some(404)));
    assert_mentions(&error, "CONDUCTOR_SERVER_URL");
}

#[tokio::test]
async fn a_gateways_own_page_for_the_servers_404_still_means_not_found() {
    let url = proxy(async |request: Passing| match request.forward().await {
        reply if reply.status() == StatusCode::NOT_FOUND => NO_ROUTE.into_response(),
        reply => reply,
    })
    .await;
    let scene = Scene::new([done()]).configured(|_| Config::new(url));
    assert_eq!(scene.run(scene.agent()).await.text(), "done");
    let error = in_time(scene.runtime.handle("no-such-run").result()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
}
