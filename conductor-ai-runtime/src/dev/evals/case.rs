//! One input and what is expected of it, from code or from a file.

use std::collections::BTreeSet;
use std::path::Path;

use super::evaluator::Evaluator;
use super::formats::{Format, delimited, json, located, yaml};
use super::row::Row;
use super::written::{self, Written};
use crate::dev::files::{read_text, run_input};
use crate::{Result, RunInput};

/// An input to an agent, and what is expected of its run.
#[derive(Clone, Debug)]
#[must_use]
pub struct Case {
    pub(super) name: String,
    pub(super) input: RunInput,
    pub(super) evaluators: Vec<Evaluator>,
}

impl Case {
    /// Its `name` finds it in a baseline.
    pub fn new(name: impl Into<String>, input: impl Into<RunInput>) -> Self {
        Self { name: name.into(), input: input.into(), evaluators: Vec::new() }
    }

    /// Adds an evaluator. A trial passes if all do.
    pub fn expect(mut self, evaluator: Evaluator) -> Self {
        self.evaluators.push(evaluator);
        self
    }

    /// Reads a `.yaml` or `.json` file with a list of cases, or a `.jsonl`, `.csv` or `.tsv` file with one in each row.
    pub fn load(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        let (path, mut names) = (path.as_ref(), BTreeSet::new());
        let format = Format::of(path)?;
        let case = |(line, Written { name, prompt, session_id, state, history, expect })| {
            let input = run_input(prompt, session_id, &state, history);
            let case = Self { name, input, evaluators: expect.into_iter().map(Evaluator::from).collect() };
            case.problem(&mut names).map_or(Ok(case), |problem| Err((line, problem)))
        };
        let cases =
            written::read(&read_text(path)?, format).and_then(|read| read.into_iter().map(case).collect());
        cases.map_err(|fault| located(path, fault))
    }

    /// Reads such a file whose columns have other names. `make` gives each row's case, or `None` to leave the row out.
    ///
    /// ```no_run
    /// use conductor_ai_runtime::dev::evals::{Case, Evaluator};
    ///
    /// let cases = Case::load_with("questions.csv", |row| {
    ///     Ok(Case::new(row.text("id")?, row.text("question")?).expect(Evaluator::contains(row.text("answer")?)))
    /// })?;
    /// # Ok::<(), conductor_ai_runtime::Error>(())
    /// ```
    pub fn load_with<Made: Into<Option<Self>>>(
        path: impl AsRef<Path>,
        mut make: impl FnMut(&Row) -> Result<Made>,
    ) -> Result<Vec<Self>> {
        let path = path.as_ref();
        let (format, text) = (Format::of(path)?, read_text(path)?);
        let records = match format {
            Format::Yaml => yaml::records(&text),
            Format::Json => {
                json::items(&text).and_then(|items| items.into_iter().map(json::record).collect())
            }
            Format::JsonLines => json::lines(&text).into_iter().map(json::record).collect(),
            Format::Delimited => delimited::records(&text),
        };
        let (mut cases, mut names) = (Vec::new(), BTreeSet::new());
        for row in Row::all(path, format, records.map_err(|fault| located(path, fault))?) {
            let Some(case) = make(&row)?.into() else { continue };
            if let Some(problem) = case.problem(&mut names) {
                return Err(row.error(&problem));
            }
            cases.push(case);
        }
        Ok(cases)
    }

    /// Adds its name to those of the `earlier` cases.
    fn problem(&self, earlier: &mut BTreeSet<String>) -> Option<String> {
        let repeated = (!earlier.insert(self.name.clone()))
            .then(|| format!("an earlier case is named `{}` too; rename one", self.name));
        repeated.or_else(|| self.evaluators.iter().find_map(Evaluator::problem))
    }
}
