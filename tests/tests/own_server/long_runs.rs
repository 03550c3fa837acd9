//! Long runs through kills and crashes, on a server with stock payload settings. `LONG_RUN_TURNS` makes them longer.

use std::process::Stdio;
use std::time::{Duration, Instant};

use conductor_ai::Agent;
use conductor_ai_runtime::dev::{DevServer, Reply, ScriptedModel};
use conductor_ai_runtime::{AgentClient, AgentRuntime, Event, Outcome, RunHandle};
use conductor_ai_tests::long::{next_page, publish, read, reader, reading, records, text_of};
use conductor_ai_tests::{Log, eventually, in_time, value};
use futures_util::StreamExt;
use serde_json::json;
use tokio::process::{Child, Command};

const BYTES: usize = 60_000;
const MAX_WORKER_MIB: u64 = 200;
const KINDS: [&str; 2] = ["hosted", "server"];

fn worker(server: &DevServer, model: &ScriptedModel) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_long_worker"));
    let variables = [
        ("CONDUCTOR_SERVER_URL", &*server.url()),
        ("OPENAI_BASE_URL", model.url()),
        ("OPENAI_API_KEY", "dummy"),
    ];
    command.env_clear().envs(variables).stdin(Stdio::piped()).kill_on_drop(true).spawn().unwrap()
}

/// Linux alone tells the peak.
async fn mib_of(process: &Child) -> u64 {
    let id = process.id().unwrap().to_string();
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<u64>().ok());
    let now = Command::new("ps").args(["-o", "rss=", "-p", &id]).output().await.unwrap().stdout;
    peak.unwrap_or_else(|| String::from_utf8(now).unwrap().trim().parse().unwrap()) / 1024
}

/// Approves what the run asks, and checks its end against its events.
async fn follow(handle: RunHandle, turns: usize, pages: Log<()>) {
    let (mut events, mut results, mut compactions) = (handle.events(), Vec::new(), 0);
    while let Some(event) = events.next().await {
        match event {
            Event::ToolResult { call, .. } => (results.push(call), pages.push(())).0,
            Event::Compacted { .. } => compactions += 1,
            Event::Waiting(wait) => eventually(async || wait.approve("").await.is_ok()).await,
            Event::Ended(result) => {
                let result = result.unwrap();
                let text = |page| value(text_of(page, if page == turns / 2 { 0 } else { BYTES }));
                let wrong = results.iter().enumerate().position(|(page, call)| call.result != text(page));
                assert_eq!((result.text(), results.len(), wrong), ("done", turns, None));
                assert!(result.tool_calls() == results && compactions > 0);
            }
            _ => {}
        }
    }
}

#[tokio::test]
async fn large_runs_with_compaction_and_an_approval_outlast_killed_workers_and_crashes_of_the_server() {
    let turns: usize = std::env::var("LONG_RUN_TURNS").map_or(20, |turns| turns.trim().parse().unwrap());
    let (kills, crashes) = (turns.div_ceil(30), turns.div_ceil(150));
    let model = ScriptedModel::start().unwrap();
    let mut server = DevServer::builder().model(&model).start().await.unwrap();
    for kind in KINDS {
        let read = reader(turns, BYTES);
        model.respond_with(&format!("gpt-4o-{kind}"), move |request| match next_page(request) {
            page if page == turns / 2 && !request.tools.is_empty() => {
                Reply::call("publish", json!({"page": page}))
            }
            _ => read(request),
        });
    }

    // A third run waits through it all, with a large record.
    let replies =
        || (0..28).map(|page| reading(page, 30_000)).chain([Reply::call("publish", json!({"page": 28}))]);
    model.script("waiter", replies());
    let waiter = Agent::builder("waiter")
        .model(conductor_ai::Model::server("openai/waiter"))
        .tool(read::tool())
        .tool(publish::tool());
    let runtime = AgentRuntime::new(server.config().domain("waiter")).unwrap();
    let waiting = runtime.start(&waiter.build().unwrap(), "go").await.unwrap();
    let patience = Duration::from_secs(600 + 10 * turns as u64);
    tokio::time::timeout(patience, waiting.next_wait()).await.expect("it hangs").unwrap().unwrap();

    let (client, mut process, began) =
        (AgentClient::new(server.config()).unwrap(), worker(&server, &model), Instant::now());
    let (mut handles, pages) = (Vec::new(), Log::default());
    for kind in KINDS {
        eventually(async || {
            client.start_deployed(kind, "go").await.map(|handle| handles.push(handle)).is_ok()
        })
        .await;
    }
    let url = server.url();
    let following = futures_util::future::join_all(
        handles.iter().map(|handle| follow(handle.clone(), turns, pages.clone())),
    );
    let upsetting = async {
        let (upsets, mut peak) = (kills + crashes, 0);
        for upset in 1..=upsets {
            while pages.entries().len() < KINDS.len() * turns * upset / (upsets + 1) {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            if upset % (upsets / crashes) == 0 {
                server.restart().await.unwrap();
            } else {
                peak = peak.max(mib_of(&process).await);
                process.kill().await.unwrap();
                process = worker(&server, &model);
            }
        }
        peak
    };
    let (_, peak) =
        tokio::time::timeout(patience, async { tokio::join!(following, upsetting) }).await.expect("it hangs");
    let peak = peak.max(mib_of(&process).await);
    println!(
        "{turns} turns of 60 KB on each kind of model, {kills} kills, {crashes} crashes: {:.0?}, a worker's peak {peak} MiB",
        began.elapsed()
    );
    assert!(peak < MAX_WORKER_MIB);
    for handle in &handles {
        assert!(records(&url, handle.execution_id()).await.len() > 2);
    }

    assert_eq!(waiting.waits().await.unwrap().len(), 1);
    waiting.cancel("enough").await.unwrap();
    let error = in_time(waiting.result()).await.unwrap_err();
    assert_eq!(
        (error.outcome(), error.progress().unwrap().tool_calls().len()),
        (Some(&Outcome::Cancelled), 28)
    );
}
