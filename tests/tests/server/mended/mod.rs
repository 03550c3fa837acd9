//! Two users at once, a double click, and mail at the worst moment.

mod budgets;
mod conversations;
mod leaks;
mod serving;
mod steering;

use conductor_ai::ToolDef;
use conductor_ai_tests::{Log, plain_tool as tool};
use tokio::sync::watch;

/// Holds whatever passes through it, until it is opened.
#[derive(Clone, Default)]
pub struct Gate {
    is_open: watch::Sender<bool>,
    /// The idempotency key of each that has come.
    keys: Log<String>,
}

impl Gate {
    pub async fn pass(&self, key: &str) {
        self.keys.push(key);
        drop(self.is_open.subscribe().wait_for(|is_open| *is_open).await);
    }

    pub fn tool(&self, name: &str) -> ToolDef {
        let gate = self.clone();
        tool(name, move |ctx| {
            let gate = gate.clone();
            async move {
                gate.pass(ctx.idempotency_key()).await;
                Ok("through".into())
            }
        })
    }

    pub async fn reached(&self, count: usize) {
        let arriving = async {
            while self.keys.entries().len() < count {
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
        };
        conductor_ai_tests::in_time(arriving).await;
    }

    pub fn open(&self) {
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
