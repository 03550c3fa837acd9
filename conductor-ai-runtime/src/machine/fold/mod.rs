//! What each fact does to a run. Nothing here decides, or asks the program, so a stored run always folds to the same state.
//!
//! A fact that does not fit the state changes nothing.

mod agent;
mod turn;

use std::collections::BTreeSet;

use conductor_ai::__runtime::FlowRequest;
use conductor_ai::{TokenUsage, ToolResult};
use serde_json::json;

use super::state::{Closed, Stage};
use super::{AgentRun, Call, Link, Phase, Run, Step};
use crate::journal::{Awaited, Changes, Entry, Fact, Failure, Id, Millis, Opening, Output, Task};

/// What the refusals of an answer are counted under.
pub(super) fn answer_key(guardrail: &str) -> String {
    format!("answer/{guardrail}")
}

impl Run {
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut run = Self::default();
        for entry in entries {
            run.apply(entry);
        }
        run
    }

    pub fn apply(&mut self, Entry { time, agent, fact }: &Entry) {
        let (id, time, agent) = (self.length, *time, *agent);
        let since_last = time.saturating_sub(self.changed);
        (self.length, self.changed) = (id + 1, time);
        match fact {
            Fact::Opened(opening) => self.open(id, agent, opening, time),
            Fact::Began(task) => self.begin(id, agent, task, time),
            Fact::AttemptFailed { step, failure } => self.note_failure(*step, failure, time),
            Fact::Finished { step, output } => self.finish(*step, output),
            Fact::MessagesTaken { call, count } => {
                let has_waited =
                    self.agents.get(&agent).and_then(|agent| agent.call(*call)).is_some_and(Call::has_begun);
                self.change_upwards(agent, |agent| agent.used.tool_calls += u64::from(!has_waited));
                let messages: Vec<_> = self.inbox.drain(..self.inbox.len().min(*count)).collect();
                let result = ToolResult::Value(json!({"messages": messages}));
                self.change(agent, |agent| agent.settle(*call, result));
            }
            Fact::Heard { members, lines } => self.hear(agent, members, lines),
            Fact::Halted(end) => self.halt = Some(end.clone()),
            Fact::Shown { written: [text, _], .. } => {
                self.change(agent, |agent| agent.cut_short.clone_from(text))
            }
            Fact::Branched(all) => {
                let history = || {
                    self.root().iter().flat_map(|root| &root.said).map(|said| said.message.clone()).collect()
                };
                self.branched = Some(all.clone().unwrap_or_else(history));
                self.change(agent, |agent| agent.enter(Phase::Answered(String::new())));
            }
            Fact::Settled { order, result } => self.settle_order(agent, *order, result.clone()),
            Fact::Skipped(time) => self.skipped = self.skipped.saturating_add(*time),
            Fact::Retried => self.revive(time, since_last),
            Fact::MessageSent(message) => self.inbox.push_back(message.clone()),
            Fact::StopAsked => self.is_stopping = true,
            Fact::Paused => self.is_paused = true,
            Fact::Resumed => self.is_paused = false,
            _ => self.change(agent, |agent| agent.apply(fact)),
        }
        if matches!(fact, Fact::Ended(_) | Fact::Transferred(_) | Fact::Branched(_)) {
            self.hand_up_changes(agent);
            self.close(agent);
            self.report_to_flow(agent);
        }
    }

    pub(super) fn hand_up_changes(&mut self, id: Id) {
        let Some((changes, agent)) = self.shared_changes(id).zip(self.agents.get(&id)) else { return };
        let (call, Some(parent)) = (agent.opening.call, agent.parent) else { return };
        self.change(parent, |parent| match call.and_then(|index| parent.call_mut(index)) {
            Some(call) => call.changes = changes,
            None => changes.apply(&mut parent.state),
        });
    }

    pub(super) fn change(&mut self, id: Id, change: impl FnOnce(&mut AgentRun)) {
        if let Some(agent) = self.agents.get_mut(&id) {
            change(agent);
        }
    }

    /// Changes the agent and all above it.
    fn change_upwards(&mut self, id: Id, change: impl Fn(&mut AgentRun)) {
        let mut next = Some(id);
        while let Some(agent) = next.and_then(|id| self.agents.get_mut(&id)) {
            change(agent);
            next = agent.parent;
        }
    }

    fn open(&mut self, id: Id, above: Id, opening: &Opening, time: Millis) {
        let mut agent = AgentRun::new(opening.clone(), time);
        if let Some(parent) = self.agents.get_mut(&above) {
            let link = if let Some(call) = opening.call.and_then(|call| parent.call_mut(call)) {
                call.stage = Stage::Running;
                Link::Tool(call.call.name.clone())
            } else {
                parent.team.members.push((id, parent.said.len()));
                Link::Member(opening.name.clone())
            };
            if let Some(order) = opening.order {
                parent.flow.begin(order, id);
                agent.is_call = matches!(parent.flow.request(order), Some(FlowRequest::Call { .. }));
                agent.discovered = parent.discovered.as_ref().filter(|_| agent.is_call).cloned();
                (agent.opening.shares_state, agent.opening.state) = (true, parent.state.clone());
                agent.state.clone_from(&parent.state);
            }
            let path = parent.path.iter().cloned().chain((!agent.is_call).then_some(link));
            (agent.parent, agent.path, agent.revised) = (Some(above), path.collect(), parent.revised.clone());
        }
        if opening.call.is_some() {
            self.change_upwards(above, |agent| agent.used.tool_calls += 1);
        }
        self.agents.insert(id, agent);
        self.open.insert(id);
    }

    /// With all that is open below it.
    pub(super) fn close(&mut self, id: Id) -> Closed {
        let mut closed = BTreeSet::from([id]);
        for below in self.open.range(id..) {
            if self.agents[below].parent.is_some_and(|parent| closed.contains(&parent)) {
                closed.insert(*below);
            }
        }
        let open = self.steps.range(id..).filter(|(_, step)| closed.contains(&step.agent));
        let steps: Vec<Id> = open.map(|(step, _)| *step).collect();
        closed.retain(|agent| self.open.remove(agent));
        (
            closed.into_iter().collect(),
            steps.iter().filter_map(|step| self.steps.remove_entry(step)).collect(),
        )
    }

    fn begin(&mut self, id: Id, agent: Id, task: &Task, since: Millis) {
        if let Task::Call(index) | Task::Wait(Awaited::Question(index) | Awaited::Message(index)) = task {
            self.change(agent, |agent| agent.set_stage(*index, Stage::Running));
            self.change_upwards(agent, |agent| agent.used.tool_calls += 1);
        }
        self.change(agent, |agent| {
            agent.open_steps += 1;
            agent.flow.is_due |= matches!(task, Task::Flow);
            if let Task::Step(order) | Task::Wait(Awaited::Input(order) | Awaited::Mail(order)) = task {
                agent.flow.begin(*order, id);
            }
        });
        self.steps.insert(
            id,
            Step { agent, task: task.clone(), since, failures: 0, failure: None, attempt_from: id },
        );
    }

    pub(super) fn remove_step(&mut self, id: Id) -> Option<Step> {
        let step = self.steps.remove(&id)?;
        self.change(step.agent, |agent| agent.open_steps -= 1);
        Some(step)
    }

    fn note_failure(&mut self, step: Id, failure: &Failure, time: Millis) {
        let Some(step) = self.steps.get_mut(&step) else { return };
        (step.failures, step.attempt_from) = (step.failures.saturating_add(1), self.length);
        step.failure =
            failure.retry.as_ref().map(|retry| (Box::new(failure.clone()), time.saturating_add(retry.pause)));
        let agent = step.agent;
        if let Some((model, usage)) = failure.spent.as_ref().filter(|(_, usage)| usage.total() > 0) {
            self.spend(agent, model, *usage, None);
        }
    }

    fn spend(&mut self, agent: Id, model: &str, usage: TokenUsage, estimate: Option<TokenUsage>) {
        self.change_upwards(agent, |agent| {
            *agent.reported.tokens.entry(model.to_owned()).or_default() += usage;
            *agent.used.tokens.entry(model.to_owned()).or_default() += estimate.unwrap_or(usage);
        });
    }

    fn finish(&mut self, step: Id, output: &Output) {
        let Some(Step { agent, task, .. }) = self.remove_step(step) else { return };
        if let Output::Replied(reply) | Output::Judged(_, Some(reply)) = output {
            self.spend(agent, &reply.model, reply.usage, reply.estimate);
        }
        if let Output::Delegated(done) = output {
            done.usage.iter().for_each(|(model, usage)| self.spend(agent, model, *usage, None));
        }
        self.change(agent, |agent| agent.finish(&task, output));
        self.finish_in_flow(agent, &task, output);
    }

    fn hear(&mut self, team: Id, members: &[Id], lines: &[String]) {
        let Some(before) = self.agents.get(&team).map(|team| &team.state) else { return };
        let left = members.iter().filter_map(|member| self.agents.get(member));
        let changes: Vec<_> = left.map(|member| Changes::between(before, &member.state)).collect();
        self.change(team, |team| {
            for changes in &changes {
                changes.apply(&mut team.state);
            }
            team.team.heard += members.len();
            team.team.transcript.extend_from_slice(lines);
            if !members.is_empty() {
                (team.team.pick, team.held) = Default::default();
            }
        });
    }

    /// Its attempts and its time begin afresh.
    fn revive(&mut self, time: Millis, halted_for: Millis) {
        (self.halt, self.is_paused) = (None, false);
        self.reopen_failed_orders(halted_for);
        self.agents.values_mut().for_each(|agent| (agent.since, agent.cut_short) = (time, String::new()));
        for step in self.steps.values_mut() {
            (step.since, step.failures, step.failure, step.attempt_from) = (time, 0, None, self.length);
        }
    }
}
