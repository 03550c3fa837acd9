//! Reading a run's events.
//!
//! They come from the run's record, and not from the server's stream, which has no call ids, misses
//! server-side tools and deeper agents, and shows internal tasks. So none is lost or repeated,
//! whatever happens to the connection. Only live text and progress come from that stream, ahead of the record.

use std::time::{Duration, Instant, SystemTime};

use futures_util::{StreamExt, stream};

use super::EarlierRun;
use super::position::Position;
use super::pulse::Pulse;
use super::teller::Teller;
use super::watch::Watch;
use crate::client::time_at;
use crate::{Event, Result, TimedEvent};

/// While one member writes, another may do things that send no event.
const LOOK_BESIDE_TEXT_AFTER: Duration = Duration::from_secs(5);

impl EarlierRun {
    pub fn events(&self, position: Option<&str>) -> Result<stream::BoxStream<'static, TimedEvent>> {
        let position = position.map(|position| Position::parse(position, &self.execution_id)).transpose()?;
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
        Ok(stream::unfold(Some(reader), next).boxed())
    }
}

struct Reader {
    handle: EarlierRun,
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
        let id = &self.handle.execution_id;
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
