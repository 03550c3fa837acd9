//! Runs a job in a sandbox. It knows nothing of agents.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod files;
mod unconfined;

use std::time::Duration;

use conductor_ai::__runtime::{Backend, SandboxSpec, Work};
use conductor_ai::ToolError;
use conductor_ai::executor::{Job, Output};

/// How long after its time limit a user's executor is given up on.
const GRACE: Duration = Duration::from_secs(60);
const OTHER_WAYS: &str = "or else bring a sandbox of your own with `Sandbox::executor`";

/// Says what keeps this machine from making `sandbox`. The first time, it blocks while it makes one.
pub(crate) fn check(sandbox: &SandboxSpec) -> Result<(), String> {
    match &sandbox.backend {
        Backend::Bubblewrap(program) => bubblewrap::check(program, sandbox),
        Backend::Unconfined | Backend::Own(_) => Ok(()),
    }
}

/// Dropping the work's future ends all that the job has started.
pub(crate) fn run(sandbox: &SandboxSpec, job: Job) -> Work<Result<Output, ToolError>> {
    let sandbox = sandbox.clone();
    Work::Async(Box::pin(async move {
        match sandbox.backend.clone() {
            Backend::Bubblewrap(program) => bubblewrap::run(program, sandbox, job).await,
            Backend::Unconfined => unconfined::run(job).await,
            Backend::Own(executor) => {
                let limit = job.limits.time + GRACE;
                let ended = tokio::time::timeout(limit, executor.call(job).finish()).await;
                ended.map_err(|_| format!("the sandbox has not answered after {limit:?}"))?
            }
        }
    }))
}

#[cfg(not(target_os = "linux"))]
mod bubblewrap {
    use std::path::{Path, PathBuf};

    use super::{Job, OTHER_WAYS, Output, SandboxSpec, ToolError};

    fn needs_linux() -> String {
        format!("bubblewrap needs Linux; run this worker there, {OTHER_WAYS}")
    }

    pub fn check(_: &Path, _: &SandboxSpec) -> Result<(), String> {
        Err(needs_linux())
    }

    pub fn run(_: PathBuf, _: SandboxSpec, _: Job) -> impl Future<Output = Result<Output, ToolError>> {
        std::future::ready(Err(ToolError::terminal(needs_linux())))
    }
}
