//! The HTTP client of a session, which notices that the server has forgotten it.
//!
//! `rmcp` opens a new session after a 404, as the specification says. Many servers answer 400 instead,
//! with an error that names no request, and whose caller would wait for ever.

use std::collections::HashMap;
use std::sync::Arc;

use reqwest::StatusCode;
use reqwest::header::{ACCEPT, HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse as Reply,
};
use serde_json::json;

type Headers = HashMap<HeaderName, HeaderValue>;
type Error = StreamableHttpError<reqwest::Error>;

#[derive(Clone)]
pub(super) struct Client(pub reqwest::Client);

impl Client {
    /// Whether even a ping is refused, so that the session was at fault and not the request.
    async fn is_forgotten(&self, url: &str, session: &str, headers: Headers) -> bool {
        let ping = self
            .0
            .post(url)
            .headers(headers.into_iter().filter(|(name, _)| !is_about_request(name)).collect())
            .header(ACCEPT, "application/json, text/event-stream")
            .header(HEADER_SESSION_ID, session)
            .json(&json!({"jsonrpc": "2.0", "id": crate::random_id(), "method": "ping"}));
        let status = ping.send().await.map(|reply| reply.status());
        matches!(status, Ok(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND))
    }
}

/// These repeat a part of the body, and a server refuses them beside another.
fn is_about_request(name: &HeaderName) -> bool {
    ["mcp-method", "mcp-name", "mcp-param-"].iter().any(|start| name.as_str().starts_with(start))
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Reply, Error> {
        let id =
            if let JsonRpcMessage::Request(request) = &message { Some(request.id.clone()) } else { None };
        let mut reply =
            self.0.post_message(url.clone(), message, session.clone(), token, headers.clone()).await;
        let is_refused = match &mut reply {
            _ if id.is_none() => false,
            Ok(Reply::Json(JsonRpcMessage::Error(refusal), _)) => {
                refusal.id = id;
                true
            }
            Err(Error::UnexpectedServerResponse(text)) => text.starts_with("HTTP 400"),
            _ => false,
        };
        match (reply, session) {
            (_, Some(session)) if is_refused && self.is_forgotten(&url, &session, headers).await => {
                Err(Error::SessionExpired)
            }
            // The URL may hold a key.
            (Err(Error::Client(error)), _) => Err(Error::Client(error.without_url())),
            (reply, _) => reply,
        }
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.0.delete_session(url, session, token, headers).await
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Error> {
        self.0.get_stream(url, session, last_event, token, headers).await
    }
}
