//! One call, with all its attempts.

use std::collections::BTreeMap;
use std::sync::Arc;

use conductor_ai::__runtime::{
    BoxFuture, ContextParts, Form, Link, ToolKind, ToolSpec, Values, state_changes, traced_to_setup,
};
use conductor_ai::{RunUsage, Secret, ToolError};
use futures_util::TryFutureExt;
use serde_json::Value;
use tokio::sync::{Mutex, mpsc};

use crate::mask::Mask;
use crate::random_id;
use crate::worker::Attempt;

/// What the calls of one server share.
pub(super) struct Caller {
    credentials: BTreeMap<String, Secret>,
    pub mask: Mask,
    values: Values,
    /// Held by the `sequential` call whose turn it is.
    turn: Mutex<()>,
}

/// Takes what a call says of its progress. What finds no room is dropped.
#[derive(Debug)]
pub(super) struct Progress(pub mpsc::Sender<String>);

impl Link for Progress {
    fn usage(&self) -> BoxFuture<Result<RunUsage, ToolError>> {
        Box::pin(async {
            Err(ToolError::terminal("a call through MCP is part of no run, so it has no usage"))
        })
    }

    fn progress(&self, text: String) {
        drop(self.0.try_send(text));
    }
}

impl Caller {
    pub fn new(credentials: BTreeMap<String, Secret>, values: Values) -> Self {
        let mask = Mask::new(credentials.iter().map(|(name, secret)| (name, secret.expose())));
        Self { credentials, mask, values, turn: Mutex::default() }
    }

    /// Dropping the future cancels the call.
    pub async fn call(
        &self,
        tool: &ToolSpec,
        arguments: Value,
        progress: Progress,
    ) -> Result<Value, ToolError> {
        let arguments = tool.decode(arguments, Form::Offered)?;
        let _turn = if tool.sequential { Some(self.turn.lock().await) } else { None };
        let (key, link): (_, Arc<dyn Link>) = (format!("mcp:{}", random_id()), Arc::new(progress));
        let mut credentials = self.credentials.clone();
        credentials.retain(|name, _| tool.credentials.contains(name));
        let mut failed_attempts = 0;
        loop {
            let parts = ContextParts {
                idempotency_key: key.clone(),
                failed_attempts,
                credentials: credentials.clone(),
                values: self.values.clone(),
                link: Some(Arc::clone(&link)),
                ..ContextParts::default()
            };
            let result = attempt(tool, arguments.clone(), parts).await;
            failed_attempts = failed_attempts.saturating_add(1);
            match (&result, tool.retries.delay_after(failed_attempts)) {
                (Err(error), Some(delay)) if !error.is_terminal() => tokio::time::sleep(delay).await,
                _ => return result.map(|value| self.mask.value(value)),
            }
        }
    }
}

async fn attempt(tool: &ToolSpec, arguments: Value, parts: ContextParts) -> Result<Value, ToolError> {
    let ToolKind::Local(body) = &tool.kind else { return Err(ToolError::terminal("it has no Rust body")) };
    let attempt = Attempt::without_slot();
    let ctx = ContextParts { cancellation: attempt.cancellation.clone(), ..parts }.into_context();
    let running =
        attempt.run(body.call((arguments, ctx.clone()))).map_err(|error| traced_to_setup(&ctx, error));
    let result = match tool.timeout {
        None => running.await?,
        Some(limit) => tokio::time::timeout(limit, running)
            .await
            .map_err(|_| format!("it timed out after {limit:?}"))??,
    };
    match state_changes(&ctx).updates.keys().next() {
        None => Ok(result),
        Some(key) => Err(ToolError::terminal(format!(
            "`{}` has run, but what it put in the state under `{key}` is lost: only an agent's run keeps state",
            tool.name
        ))),
    }
}
