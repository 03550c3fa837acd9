//! Says when a run is worth another look.
//!
//! The server's event stream misses events, repeats them and outlives its run, so it serves only as
//! a hint. What a run has done is always read from its record, which a timer also prompts.

use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::time::Instant;

use super::watch::Watch;
use crate::ErrorKind;
use crate::client::patiently;
use crate::client::{Api, ServerEvent};
use crate::run::earlier::protocol::live::Sent;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// A run that ends within this needs no look but its last.
const FIRST_PAUSE_WITH_HINTS: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE_WITH_HINTS: Duration = Duration::from_secs(4);
/// How soon a run that has gone quiet is first prodded. Later prods are a sixth of the quiet time apart.
const PROD_AFTER: Duration = Duration::from_secs(5);
/// The server takes a task up within half a minute, unless it was killed while it did.
const REQUEUE_AFTER: Duration = Duration::from_secs(45);
const RECONNECT_AFTER: Duration = Duration::from_secs(2);

pub(super) struct Pulse {
    api: Api,
    execution_id: String,
    hints: Option<BoxStream<'static, ServerEvent>>,
    connect_at: Instant,
    pause: Duration,
    quiet_since: Instant,
    prod_at: Instant,
    /// The open executions below the run.
    below: Vec<String>,
    /// Since when each of the server's own tasks has been due, unless it has been queued afresh.
    due: HashMap<String, Option<Instant>>,
    /// Whether the run has gone on in a leg, whose events do not reach its stream.
    is_in_leg: bool,
}

/// Only a clear end counts: a run whose workers left after one odd reply would wait for ever.
pub(super) async fn until_ended(api: Api, id: String) {
    let (mut pulse, mut watch) = (Pulse::new(&api, &id), Watch::new(&api, &id));
    let is_over = async || match patiently(|| api.standing(&id)).await {
        Ok(run) => run.status.has_ended(),
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    while !is_over().await {
        pulse.find_stalls(&mut watch).await;
        pulse.next_milestone().await;
    }
}

impl Pulse {
    pub fn new(api: &Api, execution_id: &str) -> Self {
        let (api, execution_id) = (api.clone(), execution_id.to_owned());
        Self {
            api,
            execution_id,
            hints: None,
            connect_at: Instant::now(),
            pause: FIRST_PAUSE_WITH_HINTS,
            quiet_since: Instant::now(),
            prod_at: Instant::now() + PROD_AFTER,
            below: Vec::new(),
            due: HashMap::new(),
            is_in_leg: false,
        }
    }

    /// Takes in what the latest look of `watch` has found.
    pub fn note(&mut self, watch: &Watch) {
        self.note_open(watch);
        self.is_in_leg = watch.is_in_leg();
        if watch.has_moved() {
            self.quiet_since = Instant::now();
        }
    }

    /// For a caller who has no other use for a `watch`: finds what is to be prodded, once the run is quiet.
    pub async fn find_stalls(&mut self, watch: &mut Watch) {
        if self.quiet_since.elapsed() >= PROD_AFTER && self.prod_at <= Instant::now() + MAX_PAUSE_WITH_HINTS {
            let is_first = watch.is_new();
            if watch.look(None).await.is_ok() {
                self.note_open(watch);
                self.quiet_since =
                    if watch.has_moved() && !is_first { Instant::now() } else { self.quiet_since };
            }
        }
    }

    /// Waits for an event after which the run may have ended or begun to wait, and gives its type,
    /// or until it is time to look anyway.
    pub async fn next_milestone(&mut self) -> Option<String> {
        let is_milestone = |event: &ServerEvent| ["done", "error", "waiting"].contains(&event.kind.as_str());
        let event = self.next(is_milestone, MAX_PAUSE_WITH_HINTS).await?;
        self.hurry();
        Some(event.kind)
    }

    /// Looks more often too, since much that happens in a run sends no event. Gives live
    /// text or progress, which needs no look, or else `None`.
    pub async fn next_of_any_kind(&mut self) -> Option<Sent> {
        let sent = Sent::of(&self.next(|_| true, MAX_PAUSE).await?);
        if sent.is_none() {
            self.hurry();
        }
        sent
    }

    async fn next(
        &mut self,
        is_wanted: fn(&ServerEvent) -> bool,
        max_pause: Duration,
    ) -> Option<ServerEvent> {
        if self.hints.is_none() && self.connect_at <= Instant::now() {
            self.connect_at = Instant::now() + RECONNECT_AFTER;
            // One that is slow to open is kept: asking again would only add to a busy server's work.
            let mut hints = self.api.events(&self.execution_id);
            let is_refused = tokio::time::timeout(RECONNECT_AFTER, hints.next()).await == Ok(None);
            self.hints = (!is_refused).then_some(hints);
        }
        // Just after an event, a look is likely to find something.
        let is_routine = self.pause >= FIRST_PAUSE_WITH_HINTS;
        let max_pause = if self.is_in_leg { MAX_PAUSE } else { max_pause };
        let pause = self.pause.min(if self.hints.is_some() { max_pause } else { MAX_PAUSE });
        self.pause = pause * 2;
        let (api, last_moment) = (self.api.clone(), Instant::now() + max_pause * 2);
        let mut look_at = Instant::now() + pause;
        // A look makes the server read the whole run, so one that shows progress is left alone.
        while let Ok(event) = tokio::time::timeout_at(look_at, self.hint()).await {
            if is_wanted(&event) {
                return Some(event);
            }
            look_at = (Instant::now() + pause).min(last_moment);
        }
        if is_routine {
            let mut turn = pin!(api.spare_moment());
            loop {
                tokio::select! {
                    () = &mut turn => break,
                    event = self.hint() => if is_wanted(&event) { return Some(event) },
                }
            }
        }
        self.prod().await;
        None
    }

    /// Never completes without a stream.
    async fn hint(&mut self) -> ServerEvent {
        if let Some(hints) = &mut self.hints
            && let Some(event) = hints.next().await
        {
            self.quiet_since = Instant::now();
            return event;
        }
        self.hints = None;
        std::future::pending().await
    }

    fn note_open(&mut self, watch: &Watch) {
        self.below = watch.innermost();
        let since = |id: &String| self.due.get(id).copied().unwrap_or_else(|| Some(Instant::now()));
        self.due = watch.due().into_iter().map(|id| (id.clone(), since(&id))).collect();
    }

    /// An event can come just before the record shows it.
    fn hurry(&mut self) {
        self.pause = FIRST_PAUSE;
    }

    /// A server that is busy or has restarted can take minutes to notice that a lease has ended.
    async fn prod(&mut self) {
        let quiet = self.quiet_since.elapsed();
        if quiet >= PROD_AFTER && self.prod_at <= Instant::now() {
            self.prod_at = Instant::now() + (quiet / 6).max(PROD_AFTER);
            for id in [&self.execution_id].into_iter().chain(&self.below) {
                self.api.prod(id).await;
            }
            // A server that was killed at such a task would leave it for an hour.
            for (task, since) in &mut self.due {
                if since.is_some_and(|since| since.elapsed() >= REQUEUE_AFTER)
                    && self.api.requeue(task).await.is_ok()
                {
                    *since = None;
                }
            }
        }
    }
}
