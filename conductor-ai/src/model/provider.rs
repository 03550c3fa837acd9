//! Plugging in a provider of your own.
//!
//! The runtime repeats failed calls, falls back, and passes on live text, as for any hosted model.
//!
//! ```
//! use conductor_ai::provider::{Live, Provider, Request, Response};
//! use conductor_ai::{Message, Model, ModelError, ModelReply};
//!
//! struct Parrot;
//!
//! impl Provider for Parrot {
//!     async fn call(&self, request: Request, live: Live) -> Result<Response, ModelError> {
//!         let text = request.messages.last().and_then(Message::text).unwrap_or_default();
//!         live.text(text);
//!         Ok(Response::new(ModelReply::new(text)))
//!     }
//! }
//!
//! let model = Model::hosted("zoo/parrot").provider(Parrot);
//! ```

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use super::tuning::Tuning;
use super::{ModelError, TokenUsage};
use crate::{Message, ModelReply, Secret};

/// Makes the calls of a [hosted](crate::Model::provider) model.
pub trait Provider: Send + Sync + 'static {
    /// Makes one attempt. The future is dropped when the run is cancelled, or when it has been
    /// silent for the agent's `model_timeout`.
    fn call(&self, request: Request, live: Live)
    -> impl Future<Output = Result<Response, ModelError>> + Send;
}

/// What a model is asked.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// The model's name, without its provider.
    pub model: String,
    /// From `api_key`, `credential` or `token_source`.
    pub api_key: Option<Secret>,
    /// The conversation, beginning with any instructions.
    ///
    /// Attached files are `data:` URLs. The images in a turn's results follow them, in a user's message.
    /// Each call is followed by its result, and each result has its call.
    pub messages: Vec<Message>,
    /// What it may call.
    pub tools: Vec<OfferedTool>,
    /// The most tokens in the reply.
    pub max_tokens: u32,
    /// The agent's other settings.
    pub tuning: Tuning,
    /// A JSON Schema to enforce on the answer, whose `required` lists have the fields in their declared order.
    /// The answer is checked afterwards either way.
    pub answer_schema: Option<Value>,
}

/// A tool, as a model is offered it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct OfferedTool {
    /// Its name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
}

/// What a model has replied.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Response {
    /// The reply. A call may lack an id, and its arguments may be JSON text, valid or not.
    pub reply: ModelReply,
    /// Whether it is whole.
    pub finish: Finish,
    /// What it has cost.
    pub usage: TokenUsage,
}

impl Response {
    /// A whole reply, with no usage.
    pub fn new(reply: ModelReply) -> Self {
        Self { reply, ..Self::default() }
    }
}

/// How a reply has ended. Only a whole one is an answer, or has its calls run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finish {
    /// As the model meant it to, or at a stop sequence.
    #[default]
    Whole,
    /// At `max_tokens`.
    TokenLimit,
    /// At the end of the context window.
    ContextFull,
    /// By a refusal or a content filter, in the provider's words.
    Filtered(String),
}

/// Takes the pieces of a reply as they come. The default drops them.
///
/// Any piece, an empty one too, shows that the call has not stalled.
#[derive(Clone, Default)]
pub struct Live(pub(crate) Option<Arc<Listener>>);

/// Gets a piece of text and a piece of reasoning, of which one is empty.
pub(crate) type Listener = dyn Fn(&str, &str) + Send + Sync;

impl Live {
    /// The next piece of the reply's text.
    pub fn text(&self, piece: &str) {
        self.0.iter().for_each(|listener| listener(piece, ""));
    }

    /// The next piece of its reasoning.
    pub fn reasoning(&self, piece: &str) {
        self.0.iter().for_each(|listener| listener("", piece));
    }
}

impl fmt::Debug for Live {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Live").finish_non_exhaustive()
    }
}
