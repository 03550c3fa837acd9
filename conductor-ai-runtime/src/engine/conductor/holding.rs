//! Drives a run for as long as this runtime lives, since it must have this very code.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Conductor;
use super::bell::{self, Bell};
use super::book::Book;
use super::claim::Claim;
use super::lease::FIRST_RENEWAL;
use super::page::{Head, Holder};
use super::root::Note;
use crate::client::patiently;
use crate::engine::driver::Stay;
use crate::engine::{RunRow, Served};
use crate::journal::Millis;
use crate::{Result, lock};

/// Between two looks at a run that another driver has.
const PAUSE: Duration = Duration::from_millis(500);

/// By the id of each run that is to be taken over, what ends that wait.
pub(super) type Awaited = Mutex<HashMap<String, CancellationToken>>;

/// What a holder has last been seen to do.
struct Sign {
    pages: usize,
    beat: Option<Millis>,
    since: Instant,
}

impl Conductor {
    pub fn take_over(self: &Arc<Self>, row: &RunRow, served: &Served) {
        self.hold(row.id.clone(), served.clone(), None);
    }

    /// If the `claim` is lost, as while this process was frozen, it waits to have the run back.
    pub(super) fn hold(self: &Arc<Self>, id: String, served: Served, mut claim: Option<Claim>) {
        let engine = Arc::clone(self);
        self.site.tasks.spawn(async move {
            loop {
                if let Some(claim) = claim.take() {
                    claim.drive(served.clone(), Stay::ToEnd).await;
                    if engine.shelf.get(&id).is_none_or(|book| book.head().0.has_ended()) {
                        return;
                    }
                }
                let waiting = engine.site.shutdown.child_token();
                if let Some(earlier) = lock(&engine.awaited).insert(id.clone(), waiting.clone()) {
                    earlier.cancel();
                }
                let claimed = waiting.run_until_cancelled(patiently(|| engine.claim_when_free(&id))).await;
                waiting.cancel();
                lock(&engine.awaited).retain(|_, waiting| !waiting.is_cancelled());
                match claimed {
                    Some(Ok(Some(new))) => claim = Some(new),
                    Some(Err(error)) => {
                        return tracing::error!(execution_id = id, %error, "a run cannot be served");
                    }
                    _ => return,
                }
            }
        });
    }

    /// `None` if it ends first.
    async fn claim_when_free(self: &Arc<Self>, id: &str) -> Result<Option<Claim>> {
        let (book, mut root) = self.look(id).await?;
        let (mut sign, mut news) =
            (Sign { pages: 0, beat: None, since: Instant::now() }, book.state.subscribe());
        // A holder of many runs may take a longer term.
        let mut extra = Duration::ZERO;
        loop {
            let (head, pages) = book.head();
            if head.has_ended() {
                return Ok(None);
            }
            let shift = root.open_shift();
            let beat = shift.and_then(|shift| Note::of(&shift.output_data).beat);
            if let Some(shift) = shift.filter(|_| beat.is_some() && beat != sign.beat) {
                extra = Duration::from_secs(shift.callback_after_seconds).saturating_sub(self.terms.term);
            }
            let beat = beat.or(sign.beat);
            if shift.is_none() || (pages, beat) != (sign.pages, sign.beat) {
                sign = Sign { pages, beat: beat.filter(|_| shift.is_some()), since: Instant::now() };
            }
            // A holder renews a shift at once that has come after a wait.
            let is_new = sign.beat.is_none() && shift.is_some_and(|shift| shift.iteration > 1);
            let is_silent = sign.since.elapsed()
                >= if is_new { self.terms.grace } else { self.terms.whole.saturating_add(extra) };
            let is_free = head
                .holder
                .as_ref()
                .is_none_or(|holder| !bell::is_here(holder) && (is_silent || is_gone(holder)));
            if is_free && let Some(claim) = self.claim(&book, pages).await? {
                return Ok(Some(claim));
            }
            drop(news.wait_for(|state| state.claims == 0).await);
            tokio::time::sleep(PAUSE).await;
            if shift.is_none() {
                self.api.spare_moment().await;
            }
            root = book.look(&self.api).await?;
        }
    }

    /// `None` if the journal has more than so many `pages`.
    pub(super) async fn claim(self: &Arc<Self>, book: &Arc<Book>, pages: usize) -> Result<Option<Claim>> {
        let (bell, build) = (Bell::new(), self.site.build());
        let taken = |head: Head| {
            let (holder, build) = (Some(bell.holder.clone()), head.build.clone().or(Some(build.clone())));
            (book.head().1 == pages).then_some(Head { holder, build, ..head })
        };
        Ok(book.amend(&self.api, taken).await?.then(|| Claim::new(self, book, bell, FIRST_RENEWAL)))
    }
}

/// Whether it was a claim of this very process, which has been dropped.
pub(super) fn is_gone(holder: &Holder) -> bool {
    holder.domain == *bell::OWN_DOMAIN && !bell::is_here(holder)
}
