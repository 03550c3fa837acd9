//! The values that the tools of one execution share.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::TerminalError;
use crate::decode::is_too_deep;
use crate::length::json_length;
use crate::setup::SetupFault;

/// Each step of the run is given a copy of the state.
const MAX_BYTES: usize = 256 * 1024;
const MAX_DEPTH: usize = 64;

/// Values that the tools of one execution share, and that the model never sees.
///
/// A call sees the state as it was when the turn began. Its changes are kept if it succeeds, key
/// by key, so parallel calls that write different keys do not undo each other. The whole state
/// may take 256 KiB as JSON, and a value may be nested 64 levels deep.
#[derive(Default)]
pub struct State(Mutex<Entries>);

#[derive(Clone, Default)]
struct Entries {
    values: Map<String, Value>,
    changed: BTreeSet<String>,
}

/// What one call did to the state.
#[derive(Debug, Default)]
pub struct Changes {
    /// The keys that were set.
    pub updates: Map<String, Value>,
    /// The keys that were removed.
    pub removals: Vec<String>,
}

impl State {
    /// The value under `key`, if there is one.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StateError> {
        // Unlocked before the user's `Deserialize` runs. Serde's message would quote the value.
        let value = self.entries().values.get(key).cloned();
        let wrong = |_| {
            let problem = format!("the state's `{key}` does not hold a `{}`", std::any::type_name::<T>());
            StateError(TerminalError::of_setup(problem.clone(), SetupFault::new(problem)))
        };
        value.map(serde_json::from_value).transpose().map_err(wrong)
    }

    /// Replaces the value under `key`.
    pub fn set(&self, key: &str, value: impl Serialize) -> Result<(), StateError> {
        let value = serde_json::to_value(value)
            .map_err(|error| StateError::new(key, &format!("cannot be JSON: {error}")))?;
        if is_too_deep(&value, MAX_DEPTH) {
            return Err(StateError::new(key, &format!("is nested over {MAX_DEPTH} levels deep; flatten it")));
        }
        let mut entries = self.entries();
        let others = entries
            .values
            .iter()
            .filter(|(other, _)| *other != key)
            .map(|(key, value)| (key.as_str(), value));
        if others.chain([(key, &value)]).map(|(key, value)| key.len() + json_length(value)).sum::<usize>()
            > MAX_BYTES
        {
            let problem =
                format!("would take the state over {MAX_BYTES} bytes; store it elsewhere and keep its id");
            return Err(StateError::new(key, &problem));
        }
        entries.values.insert(key.to_owned(), value);
        entries.changed.insert(key.to_owned());
        Ok(())
    }

    /// Removes `key`, if it is there.
    pub fn remove(&self, key: &str) {
        let mut entries = self.entries();
        entries.values.remove(key);
        entries.changed.insert(key.to_owned());
    }

    /// A copy of all keys and values.
    pub fn to_map(&self) -> Map<String, Value> {
        self.entries().values.clone()
    }

    pub(crate) fn changes(&self) -> Changes {
        let entries = self.entries();
        let mut changes = Changes::default();
        for key in &entries.changed {
            match entries.values.get(key) {
                Some(value) => drop(changes.updates.insert(key.clone(), value.clone())),
                None => changes.removals.push(key.clone()),
            }
        }
        changes
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A state that holds `values`, and that nothing has changed yet.
pub fn state_of(values: Map<String, Value>) -> State {
    State(Mutex::new(Entries { values, changed: BTreeSet::new() }))
}

/// A [`State`] that can only be read.
#[derive(Clone, Copy, Debug)]
pub struct StateView<'a>(&'a State);

impl StateView<'_> {
    /// See [`State::get`].
    pub fn get<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>, StateError> {
        self.0.get(key)
    }

    /// See [`State::to_map`].
    pub fn to_map(self) -> Map<String, Value> {
        self.0.to_map()
    }
}

impl<'a> From<&'a State> for StateView<'a> {
    fn from(state: &'a State) -> Self {
        Self(state)
    }
}

impl Clone for State {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.entries().clone()))
    }
}

/// Shows the keys alone: the values are private to the tools.
impl fmt::Debug for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.entries().values.keys()).finish()
    }
}

/// A value that cannot be read from the [`State`] or written to it. It stops a tool's retries.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct StateError(TerminalError);

impl StateError {
    fn new(key: &str, problem: &str) -> Self {
        Self(TerminalError::new(format!("the state's `{key}` {problem}")))
    }
}
