//! The program `conductor-ai`: the command as a process, and its page in a browser.

mod guards;
#[cfg(unix)]
mod page;
mod reading;
#[cfg(unix)]
mod speed;
mod steering;

use std::process::Stdio;

use conductor_ai::{Agent, ToolContext, ToolDef, ToolError};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, RunHandle, RunInput};
use conductor_ai_tests::{Log, Scene, engine, engine_url, in_time, tests_embedded};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

pub use self::reading::shows_and_answers_a_run_without_a_journal;

const PROGRAM: &str = env!("CARGO_BIN_EXE_inspector");

#[derive(Debug)]
struct Printed {
    code: i32,
    out: String,
    error: String,
}

/// A running `conductor-ai ui`.
struct Page {
    link: String,
    process: Child,
}

async fn spawn(arguments: &[&str]) -> Child {
    // The command makes no file, and this test may be the first to need it.
    if tests_embedded() {
        assert!(AgentClient::new(engine()).unwrap().check_server([]).await.unwrap().is_ready());
    }
    let mut command = Command::new(std::env::var("INSPECTOR_PROGRAM").as_deref().unwrap_or(PROGRAM));
    command.env_clear().env("CONDUCTOR_SERVER_URL", engine_url()).args(arguments).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

async fn typing(input: &str, arguments: &[&str]) -> Printed {
    let mut process = spawn(arguments).await;
    process.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let output = in_time(process.wait_with_output()).await.unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Printed { code: output.status.code().unwrap(), out, error }
}

/// What it prints, if it succeeds.
async fn text_of(arguments: &[&str]) -> String {
    let printed = typing("", arguments).await;
    assert_eq!(printed.code, 0, "{arguments:?}: {printed:?}");
    printed.out
}

async fn json_of(arguments: &[&str]) -> Vec<Value> {
    let out = text_of(&[arguments, &["--json"]].concat()).await;
    out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

async fn assert_fails(arguments: &[&str], code: i32, reason: &str) {
    let printed = typing("", arguments).await;
    assert!(printed.code == code && printed.error.contains(reason), "{arguments:?}: {printed:?}");
}

fn ids_in(lines: &[Value]) -> Vec<&str> {
    lines.iter().map(|line| line["execution_id"].as_str().unwrap()).collect()
}

impl Page {
    async fn serve(options: &[&str]) -> Self {
        let mut process = spawn(&[&["ui"], options].concat()).await;
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { link: in_time(lines.next_line()).await.unwrap().unwrap(), process }
    }

    fn of_run(&self, run: &RunHandle) -> String {
        format!("{}#/runs/{}", self.link, run.execution_id())
    }
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Refund {
    cents: u64,
}

/// It needs approval, and logs what it has paid.
fn refund(paid: &Log<u64>) -> ToolDef {
    let paid = paid.clone();
    let tool = ToolDef::from_blocking_fn("refund", "Refund.", move |Refund { cents }, ctx: ToolContext| {
        paid.push(cents);
        ctx.state().set("refunded", cents)?;
        Ok::<_, ToolError>(format!("paid {cents}"))
    });
    tool.with_approval_required()
}

fn refunding(amounts: &[u64]) -> Reply {
    let first = Reply::call("refund", json!({"cents": amounts[0]}));
    amounts[1..].iter().fold(first, |reply, cents| reply.and_call("refund", json!({"cents": cents})))
}

/// A run that has reached its first wait, or its end.
async fn settled(scene: &Scene, agent: &Agent, input: impl Into<RunInput>) -> RunHandle {
    let run = scene.runtime.start(agent, input).await.unwrap();
    in_time(run.next_wait()).await.unwrap();
    run
}
