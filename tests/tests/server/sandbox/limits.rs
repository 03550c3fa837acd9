//! Passing a limit is a result, and keeping within it is not held against the code.

use std::time::Duration;

use conductor_ai_tests::assert_mentions;
use serde_json::{Value, json};

use super::{python, run, shell, tool};

const MIB: u64 = 1 << 20;

#[track_caller]
fn assert_stopped(output: &Value, limit: &str) {
    assert_eq!(output["exit_code"], Value::Null, "{output}");
    assert_mentions(&output["limit"], limit);
}

#[tokio::test]
async fn time_is_limited_and_what_was_printed_is_kept() {
    let code = "print('began'); open('half.txt', 'w').write('a')\nimport time; time.sleep(600)";
    let output = run(tool(python().time_limit(Duration::from_secs(5))), &[code]).await.remove(0);
    assert_stopped(&output, "time limit of 5s");
    assert_eq!((&output["stdout"], &output["files"][0]["text"]), (&json!("began\n"), &json!("a")));
}

#[tokio::test]
async fn memory_is_limited_for_all_processes_and_temporary_files_together() {
    let forking = |before: &str, after: &str, pause: u32| {
        format!(
            "import os, time\n{before}\nfor _ in range(4):\n  if os.fork() == 0:\n    {after}; time.sleep({pause}); os._exit(0)\nfor _ in range(4): os.wait()"
        )
    };
    let holding = "data = b'x' * 40_000_000";
    let programs = [
        "import time; data = b'x' * 200_000_000; time.sleep(600)",
        &forking("", holding, 600),
        "import time\nfor n in range(20): open(f'/dev/shm/{n}', 'wb').write(b'x' * 10_000_000)\ntime.sleep(600)",
        &forking(holding, "pass", 1),
    ];
    let outputs = run(tool(python().memory_limit(100 * MIB)), &programs).await;
    outputs[..3].iter().for_each(|output| assert_stopped(output, "memory limit of 104857600 bytes"));
    assert_eq!(outputs[3], json!({"exit_code": 0, "stdout": "", "stderr": ""}));
}

#[tokio::test]
async fn shared_memory_counts_once_while_processes_come_and_go() {
    let code = "\
import os, time
data = b'x' * 40_000_000
for _ in range(60):
    for _ in range(8):
        if os.fork() == 0:
            time.sleep(0.01)
            os._exit(0)
    for _ in range(8): os.wait()";
    let sandbox = python().memory_limit(100 * MIB).time_limit(Duration::from_secs(300));
    assert_eq!(run(tool(sandbox), &[code]).await, [json!({"exit_code": 0, "stdout": "", "stderr": ""})]);
}

#[tokio::test]
async fn processes_and_threads_are_limited() {
    let starting = |count, start: &str, pause| {
        format!("import subprocess, threading, time\nfor _ in range({count}): {start}\ntime.sleep({pause})")
    };
    let (process, thread) =
        ("subprocess.Popen(['sleep', '600'])", "threading.Thread(target=time.sleep, args=[600]).start()");
    let programs = [&*starting(12, process, 600), &starting(12, thread, 600), &starting(7, process, 1)];
    let outputs = run(tool(python().process_limit(8)), &programs).await;
    outputs[..2].iter().for_each(|output| assert_stopped(output, "limit of 8 processes and threads"));
    assert_eq!(outputs[2]["exit_code"], 0);
}

#[tokio::test]
async fn a_files_size_is_limited() {
    let outputs =
        run(tool(python().file_size_limit(MIB)), &["open('big', 'wb').write(b'x' * 2_000_000)"]).await;
    assert_eq!(outputs[0]["files"], json!([{"path": "big", "bytes": MIB}]));
    assert_mentions(&outputs[0]["limit"], "size limit of 1048576 bytes");
    let outputs = run(tool(shell().file_size_limit(MIB)), &["yes > /tmp/big"]).await;
    assert_mentions(&outputs[0]["limit"], "size limit of 1048576 bytes");
}

#[tokio::test]
async fn output_is_cut_in_the_middle_and_a_flood_is_stopped() {
    let secret_at_the_cut = "printf 'x%.0s' {1..45}; printf $TOKEN; seq 1000";
    let outputs = run(
        tool(shell().shown_output(100)).with_credentials(["TOKEN"]),
        &["seq 100000", "yes é", secret_at_the_cut, "touch {1..60}"],
    )
    .await;
    let stdout = outputs[0]["stdout"].as_str().unwrap();
    assert!(
        stdout.starts_with("1\n2\n") && stdout.ends_with("99999\n100000\n") && stdout.len() < 250,
        "{stdout}"
    );
    assert_mentions(&stdout, "588795 bytes are left out");
    assert_stopped(&outputs[1], "Print less");
    assert_mentions(&outputs[2]["stdout"], "x[TOKE\\n");
    assert_eq!((outputs[3]["files"].as_array().unwrap().len(), &outputs[3]["more_files"]), (50, &json!(10)));

    let controls = r"head -c 200000 /dev/zero | tr '\0' '\1' | tee >(cat >&2); wait $!";
    assert_eq!(run(tool(shell().shown_output(100 * 1024)), &[controls]).await[0]["exit_code"], 0);
}
