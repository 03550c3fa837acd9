//! A codec for each API: it writes a request, and reads the events of the reply.

mod completions;
mod gemini;
mod messages;
mod responses;

use conductor_ai::__runtime::{Family, ModelSpec};
use conductor_ai::provider::Request;
use conductor_ai::{ModelApi, ModelError, ToolChoice};
use serde_json::Value;

use super::concession::Concession;
use super::draft::Draft;
use super::endpoint::Endpoint;
use super::part::Part;
use super::turns::{self, Turn};

/// Google's stand-in for the signature of a call that another model has made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";
/// What every model has room for.
const FEW_TOKENS: u32 = 4096;

/// One exchange in one API.
pub(super) trait Codec: Send {
    /// The body of the request.
    fn write(&mut self, outgoing: &Outgoing<'_>) -> Result<Value, ModelError>;

    /// Takes in an event that is no error, which has come in so many `bytes`.
    fn read(&mut self, event: Value, bytes: usize, draft: &mut Draft);

    /// If the provider has paused its reply, makes `body` the request that has it go on.
    fn resume(&mut self, _body: &mut Value, _draft: &mut Draft) -> bool {
        false
    }

    /// The parts of the reply.
    fn finish(&mut self, draft: &mut Draft) -> Vec<Part>;

    /// See [`Original::binding`](super::original::Original::binding).
    fn binding(&self, _parts: &[Part]) -> Option<String> {
        None
    }
}

pub(super) fn codec(api: ModelApi) -> Box<dyn Codec> {
    match api {
        ModelApi::Messages => Box::<messages::Messages>::default(),
        ModelApi::Responses => Box::<responses::Responses>::default(),
        ModelApi::Gemini => Box::<gemini::Gemini>::default(),
        _ => Box::<completions::Completions>::default(),
    }
}

/// All that a request is written from.
pub(super) struct Outgoing<'a> {
    pub request: &'a Request,
    pub model: &'a ModelSpec,
    pub endpoint: &'a Endpoint,
    /// The request's, if the user has set it.
    pub max_tokens: Option<u32>,
    pub concessions: &'a [Concession],
}

impl<'a> Outgoing<'a> {
    fn concedes(&self, concession: &Concession) -> bool {
        self.concessions.contains(concession)
    }

    fn turns(&self) -> Vec<Turn<'a>> {
        let has_reasoning =
            !self.concedes(&Concession::NoReasoning) && !self.concedes(&Concession::FreshStart);
        turns::of(&self.request.messages, self.endpoint, has_reasoning)
    }

    /// The limit of tokens, where the API needs one or has a low one of its own.
    fn max_tokens_or(&self, usual: u32) -> u32 {
        let fewest = self.request.tuning.thinking_budget.unwrap_or(0).saturating_add(FEW_TOKENS);
        self.max_tokens.unwrap_or(if self.concedes(&Concession::FewerTokens) {
            fewest
        } else {
            usual.max(fewest)
        })
    }

    /// Only the makers' own newer models take it beside tools. Others would hold the calls to it, or refuse.
    fn answer_schema(&self) -> Option<&'a Value> {
        let goes_with_tools = match self.endpoint.api {
            ModelApi::Messages => self.model.is_anthropics(),
            ModelApi::Gemini => !self.is_old_gemini(),
            ModelApi::Responses => true,
            _ => self.endpoint.is_openais,
        };
        let has_tools = !self.request.tools.is_empty() || !self.model.provider_tools.is_empty();
        let schema = self.request.answer_schema.as_ref().filter(|_| goes_with_tools || !has_tools)?;
        (!self.concedes(&Concession::NoAnswerSchema(schema.to_string()))).then_some(schema)
    }

    fn is_old_gemini(&self) -> bool {
        matches!(self.model.family(), Family::Gemini(version) if version < (3, 0))
    }

    /// The request's tools, as `write` has each, and then the provider's own.
    fn tools(&self, write: impl Fn(&str, &str, &Value) -> Value) -> Vec<Value> {
        let own =
            self.request.tools.iter().map(|tool| write(&tool.name, &tool.description, &tool.input_schema));
        own.chain(self.model.provider_tools.iter().cloned()).collect()
    }

    /// `tool_choice`, as both of openai's APIs have it but for the `named` tool.
    fn openai_tool_choice(&self, named: fn(&str) -> Value) -> Option<Value> {
        self.request.tuning.tool_choice.as_ref().map(|choice| match choice {
            ToolChoice::Tool(name) => named(name),
            ToolChoice::None => "none".into(),
            _ => "required".into(),
        })
    }
}
