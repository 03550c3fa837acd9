//! Reading a run's events.
//!
//! They come from the run's record, and not from the server's stream, which has no call ids, misses
//! server-side tools and deeper agents, and shows internal tasks. So none is lost or repeated,
//! whatever happens to the connection. Only live text and progress come from that stream, ahead of the record.

use std::time::{Duration, Instant, SystemTime};

use futures_util::{Stream, StreamExt, stream};

use super::position::Position;
use super::pulse::Pulse;
use super::teller::Teller;
use super::watch::Watch;
use super::{Event, RunHandle, TimedEvent};
use crate::Result;
use crate::client::time_at;

/// While one member writes, another may do things that send no event.
const LOOK_BESIDE_TEXT_AFTER: Duration = Duration::from_secs(5);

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
        #[cfg(feature = "embedded")]
        if let Some(events) = self.embedded.as_ref().and_then(|run| run.events(None).ok()) {
            return events.map(|timed| timed.event).boxed();
        }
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
        #[cfg(feature = "embedded")]
        if let Some(run) = &self.embedded {
            return run.events(Some(position));
        }
        Ok(self.read(Some(Position::parse(position, &self.execution_id)?)))
    }

    fn read(&self, position: Option<Position>) -> stream::BoxStream<'static, TimedEvent> {
        let pulse = Pulse::new(&self.api, &self.execution_id);
        let watch = Watch::new(&self.api, &self.execution_id).patient();
        let teller = Teller::new(&self.api, position);
        let reader = Reader { handle: self.clone(), pulse, watch, teller, looked_at: None };
        let next = async |reader: Option<Reader>| {
            let mut reader = reader?;
            let timed = reader.next().await;
            let is_last = matches!(timed.event, Event::Ended(_));
            Some((timed, (!is_last).then_some(reader)))
        };
        stream::unfold(Some(reader), next).fuse().boxed()
    }
}

struct Reader {
    handle: RunHandle,
    pulse: Pulse,
    watch: Watch,
    teller: Teller,
    looked_at: Option<Instant>,
}

impl Reader {
    async fn next(&mut self) -> TimedEvent {
        loop {
            if let Some(event) = self.teller.ready.pop_front() {
                return event;
            }
            // What led to a call is told before its text, so a call that is new needs a look.
            if let Some(looked_at) = self.looked_at
                && let Some(sent) = self.pulse.next_of_any_kind().await
                && !self.teller.hear(sent)
                && looked_at.elapsed() < LOOK_BESIDE_TEXT_AFTER
            {
                continue;
            }
            if let Err(error) = self.look().await {
                self.teller.push(SystemTime::now(), Event::Ended(Err(error)));
            }
            self.looked_at = Some(Instant::now());
        }
    }

    async fn look(&mut self) -> Result<()> {
        let id = self.handle.id()?;
        self.watch.look(Some(&mut self.teller)).await.map_err(|error| error.of_run(id))?;
        self.pulse.note(&self.watch);
        if self.watch.has_ended() {
            let result = self.handle.result().await;
            self.teller
                .push(self.watch.end_time().map_or_else(SystemTime::now, time_at), Event::Ended(result));
        }
        self.teller.tell_waits(self.watch.waits());
        Ok(())
    }
}
