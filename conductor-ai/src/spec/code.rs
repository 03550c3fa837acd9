//! What a tool runs in a sandbox, and the job for each call.

#[cfg(feature = "skills")]
use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::CliSpec;
use crate::executor::{Job, Mount, WORKING_DIR};
#[cfg(feature = "skills")]
use crate::sandbox::script;
use crate::sandbox::{Backend, SandboxSpec};
use crate::{Secret, ToolError};

/// The parts of a tool that runs in a sandbox.
#[derive(Clone, Debug, PartialEq)]
pub struct CodeSpec {
    /// Where it runs.
    pub sandbox: SandboxSpec,
    pub(crate) program: Program,
}

/// What the model chooses.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Program {
    /// The code for the interpreter.
    Code,
    Command(CliSpec),
    /// A file in one of these folders, by the names of their skills.
    #[cfg(feature = "skills")]
    Script(BTreeMap<String, PathBuf>),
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
            Program::Script(folders) => script::job(&self.sandbox, folders, arguments)?,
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
