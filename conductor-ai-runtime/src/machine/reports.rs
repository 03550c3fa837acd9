//! What follows when a host has done a step, or has failed to.

use conductor_ai::ToolResult;

use super::fold::answer_key;
use super::program::{Action, Judge};
use super::{Env, Facts, Run, View};
use crate::Outcome;
use crate::journal::{
    Awaited, Changes, End, Entry, Fact, Failure, Id, ModelUse, Order, Output, ROOT, Refusal, Reply, Task,
    Verdict,
};

/// Of one attempt.
pub(crate) type Report = Result<Output, Box<Failure>>;

impl Run {
    /// A report of a step that is no longer open changes nothing, so only the first counts.
    pub fn report(&mut self, step: Id, report: Report, env: Env<'_>) -> Vec<Entry> {
        let open = self.steps.get(&step).filter(|_| self.ending().is_none());
        let facts = open.and_then(|open| {
            let view = self.view(open.agent, env)?;
            Some(match report {
                Ok(output) => {
                    let sequel = view.sequel(&open.task, &output);
                    [view.says([Fact::Finished { step, output }]), sequel].concat()
                }
                Err(failure) => view.after_failure(step, &open.task, failure),
            })
        });
        self.record(facts.unwrap_or_default(), env.now)
    }
}

impl View<'_> {
    /// What an `output` settles by itself.
    fn sequel(self, task: &Task, output: &Output) -> Facts {
        match (task, output) {
            (Task::Judge(guardrail), Output::Judged(Verdict::Refused(reason), _)) => {
                self.after_refusal(guardrail, reason)
            }
            (Task::Instruct, Output::Text(made)) => {
                let parts = [made.as_deref().unwrap_or_default(), &self.program.instructions];
                let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
                self.says([Fact::Instructed(parts.join("\n\n"))])
            }
            (Task::Route, Output::Text(name)) => self.routed_to(name.clone()),
            (Task::Model(purpose), Output::Replied(reply)) => self.after_reply(purpose, reply),
            (_, Output::Delegated(done)) => match &done.ending {
                Ok(answer) => self.says([Fact::Answered(answer.clone())]),
                Err(end) => self.end(Some(end.clone())),
            },
            (_, Output::Flowed(stride)) => match &stride.ending {
                Some(Ok(answer)) => self.says([Fact::Answered(answer.clone())]),
                Some(Err(end)) => self.end(Some(end.clone())),
                None => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    fn after_reply(self, purpose: &ModelUse, Reply { reply, cut_off, .. }: &Reply) -> Facts {
        match (purpose, cut_off) {
            // One that has reached the token limit still serves, as far as it goes.
            (ModelUse::Summary { from, .. }, _) => {
                let summary = Some(reply.text.trim().to_owned()).filter(|summary| !summary.is_empty());
                let done = self.compaction(*from, summary);
                let is_shorter = done.summary.is_some() || done.tokens_after < done.tokens_before;
                self.says(is_shorter.then_some(Fact::Compacted(done)))
            }
            (ModelUse::Route, Some(reason)) => {
                self.end_as(Outcome::CutOff, super::team::router_cut_off(reason))
            }
            (_, Some(reason)) => self.end_as(Outcome::CutOff, reason),
            (ModelUse::Route, None) => self.routed_to(self.member_named_in(&reply.text)),
            (ModelUse::SumUp, None) => self.says([Fact::Answered(reply.text.clone())]),
            (ModelUse::Reply, None) => Vec::new(),
        }
    }

    fn after_refusal(self, name: &str, reason: &str) -> Facts {
        let (guardrail, reason) = (name.to_owned(), reason.to_owned());
        let refused = self.agent.refusals.get(&answer_key(name)).copied().unwrap_or(0);
        match self.guardrail(name).map(|found| (found.action, &found.judge)) {
            Some((Action::Ask, _)) => self.begin(Task::Wait(Awaited::Review { guardrail, reason })),
            Some((Action::Retry(limit), _)) if refused < limit => {
                let feedback = format!("That answer was refused. {reason}\nAnswer again.");
                self.says([Fact::AnswerRefused(Refusal { guardrail, reason, feedback })])
            }
            Some((_, Judge::AnswerType)) => {
                self.end_as(Outcome::InvalidAnswer { text: self.agent.text().to_owned() }, reason)
            }
            _ => self.end_as(Outcome::Refused { guardrail }, reason),
        }
    }

    /// A step that halts its run stays open, so that a retry does it again under the same key.
    fn after_failure(self, step: Id, task: &Task, failure: Box<Failure>) -> Facts {
        let end = |reason: &str| End {
            model_error: failure.model_error.clone(),
            ..End::new(Outcome::Failed, reason)
        };
        let sequel = match task {
            _ if failure.retry.is_some() => Vec::new(),
            Task::Call(call) if failure.is_fatal => {
                let tool = self.agent.call(*call).map_or("", |call| &call.call.name);
                vec![(ROOT, Fact::Halted(end(&format!("the tool `{tool}` failed: {}", failure.message))))]
            }
            Task::Step(order) if failure.is_fatal => {
                let name = self.agent.flow.orders.get(*order).map(Order::name).unwrap_or_default();
                vec![(ROOT, Fact::Halted(end(&format!("{name} failed: {}", failure.message))))]
            }
            Task::Call(_) | Task::Step(_) => {
                let is_for_caller = self.program.flow.is_some() && !self.agent.is_below_tool();
                let error = if is_for_caller { &failure.message } else { &failure.for_model };
                let output = Output::Returned(ToolResult::Error(error.clone()), Changes::default());
                self.says([Fact::Finished { step, output }])
            }
            _ if self.agent.is_below_tool() => self.cut_short(end(&failure.for_model)),
            _ => self.cut_short(end(&failure.message)),
        };
        [self.says([Fact::AttemptFailed { step, failure }]), sequel].concat()
    }
}
