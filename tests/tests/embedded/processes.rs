//! Several processes on one file, and what the system does to them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use conductor_ai_runtime::{AgentClient, AgentRuntime, Config, RunHandle, RunQuery, Status};
use conductor_ai_tests::{Log, assert_mentions, eventually, in_time, ledger};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::url_of;

const PROGRAM: &str = env!("CARGO_BIN_EXE_ledger");

struct Shared {
    folder: tempfile::TempDir,
    /// What its processes have printed.
    lines: Log<String>,
}

/// It is killed when it is dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

impl Shared {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), lines: Log::default() }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("agents.db")
    }

    fn client(&self) -> AgentClient {
        AgentClient::new(Config::embedded(self.path())).unwrap()
    }

    fn start(&self, role: &str, work_milliseconds: u64) -> Process {
        let mut command = Command::new(PROGRAM);
        command
            .arg(role)
            .env("CONDUCTOR_SERVER_URL", url_of(&self.path()))
            .env("WORK_MILLISECONDS", work_milliseconds.to_string());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, lines) = (child.stdout.take().unwrap(), self.lines.clone());
        std::thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).for_each(|line| lines.push(line))
        });
        Process(child)
    }

    async fn printed(&self, count: usize) -> Vec<String> {
        eventually(async || self.lines.entries().len() >= count).await;
        self.lines.entries()
    }

    async fn only_run(&self) -> RunHandle {
        let client = self.client();
        client.handle(client.runs(RunQuery::all()).try_next().await.unwrap().unwrap().execution_id)
    }
}

fn signal(process: &Process, name: &str) {
    conductor_ai_tests::run(Command::new("kill").args([name, &process.0.id().to_string()]));
}

#[tokio::test]
async fn a_run_stays_with_its_process_even_frozen_and_goes_on_under_the_same_key_once_that_is_killed() {
    let shared = Shared::new();
    let first = shared.start("run", 600_000);
    let call = shared.printed(1).await.remove(0);
    let _second = shared.start("serve", 0);
    signal(&first, "-STOP");
    // The second serves other runs meanwhile, so it is up and has looked.
    let stuck = shared.only_run().await;
    for n in 10..13 {
        in_time(shared.client().start_deployed(ledger::NAME, (n * 10).to_string()).await.unwrap().result())
            .await
            .unwrap();
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    assert_eq!(shared.lines.entries().iter().filter(|line| **line == call).count(), 1);

    drop(first);
    let killed = Instant::now();
    assert_eq!(in_time(stuck.result()).await.unwrap().text(), ledger::answer_to(1));
    println!("The run has ended {:?} after the kill.", killed.elapsed());
    assert_eq!(shared.printed(13).await.iter().filter(|line| **line == call).count(), 2);
}

#[tokio::test]
async fn a_start_with_the_same_key_takes_a_dead_processs_run_over() {
    let shared = Shared::new();
    let first = shared.start("run", 600_000);
    shared.printed(1).await;
    drop(first);
    let _second = shared.start("run", 0);
    assert_eq!(shared.printed(5).await[4], ledger::answer_to(1));
}

/// `SOAK_RUNS` says how many.
#[tokio::test(flavor = "multi_thread")]
async fn runs_on_one_file_end_right_through_kills_of_three_processes() {
    let runs: u64 = std::env::var("SOAK_RUNS").map_or(400, |runs| runs.trim().parse().unwrap());
    let (shared, mut rng) = (Shared::new(), fastrand::Rng::with_seed(1));
    let (mut workers, client) = ([(); 3].map(|()| shared.start("serve", 30)), shared.client());
    client.deploy(&ledger::agent()).await.unwrap();
    let starting = stream::iter(0..runs)
        .map(async |n| (3 * n, client.start_deployed(ledger::NAME, (3 * n).to_string()).await.unwrap()));
    let working = async {
        let ended = starting
            .buffer_unordered(16)
            .map(async |(n, handle)| (n, in_time(handle.result()).await.unwrap()));
        ended.buffer_unordered(100).collect::<Vec<_>>().await
    };
    let mut kills = 0;
    let killing = async {
        loop {
            tokio::time::sleep(Duration::from_millis(rng.u64(20..300))).await;
            workers[rng.usize(..3)] = shared.start("serve", 30);
            kills += 1;
        }
    };
    let results = tokio::select! { results = working => results, () = killing => unreachable!() };

    for (n, result) in &results {
        assert_eq!((result.text(), result.tool_calls().len()), (&*ledger::answer_to(*n), 3));
    }
    let (mut keys, lines) = (BTreeMap::<String, BTreeSet<String>>::new(), shared.lines.entries());
    for (key, n) in lines.iter().map(|line| line.split_once(' ').unwrap()) {
        keys.entry(n.to_owned()).or_default().insert(key.to_owned());
    }
    assert!(keys.values().all(|keys| keys.len() == 1), "a call has run under two keys");
    let listed: Vec<_> = client.runs(RunQuery::all()).try_collect().await.unwrap();
    assert!(listed.len() == results.len() && listed.iter().all(|run| run.status == Status::Ended));
    assert!(kills > 0 && keys.len() == 3 * results.len());
    println!(
        "{runs} runs, {kills} kills, and {} of {} tool bodies ran again",
        lines.len() - keys.len(),
        keys.len()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_is_an_error_and_loses_no_run_that_was_acknowledged() {
    let shared = Shared::new();
    // A limit on the size of files stands for a full disk, which only root could make.
    let script = "trap '' XFSZ; ulimit -f 2000; exec \"$0\" fill";
    let mut command = Command::new("sh");
    let output = command
        .args(["-c", script, PROGRAM])
        .env("CONDUCTOR_SERVER_URL", url_of(&shared.path()))
        .output()
        .unwrap();
    assert_mentions(&String::from_utf8_lossy(&output.stderr), "is full");

    let (runtime, agent) = (AgentRuntime::new(Config::embedded(shared.path())).unwrap(), ledger::agent());
    let printed = String::from_utf8(output.stdout).unwrap();
    let acknowledged: Vec<_> = printed.lines().map(|line| line.split_once(' ').unwrap()).collect();
    assert!(acknowledged.len() > 3);
    let finishing = async {
        for (id, n) in &acknowledged {
            assert_eq!(
                runtime.handle(id).result().await.unwrap().text(),
                ledger::answer_to(n.parse().unwrap())
            );
        }
    };
    in_time(runtime.serve([&agent], finishing)).await.unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_that_is_read_only_is_named() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let shared = Shared::new();
    std::fs::set_permissions(shared.folder.path(), std::fs::Permissions::from_mode(0o500)).unwrap();
    // Root may write anywhere, unless it gives that up.
    let is_root = shared.folder.path().metadata().unwrap().uid() == 0;
    let mut command = Command::new(if is_root { "setpriv" } else { "env" });
    command.args(is_root.then_some("--bounding-set=-dac_override")).args([PROGRAM, "run"]);
    let output = command.env("CONDUCTOR_SERVER_URL", url_of(&shared.path())).output().unwrap();
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(error.contains("agents.db` cannot be used") && error.contains("may write to"), "{error}");
}
