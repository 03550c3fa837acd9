//! What one pass of the workflow's loop asks its model.

use conductor_ai::__runtime::{Hooks, Position};
use conductor_ai::provider::Tuning;
use conductor_ai::{Message, ToolError};

use super::conversation::Conversation;
use crate::host::chain::Chain;
use crate::host::model::call::Call;
use crate::lock;
use crate::protocol::compacting::{Due, summary_request};
use crate::protocol::compaction::Compacted;
use crate::run::earlier::protocol::leg::run_of;
use crate::run::earlier::protocol::model_call::{ModelInput, Place, Settings};
use crate::run::earlier::protocol::record::Entry;
use crate::run::earlier::tasks::{Visit, open};

pub(super) struct Pass {
    pub call: Call,
    pub settings: Settings,
    pub place: Place,
    pub purpose: Purpose,
    /// The conversation as it was, if the agent compacts.
    pub entries: Vec<Entry>,
}

pub(super) enum Purpose {
    /// With what has been cleared for it.
    Reply(Option<Compacted>),
    /// It has a pass of its own, so that it is stored before the conversation goes on.
    Summary(Due),
}

impl Pass {
    pub async fn read(visit: &Visit<'_>, hooks: &Hooks, input: ModelInput) -> Result<Self, ToolError> {
        let settings: Settings = open(&input.settings)?;
        let mut place: Place = input.context.as_deref().map(open).transpose()?.unwrap_or_default();
        place.position = input.position.unwrap_or(place.position);
        let (turn, loaded) = (place.turn, place.loaded.clone());
        let asked = Call { settings: settings.common.clone(), turn, loaded, ..Call::default() };
        let mut pass =
            Self { call: asked, settings, place, entries: Vec::new(), purpose: Purpose::Reply(None) };
        if let (Some(instructions), Some(text)) = (&pass.settings.common.instructions, &input.text) {
            pass.call.messages = vec![Message::system(instructions), Message::user(text)];
            return Ok(pass);
        }

        let (desk, run) = (&visit.host.desk, pass.cache_key(visit));
        visit.mind_timeout(pass.place.leg.as_ref()).await;
        let known = lock(&desk.conversations).take(&run);
        let mut conversation =
            Conversation::at(&desk.api, &visit.task.workflow_instance_id, &input, &pass.place, known).await?;
        let prepared = pass.prepare(visit, hooks, &input, &mut conversation).await;
        lock(&desk.conversations).keep(&run, conversation);
        prepared.map(|()| pass)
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

    async fn prepare(
        &mut self,
        visit: &Visit<'_>,
        hooks: &Hooks,
        input: &ModelInput,
        conversation: &mut Conversation,
    ) -> Result<(), ToolError> {
        self.call.tools = conversation.tools()?;
        self.call.messages = self.compact(conversation.entries());
        if let Some(credentials) = &self.settings.hook_credentials {
            let ctx = visit
                .context(&open(input.context.as_deref().unwrap_or_default())?, credentials, None)
                .await?;
            let chain = Chain { harness: &visit.harness, ctx: ctx.into(), position: Position::BeforeModel };
            if let Some(replacement) = chain.first_override(&hooks.before_model, &self.call.messages).await? {
                self.call.replaced = Some(std::mem::replace(&mut self.call.messages, replacement));
            }
        }
        match &self.place.origin {
            Some(origin) => {
                conversation.attach(&visit.host.desk.api, &origin.root, &mut self.call.messages).await
            }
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
            self.purpose = Purpose::Summary(due);
            self.call.is_summary = true;
            self.call.tools.clear();
            (self.call.settings.tuning, self.call.settings.answer_schema, self.settings.speaker) =
                (Tuning::default(), None, None);
            return request;
        }
        let (entries, compacted) = due.apply(entries, None);
        self.purpose = Purpose::Reply(Some(compacted));
        messages(entries)
    }
}
