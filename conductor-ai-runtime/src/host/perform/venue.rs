//! What an engine does for one attempt at a step.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use conductor_ai::__runtime::{AgentSpec, ModelSpec, ToolSpec};
use conductor_ai::provider::{Request, Response};
use conductor_ai::{Secret, ToolCall, ToolError};
use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::files::{File, Source};
use crate::journal::{Bulletin, Changes, Delegated};
use crate::model::failure::Failure;

pub(crate) trait Venue: Source {
    /// Stores it, for as long as the run is.
    fn keep(&self, file: File) -> BoxFuture<'_, crate::Result<()>>;

    /// Passes on what the step says while it runs.
    fn announce(&self, bulletin: Bulletin);

    /// Lets a piece of work begin. It ends with the attempt, or where the next one begins.
    fn admit<'a>(&'a self, errand: &'a Errand) -> BoxFuture<'a, Result<Admission, ToolError>>;

    fn server(&self) -> Option<&dyn Server> {
        None
    }
}

/// A piece of work within a step.
pub(crate) struct Errand {
    /// The name of its task, under which its slots and its metrics are counted.
    pub task: String,
    pub doer: Doer,
    /// The credentials that it may need, or must mask.
    pub declared: BTreeSet<String>,
    /// Those of a tool.
    pub arguments: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Doer {
    /// A tool, or any code of the user's.
    User,
    Runtime,
    /// A flow's closure. It goes on only while its function awaits it, so with a slot it could keep out the one that is awaited.
    Flow,
    Server,
}

#[derive(Default)]
pub(crate) struct Admission {
    /// The engine's own, if it has made a task of the errand.
    pub task_id: Option<String>,
    /// Those of the declared credentials that the engine has.
    pub secrets: BTreeMap<String, Secret>,
}

/// The work that only a Conductor server does, or hands to other workers.
pub(crate) trait Server: Send + Sync {
    /// `call` has decoded arguments. For a tool of an MCP server, it has that server's name for the tool.
    fn call<'a>(
        &'a self,
        agent: &'a AgentSpec,
        tool: &'a ToolSpec,
        call: ToolCall,
    ) -> BoxFuture<'a, Result<(Value, Changes), ToolError>>;

    fn list_tools<'a>(&'a self, tool: &'a ToolSpec) -> BoxFuture<'a, Result<Value, ToolError>>;

    /// Gives the output of an external guardrail's task.
    fn judge<'a>(&'a self, guardrail: &'a str, text: String) -> BoxFuture<'a, Result<Value, ToolError>>;

    fn ask<'a>(
        &'a self,
        model: &'a ModelSpec,
        request: Request,
        timeout: Duration,
    ) -> BoxFuture<'a, Result<Response, Failure>>;

    fn delegate<'a>(
        &'a self,
        agent: &'a str,
        prompt: String,
        media: Vec<String>,
    ) -> BoxFuture<'a, Result<Delegated, ToolError>>;
}

impl Errand {
    pub(in crate::host) fn new(task: impl Into<String>, doer: Doer, declared: BTreeSet<String>) -> Self {
        Self { task: task.into(), doer, declared, arguments: None }
    }
}
