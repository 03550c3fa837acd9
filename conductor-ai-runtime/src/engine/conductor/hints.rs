//! Says when an execution is worth another look. The server's stream misses events, so a timer does too.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::time::{Instant, sleep_until};

use crate::client::{Api, ServerEvent};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// From here on, looks take turns with those at other executions.
const MAX_PAUSE: Duration = Duration::from_secs(1);
const RECONNECT_AFTER: Duration = Duration::from_secs(2);

pub(super) struct Hints {
    api: Api,
    id: String,
    stream: Option<BoxStream<'static, ServerEvent>>,
    connect_at: Instant,
    pause: Duration,
    look_at: Instant,
}

impl Hints {
    pub fn new(api: &Api, id: &str) -> Self {
        let (api, id, now) = (api.clone(), id.to_owned(), Instant::now());
        Self { api, id, stream: None, connect_at: now, pause: FIRST_PAUSE, look_at: now + FIRST_PAUSE }
    }

    /// After a change, the next is likely to come soon.
    pub fn hurry(&mut self) {
        (self.pause, self.look_at) = (FIRST_PAUSE, Instant::now() + FIRST_PAUSE);
    }

    /// The next event, or `None` when it is time to look anyway.
    pub async fn next(&mut self) -> Option<ServerEvent> {
        if self.stream.is_none() && self.connect_at <= Instant::now() {
            (self.stream, self.connect_at) =
                (Some(self.api.events(&self.id)), Instant::now() + RECONNECT_AFTER);
        }
        // A look that has taken so long shows a server that is busy already.
        let is_routine = self.pause >= MAX_PAUSE || self.look_at + MAX_PAUSE <= Instant::now();
        let (api, stream, look_at) = (&self.api, &mut self.stream, self.look_at);
        let event = async {
            if let Some(events) = stream
                && let Some(event) = events.next().await
            {
                return event;
            }
            *stream = None;
            std::future::pending().await
        };
        let timer = async {
            sleep_until(look_at).await;
            if is_routine {
                api.spare_moment().await;
            }
        };
        tokio::select! {
            biased;
            () = timer => {}
            event = event => return Some(event),
        }
        self.pause = (self.pause * 2).min(MAX_PAUSE);
        self.look_at = Instant::now() + self.pause;
        None
    }
}
