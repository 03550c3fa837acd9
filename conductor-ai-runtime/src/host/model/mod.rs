//! A hosted model's task. Each visit is one attempt, so a pause between two holds no slot.

mod broadcast;
mod cache;
mod call;
mod compaction;
mod conversation;
mod images;
mod reply;

use std::time::SystemTime;

use conductor_ai::__runtime::{Hooks, ModelSpec, Work, model_chain};
use conductor_ai::provider::{Live, Request, Response};
use conductor_ai::{Model, ModelError, ModelErrorKind, Secret, ToolError};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::broadcast::Audience;
pub(super) use self::cache::Cache;
use self::call::{Call, Purpose};
use super::{MIN_MASKED_LENGTH, Output, Visit, entry};
use crate::lock;
use crate::model::key_of;
use crate::model::retry::Attempts;
use crate::protocol::live::call_id;
use crate::protocol::model_call::{AGAIN, ANSWER, Answered, TOO_LONG};
use crate::protocol::payload::output;
use crate::protocol::sealed::seal;
use crate::worker::Report;

/// In a task's output between attempts.
const ATTEMPTS: &str = "_agent_model_attempts";
const MAX_ERROR_CHARS: usize = 2000;

/// The error is for a task that cannot be read or a hook that fails, and not for a provider's failure.
pub(super) async fn serve(
    visit: &Visit<'_>,
    model: &Model,
    hooks: &Hooks,
    input: Map<String, Value>,
) -> Result<Report, ToolError> {
    let call = Call::read(visit, hooks, input).await?;
    let chain = model_chain(model);
    let stored = visit.task.output_data.get(ATTEMPTS).and_then(|stored| Attempts::deserialize(stored).ok());
    // Another version of the program, with more fallbacks, may have made the attempts so far.
    let mut attempts = stored.filter(|attempts| attempts.position < chain.len()).unwrap_or_default();
    let model = &chain[attempts.position];

    let key = key(visit, model);
    let error = match make(&call, visit, model, attempts.position, key.clone()).await {
        Ok(output) => return Ok(Report::Done(output)),
        Err(error) if error.kind() == ModelErrorKind::ContextTooLong && call.may_be_shortened() => {
            return Ok(Report::Done(entry(output::ROUTE, TOO_LONG)));
        }
        Err(error) => in_own_words(error, model, key.as_ref()),
    };
    tracing::warn!(model = model.name, kind = ?error.kind(), status = error.status(), "a model call has failed");
    let reason = error.to_string();
    Ok(match attempts.after(error, chain, call.place.position, SystemTime::now()) {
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

/// Makes one attempt, and gives the task's output.
async fn make(
    call: &Call,
    visit: &Visit<'_>,
    model: &ModelSpec,
    position: usize,
    key: Option<Secret>,
) -> Result<Output, ModelError> {
    if let Some(name) = model.credential().filter(|_| key.is_none()) {
        let problem = format!("the credential `{name}` is missing; add it to the server's secrets");
        return Err(ModelError::new(ModelErrorKind::Unauthorized, problem));
    }
    let (audience, request) = (audience(call, visit), call.request(model, key));
    let attempt = async |live| ask(visit, model, request, live).await;
    let response = broadcast::during(attempt, audience.as_ref(), call.settings.timeout).await?;

    let answered =
        Answered { model: model.name.clone(), position, usage: response.usage, is_live: audience.is_some() };
    let mut output = entry(output::ANSWERED, json!(answered));
    let (route, compacted) = match &call.purpose {
        Purpose::Reply(compacted) => {
            let record = reply::record(response, &model.name, &call.messages, call.place.turn);
            let (record, route) = reply::routed(record, &call.settings)?;
            output.insert(output::RECORD.to_owned(), record.into());
            (route, compacted.as_ref().map(seal))
        }
        // One that has reached the token limit still serves, as far as it goes.
        Purpose::Summary(due) => {
            let summary = Some(response.reply.text.trim().to_owned()).filter(|summary| !summary.is_empty());
            let (_, compacted) = due.apply(call.entries.clone(), summary);
            let is_shorter = compacted.summary.is_some() || compacted.after < compacted.before;
            (AGAIN.to_owned(), is_shorter.then(|| seal(&compacted)))
        }
    };
    if route == ANSWER {
        lock(&visit.host.kit.conversations).take(call.run(visit));
    }
    output.insert(output::ROUTE.to_owned(), route.into());
    output.extend(compacted.map(|sealed| (output::COMPACTED.to_owned(), sealed.into())));
    Ok(output)
}

fn audience<'a>(call: &'a Call, visit: &'a Visit<'_>) -> Option<Audience<'a>> {
    Some(Audience {
        api: &visit.host.kit.api,
        root: &call.place.origin.as_ref().filter(|origin| !origin.is_hidden)?.root,
        agent: call.settings.speaker.as_ref()?,
        call: call_id(&visit.task.workflow_instance_id, &visit.task.reference_task_name),
    })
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
