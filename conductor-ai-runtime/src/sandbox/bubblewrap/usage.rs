//! What a sandbox's processes use together, read from its own `/proc`.
//!
//! The kernel's limits are for one process, or do not hold for root, and an ordinary user may have no cgroup.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use conductor_ai::executor::{Limit, Limits};

/// About what the kernel holds for a file with nothing in it.
const BYTES_PER_FILE: u64 = 1024;

pub(super) struct Gauge {
    proc: PathBuf,
    temporary: Vec<File>,
}

impl Gauge {
    /// `root` leads to the sandbox's files.
    pub fn new<'a>(root: &Path, temporary: impl Iterator<Item = &'a str>) -> io::Result<Self> {
        let open = |folder: &str| File::open(root.join(folder.trim_start_matches('/')));
        Ok(Self { proc: root.join("proc"), temporary: temporary.map(open).collect::<io::Result<_>>()? })
    }

    pub fn exceeded(&self, limits: &Limits) -> Option<Limit> {
        // The first is bubblewrap's own.
        let processes: Vec<PathBuf> =
            pids(&self.proc).filter(|pid| *pid != 1).map(|pid| self.proc.join(pid.to_string())).collect();
        if processes.len() as u64 > limits.processes.into() {
            return Some(Limit::Processes);
        }
        let statuses: Vec<String> = processes.iter().map(|process| read(process, "status")).collect();
        if statuses.iter().filter_map(|status| sum(status, &["Threads"])).sum::<u64>()
            > limits.processes.into()
        {
            return Some(Limit::Processes);
        }
        let files = self.file_bytes();
        let is_over = |kibibytes: u64| files + 1024 * kibibytes > limits.memory;
        let shares_are_over = || is_over(processes.iter().map(|process| share(process)).sum());
        // A process that ends during one reading leaves its share to those that are read after it, so there are two.
        (is_over(statuses.iter().map(|status| resident(status)).sum())
            && shares_are_over()
            && shares_are_over())
        .then_some(Limit::Memory)
    }

    fn file_bytes(&self) -> u64 {
        let usage = self.temporary.iter().filter_map(|folder| rustix::fs::fstatvfs(folder).ok());
        usage
            .map(|all| {
                (all.f_blocks - all.f_bfree) * all.f_frsize + (all.f_files - all.f_ffree) * BYTES_PER_FILE
            })
            .sum()
    }
}

/// In KiB. It counts a page in full for each process that shares it.
fn resident(status: &str) -> u64 {
    sum(status, &["RssAnon", "RssShmem", "VmSwap"]).unwrap_or(0)
}

/// In KiB, with only its part of each shared page. That is slow to read, and a process may hide it.
fn share(process: &Path) -> u64 {
    sum(&read(process, "smaps_rollup"), &["Pss_Anon", "Pss_Shmem", "SwapPss"])
        // An earlier status would still count one that has ended since.
        .unwrap_or_else(|| resident(&read(process, "status")))
}

/// A process of this machine whose parent is `parent`.
pub(super) fn child_of(parent: u32) -> Option<u32> {
    let proc = Path::new("/proc");
    let mut pids: Vec<u32> = pids(proc).collect();
    // It most likely follows its parent closely.
    pids.sort_unstable_by_key(|pid| pid.wrapping_sub(parent));
    pids.into_iter()
        .find(|pid| sum(&read(&proc.join(pid.to_string()), "status"), &["PPid"]) == Some(parent.into()))
}

fn pids(proc: &Path) -> impl Iterator<Item = u32> {
    fs::read_dir(proc)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Empty if the process has ended. Its name is in there, and may be any bytes.
fn read(process: &Path, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(process.join(file)).unwrap_or_default()).into_owned()
}

/// Of the lines `name: number`, unless one is missing.
fn sum(text: &str, names: &[&str]) -> Option<u64> {
    let value = |name: &&str| text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    names.iter().map(|name| value(name)?.split_whitespace().next()?.parse::<u64>().ok()).sum()
}
