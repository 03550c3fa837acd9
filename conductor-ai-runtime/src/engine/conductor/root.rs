//! The execution that stands for a run, as it was when it was read.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::client::{LOST_STEP, Record, TaskRecord, TaskStatus, TaskUpdate, WorkflowStatus, whole_seconds};
use crate::journal::{Millis, now};
use crate::workflow::root::{OWN_OUTPUT, SHIFT};

/// How the reason for an end of ours goes on, before its number of pages.
const SIGNATURE: &str = " [conductor-ai, pages: ";
/// In the output of a wait that we have ended, and nobody has answered.
pub(super) const WOKEN: &str = "_agent_woken";

pub(super) struct Root(pub Record);

/// What the output of an open shift says.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Note {
    /// How many the journal had.
    pub pages: usize,
    /// From its holder: it differs with each renewal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beat: Option<Millis>,
    /// From a worker that has given its holder a last chance.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_offered: bool,
    /// From one that cannot serve it: why, and how often the current build has said so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handed_back: Option<(String, u32)>,
}

impl Note {
    pub fn at(pages: usize) -> Self {
        Self { pages, ..Self::default() }
    }

    pub fn of(output: &Value) -> Self {
        Self::deserialize(output).unwrap_or_default()
    }

    pub fn to_output(&self) -> Map<String, Value> {
        object(json!(self))
    }
}

pub(super) fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(entries) = value { entries } else { Map::new() }
}

pub(super) fn signed(reason: &str, pages: usize) -> String {
    format!("{reason}{SIGNATURE}{pages}]")
}

pub(super) fn seconds_until(time: Millis) -> u64 {
    whole_seconds(Duration::from_millis(time.saturating_sub(now())))
}

pub(super) fn is_shift(task: &TaskRecord) -> bool {
    task.reference_task_name.starts_with(SHIFT)
}

impl Root {
    pub fn has_ended(&self) -> bool {
        self.0.status.has_ended()
    }

    pub fn reason(&self) -> &str {
        self.0.reason_for_incompletion.as_deref().unwrap_or_default()
    }

    /// Its shifts and waits that are open. The server applies an update without a lock, so one that had ended may be back.
    pub fn open_tasks(&self) -> impl DoubleEndedIterator<Item = &TaskRecord> {
        self.0
            .tasks
            .iter()
            .filter(|task| task.status.is_open() && (is_shift(task) || task.task_type == "HUMAN"))
    }

    pub fn open_shift(&self) -> Option<&TaskRecord> {
        self.open_tasks().next_back().filter(|task| !self.has_ended() && is_shift(task))
    }

    /// The waits that others have answered.
    pub fn answered_waits(&self) -> impl Iterator<Item = &TaskRecord> {
        let is_answered =
            |task: &&TaskRecord| task.status == TaskStatus::Completed && task.output_data[WOKEN].is_null();
        self.0.tasks.iter().filter(|task| task.task_type == "HUMAN").filter(is_answered)
    }

    /// For one that has ended: how many pages that end stands for, unless someone else has ended it on purpose.
    pub fn own_end(&self) -> Option<usize> {
        let signed =
            self.reason().rsplit_once(SIGNATURE).and_then(|(_, rest)| rest.split_once(']')?.0.parse().ok());
        // Without either, the server has taken a race among its tasks for the end.
        let is_accident = self.0.status == WorkflowStatus::Completed || self.reason().contains(LOST_STEP);
        signed.or(usize::deserialize(&self.0.output[OWN_OUTPUT]["pages"]).ok()).or(is_accident.then_some(0))
    }

    /// The journal has had at least so many.
    pub fn noted_pages(&self) -> usize {
        let noted =
            self.0.tasks.iter().filter(|task| is_shift(task)).map(|task| Note::of(&task.output_data).pages);
        noted.chain(self.own_end()).max().unwrap_or(0)
    }

    pub fn update(
        &self,
        task: &TaskRecord,
        status: TaskStatus,
        output_data: Map<String, Value>,
    ) -> TaskUpdate {
        let (workflow_instance_id, task_id) = (self.0.id.clone(), task.task_id.clone());
        TaskUpdate { workflow_instance_id, task_id, status, output_data, ..TaskUpdate::default() }
    }

    /// The update that puts a shift back in its queue, where no worker gets it for so many `seconds`.
    pub fn postponing(&self, shift: &TaskRecord, note: &Note, seconds: u64) -> TaskUpdate {
        TaskUpdate {
            callback_after_seconds: seconds,
            ..self.update(shift, TaskStatus::InProgress, note.to_output())
        }
    }
}
