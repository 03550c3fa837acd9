//! Reads a journal as it grows, with the live text and the progress that come between its entries.

use std::collections::HashSet;
use std::time::SystemTime;

use futures_util::stream::{self, BoxStream, Stream, StreamExt};

use super::handle::{conclude, next_look};
use super::position::Position;
use super::teller::Teller;
use super::{RunHandle, earlier};
use crate::client::{patiently, time_at};
use crate::engine::{Feed, Journal};
use crate::{Event, Result, TimedEvent};

struct Reader {
    run: RunHandle,
    teller: Teller,
    /// From its first look on.
    followed: Option<(Journal, Feed)>,
    /// The ids of the waits of external agents that have been told.
    outside: HashSet<String>,
}

impl RunHandle {
    /// Its events from the beginning, through any outage of the server, up to [`Event::Ended`].
    ///
    /// A wait is told only while it is open.
    ///
    /// ```no_run
    /// use conductor_ai_runtime::Event;
    /// use futures_util::StreamExt;
    ///
    /// # async fn example(handle: conductor_ai_runtime::RunHandle) {
    /// let mut events = handle.events();
    /// while let Some(event) = events.next().await {
    ///     if let Event::ToolCall { agent, call, .. } = event {
    ///         println!("{agent} calls {}", call.name);
    ///     }
    /// }
    /// # }
    /// ```
    pub fn events(&self) -> impl Stream<Item = Event> + Send + Unpin + use<> {
        self.read(None).map(|timed| timed.event).boxed()
    }

    /// Its events with their times, after the one that had this [position](TimedEvent::position), or all for an empty one.
    ///
    /// Any process can go on from a position, and repeats and loses nothing, not even in the middle of a text. So it
    /// suits a browser's `Last-Event-ID`. The last event is always [`Event::Ended`].
    ///
    /// ```no_run
    /// use futures_util::StreamExt;
    ///
    /// # async fn example(handle: conductor_ai_runtime::RunHandle, last_event_id: &str) -> Result<(), Box<dyn std::error::Error>> {
    /// let mut events = handle.events_after(last_event_id)?;
    /// while let Some(event) = events.next().await {
    ///     println!("id: {}\ndata: {}\n", event.position, serde_json::to_string(&event)?);
    /// }
    /// # Ok(()) }
    /// ```
    pub fn events_after(
        &self,
        position: &str,
    ) -> Result<impl Stream<Item = TimedEvent> + Send + Unpin + use<>> {
        if !earlier::is_position(position, &self.execution_id) {
            Position::parse(position, &self.execution_id)?;
        }
        Ok(self.read(Some(position.to_owned())))
    }

    /// Only a reader with a `position` is told of the ends of waits, and is given positions.
    fn read(&self, position: Option<String>) -> BoxStream<'static, TimedEvent> {
        let run = self.clone();
        let opening = async move {
            let events = match patiently(|| run.earlier()).await {
                Ok(Some(earlier)) => earlier.events(position.as_deref()),
                Ok(None) => run.read_journal(position.as_deref()),
                Err(error) => Err(error),
            };
            events.unwrap_or_else(|error| {
                let (position, event) = (position.unwrap_or_default(), Event::Ended(Err(error)));
                stream::iter([TimedEvent { time: SystemTime::now(), position, event }]).boxed()
            })
        };
        stream::once(opening).flatten().fuse().boxed()
    }

    fn read_journal(&self, position: Option<&str>) -> Result<BoxStream<'static, TimedEvent>> {
        let start = Position::parse(position.unwrap_or_default(), &self.execution_id)?;
        let teller = Teller::new(self.engine.clone(), start, position.is_some());
        let next = async |reader: Option<Reader>| {
            let mut reader = reader?;
            let timed = reader.next().await;
            let is_last = matches!(timed.event, Event::Ended(_));
            Some((timed, (!is_last).then_some(reader)))
        };
        Ok(stream::unfold(
            Some(Reader { run: self.clone(), teller, followed: None, outside: HashSet::new() }),
            next,
        )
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
        let (id, is_first) = (&self.run.execution_id, self.followed.is_none());
        let (journal, feed) = match &mut self.followed {
            Some(followed) => followed,
            none => none.insert(self.run.engine.follow(id).await?),
        };
        if is_first {
            self.teller.position.pin(id, journal.row.nonce.as_deref())?;
        } else {
            feed.until_changed(next_look(journal)).await?;
        }
        if journal.row.standing.deadline.is_some() {
            feed.row().await?;
        }
        let (entries, bulletins);
        (journal.row, entries, bulletins) = feed.read(journal.run.length).await?;
        self.teller.tell(journal, &entries, bulletins, is_first);
        for wait in patiently(|| self.run.waits_outside(journal)).await? {
            if self.outside.insert(wait.id().to_owned()) {
                self.teller.push(SystemTime::now(), Event::Waiting(wait));
            }
        }
        if let Some(result) = conclude(&self.run.engine, journal).await {
            self.run.until_over(feed).await;
            self.teller.push(time_at(journal.run.changed), Event::Ended(result));
        }
        Ok(())
    }
}
