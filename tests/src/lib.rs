//! What the tests on a real Conductor server share: one server, one scripted model, and a scene
//! for each test that keeps it apart from the others.

#![expect(clippy::missing_panics_doc, reason = "a helper fails its test by panicking")]

#[cfg(test)]
mod api;
#[cfg(unix)]
pub mod browser;
pub mod bubblewrap;
mod conda;
pub mod ledger;
pub mod long;
pub mod notebook;
pub mod peers;
#[cfg(unix)]
pub mod postgres;
pub mod soak;
mod stage;
pub mod web;
pub mod workshop;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use conductor_ai::{Agent, AgentBuilder, Model, ToolResult};
use conductor_ai_runtime::dev::{DevServer, ModelRequest, Reply, ScriptedModel};
use conductor_ai_runtime::{AgentRuntime, Config, Health, RunHandle, RunInput, RunResult, Wait, Workflow};
use serde_json::{Value, json};

pub use crate::stage::{Stage, plain_tool};

/// The manual, so that its examples are compiled.
#[cfg(doctest)]
#[doc = concat!(
    include_str!("../../README.md"),
    include_str!("../../docs/agents.md"),
    include_str!("../../docs/api-documents.md"),
    include_str!("../../docs/budgets.md"),
    include_str!("../../docs/built-in-tools.md"),
    include_str!("../../docs/callbacks.md"),
    include_str!("../../docs/conversations.md"),
    include_str!("../../docs/engines.md"),
    include_str!("../../docs/evals.md"),
    include_str!("../../docs/files.md"),
    include_str!("../../docs/flows.md"),
    include_str!("../../docs/front-ends.md"),
    include_str!("../../docs/guardrails.md"),
    include_str!("../../docs/large-results.md"),
    include_str!("../../docs/long-runs.md"),
    include_str!("../../docs/mcp.md"),
    include_str!("../../docs/models.md"),
    include_str!("../../docs/operating.md"),
    include_str!("../../docs/production.md"),
    include_str!("../../docs/recipes.md"),
    include_str!("../../docs/replay.md"),
    include_str!("../../docs/running.md"),
    include_str!("../../docs/sandbox.md"),
    include_str!("../../docs/schemas.md"),
    include_str!("../../docs/skills.md"),
    include_str!("../../docs/teams.md"),
    include_str!("../../docs/testing.md"),
    include_str!("../../docs/tools.md"),
    include_str!("../../docs/tools-on-demand.md"),
    include_str!("../../docs/traces.md"),
    include_str!("../../docs/tutorial.md"),
    include_str!("../../docs/workflow.md"),
)]
mod manual {}

/// The providers that the scripted model speaks for.
pub const PROVIDERS: [&str; 3] = ["openai", "anthropic", "ollama"];
/// A model for each API that our worker is tested with.
pub const HOSTED_MODELS: [&str; 5] = [
    "openai/qwen3-32b",
    "openai/gpt-6-luna",
    "anthropic/claude-sonnet-4-6",
    "gemini/gemini-flash-latest",
    "ollama/qwen3:8b",
];
/// The value of the server's secret `TOKEN`.
pub const TOKEN: &str = "dummy-token-value";
/// The value of the server's secret `OTHER`.
pub const OTHER: &str = "dummy-other-value";

/// Turns a hang into a failure. It measures nothing.
const PATIENCE: Duration = Duration::from_secs(150);

static MODEL: LazyLock<ScriptedModel> = LazyLock::new(|| ScriptedModel::start().unwrap());
#[cfg(unix)]
static POSTGRES: LazyLock<postgres::Postgres> = LazyLock::new(postgres::Postgres::start);
static SERVER: LazyLock<Result<DevServer, String>> = LazyLock::new(|| {
    let start = || {
        let builder = DevServer::builder().model(&MODEL).secret("TOKEN", TOKEN).secret("OTHER", OTHER);
        #[cfg(unix)]
        let builder = if tests_postgres() { POSTGRES.under(builder) } else { builder };
        tokio::runtime::Runtime::new().unwrap().block_on(builder.start()).map_err(|error| error.to_string())
    };
    std::thread::spawn(start).join().unwrap()
});

/// The server of this test run. A test fails with the remedy if it cannot be started.
pub fn server() -> &'static DevServer {
    assert!(!tests_embedded(), "this test needs a server; name it in tests/tests/server/needs_conductor.txt");
    SERVER.as_ref().unwrap_or_else(|error| panic!("{error}"))
}

/// The model that the server calls.
pub fn model() -> &'static ScriptedModel {
    &MODEL
}

/// Whether the tests that hold for both kinds of model get hosted ones, as they do by default.
pub fn tests_hosted_models() -> bool {
    let kind = std::env::var("CONDUCTOR_AI_TEST_MODELS").unwrap_or_default().trim().to_lowercase();
    assert!(["", "hosted", "server"].contains(&&*kind), "CONDUCTOR_AI_TEST_MODELS is `hosted` or `server`");
    kind != "server"
}

/// Whether the tests that hold for both engines run on the embedded one.
pub fn tests_embedded() -> bool {
    let engine = std::env::var("CONDUCTOR_AI_TEST_ENGINE").unwrap_or_default().trim().to_lowercase();
    assert!(
        ["", "conductor", "embedded"].contains(&&*engine),
        "CONDUCTOR_AI_TEST_ENGINE is `conductor` or `embedded`"
    );
    engine == "embedded"
}

/// Where the engine that is being tested keeps its runs, for `CONDUCTOR_SERVER_URL`.
pub fn engine_url() -> String {
    static FILE: LazyLock<PathBuf> = LazyLock::new(|| {
        let given = std::env::var_os("CONDUCTOR_AI_TEST_FOLDER").map(PathBuf::from);
        given.unwrap_or_else(|| tempfile::tempdir().unwrap().keep()).join("agents.db")
    });
    if tests_embedded() { format!("sqlite:{}", FILE.display()) } else { server().url() }
}

/// The settings for that engine, with no domain. It has the secrets `TOKEN` and `OTHER`.
pub fn engine() -> Config {
    if tests_embedded() {
        Config::new(engine_url()).secret("TOKEN", TOKEN).secret("OTHER", OTHER)
    } else {
        server().config()
    }
}

/// Whether the server keeps its data in PostgreSQL, and not in SQLite.
pub fn tests_postgres() -> bool {
    let database = std::env::var("CONDUCTOR_AI_TEST_DATABASE").unwrap_or_default().trim().to_lowercase();
    assert!(
        ["", "sqlite", "postgres"].contains(&&*database),
        "CONDUCTOR_AI_TEST_DATABASE is `sqlite` or `postgres`"
    );
    database == "postgres"
}

/// The scripted model of this name, of the kind that is being tested.
pub fn scripted(name: impl AsRef<str>) -> Model {
    if tests_hosted_models() { model().hosted(name) } else { Model::server(name) }
}

/// The scripted model of this name, which the server calls. The embedded engine gets a hosted one.
pub fn servers_own(name: impl AsRef<str>) -> Model {
    if tests_embedded() { model().hosted(name) } else { Model::server(name) }
}

/// What a test expects where the manual says that the engines differ.
pub fn by_engine<T>(on_conductor: T, embedded: T) -> T {
    if tests_embedded() { embedded } else { on_conductor }
}

/// What arrives of JSON text that a model has written. The server's model task drops its spacing.
pub fn as_it_arrives(written: &str) -> String {
    if tests_hosted_models() { written.to_owned() } else { written.replace(' ', "") }
}

/// One name for a test's agent, model script and task domain.
#[derive(Debug)]
pub struct Scene {
    /// The name.
    pub name: String,
    /// A runtime in the scene's domain.
    pub runtime: AgentRuntime,
    /// The model of its agent.
    pub model: Model,
}

impl Scene {
    /// With an openai model that gives these replies.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::on("openai", replies)
    }

    /// With a model of `provider`.
    pub fn on(provider: &'static str, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::with(|name| scripted(format!("{provider}/{name}")), replies)
    }

    /// With the server's openai model, whichever kind is being tested.
    pub fn on_server(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::server_of("openai", replies)
    }

    /// The same, with a model of `provider`.
    pub fn server_of(provider: &str, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::with(|name| servers_own(format!("{provider}/{name}")), replies)
    }

    /// With the server's openai model, which calls one tool and then says "done".
    pub fn calling_on_server(tool: &str, arguments: Value) -> Self {
        Self::on_server([Reply::call(tool, arguments), done()])
    }

    /// With a hosted model whose name begins with `family`, which is one of [`HOSTED_MODELS`].
    pub fn hosted(family: &str, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::with(|name| model().hosted(format!("{family}-{name}")), replies)
    }

    /// With the model that is made from the scene's name.
    pub fn with(make_model: impl FnOnce(&str) -> Model, replies: impl IntoIterator<Item = Reply>) -> Self {
        static SCENES: AtomicUsize = AtomicUsize::new(0);
        let name = format!("scene{}", SCENES.fetch_add(1, Ordering::SeqCst));
        let runtime = AgentRuntime::new(engine().domain(&name)).unwrap();
        let scene = Self { runtime, model: make_model(&name), name };
        model().script(scene.script(), replies);
        scene
    }

    /// The name of its model's script.
    pub fn script(&self) -> &str {
        self.model.name().split_once('/').unwrap().1
    }

    /// With a model that calls one tool and then says "done".
    pub fn calling(tool: &str, arguments: Value) -> Self {
        Self::new([Reply::call(tool, arguments), done()])
    }

    /// Changes the runtime's settings.
    #[must_use]
    pub fn configured(self, change: impl FnOnce(Config) -> Config) -> Self {
        Self { runtime: AgentRuntime::new(change(self.config())).unwrap(), ..self }
    }

    /// The settings of another process in the same deployment.
    pub fn config(&self) -> Config {
        engine().domain(&self.name)
    }

    /// The scene's agent, with its model.
    pub fn agent(&self) -> AgentBuilder {
        Agent::builder(&self.name).model(&self.model)
    }

    /// Runs `agent` to its answer.
    pub async fn run(&self, agent: AgentBuilder) -> RunResult {
        match self.try_run(agent, "go").await {
            Ok(result) => result,
            Err(error) if tests_embedded() => panic!("{error:?}"),
            Err(error) => {
                let record = get(&format!("workflow/{}", error.execution_id().unwrap_or("none"))).await;
                panic!("{error:?}\n{}", steps(&[record]))
            }
        }
    }

    /// Runs `agent` to its end.
    pub async fn try_run(
        &self,
        agent: AgentBuilder,
        input: impl Into<RunInput>,
    ) -> conductor_ai_runtime::Result<RunResult> {
        in_time(self.runtime.run(&agent.build().unwrap(), input)).await
    }

    /// Gives what `work` does, while its runtime serves `agent`.
    pub async fn serving<T>(&self, agent: &Agent, work: impl Future<Output = T>) -> T {
        let mut done = None;
        let working = async {
            eventually(async || self.runtime.health() == Health::Serving).await;
            done = Some(work.await);
        };
        in_time(self.runtime.serve([agent], working)).await.unwrap();
        done.unwrap()
    }

    /// Starts `agent`, and waits until it waits.
    pub async fn run_to_wait(&self, agent: AgentBuilder) -> (RunHandle, Wait) {
        let handle = self.runtime.start(&agent.build().unwrap(), "go").await.unwrap();
        let wait = in_time(handle.next_wait()).await.unwrap();
        let Some(wait) = wait else { panic!("the run ended: {:?}", handle.result().await) };
        (handle, wait)
    }

    /// What the model has been sent.
    pub fn requests(&self) -> Vec<ModelRequest> {
        model().requests(self.script())
    }

    /// The latest of those.
    pub fn last_request(&self) -> ModelRequest {
        self.requests().pop().unwrap()
    }

    /// The tool results in it.
    pub fn results(&self) -> Vec<ToolResult> {
        self.last_request().tool_results().into_iter().cloned().collect()
    }

    /// Everything that the model has been sent, as text.
    pub fn everything_sent(&self) -> String {
        self.requests().iter().map(|request| request.body.to_string()).collect()
    }
}

/// The model's last word.
pub fn done() -> Reply {
    Reply::text("done")
}

/// The model of a soak. It has its prompt doubled in one call, and then the next two numbers together.
pub fn doubling(request: &ModelRequest) -> Reply {
    let n: u64 = request.prompt().parse().unwrap();
    match request.tool_results().as_slice() {
        [] => Reply::call("work", json!({"n": n})),
        [_] => Reply::call("work", json!({"n": n + 1})).and_call("work", json!({"n": n + 2})),
        results => Reply::text(json!(results).to_string()),
    }
}

/// A successful result.
pub fn value(value: impl Into<Value>) -> ToolResult {
    ToolResult::Value(value.into())
}

/// Asserts that `result` is an error that holds `text`.
#[track_caller]
pub fn assert_error(result: &ToolResult, text: &str) {
    assert!(
        matches!(result, ToolResult::Error(message) if message.contains(text)),
        "no error with {text:?}: {result:?}"
    );
}

/// Asserts that the text of `whole` holds `part`.
#[track_caller]
pub fn assert_mentions(whole: &impl ToString, part: &str) {
    let whole = whole.to_string();
    assert!(whole.contains(part), "{part:?} is not in {whole:?}");
}

/// Fails the test unless `command` succeeds.
pub fn run(command: &mut std::process::Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Fails the test if `future` hangs.
pub fn in_time<T>(future: impl Future<Output = T>) -> impl Future<Output = T> {
    let future = Box::pin(future);
    async { tokio::time::timeout(PATIENCE, future).await.expect("it hangs") }
}

/// Waits until `condition` holds.
pub async fn eventually(mut condition: impl AsyncFnMut() -> bool) {
    in_time(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    })
    .await;
}

/// Reads from the server's API without the SDK.
pub async fn get(path: &str) -> Value {
    web::client().get(format!("{}/{path}", server().url())).send().await.unwrap().json().await.unwrap()
}

/// What the engine has stored of a run and its sub-agents, read without the SDK.
pub async fn stored(execution_id: &str) -> String {
    if !tests_embedded() {
        return json!(long::records(&server().url(), execution_id).await).to_string();
    }
    let file = rusqlite::Connection::open(engine_url().trim_start_matches("sqlite:")).unwrap();
    let query = "SELECT group_concat(entry) FROM facts JOIN runs ON run = number WHERE runs.id = ?";
    file.query_row(query, [execution_id], |row| row.get(0)).unwrap()
}

/// The tasks of a run's steps on the server, oldest first.
pub async fn tasks_of(execution_id: &str) -> Vec<Value> {
    let records = long::records(&server().url(), execution_id).await;
    let steps = records.iter().filter(|record| record["workflowName"] == "conductor_ai_step");
    steps.flat_map(|step| step["tasks"].as_array().unwrap().clone()).collect()
}

/// Waits until the server shows a run with this status, without the SDK, and gives what it shows.
pub async fn until_shown(execution_id: &str, status: &str) -> Value {
    let shown = async || get(&format!("agent/{execution_id}/status")).await;
    eventually(async || shown().await["status"] == status).await;
    shown().await
}

/// Has the server look at a run now, without the SDK, and says whether it agreed.
pub async fn decide(execution_id: &str) -> bool {
    let deciding = web::client().put(format!("{}/workflow/decide/{execution_id}", server().url()));
    deciding.send().await.unwrap().status().is_success()
}

/// A line for each step of these records, to show where a run has failed or hangs.
pub fn steps(records: &[Value]) -> String {
    let line = |task: &Value| {
        ["referenceTaskName", "status", "reasonForIncompletion"].map(|key| task[key].to_string()).join(" ")
    };
    let tasks = records.iter().filter_map(|record| record["tasks"].as_array()).flatten();
    tasks.map(line).collect::<Vec<_>>().join("\n")
}

/// Posts to the server's API without the SDK, and gives the text of its reply.
pub async fn post(path: &str, body: &Value) -> String {
    let reply = web::client().post(format!("{}/{path}", server().url())).json(body).send().await.unwrap();
    let (status, text) = (reply.status(), reply.text().await.unwrap());
    assert!(status.is_success(), "{text}");
    text
}

/// Has the server compile `agent` to a workflow of its own, as other SDKs do. That is its version 1.
pub async fn deploy_as_another_sdk(agent: &Agent) {
    let ours: Value = serde_json::from_str(&Workflow::of(agent).unwrap().to_json()).unwrap();
    post("agent/deploy", &json!({"agentConfig": ours["metadata"]["agentDef"]})).await;
}

/// What user code saw, for the test to look at.
#[derive(Debug)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone> Log<T> {
    /// Adds an entry.
    pub fn push(&self, entry: impl Into<T>) {
        self.0.lock().unwrap().push(entry.into());
    }

    /// The entries so far.
    pub fn entries(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}
