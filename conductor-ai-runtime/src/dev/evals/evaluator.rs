//! What a run is held to.

use std::fmt;
use std::sync::Arc;

use conductor_ai::__runtime::BoxFuture;
use conductor_ai::Verdict;
use regex::Regex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::RunResult;

/// One thing that is expected of a run that has given an answer.
///
/// In a case file, each constructor but the last two is written as its name and its argument, such as `contains: refund`.
#[derive(Clone)]
#[must_use]
pub struct Evaluator(pub(super) Kind);

#[derive(Clone)]
pub(super) enum Kind {
    Rule(Rule),
    Function { name: String, judge: Arc<dyn Fn(RunResult) -> BoxFuture<Verdict> + Send + Sync> },
}

/// Those that a file can hold.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Rule {
    Equals(String),
    Contains(String),
    Matches(String),
    Json(Value),
    Calls(Vec<String>),
    CallsExactly(Vec<String>),
    CallsWith { tool: String, arguments: Value },
    NeverCalls(String),
    MaxTotalTokens(u64),
    MaxToolCalls(u64),
    Rubric(String),
}

impl Evaluator {
    /// The answer is `text`, apart from the spaces around it.
    pub fn equals(text: impl Into<String>) -> Self {
        Rule::Equals(text.into()).into()
    }

    /// The answer holds `text`, in any letter case.
    pub fn contains(text: impl Into<String>) -> Self {
        Rule::Contains(text.into()).into()
    }

    /// This regular expression matches somewhere in the answer.
    pub fn matches(pattern: impl Into<String>) -> Self {
        Rule::Matches(pattern.into()).into()
    }

    /// The answer is JSON with these values. Its objects may have further keys.
    pub fn json(values: Value) -> Self {
        Rule::Json(values).into()
    }

    /// These tools are called in this order, perhaps with other calls between them.
    pub fn calls(tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Rule::Calls(tools.into_iter().map(Into::into).collect()).into()
    }

    /// These are all the calls, in their order.
    pub fn calls_exactly(tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Rule::CallsExactly(tools.into_iter().map(Into::into).collect()).into()
    }

    /// Some call to `tool` has these `arguments`, and perhaps others.
    pub fn calls_with(tool: impl Into<String>, arguments: Value) -> Self {
        Rule::CallsWith { tool: tool.into(), arguments }.into()
    }

    /// The model does not ask for `tool`.
    pub fn never_calls(tool: impl Into<String>) -> Self {
        Rule::NeverCalls(tool.into()).into()
    }

    /// The run uses at most so many tokens.
    pub fn max_total_tokens(tokens: u64) -> Self {
        Rule::MaxTotalTokens(tokens).into()
    }

    /// It makes at most so many calls.
    pub fn max_tool_calls(calls: u64) -> Self {
        Rule::MaxToolCalls(calls).into()
    }

    /// The eval's [judge](super::Eval::judge) reads the transcript, and finds that `statement` is true of it.
    pub fn rubric(statement: impl Into<String>) -> Self {
        Rule::Rubric(statement.into()).into()
    }

    /// The answer is a `T` for which `holds` is true.
    pub fn answer<T: DeserializeOwned>(
        name: impl Into<String>,
        holds: impl Fn(T) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self::from_fn(name, move |result| {
            std::future::ready(match result.json().map(&holds) {
                Ok(true) => Verdict::Pass,
                Ok(false) => Verdict::fail("it does not hold for the answer"),
                Err(error) => Verdict::fail(error.to_string()),
            })
        })
    }

    /// `judge` says so. A panic, such as that of an `assert!`, fails the trial.
    pub fn from_fn<F, Fut>(name: impl Into<String>, judge: F) -> Self
    where
        F: Fn(RunResult) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Verdict> + Send + 'static,
    {
        Self(Kind::Function { name: name.into(), judge: Arc::new(move |result| Box::pin(judge(result))) })
    }

    pub(super) fn needs_judge(&self) -> bool {
        matches!(self.0, Kind::Rule(Rule::Rubric(_)))
    }

    pub(super) fn problem(&self) -> Option<String> {
        let Kind::Rule(rule) = &self.0 else { return None };
        let problem = match rule {
            Rule::Matches(pattern) => Regex::new(pattern).err()?.to_string(),
            Rule::Contains(text) | Rule::Rubric(text) if text.trim().is_empty() => {
                "it is empty, so it cannot fail".to_owned()
            }
            Rule::Calls(tools) if tools.is_empty() => {
                "it cannot fail; for no calls, use `calls_exactly`".to_owned()
            }
            _ => return None,
        };
        Some(format!("in `{self}`: {problem}"))
    }
}

impl From<Rule> for Evaluator {
    fn from(rule: Rule) -> Self {
        Self(Kind::Rule(rule))
    }
}

impl Rule {
    /// Why `result` fails it, if it does. A rubric is not for this to say.
    pub(super) fn fault(&self, result: &RunResult) -> Option<String> {
        let (answer, calls) = (result.text(), result.tool_calls());
        let names: Vec<&str> = calls.iter().map(|done| &*done.call.name).collect();
        let (answered, called) =
            (|| format!("the answer is {answer:?}"), || format!("the calls are {names:?}"));
        match self {
            Self::Equals(text) => (answer.trim() != text.trim()).then(answered),
            Self::Contains(text) => (!answer.to_lowercase().contains(&text.to_lowercase())).then(answered),
            Self::Matches(pattern) => {
                (!Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(answer))).then(answered)
            }
            Self::Json(values) => (!result.json().is_ok_and(|answer| has(&answer, values))).then(answered),
            Self::Calls(tools) => {
                let mut later = names.iter();
                (!tools.iter().all(|tool| later.any(|name| name == tool))).then(called)
            }
            Self::CallsExactly(tools) => (names != *tools).then(called),
            Self::CallsWith { tool, arguments } => {
                let given: Vec<&Value> = calls
                    .iter()
                    .filter(|done| done.call.name == *tool)
                    .map(|done| &done.call.arguments)
                    .collect();
                (!given.iter().any(|given| has(given, arguments)))
                    .then(|| format!("its calls have {}", json!(given)))
            }
            Self::NeverCalls(tool) => names.contains(&tool.as_str()).then(called),
            Self::MaxTotalTokens(most) => {
                Some(result.usage().total()).filter(|used| used > most).map(|used| format!("it used {used}"))
            }
            Self::MaxToolCalls(most) => (names.len() as u64 > *most).then(called),
            Self::Rubric(_) => None,
        }
    }
}

fn has(given: &Value, wanted: &Value) -> bool {
    match (given, wanted) {
        (Value::Object(given), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| has(given.get(key).unwrap_or(&Value::Null), wanted))
        }
        (Value::Array(given), Value::Array(wanted)) => {
            given.len() == wanted.len() && given.iter().zip(wanted).all(|(given, wanted)| has(given, wanted))
        }
        // 5 is 5.0.
        (Value::Number(given), Value::Number(wanted)) if given.is_f64() || wanted.is_f64() => {
            given.as_f64() == wanted.as_f64()
        }
        _ => given == wanted,
    }
}

/// As a case file has it.
impl fmt::Display for Evaluator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Function { name, .. } => formatter.write_str(name),
            Kind::Rule(rule) => json!(rule)
                .as_object()
                .into_iter()
                .flatten()
                .try_for_each(|(name, argument)| write!(formatter, "{name}: {argument}")),
        }
    }
}

impl fmt::Debug for Evaluator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Evaluator({self})")
    }
}
