//! Passes a driver's bulletins on to other processes, through the server's stream of the run's events.
//!
//! That stream may lose or repeat any of them. It also hints that the journal has grown.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::book::Book;
use crate::client::{Api, ServerEvent};
use crate::engine::Posted;
use crate::journal::{Bulletin, Id};
use crate::protocol::codec::{decode, encode};

/// The server's own events of this type hold a step's name.
const EVENT_TYPE: &str = "thinking";
/// Pages that follow each other closely share a hint, and a run that is over by then needs none.
const BEFORE_HINT: Duration = Duration::from_millis(40);
/// For the events that the server has stored: from its first word, from one to the next, and in all.
const BEFORE_STORED: Duration = Duration::from_millis(250);
const BETWEEN_STORED: Duration = Duration::from_millis(25);
const TIME_TO_HEAR: Duration = Duration::from_secs(1);
/// Of those that wait for a slow server.
const MAX_UNSENT: usize = 1024;

/// The content of one event.
#[derive(Serialize, Deserialize)]
pub(super) struct Sent {
    /// The server keeps the events of a deleted run for minutes.
    pub run: String,
    pub driver: String,
    pub pages: usize,
    pub bulletins: Vec<Numbered>,
}

/// Its number rises from one of a driver's to the next.
#[derive(Serialize, Deserialize)]
pub(super) struct Numbered(pub u64, pub Posted);

pub(super) struct Herald {
    api: Api,
    book: Arc<Book>,
    driver: String,
    count: AtomicU64,
    /// `None` stands for a page.
    outbox: OnceLock<mpsc::Sender<Option<Numbered>>>,
}

impl Sent {
    pub fn of(event: &ServerEvent) -> Option<Self> {
        decode(&Some(event).filter(|event| event.kind == EVENT_TYPE)?.content()?)
    }
}

impl Book {
    /// Hears what another process's driver has shown of an open reply. The stream begins with its latest events.
    pub async fn overhear(&self, api: &Api) {
        let (journal, head, _) = self.journal();
        if self.state.borrow().claims > 0 || head.holder.is_none() || !journal.is_speaking() {
            return;
        }
        let (mut events, mut patience) = (api.events(&self.row.id), TIME_TO_HEAR);
        let hearing = async {
            while let Ok(Some(event)) = tokio::time::timeout(patience, events.next()).await {
                let sent = Sent::of(&event).filter(|sent| sent.run == self.unique);
                patience = if sent.is_some() { BETWEEN_STORED } else { patience.min(BEFORE_STORED) };
                if let Some(sent) = sent {
                    self.hear(sent);
                }
            }
        };
        drop(tokio::time::timeout(TIME_TO_HEAR, hearing).await);
    }

    pub fn hear(&self, Sent { driver, bulletins, .. }: Sent) {
        for Numbered(number, posted) in bulletins {
            self.post(&driver, number, posted);
        }
    }
}

impl Herald {
    pub fn new(api: &Api, book: &Arc<Book>, driver: &str) -> Self {
        let (count, outbox) = Default::default();
        Self { api: api.clone(), book: Arc::clone(book), driver: driver.to_owned(), count, outbox }
    }

    pub fn announce(&self, step: Id, bulletin: Bulletin) {
        let posted = Posted { step, after: self.book.state.borrow().entries.len(), bulletin };
        let number = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        self.book.post(&self.driver, number, posted.clone());
        self.send(Some(Numbered(number, posted)));
    }

    pub fn hint(&self) {
        self.send(None);
    }

    fn send(&self, news: Option<Numbered>) {
        let outbox = self.outbox.get_or_init(|| {
            let (outbox, unsent) = mpsc::channel(MAX_UNSENT);
            tokio::spawn(deliver(self.api.clone(), Arc::clone(&self.book), self.driver.clone(), unsent));
            outbox
        });
        drop(outbox.try_send(news));
    }
}

/// One event at a time, so that they arrive in their order.
async fn deliver(api: Api, book: Arc<Book>, driver: String, mut unsent: mpsc::Receiver<Option<Numbered>>) {
    while let Some(first) = unsent.recv().await {
        let mut bulletins = Vec::from_iter(first);
        if bulletins.is_empty() {
            let next = async {
                while let Some(news) = unsent.recv().await {
                    if news.is_some() {
                        return news;
                    }
                }
                None
            };
            bulletins.extend(tokio::time::timeout(BEFORE_HINT, next).await.ok().flatten());
        }
        bulletins.extend(std::iter::from_fn(|| unsent.try_recv().ok()).flatten());
        let (head, pages) = book.head();
        if !head.has_ended() {
            let sent = Sent { run: book.unique.clone(), driver: driver.clone(), pages, bulletins };
            drop(api.push_event(&book.row.id, EVENT_TYPE, &encode(&sent)).await);
        }
    }
}
