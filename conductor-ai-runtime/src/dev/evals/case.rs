//! One input and what is expected of it, from code or from a file.

use std::collections::BTreeSet;
use std::path::Path;

use conductor_ai::Message;
use serde::Deserialize;
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::evaluator::{Evaluator, Rule};
use crate::dev::files::{read_text, run_input};
use crate::{Error, Result, RunInput};

/// An input to an agent, and what is expected of its run.
#[derive(Clone, Debug)]
#[must_use]
pub struct Case {
    pub(super) name: String,
    pub(super) input: RunInput,
    pub(super) evaluators: Vec<Evaluator>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    prompt: String,
    session_id: Option<String>,
    #[serde(default)]
    state: Map<String, Value>,
    #[serde(default)]
    history: Vec<Message>,
    #[serde(default)]
    expect: Vec<Rule>,
}

/// A line of a file, and what is wrong there.
type Fault = (u64, String);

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

    /// Reads a `.yaml` file with a list of cases, or a `.jsonl` file with one on each line.
    pub fn load(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        let path = path.as_ref();
        let read = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("yaml" | "yml") => from_yaml,
            Some("jsonl" | "ndjson") => from_json_lines,
            _ => return Err(Error::invalid(format!("`{}` must end in `.yaml` or `.jsonl`", path.display()))),
        };
        let cases = read(&read_text(path)?).and_then(checked);
        cases.map_err(|(line, problem)| Error::invalid(format!("{}:{line}: {problem}", path.display())))
    }
}

fn from_yaml(text: &str) -> Result<Vec<(u64, Written)>, Fault> {
    let budget = serde_saphyr::budget! { max_events: 10_000_000, max_nodes: 10_000_000, enforce_alias_anchor_ratio: false };
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
    let cases: Vec<Spanned<Written>> = serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| (error.location().map_or(1, |location| location.line()), error.to_string()))?;
    Ok(cases.into_iter().map(|case| (case.referenced.line(), case.value)).collect())
}

fn from_json_lines(text: &str) -> Result<Vec<(u64, Written)>, Fault> {
    let read = |(line, text)| match serde_json::from_str(text) {
        Ok(case) => Ok((line, case)),
        // It has been given one line, and so would say that this is the first.
        Err(error) => Err((line, error.to_string().replace(" at line 1 column ", " at column "))),
    };
    (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()).map(read).collect()
}

fn checked(written: Vec<(u64, Written)>) -> Result<Vec<Case>, Fault> {
    let mut names = BTreeSet::new();
    let case = |(line, Written { name, prompt, session_id, state, history, expect })| {
        let input = run_input(prompt, session_id, &state, history);
        let evaluators: Vec<Evaluator> = expect.into_iter().map(Evaluator::from).collect();
        let repeated = (!names.insert(name.clone()))
            .then(|| format!("an earlier case is named `{name}` too; rename one"));
        match repeated.or_else(|| evaluators.iter().find_map(Evaluator::problem)) {
            Some(problem) => Err((line, problem)),
            None => Ok(Case { name, input, evaluators }),
        }
    };
    written.into_iter().map(case).collect()
}
