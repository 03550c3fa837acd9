//! What the page's script asks for. `page/api.js` has the same types.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use conductor_ai::__runtime::IMAGE_TYPES;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cache::Cache;
use crate::inspector::action::Action;
use crate::inspector::filter::{Filter, OUTCOMES, STATUSES};
use crate::inspector::inbox::{Request, open_waits};
use crate::inspector::listed::{Listed, excerpt};
use crate::inspector::snapshot::{Snapshot, Watcher};
use crate::inspector::timeline::{Axis, Live};
use crate::journal::Id;
use crate::protocol::reference::Reference;
use crate::{AgentClient, Error, ErrorKind, Result, RunQuery, RunSummary};

const PARALLEL_READS: usize = 8;
const PROMPT_CHARS: usize = 200;
const MAX_PROMPTS_KEPT: usize = 10_000;
/// A quick model or a busy run would otherwise keep the browser drawing.
const BETWEEN_UPDATES: Duration = Duration::from_millis(50);

pub(super) struct Backend {
    client: AgentClient,
    domain: Option<String>,
    is_read_only: bool,
    /// By each run's id and its start, since a server gives the id of a deleted run out again.
    prompts: Cache<(String, SystemTime), String, MAX_PROMPTS_KEPT>,
}

#[derive(Deserialize)]
struct Wanted {
    agent: Option<String>,
    session: Option<String>,
    domain: Option<String>,
    status: Option<String>,
    outcome: Option<String>,
    since: Option<String>,
    before: Option<String>,
    limit: usize,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    run: Listed,
    prompt: String,
}

/// One line of a run's stream.
#[derive(Serialize)]
struct Update {
    run: Snapshot,
    is_whole: bool,
    live: BTreeMap<Id, Live>,
    axis: Axis,
    requests: Vec<Request>,
    /// As text, since a browser would round its large numbers.
    state: String,
}

struct Refusal(Error);

type Shared = State<Arc<Backend>>;

pub(super) fn routes(backend: Backend) -> Router {
    Router::new()
        .route("/settings", get(settings))
        .route("/runs", get(runs))
        .route("/runs/{id}", get(watch).post(act))
        .route("/waits", get(waits))
        .route("/file", get(file))
        .with_state(Arc::new(backend))
}

impl Backend {
    pub fn new(client: AgentClient, domain: Option<String>, is_read_only: bool) -> Self {
        Self { client, domain, is_read_only, prompts: Cache::default() }
    }

    fn query(&self, wanted: Wanted) -> Result<RunQuery> {
        let Wanted { agent, session, domain, status, outcome, since, before, .. } = wanted;
        let (status, outcome) = (Vec::from_iter(status), Vec::from_iter(outcome));
        let filter = Filter { agent, session, status, outcome, since, before };
        filter.to_query(self.domain.as_deref().or(domain.as_deref()))
    }

    async fn row(self: Arc<Self>, run: RunSummary) -> Result<Row> {
        let key = (run.execution_id.clone(), run.started);
        if let Some(prompt) = self.prompts.get(&key) {
            return Ok(Row { run: run.into(), prompt });
        }
        let prompt = excerpt(&self.client.handle(&run.execution_id).listed_prompt().await?, PROMPT_CHARS);
        self.prompts.put(key, prompt.clone());
        Ok(Row { run: run.into(), prompt })
    }
}

async fn settings(State(backend): Shared) -> Json<Value> {
    Json(json!({
        "place": backend.client.engine().site().config.place(),
        "domain": backend.domain,
        "is_read_only": backend.is_read_only,
        "statuses": STATUSES.map(|(word, _)| word),
        "outcomes": OUTCOMES.map(|(word, _)| word),
    }))
}

async fn runs(State(backend): Shared, Query(wanted): Query<Wanted>) -> Result<Json<Vec<Row>>, Refusal> {
    let limit = wanted.limit;
    let found = backend.client.runs(backend.query(wanted)?).take(limit);
    let rows = found.map_ok(|run| Arc::clone(&backend).row(run)).try_buffered(PARALLEL_READS);
    Ok(Json(rows.try_collect().await?))
}

async fn waits(State(backend): Shared, Query(wanted): Query<Wanted>) -> Result<Json<Vec<Request>>, Refusal> {
    let limit = wanted.limit;
    let found = open_waits(&backend.client, backend.query(wanted)?, backend.is_read_only).take(limit);
    Ok(Json(found.map_ok(|wait| Request::from(&wait)).try_collect().await?))
}

async fn act(
    State(backend): Shared,
    Path(id): Path<String>,
    Json(action): Json<Action>,
) -> Result<Json<&'static str>, Refusal> {
    Ok(Json(Box::pin(action.perform(&backend.client.handle(id))).await?))
}

/// It goes on after the run's end, which a retry may undo. An error ends it, and the page then asks again.
async fn watch(State(backend): Shared, Path(id): Path<String>) -> Result<Response, Refusal> {
    let mut watcher = Watcher::new(backend.client.handle(id), backend.is_read_only);
    let first = line_of(Box::pin(watcher.look()).await?);
    let later = stream::unfold((watcher, first.clone()), async |(mut watcher, last)| {
        loop {
            tokio::time::sleep(BETWEEN_UPDATES).await;
            Box::pin(watcher.until_changed()).await.ok()?;
            let line = line_of(Box::pin(watcher.look()).await.ok()?);
            if line != last {
                return Some((line.clone(), (watcher, line)));
            }
        }
    });
    let lines = stream::iter([first]).chain(later).map(Ok::<_, Infallible>);
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}

fn line_of(mut run: Snapshot) -> String {
    let state = format!("{:#}", Value::Object(std::mem::take(&mut run.state)));
    let requests = std::mem::take(&mut run.waits).iter().map(Request::from).collect();
    let update = Update {
        is_whole: run.is_whole,
        axis: run.axis,
        live: std::mem::take(&mut run.live),
        requests,
        state,
        run,
    };
    serde_json::to_string(&update).unwrap_or_default() + "\n"
}

#[derive(Deserialize)]
struct FileName {
    url: String,
}

/// Only a picture is shown. Anything else could be a page of its own, and is a download.
async fn file(State(backend): Shared, Query(FileName { url }): Query<FileName>) -> Result<Response, Refusal> {
    let bytes = backend.client.file(&url).await?;
    let image =
        Reference::parse(&url).and_then(|file| IMAGE_TYPES.into_iter().find(|own| *own == file.media_type));
    let (media_type, use_as) =
        image.map_or(("application/octet-stream", "attachment"), |image| (image, "inline"));
    Ok(([(CONTENT_TYPE, media_type), (CONTENT_DISPOSITION, use_as)], bytes).into_response())
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.kind() {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::NothingWaiting | ErrorKind::NotRunning | ErrorKind::StillRunning => {
                StatusCode::CONFLICT
            }
            _ => StatusCode::BAD_GATEWAY,
        };
        (status, self.0.to_string()).into_response()
    }
}
