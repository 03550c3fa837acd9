//! A decision for each call of a turn.

use conductor_ai::__runtime::{MAX_ARGUMENT_DEPTH, is_too_deep};
use conductor_ai::ToolCall;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::limits::stored_size;
use crate::protocol::sealed::seal;
use crate::protocol::waits::{CallDecision, ShownCall};

const MAX_DENIAL_BYTES: usize = 8000;

/// What is to become of one call, for [`Wait::decide`](crate::Wait::decide).
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Decision {
    denial: Option<String>,
    arguments: Option<Value>,
}

/// A call that needs a decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PendingCall {
    /// With the arguments that it will run with.
    pub call: ToolCall,
    /// Why it does.
    pub reason: ApprovalReason,
}

/// Why a call needs a decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApprovalReason {
    /// Its tool has `approval_required`.
    Always,
    /// Its tool's `approval_when` says so.
    Arguments,
    /// A guardrail asks, which counts before the other two.
    #[non_exhaustive]
    Guardrail {
        /// What it has against the call.
        concern: String,
    },
}

/// What a wait for approval knows of its calls, in the order in which it shows them.
#[derive(Clone, Default)]
pub(super) struct Ballot {
    /// The index of each in its turn, and whether it needs a decision.
    places: Vec<(usize, bool)>,
    room: Option<isize>,
}

impl Decision {
    /// The call runs.
    pub fn approve() -> Self {
        Self { denial: None, arguments: None }
    }

    /// It does not, and the model reads this reason as its error.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self { denial: Some(reason.into()), arguments: None }
    }

    /// It runs with these arguments in place of all the model's, which is told so.
    ///
    /// They are decoded, and pass `on_tool_start` and the tool's guardrails again. Nobody is asked a second time.
    pub fn approve_with(arguments: impl Into<Value>) -> Self {
        Self { denial: None, arguments: Some(arguments.into()) }
    }

    fn problem(&self) -> Option<String> {
        match (&self.denial, &self.arguments) {
            (Some(denial), _) if denial.len() > MAX_DENIAL_BYTES => {
                Some(format!("has a reason of over {MAX_DENIAL_BYTES} bytes; shorten it"))
            }
            (_, Some(arguments)) if !arguments.is_object() || is_too_deep(arguments, MAX_ARGUMENT_DEPTH) => {
                Some(format!("needs a JSON object of up to {MAX_ARGUMENT_DEPTH} levels as its arguments"))
            }
            _ => None,
        }
    }
}

impl Ballot {
    /// Also gives the calls that need a decision. If the workflow does not say, all do.
    pub fn of(shown: &[ShownCall], room: Option<isize>) -> (Self, Vec<PendingCall>) {
        let reason = |shown: &ShownCall| match &shown.review {
            Some(concern) => Some(ApprovalReason::Guardrail { concern: concern.clone() }),
            None if shown.asks => Some(ApprovalReason::Arguments),
            None => (shown.always || room.is_none()).then_some(ApprovalReason::Always),
        };
        let places = shown.iter().map(|shown| (shown.index, reason(shown).is_some())).collect();
        let pending =
            |shown: &ShownCall| Some(PendingCall { call: shown.call.clone(), reason: reason(shown)? });
        (Self { places, room }, shown.iter().filter_map(pending).collect())
    }

    /// The decisions that are more than a yes, or what is wrong with those that are `given`.
    pub fn fill(
        &self,
        calls: &[ToolCall],
        given: Vec<(String, Decision)>,
    ) -> Result<Vec<CallDecision>, String> {
        let mut open: Vec<_> = calls.iter().zip(self.places.iter().copied()).collect();
        // A model may give two calls one id. Their decisions then go to those that need one, in their order.
        open.sort_by_key(|(_, (_, is_pending))| !is_pending);
        let (mut decisions, mut old_bytes, mut new_bytes) = (Vec::new(), 0_usize, 0);
        for (id, decision) in given {
            let Some(place) = open.iter().position(|(call, _)| call.id == id) else {
                let ids: Vec<&str> = calls.iter().map(|call| &*call.id).collect();
                return Err(if ids.contains(&&*id) {
                    format!("the call {id:?} has two decisions; keep one")
                } else {
                    format!("it has no call {id:?}; its calls are {ids:?}")
                });
            };
            if let Some(problem) = decision.problem() {
                return Err(format!("the call {id:?} {problem}"));
            }
            let (call, (index, _)) = open.remove(place);
            if let Some(arguments) = &decision.arguments {
                old_bytes += stored_size(&seal(&call.arguments));
                new_bytes += stored_size(&seal(arguments));
            }
            if decision != Decision::approve() {
                decisions.push(CallDecision {
                    index,
                    denial: decision.denial,
                    arguments: decision.arguments,
                });
            }
        }
        match (open.iter().find(|(_, (_, is_pending))| *is_pending), self.room) {
            (Some((call, _)), _) => {
                Err(format!("the call {:?} to `{}` needs a decision too", call.id, call.name))
            }
            (_, None) if !decisions.is_empty() => {
                Err("an older release has deployed its agent, so it takes only `approve` or `reject`"
                    .to_owned())
            }
            (_, Some(room)) if new_bytes > old_bytes.saturating_add_signed(room) => Err(format!(
                "the new arguments take {new_bytes} bytes, and the turn has room for {}",
                old_bytes.saturating_add_signed(room)
            )),
            _ => Ok(decisions),
        }
    }
}
