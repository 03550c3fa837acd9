//! The one thread that uses a database, so that no call blocks the user's executor.
//!
//! All the jobs that are waiting share one transaction, and so one sync. None is answered before that has been committed.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{oneshot, watch};

use super::store::{Change, Problem, Store, Stored};
use crate::config::Storage;
use crate::{Error, ErrorKind, Result, lock};

/// Between two looks at what other processes have done. They get rarer for as long as nothing happens.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
const BETWEEN_TRIES: Duration = Duration::from_millis(250);
const MAX_JOBS_AT_ONCE: usize = 1024;

/// The runtimes of a process share one for each path.
static FILES: Mutex<BTreeMap<PathBuf, Weak<Database>>> = Mutex::new(BTreeMap::new());

pub(crate) struct Database {
    /// One in memory has none.
    path: Option<PathBuf>,
    /// The thread starts with the first job, and ends when this is dropped.
    jobs: OnceLock<std::io::Result<mpsc::Sender<Job>>>,
    watchers: Arc<Watchers>,
}

#[derive(Default)]
struct Watchers {
    /// By the number of each run.
    runs: Mutex<HashMap<(i64, Interest), watch::Sender<News>>>,
    all: watch::Sender<()>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Interest {
    /// Each fact and bulletin.
    All,
    /// Only a change after which the run is not running, or has a deadline.
    Halts,
}

/// It is sent anew whenever its run has changed.
#[derive(Clone, Default)]
pub(crate) struct News {
    /// How many entries the run has at least.
    pub length: usize,
    /// Why its driver in this process cannot store a step.
    pub problem: Option<Problem>,
}

pub(crate) struct Watch {
    pub news: watch::Receiver<News>,
    key: (i64, Interest),
    watchers: Arc<Watchers>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Need {
    Read,
    /// A power cut may undo it.
    Write,
    Sync,
    /// The log must keep no copy of what it deletes.
    Erase,
}

struct Job {
    need: Need,
    work: Box<dyn Work>,
}

trait Work: Send {
    fn run(&mut self, store: &Store) -> Stored<()>;
    /// With the outcome of its transaction.
    fn answer(self: Box<Self>, outcome: &Stored<()>);
}

struct Asked<T, F> {
    query: Option<F>,
    result: Option<T>,
    reply: oneshot::Sender<Stored<T>>,
}

impl<T: Send, F: FnOnce(&Store) -> Stored<T> + Send> Work for Asked<T, F> {
    fn run(&mut self, store: &Store) -> Stored<()> {
        self.result = self.query.take().map(|query| query(store)).transpose()?;
        Ok(())
    }

    fn answer(self: Box<Self>, outcome: &Stored<()>) {
        let Self { result, reply, .. } = *self;
        if let Some(result) = outcome.clone().map(|()| result).transpose() {
            drop(reply.send(result));
        }
    }
}

impl Database {
    pub fn of(storage: &Storage) -> Arc<Self> {
        match storage {
            Storage::File(path) => Self::at(path),
            Storage::Memory(shared) => Arc::clone(shared.get_or_init(|| Self::in_memory()))
                .downcast()
                .unwrap_or_else(|_| Self::in_memory()),
        }
    }

    fn in_memory() -> Arc<Self> {
        Arc::new(Self { path: None, jobs: OnceLock::new(), watchers: Arc::default() })
    }

    /// It is not opened until it is used.
    fn at(path: &Path) -> Arc<Self> {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let mut files = lock(&FILES);
        files.retain(|_, database| database.strong_count() > 0);
        files.get(&path).and_then(Weak::upgrade).unwrap_or_else(|| {
            let fresh =
                Arc::new(Self { path: Some(path.clone()), jobs: OnceLock::new(), watchers: Arc::default() });
            files.insert(path, Arc::downgrade(&fresh));
            fresh
        })
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Store) -> Stored<T> + Send + 'static,
    ) -> Result<T> {
        self.answer(self.send(Need::Read, query)).await.map_err(|problem| self.error(&problem))
    }

    /// Once it returns, the change is on the disk.
    pub async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Store) -> Stored<T> + Send + 'static,
    ) -> Result<T> {
        self.try_write(change).await.map_err(|problem| self.error(&problem))
    }

    pub async fn try_write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Store) -> Stored<T> + Send + 'static,
    ) -> Stored<T> {
        self.answer(self.send(Need::Sync, change)).await
    }

    /// For what need not outlast the machine's processes. It takes effect before any later job, even if nobody waits.
    pub fn write_lightly<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Store) -> Stored<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let reply = self.send(Need::Write, change);
        async { self.answer(reply).await.map_err(|problem| self.error(&problem)) }
    }

    /// The same, and it is tried again until the database takes it.
    pub fn write_at_last(self: &Arc<Self>, change: impl Fn(&Store) -> Stored<()> + Clone + Send + 'static) {
        let (database, mut reply) = (Arc::clone(self), self.send(Need::Write, change.clone()));
        if let Ok(executor) = tokio::runtime::Handle::try_current() {
            executor.spawn(async move {
                while let Ok(Err(_)) = reply.await {
                    tokio::time::sleep(BETWEEN_TRIES).await;
                    reply = database.send(Need::Write, change.clone());
                }
            });
        }
    }

    /// For a change that deletes.
    pub async fn erase<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Store) -> Stored<T> + Send + 'static,
    ) -> Result<T> {
        self.answer(self.send(Need::Erase, change)).await.map_err(|problem| self.error(&problem))
    }

    /// Whoever then reads the run misses no change.
    pub fn watch(&self, run: i64, interest: Interest) -> Watch {
        let key = (run, interest);
        let news = lock(&self.watchers.runs).entry(key).or_default().subscribe();
        Watch { news, key, watchers: Arc::clone(&self.watchers) }
    }

    /// The same for any change at all.
    pub fn watch_all(&self) -> watch::Receiver<()> {
        self.watchers.all.subscribe()
    }

    pub fn set_problem(&self, run: i64, problem: Option<&Problem>) {
        let runs = lock(&self.watchers.runs);
        for watchers in
            [Interest::All, Interest::Halts].iter().filter_map(|interest| runs.get(&(run, *interest)))
        {
            watchers.send_modify(|news| news.problem = problem.cloned());
        }
    }

    pub fn error(&self, problem: &Problem) -> Error {
        let kind = if problem.may_pass { ErrorKind::Unreachable } else { ErrorKind::Invalid };
        let place =
            self.path.as_ref().map_or_else(|| "in memory".to_owned(), |path| format!("`{}`", path.display()));
        Error::new(kind, format!("the database {place} cannot be used: {problem}"))
    }

    fn send<T: Send + 'static>(
        &self,
        need: Need,
        query: impl FnOnce(&Store) -> Stored<T> + Send + 'static,
    ) -> oneshot::Receiver<Stored<T>> {
        let (reply, answer) = oneshot::channel();
        self.queue(Job { need, work: Box::new(Asked { query: Some(query), result: None, reply }) });
        answer
    }

    fn queue(&self, job: Job) {
        let start = || {
            let (sender, jobs) = mpsc::channel();
            let worker = Worker {
                path: self.path.clone(),
                watchers: Arc::clone(&self.watchers),
                store: None,
                seen: None,
                syncs: true,
            };
            std::thread::Builder::new()
                .name("conductor-ai-database".to_owned())
                .spawn(move || worker.work(&jobs))?;
            Ok(sender)
        };
        if let Ok(jobs) = self.jobs.get_or_init(start) {
            drop(jobs.send(job));
        }
    }

    async fn answer<T>(&self, reply: oneshot::Receiver<Stored<T>>) -> Stored<T> {
        reply
            .await
            .unwrap_or_else(|_| Err(Problem::lasting("its thread is not running; start the program again")))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut runs = lock(&self.watchers.runs);
        if runs.get(&self.key).is_some_and(|watchers| watchers.receiver_count() == 1) {
            runs.remove(&self.key);
        }
    }
}

struct Worker {
    path: Option<PathBuf>,
    watchers: Arc<Watchers>,
    store: Option<Store>,
    /// The data version, and the latest fact and bulletin, that watchers have been told of. `None` while there are none.
    seen: Option<(i64, [i64; 2])>,
    syncs: bool,
}

impl Worker {
    fn work(mut self, queue: &mpsc::Receiver<Job>) {
        let mut active_at = Instant::now();
        loop {
            let is_shared = self.path.is_some() && self.seen.is_some();
            let pause = if is_shared {
                (active_at.elapsed() / 16).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
            } else {
                Duration::MAX
            };
            let has_written = match queue.recv_timeout(pause) {
                Ok(first) => {
                    self.do_all([first].into_iter().chain(queue.try_iter().take(MAX_JOBS_AT_ONCE)).collect())
                }
                Err(RecvTimeoutError::Timeout) => false,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            // Whoever is told reads next, and so meets any problem.
            if self.tell_watchers(has_written).unwrap_or(false) {
                active_at = Instant::now();
            }
        }
    }

    /// Says whether any may have changed something. A read has no transaction to wait for, and one that fails fails no write.
    fn do_all(&mut self, jobs: Vec<Job>) -> bool {
        let (mut writes, reads): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| job.need != Need::Read);
        let need = writes.iter().map(|job| job.need).max();
        if let Some(need) = need {
            let outcome = self.transact(need, &mut writes);
            for job in writes {
                job.work.answer(&outcome);
            }
        }
        for mut job in reads {
            let outcome = self.transact(Need::Read, std::slice::from_mut(&mut job));
            job.work.answer(&outcome);
        }
        need.is_some()
    }

    fn transact(&mut self, need: Need, jobs: &mut [Job]) -> Stored<()> {
        let is_watched = self.watchers.are_any();
        let store = match &mut self.store {
            Some(store) => store,
            closed => closed.insert(Store::open(self.path.as_deref())?),
        };
        if is_watched && self.seen.is_none() {
            self.seen = Some((store.data_version()?, store.latest()?));
        }
        if need != Need::Read && self.syncs != (need >= Need::Sync) {
            store.connection.pragma_update(
                None,
                "synchronous",
                if self.syncs { "NORMAL" } else { "FULL" },
            )?;
            self.syncs = !self.syncs;
        }
        store.command(if need == Need::Read { "BEGIN" } else { "BEGIN IMMEDIATE" })?;
        let done =
            jobs.iter_mut().try_for_each(|job| job.work.run(store)).and_then(|()| store.command("COMMIT"));
        done.inspect_err(|_| drop(store.command("ROLLBACK")))?;
        if need == Need::Erase {
            store.empty_log();
        }
        Ok(())
    }

    /// Says whether there was any change.
    fn tell_watchers(&mut self, has_written: bool) -> Stored<bool> {
        self.seen.take_if(|_| !self.watchers.are_any());
        let (Some(store), Some((version, latest))) = (&self.store, &mut self.seen) else { return Ok(false) };
        // Only another connection's write changes the version.
        let now = if has_written { None } else { Some(store.data_version()?) };
        if now == Some(*version) {
            return Ok(false);
        }
        let changed = store.changed_runs(latest)?;
        *version = now.unwrap_or(*version);
        let runs = lock(&self.watchers.runs);
        for Change { run, length, is_halt } in changed {
            let interests = [Interest::All].into_iter().chain(is_halt.then_some(Interest::Halts));
            for watchers in interests.filter_map(|interest| runs.get(&(run, interest))) {
                watchers.send_modify(|news| news.length = news.length.max(length));
            }
        }
        self.watchers.all.send_replace(());
        Ok(true)
    }
}

impl Watchers {
    fn are_any(&self) -> bool {
        self.all.receiver_count() > 0 || !lock(&self.runs).is_empty()
    }
}
