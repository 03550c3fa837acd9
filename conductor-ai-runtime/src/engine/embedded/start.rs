//! Stores a new run.

use std::sync::Arc;

use super::Embedded;
use super::store::{Created, NewRun};
use crate::engine::row::Standing;
use crate::engine::{Draft, Journal, RunRow, Served, Started, Version};
use crate::journal::now;
use crate::machine::{Env, Run};
use crate::{Result, random_id};

impl Embedded {
    /// If it is `served`, this runtime alone drives it, for as long as that lives.
    pub async fn start(
        self: &Arc<Self>,
        version: &Version,
        draft: Draft,
        served: Option<&Served>,
    ) -> Result<Started> {
        let claim = served.map(|_| random_id());
        let (mut journal, mut new) = self.begin(version, draft);
        (new.row.claim, new.build) = (claim.clone(), served.map(|_| self.site.build()));
        match self.database.write(move |store| store.create(&new)).await? {
            Created::Overtaken => Ok(Started::Overtaken),
            Created::Known(row) => {
                if let Some(served) = served
                    && row.standing.ended.is_none()
                    && served.lack_for(&*self.program_of(&row).await?).is_none()
                {
                    self.take_over(&row, served);
                }
                Ok(Started::Known(row.id))
            }
            Created::New(number) => {
                journal.row.number = number;
                let id = journal.row.id.clone();
                if let Some((served, claim)) = served.zip(claim) {
                    self.drive(journal, served, claim);
                }
                Ok(Started::New(id))
            }
        }
    }

    pub(super) fn begin(&self, Version { deployment, program }: &Version, draft: Draft) -> (Journal, NewRun) {
        let (id, session, is_queued) =
            (random_id(), draft.opening.session.clone(), draft.opening.behind.is_some());
        let env = Env { program, now: now(), seed: &id };
        let (run, entries) = Run::begin_with(draft.opening, draft.fork, env);
        let row = RunRow {
            number: 0,
            agent: program.name.clone(),
            version: deployment.version,
            nonce: None,
            domain: self.site.domain(),
            session,
            conversation: draft.conversation,
            is_stateful: program.is_stateful,
            started: env.now,
            standing: Standing::of(&run, env),
            claim: None,
            id,
        };
        let after = draft.after.map(|last| (last.number, (!is_queued).then_some(last.standing.length)));
        let new =
            NewRun { row: row.clone(), key: draft.key, build: None, after, entries, files: draft.files };
        (Journal { row, program: Arc::clone(program), run }, new)
    }
}
