//! The tree of steps, and which of them have changed.

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::TokenUsage;
use serde::Serialize;

use super::axis::Axis;
use super::label::{Kind, Label};
use crate::inspector::listed::excerpt;
use crate::journal::{Id, Millis};

const DETAIL_CHARS: usize = 120;

/// An agent's part in the run, or a task. Its id is the index of the entry that has begun it, if one has.
#[derive(Clone, Serialize)]
pub(in crate::inspector) struct Step {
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
pub(in crate::inspector) enum Stage {
    Open,
    Done,
    /// Or it has refused something.
    Failed,
    /// By the end of its run or its agent, or by a flow that has gone on without it.
    Interrupted,
}

#[derive(Default)]
pub(super) struct Steps {
    /// In the order in which they began.
    all: Vec<Step>,
    /// By its id, the index of each.
    places: BTreeMap<Id, usize>,
    pub open: BTreeSet<Id>,
    /// By their index.
    changed: BTreeSet<usize>,
}

impl Steps {
    pub fn get(&self, id: Id) -> Option<&Step> {
        self.all.get(*self.places.get(&id)?)
    }

    /// The first has no parent, and begins with its run.
    pub fn begin(&mut self, id: Id, parent: Id, label: Label, now: Axis) {
        let parent = self.get(parent).map(|parent| parent.id);
        let now = if self.all.is_empty() { Axis::default() } else { now };
        self.places.insert(id, self.all.len());
        self.changed.insert(self.all.len());
        self.open.insert(id);
        self.all.push(Step {
            id,
            parent,
            kind: label.kind,
            name: label.name,
            detail: excerpt(&label.detail, DETAIL_CHARS),
            stage: Stage::Open,
            began_ms: now.time,
            ended_ms: None,
            bar: (now.place, None),
            failed_attempts: 0,
            usage: TokenUsage::default(),
        });
    }

    pub fn set_stage(&mut self, id: Id, stage: Stage, now: Axis) {
        let end = (stage != Stage::Open).then_some(now);
        self.change(id, |step| {
            (step.stage, step.ended_ms, step.bar.1) =
                (stage, end.map(|end| end.time), end.map(|end| end.place));
        });
        if stage == Stage::Open && self.places.contains_key(&id) {
            self.open.insert(id);
        } else {
            self.open.remove(&id);
        }
    }

    pub fn set_detail(&mut self, id: Id, detail: &str) {
        self.change(id, |step| step.detail = excerpt(detail, DETAIL_CHARS));
    }

    pub fn count_failure(&mut self, id: Id) {
        self.change(id, |step| step.failed_attempts = step.failed_attempts.saturating_add(1));
    }

    /// Adds it to the step and to all above it.
    pub fn spend(&mut self, id: Id, usage: TokenUsage) {
        let mut next = (usage.total() > 0).then_some(id);
        while let Some(id) = next {
            self.change(id, |step| step.usage += usage);
            next = self.get(id).and_then(|step| step.parent);
        }
    }

    /// Those that have changed since the last call. Each comes after its parent.
    pub fn take_changed(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.changed).into_iter().map(|place| self.all[place].clone()).collect()
    }

    fn change(&mut self, id: Id, change: impl FnOnce(&mut Step)) {
        if let Some(place) = self.places.get(&id) {
            change(&mut self.all[*place]);
            self.changed.insert(*place);
        }
    }
}
