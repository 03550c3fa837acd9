//! The faults of the setup that a call has met.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use crate::setup::SetupFault;
use crate::{TerminalError, ToolError};

/// Those that user code has been given in one call.
#[derive(Debug, Default)]
pub struct SetupFaults(Mutex<BTreeSet<SetupFault>>);

impl SetupFaults {
    pub(crate) fn note(&self, fault: SetupFault) -> SetupFault {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(fault.clone());
        fault
    }

    /// Finds the fault again in an error that has only its text, as after `to_string` or `unwrap`.
    pub(crate) fn trace(&self, error: ToolError) -> ToolError {
        let (noted, message) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), error.to_string());
        match noted.iter().find(|fault| message.contains(&fault.to_string())) {
            Some(fault) if !error.is_fatal() => TerminalError::of_setup(message, fault.clone()).into(),
            _ => error,
        }
    }
}
