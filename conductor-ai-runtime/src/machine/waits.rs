//! What follows the answer to a wait, or its deadline.

use std::collections::BTreeMap;

use conductor_ai::ToolResult;
use serde_json::{Value, json};

use super::program::{Kind, OnDeadline};
use super::text::{UNANSWERED, as_message};
use super::{Env, Facts, Run, Step, View};
use crate::Outcome;
use crate::journal::{Answer, Awaited, Fact, Id, Millis, Output, ShownCall, Task};
use crate::protocol::limits::DENIED;

/// Of changed arguments, in what the model is told.
const MAX_TOLD_CHARS: usize = 2000;

impl Run {
    /// Ends the first wait that has a message to take, or whose time is up.
    pub(super) fn end_of_wait(&self, env: Env<'_>) -> Option<Facts> {
        self.waits().find_map(|(id, step)| {
            let view = self.view(step.agent, env)?;
            let answer = match step.task {
                Task::Wait(Awaited::Message(_) | Awaited::Mail(_)) if !self.inbox.is_empty() => {
                    Answer::Delivered
                }
                _ if view.deadline_of(step)? <= env.now => Answer::Expired,
                _ => return None,
            };
            Some(view.answer(id, step, answer))
        })
    }
}

impl View<'_> {
    pub(super) fn deadline_of(self, wait: &Step) -> Option<Millis> {
        Some(wait.since.saturating_add(self.program.wait_deadline?.0))
    }

    pub(super) fn answer(self, id: Id, step: &Step, answer: Answer) -> Facts {
        let Task::Wait(awaited) = &step.task else { return Vec::new() };
        let on_deadline = self.program.wait_deadline.map(|(_, action)| action);
        let sequel = match (awaited, &answer) {
            (_, Answer::Expired)
                if on_deadline == Some(OnDeadline::End) || matches!(awaited, Awaited::Selection(_)) =>
            {
                self.end_as(Outcome::TimedOut, "nobody has answered a wait by its deadline")
            }
            (Awaited::Approval(_) | Awaited::Review { .. }, Answer::Expired)
                if on_deadline == Some(OnDeadline::Approve) =>
            {
                Vec::new()
            }
            (Awaited::Input(order) | Awaited::Mail(order), answer) => self.after_input(*order, answer),
            (Awaited::Approval(calls), answer) => self.after_approval(calls, answer),
            (Awaited::Review { guardrail, reason }, answer) => self.after_review(guardrail, reason, answer),
            (Awaited::Question(call) | Awaited::Message(call), Answer::Expired) => {
                self.settle(*call, ToolResult::Error(UNANSWERED.to_owned()))
            }
            (Awaited::Question(call), answer) => self.after_question(*call, answer),
            (Awaited::Message(call), answer) => self.after_message(*call, answer),
            (Awaited::Selection(_), Answer::Responded(Value::String(name))) => {
                self.says([Fact::Picked { speaker: Some(name.clone()), note: None }])
            }
            (Awaited::Selection(_), _) => Vec::new(),
        };
        [self.says([Fact::Finished { step: id, output: Output::Answered(answer) }]), sequel].concat()
    }

    fn settle(self, call: usize, result: ToolResult) -> Facts {
        self.says([Fact::CallSettled { call, result }])
    }

    /// Anything but a clear yes runs nothing.
    fn after_approval(self, calls: &[ShownCall], answer: &Answer) -> Facts {
        match answer {
            Answer::Approved(comment) => self.commented(comment),
            Answer::Decided { denials, arguments } => self.decided(denials, arguments),
            Answer::Expired => {
                let pending = calls.iter().filter(|shown| shown.is_pending());
                self.decided(
                    &pending.map(|shown| (shown.call, UNANSWERED.to_owned())).collect(),
                    &BTreeMap::new(),
                )
            }
            Answer::Rejected(reason) => self.end_as(Outcome::Rejected, reason),
            Answer::Responded(_) | Answer::Delivered => self.end_as(Outcome::Rejected, ""),
        }
    }

    fn commented(self, comment: &str) -> Facts {
        let note = Fact::Noted(format!("The calls were approved, with this comment: {comment}"));
        self.says((!comment.is_empty()).then_some(note))
    }

    fn decided(self, denials: &BTreeMap<usize, String>, arguments: &BTreeMap<usize, Value>) -> Facts {
        let denied = denials.iter().map(|(call, reason)| Fact::CallSettled {
            call: *call,
            result: ToolResult::Error(format!("{DENIED} {reason}").trim().to_owned()),
        });
        let changed =
            arguments.iter().map(|(call, new)| Fact::CallChanged { call: *call, arguments: new.clone() });
        let told = |(call, new): (&usize, &Value)| {
            let (call, text) = (&self.agent.call(*call)?.call, new.to_string());
            let shown: String = text.chars().take(MAX_TOLD_CHARS).collect();
            let rest = if shown.len() < text.len() { "..." } else { "" };
            Some(format!(
                "The arguments of the call {} to `{}` were changed to {shown}{rest}",
                call.id, call.name
            ))
        };
        let comment = arguments.iter().filter_map(told).collect::<Vec<_>>().join("\n");
        [self.says(denied.chain(changed)), self.commented(&comment)].concat()
    }

    fn after_review(self, guardrail: &str, concern: &str, answer: &Answer) -> Facts {
        let reason = match answer {
            Answer::Approved(_) | Answer::Responded(Value::String(_)) => return Vec::new(),
            Answer::Expired => format!("{concern} {UNANSWERED}"),
            Answer::Rejected(reason) if !reason.is_empty() => reason.clone(),
            _ => concern.to_owned(),
        };
        self.end_as(Outcome::Refused { guardrail: guardrail.to_owned() }, reason)
    }

    fn after_question(self, call: usize, answer: &Answer) -> Facts {
        let result = match answer {
            // A plan or a flow has no model that would read a no, and would go on to its next step.
            Answer::Rejected(reason) if self.program.runs_plans() || self.agent.is_call => {
                return self.end_as(Outcome::Rejected, reason);
            }
            Answer::Rejected(reason) => json!({"approved": false, "reason": reason}),
            Answer::Approved(reason) => json!({"approved": true, "reason": reason}),
            Answer::Responded(response) => response.clone(),
            _ => Value::Null,
        };
        self.settle(call, ToolResult::Value(result))
    }

    fn after_message(self, call: usize, answer: &Answer) -> Facts {
        if let Answer::Responded(message) = answer {
            return self.settle(call, ToolResult::Value(json!({"messages": [as_message(message.clone())]})));
        }
        let batch = match self.agent.call(call).and_then(|call| self.tool_of(call)).map(|tool| &tool.kind) {
            Some(Kind::Messages { batch, .. }) => *batch,
            _ => 1,
        };
        self.says([Fact::MessagesTaken { call, count: self.run.inbox.len().min(batch) }])
    }
}
