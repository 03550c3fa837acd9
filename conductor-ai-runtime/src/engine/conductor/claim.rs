//! The right to drive a run on a server. The journal names its holder, so one that has lost it can add nothing.

use std::sync::Arc;
use std::time::Duration;

use conductor_ai::__runtime::BoxFuture;
use tokio::time::Instant;

use super::Conductor;
use super::bell::{self, Bell};
use super::book::Book;
use super::errand;
use super::herald::Herald;
use super::lease::Lease;
use super::mirror::Role;
use super::page::{Head, Page};
use super::steps::Visit;
use crate::engine::driver::{self, Appended, Stay};
use crate::engine::{Engine, Journal, Posted, Served};
use crate::host::Place;
use crate::journal::{Entry, Fact, Id, Millis, Task, now};
use crate::machine::{Command, Report};
use crate::{Result, worker};

/// A run that ends sooner is spared the requests for a bell.
const BEFORE_LISTENING: Duration = Duration::from_millis(100);
/// What is left undone then is done by whoever next looks at the run.
const TIME_TO_LEAVE: Duration = Duration::from_secs(3);

pub(super) struct Claim {
    engine: Arc<Conductor>,
    book: Arc<Book>,
    bell: Bell,
    lease: Option<Lease>,
    herald: Arc<Herald>,
    listen_at: Instant,
    listening: Option<worker::Claim>,
    /// The steps before this entry may have been begun by an earlier driver.
    inherited: Id,
    stays: bool,
}

impl Claim {
    /// For a run whose journal names the `bell`'s holder. Its shift is `first` put off after that time.
    pub fn new(engine: &Arc<Conductor>, book: &Arc<Book>, bell: Bell, first: Duration) -> Self {
        book.state.send_modify(|state| state.claims += 1);
        let (token, state) = (&bell.holder.token, book.state.borrow());
        Self {
            lease: Some(Lease::keep(engine, book, token, &bell.rung, first)),
            herald: Arc::new(Herald::new(&engine.api, book, token)),
            inherited: if state.pages > 1 { state.entries.len() } else { 0 },
            engine: Arc::clone(engine),
            book: Arc::clone(book),
            listen_at: Instant::now() + BEFORE_LISTENING,
            listening: None,
            stays: true,
            bell,
        }
    }

    pub async fn drive(mut self, served: Served, stay: Stay) {
        self.stays = matches!(stay, Stay::ToEnd);
        driver::drive(Arc::clone(&self.engine.site), self.book.journal().0, served, self, stay).await;
    }

    fn token(&self) -> &str {
        &self.bell.holder.token
    }

    async fn hand_back(&self) -> Result<()> {
        let (api, book) = (&self.engine.api, &self.book);
        book.closing.wait().await;
        if book.head().0.has_ended() && book.finish_at_once(api).await {
            return Ok(());
        }
        book.amend(api, |head| head.is_held_by(self.token()).then_some(Head { holder: None, ..head }))
            .await?;
        book.mirror(api, Role::Leaver).await.map(drop)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.book.state.send_modify(|state| state.claims -= 1);
    }
}

impl driver::Claim for Claim {
    const LINGER: Millis = 5000;

    fn engine(&self) -> Engine {
        Engine::Conductor(Arc::clone(&self.engine))
    }

    async fn bulletins(&self) -> Result<Vec<Posted>> {
        Ok(self.book.state.borrow().bulletins.iter().cloned().collect())
    }

    fn attempt(&self, place: Arc<Place>, command: Command) -> BoxFuture<Report> {
        let has_failed =
            |entry: &&Entry| matches!(entry.fact, Fact::AttemptFailed { step, .. } if step == command.step);
        let attempt = self.book.state.borrow().entries.iter().skip(command.step).filter(has_failed).count();
        let (engine, book, herald) =
            (Arc::clone(&self.engine), Arc::clone(&self.book), Arc::clone(&self.herald));
        let visit = Visit::new(engine, book, herald, &command, attempt, command.step < self.inherited);
        Box::pin(async move { visit.perform(&place, command).await })
    }

    fn abandon(&self, step: Id) {
        let (api, book) = (self.engine.api.clone(), Arc::clone(&self.book));
        self.engine
            .site
            .tasks
            .spawn(async move { tokio::time::timeout(TIME_TO_LEAVE, errand::end(&api, &book, step)).await });
    }

    async fn until_behind(&mut self, length: usize) {
        let mut news = self.book.state.subscribe();
        let token = self.bell.holder.token.clone();
        let changed = async {
            drop(news.wait_for(|state| state.entries.len() > length || !state.head.is_held_by(&token)).await)
        };
        let listen = async {
            if self.listening.is_none() {
                tokio::time::sleep_until(self.listen_at).await;
                self.listening = bell::listen(&self.engine.worker);
            }
            std::future::pending().await
        };
        tokio::select! {
            () = changed => {}
            () = listen => {}
        }
    }

    async fn read(&mut self, skipped: usize) -> Result<Option<Vec<Entry>>> {
        let state = self.book.state.borrow();
        Ok(state
            .head
            .is_held_by(self.token())
            .then(|| state.entries.get(skipped..).unwrap_or_default().to_vec()))
    }

    async fn append(&mut self, entries: Vec<Entry>, journal: &Journal) -> Result<Appended> {
        let (api, (head, number)) = (&self.engine.api, self.book.head());
        if !head.is_held_by(self.token()) {
            return Ok(Appended::Lost);
        }
        if head.standing.length + entries.len() != journal.run.length {
            return Ok(Appended::Behind);
        }
        let mut head = head.after(&journal.run, journal.env());
        // That spares the page with which it would leave.
        let only_waits = journal.run.steps.values().all(|step| matches!(step.task, Task::Wait(_)));
        let wakes_soon = head.standing.wake.is_some_and(|wake| wake < now() + Self::LINGER);
        head.holder.take_if(|_| !self.stays && only_waits && !wakes_soon);
        if self.book.write_patiently(api, number, Page { head, entries }).await? {
            self.herald.hint();
            return Ok(Appended::Done);
        }
        self.book.catch_up(api).await.map(|()| Appended::Behind)
    }

    async fn leave(mut self) {
        {
            // A renewal that is on its way must not follow the end of the shift.
            let _turn = tokio::time::timeout(TIME_TO_LEAVE, self.book.turn.lock()).await;
            self.lease = None;
        }
        let patience = async {
            self.engine.site.shutdown.cancelled().await;
            tokio::time::sleep(TIME_TO_LEAVE).await;
        };
        tokio::select! {
            _ = crate::client::patiently(|| self.hand_back()) => {}
            () = patience => {}
            () = tokio::time::sleep(TIME_TO_LEAVE), if !self.stays => {}
        }
    }
}
