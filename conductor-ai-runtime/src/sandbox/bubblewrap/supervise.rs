//! Starts one sandbox, watches it, and ends it. All of it blocks.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use conductor_ai::executor::{Job, Limit, Limits, Output, WORKING_DIR};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, Signal, pidfd_open, pidfd_send_signal, prlimit};

use super::arguments::{Setup, command, temporary_folders};
use super::usage::{Gauge, child_of};
use crate::sandbox::files::Snapshot;

/// How often the limits are looked at.
const TICK: Duration = Duration::from_millis(10);
/// For bubblewrap to make the sandbox, and for the kernel to end it.
const PATIENCE: Duration = Duration::from_secs(30);
/// How a shell reports a process that a file's size has killed.
const FILE_SIZE_EXIT: i32 = 128 + Signal::XFSZ.as_raw();
/// The worker must keep up with code that does nothing but start processes.
const NICENESS: i32 = 10;

pub(super) enum Failure {
    /// With what bubblewrap has said.
    NotMade(String),
    Io(io::Error),
}

impl<E: Into<io::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Io(error.into())
    }
}

/// Dropping it ends the sandbox.
struct Running {
    bubblewrap: Child,
    /// The sandbox's first process, with which all the others end.
    first: Option<OwnedFd>,
    stdout: Pipe,
    stderr: Pipe,
}

struct Pipe {
    /// Until it is closed.
    file: Option<File>,
    printed: Vec<u8>,
}

pub(super) fn supervise(
    setup: &Setup,
    job: &Job,
    is_cancelled: impl Fn() -> bool,
) -> Result<Output, Failure> {
    let mut running = Running::start(setup, job)?;
    let gone = || io::Error::other("its processes are not in `/proc`");
    let first = child_of(running.bubblewrap.id()).ok_or_else(gone)?;
    running.first = Some(pidfd_open(pid(first)?, PidfdFlags::empty())?);
    restrain(child_of(first).ok_or_else(gone)?, &job.limits)?;

    // Its mounts, and so its files, outlast its processes while this is open.
    let _mounts = File::open(format!("/proc/{first}/ns/mnt"))?;
    let root = PathBuf::from(format!("/proc/{first}/root"));
    let inside = |path: &str| root.join(path.trim_start_matches('/'));
    if let Some(code) = &job.code {
        File::create_new(inside(&code.path))?.write_all(code.content.as_deref().unwrap_or_default())?;
    }
    let (snapshot, gauge) = (Snapshot::of(&inside(WORKING_DIR))?, Gauge::new(&root, temporary_folders(job))?);
    running.bubblewrap.stdin.take().map_or(Ok(()), |mut gate| gate.write_all(b"\n"))?;

    let (began, mut output) = (Instant::now(), Output::new(None, [], []));
    let mut gauged = began;
    while output.exceeded.is_none() && !is_cancelled() {
        running.read(TICK)?;
        if let Some(status) = running.bubblewrap.try_wait()? {
            output.exit_code = status.code();
            break;
        }
        if running.stdout.printed.len() + running.stderr.printed.len() > job.limits.output {
            output.exceeded = Some(Limit::Output);
        } else if began.elapsed() > job.limits.time {
            output.exceeded = Some(Limit::Time);
        } else if gauged.elapsed() >= TICK {
            (output.exceeded, gauged) = (gauge.exceeded(&job.limits), Instant::now());
        }
    }
    running.end();
    // A pipe that was passed to a process outside may never close.
    while running.stdout.printed.len() + running.stderr.printed.len() <= job.limits.output
        && running.read(Duration::ZERO)?
    {}

    output.files = snapshot.changed();
    let is_full = output.files.iter().any(|file| file.size == job.limits.file_size);
    if output.exit_code == Some(FILE_SIZE_EXIT) || is_full {
        output.exceeded.get_or_insert(Limit::FileSize);
    }
    (output.stdout, output.stderr) =
        (std::mem::take(&mut running.stdout.printed), std::mem::take(&mut running.stderr.printed));
    Ok(output)
}

impl Running {
    /// Returns once the sandbox is made, and waits at its gate.
    fn start(setup: &Setup, job: &Job) -> Result<Self, Failure> {
        let mut bubblewrap = command(setup, job).spawn()?;
        let (stdout, stderr) = (Pipe::new(bubblewrap.stdout.take()), Pipe::new(bubblewrap.stderr.take()));
        let (mut running, began) = (Self { bubblewrap, first: None, stdout, stderr }, Instant::now());
        while running.stdout.printed.pop().is_none() {
            if (running.stdout.file.is_none() && running.stderr.file.is_none()) || began.elapsed() > PATIENCE
            {
                return Err(Failure::NotMade(
                    String::from_utf8_lossy(&running.stderr.printed).trim().to_owned(),
                ));
            }
            running.read(TICK)?;
        }
        Ok(running)
    }

    /// Waits up to `patience` for output, and says whether there was any.
    fn read(&mut self, patience: Duration) -> io::Result<bool> {
        let open: Vec<&mut Pipe> =
            [&mut self.stdout, &mut self.stderr].into_iter().filter(|pipe| pipe.file.is_some()).collect();
        let mut polled: Vec<_> =
            open.iter().flat_map(|pipe| &pipe.file).map(|file| PollFd::new(file, PollFlags::IN)).collect();
        wait(&mut polled, patience)?;
        let ready: Vec<bool> = polled.iter().map(|one| !one.revents().is_empty()).collect();
        for (pipe, _) in open.into_iter().zip(&ready).filter(|(_, is_ready)| **is_ready) {
            pipe.read()?;
        }
        Ok(ready.contains(&true))
    }

    /// Returns once none of its processes is left.
    fn end(&mut self) {
        if let Some(first) = self.first.take() {
            let _ = pidfd_send_signal(&first, Signal::KILL);
            let _ = wait(&mut [PollFd::new(&first, PollFlags::IN)], PATIENCE);
        }
        let _ = self.bubblewrap.kill();
        let _ = self.bubblewrap.wait();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end();
    }
}

impl Pipe {
    fn new(end: Option<impl Into<OwnedFd>>) -> Self {
        Self { file: end.map(|end| end.into().into()), printed: Vec::new() }
    }

    fn read(&mut self) -> io::Result<()> {
        let mut buffer = [0; 16 * 1024];
        let count = self.file.as_mut().map_or(Ok(0), |file| file.read(&mut buffer))?;
        self.printed.extend(&buffer[..count]);
        self.file.take_if(|_| count == 0);
        Ok(())
    }
}

fn wait(polled: &mut [PollFd<'_>], patience: Duration) -> io::Result<()> {
    let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
    Ok(rustix::io::retry_on_intr(|| poll(polled, Some(&patience))).map(drop)?)
}

/// Sets what the kernel can hold the process `gate` and its children to.
fn restrain(gate: u32, limits: &Limits) -> io::Result<()> {
    let mut wanted = vec![(Resource::Fsize, limits.file_size), (Resource::Core, 0)];
    // It is only a backstop, so that the gauge can say what has happened.
    wanted.extend(
        counts_processes_by_namespace().then_some((Resource::Nproc, 2 * u64::from(limits.processes) + 2)),
    );
    for (resource, value) in wanted {
        // Nobody may raise a limit that the worker itself is under.
        let value = Some(value.min(rustix::process::getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        prlimit(Some(pid(gate)?), resource, Rlimit { current: value, maximum: value })?;
    }
    // The worker may be as nice already, and a container may refuse the other.
    let _ = rustix::process::setpriority_process(Some(pid(gate)?), NICENESS);
    let _ = fs::write(Path::new("/proc").join(gate.to_string()).join("oom_score_adj"), "1000");
    Ok(())
}

/// Before Linux 5.14, the limit counts all of the user's processes.
fn counts_processes_by_namespace() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    release.split(['.', '-']).take(2).map(|part| part.parse().unwrap_or(0)).ge([5, 14])
}

fn pid(number: u32) -> io::Result<Pid> {
    number.try_into().ok().and_then(Pid::from_raw).ok_or_else(|| io::Error::other("it has no process"))
}
