//! A run as people read it: a tree of steps with their times, and a transcript of notes. It is a fold over the journal.
//!
//! It has all that is stored, also what guardrails have kept from the run's caller.

mod axis;
mod label;
mod note;
mod telling;

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::{TokenUsage, ToolResult};
use serde::Serialize;

pub(super) use self::axis::Axis;
use self::label::{Kind, Label, label_of};
pub(super) use self::note::{Note, Role, readable};
use super::listed::excerpt;
use crate::engine::Posted;
use crate::journal::{Bulletin, Entry, Fact, Failure, Id, Millis, Output, ROOT, Verdict, Writing};
use crate::machine::{Program, Run};

const DETAIL_CHARS: usize = 120;

/// An agent's part in the run, or a task. Its id is the index of the entry that has begun it.
#[derive(Clone, Serialize)]
pub(super) struct Step {
    pub id: Id,
    pub parent: Option<Id>,
    pub kind: Kind,
    pub name: String,
    /// One line, such as a call's arguments.
    pub detail: String,
    pub stage: Stage,
    /// These two count from the start of the run.
    pub began_ms: Millis,
    pub ended_ms: Option<Millis>,
    /// The same two on the [`Axis`].
    pub bar: (Millis, Option<Millis>),
    pub failed_attempts: u32,
    /// With that of the steps below it.
    pub usage: TokenUsage,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    Open,
    Done,
    /// Or it has refused something.
    Failed,
    /// By the end of its run or its agent.
    Interrupted,
}

/// What an open step has said so far.
#[derive(Clone, Default, Serialize)]
pub(super) struct Live {
    text: String,
    reasoning: String,
}

#[derive(Default)]
pub(super) struct Timeline {
    started: Millis,
    pub axis: Axis,
    steps: BTreeMap<Id, Step>,
    /// Those that a retry would take up again.
    unfinished: BTreeSet<Id>,
    /// By its agent and its index, the step of each call in an open turn.
    calls: BTreeMap<(Id, usize), Id>,
    writing: BTreeMap<Id, Writing>,
    live: BTreeMap<Id, Live>,
    /// These two have not been taken.
    changed: BTreeSet<Id>,
    notes: Vec<Note>,
}

impl Timeline {
    pub fn new(started: Millis) -> Self {
        Self { started, ..Self::default() }
    }

    /// Applies the `entry` to the `run`. An earlier release has kept no `program`.
    pub fn add(&mut self, run: &mut Run, program: Option<&Program>, entry: &Entry) {
        self.axis.move_to(entry.time.saturating_sub(self.started));
        let notes = telling::notes_of(run, entry);
        let step = self.change_steps(run, program, entry);
        let first = self.notes.len();
        self.notes.extend(notes.into_iter().map(|note| Note { step, time_ms: self.axis.time, ..note }));
        if let (Fact::Finished { output, .. }, Some(note), Some(step)) = (
            &entry.fact,
            self.notes[first..].iter_mut().find(|note| note.role != Role::Detail),
            self.steps.get(&step),
        ) {
            note.took_ms = Some(self.axis.time.saturating_sub(step.began_ms));
            note.usage = Some(usage_of(output)).filter(|usage| usage.total() > 0);
        }
        run.apply(entry);
        self.axis.look_at(run);
    }

    /// Takes in what the open steps of the `run` have said.
    pub fn hear(&mut self, run: &Run, bulletins: Vec<Posted>) {
        for Posted { step, after, bulletin } in bulletins {
            if run.halt.is_some() || run.steps.get(&step).is_none_or(|open| after < open.attempt_from) {
                continue;
            }
            let [text, reasoning] = match bulletin {
                Bulletin::Wrote { attempt, pieces } => {
                    let writing = self.writing.entry(step).or_default();
                    writing.add(&attempt, &pieces);
                    writing.written.clone()
                }
                Bulletin::Progress(_, text) => [text, String::new()],
                Bulletin::Queued(_) => continue,
            };
            self.live.insert(step, Live { text, reasoning });
        }
    }

    pub fn live(&self) -> &BTreeMap<Id, Live> {
        &self.live
    }

    /// The steps that have changed since the last call, and the notes that are new.
    pub fn take_news(&mut self) -> (Vec<Step>, Vec<Note>) {
        let changed = std::mem::take(&mut self.changed);
        (
            changed.iter().filter_map(|id| self.steps.get(id).cloned()).collect(),
            std::mem::take(&mut self.notes),
        )
    }

    /// Gives the step that the `entry` is about. The `run` is as it was before.
    fn change_steps(&mut self, run: &Run, program: Option<&Program>, entry: &Entry) -> Id {
        let (id, agent) = (run.length, entry.agent);
        let owner = run.agents.get(&agent);
        match &entry.fact {
            Fact::Opened(opening) => {
                let label = Label { call: opening.call, ..Label::new(Kind::Agent, &opening.name) };
                return self.begin(id, agent, label);
            }
            Fact::Began(task) => {
                let label = owner
                    .and_then(|owner| label_of(task, owner, program.and_then(|all| all.below(&owner.path))));
                return label.map_or(agent, |label| self.begin(id, agent, label));
            }
            Fact::AttemptFailed { step, failure } => return self.note_failure(*step, failure),
            Fact::Finished { step, output } => return self.finish(*step, output),
            Fact::Shown { step, .. } => return *step,
            Fact::CallSettled { call, .. } | Fact::MessagesTaken { call, .. } => {
                let step = self.calls.get(&(agent, *call)).copied();
                let step = step.unwrap_or_else(|| self.begin(id, agent, Label::of_call(owner, *call)));
                let has_failed = matches!(entry.fact, Fact::CallSettled { result: ToolResult::Error(_), .. });
                self.end(step, if has_failed { Stage::Failed } else { Stage::Done });
                return step;
            }
            Fact::Ended(Some(_)) => self.end_agent(agent, Stage::Failed),
            Fact::Ended(None) | Fact::Transferred(_) | Fact::Branched(_) => {
                self.end_agent(agent, Stage::Done)
            }
            Fact::Halted(_) => {
                for step in self.unfinished.clone() {
                    self.cut_short(step, if step == ROOT { Stage::Failed } else { Stage::Interrupted });
                }
            }
            Fact::Retried => {
                for step in self.unfinished.clone() {
                    self.set_stage(step, Stage::Open);
                }
            }
            fact if fact.ends_turn() => self.calls.retain(|(owner, _), _| *owner != agent),
            _ => {}
        }
        agent
    }

    fn begin(&mut self, id: Id, agent: Id, Label { kind, name, detail, call }: Label) -> Id {
        let step = Step {
            id,
            parent: (id != ROOT).then_some(agent),
            kind,
            name,
            detail: excerpt(&detail, DETAIL_CHARS),
            stage: Stage::Open,
            began_ms: if id == ROOT { 0 } else { self.axis.time },
            ended_ms: None,
            bar: (if id == ROOT { 0 } else { self.axis.place }, None),
            failed_attempts: 0,
            usage: TokenUsage::default(),
        };
        self.steps.insert(id, step);
        self.unfinished.insert(id);
        self.changed.insert(id);
        self.calls.extend(call.map(|call| ((agent, call), id)));
        id
    }

    fn note_failure(&mut self, id: Id, failure: &Failure) -> Id {
        self.change(id, |step| step.failed_attempts = step.failed_attempts.saturating_add(1));
        self.spend(id, failure.spent.as_ref().map(|(_, usage)| *usage).unwrap_or_default());
        self.forget_live(id);
        if failure.retry.is_none() {
            self.cut_short(id, Stage::Failed);
        }
        id
    }

    fn finish(&mut self, id: Id, output: &Output) -> Id {
        if let Output::Replied(reply) = output {
            self.change(id, |step| step.detail = excerpt(&reply.model, DETAIL_CHARS));
        }
        self.spend(id, usage_of(output));
        self.end(id, if is_bad(output) { Stage::Failed } else { Stage::Done });
        id
    }

    fn end_agent(&mut self, agent: Id, stage: Stage) {
        let below =
            self.unfinished.iter().filter(|step| self.upwards(**step).skip(1).any(|above| above == agent));
        for step in below.copied().collect::<Vec<_>>() {
            self.cut_short(step, Stage::Interrupted);
            self.unfinished.remove(&step);
        }
        self.end(agent, stage);
    }

    fn end(&mut self, id: Id, stage: Stage) {
        self.set_stage(id, stage);
        self.unfinished.remove(&id);
        self.forget_live(id);
    }

    /// One that has failed stays so.
    fn cut_short(&mut self, id: Id, stage: Stage) {
        if self.steps.get(&id).is_some_and(|step| step.stage == Stage::Open) {
            self.set_stage(id, stage);
        }
        self.forget_live(id);
    }

    fn set_stage(&mut self, id: Id, stage: Stage) {
        let end = (stage != Stage::Open).then_some(self.axis);
        self.change(id, |step| {
            (step.stage, step.ended_ms, step.bar.1) =
                (stage, end.map(|end| end.time), end.map(|end| end.place));
        });
    }

    fn forget_live(&mut self, id: Id) {
        self.writing.remove(&id);
        self.live.remove(&id);
    }

    fn spend(&mut self, id: Id, usage: TokenUsage) {
        for step in self.upwards(id).filter(|_| usage.total() > 0).collect::<Vec<_>>() {
            self.change(step, |step| step.usage += usage);
        }
    }

    /// The step, and then those above it. Their ids fall, so a damaged journal makes no circle.
    fn upwards(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(id), |id| self.steps.get(id)?.parent.filter(|parent| parent < id))
    }

    fn change(&mut self, id: Id, change: impl FnOnce(&mut Step)) {
        if let Some(step) = self.steps.get_mut(&id) {
            change(step);
            self.changed.insert(id);
        }
    }
}

fn usage_of(output: &Output) -> TokenUsage {
    match output {
        Output::Replied(reply) | Output::Judged(_, Some(reply)) => reply.usage,
        Output::Delegated(done) => done.usage.values().copied().sum(),
        _ => TokenUsage::default(),
    }
}

fn is_bad(output: &Output) -> bool {
    match output {
        Output::Returned(ToolResult::Error(_), _)
        | Output::Judged(Verdict::Refused(_), _)
        | Output::TooLong => true,
        Output::Replied(reply) => reply.cut_off.is_some(),
        Output::CallsChecked(checks) => checks.iter().any(|check| check.objection.is_some()),
        Output::ResultsChecked(checks) => checks.iter().any(|check| check.objection.is_some()),
        Output::Delegated(done) => done.ending.is_err(),
        _ => false,
    }
}
