//! Tells the holder of a run that its journal has news. A bell that is lost only delays that.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, Weak};

use conductor_ai::__runtime::BoxFuture;
use serde_json::{Map, json};
use tokio::sync::Notify;

use super::book::Book;
use super::errand::Errand;
use super::page::Holder;
use crate::client::{Api, Task};
use crate::worker::{self, Attempt, Handler, Report, Worker};
use crate::{lock, random_id};

const TASK: &str = "conductor_ai_bell";

/// The domain that only this process polls.
pub(super) static OWN_DOMAIN: LazyLock<String> =
    LazyLock::new(|| format!("conductor-ai-{}", &random_id()[..16]));

/// Those of this process's claims, by their tokens.
static BELLS: LazyLock<Mutex<HashMap<String, Weak<Notify>>>> = LazyLock::new(Mutex::default);

/// That of one claim, from before the journal names it.
pub(super) struct Bell {
    pub holder: Holder,
    pub rung: Arc<Notify>,
}

struct Porter;

impl Bell {
    pub fn new() -> Self {
        let (token, rung) = (random_id(), Arc::default());
        lock(&BELLS).insert(token.clone(), Arc::downgrade(&rung));
        Self { holder: Holder { token, domain: OWN_DOMAIN.clone() }, rung }
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        lock(&BELLS).remove(&self.holder.token);
    }
}

/// Whether it is a claim of this process that still stands.
pub(super) fn is_here(holder: &Holder) -> bool {
    lock(&BELLS).contains_key(&holder.token)
}

pub(super) async fn ring(api: &Api, book: &Book, holder: &Holder) {
    if holder.domain == *OWN_DOMAIN {
        return ring_here(&holder.token);
    }
    let errand = Errand::for_worker(TASK, Some(&holder.domain), &json!({"token": holder.token}));
    drop(errand.start(api, &book.unique, json!({})).await);
}

pub(super) fn ring_here(token: &str) {
    if let Some(rung) = lock(&BELLS).get(token).and_then(Weak::upgrade) {
        rung.notify_one();
    }
}

/// Answers the bells of other processes, until the claim is dropped.
pub(super) fn listen(worker: &Worker) -> Option<worker::Claim> {
    worker.claim(Some(&OWN_DOMAIN), vec![(TASK.to_owned(), Arc::new(Porter))]).ok()
}

impl Handler for Porter {
    fn is_same_as(&self, other: &dyn Any) -> Option<bool> {
        Some(other.is::<Self>())
    }

    fn is_work(&self) -> bool {
        false
    }

    fn handle(self: Arc<Self>, task: Arc<Task>, _: Attempt) -> BoxFuture<Report> {
        ring_here(task.input_data.get("token").and_then(|token| token.as_str()).unwrap_or_default());
        Box::pin(std::future::ready(Report::Done(Map::new())))
    }
}
