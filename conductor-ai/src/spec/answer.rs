//! The type of an answer.

use serde_json::Value;

use crate::guardrail::GuardrailSpec;

/// What an agent's answer must be.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AnswerType {
    pub instructions: String,
    pub check: GuardrailSpec,
    /// What a provider can enforce of it.
    pub schema: Option<Value>,
    pub problem: Option<String>,
}
