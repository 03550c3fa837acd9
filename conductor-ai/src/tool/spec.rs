//! The parts of a tool, as the runtime sees them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::Retries;
use crate::builtin::HttpSpec;
use crate::decode::{Form, conform};
use crate::guardrail::GuardrailSpec;
use crate::schema::{Guide, Input};
use crate::work::Callable;
use crate::{ToolContext, ToolError};

/// A tool's body. It gets decoded arguments.
pub type Handler = Callable<(Value, ToolContext), Result<Value, ToolError>>;

/// The parts of a [`ToolDef`](super::ToolDef).
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub kind: ToolKind,
    pub credentials: BTreeSet<String>,
    pub approval_required: bool,
    pub timeout: Option<Duration>,
    pub retries: Retries,
    pub input_guardrails: Vec<GuardrailSpec>,
    pub output_guardrails: Vec<GuardrailSpec>,
    pub(crate) stateful: bool,
    pub(crate) input: Arc<Input>,
}

/// Who runs a tool.
#[derive(Clone, Debug, PartialEq)]
pub enum ToolKind {
    /// Our worker, with a Rust body.
    Local(Handler),
    /// Another process.
    External,
    /// The server, by an HTTP request.
    Http(HttpSpec),
}

impl ToolSpec {
    pub(super) fn new(name: String, description: String, input: Input, kind: ToolKind) -> Self {
        Self {
            name,
            description,
            kind,
            credentials: BTreeSet::new(),
            approval_required: false,
            timeout: None,
            retries: Retries::default(),
            input_guardrails: Vec::new(),
            output_guardrails: Vec::new(),
            stateful: false,
            input: Arc::new(input),
        }
    }

    /// Whether our worker runs it.
    pub fn is_hosted(&self) -> bool {
        matches!(self.kind, ToolKind::Local(_))
    }

    /// Checks arguments against the schema, and returns them as the body expects them.
    pub fn decode(&self, arguments: Value, form: Form) -> Result<Value, ToolError> {
        let broken = |problem| ToolError::terminal(format!("tool `{}`: {problem}", self.name));
        conform(self.input.shape().map_err(broken)?, arguments, form)
    }

    /// What a workflow needs to restore the arguments of a tool that our worker does not decode.
    pub fn guide(&self) -> Guide {
        self.input.shape().map(|shape| Guide::of(&shape.root)).unwrap_or_default()
    }
}
