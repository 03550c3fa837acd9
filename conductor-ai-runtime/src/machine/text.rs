//! What callers and models are shown as text.

use conductor_ai::{ModelReply, ToolResult};
use regex::{NoExpand, Regex};
use serde_json::Value;

use super::program::Judge;
use super::{Env, Run, View};
use crate::journal::Id;

pub(crate) fn of_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(super) fn of_result(result: &ToolResult) -> String {
    match result {
        ToolResult::Value(value) => of_value(value),
        ToolResult::Error(error) => error.clone(),
    }
}

/// Keeps from a caller what output guardrails would keep from an answer, in the text that they have not judged: that
/// beside a call, reasoning, and all that members say.
pub(crate) struct Screen {
    /// Each with its replacement. `None` if a judge that cannot be asked here lets nothing through.
    patterns: Option<Vec<(Regex, Option<String>)>>,
}

impl Screen {
    /// Empty if it is withheld.
    pub fn text(&self, text: &str) -> String {
        let screened = self.patterns.as_ref().and_then(|patterns| {
            patterns.iter().try_fold(text.to_owned(), |text, (pattern, replacement)| match replacement {
                Some(replacement) => Some(pattern.replace_all(&text, NoExpand(replacement)).into_owned()),
                None => (!pattern.is_match(&text)).then_some(text),
            })
        });
        screened.unwrap_or_default()
    }

    /// Drops the reasoning of `reply`, unless all of it would pass. A provider's own blocks may hold the text as it was written.
    pub fn reasoning(&self, reply: &mut ModelReply) {
        if self.patterns.as_ref().is_none_or(|patterns| !patterns.is_empty()) {
            reply.reasoning.take_if(|reasoning| {
                [reasoning.text.clone(), reasoning.opaque.to_string()]
                    .iter()
                    .any(|text| self.text(text) != *text)
            });
        }
    }
}

impl Run {
    /// For the text of `agent`, by its own guardrails and those of the teams above it.
    pub fn screen(&self, agent: Option<Id>, env: Env<'_>) -> Screen {
        agent
            .and_then(|agent| self.view(agent, env))
            .map_or(Screen { patterns: Some(Vec::new()) }, View::screen)
    }

    /// Whether what the model of `agent` writes may be shown at once.
    pub fn is_live(&self, agent: Id, env: Env<'_>) -> bool {
        self.view(agent, env)
            .is_some_and(|view| !view.program.may_change_text() && !view.is_hidden_from_above())
    }

    /// Whether its answer is shown as one piece once it is final, since it could not be shown before.
    pub fn shows_answer_whole(&self, agent: Id, env: Env<'_>) -> bool {
        self.view(agent, env)
            .is_some_and(|view| view.program.may_change_text() && !view.is_hidden_from_above())
    }
}

impl View<'_> {
    pub(super) fn screen(self) -> Screen {
        let judges =
            self.upwards().flat_map(|view| &view.program.output_guardrails).map(|guardrail| &guardrail.judge);
        let patterns = judges.filter_map(|judge| match judge {
            Judge::Deny { pattern, replacement } => {
                Some(Regex::new(pattern).ok().map(|regex| (regex, replacement.clone())))
            }
            Judge::Require(_) | Judge::AnswerType => None,
            Judge::Function | Judge::Model(_) => Some(None),
        });
        Screen { patterns: patterns.collect() }
    }

    fn is_hidden_from_above(self) -> bool {
        self.upwards().zip(self.upwards().skip(1)).any(|(below, above)| {
            let is_checked = match below.agent.path.last() {
                Some(super::Link::Tool(name)) => above.program.checks_result(above.program.tool(name)),
                _ => false,
            };
            is_checked || above.program.may_change_text()
        })
    }
}
