//! Tells apart the runs that have had one id.

use std::time::SystemTime;

/// One of the runs that have had an execution id.
#[derive(Debug)]
pub struct Incarnation {
    /// No other run has it.
    pub nonce: String,
    /// Unknown for a run that release 0.1.0 has started.
    pub began: Option<SystemTime>,
}
