//! The programs that are compared.
//!
//! Each serves the agent `BENCH_AGENT`, with `BENCH_TOOLS` tools that wait `BENCH_WAIT_MS`, and prints
//! `ready`. Ours pad each result to `BENCH_RESULT_BYTES`. For an input line `LANES RUNS TURNS` it makes `RUNS` runs in each of `LANES` lanes, and
//! prints `ran SECONDS ANSWER` for each.

use std::fs::File;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use procfs::process::Stat;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::stage::ANSWER;

const PATIENCE: Duration = Duration::from_secs(900);
const MIB: f64 = 1024.0 * 1024.0;

#[derive(Clone, Copy, PartialEq)]
pub struct Contestant {
    pub name: &'static str,
    command: &'static [&'static str],
    pub is_tuned: bool,
}

const RUST_SDK: &[&str] = &["target/release/rust-sdk"];
const PYTHON_SDK: &[&str] = &["target/venv/bin/python", "contestants/python-sdk/main.py"];

pub const OURS: Contestant =
    Contestant { name: "conductor-ai", command: &["target/release/ours"], is_tuned: false };
pub const HOSTED: Contestant =
    Contestant { name: "Hosted model", command: &["target/release/hosted"], is_tuned: false };
/// With a hosted model.
pub const RELEASED: Contestant =
    Contestant { name: "Last release", command: &["target/release/released"], is_tuned: false };
/// With the server's model.
pub const RELEASED_SERVER: Contestant = Contestant { name: "Release, server", ..RELEASED };
pub const EMBEDDED: Contestant =
    Contestant { name: "Embedded", command: &["target/release/embedded"], is_tuned: false };
pub const LANGGRAPH: Contestant = Contestant {
    name: "LangGraph",
    command: &["target/langgraph/bin/python", "contestants/langgraph/main.py"],
    is_tuned: false,
};
pub const RESTATE: Contestant =
    Contestant { name: "Restate", command: &["target/release/restate"], is_tuned: false };
pub const RUST: Contestant = Contestant { name: "Rust SDK", command: RUST_SDK, is_tuned: false };
pub const RUST_TUNED: Contestant = Contestant { name: "Rust SDK, tuned", command: RUST_SDK, is_tuned: true };
pub const ALL: [Contestant; 5] = [
    OURS,
    RUST,
    RUST_TUNED,
    Contestant { name: "Python SDK", command: PYTHON_SDK, is_tuned: false },
    Contestant { name: "Python SDK, tuned", command: PYTHON_SDK, is_tuned: true },
];

/// A hosted model takes no part in the measures of the worker alone.
pub const COLUMNS: [Contestant; 7] = [HOSTED, OURS, RELEASED, ALL[1], ALL[2], ALL[3], ALL[4]];

/// A contestant's tools.
#[derive(Clone, Copy, Default)]
pub struct Tools {
    pub count: usize,
    pub wait: Duration,
    pub result_bytes: usize,
    /// For ours: `guarded` adds both tool hooks and an approval, and `team` makes three agents in a row.
    pub shape: &'static str,
}

/// A contestant's process, and those that it has started. Dropping it kills them.
pub struct Running {
    pub agent: String,
    child: Child,
    group: i32,
    output: Lines<BufReader<ChildStdout>>,
}

impl Contestant {
    /// `model` is the URL of the provider.
    pub async fn start(self, server: &str, model: &str, tools: Tools) -> Result<Running> {
        let agent = format!(
            "{}{}{}",
            self.name.to_lowercase().replace([' ', ',', '-'], ""),
            tools.shape,
            tools.count
        );
        let tuning = [
            ("CONDUCTOR_WORKER_ALL_THREAD_COUNT", "32"),
            ("CONDUCTOR_WORKER_ALL_POLL_INTERVAL_MILLIS", "10"),
        ];
        let mut child = Command::new(self.command[0])
            .args(&self.command[1..])
            .env_clear()
            .envs(tuning.into_iter().filter(|_| self.is_tuned))
            .env("CONDUCTOR_SERVER_URL", server)
            .envs(
                [("OPENAI_BASE_URL", model), ("OPENAI_API_KEY", "dummy")]
                    .into_iter()
                    .filter(|_| [HOSTED, RELEASED, EMBEDDED, LANGGRAPH, RESTATE].contains(&self)),
            )
            .env("BENCH_AGENT", &agent)
            .env("BENCH_TOOLS", tools.count.to_string())
            .env("BENCH_WAIT_MS", tools.wait.as_millis().to_string())
            .env("BENCH_RESULT_BYTES", tools.result_bytes.to_string())
            .env("BENCH_SHAPE", tools.shape)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create("target/contestant.log")?)
            .spawn()
            .with_context(|| format!("cannot start {}; use bench/run", self.name))?;
        let output = BufReader::new(child.stdout.take().context("it has no output")?).lines();
        let group = child.id().context("it has ended")?.try_into()?;
        let mut running = Running { agent, child, group, output };
        running.line("ready").await?;
        Ok(running)
    }
}

impl Running {
    /// The seconds that each run took. A wrong answer is an error.
    pub async fn run(&mut self, lanes: usize, runs: usize, turns: usize) -> Result<Vec<f64>> {
        let input = self.child.stdin.as_mut().context("it has no input")?;
        input.write_all(format!("{lanes} {runs} {turns}\n").as_bytes()).await?;
        let mut times = Vec::new();
        for _ in 0..lanes * runs {
            let line = self.line("ran ").await?;
            let (seconds, answer) = line.split_once(' ').unwrap_or_default();
            ensure!(answer.contains(ANSWER), "{} got a wrong answer: {answer}", self.agent);
            times.push(seconds.parse()?);
        }
        Ok(times)
    }

    pub fn cpu_seconds(&self) -> Result<f64> {
        Ok(self.total(|stat| stat.utime + stat.stime)? / procfs::ticks_per_second() as f64)
    }

    /// Of the first process's living threads. The ticks of `cpu_seconds` are too coarse for one run.
    pub fn exact_cpu_seconds(&self) -> Result<f64> {
        let threads = procfs::process::Process::new(self.group)?.tasks()?;
        let nanoseconds = threads.filter_map(|thread| Some(thread.ok()?.schedstat().ok()?.sum_exec_runtime));
        Ok(nanoseconds.sum::<u64>() as f64 / 1e9)
    }

    pub fn resident_mib(&self) -> Result<f64> {
        Ok(self.total(|stat| stat.rss * procfs::page_size())? / MIB)
    }

    /// Of the first process alone.
    pub fn peak_mib(&self) -> Result<f64> {
        let kibibytes = procfs::process::Process::new(self.group)?.status()?.vmhwm.context("it has ended")?;
        Ok(kibibytes as f64 * 1024.0 / MIB)
    }

    fn total(&self, of: impl Fn(Stat) -> u64) -> Result<f64> {
        let stats = procfs::process::all_processes()?.filter_map(|process| process.ok()?.stat().ok());
        Ok(stats.filter(|stat| stat.pgrp == self.group).map(of).sum::<u64>() as f64)
    }

    /// The rest of the next line that begins with `start`.
    async fn line(&mut self, start: &str) -> Result<String> {
        loop {
            let line = tokio::time::timeout(PATIENCE, self.output.next_line()).await??;
            let line =
                line.with_context(|| format!("{} has ended; see bench/target/contestant.log", self.agent))?;
            if let Some(rest) = line.strip_prefix(start) {
                return Ok(rest.to_owned());
            }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = Pid::from_raw(self.group).map(|group| kill_process_group(group, Signal::KILL));
    }
}
