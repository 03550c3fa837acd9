//! Child processes that end with this one, and whose output goes to a file.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use super::failure;
use crate::Result;

const LOG_LINES_SHOWN: usize = 30;
const MAX_LINE_CHARS: usize = 300;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// Runs its arguments, and kills them when its input closes. We hold the other end of that pipe,
/// so it closes however we die. Unless we wrote a line first, it then removes the directory `$0`.
#[cfg(unix)]
const WATCHDOG: &str = r#"
exec 3<&0
"$@" </dev/null 3<&- & child=$!
(
  if read -r _ <&3; then scratch=; else scratch=$0; fi
  kill -0 $$ && kill -9 "$child"
  [ -z "$scratch" ] || { sleep 1; rm -rf "$scratch"; }
) >/dev/null 2>&1 &
wait "$child"
"#;

pub(super) struct Process {
    child: Child,
    log: PathBuf,
}

/// A command for [`Process::spawn`]. If we are killed, `scratch` is removed after the program ends.
pub(super) fn command(program: impl AsRef<OsStr>, scratch: Option<&Path>) -> Command {
    #[cfg(unix)]
    {
        let mut command = Command::new("/bin/sh");
        command.stdin(Stdio::piped());
        command.args(["-c", WATCHDOG]).arg(scratch.unwrap_or(Path::new(""))).arg(program);
        // In a group of its own, so that Ctrl-C does not take the watchdog first.
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command
    }
    #[cfg(not(unix))]
    {
        let _ = scratch;
        let mut command = Command::new(program);
        command.stdin(Stdio::piped());
        command
    }
}

impl Process {
    pub fn spawn(command: &mut Command, log: PathBuf) -> Result<Self> {
        let spawned = File::options()
            .create(true)
            .append(true)
            .open(&log)
            .and_then(|file| command.stdout(file.try_clone()?).stderr(file).spawn());
        Ok(Self { child: spawned.map_err(|error| failure(format!("cannot start a process: {error}")))?, log })
    }

    pub fn exit_status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    /// Waits for the end of a download, and says now and then how it is going.
    pub fn finish(mut self, what: &str, progress: impl Fn() -> String) -> Result<()> {
        eprintln!("conductor-ai: {what}; this happens once");
        let mut shown = Instant::now();
        loop {
            match self.exit_status() {
                Ok(None) => std::thread::sleep(Duration::from_millis(100)),
                Ok(Some(status)) if status.success() => return Ok(()),
                _ => {
                    return Err(failure(format!(
                        "{what} failed. The end of its output:\n{}",
                        self.log_tail()
                    )));
                }
            }
            if shown.elapsed() >= PROGRESS_INTERVAL {
                shown = Instant::now();
                eprintln!("conductor-ai: {}", progress());
            }
        }
    }

    /// Without the frames of stack traces, which would crowd out the messages.
    pub fn log_tail(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<&str> =
            log.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("\tat ")).collect();
        let shown = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].iter();
        shown.map(|line| line.chars().take(MAX_LINE_CHARS).collect::<String>()).collect::<Vec<_>>().join("\n")
    }
}

impl Drop for Process {
    /// One that was not made by [`command`] is left running.
    fn drop(&mut self) {
        if let Some(mut pipe) = self.child.stdin.take() {
            drop(pipe.write_all(b"\n"));
            #[cfg(not(unix))]
            drop(self.child.kill());
            drop(self.child.wait());
        }
    }
}
