//! What an eval has found.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::dev::files::{read_text, write_json};
use crate::versioned::versioned;
use crate::{Error, Result, TokenUsage};

/// Each trial of each case. It prints as a table, followed by the failures with their transcripts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Report {
    /// The agent's name.
    pub agent: String,
    /// In the order in which they were given.
    pub cases: Vec<CaseReport>,
}

/// The trials of one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseReport {
    /// The case's name.
    pub name: String,
    /// In the order in which they ended.
    pub trials: Vec<Trial>,
    /// Its pass rate in the report that this one was [compared](Report::compared_with) with, if that had the case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<f64>,
}

/// One run of a case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// There is none if the run could not be started.
    pub execution_id: Option<String>,
    /// How long the run took.
    pub seconds: f64,
    /// That of the run, without the judge's.
    pub usage: TokenUsage,
    /// It has passed if there are none.
    pub failures: Vec<Failure>,
    /// What was said in a run that has not passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript: Option<String>,
}

/// Why a trial has not passed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// As it prints, or "the run" if there was no answer to evaluate.
    pub evaluator: String,
    /// What was found.
    pub reason: String,
}

impl Report {
    /// The share of all trials that have passed, from 0 to 1.
    pub fn pass_rate(&self) -> f64 {
        pass_rate(self.cases.iter().flat_map(|case| &case.trials))
    }

    /// Gives each case the pass rate that it had in `baseline`, by its name.
    pub fn compared_with(mut self, baseline: &Self) -> Self {
        for case in &mut self.cases {
            case.baseline =
                baseline.cases.iter().find(|old| old.name == case.name).map(CaseReport::pass_rate);
        }
        self
    }

    /// Fails a test whose [`pass_rate`](Self::pass_rate) is below `minimum`.
    ///
    /// # Panics
    ///
    /// Then, with the whole report.
    #[track_caller]
    pub fn assert_pass_rate(&self, minimum: f64) {
        assert!((0.0..=1.0).contains(&minimum), "a pass rate is from 0 to 1, and not {minimum}");
        assert!(
            self.pass_rate() >= minimum,
            "the pass rate is {:.3}, which is below {minimum}\n\n{self}",
            self.pass_rate()
        );
    }

    /// Fails a test if the pass rate of any case is more than `tolerance` below its baseline.
    ///
    /// # Panics
    ///
    /// Then, with the whole report. It also does if no case has a baseline, since nothing could fail.
    #[track_caller]
    pub fn assert_no_regression(&self, tolerance: f64) {
        assert!((0.0..1.0).contains(&tolerance), "a tolerance is from 0 to below 1, and not {tolerance}");
        assert!(
            self.cases.iter().any(|case| case.baseline.is_some()),
            "no case has a baseline; use `compared_with`"
        );
        // 0.8 - 0.6 is a little over 0.2.
        let has_fallen =
            |case: &&CaseReport| case.baseline.is_some_and(|old| old - case.pass_rate() > tolerance + 1e-9);
        let worse: Vec<&str> = self.cases.iter().filter(has_fallen).map(|case| &*case.name).collect();
        assert!(worse.is_empty(), "these cases do worse than their baseline: {worse:?}\n\n{self}");
    }

    /// Writes it as JSON, and makes the file's folder.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_json(path.as_ref(), self)
    }

    /// Reads what [`save`](Self::save) has written.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        serde_json::from_str(&read_text(path)?)
            .map_err(|error| Error::invalid(format!("`{}` is not an eval's report: {error}", path.display())))
    }
}

impl CaseReport {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), trials: Vec::new(), baseline: None }
    }

    /// The share of its trials that have passed, from 0 to 1.
    pub fn pass_rate(&self) -> f64 {
        pass_rate(self.trials.iter())
    }
}

fn pass_rate<'a>(trials: impl Iterator<Item = &'a Trial>) -> f64 {
    mean(trials.map(|trial| f64::from(trial.failures.is_empty())))
}

/// Of none it is 0.
pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / f64::max(count, 1.0)
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Report")]
struct Form {
    agent: String,
    cases: Vec<CaseReport>,
}

versioned!(Report, "Form");
