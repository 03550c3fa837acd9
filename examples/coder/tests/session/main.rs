//! The program on a real repository and both engines, with a scripted model.

#![cfg(target_os = "linux")]

mod repository;
mod script;

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use conductor_ai_runtime::AgentClient;
use conductor_ai_runtime::dev::{DevServer, ScriptedModel};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use self::repository::{RUN_TESTS, Repository};

const MODEL: &str = "gpt-4o-coder";
/// Turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(200);

/// The program, and what it has printed. Dropping it kills it.
struct Terminal {
    process: Child,
    screen: Vec<u8>,
}

impl Terminal {
    fn start(
        engine: &str,
        repository: &Repository,
        model: &ScriptedModel,
        arguments: &[&str],
    ) -> Result<Self> {
        let process = Command::new(env!("CARGO_BIN_EXE_coder"))
            .arg(repository.path())
            .args(arguments)
            .env_clear()
            .env("PATH", std::env::var("PATH")?)
            .env("CONDUCTOR_SERVER_URL", engine)
            .env("CONDUCTOR_AGENT_LLM_MODEL", format!("openai/{MODEL}"))
            .envs([("OPENAI_BASE_URL", model.url()), ("OPENAI_API_KEY", "dummy")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        Ok(Self { process, screen: Vec::new() })
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.screen).into_owned()
    }

    async fn wait_for(&mut self, text: &str) -> Result<()> {
        while !self.text().contains(text) {
            let stdout = self.process.stdout.as_mut().context("no stdout")?;
            let read = tokio::time::timeout(PATIENCE, stdout.read_buf(&mut self.screen)).await;
            ensure!(matches!(read, Ok(Ok(1..))), "no {text:?} in:\n{}", self.text());
        }
        Ok(())
    }

    async fn answer(&mut self, path: &str, line: &str) -> Result<()> {
        self.wait_for(&format!("Allow this change to \"{path}\"? [y/N] ")).await?;
        Ok(self.process.stdin.as_mut().context("no stdin")?.write_all(line.as_bytes()).await?)
    }
}

#[tokio::test]
async fn on_conductor() -> Result<()> {
    let server = DevServer::builder().start().await?;
    knows_what_it_has_changed_after_an_interruption_and_reads_a_long_log(&server.url()).await?;
    mends_a_failing_test_in_sixty_turns_through_a_kill(&server.url()).await
}

#[tokio::test]
async fn on_the_embedded_engine() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let engine = format!("sqlite:{}/runs.db", folder.path().display());
    knows_what_it_has_changed_after_an_interruption_and_reads_a_long_log(&engine).await?;
    mends_a_failing_test_in_sixty_turns_through_a_kill(&engine).await
}

async fn knows_what_it_has_changed_after_an_interruption_and_reads_a_long_log(engine: &str) -> Result<()> {
    let (repository, model) = (Repository::new()?, ScriptedModel::start()?);
    model.respond_with(MODEL, script::interrupted);
    let mut first = Terminal::start(engine, &repository, &model, &[script::FIRST_TASK])?;
    first.wait_for("\n< ").await?;
    let id = first.process.id().context("no id")?.to_string();
    ensure!(Command::new("kill").args(["-INT", &id]).status().await?.success());
    first.wait_for("[Interrupted.").await?;
    assert_eq!(first.process.wait().await?.code(), Some(130));

    let mut second = Terminal::start(engine, &repository, &model, &["Go on, and say what has happened."])?;
    second.wait_for("[Done").await?;
    for told in [
        "Changed: src/new.py",
        "Cut short: shell",
        "Last line: FAILED test_200000",
        ": warning in test_123456",
    ] {
        assert!(second.text().contains(told), "{}", second.text());
    }
    assert!(model.requests(MODEL).iter().all(|request| request.body.to_string().len() < 60_000));

    ensure!(Terminal::start(engine, &repository, &model, &["--forget"])?.process.wait().await?.success());
    Terminal::start(engine, &repository, &model, &["What now?"])?.wait_for("I know of nothing.").await
}

async fn mends_a_failing_test_in_sixty_turns_through_a_kill(engine: &str) -> Result<()> {
    let (repository, model) = (Repository::new()?, ScriptedModel::start()?);
    assert!(!repository.shell(RUN_TESTS)?.status.success());
    model.respond_with(MODEL, script::responder());
    let start = |arguments: &[&str]| Terminal::start(engine, &repository, &model, arguments);

    let mut first = start(&["Make the failing test pass."])?;
    first.answer("tests/test_prices.py", "n\n").await?;
    // That reply never ends, so only live text can show it.
    first.wait_for(&format!("Turn {}:", script::STALLED_TURN)).await?;
    first.process.kill().await?;
    assert!(first.text().contains("[Compacted from "), "{}", first.text());

    let id = first.text().split_whitespace().nth(1).context("no id")?.to_owned();
    let mut second = start(&["--resume", &id])?;
    second.answer("rates.json", " Y\r\n").await?;
    second.wait_for("The test passes now.\u{FFFD}[2J\n[Done").await?;
    assert!(second.process.wait().await?.success());
    assert_eq!([&first, &second].map(|terminal| terminal.text().matches("[y/N]").count()), [1, 1]);

    assert!(repository.shell(RUN_TESTS)?.status.success());
    assert_eq!(repository.read("rates.json")?, script::RATES);
    assert!(repository.read("src/prices.py")?.ends_with("rate\r\n    return round(net + tax, 2)\r\n"));
    assert_eq!(
        repository.read("src/notes.txt")?,
        "18 20 22 24 26 28 30 32 34 36 38 42 44 46 48 50 52 54 56 end"
    );
    assert_eq!(
        repository.shell("git status --short")?.stdout,
        b" M rates.json\n M src/notes.txt\n M src/prices.py\n"
    );

    let result = AgentClient::new(conductor_ai_runtime::Config::new(engine))?.handle(&id).result().await?;
    assert_eq!(result.tool_calls().len(), script::TURNS - 1);
    for (turn, part) in [
        (1, "Mend the cause."),
        (script::FAILING_TESTS, "FAILED (errors=1)"),
        (script::WRITE_BY_CODE, "Read-only file system"),
        (script::WRITE_BY_LINK, "is a link"),
        (script::DENIED_WRITE, "The user said no."),
        (script::PASSING_TESTS, "\\nOK\\n"),
        (script::SKILL_SCRIPT, "+    tax = net * rate"),
    ] {
        let told = json!(result.tool_calls()[turn - 1].result).to_string();
        assert!(told.contains(part), "turn {turn}: {told}");
    }
    Ok(())
}
