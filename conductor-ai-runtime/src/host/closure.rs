//! Runs the closure of a flow's step.

use std::future::pending;
use std::panic::AssertUnwindSafe;

use conductor_ai::__runtime::{Retries, StepBody};
use conductor_ai::{ToolContext, ToolError};
use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::task::unconstrained;

use crate::worker::panicked;

type Attempt = (ToolContext, oneshot::Sender<Result<Value, ToolError>>);

/// The way to a step's closure. That borrows from its flow's function, so it runs as a part of that.
#[derive(Clone)]
pub(crate) struct Body {
    pub retries: Retries,
    attempts: mpsc::UnboundedSender<Attempt>,
}

impl Body {
    /// With what the function must poll, for the attempts to go on. That never ends.
    pub(super) fn new(body: StepBody<'_>, retries: Retries) -> (Self, impl Future<Output = ()>) {
        let (attempts, received) = mpsc::unbounded_channel();
        (Self { retries, attempts }, serve(received, body))
    }

    /// It never ends if the closure [is gone](Self::gone).
    pub async fn run(&self, ctx: ToolContext) -> Result<Value, ToolError> {
        let (sender, result) = oneshot::channel();
        drop(self.attempts.send((ctx, sender)));
        match result.await {
            Ok(result) => result,
            Err(_) => pending().await,
        }
    }

    pub async fn gone(&self) {
        self.attempts.closed().await;
    }
}

/// All the steps of a flow share one task. Once its budget was spent, each that is ready would be polled in vain.
async fn serve(mut attempts: mpsc::UnboundedReceiver<Attempt>, mut body: StepBody<'_>) {
    while let Some((ctx, mut sender)) = unconstrained(attempts.recv()).await {
        tokio::select! {
            biased;
            () = unconstrained(sender.closed()) => {}
            done = AssertUnwindSafe(body(ctx)).catch_unwind() => {
                drop(sender.send(done.unwrap_or_else(|panic| Err(panicked(&*panic).into()))));
            }
        }
    }
    pending().await
}
