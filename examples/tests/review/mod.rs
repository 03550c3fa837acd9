//! Kills the example at each of its stages. This executable stands for the example's own.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use conductor_ai::{Agent, Flow};
use conductor_ai_runtime::dev::{AgentTest, DevServer, Reply, ScriptedModel};

const AS_EXAMPLE: &str = "REVIEW_AS_EXAMPLE";

/// Starts the example, kills it once `is_time` has returned, and gives that.
fn killed<T>(
    url: &str,
    model: &ScriptedModel,
    input: &str,
    is_time: impl FnOnce(&mut dyn Iterator<Item = String>) -> T,
) -> T {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "tests::in_a_file", "--nocapture"]).env(AS_EXAMPLE, "1");
    command.env("CONDUCTOR_SERVER_URL", url).env("BATCH", format!("{}-{}", std::process::id(), model.url()));
    command.env("CONDUCTOR_AGENT_LLM_MODEL", "ollama/review").env("OLLAMA_BASE_URL", model.url());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let seen = is_time(&mut lines);
    child.kill().and_then(|()| child.wait()).unwrap();
    seen
}

fn kill_at_each_stage(url: &str) {
    let (model, asked) = (ScriptedModel::start().unwrap(), AtomicUsize::new(0));
    model.respond_with("review", move |_| {
        let reply = Reply::text("It reads well.");
        if (100..108).contains(&asked.fetch_add(1, SeqCst)) { reply.stalled_after(1) } else { reply }
    });
    // With eight that are stalled, the other hundred are stored.
    killed(url, &model, "", |_| {
        let began = Instant::now();
        while model.requests("review").len() < 108 {
            assert!(began.elapsed() < Duration::from_secs(200), "the reviews do not go on");
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    let mut printed = Vec::new();
    for (input, stage) in [
        ("", "Publish 200 notes?"),
        ("y\n", "Sleeping"),
        ("", "Publishing"),
        ("", "Published 200"),
        ("", "Published 200"),
    ] {
        killed(url, &model, input, |lines| {
            let mut lines = lines.inspect(|line| printed.push(line.clone()));
            assert!(lines.any(|line| line.contains(stage)), "it has ended before `{stage}`");
        });
    }
    let (requests, mut counts) = (model.requests("review"), BTreeMap::<_, usize>::new());
    for request in &requests {
        *counts.entry(request.prompt()).or_default() += 1;
    }
    assert_eq!((counts.len(), requests.len()), (200, 208));
    assert!(requests[100..108].iter().all(|stalled| counts[stalled.prompt()] == 2));
    let keys: Vec<_> = printed.iter().filter_map(|line| Some(line.split_once("Publishing")?.1)).collect();
    assert_eq!(keys, [keys[0]; 2], "only the attempt that was killed is made again");
}

#[test]
fn in_a_file() {
    if std::env::var_os(AS_EXAMPLE).is_some() {
        return super::main().unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    kill_at_each_stage(&format!("sqlite:{}", folder.path().join("review.db").display()));
}

#[tokio::test]
async fn on_a_server() {
    // A shared one would stay up, and take a fifth of a core from the other tests.
    let server = DevServer::builder().start().await.unwrap();
    kill_at_each_stage(&server.url());

    // A test on a server skips a sleep too.
    let test = AgentTest::on(server).unwrap();
    let sleeper = Agent::builder(test.name("sleeper"))
        .flow(async |flow: Flow, (): ()| flow.sleep(Duration::from_secs(86_400)).await);
    let run = test.runtime().start(&sleeper.build().unwrap(), "go").await.unwrap();
    run.result_within(Duration::from_secs(60)).await.unwrap();
}
