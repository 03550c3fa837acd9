//! A run as people read it: a tree of steps with their times, and a transcript of notes. It is a fold over the journal.
//!
//! It has all that is stored, also what guardrails have kept from the run's caller.

mod axis;
mod label;
mod note;
mod steps;
mod telling;

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::{TokenUsage, ToolResult};
use serde::Serialize;

pub(super) use self::axis::Axis;
use self::label::{Label, label_of};
pub(super) use self::note::{Note, Role, readable};
use self::steps::Steps;
pub(super) use self::steps::{Stage, Step};
use crate::engine::Posted;
use crate::journal::{Bulletin, Entry, Fact, Failure, Id, Millis, Output, ROOT, Stride, Verdict, Writing};
use crate::machine::{Program, Run};

/// A flow's sleep has no entry of its own, so those are numbered from here.
const FIRST_SLEEP: Id = 1_000_000_000;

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
    steps: Steps,
    /// By its agent and its index, the step of each call in an open turn.
    calls: BTreeMap<(Id, usize), Id>,
    /// By its flow and its order, the step of each sleep that is not over.
    sleeps: BTreeMap<(Id, usize), Id>,
    sleep_count: usize,
    writing: BTreeMap<Id, Writing>,
    live: BTreeMap<Id, Live>,
    /// Those that have not been taken.
    notes: Vec<Note>,
}

impl Timeline {
    pub fn new(started: Millis) -> Self {
        Self { started, ..Self::default() }
    }

    /// Applies the `entry` to the `run`. An earlier release has kept no `program`.
    pub fn add(&mut self, run: &mut Run, program: Option<&Program>, entry: &Entry) {
        self.axis.move_to(entry.time.saturating_sub(self.started));
        let (mut notes, time_ms) = (telling::notes_of(run, entry), self.axis.time);
        let own = self.change_steps(run, program, entry).and_then(|id| self.steps.get(id));
        if let (Fact::Finished { output, .. }, Some(step)) = (&entry.fact, own)
            && let Some(note) = notes.iter_mut().find(|note| note.role != Role::Detail)
        {
            note.took_ms = Some(time_ms.saturating_sub(step.began_ms));
            note.usage = Some(usage_of(output)).filter(|usage| usage.total() > 0);
        }
        let step = own.map_or_else(|| row_of(run, entry.agent), |step| step.id);
        self.notes.extend(notes.into_iter().map(|note| Note { step, time_ms, ..note }));
        run.apply(entry);
        self.follow_run(run, &entry.fact);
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
        (self.steps.take_changed(), std::mem::take(&mut self.notes))
    }

    /// Gives the step that the `entry` is about, unless that is its agent. The `run` is as it was before.
    fn change_steps(&mut self, run: &Run, program: Option<&Program>, entry: &Entry) -> Option<Id> {
        let (agent, owner) = (entry.agent, run.agents.get(&entry.agent));
        match &entry.fact {
            Fact::Opened(opening) => return Some(self.begin(run, agent, Label::of_agent(opening, owner)?)),
            Fact::Began(task) => {
                let own = program.and_then(|all| owner?.program(all));
                return Some(self.begin(run, agent, label_of(task, owner?, own)?));
            }
            Fact::AttemptFailed { step, failure } => return Some(self.note_failure(*step, failure)),
            Fact::Finished { output: Output::Flowed(stride), .. } => {
                self.follow_sleeps(agent, owner?.flow.orders.len(), stride)
            }
            Fact::Finished { step, output } => return Some(self.finish(*step, output)),
            Fact::Shown { step, .. } => return Some(*step),
            Fact::CallSettled { call, .. } | Fact::MessagesTaken { call, .. } => {
                let step = self.calls.get(&(agent, *call)).copied();
                let step = step.unwrap_or_else(|| self.begin(run, agent, Label::of_call(owner, *call)));
                let has_failed = matches!(entry.fact, Fact::CallSettled { result: ToolResult::Error(_), .. });
                self.end(step, if has_failed { Stage::Failed } else { Stage::Done });
                return Some(step);
            }
            Fact::Settled { order, result: Err(_) } => {
                let is_at_work = |id: &Id| {
                    run.agents
                        .get(id)
                        .is_some_and(|own| (own.parent, own.opening.order) == (Some(agent), Some(*order)))
                };
                let step = self.steps.open.iter().copied().find(is_at_work)?;
                self.end(step, Stage::Failed);
                return Some(step);
            }
            Fact::Ended(Some(_)) => self.end(agent, Stage::Failed),
            Fact::Halted(_) => self.end(ROOT, Stage::Failed),
            Fact::Ended(None) | Fact::Transferred(_) | Fact::Branched(_) => self.end(agent, Stage::Done),
            fact if fact.ends_turn() => self.calls.retain(|(owner, _), _| *owner != agent),
            _ => {}
        }
        None
    }

    /// Interrupts or opens again what the `fact` has, though it does not name it. The `run` has that fact.
    fn follow_run(&mut self, run: &Run, fact: &Fact) {
        let may_change = match fact {
            Fact::Finished { output: Output::Flowed(stride), .. } => !stride.dropped.is_empty(),
            Fact::Ended(_)
            | Fact::Transferred(_)
            | Fact::Halted(_)
            | Fact::Settled { .. }
            | Fact::Retried => true,
            _ => false,
        };
        if !may_change {
            return;
        }
        let sleeps = self.sleeps.iter().filter(|((flow, _), _)| run.is_open(*flow)).map(|(_, step)| *step);
        let tasks = run.steps.keys().copied().filter(|_| run.ending().is_none());
        let at_work: BTreeSet<Id> = sleeps.chain(tasks).collect();
        if matches!(fact, Fact::Retried) {
            for step in run.agents.keys().copied().filter(|agent| run.is_open(*agent)).chain(at_work) {
                self.steps.set_stage(step, Stage::Open, self.axis);
            }
            return;
        }
        let over = self.steps.open.difference(&at_work).filter(|step| !run.is_open(**step));
        for step in over.copied().collect::<Vec<_>>() {
            self.end(step, Stage::Interrupted);
        }
    }

    /// The orders of the `stride` are numbered from `first`.
    fn follow_sleeps(&mut self, flow: Id, first: usize, stride: &Stride) {
        for (order, placed) in (first..).zip(&stride.placed) {
            if let Some(label) = Label::of_sleep(placed) {
                let id = FIRST_SLEEP + self.sleep_count;
                self.sleep_count += 1;
                self.steps.begin(id, flow, label, self.axis);
                self.sleeps.insert((flow, order), id);
            }
        }
        for (orders, stage) in [(&stride.seen, Stage::Done), (&stride.dropped, Stage::Interrupted)] {
            for order in orders {
                if let Some(step) = self.sleeps.remove(&(flow, *order)) {
                    self.end(step, stage);
                }
            }
        }
    }

    /// For the entry that the `run` is about to get.
    fn begin(&mut self, run: &Run, agent: Id, label: Label) -> Id {
        self.calls.extend(label.call.map(|call| ((agent, call), run.length)));
        self.steps.begin(run.length, row_of(run, agent), label, self.axis);
        run.length
    }

    fn note_failure(&mut self, id: Id, failure: &Failure) -> Id {
        self.steps.count_failure(id);
        self.steps.spend(id, failure.spent.as_ref().map(|(_, usage)| *usage).unwrap_or_default());
        self.forget_live(id);
        if failure.retry.is_none() {
            self.end(id, Stage::Failed);
        }
        id
    }

    fn finish(&mut self, id: Id, output: &Output) -> Id {
        if let Output::Replied(reply) = output {
            self.steps.set_detail(id, &reply.model);
        }
        self.steps.spend(id, usage_of(output));
        self.end(id, if is_bad(output) { Stage::Failed } else { Stage::Done });
        id
    }

    fn end(&mut self, id: Id, stage: Stage) {
        self.steps.set_stage(id, stage, self.axis);
        self.forget_live(id);
    }

    fn forget_live(&mut self, id: Id) {
        self.writing.remove(&id);
        self.live.remove(&id);
    }
}

/// An agent that only stands for a flow's call has no step, and its own are that flow's.
fn row_of(run: &Run, agent: Id) -> Id {
    run.agents.get(&agent).filter(|own| own.is_call).and_then(|own| own.parent).unwrap_or(agent)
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
