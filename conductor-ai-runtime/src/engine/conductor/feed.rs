//! A run on a server, as it grows. One that this process drives is followed without a request.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use super::Conductor;
use super::book::{Book, State};
use super::herald::Sent;
use super::hints::Hints;
use super::mirror::Role;
use crate::client::patiently;
use crate::engine::driver::sleep_until;
use crate::engine::{Journal, Posted, RunRow};
use crate::journal::{Entry, Millis};
use crate::machine::Run;
use crate::{Result, Status};

/// How often a follower sees to a run that has gone quiet, which a server that has restarted may have forgotten.
const BETWEEN_VISITS: Duration = Duration::from_secs(5);

pub(crate) struct Feed {
    engine: Arc<Conductor>,
    book: Arc<Book>,
    news: watch::Receiver<State>,
    hints: Hints,
    /// How many bulletins it has given.
    seen: usize,
    visit_at: Instant,
}

impl Conductor {
    pub async fn follow(self: &Arc<Self>, id: &str) -> Result<(Journal, Feed)> {
        // Another process may have just answered a wait.
        let is_busy = |book: &Arc<Book>| {
            let state = book.state.borrow();
            state.claims > 0 && matches!(state.head.standing.status, Status::Running | Status::Ended)
        };
        let book = match self.shelf.get(id).filter(is_busy) {
            Some(book) => book,
            None => patiently(|| self.look(id)).await?.0,
        };
        let journal = Journal { row: book.row(), program: Arc::clone(&book.program), run: Run::default() };
        let (news, hints, visit_at) =
            (book.state.subscribe(), Hints::new(&self.api, id), Instant::now() + BETWEEN_VISITS);
        Ok((journal, Feed { engine: Arc::clone(self), book, news, hints, seen: 0, visit_at }))
    }
}

impl Feed {
    pub async fn row(&mut self) -> Result<RunRow> {
        if self.book.row().standing.is_overdue() {
            patiently(|| self.engine.deliver(&self.book.row.id, None, None)).await.map(drop)?;
        }
        Ok(self.book.row_in(&self.news.borrow_and_update()))
    }

    #[expect(clippy::unused_async, reason = "the other engine's waits for its file")]
    pub async fn read(&mut self, skipped: usize) -> Result<(RunRow, Vec<Entry>, Vec<Posted>)> {
        let state = self.news.borrow_and_update();
        let new = state.bulletin_count - std::mem::replace(&mut self.seen, state.bulletin_count);
        let bulletins =
            state.bulletins.iter().skip(state.bulletins.len().saturating_sub(new)).cloned().collect();
        Ok((self.book.row_in(&state), state.entries.get(skipped..).unwrap_or_default().to_vec(), bulletins))
    }

    pub async fn until_changed(&mut self, time: Option<Millis>) -> Result<()> {
        // A look of its own gives the error that the driver meets.
        let is_driven_here =
            Some(self.news.borrow()).is_some_and(|state| state.claims > 0 && !state.is_refused);
        let event = tokio::select! {
            biased;
            _ = self.news.changed() => {
                self.hints.hurry();
                self.visit_at = Instant::now() + BETWEEN_VISITS;
                return Ok(());
            }
            () = sleep_until(time) => return Ok(()),
            event = self.hints.next(), if !is_driven_here => event,
        };
        let (api, book) = (&self.engine.api, &self.book);
        let Some(sent) = event.as_ref().and_then(Sent::of) else {
            return if self.visit_at <= Instant::now() {
                self.visit_at = Instant::now() + BETWEEN_VISITS;
                patiently(|| book.visit(api)).await
            } else {
                patiently(|| book.look(api)).await.map(drop)
            };
        };
        if sent.run == book.unique {
            // What led to a step is told before its text.
            if sent.pages > book.head().1 {
                patiently(|| book.catch_up(api)).await?;
            }
            book.hear(sent);
        }
        Ok(())
    }

    /// Whoever dies between the last page and the end of the execution leaves that open.
    pub async fn until_settled(&mut self) {
        drop(
            self.news
                .wait_for(|state| {
                    state.claims == 0 || !state.head.has_ended() || state.settled == state.pages
                })
                .await,
        );
        let is_settled = |state: &State| state.settled == state.pages;
        if !is_settled(&self.news.borrow()) {
            drop(self.book.mirror(&self.engine.api, Role::Bystander).await);
        }
    }
}
