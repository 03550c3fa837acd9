//! A tool that runs commands on the worker's machine.

use std::path::PathBuf;

use serde_json::json;

use super::text;
use crate::schema::{Input, Origin};
use crate::spec::{CliSpec, ToolKind};
use crate::{AgentBuilder, Sandbox, ToolDef};

/// The commands that a [`ToolDef::cli`] may run. The runtime needs its `cli` feature.
///
/// There is no shell: a command is split into words, and must begin with the words of an allowed
/// one. Any further arguments are the model's choice, so allow only commands that are harmless with
/// all of their options.
///
/// ```
/// use conductor_ai::{Cli, ToolDef};
///
/// let git = ToolDef::cli("git", "Inspect the repository.", Cli::allow(["git status"]).working_dir("project"));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Cli(CliSpec, Option<Sandbox>);

impl Cli {
    /// Allows the commands that begin with one of these, such as `git status`.
    pub fn allow(commands: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(
            CliSpec { allowed: Some(commands.into_iter().map(Into::into).collect()), ..CliSpec::default() },
            None,
        )
    }

    /// Allows anything that the worker's user can run.
    pub fn allow_everything() -> Self {
        Self(CliSpec::default(), None)
    }

    /// Where commands run. The default is the worker's own directory.
    pub fn working_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.0.working_dir = Some(directory.into());
        self
    }

    /// Adds a variable. Commands get only these, `PATH`, and the declared credentials by name.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.env.insert(name.into(), value.into());
        self
    }

    /// Runs commands in a sandbox, which has the system's programs and its own interpreter.
    ///
    /// The result, the limits and the credentials are then those of a [`ToolDef::code`], and so is the feature that the
    /// runtime needs.
    pub fn sandbox(mut self, sandbox: Sandbox) -> Self {
        self.1 = Some(sandbox);
        self
    }
}

impl ToolDef {
    /// A tool that runs a `command`, and returns its exit code and up to 32 KiB of each output.
    ///
    /// It has a timeout of 30 s and no retries, unless you set others.
    pub fn cli(name: impl Into<String>, description: impl Into<String>, cli: Cli) -> Self {
        let schema = json!({"type": "object", "properties": {"command": text(&cli.0.rule())}, "required": ["command"]});
        let tool = Self::new(
            name,
            description,
            Input::new(schema, Origin::HandWritten),
            ToolKind::Cli(cli.0.clone()),
        );
        match cli.1 {
            Some(sandbox) => tool.with_commands_in(sandbox, cli.0),
            None => tool.with_hosted_defaults(),
        }
    }
}

impl AgentBuilder {
    /// Adds a [`ToolDef::cli`] named `{agent}_run_command`.
    pub fn cli(self, cli: Cli) -> Self {
        let name = format!("{}_run_command", self.spec.name);
        self.tool(ToolDef::cli(name, "Run a command.", cli))
    }
}
