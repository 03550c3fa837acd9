//! Where a run stands.

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It is making progress.
    Running,
    /// It needs a person or a message: see [`RunHandle::waits`](crate::RunHandle::waits).
    Waiting,
    /// It has been paused.
    Paused,
    /// It is over: see [`RunHandle::result`](crate::RunHandle::result).
    Ended,
}
