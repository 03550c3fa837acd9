//! What a model's step keeps from one attempt to the next.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use conductor_ai::__runtime::ModelSpec;
use conductor_ai::{ModelError, TokenUsage};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::client::milliseconds;
use crate::model::failure::Failure;
use crate::model::outages::Outages;
use crate::model::rate;
use crate::model::retry::{Attempt, Attempts};
use crate::protocol::model_call::Retry;

type Output = Map<String, Value>;

const ATTEMPTS: &str = "_agent_model_attempts";
/// The task of a run without a journal keeps these too: its latest retries, the tokens of its failed attempts by the
/// name of each model, and until when it waits for its `requests_per_minute`.
pub(crate) const RETRIES: &str = "_agent_model_retries";
pub(crate) const WASTED: &str = "_agent_model_wasted";
pub(crate) const QUEUED: &str = "_agent_model_queued";
/// A week's retries would fill the record.
const MAX_RETRIES_KEPT: usize = 20;

pub(crate) struct Trail {
    attempts: Attempts,
    retries: Vec<Retry>,
    wasted: BTreeMap<String, TokenUsage>,
    /// When it has been told to ask again for its turn at the model's rate.
    queued_until: Option<SystemTime>,
}

impl Trail {
    /// A call that is new begins with the first model that is not known to be down.
    pub fn of(stored: &Output, chain: &[ModelSpec], outages: &Outages) -> Self {
        // Another version of the program, with more fallbacks, may have made the attempts so far.
        let Some(attempts) =
            read::<Attempts>(stored, ATTEMPTS).filter(|attempts| attempts.position < chain.len())
        else {
            let first = chain.iter().position(|model| !outages.is_resting(model, Instant::now()));
            let attempts = Attempts::at(first.unwrap_or(0));
            return Self { attempts, retries: Vec::new(), wasted: BTreeMap::new(), queued_until: None };
        };
        Self {
            attempts,
            retries: read(stored, RETRIES).unwrap_or_default(),
            wasted: read(stored, WASTED).unwrap_or_default(),
            queued_until: read(stored, QUEUED),
        }
    }

    /// Of the model to ask, in its chain.
    pub fn position(&self) -> usize {
        self.attempts.position
    }

    /// How long the call must wait for its turn at `model`, if at all.
    pub fn wait_for(&mut self, model: &ModelSpec) -> Option<Duration> {
        let now = SystemTime::now();
        let left = self.queued_until.and_then(|until| until.duration_since(now).ok());
        let wait = left.or_else(|| rate::admit(model, self.queued_until.is_some()).err());
        self.queued_until = wait.map(|wait| now + wait);
        wait
    }

    /// Notes a failure, and says what follows, or else gives the call's error.
    pub fn after(
        &mut self,
        failure: Failure,
        chain: &[ModelSpec],
        began: SystemTime,
        is_doubted: bool,
        outages: &Outages,
    ) -> Result<Retry, ModelError> {
        let resting: Vec<bool> =
            chain.iter().map(|model| outages.is_resting(model, Instant::now())).collect();
        let attempt = &Attempt { chain, began, ended: SystemTime::now(), is_doubted, resting: &resting };
        let (position, error, is_down) = (self.position(), failure.error.clone(), failure.is_outage());
        let model = &attempt.chain[position];
        if failure.usage.total() > 0 {
            *self.wasted.entry(model.name.clone()).or_default() += failure.usage;
        }
        let pause = self.attempts.after(failure, attempt)?;
        if is_down && self.position() != position {
            outages.begin(model, error.retry_after(), Instant::now());
        }
        let retry = Retry {
            number: milliseconds(attempt.ended).max(self.retries.last().map_or(0, |last| last.number + 1)),
            model: model.name.clone(),
            error,
            next_model: attempt.chain[self.position()].name.clone(),
            pause,
        };
        self.retries.push(retry.clone());
        self.retries.drain(..self.retries.len().saturating_sub(MAX_RETRIES_KEPT));
        Ok(retry)
    }

    /// The output of a task that is to come back.
    pub fn kept(&self) -> Output {
        let mut kept = self.told();
        kept.insert(ATTEMPTS.to_owned(), json!(self.attempts));
        kept.extend(self.queued_until.map(|until| (QUEUED.to_owned(), json!(until))));
        kept
    }

    /// The same without what the journal has anyway.
    pub fn memo(&self) -> Output {
        Output::from_iter([(ATTEMPTS.to_owned(), json!(self.attempts))])
    }

    /// What a task that has ended says of its failed attempts.
    pub fn told(&self) -> Output {
        let retries = (!self.retries.is_empty()).then(|| (RETRIES.to_owned(), json!(self.retries)));
        let wasted = (!self.wasted.is_empty()).then(|| (WASTED.to_owned(), json!(self.wasted)));
        retries.into_iter().chain(wasted).collect()
    }
}

fn read<T: DeserializeOwned>(stored: &Output, key: &str) -> Option<T> {
    T::deserialize(stored.get(key)?).ok()
}
