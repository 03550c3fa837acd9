//! A job in namespaces that bubblewrap makes.

mod arguments;
mod interpreter;
mod supervise;
mod usage;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use conductor_ai::__runtime::{SandboxSpec, SetupFault};
use conductor_ai::ToolError;
use conductor_ai::executor::{Job, Mount, Output};
use tokio::sync::oneshot;

use self::arguments::Setup;
use self::interpreter::Interpreter;
use self::supervise::{Failure, supervise};
use super::OTHER_WAYS;
use crate::lock;

/// What a shell exits with for a program that it cannot start.
const NOT_STARTED: [i32; 2] = [126, 127];

/// Bubblewrap, the interpreter and the mounts.
type Tried = (PathBuf, Vec<String>, Vec<PathBuf>);

/// For each sandbox that has been made once.
static SETUPS: LazyLock<Mutex<HashMap<Tried, Setup>>> = LazyLock::new(Mutex::default);

pub(super) fn check(program: &Path, sandbox: &SandboxSpec) -> Result<(), String> {
    setup(program, sandbox).map(drop)
}

/// Bubblewrap dies with the thread that has started it. So each job has one, which lasts as long as the job.
pub(super) async fn run(program: PathBuf, sandbox: SandboxSpec, job: Job) -> Result<Output, ToolError> {
    let (sender, receiver) = oneshot::channel();
    let supervisor = move || {
        let attempt = || {
            let setup = setup(&program, &sandbox).map_err(SetupFault::new)?;
            check_mounts(&job.mounts).map_err(SetupFault::new)?;
            // The model's own code has left such a link, so the model is told.
            check_links(&job.mounts).map_err(ToolError::terminal)?;
            Ok(supervise(&setup, &job, || sender.is_closed()).map_err(explain).map_err(SetupFault::new)?)
        };
        let output = attempt();
        drop(sender.send(output));
    };
    let started = std::thread::Builder::new().name("conductor-ai-sandbox".to_owned()).spawn(supervisor);
    started.map_err(|error| SetupFault::new(format!("no thread can be started for the sandbox: {error}")))?;
    receiver.await.map_err(|_| ToolError::terminal("the sandbox's thread has ended early"))?
}

fn setup(program: &Path, sandbox: &SandboxSpec) -> Result<Setup, String> {
    let places = sandbox.mounts.iter().flat_map(|mount| [mount.host.clone(), mount.at.clone()]);
    let key = (
        program.to_owned(),
        sandbox.interpreter.clone(),
        places.chain(interpreter::writable(sandbox)).collect(),
    );
    if let Some(known) = lock(&SETUPS).get(&key) {
        return Ok(known.clone());
    }
    let setup = try_out(program, sandbox)?;
    if rustix::process::geteuid().is_root() {
        tracing::warn!(
            "the worker is root, so sandboxed code owns root's files in its mounts; run it as another user"
        );
    }
    lock(&SETUPS).insert(key, setup.clone());
    Ok(setup)
}

/// Has the interpreter run an empty program.
fn try_out(program: &Path, sandbox: &SandboxSpec) -> Result<Setup, String> {
    let program = interpreter::locate(program).ok_or_else(|| {
        format!(
            "`{}` is not found; install bubblewrap, such as by `apt install bubblewrap`, {OTHER_WAYS}",
            program.display()
        )
    })?;
    interpreter::check_out_of_reach(&program, sandbox)?;
    let job = sandbox.job_for("");
    check_mounts(&job.mounts)?;
    check_links(&job.mounts)?;
    let mut setup = Setup { program, interpreter: Interpreter::find(sandbox)?, bars_namespaces: true };
    // An older bubblewrap cannot do that, nor can any in some containers.
    let output = supervise(&setup, &job, || false).or_else(|_| {
        setup.bars_namespaces = false;
        supervise(&setup, &job, || false)
    });
    match output.map_err(explain)? {
        Output { exit_code: Some(code), stderr, .. } if NOT_STARTED.contains(&code) => Err(format!(
            "the interpreter does not start in the sandbox ({}); name the real program and not a launcher, or `mount` what it needs",
            String::from_utf8_lossy(&stderr).trim()
        )),
        _ => Ok(setup),
    }
}

fn explain(failure: Failure) -> String {
    match failure {
        Failure::NotMade(said) => format!(
            "bubblewrap cannot make a sandbox ({said}). It needs user namespaces: allow them on this machine, and in a \
             container's seccomp and AppArmor profiles, {OTHER_WAYS}"
        ),
        Failure::Io(error) => format!("the sandbox cannot be run: {error}"),
    }
}

fn check_mounts(mounts: &[Mount]) -> Result<(), String> {
    let absent = mounts.iter().find(|mount| !mount.host.exists());
    absent.map_or(Ok(()), |mount| Err(format!("the mount `{}` does not exist", mount.host.display())))
}

/// Bubblewrap follows links in both paths of a mount, and code may have left one in what it can write.
fn check_links(mounts: &[Mount]) -> Result<(), String> {
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_default();
    for mount in mounts {
        for writable in mounts.iter().filter(|other| other.is_writable) {
            let (host, root) = (absolute(&mount.host), absolute(&writable.host));
            let inner = [host.strip_prefix(&root), mount.at.strip_prefix(&writable.at)].into_iter().flatten();
            let mut parts = inner.flat_map(Path::ancestors).filter(|part| part.parent().is_some());
            if let Some(link) = parts.find(|part| root.join(part).is_symlink()) {
                return Err(format!(
                    "a mount passes through the link `{}`, which the code may change; remove it",
                    link.display()
                ));
            }
        }
    }
    Ok(())
}
