//! A call that the server makes.
//!
//! Its own retries cannot tell a lasting failure from a passing one. So the first attempt has none,
//! and a script decides whether a second step, which has them, is run.

use std::time::Duration;

use conductor_ai::__runtime::{AgentSpec, ModelSpec, ServerModel, model_chain};
use serde_json::{Value, json};

use super::{Conversation, ModelCall, Steps};
use crate::protocol::sealed::{NOTHING, literal};
use crate::protocol::step::Part;
use crate::workflow::expr::{Expr, StepRef};
use crate::workflow::script::script;
use crate::workflow::task::{Attempts, Code, Kind, Selector, Task};

/// The status of a step that has failed and is optional.
const HAS_FAILED: &str = "COMPLETED_WITH_ERRORS";
/// A step has not run yet, or only in an earlier turn.
const BEFORE_A_CALL: [&str; 3] = ["null", "COMPLETED", HAS_FAILED];
const DURING_A_CALL: [&str; 6] =
    ["SCHEDULED", "IN_PROGRESS", "FAILED", "FAILED_WITH_TERMINAL_ERROR", "TIMED_OUT", "CANCELED"];
/// Within one attempt, the server itself sends a request that fails four times, over this long.
const FAILING_ATTEMPT: Duration = Duration::from_secs(7);

pub(super) fn steps(agent: &AgentSpec, name: &StepRef, call: &ModelCall<'_>) -> Steps {
    let mut caller = Caller { agent, call, attempts: Vec::new() };
    let [first, recovery] = caller.try_model(name, 0);
    let attempt = |step: &StepRef| json!({"output": step.output(), "turn": step.at("iteration")});
    let said = json!({"attempts": caller.attempts.iter().map(attempt).collect::<Value>()});
    Steps { budget: None, first, recovery: Some(recovery), said }
}

struct Caller<'a> {
    agent: &'a AgentSpec,
    call: &'a ModelCall<'a>,
    /// Each step that calls a model, in the order in which they may run.
    attempts: Vec<StepRef>,
}

impl Caller<'_> {
    /// The first attempt with the model at `position`, and the switch with all that follows its failure.
    fn try_model(&mut self, name: &StepRef, position: usize) -> [Task; 2] {
        let chain = model_chain(self.call.model);
        let (model, is_last) = (&chain[position], position + 1 == chain.len());
        // The first attempt has lasted some seconds already.
        let retry_time =
            if is_last || model.has_own_retry_time() { model.retry_time() } else { Duration::ZERO };
        let first = self.attempt(name, position, Attempts::First);
        let repeated = Attempts::Repeated { retries: retries_within(retry_time), fails_run: is_last };
        let mut retry = self.attempt(&name.part(Part::Retry), position, repeated);

        let failure = name.part(Part::Failure);
        let sources = self.resend_messages(name, &failure, &mut retry);
        let judge = |lasting| {
            let script = script!("failure", json!({"isRetried": !retry_time.is_zero()}));
            let inputs = json!({"reason": name.at("reasonForIncompletion"), "sources": sources});
            when(failure.clone(), Selector::Script(script), inputs, "lasting", lasting)
        };
        let recovery = if is_last {
            let give_up = name.part(Part::GiveUp);
            let inputs = json!({"status": give_up.at("status")});
            vec![judge(vec![Task::new(give_up, Kind::Script(Code::Own(script!("give_up"))), inputs)]), retry]
        } else {
            let verdict = failure.selected_case();
            let inputs = json!({"failure": verdict, "retried": retry.name.at("status")});
            let next = self.try_model(&name.part(Part::Next), position + 1).into();
            vec![
                // A step inside this switch could not read its input.
                judge(Vec::new()),
                when(
                    name.part(Part::Again),
                    Selector::Value,
                    json!({"value": verdict}),
                    "passing",
                    vec![retry],
                ),
                when(name.part(Part::Gate), Selector::Script(script!("fall_back")), inputs, "true", next),
            ]
        };
        [
            first,
            when(
                name.part(Part::Recover),
                Selector::Value,
                json!({"value": name.at("status")}),
                HAS_FAILED,
                recovery,
            ),
        ]
    }

    /// Points `retry` at the tools and messages of the `first` attempt. Gives a table for the input of `holder`.
    ///
    /// The server condenses messages and fills in a pinned prompt only when a step begins, yet reads
    /// its inputs afresh for each of its own retries. So those take what the first attempt was sent.
    fn resend_messages(&self, first: &StepRef, holder: &StepRef, retry: &mut Task) -> Option<Value> {
        let Conversation::Rendered { messages: fresh, .. } = &self.call.conversation else { return None };
        let (sent, status) = (first.input("messages"), retry.name.at("status"));
        retry.inputs.insert("messages".to_owned(), json!(holder.input("sources").field(status).followed()));
        retry.inputs.entry("tools").and_modify(|tools| *tools = json!(first.input("tools")));
        let paths = |statuses: &'static [&str], messages: &Expr| {
            let path = messages.path().to_owned();
            statuses.iter().map(move |status| (*status, path.clone()))
        };
        Some(paths(&BEFORE_A_CALL, fresh).chain(paths(&DURING_A_CALL, &sent)).collect())
    }

    fn attempt(&mut self, name: &StepRef, position: usize, attempts: Attempts) -> Task {
        self.attempts.push(name.clone());
        let model = &model_chain(self.call.model)[position];
        let conversation = match &self.call.conversation {
            Conversation::Rendered { messages, variables, padding, tools } => {
                json!({"messages": messages, "promptVariables": variables, "instructions": padding, "tools": tools.get(position)})
            }
            Conversation::Question { instructions, text } => json!({"messages": [
                {"role": "system", "message": literal(json!(instructions))},
                {"role": "user", "message": text},
            ]}),
            Conversation::Sealed { .. } => Value::Null,
        };
        let kind = Kind::Model { model: model.name.clone(), timeout: self.agent.model_timeout(), attempts };
        Task::new(name.clone(), kind, self.settings(model))
            .with(conversation)
            // The server adds no history of its own to a call that continues a response. By the time
            // the call is made, this id has become null.
            .with(json!({"previousResponseId": NOTHING}))
    }

    fn settings(&self, model: &ModelSpec) -> Value {
        let (tuning, model) = (model.taken(&self.call.tuning), ServerModel::new(&model.name));
        let mut settings = literal(json!({
            "llmProvider": model.provider,
            "model": model.name,
            "maxTokens": self.call.max_tokens,
            "temperature": self.call.tuning.temperature,
            "thinkingTokenLimit": tuning.thinking_budget,
            "reasoningEffort": tuning.reasoning_effort,
            "reasoningSummary": tuning.reasoning_effort.map(|_| "auto"),
        }));
        // The server condenses for the context window that it knows by the name, which it reads before it fills in secrets.
        settings["model"] = json!(format!("{NOTHING}{}", settings["model"].as_str().unwrap_or_default()));
        settings
    }
}

/// A switch with one case.
fn when(name: StepRef, selector: Selector, inputs: Value, case: &str, tasks: Vec<Task>) -> Task {
    Task::new(
        name,
        Kind::Switch { selector, cases: vec![(case.to_owned(), tasks)], default: Vec::new() },
        inputs,
    )
}

/// How many attempts after the second it takes for failures to fill `time`.
fn retries_within(time: Duration) -> u32 {
    let (mut spent, mut retries) = (FAILING_ATTEMPT * 2 + Attempts::pause_before(0), 0);
    while spent < time {
        retries += 1;
        spent += Attempts::pause_before(retries) + FAILING_ATTEMPT;
    }
    retries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_fill_the_time_that_is_set() {
        assert_eq!([1, 16, 17, 40, 600].map(Duration::from_secs).map(retries_within), [0, 0, 1, 2, 12]);
    }
}
