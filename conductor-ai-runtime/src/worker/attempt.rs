//! Runs user code so that it cannot take the worker with it.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use conductor_ai::__runtime::{Cancellation, Work};
use conductor_ai::ToolError;
use metrics::{Gauge, gauge};
use tokio::sync::oneshot;
use tracing::{Instrument, Span};

use super::queue::Slot;

/// How long an async body may go on after it is told to end, before it is dropped.
const TIME_TO_REACT: Duration = Duration::from_millis(250);

/// One go at a task. Dropping it tells the user code that still runs to end.
pub(crate) struct Attempt {
    pub cancellation: Cancellation,
    /// A body that has been abandoned holds this until it returns.
    seat: Arc<Seat>,
}

struct Seat {
    _slot: Arc<Option<Slot>>,
    in_use: Gauge,
}

impl Attempt {
    pub(super) fn new(slot: Arc<Option<Slot>>, is_counted: bool) -> Self {
        let in_use = if is_counted { gauge!("conductor_ai_slots_in_use") } else { Gauge::noop() };
        in_use.increment(1);
        Self { cancellation: Cancellation::default(), seat: Arc::new(Seat { _slot: slot, in_use }) }
    }

    /// For a step of the machine, with its room under both limits.
    pub fn holding(permits: [tokio::sync::OwnedSemaphorePermit; 2]) -> Self {
        Self::new(Arc::new(Some(Slot { _permits: permits })), true)
    }

    /// For work that no limit applies to.
    pub fn without_slot() -> Self {
        Self::new(Arc::new(None), false)
    }

    /// Runs `work` as a task of its own, so that neither a panic nor a blocked thread stops the lease.
    pub async fn run<T: Send + 'static>(&self, work: Work<Result<T, ToolError>>) -> Result<T, ToolError> {
        // The result goes past the task, so that tokio's tasks are not compiled again for each `T`.
        let (sender, mut result) = oneshot::channel();
        self.run_apart(work.then(|done| drop(sender.send(done)))).await?;
        result.try_recv().unwrap_or_else(|_| Err("it was cancelled".into()))
    }

    async fn run_apart(&self, work: Work<()>) -> Result<(), ToolError> {
        let (seat, cancellation, span) = (Arc::clone(&self.seat), self.cancellation.clone(), Span::current());
        let task = match work {
            Work::Blocking(body) => tokio::task::spawn_blocking(move || {
                let _seat = seat;
                span.in_scope(body);
            }),
            Work::Async(body) => tokio::spawn(async move {
                let _seat = seat;
                let abandoned = async {
                    cancellation.cancelled().await;
                    tokio::time::sleep(TIME_TO_REACT).await;
                };
                tokio::select! {
                    biased;
                    () = body.instrument(span) => {}
                    () = abandoned => {}
                }
            }),
        };
        task.await.map_err(|error| match error.try_into_panic() {
            Ok(panic) => panicked(&*panic).into(),
            Err(_) => "its worker is shutting down".into(),
        })
    }
}

pub(crate) fn panicked(panic: &(dyn Any + Send)) -> String {
    let message =
        panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    format!("it panicked: {}", message.unwrap_or("no message"))
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.cancellation.cancel();
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.in_use.decrement(1);
    }
}
