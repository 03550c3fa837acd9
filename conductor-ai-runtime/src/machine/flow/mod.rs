//! Flows. A host runs the function, which places orders. The machine carries them out, and keeps their results in the
//! order in which they came.

mod fold;

use conductor_ai::__runtime::{FlowRequest, conform_to};
use conductor_ai::{ToolCall, ToolResult};
use serde_json::{Value, json};

use super::{AgentRun, Env, Facts, Run, View, text};
use crate::Outcome;
use crate::journal::{Answer, Awaited, End, Entry, Fact, Id, Millis, Opening, ROOT, Task};
use crate::protocol::limits::DENIED;

impl Run {
    /// That of its flows, at the time `now`.
    pub fn clock(&self, now: Millis) -> Millis {
        now.saturating_add(self.skipped)
    }

    /// If that `order` of the `flow` is a question: the call of a human tool that it stands for.
    pub fn question_as_call(&self, flow: Id, order: usize) -> Option<ToolCall> {
        let (question, schema) = self.agents.get(&flow)?.question(order)?;
        Some(ToolCall::new(
            format!("ask_{flow}_{order}"),
            "ask",
            json!({"question": question, "schema": schema}),
        ))
    }

    /// For a `flow` whose function has returned an error that a retry may undo. That asks again for what was `unfit`.
    pub fn fail_flow(&mut self, flow: Id, end: End, unfit: Option<usize>, env: Env<'_>) -> Vec<Entry> {
        let Some(view) = self.view(flow, env) else { return Vec::new() };
        let spoilt = view.says(unfit.map(|order| Fact::Settled { order, result: Err(end.clone()) }));
        self.record([spoilt, view.cut_short(end)].concat(), env.now)
    }

    /// If it only sleeps, puts its clock forward to the end of the first sleep.
    pub fn skip_idle_time(&mut self, env: Env<'_>) -> Vec<Entry> {
        let is_idle = self.steps.is_empty() && self.ending().is_none();
        let waking =
            self.open.iter().filter(|_| is_idle).filter_map(|id| self.view(*id, env)?.waking()).min();
        let skip = waking.map(|time| (ROOT, Fact::Skipped(time.saturating_sub(env.now))));
        self.record(skip.into_iter().collect(), env.now)
    }
}

impl AgentRun {
    /// If that `order` of a flow is a closure.
    pub fn step_name(&self, order: usize) -> Option<&str> {
        if let FlowRequest::Step(name) = self.flow.request(order)? { Some(name) } else { None }
    }

    /// The question of a flow's `order`, and the schema of its answer.
    pub fn question(&self, order: usize) -> Option<(&str, &Value)> {
        let FlowRequest::Ask { question, schema } = self.flow.request(order)? else { return None };
        Some((question, schema))
    }
}

/// The `answer` to such a question as it is stored, or why it does not fit.
pub(crate) fn fitted(schema: &Value, answer: Answer) -> Result<Answer, String> {
    match (answer, schema["type"] == "boolean") {
        (Answer::Responded(given), _) => conform_to(schema, given).map(Answer::Responded),
        (Answer::Approved(_), false) => {
            Err("it asks for a value, so it takes `respond` or `reject`".to_owned())
        }
        (answer, _) => Ok(answer),
    }
}

impl View<'_> {
    /// When its first sleep ends, unless its function is to go on anyway.
    pub(super) fn waking(self) -> Option<Millis> {
        let time =
            self.agent.flow.next_waking().filter(|_| !self.agent.flow.is_due && !self.run.is_paused)?;
        Some(time.saturating_sub(self.run.skipped))
    }

    pub(super) fn next_in_flow(self) -> Option<Facts> {
        let flow = &self.agent.flow;
        let has_news = flow.strides == 0 || !flow.unseen.is_empty();
        if !flow.is_due && (has_news || self.waking().is_some_and(|time| time <= self.env.now)) {
            return Some(self.begin(Task::Flow));
        }
        if self.is_stopping() {
            let is_wait = |id| self.run.steps.get(id).is_some_and(|step| matches!(step.task, Task::Wait(_)));
            return (!flow.is_due && flow.running.values().all(is_wait))
                .then(|| self.end_as(Outcome::Stopped, ""));
        }
        let is_sequential = |order: &usize| match flow.request(*order) {
            Some(FlowRequest::Call { name, .. }) => {
                self.program.tool(name).is_some_and(|tool| tool.is_sequential)
            }
            _ => false,
        };
        let is_taken = std::cell::LazyCell::new(|| flow.running.keys().any(is_sequential));
        self.carry_out(*flow.waiting.iter().find(|order| !(is_sequential(order) && *is_taken))?)
    }

    fn carry_out(self, order: usize) -> Option<Facts> {
        let opening = |name: &str| Opening {
            name: name.to_owned(),
            order: Some(order),
            session: self.agent.opening.session.clone(),
            ..Opening::default()
        };
        Some(match self.agent.flow.request(order)? {
            FlowRequest::Agent { name, prompt } => {
                let (prompt, media) = (prompt.clone(), self.agent.opening.media.clone());
                self.says([Fact::Opened(Box::new(Opening { prompt, media, ..opening(name) }))])
            }
            FlowRequest::Call { name, arguments } => {
                let (id, opening) = (self.run.length, Box::new(opening(self.agent.name())));
                let call = ToolCall::new(format!("call_{id}"), name, arguments.clone());
                vec![(self.id, Fact::Opened(opening)), (id, Fact::Proposed(vec![call]))]
            }
            FlowRequest::Step(_) => self.begin(Task::Step(order)),
            FlowRequest::Ask { .. } => self.begin(Task::Wait(Awaited::Input(order))),
            FlowRequest::Message => self.begin(Task::Wait(Awaited::Mail(order))),
            FlowRequest::Sleep(_) | FlowRequest::Random(_) | FlowRequest::Patch(_) => return None,
        })
    }

    /// For one that stands for a flow's call, whose turn is over.
    pub(super) fn end_of_call(self) -> Facts {
        match self.agent.result_as_call() {
            Some(ToolResult::Error(error)) if error.starts_with(DENIED) => {
                self.end_as(Outcome::Rejected, error)
            }
            _ => self.end(None),
        }
    }

    /// For a flow's question, or its wait for a message.
    pub(super) fn after_input(self, order: usize, answer: &Answer) -> Facts {
        let schema = self.agent.question(order).map(|(_, schema)| schema);
        let is_yes_or_no = schema.is_some_and(|schema| schema["type"] == "boolean");
        let result = match answer {
            Answer::Delivered => return Vec::new(),
            Answer::Responded(message) if schema.is_none() => Ok(text::as_message(message.clone())),
            Answer::Responded(response) => Ok(response.clone()),
            Answer::Expired => Err(End::new(Outcome::TimedOut, text::UNANSWERED)),
            Answer::Rejected(reason) if !is_yes_or_no => Err(End::new(Outcome::Rejected, reason)),
            answer => Ok(matches!(answer, Answer::Approved(_)).into()),
        };
        self.says([Fact::Settled { order, result }])
    }
}
