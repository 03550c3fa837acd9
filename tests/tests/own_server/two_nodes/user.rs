//! Starts a run of the soak, meddles with it, and sees it to its end.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, UNIX_EPOCH};

use conductor_ai_runtime::{AgentClient, Outcome, RunHandle, RunInput};
use conductor_ai_tests::long::records;
use conductor_ai_tests::{eventually, steps, web};
use serde_json::{Value, json};

/// A run that makes no progress for so long has stalled.
const STALL: Duration = Duration::from_secs(30);
const BETWEEN_LOOKS: Duration = Duration::from_millis(700);

/// When each run has last been started, answered or retried, or has asked its model. With the longest time between two.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<(HashMap<usize, Instant>, Duration)>>);

impl Progress {
    pub fn note(&self, n: usize) {
        let (latest, longest) = &mut *self.0.lock().unwrap();
        *longest = latest.insert(n, Instant::now()).map_or(*longest, |before| before.elapsed().max(*longest));
    }

    pub fn longest(&self) -> Duration {
        self.0.lock().unwrap().1
    }

    async fn until_stalled(&self, n: usize) {
        while self.0.lock().unwrap().0[&n].elapsed() < STALL {
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    }
}

pub struct User<'a> {
    client: &'a AgentClient,
    url: &'a str,
    progress: &'a Progress,
    web: reqwest::Client,
    signals: AtomicUsize,
    retries: AtomicUsize,
}

impl<'a> User<'a> {
    pub fn new(client: &'a AgentClient, url: &'a str, progress: &'a Progress) -> Self {
        let (signals, retries) = Default::default();
        Self { client, url, progress, web: web::client(), signals, retries }
    }

    pub fn tally(&self) -> String {
        format!(
            "{} signals and {} cancels with a retry",
            self.signals.load(SeqCst),
            self.retries.load(SeqCst)
        )
    }

    /// Gives the run's id and its answer. No handle follows one with an odd number.
    pub async fn run(&self, agent: &str, n: usize) -> (String, String) {
        let (input, mut started) = (RunInput::new(n.to_string()).idempotency_key(n.to_string()), None);
        eventually(async || {
            started = self.client.start_deployed(agent, input.clone()).await.ok();
            started.is_some()
        })
        .await;
        let handle = started.unwrap();
        self.progress.note(n);
        let following = async {
            self.meddle(&handle, n).await;
            if n.is_multiple_of(2) { self.follow(&handle, n).await } else { self.watch(&handle, n).await }
        };
        let id = handle.execution_id().to_owned();
        tokio::select! {
            answer = following => {
                self.progress.note(n);
                (id, answer)
            }
            found = self.until_stalled(&id, n) => panic!("run {n} of `{agent}`, {id}, has stalled\n{}", steps(&found)),
        }
    }

    /// A tool or a hook that ends is progress too, and a turn may have seven. Gives the run's records.
    async fn until_stalled(&self, id: &str, n: usize) -> Vec<Value> {
        let is_work =
            |task: &&Value| task["status"] == "COMPLETED" && task["inputData"]["_agent_ticket"].is_string();
        loop {
            self.progress.until_stalled(n).await;
            let found = records(self.url, id).await;
            let tasks = found.iter().flat_map(|record| record["tasks"].as_array().unwrap());
            let latest = tasks.filter(is_work).filter_map(|task| task["endTime"].as_u64()).max().unwrap_or(0);
            let idle = (UNIX_EPOCH + Duration::from_millis(latest)).elapsed().unwrap_or_default();
            let Some(left) = STALL.checked_sub(idle) else { return found };
            tokio::time::sleep(left).await;
        }
    }

    async fn meddle(&self, handle: &RunHandle, n: usize) {
        let mut random = fastrand::Rng::with_seed(n as u64);
        let (choice, pause) = (random.u8(..5), Duration::from_millis(random.u64(..1500)));
        if choice < 2 {
            tokio::time::sleep(pause).await;
        }
        if choice == 0 && handle.signal("Hurry.").await.is_ok() {
            self.signals.fetch_add(1, SeqCst);
        } else if choice == 1 && handle.cancel("By mistake.").await.is_ok() {
            self.retry(handle, n).await;
        }
    }

    /// One that fails in an outage is made again at the next look.
    async fn retry(&self, handle: &RunHandle, n: usize) {
        if handle.retry().await.is_ok() {
            self.retries.fetch_add(1, SeqCst);
            self.progress.note(n);
        }
    }

    async fn follow(&self, handle: &RunHandle, n: usize) -> String {
        loop {
            match handle.next_wait().await.unwrap() {
                Some(wait) => wait.approve("").await.into_iter().for_each(|()| self.progress.note(n)),
                None => match handle.result().await {
                    Ok(result) => return result.text().to_owned(),
                    Err(error) if error.outcome() == Some(&Outcome::Cancelled) => self.retry(handle, n).await,
                    Err(error) => panic!("{error}"),
                },
            }
        }
    }

    /// Through Conductor's own routes, which get nothing going.
    async fn watch(&self, handle: &RunHandle, n: usize) -> String {
        let route = format!("{}/agent/{}", self.url, handle.execution_id());
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            let reply = self.web.get(format!("{route}/status")).send().await.unwrap();
            let shown: Value = reply.json().await.unwrap_or_default();
            match shown["status"].as_str() {
                Some("COMPLETED") => {
                    return shown["output"]["result"].as_str().unwrap_or_default().to_owned();
                }
                Some("TERMINATED") => self.retry(handle, n).await,
                Some("FAILED") => panic!("{shown}"),
                _ if shown["isWaiting"] == true => {
                    let answer = self.web.post(format!("{route}/respond")).json(&json!({"approved": true}));
                    if answer.send().await.unwrap().status().is_success() {
                        self.progress.note(n);
                    }
                }
                _ => {}
            }
        }
    }
}
