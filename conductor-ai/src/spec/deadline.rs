//! How a wait ends that nobody has answered.

/// What happens when nobody has answered a wait by its [deadline](crate::AgentBuilder::wait_deadline).
///
/// A manual team that has no next speaker always ends its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnDeadline {
    /// The calls that need approval are denied, and content under review is refused. The model is told of a
    /// denial, and of a question or a wait for a message that has no answer, and goes on.
    Deny,
    /// The calls run, and the content passes. A question or a wait for a message is as with `Deny`.
    Approve,
    /// The run ends, with the outcome `TimedOut`.
    End,
}
