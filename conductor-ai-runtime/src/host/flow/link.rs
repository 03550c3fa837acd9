//! The futures that a flow's function awaits.

use std::future::{pending, poll_fn};
use std::hash::{BuildHasher, RandomState};
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Mutex;
use std::task::Poll;
use std::time::SystemTime;

use conductor_ai::__runtime::{FlowLink, FlowRequest, Retries, StepBody};
use conductor_ai::{FlowError, ToolContext, ToolError};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::desk::{Desk, Slot};
use crate::client::time_at;
use crate::lock;
use crate::worker::panicked;

type Attempt = (ToolContext, oneshot::Sender<Result<Value, ToolError>>);

/// The way to a step's closure. That borrows from its flow's function, so it runs as a part of that.
#[derive(Clone)]
pub(crate) struct Body {
    pub retries: Retries,
    attempts: mpsc::UnboundedSender<Attempt>,
}

#[derive(Default)]
pub(super) struct Link(pub Mutex<Desk>);

/// Dropping it abandons its order.
struct Ticket<'a> {
    link: &'a Link,
    order: usize,
}

impl Body {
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

impl Link {
    /// It never ends if the function must not go on.
    async fn place(&self, branch: Vec<usize>, request: FlowRequest) -> Ticket<'_> {
        let placed = lock(&self.0).place(branch, request);
        let Some((order, _)) = placed else { return pending().await };
        lock(&self.0).awaited.insert(order, Slot::default());
        Ticket { link: self, order }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        lock(&self.link.0).release(self.order);
    }
}

async fn serve(mut attempts: mpsc::UnboundedReceiver<Attempt>, mut body: StepBody<'_>) {
    while let Some((ctx, mut sender)) = attempts.recv().await {
        tokio::select! {
            biased;
            () = sender.closed() => {}
            done = AssertUnwindSafe(body(ctx)).catch_unwind() => {
                drop(sender.send(done.unwrap_or_else(|panic| Err(panicked(&*panic).into()))));
            }
        }
    }
    pending().await
}

impl FlowLink for Link {
    fn request(&self, branch: &[usize], request: FlowRequest) -> BoxFuture<'_, Result<Value, FlowError>> {
        let placing = self.place(branch.to_vec(), request);
        Box::pin(async move {
            let ticket = placing.await;
            poll_fn(|context| lock(&self.0).poll(ticket.order, context)).await
        })
    }

    fn step<'a>(
        &'a self,
        branch: &[usize],
        name: &str,
        retries: Retries,
        body: StepBody<'a>,
    ) -> BoxFuture<'a, Result<Value, FlowError>> {
        let placing = self.place(branch.to_vec(), FlowRequest::Step(name.to_owned()));
        Box::pin(async move {
            let (ticket, (attempts, received)) = (placing.await, mpsc::unbounded_channel());
            lock(&self.0).bodies.insert(ticket.order, Body { retries, attempts });
            let mut serving = pin!(serve(received, body));
            poll_fn(|context| {
                let mut desk = lock(&self.0);
                let result = desk.poll(ticket.order, context);
                if result.is_pending() && desk.is_striding {
                    desk.held_back.push(context.waker().clone());
                } else if result.is_pending() {
                    drop(desk);
                    let _: Poll<()> = serving.as_mut().poll(context);
                }
                result
            })
            .await
        })
    }

    fn now(&self) -> SystemTime {
        time_at(lock(&self.0).time)
    }

    fn random(&self, branch: &[usize]) -> u64 {
        let fresh = RandomState::new().hash_one(crate::random_id());
        match lock(&self.0).place(branch.to_vec(), FlowRequest::Random(fresh)) {
            Some((_, Some(FlowRequest::Random(stored)))) => stored,
            _ => fresh,
        }
    }

    fn patched(&self, name: &str) -> bool {
        lock(&self.0).patched(name)
    }
}
