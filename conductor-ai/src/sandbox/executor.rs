//! Running code in a sandbox of your own, such as a container or a remote service.
//!
//! The runtime masks credentials in what comes back, cuts it to size, and shows images to the model.
//!
//! ```
//! use conductor_ai::executor::{Executor, Job, Output};
//! use conductor_ai::{Sandbox, ToolError};
//!
//! struct Remote;
//!
//! impl Executor for Remote {
//!     async fn run(&self, job: Job) -> Result<Output, ToolError> {
//!         # let send = async |_: &Job| Ok::<_, ToolError>((0, "4\n", ""));
//!         let (exit_code, stdout, stderr) = send(&job).await?;
//!         Ok(Output::new(Some(exit_code), stdout, stderr))
//!     }
//! }
//!
//! let sandbox = Sandbox::python().executor(Remote);
//! ```

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::{Secret, ToolError};

/// The folder in a sandbox in which a command starts.
pub const WORKING_DIR: &str = "/workspace";

/// Runs commands in place of bubblewrap.
pub trait Executor: Send + Sync + 'static {
    /// Runs one command to its end. It must keep to all of the job, or else fail.
    ///
    /// A command that fails or passes a limit is an [`Output`], and not an error. The future is dropped when the
    /// run is cancelled, or a minute after the time limit, which must stop the command.
    fn run(&self, job: Job) -> impl Future<Output = Result<Output, ToolError>> + Send;
}

/// A command, and all that it may use.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job {
    /// The program and its arguments. It starts in [`WORKING_DIR`], with no input.
    pub command: Vec<String>,
    /// The model's code, to be written first. Its path is the command's last word.
    pub code: Option<File>,
    /// The variables, credentials included.
    pub env: BTreeMap<String, Secret>,
    /// The outermost first. Unless one is at [`WORKING_DIR`], that is empty and lasts for this job.
    pub mounts: Vec<Mount>,
    /// Whether it may use the network.
    pub has_network: bool,
    /// What stops it.
    pub limits: Limits,
}

/// A file or a folder of the worker's that a command sees.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mount {
    /// Where it is on the worker's machine.
    pub host: PathBuf,
    /// Its absolute path in the sandbox.
    pub at: PathBuf,
    /// Whether the command may change it.
    pub is_writable: bool,
}

/// Each is described at its setter in [`Sandbox`](crate::Sandbox).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// From the start to the end.
    pub time: Duration,
    /// In bytes.
    pub memory: u64,
    /// With their threads.
    pub processes: u32,
    /// In bytes, of any one file.
    pub file_size: u64,
    /// In bytes, of all that it prints. That is far more than the model is shown.
    pub output: usize,
}

/// One of the [`Limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is a field there")]
pub enum Limit {
    Time,
    Memory,
    Processes,
    FileSize,
    Output,
}

/// How a command has ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// There is none if it was stopped.
    pub exit_code: Option<i32>,
    /// What it has printed.
    pub stdout: Vec<u8>,
    /// The same for its errors.
    pub stderr: Vec<u8>,
    /// The limit that it has gone over.
    pub exceeded: Option<Limit>,
    /// Those that it has made or changed in [`WORKING_DIR`], by their paths from there.
    pub files: Vec<File>,
}

/// A file that goes into a sandbox, or comes out of one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct File {
    /// With `/` between its parts.
    pub path: String,
    /// In bytes.
    pub size: u64,
    /// It may be left out of a file that is too large to show.
    pub content: Option<Vec<u8>>,
}

impl Job {
    /// With the default limits and nothing else, such as for the test of an [`Executor`].
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let (code, env, mounts, has_network) = Default::default();
        let command = command.into_iter().map(Into::into).collect();
        Self { command, code, env, mounts, has_network, limits: super::DEFAULT_LIMITS }
    }
}

impl Output {
    /// With no files, and within the limits.
    pub fn new(exit_code: Option<i32>, stdout: impl Into<Vec<u8>>, stderr: impl Into<Vec<u8>>) -> Self {
        Self { exit_code, stdout: stdout.into(), stderr: stderr.into(), exceeded: None, files: Vec::new() }
    }
}

impl File {
    /// With its content.
    pub fn new(path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        let content = content.into();
        Self { path: path.into(), size: content.len() as u64, content: Some(content) }
    }

    /// Without it.
    pub fn of_size(path: impl Into<String>, size: u64) -> Self {
        Self { path: path.into(), size, content: None }
    }
}
