//! What a run tells those who follow it.

use conductor_ai::{CompletedCall, ToolCall};

use super::Wait;
use crate::{Result, RunResult};

/// Something that has happened in a run, or in one of its sub-agents.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// An agent is asking its model.
    #[non_exhaustive]
    ModelCall {
        /// The agent's name.
        agent: String,
    },
    /// The next piece of what a hosted model writes. The pieces of a reply add up to its text.
    ///
    /// An answer that a hook or a guardrail may change comes as one piece, once that is settled.
    #[non_exhaustive]
    Text {
        /// The agent's name.
        agent: String,
        /// Tells this reply from others, which members may write at the same time.
        reply_id: String,
        /// The piece.
        text: String,
    },
    /// The same for as much of its reasoning as the provider shows.
    #[non_exhaustive]
    Reasoning {
        /// The agent's name.
        agent: String,
        /// The reply that it leads to.
        reply_id: String,
        /// The piece.
        text: String,
    },
    /// The text and the reasoning of a reply so far do not count, since its call failed or is made again.
    #[non_exhaustive]
    Discard {
        /// The agent's name.
        agent: String,
        /// The reply, which begins afresh under the same id.
        reply_id: String,
    },
    /// A tool has been set running, with these arguments.
    #[non_exhaustive]
    ToolCall {
        /// The name of the agent that calls it.
        agent: String,
        /// The call.
        call: ToolCall,
    },
    /// A call has its result. This comes once all calls of the turn have theirs.
    #[non_exhaustive]
    ToolResult {
        /// The name of the agent that called it.
        agent: String,
        /// The call, and the result as the model sees it.
        call: CompletedCall,
    },
    /// An agent has [compacted](conductor_ai::Compaction) what it sends its model.
    #[non_exhaustive]
    Compacted {
        /// The agent's name.
        agent: String,
        /// An estimate of the conversation's tokens as it was.
        tokens_before: u64,
        /// The same as it is now.
        tokens_after: u64,
        /// What stands for the old turns, or `None` if clearing their results was enough.
        summary: Option<String>,
    },
    /// The run needs a person or a message.
    Waiting(Wait),
    /// Always the last event, with what [`RunHandle::result`](crate::RunHandle::result) gives.
    Ended(Result<RunResult>),
}
