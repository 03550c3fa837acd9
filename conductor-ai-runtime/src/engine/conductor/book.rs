//! What this process knows of one run's journal. Pages never change, so it only ever reads the new ones.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, Weak};

use futures_util::future::try_join_all;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use super::dialect::Team;
use super::page::{Cover, Head, Page, Pages};
use super::volume::{MAX_VOLUME_BYTES, PAGES_IN_VOLUME, Volumes};
use crate::client::Api;
use crate::engine::{Journal, Posted, RunRow};
use crate::journal::Entry;
use crate::machine::{Program, Run};
use crate::protocol::payload::InConversation;
use crate::{Result, lock};

const MAX_PARALLEL_READS: usize = 8;
const MAX_BULLETINS: usize = 4096;
/// Of the books that nothing uses any more.
const MAX_KEPT: usize = 32;

pub(super) struct Book {
    /// As it was at its start.
    pub row: RunRow,
    pub unique: String,
    pub program: Arc<Program>,
    pub place: Option<InConversation>,
    /// If it is a member of a team that is deployed by itself.
    pub team: Option<Team>,
    pub state: watch::Sender<State>,
    /// Held while this process changes the run's execution.
    pub turn: tokio::sync::Mutex<()>,
    /// The updates that end the tasks of its steps. It is closed from the start, so it can be waited for.
    pub closing: TaskTracker,
}

pub(super) struct State {
    pub pages: usize,
    pub head: Head,
    pub entries: Vec<Entry>,
    /// How many of them come before those of the latest volume, which may not be full yet.
    before_volume: usize,
    /// How many claims this process has on it.
    pub claims: usize,
    /// Whether the server has refused their last renewal, in a way that waiting does not mend.
    pub is_refused: bool,
    /// How many pages it had when its execution was last known to show its end.
    pub settled: usize,
    /// Whether any other execution than its pages may be open.
    pub has_company: bool,
    /// The latest, and how many there have been.
    pub bulletins: VecDeque<Posted>,
    pub bulletin_count: usize,
    /// The number of the latest bulletin of each driver.
    heard: HashMap<String, u64>,
}

#[derive(Default)]
pub(super) struct Shelf(Mutex<Books>);

#[derive(Default)]
struct Books {
    /// By the ids of their runs.
    all: HashMap<String, Weak<Book>>,
    kept: VecDeque<Arc<Book>>,
}

impl Book {
    pub fn new(
        row: RunRow,
        program: Arc<Program>,
        place: Option<InConversation>,
        team: Option<Team>,
        first: Page,
    ) -> Self {
        let state = State {
            pages: 1,
            head: first.head,
            entries: first.entries,
            before_volume: 0,
            claims: 0,
            is_refused: false,
            settled: 0,
            has_company: false,
            bulletins: VecDeque::new(),
            bulletin_count: 0,
            heard: HashMap::new(),
        };
        let closing = TaskTracker::new();
        closing.close();
        Self {
            unique: row.unique(),
            row,
            program,
            place,
            team,
            state: watch::Sender::new(state),
            turn: tokio::sync::Mutex::default(),
            closing,
        }
    }

    pub fn pages<'a>(&'a self, api: &'a Api) -> Pages<'a> {
        Pages { api, unique: &self.unique }
    }

    /// With the number of pages that it comes after.
    pub fn head(&self) -> (Head, usize) {
        let state = self.state.borrow();
        (state.head.clone(), state.pages)
    }

    pub fn row(&self) -> RunRow {
        self.row_in(&self.state.borrow())
    }

    pub fn row_in(&self, State { head, .. }: &State) -> RunRow {
        let claim = head.holder.as_ref().map(|holder| holder.token.clone());
        RunRow { standing: head.standing.clone(), claim, ..self.row.clone() }
    }

    /// Its fold, with the same.
    pub fn journal(&self) -> (Journal, Head, usize) {
        let state = self.state.borrow();
        let journal = Journal {
            row: self.row_in(&state),
            program: Arc::clone(&self.program),
            run: Run::of(&state.entries),
        };
        (journal, state.head.clone(), state.pages)
    }

    /// Reads all the pages that are new. The more it finds, the more it asks for at once.
    pub async fn catch_up(&self, api: &Api) -> Result<()> {
        let (first, mut next_volume) = (self.state.borrow().pages, 0);
        loop {
            if self.state.borrow().pages >= (first + MAX_PARALLEL_READS).max(next_volume) {
                next_volume = self.read_volumes(api).await?;
            }
            let next = self.state.borrow().pages;
            let count = ((next - first) / 2).clamp(1, MAX_PARALLEL_READS);
            let read = try_join_all((next..next + count).map(|number| self.pages(api).read(number))).await?;
            for (number, page) in (next..).zip(read) {
                let Some(page) = page else { return Ok(()) };
                self.add(number, page, true);
            }
        }
    }

    /// Gives the number of pages after which there may be another.
    async fn read_volumes(&self, api: &Api) -> Result<usize> {
        let first = self.state.borrow().pages / PAGES_IN_VOLUME + 1;
        let mut next = first;
        loop {
            let numbers = next..next + (next - first).clamp(1, MAX_PARALLEL_READS);
            for volume in try_join_all(numbers.map(|number| Volumes(self.pages(api)).read(number))).await? {
                let Some(volume) = volume else { return Ok(next * PAGES_IN_VOLUME) };
                self.add_volume(next, volume);
                next += 1;
            }
        }
    }

    /// It goes before the page with this `number`, so that no delete of the ended run can miss it.
    async fn bind_volume(&self, api: &Api, number: usize) {
        let volume = {
            let State { pages, head, entries, before_volume, .. } = &*self.state.borrow();
            let is_due = number.is_multiple_of(PAGES_IN_VOLUME) && *pages == number;
            let own = is_due.then(|| &entries[*before_volume..]);
            let own = own.filter(|own| crate::json_length(&(head, own)) <= MAX_VOLUME_BYTES);
            own.map(|own| Page { head: head.clone(), entries: own.to_vec() })
        };
        if let Some(volume) = volume {
            drop(Volumes(self.pages(api)).write(number / PAGES_IN_VOLUME, &volume).await);
        }
    }

    /// Says whether `page` has become the one with this `number`. If not, the book has the one that came first.
    pub async fn write(&self, api: &Api, number: usize, page: Page) -> Result<bool> {
        self.bind_volume(api, number).await;
        let cover = self.pages(api).cover(&page).await?;
        let rival = self.pages(api).write(number, &cover).await?;
        Ok(self.add_written(number, page, rival))
    }

    /// The same through any outage. Since it sends the same cover again, it always learns what has become of it.
    pub async fn write_patiently(&self, api: &Api, number: usize, page: Page) -> Result<bool> {
        self.bind_volume(api, number).await;
        let cover: Cover = crate::client::patiently(|| self.pages(api).cover(&page)).await?;
        let rival = crate::client::patiently(|| self.pages(api).write(number, &cover)).await?;
        Ok(self.add_written(number, page, rival))
    }

    /// Adds a page without entries, for as long as `change` gives a head for it. Says whether it has.
    pub async fn amend(&self, api: &Api, change: impl Fn(Head) -> Option<Head>) -> Result<bool> {
        loop {
            let (head, number) = self.head();
            let Some(head) = change(head) else { return Ok(false) };
            if self.write(api, number, Page { head, entries: Vec::new() }).await? {
                return Ok(true);
            }
            self.catch_up(api).await?;
        }
    }

    /// The server's stream may repeat a bulletin, and this process hears its own there.
    pub fn post(&self, driver: &str, number: u64, posted: Posted) {
        self.state.send_if_modified(|state| {
            let latest = state.heard.entry(driver.to_owned()).or_default();
            let is_new = number > std::mem::replace(latest, number.max(*latest));
            if is_new {
                state.bulletins.drain(..state.bulletins.len().saturating_sub(MAX_BULLETINS));
                state.bulletins.push_back(posted);
                state.bulletin_count += 1;
            }
            is_new
        });
    }

    pub fn note_company(&self) {
        self.state.send_if_modified(|state| {
            state.has_company = true;
            false
        });
    }

    fn add_written(&self, number: usize, page: Page, rival: Option<Page>) -> bool {
        let is_ours = rival.is_none();
        self.add(number, rival.unwrap_or(page), !is_ours);
        is_ours
    }

    /// The book may have got some or all of its pages meanwhile.
    fn add_volume(&self, number: usize, Page { head, entries }: Page) {
        self.state.send_if_modified(|state| {
            let (pages, before) =
                (number * PAGES_IN_VOLUME, head.standing.length.saturating_sub(entries.len()));
            let Some(known) = state.entries.len().checked_sub(before).filter(|_| state.pages < pages) else {
                return false;
            };
            state.entries.extend(entries.into_iter().skip(known));
            (state.pages, state.head, state.before_volume, state.has_company) = (pages, head, before, true);
            true
        });
    }

    fn add(&self, number: usize, Page { head, entries }: Page, is_foreign: bool) {
        self.state.send_if_modified(|state| {
            let is_next = state.pages == number;
            if is_next {
                if number.is_multiple_of(PAGES_IN_VOLUME) {
                    state.before_volume = state.entries.len();
                }
                state.entries.extend(entries);
                (state.pages, state.head) = (number + 1, head);
                state.has_company |= is_foreign;
            }
            is_next
        });
    }
}

impl Shelf {
    pub fn get(&self, id: &str) -> Option<Arc<Book>> {
        lock(&self.0).all.get(id)?.upgrade()
    }

    /// Gives the one that is there already, if that is of the same run.
    pub fn put(&self, book: Book) -> Arc<Book> {
        let Books { all, kept } = &mut *lock(&self.0);
        let known = all.get(&book.row.id).and_then(Weak::upgrade).filter(|known| known.unique == book.unique);
        known.unwrap_or_else(|| {
            let book = Arc::new(book);
            if all.len() == all.capacity() {
                all.retain(|_, book| book.strong_count() > 0);
            }
            all.insert(book.row.id.clone(), Arc::downgrade(&book));
            kept.truncate(MAX_KEPT - 1);
            kept.push_front(Arc::clone(&book));
            book
        })
    }

    pub fn remove(&self, id: &str) {
        let Books { all, kept } = &mut *lock(&self.0);
        all.remove(id);
        kept.retain(|book| book.row.id != id);
    }
}
