//! Sends a reply at its pace, as far as it is meant to get.

use std::io;
use std::time::Duration;

use axum::body::Body;
use conductor_ai::ToolCall;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::time::sleep;

use super::Reply;
use super::reply::Mishap;

/// An error at once would drop what has not been written yet.
const BEFORE_BREAK: Duration = Duration::from_millis(50);

/// A part of a response's body.
pub(super) struct Frame {
    text: String,
    is_piece: bool,
}

impl Frame {
    pub fn raw(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_piece: false }
    }

    /// A server-sent event, which is named after its `type` if it has one.
    pub fn event(data: &Value) -> Self {
        let name = data["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        Self::raw(format!("{name}data: {data}\n\n"))
    }

    /// Makes it count as one of the reply's pieces.
    pub fn piece(self) -> Self {
        Self { is_piece: true, ..self }
    }
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

/// A string stands for what the model wrote, which may be garbled.
pub(super) fn arguments_text(call: &ToolCall) -> String {
    call.arguments.as_str().map_or_else(|| call.arguments.to_string(), str::to_owned)
}

/// A reply that is not streamed takes as long, and fails as often.
pub(super) fn at_once(reply: &Reply, whole: &Value) -> Vec<Frame> {
    let pieces = words(&reply.text).count() + reply.calls.len();
    (0..pieces).map(|_| Frame::raw("").piece()).chain([Frame::raw(whole.to_string())]).collect()
}

pub(super) fn body(reply: &Reply, mut frames: Vec<Frame>) -> Body {
    let (pause, mishap) = (reply.pause, reply.mishap);
    if pause.is_zero() && mishap.is_none() {
        return frames.into_iter().map(|frame| frame.text).collect::<String>().into();
    }
    if let Some((_, pieces)) = mishap {
        let ends = frames.iter().zip(1..).filter(|(frame, _)| frame.is_piece).map(|(_, end)| end);
        frames.truncate(ends.take(pieces).last().unwrap_or(0));
    }
    let paced = stream::iter(frames).flat_map(move |frame| {
        let pause = stream::once(sleep(pause)).take(frame.is_piece.into()).map(|()| String::new());
        stream::iter([frame.text]).chain(pause)
    });
    let end = stream::iter(mishap).then(async |(mishap, _)| {
        match mishap {
            Mishap::Break => sleep(BEFORE_BREAK).await,
            Mishap::Stall => std::future::pending().await,
        }
        Err(io::Error::other("the script breaks the connection"))
    });
    Body::from_stream(paced.map(Ok).chain(end))
}
