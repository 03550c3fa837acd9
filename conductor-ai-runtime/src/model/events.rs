//! Reads a provider's response as a stream of JSON events, within limits.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use conductor_ai::ModelErrorKind;
use conductor_ai::provider::Live;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};

use super::failure::Failure;
use crate::lock;
use crate::protocol::limits::{MAX_REPLY_BYTES, reply_too_large};

/// What is read of an error's body.
const MAX_ERROR_BYTES: usize = 64 * 1024;
/// The last event of a stream may repeat the request's settings and tools, beside the whole reply.
const MAX_EVENT_BYTES: usize = 16 * MAX_REPLY_BYTES;
/// A connection serves the next request only if this one's body has been read to its end.
const TIME_TO_END: Duration = Duration::from_millis(50);
/// Some endpoints have this field, which the standard does not, and which a parser therefore drops.
const ERROR_FIELD: &[u8] = b"error:";

pub(super) struct Events {
    stream: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    seen: Arc<Seen>,
    has_json: bool,
    /// The first half of a surrogate pair, as its escape, with which the latest text has ended.
    half: Option<String>,
    /// Whether the stream has said `[DONE]`.
    is_done: bool,
    /// Whether its latest data was no JSON.
    ends_in_text: bool,
}

#[derive(Default)]
struct Seen {
    start: Mutex<Vec<u8>>,
    /// The start of the latest line, or of the first that has the field of an error.
    field: Mutex<Vec<u8>>,
    bytes_of_event: AtomicUsize,
    failure: Mutex<Option<Failure>>,
}

impl Events {
    /// Whatever arrives tells `live` that the call has not stalled.
    pub async fn of(mut response: reqwest::Response, live: Live) -> Result<Self, Failure> {
        if !response.status().is_success() {
            let mut body = Vec::new();
            while body.len() < MAX_ERROR_BYTES
                && let Ok(Some(chunk)) = response.chunk().await
            {
                body.extend(chunk);
            }
            let body = String::from_utf8_lossy(&body);
            return Err(Failure::of_response(response.status().as_u16(), &body, response.headers()));
        }
        let seen = Arc::<Seen>::default();
        let watching = Arc::clone(&seen);
        let chunks = stream::try_unfold(response, async |mut response| {
            Ok(response
                .chunk()
                .await
                .map_err(|error| Failure::of_transport(&error))?
                .map(|chunk| (chunk, response)))
        });
        let chunks = chunks.into_stream().map(move |chunk| {
            live.text("");
            chunk.and_then(|chunk| watching.add(&chunk).map(|()| chunk)).map_err(|failure| {
                *lock(&watching.failure) = Some(failure);
                std::io::Error::other("the body has failed")
            })
        });
        // Some endpoints leave out the blank line after their last event.
        let chunks = chunks.chain(stream::iter([Ok("\n\n".into())]));
        Ok(Self {
            stream: SseByteStream::new(chunks).boxed(),
            seen,
            has_json: false,
            half: None,
            is_done: false,
            ends_in_text: false,
        })
    }

    /// The next event, with its size.
    pub async fn next(&mut self) -> Result<Option<(Value, usize)>, Failure> {
        while let Some(event) = self.stream.next().await {
            let event =
                event.map_err(|_| lock(&self.seen.failure).take().unwrap_or_else(Failure::broken_off))?;
            self.seen.bytes_of_event.store(0, Ordering::Relaxed);
            let data = event.data.as_deref().unwrap_or_default().trim();
            if data == "[DONE]" {
                self.is_done = true;
                return Ok(None);
            }
            if event.event.as_deref() == Some("error") {
                let json = serde_json::from_str(data).unwrap_or_else(|_| data.into());
                return Err(Failure::in_event(&json).unwrap_or_else(|| Failure::of_details(&json)));
            }
            if !data.is_empty() {
                self.ends_in_text = !data.starts_with('{');
            }
            // Anything else only keeps the connection open.
            if data.starts_with('{') {
                self.has_json = true;
                let json = serde_json::from_str(data)
                    .or_else(|_| serde_json::from_str(&self.with_whole_pairs(data)));
                return json.map(|json| Some((json, data.len()))).map_err(|_| Failure::broken_off());
            }
        }
        if self.has_json { Ok(None) } else { Err(self.of_other_body()) }
    }

    /// Whether the stream has said `[DONE]`, and nothing before that which may be an error.
    pub fn has_ended_well(&self) -> bool {
        self.is_done && !self.ends_in_text && *lock(&self.seen.field) != ERROR_FIELD
    }

    pub async fn close(mut self) {
        drop(tokio::time::timeout(TIME_TO_END, async { while self.stream.next().await.is_some() {} }).await);
    }

    /// Why a body has had no events.
    fn of_other_body(&self) -> Failure {
        let start = lock(&self.seen.start);
        let body = String::from_utf8_lossy(&start);
        let body = body.trim_start_matches('\u{feff}').trim();
        if body.is_empty() || [":", "data:", "event:"].iter().any(|field| body.starts_with(field)) {
            return Failure::broken_off();
        }
        Failure::in_event(&serde_json::from_str(body).unwrap_or_default()).unwrap_or_else(|| {
            Failure::new(
                ModelErrorKind::Other,
                "the reply is not a stream of this provider's API; check the base URL",
            )
        })
    }

    /// An endpoint that counts in UTF-16 may cut a character in two. Its first half is moved to the second.
    fn with_whole_pairs(&mut self, mut rest: &str) -> String {
        let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
        let is_second = |text: &str| matches!(unit(text), Some(0xDC00..=0xDFFF));
        let mut mended = String::new();
        while let Some(escape) = rest.find('\\') {
            mended.push_str(&rest[..escape]);
            rest = &rest[escape..];
            let length = match unit(rest) {
                Some(0xD800..=0xDBFF) if is_second(&rest[6..]) => 12,
                Some(0xD800..=0xDFFF) => {
                    let (lone, after) = rest.split_at(6);
                    if is_second(lone) {
                        mended.push_str(
                            &self.half.take().map_or_else(|| "\u{fffd}".to_owned(), |half| half + lone),
                        );
                    } else {
                        self.half = Some(lone.to_owned());
                    }
                    rest = after;
                    continue;
                }
                _ => 1 + usize::from(rest.starts_with("\\\\")),
            };
            mended.push_str(&rest[..length]);
            rest = &rest[length..];
        }
        mended + rest
    }
}

impl Seen {
    fn add(&self, chunk: &[u8]) -> Result<(), Failure> {
        let mut start = lock(&self.start);
        let room = MAX_ERROR_BYTES.saturating_sub(start.len());
        start.extend(chunk.iter().take(room));
        let mut field = lock(&self.field);
        for line in chunk.split_inclusive(|byte| *byte == b'\n') {
            let room = ERROR_FIELD.len() - field.len();
            field.extend(line.iter().take(room));
            if line.ends_with(b"\n") && *field != ERROR_FIELD {
                field.clear();
            }
        }
        let bytes = self.bytes_of_event.fetch_add(chunk.len(), Ordering::Relaxed);
        if bytes > MAX_EVENT_BYTES { Err(reply_too_large().into()) } else { Ok(()) }
    }
}
