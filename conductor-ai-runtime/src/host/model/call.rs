//! What one pass asks its model.

use conductor_ai::__runtime::{Hooks, ModelSpec, Position};
use conductor_ai::provider::{self, Request, Tuning};
use conductor_ai::{Message, ModelReply, Secret, TokenUsage, ToolChoice, ToolDef, ToolError};

use super::conversation::Conversation;
use super::images;
use super::pairing::paired;
use crate::host::chain::Chain;
use crate::host::on_demand::loaded;
use crate::host::{Visit, open};
use crate::lock;
use crate::protocol::asked::hash_of_change;
use crate::protocol::compacting::{Due, size_of, summary_request};
use crate::protocol::compaction::Compacted;
use crate::protocol::leg::run_of;
use crate::protocol::meter::tokens_in;
use crate::protocol::model_call::{ModelInput, OfferedTool, Place, Settings};
use crate::protocol::record::Entry;

/// All that a call is made from, whichever model takes it.
pub(super) struct Call {
    pub settings: Settings,
    pub place: Place,
    pub messages: Vec<Message>,
    /// The conversation, if `on_model_start` has put other `messages` in its place.
    pub replaced: Option<Vec<Message>>,
    pub tools: Vec<OfferedTool>,
    pub purpose: Purpose,
    /// The conversation as it was, if the agent compacts.
    pub entries: Vec<Entry>,
}

pub(super) enum Purpose {
    /// With what has been cleared for it.
    Reply(Option<Compacted>),
    /// It has a pass of its own, so that it is stored before the conversation goes on. The machine needs no `Due`.
    Summary(Option<Due>),
}

impl Call {
    pub async fn read(visit: &Visit<'_>, hooks: &Hooks, input: ModelInput) -> Result<Self, ToolError> {
        let settings: Settings = open(&input.settings)?;
        let mut place: Place = input.context.as_deref().map(open).transpose()?.unwrap_or_default();
        place.position = input.position.unwrap_or(place.position);
        let (messages, replaced, tools, entries) = Default::default();
        let mut call =
            Self { settings, place, messages, replaced, tools, entries, purpose: Purpose::Reply(None) };
        if let (Some(instructions), Some(text)) = (&call.settings.instructions, &input.text) {
            call.messages = vec![Message::system(instructions), Message::user(text)];
            return Ok(call);
        }

        let (kit, run) = (&visit.host.kit, call.cache_key(visit));
        visit.mind_timeout(call.place.leg.as_ref()).await;
        let known = lock(&kit.conversations).take(&run);
        let mut conversation =
            Conversation::at(&kit.api, &visit.task.workflow_instance_id, &input, &call.place, known).await?;
        let prepared = call.prepare(visit, hooks, &input, &mut conversation).await;
        lock(&kit.conversations).keep(&run, conversation);
        prepared.map(|()| call)
    }

    /// Offers those of the tools on demand that have been found, and no others.
    pub fn with_loaded(mut self, on_demand: &[ToolDef]) -> Self {
        if !self.tools.is_empty() {
            let discovered: Vec<_> = self.tools.extract_if(.., |tool| tool.is_on_demand).collect();
            self.tools.extend(loaded(&self.place.loaded, on_demand, &discovered));
        }
        self
    }

    /// Tells its run from all others.
    pub fn cache_key(&self, visit: &Visit<'_>) -> String {
        let run = run_of(self.place.leg.as_ref(), &visit.task.workflow_instance_id);
        let nonce = self.place.origin.as_ref().and_then(|origin| origin.nonce.as_deref());
        format!("{run}{}", nonce.unwrap_or_default())
    }

    /// Whether to compact and ask again, now that the provider has refused the request as too long.
    pub fn may_be_shortened(&self) -> bool {
        let is_due = |tokens| Due::of(&self.entries, tokens, self.place.tokens, true).is_some();
        !self.place.is_too_long && self.settings.compact_above.is_some_and(is_due)
    }

    /// All that the record keeps of what `on_model_start` has done.
    pub fn hash_of_change(&self) -> Option<String> {
        hash_of_change(self.replaced.as_ref()?, &self.messages)
    }

    pub fn request(&self, model: &ModelSpec, key: Option<Secret>) -> Request {
        let mut request = Request::default();
        model.parts().1.clone_into(&mut request.model);
        request.api_key = key;
        request.messages = paired(images::shown(self.messages.clone()));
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
        let is_spent = |choice: &mut ToolChoice| self.place.turn > 1 && *choice != ToolChoice::None;
        request.tuning.tool_choice.take_if(|choice| self.tools.is_empty() || is_spent(choice));
        request
    }

    /// `model`, without its provider's tools if this call has no use for any.
    pub fn equipped(&self, model: &ModelSpec) -> ModelSpec {
        let mut model = model.clone();
        model.provider_tools.retain(|_| matches!(self.purpose, Purpose::Reply(_)));
        model
    }

    /// What it has cost to get `reply`, by the length of the texts.
    pub fn estimate(&self, reply: &ModelReply) -> TokenUsage {
        let (mut usage, tools) = (TokenUsage::default(), serde_json::json!(self.tools).to_string().len());
        usage.input = tokens_in(self.messages.iter().map(size_of).sum::<usize>() + tools);
        usage.output = tokens_in(size_of(&Message::Assistant(reply.clone())));
        usage
    }

    async fn prepare(
        &mut self,
        visit: &Visit<'_>,
        hooks: &Hooks,
        input: &ModelInput,
        conversation: &mut Conversation,
    ) -> Result<(), ToolError> {
        self.tools = conversation.tools()?;
        self.messages = self.compact(conversation.entries());
        if let Some(credentials) = &self.settings.hook_credentials {
            let ctx = visit
                .context(&open(input.context.as_deref().unwrap_or_default())?, credentials, None)
                .await?;
            let chain = Chain { harness: &visit.harness, ctx: ctx.into(), position: Position::BeforeModel };
            if let Some(replacement) = chain.first_override(&hooks.before_model, &self.messages).await? {
                self.replaced = Some(std::mem::replace(&mut self.messages, replacement));
            }
        }
        match &self.place.origin {
            Some(origin) => conversation.attach(&visit.host.kit.api, &origin.root, &mut self.messages).await,
            None => Ok(()),
        }
    }

    /// Gives the messages to send: the conversation, cleared if that is due, or else a request for its summary.
    fn compact(&mut self, entries: Vec<Entry>) -> Vec<Message> {
        let messages = |entries: Vec<Entry>| entries.into_iter().map(|entry| entry.message).collect();
        let Some(tokens) = self.settings.compact_above else { return messages(entries) };
        self.entries.clone_from(&entries);
        let due = Due::of(&entries, tokens, self.place.tokens, self.place.is_too_long);
        let Some(due) = due.filter(|_| !self.place.is_compacted) else { return messages(entries) };
        if let Some(limit) = due.summary_limit {
            let request = summary_request(&entries[..due.from], limit);
            self.purpose = Purpose::Summary(Some(due));
            self.tools.clear();
            (self.settings.tuning, self.settings.answer_schema, self.settings.speaker) =
                (Tuning::default(), None, None);
            return request;
        }
        let (entries, compacted) = due.apply(entries, None);
        self.purpose = Purpose::Reply(Some(compacted));
        messages(entries)
    }
}

fn offered(given: &OfferedTool, model: &ModelSpec) -> provider::OfferedTool {
    let mut tool = provider::OfferedTool::default();
    tool.name.clone_from(&given.name);
    tool.description.clone_from(&given.description);
    tool.input_schema = given.schema_for(&model.name);
    tool
}
