//! What an application controls inside a run, and conversations across runs.

mod budgets;
mod conversations;
mod deadlines;
mod decisions;
mod fatal;
mod injected;
mod progress;
mod sequential;
mod until;
mod users;

use std::sync::Arc;

use conductor_ai::{Agent, AgentBuilder, HookContext, Strategy, ToolDef, ToolResult, Tools, tools};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{RunHandle, RunResult};
use conductor_ai_tests::{Log, Scene, in_time};
use serde_json::json;

use crate::teams::team;

#[derive(Default)]
struct Till {
    paid: Log<u32>,
}

#[tools]
impl Till {
    /// Pay.
    #[tool(approval_when = Self::is_large)]
    fn pay(&self, cents: u32, memo: Option<&str>) -> String {
        self.paid.push(cents);
        format!("paid {cents}{}", memo.unwrap_or_default())
    }

    async fn is_large(&self, cents: u32, _memo: Option<&str>, ctx: &HookContext) -> anyhow::Result<bool> {
        tokio::task::yield_now().await;
        anyhow::ensure!(cents != 13, conductor_ai::TerminalError::new("unlucky"));
        Ok(cents > ctx.state().get("limit")?.unwrap_or(100))
    }
}

/// Its tool `pay` needs approval above the state's `limit`, or 100.
fn till() -> (ToolDef, Log<u32>) {
    let till = Arc::new(Till::default());
    (Arc::clone(&till).into_tools().remove(0), till.paid.clone())
}

fn paying(amounts: &[u32]) -> Reply {
    let first = Reply::call("pay", json!({"cents": amounts[0]}));
    amounts[1..].iter().fold(first, |reply, cents| reply.and_call("pay", json!({"cents": cents})))
}

pub fn pipeline(scene: &Scene, members: impl IntoIterator<Item = AgentBuilder>) -> AgentBuilder {
    let members: Vec<Agent> = members.into_iter().map(|member| member.build().unwrap()).collect();
    team(scene, &members, Strategy::sequential())
}

async fn answer(handle: &RunHandle) -> RunResult {
    in_time(handle.result()).await.unwrap()
}

fn results(result: &RunResult) -> Vec<ToolResult> {
    result.tool_calls().iter().map(|call| call.result.clone()).collect()
}

fn sorted<T: Ord + Clone>(log: &Log<T>) -> Vec<T> {
    let mut entries = log.entries();
    entries.sort();
    entries
}
