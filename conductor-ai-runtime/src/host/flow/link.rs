//! The futures that a flow's function awaits.

use std::future::{pending, poll_fn};
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Mutex;
use std::task::Poll;
use std::time::SystemTime;

use conductor_ai::__runtime::{FlowLink, FlowRequest, Retries, StepBody};
use conductor_ai::FlowError;
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::desk::{Desk, Slot};
use crate::client::time_at;
use crate::host::Body;
use crate::lock;

#[derive(Default)]
pub(super) struct Link(pub Mutex<Desk>);

/// Dropping it abandons its order.
struct Ticket<'a> {
    link: &'a Link,
    order: usize,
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

impl FlowLink for Link {
    fn request(
        &self,
        branch: &[usize],
        request: FlowRequest,
    ) -> BoxFuture<'_, Result<(Value, usize), FlowError>> {
        let placing = self.place(branch.to_vec(), request);
        Box::pin(async move {
            let ticket = placing.await;
            Ok((poll_fn(|context| lock(&self.0).poll(ticket.order, context)).await?, ticket.order))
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
            let (ticket, (body, serving)) = (placing.await, Body::new(body, retries));
            lock(&self.0).bodies.insert(ticket.order, body);
            let mut serving = pin!(serving);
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
