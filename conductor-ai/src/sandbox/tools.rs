//! The tools that run in a sandbox, and the job for each call.

#[cfg(feature = "skills")]
use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::executor::{Job, Mount, WORKING_DIR};
use super::{Backend, Sandbox, SandboxSpec};
use crate::builtin::{CliSpec, text};
use crate::schema::{Input, Origin};
use crate::tool::ToolKind;
use crate::{Secret, ToolDef, ToolError};

/// The parts of a tool that runs in a sandbox.
#[derive(Clone, Debug, PartialEq)]
pub struct CodeSpec {
    /// Where it runs.
    pub sandbox: SandboxSpec,
    program: Program,
}

/// What the model chooses.
#[derive(Clone, Debug, PartialEq)]
enum Program {
    /// The code for the interpreter.
    Code,
    Command(CliSpec),
    /// A file in one of these folders, by the names of their skills.
    #[cfg(feature = "skills")]
    Script(BTreeMap<String, PathBuf>),
}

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
    pub(crate) fn with_commands_in(self, sandbox: Sandbox, cli: CliSpec) -> Self {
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

impl CodeSpec {
    /// The job for a call's decoded `arguments`, in the folder of its `workspace`.
    pub fn job(&self, arguments: &Value, workspace: Option<PathBuf>) -> Result<Job, ToolError> {
        let given = |name: &str| arguments[name].as_str().unwrap_or_default();
        let mut job = match &self.program {
            Program::Code => self.sandbox.job_for(given("code")),
            Program::Command(cli) => {
                let mut job = self.sandbox.job(cli.permit(given("command")).map_err(ToolError::terminal)?);
                job.env.extend(cli.env.iter().map(|(name, value)| (name.clone(), Secret::new(value))));
                job
            }
            #[cfg(feature = "skills")]
            Program::Script(folders) => super::script::job(&self.sandbox, folders, arguments)?,
        };
        job.mounts.extend(workspace.map(|host| Mount { host, at: WORKING_DIR.into(), is_writable: true }));
        job.mounts.sort_by_key(|mount| mount.at.components().count());
        Ok(job)
    }

    /// The one string that it takes, unless its parameters are ours alone to set.
    #[cfg_attr(not(feature = "skills"), expect(clippy::unnecessary_wraps, reason = "only a script has none"))]
    pub(crate) fn parameter(&self) -> Option<&'static str> {
        match self.program {
            Program::Code => Some("code"),
            Program::Command(_) => Some("command"),
            #[cfg(feature = "skills")]
            Program::Script(_) => None,
        }
    }

    pub(crate) fn problems(&self) -> Vec<String> {
        let mut problems = self.sandbox.problems();
        if let Program::Command(cli) = &self.program {
            problems.extend(cli.problems());
            let problem = "in a sandbox there is no `working_dir`; give the sandbox a `workspace`, or mount the folder at \".\"";
            problems.extend(cli.working_dir.as_ref().map(|_| problem.to_owned()));
        }
        if self.parameter().is_none() && self.sandbox.backend == Backend::Unconfined {
            problems
                .push("a skill's scripts run only in a sandbox; drop `dangerously_unconfined`".to_owned());
        }
        problems
    }
}

impl SandboxSpec {
    /// What a model must know to write code that works.
    fn surroundings(&self) -> String {
        let is_lasting = self.workspace.is_some() || self.mounts.iter().any(|mount| mount.is_writable);
        let files =
            if is_lasting { "Only files are kept between calls." } else { "Nothing is kept between calls." };
        let network = if self.has_network || self.backend == Backend::Unconfined {
            ""
        } else {
            " There is no network."
        };
        format!(
            "It may run for {:?}.{network} {files} Small texts and images that it saves in its working directory are returned.",
            self.limits.time
        )
    }
}
