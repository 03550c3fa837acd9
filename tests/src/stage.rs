//! What `AgentTest` is to a user, on the engine that is being tested.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use conductor_ai::{Agent, AgentBuilder, ToolContext, ToolDef, ToolError};
use conductor_ai_runtime::dev::{AgentTest, ModelRequest, Reply, ScriptedModel};
use conductor_ai_runtime::{AgentRuntime, Config, RunHandle};
use serde_json::{Value, json};

/// A domain and a scripted model for one test with several agents.
#[derive(Debug)]
pub struct Stage {
    domain: String,
    runtime: AgentRuntime,
    scripted: ScriptedModel,
}

impl Default for Stage {
    fn default() -> Self {
        static STAGES: AtomicUsize = AtomicUsize::new(0);
        let domain = format!("stage{}", STAGES.fetch_add(1, SeqCst));
        let runtime = AgentRuntime::new(crate::engine().domain(&domain)).unwrap();
        Self { domain, runtime, scripted: ScriptedModel::start().unwrap() }
    }
}

impl Stage {
    /// An agent whose hosted model has the script `name`.
    pub fn agent(&self, name: &str, replies: impl IntoIterator<Item = Reply>) -> AgentBuilder {
        self.scripted.script(name, replies);
        self.team(name).model(self.scripted.hosted(format!("ollama/{name}")))
    }

    /// An agent without a model.
    pub fn team(&self, name: &str) -> AgentBuilder {
        Agent::builder(format!("{name}_{}", self.domain))
    }

    /// What the script `name` has been sent.
    pub fn requests(&self, name: &str) -> Vec<ModelRequest> {
        self.scripted.requests(name)
    }

    /// A runtime in its domain.
    pub fn runtime(&self) -> &AgentRuntime {
        &self.runtime
    }

    /// The settings of another process in the same deployment.
    pub fn config(&self) -> Config {
        crate::engine().domain(&self.domain)
    }

    /// Lets so much time pass for the flows of a `run`.
    pub async fn skip(run: &RunHandle, time: Duration) {
        // That goes through the handle, whichever engine the test itself has.
        AgentTest::in_memory().await.unwrap().skip(run, time).await.unwrap();
    }

    /// Its model.
    pub fn scripted(&self) -> &ScriptedModel {
        &self.scripted
    }
}

/// A tool without parameters.
pub fn plain_tool<Fut>(name: &str, body: impl Fn(ToolContext) -> Fut + Send + Sync + 'static) -> ToolDef
where
    Fut: Future<Output = Result<Value, ToolError>> + Send + 'static,
{
    ToolDef::from_fn(name, "A tool.", move |_: Value, ctx| body(ctx))
        .with_input_schema(json!({"type": "object", "properties": {}}))
}
