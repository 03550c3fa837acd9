//! How far a run is followed, and where that leads.

use super::Wait;
use crate::{Result, RunResult};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Follow {
    ToEnd,
    /// Or to the end, if that comes first.
    ToWait,
}

pub(crate) enum Reached {
    End(Result<RunResult>),
    Wait(Wait),
}
