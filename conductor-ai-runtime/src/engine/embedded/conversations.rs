//! Runs that each go on from the one before. The database takes a next run only if the last is still as it was read.

use super::Embedded;
use crate::Result;
use crate::error::still_running;

impl Embedded {
    /// Oldest first.
    pub async fn runs_of_conversation(&self, agent: &str, id: &str) -> Result<Vec<String>> {
        let name = self.name_of(agent, id);
        let rows = self
            .database
            .read(move |store| store.runs_of_conversation(name.each_ref().map(|part| &**part), usize::MAX));
        Ok(rows.await?.into_iter().rev().map(|row| row.id).collect())
    }

    /// Also says whether one of its runs has this idempotency `key`.
    pub async fn last_of_conversation(
        &self,
        agent: &str,
        id: &str,
        key: Option<String>,
    ) -> Result<(Option<String>, bool)> {
        let name = self.name_of(agent, id);
        let reading = self.database.read(move |store| {
            let name = name.each_ref().map(|part| &**part);
            let is_known = key.map(|key| store.run_with_key(name, &key)).transpose()?.flatten().is_some();
            Ok((store.runs_of_conversation(name, 1)?.pop().map(|last| last.id), is_known))
        });
        reading.await
    }

    /// All its runs at once, or none.
    pub async fn delete_conversation(&self, agent: &str, id: &str) -> Result<()> {
        let name = self.name_of(agent, id);
        let deleting = self.database.erase(move |store| {
            let runs = store.runs_of_conversation(name.each_ref().map(|part| &**part), usize::MAX)?;
            if let Some(open) = runs.iter().find(|run| run.standing.ended.is_none()) {
                return Ok(Err(still_running(&open.id, "deleted")));
            }
            runs.iter().try_for_each(|run| store.delete(run.number)).map(Ok)
        });
        deleting.await?
    }

    fn name_of(&self, agent: &str, id: &str) -> [String; 3] {
        [agent.to_owned(), self.site.domain(), id.to_owned()]
    }
}
