//! The command: reads its arguments, and does what they say.

mod arguments;
mod check;
mod follow;
mod lists;
mod removal;
mod session;
mod show;
mod terminal;
mod words;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use serde_json::{Value, json};

use self::arguments::{Arguments, Command, Start, WaitTarget};
use self::session::{Exit, Session, report};
use self::terminal::{DIM, PLAIN};
use super::action::{Action, Answer, Exception};
use super::web::Site;
use crate::dev::Recording;
use crate::{Error, ErrorKind, Result, RunInput};

/// Runs the program with the arguments of this process.
pub fn main() -> ExitCode {
    let Arguments { command, url, domain, json } = Arguments::parse();
    let executor = tokio::runtime::Runtime::new()
        .map_err(|error| Error::new(ErrorKind::Unreachable, format!("the program cannot start: {error}")));
    let done = executor.and_then(|executor| {
        executor
            .block_on(async { Box::pin(run(&Session::open(url.as_deref(), domain, json)?, command)).await })
    });
    done.unwrap_or_else(|error| report(&error)).into()
}

async fn run(session: &Session, command: Command) -> Result<Exit> {
    match command {
        Command::Runs { filter, limit } => lists::runs(session, &filter, limit).await,
        Command::Show(run) => show::show(session, session.find(&run.id).await?).await,
        Command::Follow(run) => follow::follow(session, &session.find(&run.id).await?).await,
        Command::Waits { id, agent } => lists::waits(session, id, agent).await,
        Command::Approve { wait, comment, deny, change } => {
            answer(session, wait, approval(comment, &deny, change)).await
        }
        Command::Reject { wait, reason } => answer(session, wait, Answer::Reject(reason)).await,
        Command::Respond { wait, text, as_json } => {
            answer(session, wait, if as_json { Answer::Json(text) } else { Answer::Text(text) }).await
        }
        Command::Signal { run, text } => act(session, &[run.id], Action::Signal { text }).await,
        Command::Pause(runs) => act(session, &runs.ids, Action::Pause).await,
        Command::Resume(runs) => act(session, &runs.ids, Action::Resume).await,
        Command::Stop(runs) => act(session, &runs.ids, Action::Stop).await,
        Command::Cancel { runs, reason } => act(session, &runs.ids, Action::Cancel { reason }).await,
        Command::Retry(runs) => act(session, &runs.ids, Action::Retry).await,
        Command::Start(order) => start(session, order).await,
        Command::Record { run, file, redact } => record(session, &run.id, &file, &redact).await,
        Command::Delete { runs, yes } => removal::delete(session, &runs.ids, yes).await,
        Command::Prune { older_than, agent, yes } => removal::prune(session, older_than, agent, yes).await,
        Command::Versions { agent } => lists::versions(session, &agent).await,
        Command::Check { secret } => check::check(session, &secret).await,
        Command::Ui { port, read_only } => serve_page(session, port, read_only).await,
    }
}

/// A run that refuses keeps none of the others from it.
async fn act(session: &Session, ids: &[String], action: Action) -> Result<Exit> {
    let mut exit = Exit::Done;
    for run in session.find_all(ids).await? {
        match action.clone().perform(&run).await {
            Ok(done) => session.acknowledge(&run, done),
            Err(error) => exit = exit.max(report(&error)),
        }
    }
    Ok(exit)
}

async fn answer(session: &Session, WaitTarget { run, wait }: WaitTarget, answer: Answer) -> Result<Exit> {
    act(session, &[run.id], Action::Answer { wait, answer }).await
}

fn approval(comment: String, deny: &[String], change: Vec<(String, String)>) -> Answer {
    let denied = deny.iter().map(|typed| {
        let (call, reason) = typed.split_once('=').unwrap_or((typed, ""));
        (call.trim().to_owned(), Exception::Deny(reason.to_owned()))
    });
    let changed = change.into_iter().map(|(call, arguments)| (call, Exception::Change(arguments)));
    let exceptions: Vec<_> = denied.chain(changed).collect();
    if exceptions.is_empty() { Answer::Approve(comment) } else { Answer::Decide(exceptions) }
}

async fn start(session: &Session, order: Start) -> Result<Exit> {
    let mut input = RunInput::new(order.prompt);
    input = order.session.into_iter().fold(input, RunInput::session_id);
    input = order.conversation.into_iter().fold(input, RunInput::conversation);
    input = order.key.into_iter().fold(input, RunInput::idempotency_key);
    input = order.timeout.into_iter().fold(input, RunInput::timeout);
    for (key, text) in order.state {
        input = input.state(&key, serde_json::from_str(&text).unwrap_or(Value::String(text)));
    }
    let run = match order.agent_version {
        Some(version) => session.client.start_version(&order.agent, version, input).await?,
        None => session.client.start_deployed(&order.agent, input).await?,
    };
    if session.is_json {
        session.acknowledge(&run, "started");
    } else {
        terminal::line(&[(PLAIN, run.execution_id())]);
    }
    if order.follow { follow::follow(session, &run).await } else { Ok(Exit::Done) }
}

async fn record(session: &Session, id: &str, file: &Path, patterns: &[String]) -> Result<Exit> {
    let run = session.find(id).await?;
    let recording = Recording::of(&run).await?;
    patterns.iter().try_fold(recording, |recording, pattern| recording.redact(pattern))?.save(file)?;
    session.acknowledge(&run, "recorded");
    Ok(Exit::Done)
}

async fn serve_page(session: &Session, port: u16, is_read_only: bool) -> Result<Exit> {
    let site = Site::bind(session.client.clone(), session.domain.clone(), port, is_read_only).await?;
    if session.is_json {
        terminal::json(&json!({"url": site.link()}));
    } else {
        terminal::line(&[(PLAIN, &site.link())]);
        terminal::remark(&[(
            DIM,
            "Open this link. It holds the page's token, so keep it to yourself. Ctrl-C ends it.",
        )]);
    }
    site.serve().await.map(|()| Exit::Done)
}
