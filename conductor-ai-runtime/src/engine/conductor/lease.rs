//! Shows that a run's holder lives, by putting its shift off again and again. If that stops, the queue hands it out.
//!
//! This is done on a thread of its own, so that no lease depends on what the user's code does with its threads.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until};

use super::Conductor;
use super::book::{Book, State};
use super::mirror::Role;
use super::root::Note;
use crate::client::{Api, whole_seconds};
use crate::journal::now;
use crate::{Config, ErrorKind, Result};

/// A run that has no work is parked after this, so that an answer which comes at once costs the server nothing.
const BEFORE_PARKING: Duration = Duration::from_millis(50);
/// A shift that has been polled is out of its queue until then.
pub(super) const FIRST_RENEWAL: Duration = Duration::from_millis(300);
/// An end that comes through Conductor's own routes rings no bell.
const MAX_BETWEEN_LOOKS: Duration = Duration::from_secs(3);
const AFTER_FAILURE: Duration = Duration::from_millis(250);
/// A runtime has about so many renewals under way. With one for each run, a slow server would do little else.
const RENEWALS_AT_ONCE: u32 = 8;
/// However slow the server is, it is sent renewals this often.
const MAX_BETWEEN_RENEWALS: Duration = Duration::from_millis(30);

/// `None` if the system gives no further thread.
static KEEPER: LazyLock<Option<Handle>> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().ok()?;
    let (handle, thread) =
        (runtime.handle().clone(), std::thread::Builder::new().name("conductor-ai-leases".into()));
    thread.spawn(move || runtime.block_on(std::future::pending::<()>())).ok().map(|_| handle)
});

/// How `Config::lease` is divided. A shift is put off for the `term`, and the worker that then gets it gives its holder
/// the `grace`. So no run changes hands only because the server has been down.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub whole: Duration,
    pub term: Duration,
    pub grace: Duration,
    pub period: Duration,
}

/// Each lease of a runtime holds a clone while its run has work.
#[derive(Clone, Default)]
pub(super) struct Busy(Arc<()>);

/// Dropping it ends the renewals.
pub(super) struct Lease(AbortHandle);

struct Keeper {
    engine: Arc<Conductor>,
    book: Arc<Book>,
    token: String,
    bell: Arc<Notify>,
}

impl Terms {
    pub fn of(config: &Config) -> Self {
        let term = Duration::from_secs(whole_seconds(config.lease * 3 / 5));
        let grace = config.lease.saturating_sub(term).max(Duration::from_secs(1));
        Self { whole: config.lease, term, grace, period: (term / 2).min(MAX_BETWEEN_LOOKS) }
    }

    /// Those for one of so many `leases`, whose renewal `takes` so long.
    fn under_load(self, leases: u32, takes: Duration) -> Self {
        let period = self.period.max((takes / RENEWALS_AT_ONCE).min(MAX_BETWEEN_RENEWALS) * leases);
        Self { period, term: self.term.max(period * 2), ..self }
    }
}

impl Busy {
    fn count(&self) -> u32 {
        u32::try_from(Arc::strong_count(&self.0) - 1).unwrap_or(u32::MAX)
    }
}

impl Lease {
    /// It also has the run's execution follow its journal, and looks for news when the `bell` rings.
    pub fn keep(
        engine: &Arc<Conductor>,
        book: &Arc<Book>,
        token: &str,
        bell: &Arc<Notify>,
        first: Duration,
    ) -> Self {
        let keeper = Keeper {
            engine: Arc::clone(engine),
            book: Arc::clone(book),
            token: token.to_owned(),
            bell: Arc::clone(bell),
        };
        Self(
            KEEPER
                .clone()
                .unwrap_or_else(Handle::current)
                .spawn(keeper.keep(Instant::now() + first))
                .abort_handle(),
        )
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Keeper {
    async fn keep(self, mut next: Instant) {
        let mut news = self.book.state.subscribe();
        let is_idle = |state: &State| state.head.due.is_none();
        let (mut was_idle, mut is_parked) = (false, false);
        loop {
            let _busy = (!is_parked).then(|| self.engine.busy.clone());
            let tick = async {
                sleep_until(next).await;
                if is_parked {
                    self.api().spare_moment().await;
                }
            };
            tokio::select! {
                () = tick => {}
                () = self.bell.notified() => {}
                () = async { drop(news.wait_for(|state| is_idle(state) != was_idle).await) } => {
                    (was_idle, is_parked) = (!was_idle, false);
                    next = next.min(Instant::now() + if was_idle { BEFORE_PARKING } else { FIRST_RENEWAL });
                    continue;
                }
            }
            let began = Instant::now();
            let renewed = self.renew().await;
            let is_refused = renewed.as_ref().is_err_and(|error| !error.is_retryable());
            self.book
                .state
                .send_if_modified(|state| std::mem::replace(&mut state.is_refused, is_refused) != is_refused);
            match renewed {
                Ok(period) => (next, is_parked) = (began + period, was_idle),
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    return self.book.state.send_modify(|state| state.head.holder = None);
                }
                Err(_) => next = Instant::now() + AFTER_FAILURE,
            }
        }
    }

    /// Gives the time from this renewal to the next.
    async fn renew(&self) -> Result<Duration> {
        let began = Instant::now();
        let root = self.book.mirror(self.api(), Role::Holder(&self.token)).await?;
        // The server writes a task back as it has read it, which could undo the end of the shift.
        let _turn = self.book.turn.lock().await;
        let (head, pages) = self.book.head();
        let Some(shift) = root.open_shift().filter(|_| head.is_held_by(&self.token)) else {
            return Ok(self.engine.terms.period);
        };
        // The update takes about twice as long as the look.
        let terms = self.engine.terms.under_load(self.engine.busy.count(), began.elapsed() * 3);
        let note = Note { beat: Some(now()), ..Note::at(pages) };
        self.api().update_task(&root.postponing(shift, &note, whole_seconds(terms.term))).await?;
        Ok(terms.period)
    }

    /// A connection is served by the runtime that has opened it.
    fn api(&self) -> &Api {
        let Conductor { keepers_api, site, api, .. } = &*self.engine;
        keepers_api.get_or_init(|| Api::new(&site.config).unwrap_or_else(|_| api.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_grows_only_with_many_leases_on_a_slow_server() {
        let usual = Terms::of(&Config::new("http://localhost:8080/api"));
        let seconds = |leases, milliseconds| {
            let terms = usual.under_load(leases, Duration::from_millis(milliseconds));
            (terms.period.as_secs(), terms.term.as_secs())
        };
        assert_eq!([seconds(100, 60_000), seconds(1000, 20)], [(3, 6); 2]);
        assert_eq!([seconds(1000, 80), seconds(1000, 60_000)], [(10, 20), (30, 60)]);
    }
}
