//! A plain child process that takes all that it has started with it.

use std::io;
use std::process::{ExitStatus, Stdio};

use tokio::process::{ChildStderr, ChildStdout, Command};

/// Dropping it kills the process group that a command leads.
struct Group(#[cfg_attr(not(unix), expect(dead_code))] Option<u32>);

/// With no input, with its outputs piped, and with nothing of our environment but where programs are.
pub(crate) fn command(program: &str, arguments: &[String]) -> Command {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    command
        .env_clear()
        .envs(["PATH", "SystemRoot"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    #[cfg(unix)]
    command.process_group(0);
    command
}

/// Gives its outputs, and its end. Dropping that ends it too.
pub(crate) fn spawn(
    command: &mut Command,
) -> io::Result<(
    Option<ChildStdout>,
    Option<ChildStderr>,
    impl Future<Output = io::Result<ExitStatus>> + use<>,
)> {
    let mut child = command.spawn()?;
    let (group, stdout, stderr) = (Group(child.id()), child.stdout.take(), child.stderr.take());
    let exit = async move {
        let status = child.wait().await;
        // What it left running would keep the pipes open.
        drop(group);
        status
    };
    Ok((stdout, stderr, exit))
}

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(leader) = self.0.and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
            let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
        }
    }
}
