//! What the runtime asks of the parts of a tool.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::ToolError;
use crate::decode::{Form, Unlisted, conform_counting};
use crate::retry::Retries;
use crate::schema::rules::Provider;
use crate::schema::{Guide, Input, Origin};
use crate::spec::{HttpSpec, McpSpec, Needs, TaskKind, ToolKind, ToolSpec};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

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

    /// Those of a built-in tool that our worker runs: it may not be safe to run twice.
    pub fn add_hosted_defaults(&mut self) {
        self.timeout.get_or_insert(DEFAULT_TIMEOUT);
        self.retries.count.get_or_insert(0);
    }

    /// Whether on Conductor the server makes its requests, and fills their secrets in.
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

    /// Whether it is the task of this kind.
    pub(crate) fn is_task(&self, kind: TaskKind) -> bool {
        matches!(&self.kind, ToolKind::Task(task) if task.kind == kind)
    }

    /// The outline of its arguments.
    pub fn guide(&self) -> Guide {
        self.input.shape().map(Guide::of).unwrap_or_default()
    }
}
