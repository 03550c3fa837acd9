//! One flow's function, as far as it has come in this process.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use conductor_ai::__runtime::{BoxFuture, FlowSpec, Mishap, step_error};
use conductor_ai::FlowError;
use futures_util::task::AtomicWaker;
use tokio::task::unconstrained;

use super::desk::{NO_STEP, difference};
use super::link::Link;
use crate::files::{Source, make_whole};
use crate::host::Body;
use crate::journal::{Millis, Order, Stride};
use crate::machine::{FlowRun, Settlement};
use crate::worker::panicked;
use crate::{Outcome, Result, lock};

pub(super) struct Function {
    link: Arc<Link>,
    future: BoxFuture<Result<String, FlowError>>,
    alarm: Arc<Alarm>,
    pub returned: Option<Result<String, FlowError>>,
    /// How many it has made, here or before.
    pub strides: usize,
}

/// Where the long results of a run are.
#[derive(Clone, Copy)]
pub(crate) struct Archive<'a> {
    pub scope: &'a str,
    pub source: &'a dyn Source,
}

#[derive(Default)]
struct Alarm {
    has_rung: AtomicBool,
    driver: AtomicWaker,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, Ordering::SeqCst);
        self.driver.wake();
    }
}

impl Function {
    /// Runs it over all that its `flow` has done.
    pub async fn replay(spec: &FlowSpec, prompt: &str, flow: &FlowRun, archive: Archive<'_>) -> Result<Self> {
        let link = Arc::new(Link::default());
        let future = spec.begin(Arc::clone(&link) as _, prompt.to_owned());
        let mut function =
            Self { link, future, alarm: Arc::default(), returned: None, strides: flow.strides };
        let given = flow.seen.iter().map(|(order, time)| (Some(*order), *time));
        let mut first = 0;
        for (seen, (order, time)) in
            (flow.strides > 0).then_some((None, flow.began)).into_iter().chain(given).enumerate()
        {
            let placed = (first..).zip(&flow.orders[first..]).take_while(|(_, order)| order.after == seen);
            let expected: BTreeMap<_, _> = placed.map(|(number, order)| (number, order.clone())).collect();
            first += expected.len();
            lock(&function.link.0).expected = Some(expected);
            function.give(flow, order, time, archive).await?;
            if function.has_strayed(flow, first) || matches!(function.returned, Some(Err(_))) {
                break;
            }
        }
        let mut desk = lock(&function.link.0);
        (desk.expected, desk.next) = (None, flow.orders.len());
        desk.dropped.retain(|order| flow.is_open(*order));
        drop(desk);
        Ok(function)
    }

    /// The order with the number `next` is the first that it has yet to come to.
    fn has_strayed(&self, flow: &FlowRun, next: usize) -> bool {
        let mut desk = lock(&self.link.0);
        // An error says more than the steps that are missing after it.
        let missed = desk.missed().filter(|_| !matches!(self.returned, Some(Err(_))));
        let problem = match (missed, &desk.stray) {
            (Some((number, stored)), new) => Some(difference(number, Some(stored), new.as_ref())),
            (None, Some(new)) => Some(difference(next, flow.orders.get(next), Some(new))),
            (None, None) => None,
        };
        desk.problem = desk.problem.take().or(problem);
        desk.problem.is_some()
    }

    /// Gives it the results of these `orders`, for as long as it waits for them.
    pub async fn stride(
        &mut self,
        flow: &FlowRun,
        orders: Vec<usize>,
        time: Millis,
        archive: Archive<'_>,
    ) -> Result<Stride> {
        let mut seen = Vec::new();
        if self.strides == 0 {
            self.give(flow, None, time, archive).await?;
        }
        for order in orders {
            if self.returned.is_none() && lock(&self.link.0).awaited.contains_key(&order) {
                seen.push(order);
                self.give(flow, Some(order), time, archive).await?;
            }
        }
        self.strides += 1;
        let mut desk = lock(&self.link.0);
        let (placed, dropped) = (std::mem::take(&mut desk.placed), std::mem::take(&mut desk.dropped));
        let may_come =
            |order: &usize| *order >= flow.orders.len() || (!seen.contains(order) && flow.is_open(*order));
        if self.returned.is_none() && !desk.awaited.keys().any(may_come) {
            desk.problem.get_or_insert_with(|| NO_STEP.to_owned());
        }
        Ok(Stride { time, seen, placed, dropped, ..Stride::default() })
    }

    /// Without an `order`, it begins. Results come one at a time, so that it decides the same however they were batched.
    async fn give(
        &mut self,
        flow: &FlowRun,
        order: Option<usize>,
        time: Millis,
        archive: Archive<'_>,
    ) -> Result<()> {
        if let Some(order) = order {
            let mut result = flow.results.get(&order).cloned().unwrap_or(Ok(serde_json::Value::Null));
            if let Ok(value) = &mut result {
                make_whole(value, archive.scope, archive.source).await?;
            }
            let mut desk = lock(&self.link.0);
            desk.seen += 1;
            let waker = desk.deliver(order, for_function(order, flow.orders.get(order), result));
            drop(desk);
            waker.into_iter().for_each(Waker::wake);
        }
        let mut desk = lock(&self.link.0);
        (desk.is_striding, desk.time) = (true, time);
        drop(desk);
        loop {
            self.alarm.has_rung.store(false, Ordering::SeqCst);
            self.poll();
            if self.returned.is_some() || !self.alarm.has_rung.load(Ordering::SeqCst) {
                break;
            }
        }
        lock(&self.link.0).is_striding = false;
        Ok(())
    }

    /// Lets the bodies of its steps go on, and says whether it has a problem.
    pub fn run_bodies(&mut self, context: &Context<'_>) -> bool {
        let held_back = std::mem::take(&mut lock(&self.link.0).held_back);
        held_back.into_iter().for_each(Waker::wake);
        self.alarm.driver.register(context.waker());
        if !self.alarm.has_rung.swap(false, Ordering::SeqCst) {
            return false;
        }
        self.poll();
        let mut desk = lock(&self.link.0);
        if self.returned.is_some() {
            desk.problem.get_or_insert_with(|| NO_STEP.to_owned());
        }
        desk.problem.is_some()
    }

    fn poll(&mut self) {
        let (waker, desk) = (Waker::from(Arc::clone(&self.alarm)), lock(&self.link.0));
        let (is_over, is_striding) = (self.returned.is_some() || desk.problem.is_some(), desk.is_striding);
        drop(desk);
        let mut context = Context::from_waker(&waker);
        let polled = catch_unwind(AssertUnwindSafe(|| match (is_over, is_striding) {
            (true, _) => Poll::Pending,
            // Tokio would have it yield at some point, which is not the same each time.
            (_, true) => pin!(unconstrained(&mut self.future)).poll(&mut context),
            _ => self.future.as_mut().poll(&mut context),
        }));
        match polled {
            Ok(Poll::Ready(returned)) => self.returned = Some(returned),
            Ok(Poll::Pending) => {}
            Err(panic) => lock(&self.link.0).problem = Some(panicked(&*panic)),
        }
    }

    /// Why the run must not go on with this code.
    pub fn problem(&self) -> Option<String> {
        lock(&self.link.0).problem.clone()
    }

    pub fn body(&self, order: usize) -> Option<Body> {
        lock(&self.link.0).bodies.get(&order).cloned()
    }
}

fn for_function(
    number: usize,
    order: Option<&Order>,
    result: Settlement,
) -> Result<serde_json::Value, FlowError> {
    result.map_err(|end| {
        let (mishap, verb) = match end.outcome {
            Outcome::Rejected => (Mishap::Rejected, "was rejected"),
            Outcome::TimedOut => (Mishap::TimedOut, "timed out"),
            Outcome::Failed => (Mishap::Other, "failed"),
            _ => (Mishap::Other, "gave no answer"),
        };
        let (name, colon) =
            (order.map(Order::name).unwrap_or_default(), if end.reason.is_empty() { "" } else { ": " });
        step_error(mishap, format!("{name} {verb}{colon}{}", end.reason), number)
    })
}
