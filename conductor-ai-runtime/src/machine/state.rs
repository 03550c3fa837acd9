//! Where a run stands.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use conductor_ai::{Message, ModelError, ModelReply, ToolCall, ToolResult};
use serde_json::{Map, Value};

use super::{FlowRun, Link, Program};
use crate::journal::{
    Changes, Discovered, End, Failure, Id, Millis, ModelUse, Objection, Opening, Question, ROOT, Refusal,
    Retry, Task, Transfer,
};
use crate::protocol::record::Entry;
use crate::protocol::usage::Used;

#[derive(Default)]
pub(crate) struct Run {
    /// How many entries it is the fold of.
    pub length: usize,
    pub agents: BTreeMap<Id, AgentRun>,
    /// Those that have not ended, and are below none that has.
    pub(super) open: BTreeSet<Id>,
    /// Those that have begun and not finished.
    pub steps: BTreeMap<Id, Step>,
    /// The messages that no call has taken.
    pub inbox: VecDeque<Value>,
    pub is_paused: bool,
    pub(super) is_stopping: bool,
    /// What has cut it short, until a retry.
    pub halt: Option<End>,
    /// If it only holds the beginning of a branch: all the messages of that.
    pub branched: Option<Vec<Message>>,
    /// The time of its latest entry.
    pub changed: Millis,
    /// How far a test has put the clock of its flows forward.
    pub(super) skipped: Millis,
}

/// Agents that were open, and their steps.
pub(super) type Closed = (Vec<Id>, Vec<(Id, Step)>);

pub(crate) struct Step {
    pub agent: Id,
    pub task: Task,
    /// When it began, or the run was last retried.
    pub since: Millis,
    pub failures: u32,
    /// Its latest failure, and when the next attempt is due.
    pub(super) failure: Option<(Box<Failure>, Millis)>,
    /// How many entries the run had when this attempt could begin.
    pub attempt_from: usize,
}

impl Step {
    /// Whether readers may be shown what it writes.
    pub fn speaks(&self) -> bool {
        matches!(self.task, Task::Model(ModelUse::Reply | ModelUse::SumUp))
    }

    pub(super) fn retry(&self) -> Option<&Retry> {
        self.failure.as_ref()?.0.retry.as_ref()
    }

    /// Why a model has failed it, which is asked next, and after what pause.
    pub fn failed_model_call(&self) -> Option<(&ModelError, &str, Duration)> {
        let (error, retry) = (self.failure.as_ref()?.0.model_error.as_ref()?, self.retry()?);
        Some((error, retry.model.as_deref()?, Duration::from_millis(retry.pause)))
    }
}

/// One agent's part in a run.
#[expect(clippy::struct_excessive_bools, reason = "none depends on another")]
pub(crate) struct AgentRun {
    pub opening: Opening,
    pub parent: Option<Id>,
    /// From the topmost agent to this one.
    pub path: Vec<Link>,
    /// When its time began to run.
    pub(super) since: Millis,
    pub phase: Phase,
    /// How far the text of this phase has come.
    pub(super) checks: Checks,
    /// Without the changes of an open turn.
    pub state: Map<String, Value>,
    /// All that has been said, up to the open turn.
    pub said: Vec<Entry>,
    /// How much of that was said in the run that this one is a fork of.
    pub(super) inherited: usize,
    /// What the model has of that, if it has been compacted.
    pub(super) compacted: Option<Vec<Entry>>,
    pub(super) pressure: Pressure,
    pub(super) is_instructed: bool,
    pub discovered: Option<Vec<Discovered>>,
    /// Those that have ended.
    pub(super) turns: u32,
    /// In how many turns each guardrail has refused.
    pub(super) refusals: BTreeMap<String, u32>,
    /// Those that its model has not been shown.
    pub signals: VecDeque<String>,
    /// The conditions that have been tested since the latest turn.
    pub(super) held: BTreeMap<Question, bool>,
    /// With those below it, and with estimates.
    pub used: Used,
    /// The same, as the providers have reported it.
    pub reported: Used,
    pub team: TeamRun,
    pub flow: FlowRun,
    /// Whether it only stands for one call of the flow above it.
    pub is_call: bool,
    /// What a flow has become since the run began, and how much of the path leads to that flow.
    pub(super) revised: Option<(Arc<Program>, usize)>,
    /// If its flow has gone on without it: itself, and all that was open below it.
    pub(super) set_aside: Option<Closed>,
    pub(super) open_steps: usize,
    /// Whether it has said a result whose middle is left out.
    pub(super) has_long_result: bool,
    /// Whether a person has reviewed its answer.
    pub(super) is_reviewed: bool,
    /// What readers were shown of the reply that the end of the run has cut short.
    pub(super) cut_short: String,
}

pub(crate) enum Phase {
    /// Its hooks and guardrails are looking at this prompt.
    Prompt(String),
    /// Between two turns.
    Working,
    Turn(Turn),
    /// The same as for the prompt.
    Answer(String),
    Answered(String),
    Transferred(Transfer),
    /// With the turn that it has ended in.
    Unanswered(End, Option<Turn>),
}

#[derive(Default)]
pub(super) struct Checks {
    pub is_hooked: bool,
    /// How many guardrails it has passed.
    pub passed: usize,
}

/// What is known of the conversation's size.
#[derive(Default)]
pub(super) struct Pressure {
    /// Of the latest request, as the provider has counted them.
    pub tokens: u64,
    /// The provider has refused this turn's request.
    pub is_too_long: bool,
    pub is_compacted: bool,
}

pub(crate) struct Turn {
    /// With the calls as the model made them.
    pub reply: ModelReply,
    pub calls: Vec<Call>,
    pub(super) refusal: Option<Refusal>,
    /// Whether a person, or a deadline, has decided on its calls.
    pub(super) is_decided: bool,
    pub(super) notes: Vec<String>,
}

#[expect(clippy::struct_field_names, reason = "it is a call with how far it has come")]
pub(crate) struct Call {
    /// With the arguments that it will run with.
    pub call: ToolCall,
    pub(super) is_decoded: bool,
    /// The model's arguments could not be read, so it has none.
    pub(super) is_garbled: bool,
    pub(super) stage: Stage,
    pub(super) concern: Option<String>,
    pub(super) needs_approval: bool,
    pub(super) objection: Option<Objection>,
    pub(super) changes: Changes,
}

pub(super) enum Stage {
    Unchecked,
    Ready,
    Running,
    /// It has a result, and has not run.
    Withheld(ToolResult),
    Returned(ToolResult),
    /// Hooks and guardrails have seen its result.
    Checked(ToolResult),
}

/// What an agent that is a team keeps beside the rest.
#[derive(Default)]
pub(crate) struct TeamRun {
    /// Each member that has been asked, with how much the team had `said` by then.
    pub members: Vec<(Id, usize)>,
    /// How many of them it has heard.
    pub heard: usize,
    /// The lines after the prompt.
    pub(super) transcript: Vec<String>,
    pub(super) pick: Pick,
    pub(super) plan: Option<Vec<Vec<ToolCall>>>,
    pub(super) plan_failure: Option<String>,
}

#[derive(Default)]
pub(super) enum Pick {
    #[default]
    Open,
    Speaker(String),
    Done,
}

impl Run {
    pub fn root(&self) -> Option<&AgentRun> {
        self.agents.get(&ROOT)
    }

    pub fn is_open(&self, agent: Id) -> bool {
        self.open.contains(&agent) && self.ending().is_none()
    }

    /// The run that it waits for, or was waiting for when it ended.
    pub fn behind(&self) -> Option<&str> {
        self.root()?.opening.behind.as_deref()
    }

    /// Its answer, or why it has none, once it is over.
    pub fn ending(&self) -> Option<Result<&str, &End>> {
        self.halt.as_ref().map(Err).or_else(|| self.root()?.ending())
    }

    /// With all that finished calls have changed, also those of members that the end of the run has cut short.
    pub fn latest_state(&self) -> Map<String, Value> {
        self.state_of(ROOT)
    }

    fn state_of(&self, id: Id) -> Map<String, Value> {
        let Some(agent) = self.agents.get(&id) else { return Map::new() };
        let mut state = agent.latest_state();
        for (member, _) in
            agent.team.members.iter().skip(agent.team.heard).take_while(|_| agent.flow.strides == 0)
        {
            Changes::between(&agent.state, &self.state_of(*member)).apply(&mut state);
        }
        let open_below = self.open.range(id..).filter(|below| self.agents[*below].parent == Some(id));
        for changes in open_below.filter_map(|below| self.shared_changes(*below)) {
            changes.apply(&mut state);
        }
        state
    }

    /// If the agent shares the state of a caller or a flow, what it has changed of that.
    pub(super) fn shared_changes(&self, id: Id) -> Option<Changes> {
        let agent = self.agents.get(&id).filter(|agent| agent.opening.shares_state)?;
        Some(Changes::between(&agent.opening.state, &self.state_of(id)))
    }

    pub fn waits(&self) -> impl Iterator<Item = (Id, &Step)> {
        let is_open = self.ending().is_none();
        let steps = self.steps.iter().map(|(id, step)| (*id, step));
        steps.filter(move |(_, step)| is_open && matches!(step.task, Task::Wait(_)))
    }

    /// The steps that are a host's to do, each with the time at which it may begin.
    pub fn work(&self) -> impl Iterator<Item = (Id, Millis)> {
        let is_held = self.ending().is_some() || self.is_paused;
        let steps =
            self.steps.iter().filter(move |(_, step)| !is_held && !matches!(step.task, Task::Wait(_)));
        steps.map(|(id, step)| (*id, step.failure.as_ref().map_or(0, |(_, due)| *due)))
    }
}

impl AgentRun {
    /// Its own, within that of the `run`.
    pub fn program<'a>(&'a self, run: &'a Program) -> Option<&'a Program> {
        match &self.revised {
            Some((flow, depth)) => flow.below(self.path.get(*depth..)?),
            None => run.below(&self.path),
        }
    }

    pub fn name(&self) -> &str {
        &self.opening.name
    }

    /// A member that has transferred has an empty answer.
    pub fn ending(&self) -> Option<Result<&str, &End>> {
        match &self.phase {
            Phase::Answered(text) => Some(Ok(text)),
            Phase::Transferred(_) => Some(Ok("")),
            Phase::Unanswered(end, _) => Some(Err(end)),
            _ => None,
        }
    }

    /// The one that is open, or that its end has cut short.
    pub fn turn(&self) -> Option<&Turn> {
        match &self.phase {
            Phase::Turn(turn) | Phase::Unanswered(_, Some(turn)) => Some(turn),
            _ => None,
        }
    }

    pub fn call(&self, index: usize) -> Option<&Call> {
        self.turn()?.calls.get(index)
    }

    /// What hooks and guardrails are looking at.
    pub fn text(&self) -> &str {
        match &self.phase {
            Phase::Prompt(text) | Phase::Answer(text) => text,
            Phase::Turn(turn) => &turn.reply.text,
            _ => "",
        }
    }

    /// As its model has it.
    pub fn conversation(&self) -> &[Entry] {
        self.compacted.as_ref().unwrap_or(&self.said)
    }

    /// As hooks and guardrails have left it.
    pub fn prompt(&self) -> &str {
        let own = self.said.iter().find(|said| !said.seeded && matches!(said.message, Message::User { .. }));
        own.and_then(|said| said.message.text()).unwrap_or_default()
    }

    /// With the changes of the open turn's calls, as far as they have come.
    pub fn latest_state(&self) -> Map<String, Value> {
        self.state_after(self.turn().iter().flat_map(|turn| &turn.calls))
    }

    pub(super) fn state_after<'a>(&self, calls: impl Iterator<Item = &'a Call>) -> Map<String, Value> {
        let mut state = self.state.clone();
        calls.for_each(|call| call.changes.apply(&mut state));
        state
    }

    pub(super) fn is_below_tool(&self) -> bool {
        self.path.iter().any(|link| matches!(link, Link::Tool(_)))
    }
}

impl Call {
    pub fn result(&self) -> Option<&ToolResult> {
        match &self.stage {
            Stage::Withheld(result) | Stage::Returned(result) | Stage::Checked(result) => Some(result),
            _ => None,
        }
    }

    /// Whether it has been set running, or has had its result without a check stopping it.
    pub fn has_begun(&self) -> bool {
        matches!(self.stage, Stage::Running | Stage::Returned(_))
    }

    pub(super) fn is_to_run(&self) -> bool {
        matches!(self.stage, Stage::Unchecked | Stage::Ready)
    }
}
