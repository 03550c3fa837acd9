//! How facts change a flow.

use std::sync::Arc;

use conductor_ai::__runtime::FlowRequest;
use conductor_ai::{Message, ToolResult};
use serde::Deserialize;
use serde_json::Value;

use crate::Outcome;
use crate::journal::{Answer, Awaited, End, Id, Millis, Output, Stride, Task};
use crate::machine::{AgentRun, Program, Run, Settlement};

impl Run {
    /// For the `task` of the `flow`, which has finished.
    pub(in crate::machine) fn finish_in_flow(&mut self, flow: Id, task: &Task, output: &Output) {
        match (task, output) {
            (Task::Flow, Output::Flowed(stride)) => self.take_stride(flow, stride),
            (Task::Step(order), Output::Returned(result, changes)) => {
                self.change(flow, |flow| changes.apply(&mut flow.state));
                self.settle_order(flow, *order, settlement_of(result));
            }
            (Task::Wait(Awaited::Mail(order)), Output::Answered(Answer::Delivered)) => {
                let message = self.inbox.pop_front().unwrap_or_default();
                self.settle_order(flow, *order, Ok(message));
            }
            _ => {}
        }
    }

    fn take_stride(&mut self, id: Id, stride: &Stride) {
        let Some(agent) = self.agents.get_mut(&id) else { return };
        if let Some(program) = stride.program.as_ref().and_then(|program| Program::deserialize(program).ok())
        {
            agent.revised = Some((Arc::new(program), agent.path.len()));
        }
        // A message that has come just too late for a wait is there for the next.
        for order in stride
            .dropped
            .iter()
            .rev()
            .filter(|order| agent.flow.request(**order) == Some(&FlowRequest::Message))
        {
            if let Some(Ok(message)) = agent.flow.results.get(order) {
                self.inbox.push_front(message.clone());
            }
        }
        agent.flow.is_due = false;
        for abandoned in agent.flow.take(stride) {
            self.remove_step(abandoned);
            self.set_aside(abandoned);
        }
    }

    pub(in crate::machine) fn settle_order(&mut self, flow: Id, order: usize, result: Settlement) {
        let running = self.agents.get(&flow).and_then(|flow| flow.flow.running.get(&order)).copied();
        if let Some(agent) = running {
            self.set_aside(agent);
        }
        self.change(flow, |flow| flow.flow.settle(order, result));
    }

    /// Closes an agent that has not ended, and keeps what is needed to open it again.
    fn set_aside(&mut self, id: Id) {
        if self.open.contains(&id) {
            self.hand_up_changes(id);
            let closed = self.close(id);
            self.change(id, |agent| agent.set_aside = Some(closed));
        }
    }

    /// For an agent that has ended, and is closed.
    pub(in crate::machine) fn report_to_flow(&mut self, id: Id) {
        let Some(agent) = self.agents.get(&id) else { return };
        if let (Some(flow), Some(order), Some(ending)) = (agent.parent, agent.opening.order, agent.ending()) {
            let result = match (ending, agent.result_as_call()) {
                (Err(end), _) => Err(end.clone()),
                (_, Some(result)) => settlement_of(result),
                (Ok(answer), None) => Ok(Value::from(answer)),
            };
            self.settle_order(flow, order, result);
        }
    }

    /// A retry undoes the errors that have led to no further order. The one that has ended a flow is among them.
    pub(in crate::machine) fn reopen_failed_orders(&mut self, halted_for: Millis) {
        let mut next = 0;
        while let Some(id) = self.open.range(next..).next().copied() {
            next = id + 1;
            self.change(id, |agent| {
                // Or a timeout would have passed before its step was tried again.
                agent.flow.put_off_sleeps(halted_for);
                agent.flow.take_back_errors();
            });
            let flow = &self.agents[&id].flow;
            let failed = flow
                .unseen
                .iter()
                .filter_map(|order| Some((*order, flow.results.get(order)?.as_ref().err()?)));
            let failed: Vec<(usize, bool)> =
                failed.map(|(order, end)| (order, end.outcome == Outcome::Failed)).collect();
            for (order, has_failed) in failed {
                let agent = self.agent_set_aside(id, order);
                if has_failed || agent.is_some() {
                    self.reopen(id, order, agent);
                }
            }
        }
    }

    /// The one that was cut short in the middle of that `order`.
    pub fn agent_set_aside(&self, flow: Id, order: usize) -> Option<Id> {
        let members = self.agents.get(&flow)?.team.members.iter().rev();
        let (id, agent) = members
            .map(|(id, _)| (*id, &self.agents[id]))
            .find(|(_, agent)| agent.opening.order == Some(order))?;
        agent.set_aside.is_some().then_some(id)
    }

    fn reopen(&mut self, flow: Id, order: usize, agent: Option<Id>) {
        if let Some((agents, steps)) = agent.and_then(|id| self.agents.get_mut(&id)?.set_aside.take()) {
            self.open.extend(agents);
            self.steps.extend(steps);
        }
        self.change(flow, |AgentRun { flow, .. }| {
            flow.unseen.retain(|own| *own != order);
            flow.results.remove(&order);
            flow.waiting.insert(order);
            if let Some(agent) = agent {
                flow.begin(order, agent);
            }
        });
    }
}

impl AgentRun {
    /// If it stands for a flow's call, and that is over.
    pub(in crate::machine) fn result_as_call(&self) -> Option<&ToolResult> {
        self.said.iter().filter(|_| self.is_call).find_map(|said| match &said.message {
            Message::Tool { result, .. } => Some(result),
            _ => None,
        })
    }
}

fn settlement_of(result: &ToolResult) -> Settlement {
    match result {
        ToolResult::Value(value) => Ok(value.clone()),
        ToolResult::Error(error) => Err(End::new(Outcome::Failed, error)),
    }
}
