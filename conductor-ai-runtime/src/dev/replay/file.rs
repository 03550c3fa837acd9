//! A recording as it is stored. Whatever may be redacted is plain JSON, so that the mark can stand anywhere in it.

use conductor_ai::{Message, TokenUsage};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::request::{HOOK, MESSAGES, SETTINGS, TOOLS};
use super::wildcard::redact;
use crate::protocol::asked::remove;
use crate::versioned::Version;
use crate::{Error, RunResult};

/// The name of a step that waits for a person.
pub(super) const WAIT: &str = "wait";
/// The one key in the reply to a request that the provider has refused as too long.
pub(super) const TOO_LONG: &str = "too_long";
/// In the reply to a wait for approval: what was decided of single calls.
pub(super) const DECIDED: &str = "decisions";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct File {
    pub version: Version,
    pub agent: String,
    pub input: Value,
    pub steps: Vec<Step>,
    pub end: Value,
}

/// What [`File::input`] holds. A run's first record has it too, under the aliases.
#[derive(Serialize, Deserialize)]
pub(super) struct Input {
    #[serde(alias = "text")]
    pub prompt: String,
    #[serde(alias = "session", skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub state: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Message>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Value>,
}

/// A call to a model, or a wait.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Step {
    /// From 1.
    pub number: usize,
    pub agent: String,
    /// That of the workflow's step, or [`WAIT`].
    pub name: String,
    /// The number of the step whose request this one's goes on from, and then holds only what is new.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<usize>,
    /// Which of the model's fallbacks has replied, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<usize>,
    pub request: Value,
    pub reply: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<TokenUsage>,
    /// What the run was sent before its next turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signals: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inbox: Vec<Value>,
}

impl File {
    /// Finds what a hand or a merge has put out of order.
    pub fn checked(self) -> Result<Self, String> {
        for (number, step) in (1..).zip(&self.steps) {
            if step.number != number {
                return Err(format!("its step {number} has the number {}; number them from 1", step.number));
            }
            if step.after.is_some_and(|after| !(1..number).contains(&after)) {
                return Err(format!("`after` in its step {number} must be the number of an earlier step"));
            }
            if !step.request.is_object() || !step.reply.is_object() {
                return Err(format!("the request and the reply of its step {number} must be objects"));
            }
        }
        Ok(self)
    }

    pub fn redact(&mut self, pattern: &Regex) {
        let steps = self.steps.iter_mut().flat_map(|step| {
            [&mut step.request, &mut step.reply].into_iter().chain(&mut step.signals).chain(&mut step.inbox)
        });
        steps.chain([&mut self.input, &mut self.end]).for_each(|value| redact(value, pattern));
    }

    /// The request of `step`, with all that it takes over from earlier ones.
    pub fn whole_request(&self, step: &Step) -> Value {
        let line = std::iter::successors(Some(step), |step| self.steps.get(step.after? - 1));
        let line: Vec<&Value> = line.map(|step| &step.request).collect();
        let mut whole = step.request.clone();
        for key in [SETTINGS, TOOLS] {
            if let Some(latest) = line.iter().find_map(|request| request.get(key)) {
                whole[key] = latest.clone();
            }
        }
        if step.after.is_some() {
            let parts = line.iter().rev().filter_map(|request| request[MESSAGES].as_array());
            whole[MESSAGES] = parts.flatten().cloned().collect();
        }
        whole
    }
}

impl Step {
    /// Leaves out of its request what the step `number` has in its own, which is `earlier`.
    pub fn go_on_from(&mut self, number: usize, earlier: &Value) {
        let (Some(Value::Array(own)), Value::Array(known)) =
            (self.request.get_mut(MESSAGES), &earlier[MESSAGES])
        else {
            return;
        };
        if own.starts_with(known) {
            own.drain(..known.len());
            self.after = Some(number);
            let is_repeated = |key: &&str| self.request.get(*key) == earlier.get(*key);
            let repeated: Vec<&str> = [SETTINGS, TOOLS].into_iter().filter(is_repeated).collect();
            remove(&mut self.request, &repeated);
        }
    }

    pub fn hash_of_change(&self) -> &Value {
        &self.request[HOOK]
    }
}

/// How a run has ended. `None` for an error that is not its end.
pub(super) fn end_of(result: &Result<RunResult, Error>) -> Option<Value> {
    Some(match result {
        Ok(result) => json!({"answer": result.text()}),
        Err(error) => {
            let mut outcome = json!(error.outcome()?);
            remove(&mut outcome, &["version"]);
            json!({"outcome": outcome})
        }
    })
}
