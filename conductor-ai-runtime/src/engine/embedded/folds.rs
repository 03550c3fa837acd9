//! The folds that this process has last used. A journal only grows, so whoever takes one reads just the entries after it.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::lock;
use crate::machine::Run;

const MAX_KEPT: usize = 32;

/// By the id of each run, the latest last.
#[derive(Default)]
pub(super) struct Folds(Mutex<VecDeque<(String, Run)>>);

impl Folds {
    /// It is of no entries if there is none.
    pub fn take(&self, id: &str) -> Run {
        let mut folds = lock(&self.0);
        let known = folds.iter().rposition(|(own, _)| own == id).and_then(|index| folds.remove(index));
        known.map(|(_, run)| run).unwrap_or_default()
    }

    /// All that `run` is the fold of must be stored.
    pub fn keep(&self, id: String, run: Run) {
        let mut folds = lock(&self.0);
        folds.retain(|(own, _)| *own != id);
        let oldest = if folds.len() == MAX_KEPT { folds.pop_front() } else { None };
        folds.push_back((id, run));
        drop((folds, oldest));
    }
}
