//! Where a flow stands: its orders, and their results in the order in which they came.

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::__runtime::FlowRequest;
use serde_json::Value;

use crate::journal::{End, Id, Millis, Order, Stride};

/// What has come of an order.
pub(crate) type Settlement = Result<Value, End>;

#[derive(Default)]
pub(crate) struct FlowRun {
    pub orders: Vec<Order>,
    pub results: BTreeMap<usize, Settlement>,
    /// The orders whose results its function has been given, in that order, each with the time.
    pub seen: Vec<(usize, Millis)>,
    /// Those whose results it is to be given next.
    pub unseen: Vec<usize>,
    /// How many of those that it has seen have led to anything.
    acted_on: usize,
    /// Counts them, and each time that results are taken back.
    pub strides: usize,
    /// The time of the first of those.
    pub began: Millis,
    /// Whether its function is to go on, as a step.
    pub(super) is_due: bool,
    /// The orders that have yet to begin, and those that have begun, with their steps or agents.
    pub(super) waiting: BTreeSet<usize>,
    pub(super) running: BTreeMap<usize, Id>,
    /// By the time at which each ends, and by its order.
    sleeps: BTreeSet<(Millis, usize)>,
}

impl FlowRun {
    /// Whether anything could give its function a further result.
    pub fn is_open(&self, order: usize) -> bool {
        self.waiting.contains(&order)
            || self.running.contains_key(&order)
            || self.unseen.contains(&order)
            || self.sleeps.iter().any(|(_, own)| *own == order)
    }

    /// The sleeps that are over by this `time`.
    pub fn woken(&self, time: Millis) -> impl Iterator<Item = usize> {
        self.sleeps.range(..=(time, usize::MAX)).map(|(_, order)| *order)
    }

    pub(super) fn next_waking(&self) -> Option<Millis> {
        self.sleeps.first().map(|(time, _)| *time)
    }

    pub(super) fn begin(&mut self, order: usize, id: Id) {
        self.waiting.remove(&order);
        self.running.insert(order, id);
    }

    pub(super) fn settle(&mut self, order: usize, result: Settlement) {
        if self.running.remove(&order).is_some() | self.waiting.remove(&order) {
            self.results.insert(order, result);
            self.unseen.push(order);
        } else if self.may_take_back(order) {
            self.results.insert(order, result);
        }
    }

    /// Whether that `order` has a result which has led to nothing yet.
    pub fn may_take_back(&self, order: usize) -> bool {
        self.unseen.contains(&order) || self.seen.iter().skip(self.acted_on).any(|(own, _)| *own == order)
    }

    /// The step or the agent that is at work on that `order`.
    pub fn at_work_on(&self, order: usize) -> Option<Id> {
        self.running.get(&order).copied()
    }

    pub(super) fn put_off_sleeps(&mut self, by: Millis) {
        self.sleeps = self.sleeps.iter().map(|(time, order)| (time.saturating_add(by), *order)).collect();
    }

    /// Gives the steps and the agents of the orders that it has dropped.
    pub(super) fn take(&mut self, stride: &Stride) -> Vec<Id> {
        self.began = if self.strides == 0 { stride.time } else { self.began };
        self.strides += 1;
        for order in &stride.placed {
            let number = self.orders.len();
            match order.request {
                FlowRequest::Sleep(millis) => {
                    _ = self.sleeps.insert((stride.time.saturating_add(millis), number))
                }
                FlowRequest::Random(_) | FlowRequest::Patch(_) => {}
                _ => _ = self.waiting.insert(number),
            }
            self.orders.push(order.clone());
        }
        for order in &stride.seen {
            self.results.entry(*order).or_insert(Ok(Value::Null));
            self.seen.push((*order, stride.time));
        }
        let latest = stride.placed.last().map_or(self.acted_on, |order| order.after);
        self.acted_on = if stride.dropped.is_empty() { latest } else { self.seen.len() };
        let over: BTreeSet<usize> = stride.seen.iter().chain(&stride.dropped).copied().collect();
        self.unseen.retain(|order| !over.contains(order));
        if over.iter().any(|order| matches!(self.request(*order), Some(FlowRequest::Sleep(_)))) {
            self.sleeps.retain(|(_, order)| !over.contains(order));
        }
        let drop = |order| {
            self.waiting.remove(order);
            self.running.remove(order)
        };
        stride.dropped.iter().filter_map(drop).collect()
    }

    /// If an error is among the results that have led to nothing yet, such as within a `join!`, they count as unseen again.
    pub(super) fn take_back_errors(&mut self) {
        let idle = self.seen.get(self.acted_on..).unwrap_or_default();
        if idle.iter().any(|(order, _)| matches!(self.results.get(order), Some(Err(_)))) {
            self.unseen.splice(0..0, self.seen.drain(self.acted_on..).map(|(order, _)| order));
            self.strides += 1;
        }
    }

    pub fn request(&self, order: usize) -> Option<&FlowRequest> {
        self.orders.get(order).map(|order| &order.request)
    }
}
