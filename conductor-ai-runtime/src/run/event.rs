//! What a run tells those who follow it.

use std::time::{Duration, SystemTime};

use conductor_ai::{CompletedCall, ModelError, ToolCall, ToolResult};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Wait;
use super::wait::WaitForm;
use crate::client::{milliseconds, time_at};
use crate::versioned::versioned;
use crate::{Result, RunResult};

/// An event with its time and its place in the run. Its serde form is the event's, with these two fields added.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TimedEvent {
    /// When it was stored. For live text, when it arrived here.
    #[serde(serialize_with = "write_time", deserialize_with = "read_time")]
    pub time: SystemTime,
    /// What [`events_after`](crate::RunHandle::events_after) takes to go on after this event. It is safe in a URL or a header.
    pub position: String,
    /// What has happened.
    #[serde(flatten)]
    pub event: Event,
}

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
    /// A `deny_pattern` holds back only what may still become a match. An answer that a hook or any other guardrail may
    /// change comes as one piece, once that is settled.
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
    /// The text and the reasoning of a reply so far do not count, since its call failed, is made again, or has been refused.
    #[non_exhaustive]
    Discard {
        /// The agent's name.
        agent: String,
        /// The reply, which begins afresh under the same id.
        reply_id: String,
    },
    /// A call of a hosted model has failed, and is made again.
    #[non_exhaustive]
    Retrying {
        /// The agent's name.
        agent: String,
        /// The model that has failed, as `provider/model`.
        model: String,
        /// Why.
        error: ModelError,
        /// The model that is asked next: the same, or another of its chain.
        next_model: String,
        /// How long the run waits before that.
        pause: Duration,
    },
    /// A tool has been set running, with these arguments.
    #[non_exhaustive]
    ToolCall {
        /// The name of the agent that calls it.
        agent: String,
        /// The call.
        call: ToolCall,
    },
    /// A running call has said [how far it has come](conductor_ai::ToolContext::progress).
    ///
    /// It is not stored, so a reader who comes after the call's end, or is far behind, misses it.
    #[non_exhaustive]
    Progress {
        /// The name of the agent that has made the call.
        agent: String,
        /// The id of the call.
        call_id: String,
        /// What it says.
        text: String,
    },
    /// A call has its result. If a hook or a guardrail may change that, this comes once all calls of the turn have theirs.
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
    /// A flow has begun a [step](conductor_ai::Flow::step).
    #[non_exhaustive]
    StepBegan {
        /// The flow's name.
        agent: String,
        /// Tells it from the run's other steps. It is the `call_id` of its progress.
        id: String,
        /// The step's name.
        name: String,
    },
    /// That step has its result, has failed for good, or is abandoned.
    #[non_exhaustive]
    StepEnded {
        /// The flow's name.
        agent: String,
        /// As it was when it began.
        id: String,
        /// The step's name.
        name: String,
        /// A long one is cut, as a tool's is.
        result: ToolResult,
    },
    /// A flow has begun a sleep, or a timeout.
    #[non_exhaustive]
    Sleeping {
        /// The flow's name.
        agent: String,
        /// For how long.
        duration: Duration,
    },
    /// The run needs a person or a message.
    Waiting(Wait),
    /// A wait is over, however it was answered. Only [`events_after`](crate::RunHandle::events_after) gives this.
    #[non_exhaustive]
    WaitEnded {
        /// As it was when it opened.
        wait: Wait,
    },
    /// Always the last event, with what [`RunHandle::result`](crate::RunHandle::result) gives.
    Ended(Result<RunResult>),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Event", tag = "type", rename_all = "snake_case")]
enum Form {
    ModelCall {
        agent: String,
    },
    Text {
        agent: String,
        reply_id: String,
        text: String,
    },
    Reasoning {
        agent: String,
        reply_id: String,
        text: String,
    },
    Discard {
        agent: String,
        reply_id: String,
    },
    Retrying {
        agent: String,
        model: String,
        error: ModelError,
        next_model: String,
        #[serde(rename = "pause_seconds", serialize_with = "write_pause", deserialize_with = "read_pause")]
        pause: Duration,
    },
    ToolCall {
        agent: String,
        call: ToolCall,
    },
    Progress {
        agent: String,
        call_id: String,
        text: String,
    },
    ToolResult {
        agent: String,
        #[serde(flatten)]
        call: CompletedCall,
    },
    Compacted {
        agent: String,
        tokens_before: u64,
        tokens_after: u64,
        summary: Option<String>,
    },
    StepBegan {
        agent: String,
        id: String,
        name: String,
    },
    StepEnded {
        agent: String,
        id: String,
        name: String,
        result: ToolResult,
    },
    Sleeping {
        agent: String,
        #[serde(rename = "seconds", serialize_with = "write_pause", deserialize_with = "read_pause")]
        duration: Duration,
    },
    Waiting(#[serde(with = "WaitForm")] Wait),
    WaitEnded {
        #[serde(flatten, with = "WaitForm")]
        wait: Wait,
    },
    Ended(#[serde(with = "EndForm")] Result<RunResult>),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Result")]
enum EndForm<T, E> {
    #[serde(rename = "result")]
    Ok(T),
    #[serde(rename = "error")]
    Err(E),
}

versioned!(Event, "Form");

fn write_time<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_rfc3339_millis(time_at(milliseconds(*time))))
}

fn read_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SystemTime, D::Error> {
    humantime::parse_rfc3339(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

fn write_pause<S: Serializer>(pause: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(pause.as_secs_f64())
}

fn read_pause<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(deserializer)?).map_err(D::Error::custom)
}
