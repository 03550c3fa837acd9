//! The parts of a tool, as the runtime sees them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{Needs, Retries};
use crate::builtin::{CliSpec, HttpSpec, McpSpec, TaskKind, TaskSpec};
use crate::decode::{Form, Unlisted, conform_counting};
use crate::guardrail::GuardrailSpec;
use crate::sandbox::CodeSpec;
use crate::schema::rules::Provider;
use crate::schema::{Guide, Input, Origin};
use crate::work::Callable;
use crate::{Agent, HookContext, ToolContext, ToolError};

/// A tool's body. It gets decoded arguments.
pub type Handler = Callable<(Value, ToolContext), Result<Value, ToolError>>;

/// Says whether a call needs approval. It gets decoded arguments.
pub type ApprovalRule = Callable<(Value, HookContext), Result<bool, ToolError>>;

/// The parts of a [`ToolDef`](super::ToolDef).
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, clippy::struct_excessive_bools, reason = "each is described at its setter")]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub kind: ToolKind,
    pub credentials: BTreeSet<String>,
    pub needs: Needs,
    pub approval_required: bool,
    pub approval_when: Option<ApprovalRule>,
    pub sequential: bool,
    pub on_demand: bool,
    pub timeout: Option<Duration>,
    pub retries: Retries,
    pub input_guardrails: Vec<GuardrailSpec>,
    pub output_guardrails: Vec<GuardrailSpec>,
    pub shares_state: bool,
    pub(crate) stateful: bool,
    pub(crate) input: Arc<Input>,
    /// What a deploy says of the set that it is from.
    pub(crate) warnings: Arc<[String]>,
}

/// Who runs a tool.
#[derive(Clone, Debug, PartialEq)]
pub enum ToolKind {
    /// Our worker, with a Rust body.
    Local(Handler),
    /// Another process.
    External,
    /// The server or our worker, by an HTTP request.
    Http(HttpSpec),
    /// The server or our worker, through an MCP server.
    Mcp(McpSpec),
    /// Our worker, as a command.
    Cli(CliSpec),
    /// Our worker, in a sandbox.
    Code(Box<CodeSpec>),
    /// The server, as one of its own tasks.
    Task(TaskSpec),
    /// The server, as the workflow of another agent.
    Agent(Agent),
    /// Our worker, among the tools that are loaded on demand.
    Search,
    /// Nobody: it ends a turn in a swarm, and names who takes over.
    Transfer(String),
}

impl ToolSpec {
    pub(super) fn new(name: String, description: String, input: Input, kind: ToolKind) -> Self {
        Self {
            name,
            description,
            kind,
            credentials: BTreeSet::new(),
            needs: Needs::default(),
            approval_required: false,
            approval_when: None,
            sequential: false,
            on_demand: false,
            timeout: None,
            retries: Retries::default(),
            input_guardrails: Vec::new(),
            output_guardrails: Vec::new(),
            shares_state: false,
            stateful: false,
            input: Arc::new(input),
            warnings: Arc::default(),
        }
    }

    /// Whether our worker runs it.
    pub fn is_hosted(&self) -> bool {
        match &self.kind {
            ToolKind::Local(_) | ToolKind::Cli(_) | ToolKind::Code(_) | ToolKind::Search => true,
            ToolKind::Http(HttpSpec { hosted, .. }) | ToolKind::Mcp(McpSpec { hosted, .. }) => *hosted,
            ToolKind::External | ToolKind::Task(_) | ToolKind::Agent(_) | ToolKind::Transfer(_) => false,
        }
    }

    /// Whether the server makes its requests, and fills their secrets in.
    pub fn is_sent_by_server(&self) -> bool {
        !self.is_hosted() && matches!(self.kind, ToolKind::Http(_) | ToolKind::Mcp(_))
    }

    /// Checks arguments against the schema, and returns them as the body expects them.
    pub fn decode(&self, arguments: Value, form: Form) -> Result<Value, ToolError> {
        // Its tools have schemas of their own, which their server enforces.
        if matches!(self.kind, ToolKind::Mcp(_)) {
            return Ok(arguments);
        }
        let broken = |problem| ToolError::terminal(format!("tool `{}`: {problem}", self.name));
        let shape = self.input.shape().map_err(broken)?;
        let (arguments, _) = conform_counting(shape, arguments, form, self.unlisted(shape.origin, form))?;
        if let ToolKind::Http(http) = &self.kind {
            http.check_lists(&arguments)?;
        }
        Ok(arguments)
    }

    /// A Rust type says for itself whether it minds such a key, and only a model can be told of one.
    fn unlisted(&self, origin: Origin, form: Form) -> Unlisted {
        let is_step_of_run =
            matches!(self.kind, ToolKind::Task(_) | ToolKind::Agent(_) | ToolKind::Transfer(_));
        if origin == Origin::RustType || form == Form::Decoded || is_step_of_run {
            Unlisted::Dropped
        } else {
            Unlisted::Refused
        }
    }

    /// Whether `decode` accepts these arguments, and drops none of them.
    pub fn takes_whole(&self, arguments: &Value, form: Form) -> bool {
        let fits =
            |shape| matches!(conform_counting(shape, arguments.clone(), form, Unlisted::Dropped), Ok((_, 0)));
        matches!(self.kind, ToolKind::Mcp(_)) || self.input.shape().is_ok_and(fits)
    }

    /// Its parameters, as the provider of `model` takes them.
    pub fn schema_for(&self, model: &str) -> Value {
        self.input.for_provider(Provider::of_model(model))
    }

    /// Whether it is the server's task of this kind.
    pub fn is_task(&self, kind: TaskKind) -> bool {
        matches!(&self.kind, ToolKind::Task(task) if task.kind == kind)
    }

    /// What a workflow needs to restore the arguments of a tool that our worker does not decode.
    pub fn guide(&self) -> Guide {
        self.input.shape().map(Guide::of).unwrap_or_default()
    }
}
