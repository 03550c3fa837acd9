//! A stored run, as either engine gives it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::files::File;
use crate::journal::{Bulletin, Entry, Fact, Id, Millis, Opening, Writing, now};
use crate::machine::{Env, Mail, Program, Refused, Run, Step};
use crate::protocol::payload::InConversation;
use crate::{Outcome, Status};

#[derive(Clone)]
pub(crate) struct RunRow {
    /// Its place in the embedded engine's file.
    #[cfg_attr(not(feature = "embedded"), expect(dead_code, reason = "only that engine reads it"))]
    pub number: i64,
    pub id: String,
    /// On Conductor, which gives the id of a deleted run out again.
    pub nonce: Option<String>,
    pub agent: String,
    pub version: u32,
    pub domain: String,
    pub session: Option<String>,
    /// Its id. None is empty.
    pub conversation: String,
    pub is_stateful: bool,
    pub started: Millis,
    pub standing: Standing,
    /// The token of the driver that has it.
    pub claim: Option<String>,
}

/// What is kept of a journal's fold, so that runs can be found without reading them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub length: usize,
    #[serde(with = "StatusForm")]
    pub status: Status,
    pub outcome: Option<Outcome>,
    pub ended: Option<Millis>,
    /// When it next needs a driver, and when the mere passing of time next changes it.
    pub wake: Option<Millis>,
    pub deadline: Option<Millis>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Status", rename_all = "snake_case")]
enum StatusForm {
    Running,
    Waiting,
    Paused,
    Ended,
}

/// It is the fold of what had been stored when it was last read.
pub(crate) struct Journal {
    pub row: RunRow,
    pub program: Arc<Program>,
    pub run: Run,
}

/// What a new run begins with.
#[derive(Clone, Default)]
pub(crate) struct Draft {
    pub opening: Opening,
    /// What follows the opening of a fork or a branch.
    pub fork: Option<Fact>,
    /// Those that it refers to, unless its conversation holds them.
    pub files: Vec<File>,
    pub key: Option<String>,
    /// The id of its conversation, of which none is empty, and the run that it goes on from.
    #[cfg_attr(not(feature = "embedded"), expect(dead_code, reason = "only that engine reads it"))]
    pub conversation: String,
    pub after: Option<RunRow>,
    /// On Conductor, its place in that conversation.
    pub place: Option<InConversation>,
}

pub(crate) enum Started {
    New(String),
    /// Its idempotency key has started this run before.
    Known(String),
    /// Its conversation has changed since it was read.
    Overtaken,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Posted {
    pub step: Id,
    /// How many entries its run had by then.
    pub after: usize,
    pub bulletin: Bulletin,
}

/// What no other run has had, or will have.
pub(super) fn unique(id: &str, nonce: Option<&str>) -> String {
    nonce.map_or_else(|| id.to_owned(), |nonce| format!("{id}-{nonce}"))
}

impl RunRow {
    pub fn unique(&self) -> String {
        unique(&self.id, self.nonce.as_deref())
    }

    pub fn domain(&self) -> Option<&str> {
        Some(&*self.domain).filter(|domain| !domain.is_empty())
    }
}

impl Standing {
    pub fn of(run: &Run, env: Env<'_>) -> Self {
        let (ending, deadline) = (run.ending(), run.deadline(env));
        let status = match ending {
            Some(_) => Status::Ended,
            None if run.is_paused => Status::Paused,
            None if run.waits().next().is_some() => Status::Waiting,
            None => Status::Running,
        };
        Self {
            length: run.length,
            status,
            outcome: ending.and_then(Result::err).map(|end| end.outcome.clone()),
            ended: ending.map(|_| run.changed),
            wake: run.work().map(|(_, due)| due.max(run.changed)).chain(deadline).min(),
            deadline,
        }
    }

    pub fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now())
    }
}

impl Journal {
    pub fn env(&self) -> Env<'_> {
        Env { program: &self.program, now: now(), seed: &self.row.id }
    }

    /// See [`key_of`](crate::files::key_of).
    pub fn scope(&self) -> String {
        self.run.root().and_then(|root| root.opening.scope.clone()).unwrap_or_else(|| self.row.unique())
    }

    pub(super) fn is_speaking(&self) -> bool {
        self.run.steps.values().any(Step::speaks)
    }

    /// Whether the `entries`, which have been applied, end the run in the middle of a reply.
    pub(super) fn is_interrupted_by(&self, entries: &[Entry]) -> bool {
        entries.iter().any(|entry| matches!(entry.fact, Fact::Halted(_))) && self.is_speaking()
    }

    /// For such a run: applies and gives the entries that keep what the `bulletins` have shown.
    pub(super) fn keep_shown<'a>(&mut self, bulletins: impl IntoIterator<Item = &'a Posted>) -> Vec<Entry> {
        let mut replies = BTreeMap::<Id, Writing>::new();
        for Posted { step, after, bulletin } in bulletins {
            if let Bulletin::Wrote { attempt, pieces } = bulletin
                && self.run.steps.get(step).is_some_and(|open| open.attempt_from <= *after)
            {
                replies.entry(*step).or_default().add(attempt, pieces);
            }
        }
        let keep = |run: &mut Run, env: Env<'_>| {
            (
                replies
                    .into_iter()
                    .flat_map(|(step, reply)| run.keep_shown(step, reply.written, env))
                    .collect(),
                (),
            )
        };
        self.propose(keep).0
    }

    /// Has `decide` apply entries to the run, and gives those with all that follow from them. None is stored yet.
    pub(super) fn propose<T>(
        &mut self,
        decide: impl FnOnce(&mut Run, Env<'_>) -> (Vec<Entry>, T),
    ) -> (Vec<Entry>, T) {
        let env = Env { program: &self.program, now: now().max(self.run.changed), seed: &self.row.id };
        let (mut entries, decided) = decide(&mut self.run, env);
        entries.extend(self.run.advance(env));
        self.row.standing = Standing::of(&self.run, env);
        (entries, decided)
    }

    /// The same for `mail`. Without any, only the time has passed.
    pub(super) fn receive(&mut self, mail: Option<Mail>) -> (Vec<Entry>, Result<(), Refused>) {
        self.propose(|run, env| {
            let mut entries = run.advance(env);
            let taken = mail.map_or(Ok(()), |mail| run.receive(mail, env).map(|more| entries.extend(more)));
            (entries, taken)
        })
    }
}
