//! The HTTP transport. It keeps no sessions, so Conductor's own client can call it too.
//!
//! Most clients cancel a call by a second request, which names the first by a number that other clients
//! use as well. So each client is given a session id, which serves only to tell its calls from theirs.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::serve::ListenerExt;
use conductor_ai::Secret;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::handler::Handler;
use crate::{Error, Result, lock, random_id};

const SESSION_ID: &str = "mcp-session-id";
const MAX_REQUEST_BYTES: usize = 4 * 1024 * 1024;
/// Less than the 30 s after which Kubernetes kills a process.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(25);

/// Whose requests are answered.
#[derive(Clone, Debug, Default)]
pub(super) struct Access {
    pub token: Option<Secret>,
    /// Beside those of loopback.
    pub hosts: Vec<String>,
}

impl Access {
    pub fn is_set(&self) -> bool {
        self.token.is_some() || !self.hosts.is_empty()
    }

    pub fn problems(&self) -> Vec<String> {
        let is_sendable = |token: &str| !token.is_empty() && token.chars().all(|c| c.is_ascii_graphic());
        let rules = [
            (
                self.token.as_ref().is_none_or(|token| is_sendable(token.expose())),
                "the `bearer_token` must be one word of printable ASCII",
            ),
            (
                self.hosts.iter().all(|host| !host.contains(['*', '@']) && host.parse::<Authority>().is_ok()),
                "`allow_host` takes a name or an address, perhaps with a port, and no scheme, path or wildcard",
            ),
        ];
        rules.into_iter().filter(|(holds, _)| !holds).map(|(_, problem)| problem.to_owned()).collect()
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else { return true };
        let given = headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.split_once(' '));
        // The time that digests take to compare says nothing of the token.
        given.is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer")
                && Sha256::digest(given.trim()) == Sha256::digest(token.expose())
        })
    }
}

/// A session id, and the id of a request in that session.
type CallId = (HeaderValue, Value);

struct Endpoint {
    service: StreamableHttpService<Handler, NeverSessionManager>,
    access: Access,
    calls: Mutex<HashMap<CallId, Weak<CancellationToken>>>,
}

pub(super) async fn serve(
    handler: Handler,
    access: Access,
    listener: TcpListener,
    shutdown: impl Future,
) -> Result<()> {
    if access.token.is_none() && listener.local_addr().is_ok_and(|address| !address.ip().is_loopback()) {
        tracing::warn!(
            server = handler.name,
            "whoever can reach this MCP server can call its tools; set a `bearer_token`"
        );
    }
    let mut config =
        StreamableHttpServerConfig::default().with_legacy_session_mode(false).enforce_origin_validation();
    config.allowed_hosts.extend(access.hosts.iter().cloned());
    let _ends_calls = config.cancellation_token.clone().drop_guard();
    let service = StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config);
    let endpoint = Arc::new(Endpoint { service, access, calls: Mutex::default() });
    let routes = axum::Router::new().route("/mcp", any(answer)).with_state(endpoint);

    let stop = CancellationToken::new();
    let _stops = stop.drop_guard_ref();
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let serving = axum::serve(listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned());
    let overdue = pin!(async {
        shutdown.await;
        stop.cancel();
        tokio::time::sleep(SHUTDOWN_GRACE).await;
    });
    tokio::select! {
        served = serving => served.map_err(|error| Error::invalid(format!("cannot serve MCP on HTTP: {error}"))),
        () = overdue => Ok(()),
    }
}

async fn answer(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    if !endpoint.access.admits(&parts.headers) {
        let reason = "This server needs its bearer token.";
        return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], reason).into_response();
    }
    let Ok(body) = to_bytes(body, MAX_REQUEST_BYTES).await else {
        let reason = format!("A request may have {MAX_REQUEST_BYTES} bytes.");
        return (StatusCode::PAYLOAD_TOO_LARGE, reason).into_response();
    };
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    let (method, session) = (message["method"].as_str(), parts.headers.get(SESSION_ID).cloned());
    if let (Some("tools/call"), Some(session)) = (method, &session) {
        parts.extensions.insert(endpoint.remember((session.clone(), message["id"].clone())));
    }

    let response = endpoint.service.handle(Request::from_parts(parts, Body::from(body))).await;
    match (method, session) {
        _ if !response.status().is_success() => {}
        (Some("initialize"), _) => return ([(SESSION_ID, random_id())], response).into_response(),
        (Some("notifications/cancelled"), Some(session)) => {
            endpoint.cancel(&(session, message["params"]["requestId"].clone()))
        }
        _ => {}
    }
    response.into_response()
}

impl Endpoint {
    /// The call can be cancelled for as long as its request holds the token.
    fn remember(&self, call: CallId) -> Arc<CancellationToken> {
        let (token, mut calls) = (Arc::default(), lock(&self.calls));
        calls.retain(|_, token| token.strong_count() > 0);
        calls.insert(call, Arc::downgrade(&token));
        token
    }

    fn cancel(&self, call: &CallId) {
        if let Some(token) = lock(&self.calls).remove(call).and_then(|token| token.upgrade()) {
            token.cancel();
        }
    }
}
