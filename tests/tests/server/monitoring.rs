//! Logs and metrics. A test's runtime has one thread, so what is set for that thread sees it all.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use conductor_ai::{Secret, ToolError, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, Config, Health};
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{Log, Scene, TOKEN, assert_mentions, done, eventually, in_time};
use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use serde_json::json;

use crate::tools::echo;

#[derive(Clone, Default)]
pub struct Lines(Log<String>);

impl Lines {
    pub fn capture(&self) -> tracing::subscriber::DefaultGuard {
        // With a single subscriber, `tracing` would let another test's thread switch a call site off.
        static SECOND: std::sync::OnceLock<tracing::Dispatch> = std::sync::OnceLock::new();
        SECOND.get_or_init(|| {
            tracing::Dispatch::new(tracing_subscriber::fmt().with_writer(std::io::sink).finish())
        });
        let lines = self.clone();
        tracing::subscriber::set_default(
            tracing_subscriber::fmt().with_writer(move || lines.clone()).finish(),
        )
    }

    pub fn text(&self) -> String {
        self.0.entries().concat()
    }
}

impl Write for Lines {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.push(String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Log a line, and fail.
#[tool(retry_count = 1, retry_delay_seconds = 0)]
async fn chatty(text: &str, #[credential("TOKEN")] token: Secret) -> Result<(), ToolError> {
    tracing::info!("inside the tool");
    Err(format!("{text} {}", token.expose()).into())
}

#[tokio::test]
async fn tasks_have_spans_and_metrics_without_arguments_or_secrets() {
    let (lines, recorder) = (Lines::default(), DebuggingRecorder::new());
    let _capturing = (lines.capture(), metrics::set_default_local_recorder(&recorder));
    let scene = Scene::new([
        Reply::call("chatty", json!({"text": "private"})).and_call("echo", json!({"text": "a"})),
        done(),
    ]);
    let result = scene.run(scene.agent().tools([chatty::tool(), echo::tool()])).await;

    let log = lines.text();
    let inside = log.lines().find(|line| line.contains("inside the tool")).unwrap();
    assert!(inside.contains(r#"task{task="chatty""#) && inside.contains(result.execution_id()), "{inside}");
    assert!(log.contains("the task failed") && !log.contains("private") && !log.contains(TOKEN), "{log}");

    let describe = |(key, _, _, value): (metrics_util::CompositeKey, _, _, _)| {
        let labels: Vec<_> = key.key().labels().map(metrics::Label::value).collect();
        let value = match value {
            DebugValue::Counter(count) => count.to_string(),
            DebugValue::Gauge(level) => level.to_string(),
            DebugValue::Histogram(samples) => format!("{} samples", samples.len()),
        };
        format!("{}{labels:?} {value}\n", key.key().name())
    };
    let metrics: String = recorder.snapshotter().snapshot().into_vec().into_iter().map(describe).collect();
    for expected in [
        r#"conductor_ai_tasks_total["echo", "completed"] 1"#,
        r#"conductor_ai_tasks_total["chatty", "retried"] 1"#,
        r#"conductor_ai_tasks_total["chatty", "failed"] 1"#,
        r#"conductor_ai_task_duration_seconds["echo"] 1 samples"#,
        r#"conductor_ai_task_queue_wait_seconds["echo"] 1 samples"#,
        "conductor_ai_slots_in_use[] 0",
    ] {
        assert_mentions(&metrics, expected);
    }
}

#[tokio::test]
async fn an_outage_is_logged_once_and_an_unserved_agent_is_named() {
    let lines = Lines::default();
    let _capturing = lines.capture();
    let (is_down, refused) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    let (down, count) = (Arc::clone(&is_down), Arc::clone(&refused));
    let url = proxy(move |request: Passing| {
        let is_down = down.load(SeqCst);
        count.fetch_add(is_down.into(), SeqCst);
        async move { if is_down { StatusCode::BAD_GATEWAY.into_response() } else { request.forward().await } }
    });
    let scene = Scene::on_server([done()]);
    let agent = scene.agent().tool(echo::tool()).build().unwrap();
    scene.runtime.deploy(&agent).await.unwrap();
    scene.runtime.client().start_deployed(&scene.name, "go").await.unwrap();
    let is_warning = |line: &str| line.contains("no worker has served") && line.contains(&scene.name);
    assert!(lines.text().lines().any(is_warning), "{}", lines.text());

    let runtime = AgentRuntime::new(Config::new(url.await).domain(&scene.name)).unwrap();
    let outage = async {
        eventually(async || runtime.health() == Health::Serving).await;
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        is_down.store(true, SeqCst);
        eventually(async || refused.load(SeqCst) >= 5).await;
        is_down.store(false, SeqCst);
        eventually(async || runtime.health() == Health::Serving).await;
    };
    in_time(runtime.serve([&agent], outage)).await.unwrap();
    assert_eq!(
        ["cannot get tasks", "getting tasks again"].map(|line| lines.text().matches(line).count()),
        [1, 1]
    );
}

#[tokio::test]
async fn polls_that_fail_while_the_queues_are_reported_are_one_outage() {
    let (lines, recorder) = (Lines::default(), DebuggingRecorder::new());
    let _capturing = (lines.capture(), metrics::set_default_local_recorder(&recorder));
    let polls = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&polls);
    let url = proxy(move |request: Passing| {
        let fails = request.is_to("--run") && request.is_to("/poll/") && count.fetch_add(1, SeqCst) < 5;
        async move { if fails { StatusCode::BAD_GATEWAY.into_response() } else { request.forward().await } }
    });
    let scene = Scene::new([done()]);
    let agent = scene.agent().on_agent_start(async |_, _| Ok(None)).build().unwrap();
    scene.runtime.deploy(&agent).await.unwrap();
    let handle = scene.runtime.client().start_deployed(&scene.name, "go").await.unwrap();
    let (runtime, mut healths) =
        (AgentRuntime::new(Config::new(url.await).domain(&scene.name)).unwrap(), Vec::new());
    let watching = async {
        eventually(async || {
            healths.extend((3..=5).contains(&polls.load(SeqCst)).then(|| runtime.health()));
            polls.load(SeqCst) > 5
        })
        .await;
        handle.result().await.unwrap();
    };
    in_time(runtime.serve([&agent], watching)).await.unwrap();
    healths.dedup();
    assert_eq!(healths, [Health::Disconnected]);
    assert_eq!(
        ["cannot get tasks", "getting tasks again"].map(|line| lines.text().matches(line).count()),
        [1, 1]
    );
    assert_mentions(&format!("{:?}", recorder.snapshotter().snapshot()), "conductor_ai_polls_total");
}
