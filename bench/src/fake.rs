//! A task server that costs next to nothing, to measure a worker alone. Other routes go to the real one.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde::Deserialize;
use tokio::sync::Notify;

use crate::stage::Stage;

const JSON: [(&str, &str); 1] = [("content-type", "application/json")];
/// A tool's task as Conductor 3.32.3 hands it out, with `TOOL` for its name and `ID` for its id.
const TASK: &str = include_str!("task.json");

#[derive(Default)]
pub struct Fake {
    pub requests: AtomicU64,
    pub most_open: AtomicU64,
    pub handed_out: AtomicU64,
    /// Only tasks with the right result count.
    pub completed: AtomicU64,
    open: AtomicU64,
    queues: Mutex<HashMap<String, u64>>,
    filled: Notify,
}

#[derive(Deserialize)]
struct Poll {
    count: Option<u64>,
    timeout: Option<u64>,
}

impl Fake {
    /// Gives its API's URL too.
    pub async fn start(stage: &Stage) -> Result<(Arc<Self>, String)> {
        let (fake, http, real) = (Arc::new(Self::default()), stage.http.clone(), stage.server.url());
        let forward = async move |method: Method, uri: Uri, body: Bytes| {
            let request = http.request(method, format!("{}{uri}", real.trim_end_matches("/api")));
            let reply = request
                .header(JSON[0].0, JSON[0].1)
                .body(body)
                .send()
                .await
                .or(Err(StatusCode::BAD_GATEWAY))?;
            Ok::<_, StatusCode>((reply.status(), JSON, reply.bytes().await.unwrap_or_default()))
        };
        let routes = Router::new()
            .route("/api/tasks/poll/batch/{queue}", get(poll))
            .route("/api/tasks", post(update))
            .route("/api/tasks/update-v2", post(update_and_poll))
            .route("/api/tasks/queue/sizes", get(sizes))
            .route("/api/tasks/queue/all", get(sizes))
            .fallback(forward)
            .layer(DefaultBodyLimit::disable())
            .layer(from_fn_with_state(Arc::clone(&fake), count))
            .with_state(Arc::clone(&fake));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/api", listener.local_addr()?);
        tokio::spawn(axum::serve(listener.tap_io(|io| drop(io.set_nodelay(true))), routes).into_future());
        Ok((fake, url))
    }

    pub fn fill(&self, queue: &str, tasks: u64) {
        self.queues().insert(queue.to_owned(), tasks);
        self.filled.notify_waiters();
    }

    /// How many queues a worker has asked for.
    pub fn known_queues(&self) -> usize {
        self.queues().len()
    }

    fn queues(&self) -> std::sync::MutexGuard<'_, HashMap<String, u64>> {
        self.queues.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn take(&self, queue: &str, most: u64) -> Vec<String> {
        let mut queues = self.queues();
        let waiting = queues.entry(queue.to_owned()).or_default();
        let count = most.min(*waiting);
        *waiting -= count;
        drop(queues);
        let (first, task) = (self.handed_out.fetch_add(count, Relaxed), TASK.replace("TOOL", queue));
        (first..first + count).map(|number| task.replace("ID", &format!("{queue}:{number}"))).collect()
    }
}

async fn count(State(fake): State<Arc<Fake>>, request: Request, next: Next) -> Response {
    fake.requests.fetch_add(1, Relaxed);
    fake.most_open.fetch_max(fake.open.fetch_add(1, Relaxed) + 1, Relaxed);
    let response = next.run(request).await;
    fake.open.fetch_sub(1, Relaxed);
    response
}

async fn poll(
    State(fake): State<Arc<Fake>>,
    Path(queue): Path<String>,
    Query(poll): Query<Poll>,
) -> Response {
    let (filled, most) = (fake.filled.notified(), poll.count.unwrap_or(1));
    let (mut tasks, wait) = (fake.take(&queue, most), Duration::from_millis(poll.timeout.unwrap_or(100)));
    if tasks.is_empty() && !wait.is_zero() && tokio::time::timeout(wait, filled).await.is_ok() {
        tasks = fake.take(&queue, most);
    }
    (JSON, format!("[{}]", tasks.join(","))).into_response()
}

/// Gives the task's id.
async fn update(State(fake): State<Arc<Fake>>, body: String) -> String {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Update {
        task_id: String,
        status: String,
    }
    let update: Update = serde_json::from_str(&body).unwrap_or_default();
    fake.completed
        .fetch_add(u64::from(update.status == "COMPLETED" && body.contains("sunny in Paris")), Relaxed);
    update.task_id
}

async fn update_and_poll(fake: State<Arc<Fake>>, body: String) -> Response {
    let id = update(fake.clone(), body).await;
    let next = fake.take(id.split(':').next().unwrap_or_default(), 1).pop();
    next.map_or(StatusCode::NO_CONTENT.into_response(), |task| (JSON, task).into_response())
}

async fn sizes(State(fake): State<Arc<Fake>>) -> Json<HashMap<String, u64>> {
    Json(fake.queues().clone())
}
