//! Requests and responses, as both protocols have them.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::{Body, Frame};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::BoxError;
use crate::{Error, ErrorKind};

/// The largest attachment as base64, with room for the rest.
const MAX_BODY_BYTES: usize = 64 * 1024 * 1024;
const MAX_ID_BYTES: usize = 256;
/// A proxy ends a stream that is silent for long.
const BETWEEN_SIGNS: Duration = Duration::from_secs(15);

/// What a browser is answered. Axum and hyper take it as it is.
pub type ChatResponse = Response<UnsyncBoxBody<Bytes, Infallible>>;

/// Why a request is not served, in words for the browser.
pub(super) struct Refusal(pub StatusCode, pub String);

/// What a request asks of its chat, by its method and the end of its path.
pub(super) enum Route<T> {
    Send(T),
    Messages,
    Stream,
    Stop,
    /// Of the prompt of the run with this id, by its index.
    File(String, usize),
}

pub(super) struct Asked<T> {
    pub chat: String,
    /// The path of the chat's own routes.
    pub path: String,
    pub route: Route<T>,
}

/// The body of a request that sends a message or an answer.
pub(super) trait Sent: DeserializeOwned {
    fn chat(&self) -> &str;
}

impl Refusal {
    pub fn bad(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }

    pub fn not_found() -> Self {
        Self(StatusCode::NOT_FOUND, "There is no such chat, or no such part of it.".to_owned())
    }

    pub fn into_response(self) -> ChatResponse {
        whole(self.0, "text/plain; charset=utf-8", self.1)
    }
}

/// Any other error may speak of the application's servers, files and keys.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        if error.is_about_input() {
            return Self::bad(error.to_string());
        }
        tracing::error!(%error, "a chat's request cannot be served");
        let status = if error.kind() == ErrorKind::Unreachable {
            StatusCode::SERVICE_UNAVAILABLE
        } else {
            StatusCode::INTERNAL_SERVER_ERROR
        };
        Self(status, "The chat is not available. Try again later.".to_owned())
    }
}

pub(super) async fn read<T: Sent>(
    request: Request<impl Body<Error: Into<BoxError>>>,
) -> Result<Asked<T>, Refusal> {
    let (head, body) = request.into_parts();
    let media_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    // Another site's page can post any other type with the user's cookies, and without asking first.
    if head.method == Method::POST
        && !media_type.is_some_and(|own| own.trim().eq_ignore_ascii_case("application/json"))
    {
        return Err(Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Send it as `application/json`.".to_owned()));
    }
    let path = head.uri.path().trim_end_matches('/');
    let parts: Vec<&str> = path.split('/').collect();
    let (own, route) = match (head.method, &parts[..]) {
        (Method::GET, [own @ .., "messages"]) => (own, Route::Messages),
        (Method::GET, [own @ .., "stream"]) => (own, Route::Stream),
        (Method::GET, [own @ .., "files", run, index]) => {
            (own, Route::File((*run).to_owned(), index.parse().map_err(|_| Refusal::not_found())?))
        }
        (Method::POST, [own @ .., "stop"]) => (own, Route::Stop),
        (Method::POST, _) => {
            let sent: T = parse(body).await?;
            let chat = checked(sent.chat().to_owned())?;
            let path = format!("{path}/{}", utf8_percent_encode(&chat, NON_ALPHANUMERIC));
            return Ok(Asked { chat, path, route: Route::Send(sent) });
        }
        _ => return Err(Refusal::not_found()),
    };
    let chat =
        percent_decode_str(own.last().unwrap_or(&"")).decode_utf8().map_err(|_| Refusal::not_found())?;
    Ok(Asked { chat: checked(chat.into_owned())?, path: own.join("/"), route })
}

async fn parse<T: DeserializeOwned>(body: impl Body<Error: Into<BoxError>>) -> Result<T, Refusal> {
    let too_large = || {
        let message = format!(
            "The request is over {MAX_BODY_BYTES} bytes. Send only the last message, with smaller files."
        );
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let bytes = Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(|_| too_large())?.to_bytes();
    serde_json::from_slice(&bytes)
        .map_err(|error| Refusal::bad(format!("The request is not of this protocol: {error}.")))
}

pub(super) fn checked(id: String) -> Result<String, Refusal> {
    if id.trim().is_empty() || id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
        return Err(Refusal::bad(format!(
            "The id of a chat or a message must be a line of 1 to {MAX_ID_BYTES} bytes."
        )));
    }
    Ok(id)
}

pub(super) fn whole(status: StatusCode, media_type: &str, body: impl Into<Bytes>) -> ChatResponse {
    respond(status, media_type, Full::new(body.into()).boxed_unsync())
}

pub(super) fn json(value: &Value) -> ChatResponse {
    whole(StatusCode::OK, "application/json", value.to_string())
}

pub(super) fn nothing() -> ChatResponse {
    whole(StatusCode::NO_CONTENT, "text/plain", "")
}

/// Each item is the data of one event.
pub(super) fn events(data: impl Stream<Item = String> + Send + 'static) -> ChatResponse {
    let frames = stream::unfold(data.boxed(), async |mut data| {
        let text = match tokio::time::timeout(BETWEEN_SIGNS, data.next()).await {
            Ok(data) => format!("data: {}\n\n", data?),
            Err(_) => ":\n\n".to_owned(),
        };
        Some((Ok(Frame::data(text.into())), data))
    });
    let mut response = respond(StatusCode::OK, "text/event-stream", StreamBody::new(frames).boxed_unsync());
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

fn respond(status: StatusCode, media_type: &str, body: UnsyncBoxBody<Bytes, Infallible>) -> ChatResponse {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().extend(HeaderValue::from_str(media_type).map(|value| (CONTENT_TYPE, value)));
    response.headers_mut().extend([
        (CACHE_CONTROL, HeaderValue::from_static("no-store, no-transform")),
        (X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    ]);
    response
}
