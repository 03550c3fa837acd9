//! Which of a run's events a reader has been given.
//!
//! Parallel members and calls end in any order, and two readers may see them in different ones. So a position is
//! no count, but says of each task that is still open how many of its events have been given.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::run::position::{Told, decoded, no_position};

#[derive(Default, Serialize, Deserialize)]
pub(in crate::run) struct Position {
    /// Tells it from the positions of other runs.
    #[serde(rename = "r")]
    run: Told,
    #[serde(rename = "t")]
    tasks: Tasks,
    /// The text and the reasoning of each reply that is still open, by its id.
    #[serde(rename = "s", default, skip_serializing_if = "BTreeMap::is_empty")]
    pub replies: BTreeMap<String, [Told; 2]>,
    /// The number of the latest progress of each call that is still open.
    #[serde(rename = "p", default, skip_serializing_if = "BTreeMap::is_empty")]
    pub progress: BTreeMap<String, u64>,
}

/// How many of an execution's tasks have been seen, and by their index those that may have more to tell.
#[derive(Default, Serialize, Deserialize)]
struct Tasks(usize, BTreeMap<usize, Open>);

/// How many of a task's events have been given, and how far the execution below it has come.
#[derive(Default, Serialize, Deserialize)]
struct Open(usize, Tasks);

impl Position {
    pub fn start_of(run: &str) -> Self {
        Self { run: Told::default().and(run), ..Self::default() }
    }

    /// An empty `text` is the start.
    pub fn parse(text: &str, run: &str) -> Result<Self> {
        let (text, start) = (text.trim(), Self::start_of(run));
        if text.is_empty() {
            return Ok(start);
        }
        decoded::<Self>(text).filter(|position| position.run == start.run).ok_or_else(|| no_position(run))
    }

    pub fn to_text(&self) -> String {
        URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).unwrap_or_default())
    }

    /// Whether the task at `path` may have more to tell. A path has the index of each task from the run's down.
    pub fn is_open(&mut self, path: &[usize]) -> bool {
        self.open(path).is_some()
    }

    /// Counts the task's event number `slot` as given, and says whether it had not been.
    pub fn advance(&mut self, path: &[usize], slot: usize) -> bool {
        self.open(path).filter(|open| slot >= open.0).map(|open| open.0 = slot + 1).is_some()
    }

    pub fn close(&mut self, path: &[usize]) {
        let Some((index, above)) = path.split_last() else { return };
        let tasks =
            if above.is_empty() { Some(&mut self.tasks) } else { self.open(above).map(|open| &mut open.1) };
        if let Some(tasks) = tasks {
            tasks.open(*index);
            tasks.1.remove(index);
        }
    }

    fn open(&mut self, path: &[usize]) -> Option<&mut Open> {
        let (first, rest) = path.split_first()?;
        rest.iter().try_fold(self.tasks.open(*first)?, |open, index| open.1.open(*index))
    }
}

impl Tasks {
    fn open(&mut self, index: usize) -> Option<&mut Open> {
        self.1.extend((self.0..=index).map(|new| (new, Open::default())));
        self.0 = self.0.max(index + 1);
        self.1.get_mut(&index)
    }
}
