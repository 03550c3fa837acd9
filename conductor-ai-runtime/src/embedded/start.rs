//! Stores a new run.

use std::sync::Arc;

use super::store::{Created, NewRun, Standing};
use super::{Engine, Journal, RunRow, Served, Version};
use crate::journal::{Fact, Opening, now};
use crate::machine::{Env, Run};
use crate::{Result, random_id};

#[derive(Default)]
pub(crate) struct Draft {
    pub opening: Opening,
    pub fork: Option<Fact>,
    pub key: Option<String>,
    /// None is empty.
    pub conversation: String,
    /// The number and the length of the run that it goes on from.
    pub after: Option<(i64, usize)>,
}

pub(crate) enum Started {
    Run(String),
    /// Its conversation has changed since it was read.
    Overtaken,
}

impl Engine {
    /// If it is `served`, this runtime alone drives it, for as long as that lives.
    pub async fn start(
        self: &Arc<Self>,
        version: &Version,
        draft: Draft,
        served: Option<&Served>,
    ) -> Result<Started> {
        let claim = served.map(|_| random_id());
        let (mut journal, mut new) = self.begin(version, draft);
        (new.row.claim, new.build) = (claim.clone(), served.map(|_| self.build()));
        match self.database.write(move |store| store.create(&new)).await? {
            Created::Overtaken => Ok(Started::Overtaken),
            Created::Known(row) => {
                if let Some(served) = served
                    && served.lack_for(&*self.program_of(&row).await?).is_none()
                {
                    self.take_over(&row, served);
                }
                Ok(Started::Run(row.id))
            }
            Created::New(number) => {
                journal.row.number = number;
                let id = journal.row.id.clone();
                if let Some((served, claim)) = served.zip(claim) {
                    self.drive(journal, served, claim);
                }
                Ok(Started::Run(id))
            }
        }
    }

    pub(super) fn begin(&self, Version { number, program }: &Version, draft: Draft) -> (Journal, NewRun) {
        let (id, session) = (random_id(), draft.opening.session.clone());
        let env = Env { program, now: now(), seed: &id };
        let (run, entries) = Run::begin_with(draft.opening, draft.fork, env);
        let row = RunRow {
            number: 0,
            agent: program.name.clone(),
            version: *number,
            domain: self.domain(),
            session,
            conversation: draft.conversation,
            is_stateful: program.is_stateful,
            started: env.now,
            standing: Standing::of(&run, env),
            claim: None,
            id,
        };
        let new = NewRun { row: row.clone(), key: draft.key, build: None, after: draft.after, entries };
        (Journal { row, program: Arc::clone(program), run }, new)
    }
}
