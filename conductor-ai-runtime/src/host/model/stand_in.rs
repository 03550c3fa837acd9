//! In a replay, a model's step hands its request to whoever stands in for the provider.

use conductor_ai::__runtime::ModelSpec;
use conductor_ai::{Message, ToolError};
use tokio::sync::{mpsc, oneshot};

use super::call::Call;
use crate::journal::Id;
use crate::protocol::model_call::{Answered, OfferedTool, Settings};
use crate::protocol::record::Record;

pub(crate) type StandIn = mpsc::UnboundedSender<(Asked, oneshot::Sender<Said>)>;

/// A call, before it is fitted to a provider.
pub(crate) struct Asked {
    pub step: Id,
    /// The agent, and the name of the step.
    pub place: (String, String),
    /// The name of the model, and those of its fallbacks.
    pub models: Vec<String>,
    pub settings: Settings,
    pub is_summary: bool,
    pub tools: Vec<OfferedTool>,
    pub conversation: Vec<Message>,
    /// What `on_model_start` has made of that.
    pub sent: Vec<Message>,
}

pub(crate) enum Said {
    Reply(Box<Record>, Answered),
    TooLong,
}

pub(super) async fn ask(stand_in: &StandIn, asked: Asked) -> Result<Said, ToolError> {
    let (answer, said) = oneshot::channel();
    drop(stand_in.send((asked, answer)));
    said.await.map_err(|_| ToolError::terminal("the replay has ended"))
}

impl Asked {
    pub(super) fn of(call: &Call, chain: &[ModelSpec], step: Id, place: (String, String)) -> Self {
        Self {
            step,
            place,
            models: chain.iter().map(|model| model.name.clone()).collect(),
            settings: call.settings.clone(),
            is_summary: call.is_summary,
            tools: call.tools.clone(),
            conversation: call.replaced.as_ref().unwrap_or(&call.messages).clone(),
            sent: call.messages.clone(),
        }
    }
}
