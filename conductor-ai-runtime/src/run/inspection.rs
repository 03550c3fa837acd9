//! What the inspector reads of runs, beyond the public API.

use super::handle::next_look;
use super::listing::{summary, summary_of};
use super::waits::waits_of;
use super::{AgentClient, RunHandle, RunQuery, RunSummary, Wait};
use crate::client::{JOURNAL, Search};
use crate::engine::{Engine, Journal};
use crate::journal::{Entry, Fact, Millis};
use crate::machine::text_of;
use crate::{Error, ErrorKind, Result};

impl AgentClient {
    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Up to `limit` of them, in no order.
    pub(crate) async fn ids_beginning_with(&self, prefix: &str, limit: usize) -> Result<Vec<String>> {
        match &self.engine {
            Engine::Embedded(own) => own.ids_beginning_with(prefix, limit).await,
            Engine::Conductor(own) => {
                let search = Search { id_prefix: Some(prefix.to_owned()), ..Search::default() };
                let found = own.api.search(&search, 0).await?.into_iter();
                let runs = found.filter(|found| found.agent != JOURNAL && found.id.starts_with(prefix));
                Ok(runs.map(|found| found.id).take(limit).collect())
            }
        }
    }
}

impl RunHandle {
    /// As a list has it.
    pub(crate) async fn summary(&self) -> Result<RunSummary> {
        let id = &self.execution_id;
        match &self.engine {
            Engine::Embedded(own) => own.row(id).await.map(summary_of),
            Engine::Conductor(own) => {
                // It refuses what is no run's id.
                self.earlier().await?;
                let gone =
                    || Error::new(ErrorKind::NotFound, format!("run {id} has been deleted")).of_run(id);
                summary(own, id, &RunQuery::all()).await?.ok_or_else(gone)
            }
        }
    }

    /// Its [`prompt`](Self::prompt), without reading its journal. Empty if it is gone.
    pub(crate) async fn listed_prompt(&self) -> Result<String> {
        let prompt = match &self.engine {
            Engine::Embedded(own) => match own.opening(&self.execution_id).await? {
                Some(Entry { fact: Fact::Opened(opening), .. }) => Some(opening.prompt),
                _ => None,
            },
            Engine::Conductor(own) => {
                let record = own.api.brief_record(&self.execution_id).await?;
                record.and_then(|record| record.input.get("prompt").map(text_of))
            }
        };
        Ok(prompt.unwrap_or_default())
    }

    /// What the record of a run without a journal tells. `None` if it has a journal.
    pub(crate) async fn earlier_entries(&self) -> Result<Option<Vec<Entry>>> {
        let Some(earlier) = self.earlier().await? else { return Ok(None) };
        Box::pin(earlier.entries()).await.map(Some)
    }

    /// Its [`waits`](Self::waits) as of this `journal`.
    pub(crate) async fn waits_in(&self, journal: &Journal) -> Result<Vec<Wait>> {
        Ok([waits_of(&self.engine, journal), self.waits_outside(journal).await?].concat())
    }
}

impl Journal {
    pub(crate) fn summary(&self) -> RunSummary {
        summary_of(self.row.clone())
    }

    pub(crate) fn next_look(&self) -> Option<Millis> {
        next_look(self)
    }
}

impl Wait {
    /// That of the run which takes its answer.
    pub(crate) fn execution_id(&self) -> &str {
        &self.run
    }
}
