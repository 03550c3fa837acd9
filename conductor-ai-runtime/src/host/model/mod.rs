//! A hosted model's task. Each visit is one attempt, so a pause between two holds no slot.

mod broadcast;
mod conversation;
mod images;
mod reply;

use std::time::SystemTime;

use conductor_ai::__runtime::{ModelSpec, Work, adapt_schema, model_chain};
use conductor_ai::provider::{Live, Request, Response, Tool};
use conductor_ai::{Message, Model, ModelError, ModelErrorKind, Secret, ToolChoice, ToolError};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::broadcast::Audience;
pub(super) use self::conversation::Conversations;
use self::conversation::Turn;
use super::{MIN_MASKED_LENGTH, Output, Visit, check_format, entry, open, unreadable};
use crate::model::key_of;
use crate::model::retry::Attempts;
use crate::protocol::live::call_id;
use crate::protocol::model_call::{ANSWER, Answered, ModelInput, OfferedTool, Place, Settings};
use crate::protocol::payload::output;
use crate::worker::Report;

/// In a task's output between attempts.
const ATTEMPTS: &str = "_agent_model_attempts";
const MAX_ERROR_CHARS: usize = 2000;

/// All that a call is made from, whichever model takes it.
struct Call {
    settings: Settings,
    place: Place,
    turn: Turn,
    /// The position of the model that has answered at this step before.
    answered_last: usize,
}

/// The error is for a task that cannot be read, and not for a provider's failure.
pub(super) async fn serve(
    visit: &Visit<'_>,
    model: &Model,
    input: Map<String, Value>,
) -> Result<Report, ToolError> {
    let call = Call::read(visit, input).await?;
    let chain = model_chain(model);
    let stored = visit.task.output_data.get(ATTEMPTS).and_then(|stored| Attempts::deserialize(stored).ok());
    // Another version of the program, with more fallbacks, may have made the attempts so far.
    let mut attempts = stored.filter(|attempts| attempts.position < chain.len()).unwrap_or_default();
    let model = &chain[attempts.position];

    let key = key(visit, model);
    let error = match call.make(visit, model, attempts.position, key.clone()).await {
        Ok(output) => return Ok(Report::Done(output)),
        Err(error) => in_own_words(error, model, key.as_ref()),
    };
    tracing::warn!(model = model.name, kind = ?error.kind(), status = error.status(), "a model call has failed");
    let reason = error.to_string();
    Ok(match attempts.after(error, chain, call.answered_last, SystemTime::now()) {
        Ok(delay) => Report::Retry { output: entry(ATTEMPTS, json!(attempts)), reason, delay },
        Err(error) => {
            Report::Failed { output: entry(output::MODEL_ERROR, json!(error)), reason: error.to_string() }
        }
    })
}

fn key(visit: &Visit<'_>, model: &ModelSpec) -> Option<Secret> {
    let delivered = model.credential().and_then(|name| visit.task.runtime_metadata.get(name));
    delivered.map(|key| Secret::new(key.trim())).or_else(|| key_of(model))
}

/// Names the model, and hides the key, which a provider may repeat.
fn in_own_words(error: ModelError, model: &ModelSpec, key: Option<&Secret>) -> ModelError {
    let key = key.map(Secret::expose).filter(|key| key.len() >= MIN_MASKED_LENGTH);
    let words = key.into_iter().fold(error.to_string(), |words, key| words.replace(key, "[key]"));
    let words: String = words.chars().take(MAX_ERROR_CHARS).collect();
    error.with_message(format!("`{}`: {words}", model.name))
}

impl Call {
    async fn read(visit: &Visit<'_>, input: Map<String, Value>) -> Result<Self, ToolError> {
        let input: ModelInput = serde_json::from_value(input.into()).map_err(|_| unreadable())?;
        check_format(input.format)?;
        let settings: Settings = open(&input.settings)?;
        let place: Place = input.context.as_deref().map(open).transpose()?.unwrap_or_default();
        let turn = match (&settings.instructions, &input.text) {
            (Some(instructions), Some(text)) => {
                Turn { messages: vec![Message::system(instructions), Message::user(text)], tools: Vec::new() }
            }
            _ => visit.host.kit.conversations.turn(&visit.host.kit.api, visit.task, &input, &place).await?,
        };
        Ok(Self { settings, place, turn, answered_last: input.position.unwrap_or(0) })
    }

    /// Makes one attempt, and gives the task's output.
    async fn make(
        &self,
        visit: &Visit<'_>,
        model: &ModelSpec,
        position: usize,
        key: Option<Secret>,
    ) -> Result<Output, ModelError> {
        if let Some(name) = model.credential().filter(|_| key.is_none()) {
            let problem = format!("the credential `{name}` is missing; add it to the server's secrets");
            return Err(ModelError::new(ModelErrorKind::Unauthorized, problem));
        }
        let (audience, request) = (self.audience(visit), self.request(model, key));
        let attempt = async |live| ask(visit, model, request, live).await;
        let response = broadcast::during(attempt, audience.as_ref(), self.settings.timeout).await?;

        let answered = Answered {
            model: model.name.clone(),
            position,
            usage: response.usage,
            is_live: audience.is_some(),
        };
        let record = reply::record(response, &model.name, &self.turn.messages, self.place.turn);
        let route = reply::route(&record, &self.settings.shortcuts);
        if route == ANSWER {
            visit.host.kit.conversations.forget(&visit.task.workflow_instance_id);
        }
        let output = [
            (output::RECORD, reply::sealed(&record)?.into()),
            (output::ROUTE, route.into()),
            (output::ANSWERED, json!(answered)),
        ];
        Ok(output.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    fn audience<'a>(&'a self, visit: &'a Visit<'_>) -> Option<Audience<'a>> {
        Some(Audience {
            api: &visit.host.kit.api,
            root: &self.place.origin.as_ref().filter(|origin| !origin.is_hidden)?.root,
            agent: self.settings.speaker.as_ref()?,
            call: call_id(&visit.task.workflow_instance_id, &visit.task.reference_task_name),
        })
    }

    fn request(&self, model: &ModelSpec, key: Option<Secret>) -> Request {
        let mut request = Request::default();
        model.parts().1.clone_into(&mut request.model);
        request.api_key = key;
        request.messages = images::shown(self.turn.messages.clone());
        for message in &mut request.messages {
            if let Message::Assistant(reply) = message {
                reply.reasoning.take_if(|reasoning| reasoning.model != model.name);
            }
        }
        request.tools = self.turn.tools.iter().map(|tool| offered(tool, model)).collect();
        request.max_tokens = self.settings.max_tokens;
        request.answer_schema.clone_from(&self.settings.answer_schema);
        request.tuning = model.taken(&self.settings.tuning);
        // A model that had to call a tool in every turn could never answer.
        let is_spent = |choice: &mut ToolChoice| self.place.turn > 1 && *choice != ToolChoice::None;
        request.tuning.tool_choice.take_if(|choice| self.turn.tools.is_empty() || is_spent(choice));
        request
    }
}

fn offered(given: &OfferedTool, model: &ModelSpec) -> Tool {
    let mut tool = Tool::default();
    tool.name.clone_from(&given.name);
    tool.description.clone_from(&given.description);
    let schema = given.input_schema.clone();
    tool.input_schema = if given.is_portable { adapt_schema(schema, &model.name) } else { schema };
    tool
}

/// As user code is run, so that a panic in a provider is a failure like any other.
async fn ask(
    visit: &Visit<'_>,
    model: &ModelSpec,
    request: Request,
    live: Live,
) -> Result<Response, ModelError> {
    let call = visit.host.kit.providers.call(model, request, live);
    let ended = visit.attempt.run(Work::Async(Box::pin(async { Ok(call.finish().await) }))).await;
    ended.unwrap_or_else(|error| Err(ModelError::new(ModelErrorKind::Other, error.to_string())))
}
