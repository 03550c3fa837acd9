//! Loopback servers: the endpoint of an HTTP tool, and a proxy that injects faults.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde_json::Value;

use crate::Log;

/// A client that no proxy setting can lead away from loopback.
pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// Serves `routes` until the test ends, and gives their URL.
pub async fn serve(routes: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let listener = axum::serve::ListenerExt::tap_io(listener, |io| drop(io.set_nodelay(true)));
    tokio::spawn(async { axum::serve(listener, routes.layer(DefaultBodyLimit::disable())).await });
    url
}

/// A request that an [`endpoint`] got.
#[derive(Clone, Debug)]
pub struct Received {
    /// Its method.
    pub method: String,
    /// Its path, as it was sent.
    pub path: String,
    /// Its query, decoded.
    pub query: Vec<(String, String)>,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body, or null.
    pub body: Value,
}

/// Answers every request with `reply` and a cookie, or with 404 under `/missing`.
pub async fn endpoint(reply: Value) -> (String, Log<Received>) {
    let log = Log::default();
    let seen = log.clone();
    let answer = async move |parts: Parts, body: Bytes| {
        let url = reqwest::Url::parse(&format!("http://endpoint{}", parts.uri)).unwrap();
        let status = if url.path().starts_with("/missing") { StatusCode::NOT_FOUND } else { StatusCode::OK };
        seen.push(Received {
            method: parts.method.to_string(),
            path: parts.uri.path().to_owned(),
            query: url.query_pairs().into_owned().collect(),
            headers: parts.headers,
            body: serde_json::from_slice(&body).unwrap_or_default(),
        });
        (status, [("set-cookie", "session=private-cookie")], axum::Json(reply))
    };
    (serve(Router::new().fallback(answer)).await, log)
}

/// A request that a [`proxy`] holds.
#[derive(Debug)]
pub struct Passing {
    /// Its method, URI and headers.
    pub parts: Parts,
    /// Its body.
    pub body: Bytes,
    /// With the origin of each node.
    upstream: Arc<(reqwest::Client, Vec<String>)>,
}

impl Passing {
    /// Whether its path holds `part`.
    pub fn is_to(&self, part: &str) -> bool {
        self.parts.uri.path().contains(part)
    }

    /// Sends it on to the server.
    pub async fn forward(self) -> Response {
        self.forward_to(0).await
    }

    /// Sends it on to the node with this number, counted round, or to the next if that takes no connection.
    pub async fn forward_to(self, node: usize) -> Response {
        let (client, origins) = &*self.upstream;
        let send = |node: usize| {
            let request = client.request(
                self.parts.method.clone(),
                format!("{}{}", origins[node % origins.len()], self.parts.uri),
            );
            request.header("content-type", "application/json").body(self.body.clone()).send()
        };
        let reply = match send(node).await {
            Err(error) if error.is_connect() => send(node + 1).await,
            other => other,
        };
        let Ok(reply) = reply else { return StatusCode::BAD_GATEWAY.into_response() };
        let status = reply.status();
        let chunks = stream::try_unfold(reply, async |mut reply| {
            reply.chunk().await.map(|chunk| Some((chunk?, reply)))
        });
        (status, Body::from_stream(chunks)).into_response()
    }

    /// Sends it on, and gives the reply's JSON.
    pub async fn forward_json(self) -> Value {
        serde_json::from_slice(
            &axum::body::to_bytes(self.forward().await.into_body(), usize::MAX).await.unwrap(),
        )
        .unwrap()
    }
}

/// Stands in front of the shared server, and lets `handle` decide what becomes of each request.
pub async fn proxy<F, Fut>(handle: F) -> String
where
    F: Fn(Passing) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Response> + Send,
{
    balancer([crate::server().url()], handle).await
}

/// The same in front of the nodes with these URLs.
pub async fn balancer<F, Fut>(nodes: impl IntoIterator<Item = String>, handle: F) -> String
where
    F: Fn(Passing) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Response> + Send,
{
    let upstream =
        Arc::new((client(), nodes.into_iter().map(|url| url.trim_end_matches("/api").to_owned()).collect()));
    let intercept = async move |request: Request| {
        let (parts, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
        handle(Passing { parts, body, upstream }).await
    };
    serve(Router::new().fallback(intercept)).await
}
