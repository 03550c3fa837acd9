//! What `build()` checks of a sandbox.

use std::path::{Component, Path};
use std::time::Duration;

use super::executor::{Limits, WORKING_DIR};
use super::{Backend, DEFAULT_LIMITS, SandboxSpec};

/// Both outputs must fit in one result.
const MAX_SHOWN_BYTES: usize = 100 * 1024;
const MAX_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

impl SandboxSpec {
    pub(crate) fn problems(&self) -> Vec<String> {
        let Limits { time, memory, processes, file_size, .. } = self.limits;
        let has_kernel_limits = Limits { time: DEFAULT_LIMITS.time, ..self.limits } != DEFAULT_LIMITS;
        let places: Vec<&Path> = self
            .mounts
            .iter()
            .map(|mount| &*mount.at)
            .chain(self.workspace.iter().map(|_| Path::new(WORKING_DIR)))
            .collect();
        let is_name = |name: &str| !name.is_empty() && !name.contains(['=', '\0']);
        let rules = [
            (
                self.interpreter.first().is_none_or(String::is_empty),
                "the interpreter is empty; name a program",
            ),
            (
                Path::new(&self.file_name).file_name().is_none_or(|name| *name != *self.file_name),
                "`file_name` must be the name of a file, such as `main.ts`, and no path",
            ),
            (time.is_zero() || time > MAX_TIME, "`time_limit` must be above 0, and at most a week"),
            (
                memory == 0 || processes == 0 || file_size == 0,
                "a limit of the sandbox is 0, so nothing could run; raise it",
            ),
            (
                !(1..=MAX_SHOWN_BYTES).contains(&self.shown_bytes),
                "`shown_output` must be from 1 to 102400 bytes",
            ),
            (
                self.env.iter().any(|(name, value)| !is_name(name) || value.contains('\0')),
                "a variable of the sandbox has no name, `=` in its name, or a NUL",
            ),
            (
                places.iter().any(|at| {
                    at.parent().is_none() || at.components().any(|part| part == Component::ParentDir)
                }),
                "a mount cannot be at `/`, or have `..` in its place in the sandbox; name a folder such as `/data`",
            ),
            (
                places.iter().enumerate().any(|(index, at)| places[..index].contains(at)),
                "two mounts, or a mount and the workspace, are at one place in the sandbox; move one",
            ),
            (
                self.backend == Backend::Unconfined && (has_kernel_limits || !self.mounts.is_empty()),
                "unconfined code has no mounts, and no limit on memory, processes or file size; drop those",
            ),
        ];
        rules.into_iter().filter(|(broken, _)| *broken).map(|(_, problem)| problem.to_owned()).collect()
    }
}
