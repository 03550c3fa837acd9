//! What a flow's function shares with whoever runs it: the orders that it places, and their results.

use std::collections::{BTreeMap, HashMap};
use std::task::{Context, Poll, Waker};

use conductor_ai::__runtime::FlowRequest;
use conductor_ai::FlowError;
use serde_json::Value;

use crate::host::Body;
use crate::journal::{Millis, Order};

/// Of a prompt, a question or arguments, in an error.
const MAX_SHOWN_CHARS: usize = 200;

pub(super) const NO_STEP: &str = "it awaits something that is no step of the flow, or uses the `Flow` inside a step; \
                                  put what touches the outside into `flow.step`, and nothing of the flow";

#[derive(Default)]
pub(super) struct Desk {
    /// Whether the function is being given a result. At any other time only the bodies of its steps may go on.
    pub is_striding: bool,
    /// Those of the bodies that were held back for that.
    pub held_back: Vec<Waker>,
    pub time: Millis,
    /// How many results it has been given.
    pub seen: usize,
    /// If it has been here before: the orders that it placed then, and has yet to place again.
    pub expected: Option<BTreeMap<usize, Order>>,
    /// The number of the next order that is new.
    pub next: usize,
    pub placed: Vec<Order>,
    pub dropped: Vec<usize>,
    /// The orders that it waits for.
    pub awaited: HashMap<usize, Slot>,
    pub bodies: HashMap<usize, Body>,
    patches: HashMap<String, bool>,
    /// The first order that the journal does not have at its place.
    pub stray: Option<Order>,
    pub problem: Option<String>,
}

#[derive(Default)]
pub(super) struct Slot {
    result: Option<Result<Value, FlowError>>,
    waker: Option<Waker>,
}

impl Desk {
    /// Gives its number, and the request as it was first made. `None` if the function must not go on.
    pub fn place(
        &mut self,
        branch: Vec<usize>,
        request: FlowRequest,
    ) -> Option<(usize, Option<FlowRequest>)> {
        let order = Order { after: self.seen, branch, request };
        if !self.is_striding {
            self.problem = Some(NO_STEP.to_owned());
            return None;
        }
        let Some(expected) = &mut self.expected else {
            self.placed.push(order);
            self.next += 1;
            return Some((self.next - 1, None));
        };
        // Those that were placed together may come in any order, as they do from a `select!`.
        let mut beside = expected.iter().filter(|(_, earlier)| earlier.branch == order.branch);
        let found = (beside.clone().find(|(_, earlier)| earlier.request == order.request))
            .or_else(|| beside.find(|(_, earlier)| stands_for(&earlier.request, &order.request)))
            .map(|(number, _)| *number);
        let found = found.and_then(|number| Some((number, Some(expected.remove(&number)?.request))));
        if found.is_none() {
            self.stray.get_or_insert(order);
        }
        found
    }

    pub fn patched(&mut self, name: &str) -> bool {
        let patch = FlowRequest::Patch(name.to_owned());
        if let Some(known) = self.patches.get(name) {
            return *known;
        }
        let is_taken =
            self.expected.as_ref().is_none_or(|all| all.values().any(|order| order.request == patch))
                && self.place(Vec::new(), patch).is_some();
        *self.patches.entry(name.to_owned()).or_insert(is_taken)
    }

    /// Gives whom to wake.
    pub fn deliver(&mut self, order: usize, result: Result<Value, FlowError>) -> Option<Waker> {
        let slot = self.awaited.get_mut(&order)?;
        slot.result = Some(result);
        slot.waker.take()
    }

    pub fn poll(&mut self, order: usize, context: &Context<'_>) -> Poll<Result<Value, FlowError>> {
        let Some(slot) = self.awaited.get_mut(&order) else { return Poll::Pending };
        let Some(result) = slot.result.take() else {
            slot.waker = Some(context.waker().clone());
            return Poll::Pending;
        };
        self.awaited.remove(&order);
        Poll::Ready(result)
    }

    pub fn release(&mut self, order: usize) {
        self.bodies.remove(&order);
        self.dropped.extend(self.awaited.remove(&order).map(|_| order));
    }

    /// The first that it has not placed again. A patch may be taken out once no run is without it.
    pub fn missed(&self) -> Option<(usize, &Order)> {
        let mut left = self.expected.iter().flatten().map(|(number, order)| (*number, order));
        left.find(|(_, order)| !matches!(order.request, FlowRequest::Patch(_)))
    }
}

/// Whether they differ only in what may change while a run is open.
fn stands_for(earlier: &FlowRequest, new: &FlowRequest) -> bool {
    match (earlier, new) {
        (FlowRequest::Sleep(_), FlowRequest::Sleep(_)) | (FlowRequest::Random(_), FlowRequest::Random(_)) => {
            true
        }
        (FlowRequest::Ask { question: earlier, .. }, FlowRequest::Ask { question: new, .. }) => {
            earlier == new
        }
        _ => false,
    }
}

/// The step with this `number`, as the journal and as the code have it. Their inputs are shown from where they differ.
pub(super) fn difference(number: usize, stored: Option<&Order>, new: Option<&Order>) -> String {
    let inputs = [stored, new].map(|order| match order.map(|order| &order.request) {
        Some(FlowRequest::Agent { prompt: text, .. } | FlowRequest::Ask { question: text, .. }) => {
            text.clone()
        }
        Some(FlowRequest::Call { arguments, .. }) => arguments.to_string(),
        _ => String::new(),
    });
    let common = inputs[0].chars().zip(inputs[1].chars()).take_while(|(one, other)| one == other).count();
    let skipped = common.saturating_sub(MAX_SHOWN_CHARS / 2);
    let [stored, new] = [(stored, &inputs[0]), (new, &inputs[1])].map(|(order, input)| {
        let shown: String = input.chars().skip(skipped).take(MAX_SHOWN_CHARS).collect();
        match order {
            Some(order) if shown.is_empty() => order.name(),
            Some(order) => {
                format!("{} with `{}{shown}`", order.name(), if skipped > 0 { "\u{2026}" } else { "" })
            }
            None => "no step there".to_owned(),
        }
    });
    format!(
        "its code no longer matches its journal at step {}: the journal has {stored}, and the code has {new}; \
         put the change behind `flow.patched`, or take it back. If there is none, the function is not deterministic, as with a `select!` that is not `biased`",
        number + 1
    )
}
