//! Runs that a process which serves their agent starts by itself.

use croner::Cron;

use super::{Embedded, ScheduleRow};
use crate::engine::{Draft, Version};
use crate::journal::{Millis, Opening, now};
use crate::{Error, ErrorKind, Result};

/// In UTC. `None` if it is no expression, or never matches again.
fn next_after(cron: &str, time: Millis) -> Option<Millis> {
    let time = chrono::DateTime::from_timestamp(i64::try_from(time / 1000).ok()?, 0)?;
    cron.parse::<Cron>().ok()?.find_next_occurrence(&time, false).ok()?.timestamp_millis().try_into().ok()
}

fn no_schedule(name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("the database has no schedule `{name}`"))
}

impl Embedded {
    pub fn ever_matches(cron: &str) -> bool {
        cron.split(' ').count() == 6 && next_after(cron, now()).is_some()
    }

    /// One of the same name is replaced, and stays paused if it was.
    pub async fn schedule(
        &self,
        name: &str,
        cron: String,
        version: &Version,
        opening: Opening,
    ) -> Result<ScheduleRow> {
        let mut row = ScheduleRow {
            name: name.to_owned(),
            is_paused: false,
            next: next_after(&cron, now()).unwrap_or(Millis::MAX),
            cron,
            agent: version.program.name.clone(),
            version: version.number(),
            domain: self.site.domain(),
            opening,
        };
        let storing = self.database.write(move |store| {
            if let Some(replaced) = store.schedule(&row.name)? {
                row.is_paused = replaced.is_paused;
                // A program that sets its schedules at each start must not lose the times at which it was down.
                row.next = if replaced.cron == row.cron { replaced.next } else { row.next };
            }
            store.put_schedule(&row).map(|()| row)
        });
        storing.await
    }

    pub async fn schedules(&self, agent: &str) -> Result<Vec<ScheduleRow>> {
        let agent = agent.to_owned();
        self.database.read(move |store| store.schedules(&agent)).await
    }

    /// It does not make up for the time in which it was paused.
    pub async fn set_paused(&self, name: &str, is_paused: bool) -> Result<()> {
        let own = name.to_owned();
        let changing = self.database.write(move |store| {
            let Some(row) = store.schedule(&own)? else { return Ok(false) };
            if row.is_paused != is_paused {
                let next = next_after(&row.cron, now()).unwrap_or(Millis::MAX);
                store.put_schedule(&ScheduleRow { is_paused, next, ..row })?;
            }
            Ok(true)
        });
        changing.await?.then_some(()).ok_or_else(|| no_schedule(name))
    }

    pub async fn delete_schedule(&self, name: &str) -> Result<()> {
        let own = name.to_owned();
        self.database
            .write(move |store| store.delete_schedule(&own))
            .await?
            .then_some(())
            .ok_or_else(|| no_schedule(name))
    }

    /// All the times that one has missed make one run.
    pub(super) async fn fire_schedules(&self, agent: &str) -> Result<()> {
        let (own, domain) = (agent.to_owned(), self.site.domain());
        for row in self.database.read(move |store| store.due_schedules(&own, &domain, now())).await? {
            let (version, next) =
                (self.version(agent, Some(row.version)).await?, next_after(&row.cron, now()));
            let (_, new) = self.begin(&version, Draft { opening: row.opening, ..Draft::default() });
            let firing = self.database.write(move |store| {
                let is_due = store.move_schedule(&row.name, row.next, next.unwrap_or(Millis::MAX))?;
                is_due.then(|| store.create(&new)).transpose().map(drop)
            });
            firing.await?;
        }
        Ok(())
    }
}
