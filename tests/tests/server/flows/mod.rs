//! Agents whose loop is a function.

mod changes;
mod parts;
mod steps;
mod waits;

use conductor_ai::{Agent, AgentBuilder, Flow, FlowError};
use conductor_ai_runtime::{AgentRuntime, Error, RunHandle, RunInput, RunResult, Wait};
use conductor_ai_tests::{Log, Stage, in_time};

/// A step that notes its name in the `log`, and gives that.
async fn note(flow: &Flow, log: &Log<String>, name: &str) -> Result<String, FlowError> {
    flow.step(name, async |_| {
        log.push(name);
        Ok(name.to_owned())
    })
    .await
}

async fn start(test: &Stage, flow: AgentBuilder) -> RunHandle {
    test.runtime().start(&flow.build().unwrap(), "go").await.unwrap()
}

async fn run(test: &Stage, flow: AgentBuilder, input: impl Into<RunInput>) -> Result<RunResult, Error> {
    in_time(test.runtime().run(&flow.build().unwrap(), input)).await
}

async fn next_wait(handle: &RunHandle) -> Wait {
    in_time(handle.next_wait()).await.unwrap().unwrap()
}

/// Runs the `flow` up to its first wait in a runtime that then ends, and gives the run's id.
async fn left_waiting(test: &Stage, flow: &Agent) -> String {
    let runtime = AgentRuntime::new(test.config()).unwrap();
    let handle = runtime.start(flow, "go").await.unwrap();
    next_wait(&handle).await;
    runtime.shutdown().await;
    handle.execution_id().to_owned()
}
