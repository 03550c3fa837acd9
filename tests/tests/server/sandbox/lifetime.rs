//! However a call ends, no process is left behind.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Stdio;
use std::time::Duration;

use conductor_ai_runtime::RunHandle;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::bubblewrap::BUBBLEWRAP;
use conductor_ai_tests::{Scene, assert_mentions, done, eventually, in_time, server};
use serde_json::json;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{outputs, python, running, tool};

/// Code that starts a daemon, which can be found by its one argument.
fn daemon(then: &str) -> (String, String) {
    let mark = format!("600.{}", fastrand::u64(..));
    let code =
        format!("import subprocess, time\nsubprocess.run('setsid sleep {mark} &', shell=True)\n{then}");
    (code, mark)
}

fn is_running(mark: &str) -> bool {
    let commands = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    commands.into_iter().any(|command| command == format!("sleep\0{mark}\0").as_bytes())
}

#[tokio::test]
async fn an_exit_a_limit_a_timeout_and_a_cancel_each_end_all_of_it() {
    let (short, long) = (Duration::from_secs(4), Duration::from_secs(600));
    for (pause, time_limit, timeout) in
        [(3, long, long), (600, short, long), (600, long, short), (600, long, long)]
    {
        let (code, mark) = daemon(&format!("time.sleep({pause})"));
        let scene = Scene::new([running(&[&code]), done()]);
        let agent = scene.agent().tool(tool(python().time_limit(time_limit)).with_timeout(timeout));
        let handle = scene.runtime.start(&agent.build().unwrap(), "go").await.unwrap();
        eventually(async || is_running(&mark)).await;
        if (pause, time_limit, timeout) == (600, long, long) {
            handle.cancel("enough").await.unwrap();
        } else {
            in_time(handle.result()).await.unwrap();
        }
        eventually(async || !is_running(&mark)).await;
    }
}

/// Starts a worker process and a run for it. The worker is never root, as a real one should not be.
async fn elsewhere(scene: &Scene) -> (Child, RunHandle, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    let program = folder.path().join("worker");
    assert!(
        Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_sandbox_worker"))
            .arg(&program)
            .status()
            .await
            .unwrap()
            .success()
    );
    let mut command = Command::new(program);
    if folder.path().metadata().unwrap().uid() == 0 {
        command.uid(65534).gid(65534).env("PATH", "/usr/local/bin:/usr/bin:/bin");
    }
    command.args([&scene.name, scene.model.name()]).arg(&*BUBBLEWRAP).current_dir(&folder);
    let mut worker = command
        .env("CONDUCTOR_SERVER_URL", server().url())
        .stdin(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut handle = None;
    eventually(async || {
        assert_eq!(worker.try_wait().unwrap(), None, "the worker has ended");
        handle = scene.runtime.client().start_deployed(&scene.name, "go").await.ok();
        handle.is_some()
    })
    .await;
    (worker, handle.unwrap(), folder)
}

#[tokio::test]
async fn so_does_the_workers_death() {
    let (code, mark) = daemon("time.sleep(600)");
    let scene = Scene::on_server([Reply::call("python", json!({"code": code}))]);
    let (mut worker, handle, _folder) = elsewhere(&scene).await;
    eventually(async || is_running(&mark)).await;
    worker.kill().await.unwrap();
    eventually(async || !is_running(&mark)).await;
    handle.cancel("enough").await.unwrap();
}

#[tokio::test]
async fn a_worker_that_is_not_root_collects_files_and_stops_endless_processes() {
    let endless = "import os, time\nwhile True:\n  try: os.fork() or time.sleep(600)\n  except OSError: pass";
    let calls = Reply::call("python", json!({"code": "open('a.txt', 'w').write('a')"}))
        .and_call("python", json!({"code": endless}));
    let scene = Scene::on_server([calls, done()]);
    let (_worker, handle, _folder) = elsewhere(&scene).await;
    in_time(handle.result()).await.unwrap();
    assert_eq!(outputs(&scene)[0]["files"][0]["text"], "a");
    assert_mentions(&outputs(&scene)[1]["limit"], "limit of 16 processes");
}
