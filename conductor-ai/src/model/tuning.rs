//! The settings of an agent's model calls, which not every provider is sent.

use serde::{Deserialize, Serialize};

/// How hard a reasoning model thinks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReasoningEffort {
    /// Quickest.
    Low,
    /// Balanced.
    Medium,
    /// Most thorough.
    High,
}

/// Whether a hosted model must call a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolChoice {
    /// It must call some tool in a run's first turn. After that it is free, so that it can answer.
    Required,
    /// The same, for the tool of this name.
    Tool(String),
    /// It may call none, in any turn.
    None,
}

/// The settings that only some providers take. Each is described at its setter on [`AgentBuilder`](crate::AgentBuilder).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct Tuning {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub stop_sequences: Vec<String>,
    pub tool_choice: Option<ToolChoice>,
    pub reasoning_effort: Option<ReasoningEffort>,
    pub thinking_budget: Option<u32>,
}
