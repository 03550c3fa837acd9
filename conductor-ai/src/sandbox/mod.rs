//! Where a model's code runs, and what it may use there.

mod check;
pub mod executor;
#[cfg(feature = "skills")]
pub(crate) mod script;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use self::executor::{Executor, Job, Limits, Mount, Output, WORKING_DIR};
use crate::work::{Callable, Work, address};
use crate::{Secret, ToolError, Workspace};

const MIB: u64 = 1024 * 1024;
const DEFAULT_LIMITS: Limits = Limits {
    time: Duration::from_secs(30),
    memory: 1024 * MIB,
    processes: 256,
    file_size: 64 * MIB,
    output: 16 * 1024 * 1024,
};
const DEFAULT_SHOWN_BYTES: usize = 16 * 1024;

/// An interpreter, and the confinement in which our worker runs it. The runtime needs its `sandbox` feature.
///
/// It is made with bubblewrap, on Linux. Until you add them, the code has no network, none of the worker's
/// variables or processes, and none of its files but the system's programs and the interpreter's own.
///
/// ```
/// use std::time::Duration;
///
/// use conductor_ai::{Sandbox, ToolDef};
///
/// let sandbox = Sandbox::python().mount("sales.csv", "sales.csv").time_limit(Duration::from_secs(60));
/// let python = ToolDef::code("python", "Run Python. The sales are in sales.csv.", sandbox);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Sandbox(pub(crate) SandboxSpec);

// An executor is only ever called, so a panic cannot leave a sandbox half changed.
impl std::panic::UnwindSafe for Sandbox {}
impl std::panic::RefUnwindSafe for Sandbox {}

/// The parts of a [`Sandbox`].
#[derive(Clone, PartialEq)]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct SandboxSpec {
    pub interpreter: Vec<String>,
    pub backend: Backend,
    pub workspace: Option<Workspace>,
    pub mounts: Vec<Mount>,
    pub limits: Limits,
    pub shown_bytes: usize,
    file_name: String,
    env: BTreeMap<String, String>,
    has_network: bool,
}

/// What runs a sandbox's commands.
#[derive(Clone, Debug, PartialEq)]
pub enum Backend {
    /// This program.
    Bubblewrap(PathBuf),
    /// Nothing but the operating system.
    Unconfined,
    /// The user's [`Executor`].
    Own(Callable<Job, Result<Output, ToolError>>),
}

impl Sandbox {
    /// The `python3` on the worker's `PATH`, with the packages of its installation or virtual environment.
    pub fn python() -> Self {
        Self::interpreter(["python3"])
    }

    /// The same for `bash`.
    pub fn shell() -> Self {
        Self::interpreter(["bash"]).file_name("main.sh")
    }

    /// Any program and its options, such as `["node"]` or `["/opt/venv/bin/python"]`. The code's file is the last argument.
    pub fn interpreter(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let sandbox = Self(SandboxSpec {
            interpreter: command.into_iter().map(Into::into).collect(),
            backend: Backend::Bubblewrap("bwrap".into()),
            workspace: None,
            mounts: Vec::new(),
            limits: DEFAULT_LIMITS,
            shown_bytes: DEFAULT_SHOWN_BYTES,
            file_name: "main".to_owned(),
            env: BTreeMap::new(),
            has_network: false,
        });
        if !sandbox.0.is_python() {
            return sandbox;
        }
        // So that it imports from its folder, leaves nothing there, and has printed all when it is stopped.
        let env = [("PYTHONPATH", "."), ("PYTHONDONTWRITEBYTECODE", "1"), ("PYTHONUNBUFFERED", "1")];
        env.into_iter().fold(sandbox.file_name("main.py"), |sandbox, (name, value)| sandbox.env(name, value))
    }

    /// The name of the code's file, for an interpreter that goes by its ending, such as `main.ts`.
    pub fn file_name(mut self, name: impl Into<String>) -> Self {
        self.0.file_name = name.into();
        self
    }

    /// The folder that the code starts in and may change. Without one, it has an empty folder that lasts for one call.
    pub fn workspace(mut self, workspace: Workspace) -> Self {
        self.0.workspace = Some(workspace);
        self
    }

    /// Lets the code read the worker's file or folder `host`, as `at`.
    ///
    /// A relative `at` is inside the folder that the code starts in, and `"."` is that folder.
    pub fn mount(self, host: impl Into<PathBuf>, at: impl AsRef<Path>) -> Self {
        self.with_mount(host.into(), at.as_ref(), false)
    }

    /// The same, and lets the code change it.
    pub fn mount_writable(self, host: impl Into<PathBuf>, at: impl AsRef<Path>) -> Self {
        self.with_mount(host.into(), at.as_ref(), true)
    }

    /// Gives the code the worker's network: **all that the worker can reach**, the Conductor server included.
    pub fn network(mut self) -> Self {
        self.0.has_network = true;
        self
    }

    /// Adds a variable. The credentials that the tool itself declares are variables too, and the agent's are not.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.env.insert(name.into(), value.into());
        self
    }

    /// How long one call may run. The default is 30 s.
    pub fn time_limit(mut self, time: Duration) -> Self {
        self.0.limits.time = time;
        self
    }

    /// The bytes of all its processes and temporary files together. The default is 1 GiB.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.0.limits.memory = bytes;
        self
    }

    /// How many processes and threads it may have at once. The default is 256.
    pub fn process_limit(mut self, count: u32) -> Self {
        self.0.limits.processes = count;
        self
    }

    /// The bytes of any one file that it writes. The default is 64 MiB.
    pub fn file_size_limit(mut self, bytes: u64) -> Self {
        self.0.limits.file_size = bytes;
        self
    }

    /// The bytes of each output that the model is shown, from its start and its end. The default is 16 KiB.
    ///
    /// Code that prints over 16 MiB is stopped.
    pub fn shown_output(mut self, bytes: usize) -> Self {
        self.0.shown_bytes = bytes;
        self
    }

    /// Where bubblewrap is, if `bwrap` is not on the worker's `PATH`.
    pub fn bubblewrap(mut self, program: impl Into<PathBuf>) -> Self {
        self.0.backend = Backend::Bubblewrap(program.into());
        self
    }

    /// Has `executor` run the code, in place of bubblewrap.
    pub fn executor(mut self, executor: impl Executor) -> Self {
        let executor = Arc::new(executor);
        self.0.backend = Backend::Own(Callable::new(address(&executor), move |job| {
            let executor = Arc::clone(&executor);
            Work::Async(Box::pin(async move { executor.run(job).await }))
        }));
        self
    }

    /// Runs the code as a plain process, which **can do all that the worker's user can**.
    ///
    /// Only its time and its output are limited. It is for a worker that is itself disposable, and holds no secret.
    pub fn dangerously_unconfined(mut self) -> Self {
        self.0.backend = Backend::Unconfined;
        self
    }

    fn with_mount(mut self, host: PathBuf, at: &Path, is_writable: bool) -> Self {
        self.0.mounts.push(Mount {
            host,
            at: Path::new(WORKING_DIR).join(at).components().collect(),
            is_writable,
        });
        self
    }
}

impl SandboxSpec {
    /// Whether its interpreter is a Python, by its name.
    pub fn is_python(&self) -> bool {
        let name = self.interpreter.first().and_then(|program| Path::new(program).file_name());
        name.is_some_and(|name| name.to_string_lossy().starts_with("python"))
    }

    /// The job that runs `code`, without the workspace and the credentials.
    pub fn job_for(&self, code: &str) -> Job {
        let file = executor::File::new(format!("/tmp/{}", self.file_name), code);
        let command = self.interpreter.iter().chain([&file.path]).cloned().collect();
        Job { code: Some(file), ..self.job(command) }
    }

    /// What a model must know to write code that works.
    pub(crate) fn surroundings(&self) -> String {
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

    pub(crate) fn job(&self, command: Vec<String>) -> Job {
        let mut mounts = self.mounts.clone();
        mounts.sort_by_key(|mount| mount.at.components().count());
        let env = self.env.iter().map(|(name, value)| (name.clone(), Secret::new(value))).collect();
        Job { command, code: None, env, mounts, has_network: self.has_network, limits: self.limits }
    }
}

/// Shows the names of the variables alone.
impl std::fmt::Debug for SandboxSpec {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Sandbox")
            .field("interpreter", &self.interpreter.first())
            .field("backend", &self.backend)
            .field("mounts", &self.mounts)
            .field("env", &self.env.keys())
            .finish_non_exhaustive()
    }
}
