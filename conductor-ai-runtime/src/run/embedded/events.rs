//! Reads a journal as it grows, with the live text and the progress that come between its entries.

use std::sync::Arc;
use std::time::SystemTime;

use futures_util::stream::{self, BoxStream, StreamExt};

use super::EmbeddedRun;
use super::handle::conclude;
use super::position::Position;
use super::teller::Teller;
use crate::client::time_at;
use crate::embedded::{Journal, Watch, not_found};
use crate::machine::Run;
use crate::{Event, Result, TimedEvent};

struct Reader {
    run: EmbeddedRun,
    teller: Teller,
    /// From its first look on.
    followed: Option<(Journal, Watch)>,
    /// The id of the latest bulletin.
    seen: i64,
}

impl EmbeddedRun {
    /// Only a reader with a `position` is told of the ends of waits, and is given positions.
    pub fn events(&self, position: Option<&str>) -> Result<BoxStream<'static, TimedEvent>> {
        let start = Position::parse(position.unwrap_or_default(), &self.id)?;
        let teller = Teller::new(Arc::clone(&self.engine), start, position.is_some());
        let next = async |reader: Option<Reader>| {
            let mut reader = reader?;
            let timed = reader.next().await;
            let is_last = matches!(timed.event, Event::Ended(_));
            Some((timed, (!is_last).then_some(reader)))
        };
        Ok(stream::unfold(Some(Reader { run: self.clone(), teller, followed: None, seen: 0 }), next)
            .fuse()
            .boxed())
    }
}

impl Reader {
    async fn next(&mut self) -> TimedEvent {
        loop {
            if let Some(event) = self.teller.ready.pop_front() {
                return event;
            }
            if let Err(error) = Box::pin(self.look()).await {
                self.teller.push(SystemTime::now(), Event::Ended(Err(error)));
            }
        }
    }

    async fn look(&mut self) -> Result<()> {
        let (engine, is_first) = (&self.run.engine, self.followed.is_none());
        let (journal, watch) = match &mut self.followed {
            Some(followed) => followed,
            none => {
                let row = engine.row(&self.run.id).await?;
                let (program, watch) = (engine.program_of(&row).await?, engine.database.watch(row.number));
                none.insert((Journal { row, program, run: Run::default() }, watch))
            }
        };
        if !is_first {
            self.run.until_changed(watch, journal.row.standing.deadline).await?;
        }
        if journal.row.standing.deadline.is_some() {
            self.run.row().await?;
        }
        let (id, number, skipped, seen) =
            (self.run.id.clone(), journal.row.number, journal.run.length, self.seen);
        let reading = engine.database.read(move |store| {
            Ok((store.run(&id)?, store.entries(number, skipped)?, store.bulletins(number, seen)?))
        });
        let (row, entries, bulletins) = reading.await?;
        journal.row = row.ok_or_else(|| not_found(&self.run.id))?;
        engine.check_whole(&journal.row, skipped + entries.len())?;
        self.seen = bulletins.last().map_or(seen, |last| last.id);
        self.teller.tell(journal, &entries, bulletins, is_first);
        if let Some(result) = conclude(journal) {
            self.run.until_traced().await;
            self.teller.push(time_at(journal.run.changed), Event::Ended(result));
        }
        Ok(())
    }
}
