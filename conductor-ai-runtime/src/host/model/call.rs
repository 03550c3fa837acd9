//! What a model is asked.

use conductor_ai::__runtime::ModelSpec;
use conductor_ai::provider::{self, Request};
use conductor_ai::{Message, ModelReply, TokenUsage, ToolChoice, ToolDef};

use super::images;
use super::pairing::paired;
use crate::host::on_demand::loaded;
use crate::json_length;
use crate::protocol::asked::hash_of_change;
use crate::protocol::compacting::size_of;
use crate::protocol::model_call::{OfferedTool, Settings};
use crate::protocol::usage::tokens_in;

/// All that a call is made from, whichever model takes it.
#[derive(Default)]
pub(crate) struct Call {
    pub settings: Settings,
    /// From 1.
    pub turn: usize,
    /// The tools on demand that have been found, the latest last.
    pub loaded: Vec<String>,
    pub messages: Vec<Message>,
    /// The conversation, if `on_model_start` has put other `messages` in its place.
    pub replaced: Option<Vec<Message>>,
    pub tools: Vec<OfferedTool>,
    pub is_summary: bool,
}

impl Call {
    /// Offers those of the tools on demand that have been found, and no others.
    pub fn with_loaded(mut self, on_demand: &[ToolDef]) -> Self {
        if !self.tools.is_empty() {
            let discovered: Vec<_> = self.tools.extract_if(.., |tool| tool.is_on_demand).collect();
            self.tools.extend(loaded(&self.loaded, on_demand, &discovered));
        }
        self
    }

    /// All that the record keeps of what `on_model_start` has done.
    pub fn hash_of_change(&self) -> Option<String> {
        hash_of_change(self.replaced.as_ref()?, &self.messages)
    }

    pub fn request(&self, model: &ModelSpec) -> Request {
        let mut request = Request::default();
        model.parts().1.clone_into(&mut request.model);
        request.messages = paired(if model.is_hosted {
            images::shown(self.messages.clone())
        } else {
            self.messages.clone()
        });
        for message in &mut request.messages {
            if let Message::Assistant(reply) = message {
                reply.reasoning.take_if(|reasoning| reasoning.model != model.name);
            }
        }
        request.tools = self.tools.iter().map(|tool| offered(tool, model)).collect();
        request.max_tokens = self.settings.max_tokens;
        request.answer_schema.clone_from(&self.settings.answer_schema);
        request.tuning = model.taken(&self.settings.tuning);
        // A model that had to call a tool in every turn could never answer.
        let is_spent = |choice: &mut ToolChoice| self.turn > 1 && *choice != ToolChoice::None;
        request.tuning.tool_choice.take_if(|choice| self.tools.is_empty() || is_spent(choice));
        request
    }

    /// `model`, without its provider's tools if this call has no use for any.
    #[cfg_attr(not(feature = "models"), expect(dead_code, reason = "only a hosted model needs it"))]
    pub fn equipped(&self, model: &ModelSpec) -> ModelSpec {
        let mut model = model.clone();
        model.provider_tools.retain(|_| !self.is_summary);
        model
    }

    /// What it has cost to get `reply`, by the length of the texts.
    pub fn estimate(&self, reply: &ModelReply) -> TokenUsage {
        let (mut usage, tools) = (TokenUsage::default(), json_length(&self.tools));
        usage.input = tokens_in(self.messages.iter().map(size_of).sum::<usize>() + tools);
        usage.output = tokens_in(size_of(&Message::Assistant(reply.clone())));
        usage
    }
}

fn offered(given: &OfferedTool, model: &ModelSpec) -> provider::OfferedTool {
    let mut tool = provider::OfferedTool::default();
    tool.name.clone_from(&given.name);
    tool.description.clone_from(&given.description);
    tool.input_schema = given.schema_for(&model.name);
    tool
}
