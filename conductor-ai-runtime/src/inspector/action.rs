//! What a person can do to a run, from the command or from the page.

use serde::Deserialize;
use serde_json::Value;

use crate::{Decision, Error, ErrorKind, Result, RunHandle, Wait, WaitKind};

#[derive(Clone, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(super) enum Action {
    /// The wait is named by its id, or by the [end](short_id) of that. Without it, the run must have just one.
    Answer {
        wait: Option<String>,
        answer: Answer,
    },
    Signal {
        text: String,
    },
    Pause,
    Resume,
    Stop,
    Cancel {
        reason: String,
    },
    Retry,
}

/// JSON comes as text, since a browser would round its large numbers.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Answer {
    Approve(String),
    Reject(String),
    Text(String),
    Json(String),
    /// The calls that are left out are approved.
    Decide(Vec<(String, Exception)>),
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Exception {
    Deny(String),
    Change(String),
}

impl Action {
    /// Says what has been done.
    pub async fn perform(self, run: &RunHandle) -> Result<&'static str> {
        match self {
            Self::Answer { wait, answer } => answer.give(&find_wait(run, wait.as_deref()).await?).await,
            Self::Signal { text } => run.signal(&text).await.map(|()| "signalled"),
            Self::Pause => run.pause().await.map(|()| "paused"),
            Self::Resume => run.resume().await.map(|()| "resumed"),
            Self::Stop => run.stop().await.map(|()| "stopping"),
            Self::Cancel { reason } => run.cancel(&reason).await.map(|()| "cancelled"),
            Self::Retry => run.retry().await.map(|_| "retried"),
        }
    }
}

impl Answer {
    async fn give(self, wait: &Wait) -> Result<&'static str> {
        match self {
            Self::Approve(comment) => wait.approve(&comment).await.map(|()| "approved"),
            Self::Reject(reason) => wait.reject(&reason).await.map(|()| "rejected"),
            Self::Text(text) => wait.respond(text).await.map(|()| "answered"),
            Self::Json(text) => wait.respond(parse(&text, "the answer")?).await.map(|()| "answered"),
            Self::Decide(exceptions) => wait.decide(decisions(wait, exceptions)?).await.map(|()| "decided"),
        }
    }
}

fn decisions(wait: &Wait, exceptions: Vec<(String, Exception)>) -> Result<Vec<(String, Decision)>> {
    let WaitKind::Approval { calls, .. } = wait.kind() else {
        return Err(Error::invalid(format!("{wait} is no approval, so it has no calls to deny or change")));
    };
    let mut decisions: Vec<_> = calls.iter().map(|call| (call.id.clone(), Decision::approve())).collect();
    for (id, exception) in exceptions {
        let decision = match exception {
            Exception::Deny(reason) => Decision::deny(reason),
            Exception::Change(text) => Decision::approve_with(parse(&text, &format!("the change to {id}"))?),
        };
        match calls.iter().filter(|call| call.id == id).count() {
            0 | 1 => decisions.retain(|(own, made)| *own != id || *made != Decision::approve()),
            _ => {
                let problem = format!("several calls have the id {id:?}; approve or reject all of them");
                return Err(Error::invalid(problem));
            }
        }
        decisions.push((id, decision));
    }
    Ok(decisions)
}

fn parse(text: &str, what: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|error| Error::invalid(format!("{what} is not JSON: {error}")))
}

/// The end of its id, which is enough to tell it from the other waits of its run.
pub(super) fn short_id(wait_id: &str) -> &str {
    wait_id.rsplit('-').next().unwrap_or(wait_id)
}

async fn find_wait(run: &RunHandle, wanted: Option<&str>) -> Result<Wait> {
    let (id, wanted) = (run.execution_id(), wanted.map(|wanted| wanted.trim().to_ascii_lowercase()));
    let mut waits = run.waits().await?;
    waits.retain(|wait| wanted.as_deref().is_none_or(|own| [wait.id(), short_id(wait.id())].contains(&own)));
    let error = match (<[Wait; 1]>::try_from(waits), wanted) {
        (Ok([wait]), _) => return Ok(wait),
        (Err(waits), _) if !waits.is_empty() => {
            let ids: Vec<&str> = waits.iter().map(Wait::id).collect();
            Error::invalid(format!("run {id} has several waits; name one with --wait: {}", ids.join(", ")))
        }
        (_, Some(wanted)) => Error::new(
            ErrorKind::NothingWaiting,
            format!("run {id} has no open wait {wanted:?}; it may have been answered, or the run has ended"),
        ),
        (_, None) => Error::new(ErrorKind::NothingWaiting, format!("run {id} is not waiting for anything")),
    };
    Err(error.of_run(id))
}
