//! The waits of a journal.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::decision::Ballot;
use super::wait::Recipient;
use crate::engine::{Engine, Journal};
use crate::journal::{Answer, Awaited, Id, Task};
use crate::machine::{Mail, fitted};
use crate::protocol::limits::MAX_REPLY_BYTES;
use crate::protocol::waits::ShownCall;
use crate::{Error, Result, Wait, WaitKind};

struct Waiter {
    engine: Engine,
    /// A later run may have the same id.
    nonce: Option<String>,
    step: Id,
    /// That of the answer to a flow's question.
    schema: Option<Value>,
}

impl Recipient for Waiter {
    fn take<'a>(&'a self, wait: &'a Wait, answer: Answer) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let unfit =
                |problem| Error::invalid(format!("{wait} is still open: {problem}")).of_run(&wait.run);
            let answer = match &self.schema {
                Some(schema) => fitted(schema, answer).map_err(unfit)?,
                None => answer,
            };
            if self.nonce.is_some() && self.engine.row(&wait.run).await?.nonce != self.nonce {
                return Ok(false);
            }
            Ok(self.engine.send(&wait.run, Mail::Answer(self.step, answer)).await?.is_ok())
        })
    }
}

pub(super) fn waits_of(engine: &Engine, journal: &Journal) -> Vec<Wait> {
    journal.run.waits().filter_map(|(step, _)| wait_at(engine, journal, step)).collect()
}

/// `None` unless that `step` is open, and is a wait.
pub(crate) fn wait_at(engine: &Engine, journal: &Journal, step: Id) -> Option<Wait> {
    let open = journal.run.steps.get(&step)?;
    let (Task::Wait(awaited), agent) = (&open.task, journal.run.agents.get(&open.agent)?) else {
        return None;
    };
    let (call_at, mut ballot) = (|index: usize| Some(agent.call(index)?.call.clone()), Ballot::default());
    let mut schema = None;
    let kind = match awaited {
        Awaited::Approval(calls) => {
            let described = calls.iter().map(|shown| {
                let (index, always, asks) = (shown.call, shown.always, shown.for_arguments);
                Some(ShownCall { call: call_at(index)?, index, always, asks, review: shown.concern.clone() })
            });
            let (shown, pending): (Vec<ShownCall>, _);
            shown = described.collect::<Option<_>>()?;
            (ballot, pending) = Ballot::of(&shown, MAX_REPLY_BYTES.try_into().ok());
            let concerns = shown.iter().filter_map(|shown| shown.review.clone()).collect();
            WaitKind::Approval {
                calls: shown.into_iter().map(|shown| shown.call).collect(),
                concerns,
                pending,
            }
        }
        Awaited::Review { guardrail, reason } => WaitKind::Review {
            guardrail: guardrail.clone(),
            reason: reason.clone(),
            content: agent.text().to_owned(),
        },
        Awaited::Question(index) => {
            let call = call_at(*index)?;
            WaitKind::Question {
                question: call.arguments["question"].as_str().unwrap_or_default().to_owned(),
                call,
            }
        }
        Awaited::Message(index) => WaitKind::Message { tool: call_at(*index)?.name },
        Awaited::Input(order) => {
            let (question, of_answer) = agent.question(*order)?;
            schema = Some(of_answer.clone());
            WaitKind::Question {
                question: question.to_owned(),
                call: journal.run.question_as_call(open.agent, *order)?,
            }
        }
        Awaited::Mail(_) => WaitKind::Message { tool: "message".to_owned() },
        Awaited::Selection(names) => WaitKind::Selection {
            agents: names.clone(),
            transcript: journal.run.transcript(open.agent, journal.env()),
        },
    };
    let recipient =
        Arc::new(Waiter { engine: engine.clone(), nonce: journal.row.nonce.clone(), step, schema });
    let (run, id) = (journal.row.id.clone(), format!("{}-{step}", journal.row.unique()));
    Some(Wait { recipient: Some(recipient), run, id, agent: agent.name().to_owned(), kind, ballot })
}
