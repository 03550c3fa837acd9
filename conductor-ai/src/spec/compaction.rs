//! When a conversation is shortened.

/// When an agent shortens what it sends its model.
///
/// First the results of old calls are cleared. If that is not enough, the agent's model summarises the old
/// turns. The instructions, the prompt and the recent turns stay whole, and a run's result still has every message.
///
/// ```
/// use conductor_ai::{Agent, Compaction};
///
/// let agent = Agent::builder("coder")
///     .model("provider/model")
///     .max_turns(1000)
///     .compaction(Compaction::above_tokens(100_000))
///     .build()?;
/// # Ok::<(), conductor_ai::BuildError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Compaction {
    pub(crate) tokens: u32,
}

impl Compaction {
    /// Compacts to about half once the conversation is over this many tokens, or the provider calls it too long.
    pub fn above_tokens(tokens: u32) -> Self {
        Self { tokens }
    }
}
