//! The tools that run in a sandbox.

#[cfg(feature = "skills")]
use std::collections::BTreeMap;
#[cfg(feature = "skills")]
use std::path::PathBuf;

use serde_json::json;

use super::text;
use crate::schema::{Input, Origin};
use crate::spec::{CliSpec, CodeSpec, Program, ToolKind};
use crate::{Sandbox, ToolDef};

impl ToolDef {
    /// A tool that runs the model's `code` in a sandbox. It returns the exit code, the output, and the files that were made.
    ///
    /// It has no retries, unless you set some. With a workspace or a mount, it is [sequential](Self::with_sequential).
    pub fn code(name: impl Into<String>, description: impl Into<String>, sandbox: Sandbox) -> Self {
        let code =
            text(&format!("A whole program. Print what you need to see. {}", sandbox.0.surroundings()));
        let schema = json!({"type": "object", "properties": {"code": code}, "required": ["code"]});
        Self::new(name, description, Input::new(schema, Origin::HandWritten), ToolKind::External)
            .sandboxed(sandbox, Program::Code)
    }

    /// Makes a CLI tool of it whose commands run in `sandbox`.
    pub(super) fn with_commands_in(self, sandbox: Sandbox, cli: CliSpec) -> Self {
        self.sandboxed(sandbox, Program::Command(cli))
    }

    /// A tool that runs a `script` of a `skill` with `arguments`. That skill's folder is read-only, at `/skills/{name}`.
    #[cfg(feature = "skills")]
    pub(crate) fn script(
        name: impl Into<String>,
        description: impl Into<String>,
        sandbox: Sandbox,
        folders: BTreeMap<String, PathBuf>,
    ) -> Self {
        let properties = json!({
            "skill": {"type": "string", "enum": folders.keys().collect::<Vec<_>>()},
            "script": text(&format!("Its path in the skill, such as `scripts/run.py`. {}", sandbox.0.surroundings())),
            "arguments": {"type": "array", "items": {"type": "string"}},
        });
        let schema = json!({"type": "object", "properties": properties, "required": ["skill", "script"]});
        Self::new(name, description, Input::new(schema, Origin::HandWritten), ToolKind::External)
            .sandboxed(sandbox, Program::Script(folders))
    }

    fn sandboxed(self, Sandbox(sandbox): Sandbox, program: Program) -> Self {
        self.with_retry_count(0).edit(|tool| {
            tool.sequential = sandbox.workspace.is_some() || !sandbox.mounts.is_empty();
            tool.kind = ToolKind::Code(Box::new(CodeSpec { sandbox, program }));
        })
    }
}
