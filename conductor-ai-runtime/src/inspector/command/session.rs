//! What every command has: a client, the way to print, and its exit codes.

use std::process::ExitCode;

use serde_json::json;

use super::terminal::{self, BAD, PLAIN};
use crate::config::{Storage, variable};
use crate::{AgentClient, Config, Error, ErrorKind, Result, RunHandle};

/// An id that is as long is looked up without a server's index.
const WHOLE_ID_CHARS: usize = 32;
const MAX_CANDIDATES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exit {
    Done,
    /// No answer, a problem that a check has found, or a person's no.
    Negative,
    Invalid,
    NotFound,
    WrongState,
    Unusable,
}

pub(super) struct Session {
    pub client: AgentClient,
    pub domain: Option<String>,
    pub is_json: bool,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Tells of an `error`, on the error stream.
pub(super) fn report(error: &Error) -> Exit {
    terminal::remark(&[(BAD, "error: "), (PLAIN, &error.to_string())]);
    match error.kind() {
        ErrorKind::Run => Exit::Negative,
        ErrorKind::Invalid | ErrorKind::Deploy | ErrorKind::NotServed | ErrorKind::Dev => Exit::Invalid,
        ErrorKind::NotFound => Exit::NotFound,
        ErrorKind::NothingWaiting
        | ErrorKind::NotRunning
        | ErrorKind::StillRunning
        | ErrorKind::ConversationBusy
        | ErrorKind::Waiting => Exit::WrongState,
        _ => Exit::Unusable,
    }
}

impl Session {
    pub fn open(url: Option<&str>, domain: Option<String>, is_json: bool) -> Result<Self> {
        let config = Config::from_variables(|name| {
            url.filter(|_| name == "CONDUCTOR_SERVER_URL").map(str::to_owned).or_else(|| variable(name))
        })?;
        // The engine would make it, and a slip in the path would look like a store with no runs.
        if let Some(Storage::File(path)) = &config.storage
            && !path.is_file()
        {
            let problem = format!("there is no database at `{}`; check the path", path.display());
            return Err(Error::new(ErrorKind::NotFound, problem));
        }
        let client = AgentClient::new(domain.iter().fold(config, Config::domain))?;
        Ok(Self { client, domain, is_json })
    }

    /// The one run whose id is, or begins with, what was `typed`.
    pub async fn find(&self, typed: &str) -> Result<RunHandle> {
        let prefix = typed.trim().to_ascii_lowercase();
        let missing = || {
            let problem = format!("no run's id begins with {typed:?}; `conductor-ai runs` lists them");
            Error::new(ErrorKind::NotFound, problem)
        };
        if prefix.is_empty() || !prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(missing());
        }
        if prefix.len() >= WHOLE_ID_CHARS {
            let run = self.client.handle(&prefix);
            if crate::error::if_found(run.summary().await)?.is_some() {
                return Ok(run);
            }
        }
        match &self.client.ids_beginning_with(&prefix, MAX_CANDIDATES).await?[..] {
            [] => Err(missing()),
            [id] => Ok(self.client.handle(id)),
            ids => Err(Error::invalid(format!(
                "the ids of several runs begin with {typed:?}, such as {}; type more of it",
                ids.join(", ")
            ))),
        }
    }

    /// None is acted on unless all are found.
    pub async fn find_all(&self, typed: &[String]) -> Result<Vec<RunHandle>> {
        let mut runs: Vec<RunHandle> = Vec::new();
        for id in typed {
            let run = self.find(id).await?;
            if runs.iter().all(|known| known.execution_id() != run.execution_id()) {
                runs.push(run);
            }
        }
        Ok(runs)
    }

    /// Says what has been `done` to a `run`.
    pub fn acknowledge(&self, run: &RunHandle, done: &str) {
        if self.is_json {
            terminal::json(&json!({"execution_id": run.execution_id(), "done": done}));
        } else {
            terminal::line(&[(PLAIN, &format!("{done} {}", run.execution_id()))]);
        }
    }
}
