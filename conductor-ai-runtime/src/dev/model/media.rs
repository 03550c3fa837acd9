//! The routes of openai for embeddings, pictures, speech and clips. They need no script.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::request::Transcript;
use super::{ModelRequest, Stage};

const DEFAULT_DIMENSIONS: u16 = 256;
/// A PNG of one transparent pixel.
const PICTURE: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAAC0lEQVR4nGNgAAIAAAUAAXpeqz8AAAAASUVORK5CYII=";

pub(super) fn routes() -> Router<Arc<Stage>> {
    let start_video = async |State(stage): State<Arc<Stage>>, form: String| {
        record(&stage, form_fields(&form));
        Json(json!({"id": "clip", "status": "queued"}))
    };
    Router::new()
        .route("/v1/embeddings", recorded(|body| json!({"data": [{"embedding": embedding(body)}]})))
        .route("/v1/images/generations", recorded(|_| json!({"data": [{"b64_json": PICTURE}]})))
        .route("/v1/audio/speech", recorded(|_| json!("scripted speech")))
        .route("/v1/videos", post(start_video))
        .route(
            "/v1/videos/{id}",
            get(async |Path(id): Path<String>| {
                Json(json!({"id": id, "status": "completed", "progress": 100}))
            }),
        )
        .route("/v1/videos/{id}/content", get("scripted clip"))
}

fn recorded(answer: fn(&Value) -> Value) -> MethodRouter<Arc<Stage>> {
    post(async move |State(stage): State<Arc<Stage>>, Json(body): Json<Value>| {
        let reply = answer(&body);
        record(&stage, body);
        Json(reply)
    })
}

fn record(stage: &Stage, body: Value) {
    stage.record(body, |body| ModelRequest::new(Transcript::default(), body, ""));
}

/// Counts the words, so that texts that share some are near each other.
fn embedding(body: &Value) -> Vec<f32> {
    let dimensions = body["dimensions"]
        .as_u64()
        .and_then(|count| u16::try_from(count).ok())
        .unwrap_or(DEFAULT_DIMENSIONS)
        .max(1);
    let mut counts = vec![0.01_f32; dimensions.into()];
    for word in body["input"]
        .to_string()
        .to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
    {
        let mut hasher = DefaultHasher::new();
        word.hash(&mut hasher);
        counts[usize::try_from(hasher.finish() % u64::from(dimensions)).unwrap_or_default()] += 1.0;
    }
    let length = counts.iter().map(|count| count * count).sum::<f32>().sqrt();
    counts.iter().map(|count| count / length).collect()
}

/// The text fields of a multipart form, which begins with its own boundary.
fn form_fields(form: &str) -> Value {
    let field = |part| {
        let (headers, value) = str::split_once(part, "\r\n\r\n")?;
        Some((headers.split_once("name=\"")?.1.split('"').next()?, value.strip_suffix("\r\n")?))
    };
    form.split(form.lines().next().unwrap_or_default()).filter_map(field).collect()
}
