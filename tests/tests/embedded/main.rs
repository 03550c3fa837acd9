//! What only the embedded engine has, or has mended. These tests need no server. What holds on both engines is in `server`.

mod budgets;
mod conversations;
mod file;
mod leaks;
#[cfg(unix)]
mod processes;
mod refusals;
mod serving;
mod steering;

use std::path::Path;

use conductor_ai::{ToolContext, ToolDef};
use conductor_ai_runtime::dev::AgentTest;
use conductor_ai_tests::Log;
use serde_json::{Value, json};
use tokio::sync::watch;

async fn test() -> AgentTest {
    AgentTest::in_memory().await.unwrap()
}

fn url_of(path: &Path) -> String {
    format!("sqlite:{}", path.display())
}

/// A tool without parameters.
fn tool<Fut>(name: &str, body: impl Fn(ToolContext) -> Fut + Send + Sync + 'static) -> ToolDef
where
    Fut: Future<Output = Result<Value, conductor_ai::ToolError>> + Send + 'static,
{
    ToolDef::from_fn(name, "A tool.", move |_: Value, ctx| body(ctx))
        .with_input_schema(json!({"type": "object", "properties": {}}))
}

/// Holds whatever passes through it, until it is opened.
#[derive(Clone, Default)]
struct Gate {
    is_open: watch::Sender<bool>,
    /// The idempotency key of each that has come.
    keys: Log<String>,
}

impl Gate {
    async fn pass(&self, key: &str) {
        self.keys.push(key);
        drop(self.is_open.subscribe().wait_for(|is_open| *is_open).await);
    }

    fn tool(&self, name: &str) -> ToolDef {
        let gate = self.clone();
        tool(name, move |ctx| {
            let gate = gate.clone();
            async move {
                gate.pass(ctx.idempotency_key()).await;
                Ok("through".into())
            }
        })
    }

    async fn reached(&self, count: usize) {
        let arriving = async {
            while self.keys.entries().len() < count {
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
        };
        conductor_ai_tests::in_time(arriving).await;
    }

    fn open(&self) {
        self.is_open.send_replace(true);
    }
}

/// A tool that logs the key of each call, and sets the entry of its name in the state.
fn logging(name: &'static str, keys: &Log<String>) -> ToolDef {
    let keys = keys.clone();
    tool(name, move |ctx| {
        keys.push(ctx.idempotency_key());
        std::future::ready(
            ctx.state().set(name, true).map(|()| format!("{name} is done").into()).map_err(Into::into),
        )
    })
}
