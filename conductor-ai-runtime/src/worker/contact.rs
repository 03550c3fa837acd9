//! Whether the server answers the worker's requests for work.

use std::sync::Mutex;

use crate::{Error, lock};

/// An outage lasts from the first failure until no caller fails, and is logged only at its two ends.
#[derive(Default)]
pub(super) struct Contact(Mutex<State>);

#[derive(Default)]
struct State {
    /// `None` before the first request has ended.
    is_connected: Option<bool>,
    failing_callers: usize,
}

/// One loop of requests. The server can fail one loop while it answers another.
pub(super) struct Caller<'a> {
    contact: &'a Contact,
    is_failing: bool,
}

impl Contact {
    pub fn caller(&self) -> Caller<'_> {
        Caller { contact: self, is_failing: false }
    }

    pub fn is_connected(&self) -> bool {
        lock(&self.0).is_connected == Some(true)
    }
}

impl Caller<'_> {
    pub fn note(&mut self, failure: Option<&Error>) {
        let was_failing = std::mem::replace(&mut self.is_failing, failure.is_some());
        let mut state = lock(&self.contact.0);
        state.failing_callers =
            state.failing_callers + usize::from(self.is_failing) - usize::from(was_failing);
        let is_connected = state.failing_callers == 0;
        let was_connected = state.is_connected.replace(is_connected);
        drop(state);
        match (was_connected, failure) {
            (None | Some(true), Some(error)) => {
                tracing::warn!(%error, "cannot get tasks; retrying until it works");
            }
            (Some(false), None) if is_connected => tracing::info!("getting tasks again"),
            _ => {}
        }
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        if self.is_failing {
            lock(&self.contact.0).failing_callers -= 1;
        }
    }
}
