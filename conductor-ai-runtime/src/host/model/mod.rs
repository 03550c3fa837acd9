//! A hosted model's task. Each visit is one attempt, so a pause between two holds no slot.

mod broadcast;
mod cache;
mod call;
mod compaction;
mod conversation;
mod images;
mod reply;
#[cfg(feature = "replay")]
pub(super) mod stand_in;

use std::time::SystemTime;

use conductor_ai::__runtime::{Hooks, ModelSpec, Work, missing_credential, model_chain};
use conductor_ai::provider::{Finish, Live, Request, Response};
use conductor_ai::{Model, ModelError, ModelErrorKind, Secret, ToolDef, ToolError};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::broadcast::Audience;
pub(super) use self::cache::Cache;
use self::call::{Call, Purpose};
use super::budget::{self, Next};
use super::context::MIN_MASKED_LENGTH;
use super::{Output, Visit, entry, open, unreadable};
use crate::lock;
use crate::model::key_of;
use crate::model::retry::Attempts;
use crate::protocol::live::call_id;
use crate::protocol::model_call::{AGAIN, ANSWER, Answered, ModelInput, Place, TOO_LONG};
use crate::protocol::payload::output;
use crate::protocol::record::Record;
use crate::protocol::sealed::seal;
use crate::trace::{Span, kind_of};
use crate::worker::Report;

/// In a task's output between attempts.
const ATTEMPTS: &str = "_agent_model_attempts";
const MAX_ERROR_CHARS: usize = 2000;

/// The error is for a task that cannot be read or a hook that fails, and not for a provider's failure.
pub(super) async fn serve(
    visit: &Visit<'_>,
    model: &Model,
    hooks: &Hooks,
    on_demand: &[ToolDef],
    input: Map<String, Value>,
) -> Result<Report, ToolError> {
    let input: ModelInput = serde_json::from_value(input.into()).map_err(|_| unreadable())?;
    let run: Option<Place> =
        input.context.as_ref().or(input.metered.as_ref()).map(|run| open(run)).transpose()?;
    let origin = run.and_then(|run| run.origin);
    if let Some(refusal) = budget::check(&visit.host.kit, origin.as_ref(), Next::ModelCall).await? {
        return Ok(refusal);
    }
    let call = Call::read(visit, hooks, input).await?;
    #[cfg(feature = "replay")]
    if let Some(stand_in) = &visit.host.kit.stand_in {
        return stand_in::serve(stand_in, visit, model, &call).await;
    }
    let call = call.with_loaded(on_demand);
    let chain = model_chain(model);
    let stored = visit.task.output_data.get(ATTEMPTS).and_then(|stored| Attempts::deserialize(stored).ok());
    // Another version of the program, with more fallbacks, may have made the attempts so far.
    let mut attempts = stored.filter(|attempts| attempts.position < chain.len()).unwrap_or_default();
    let model = &chain[attempts.position];

    let (key, mut is_traced) = (key(visit, model), false);
    let made = make(&call, visit, model, attempts.position, key, &mut is_traced).await;
    let marked = |mut output: Output| {
        output.extend(is_traced.then(|| (output::TRACED.to_owned(), true.into())));
        output
    };
    let error = match made {
        Ok(output) => return Ok(Report::Done(marked(output))),
        Err(error) if error.kind() == ModelErrorKind::ContextTooLong && call.may_be_shortened() => {
            return Ok(Report::Done(entry(output::ROUTE, TOO_LONG)));
        }
        Err(error) => {
            let message = format!("`{}`: {error}", model.name);
            error.with_message(message)
        }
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

/// A provider may repeat the key.
fn without_key(error: ModelError, key: Option<&Secret>) -> ModelError {
    let key = key.map(Secret::expose).filter(|key| key.len() >= MIN_MASKED_LENGTH);
    let words = key.into_iter().fold(error.to_string(), |words, key| words.replace(key, "[key]"));
    error.with_message(words.chars().take(MAX_ERROR_CHARS).collect::<String>())
}

/// Makes one attempt, and gives the task's output.
async fn make(
    call: &Call,
    visit: &Visit<'_>,
    model: &ModelSpec,
    position: usize,
    key: Option<Secret>,
    is_traced: &mut bool,
) -> Result<Output, ModelError> {
    if let Some(name) = model.credential().filter(|_| key.is_none()) {
        return Err(ModelError::new(ModelErrorKind::Unauthorized, missing_credential(name).to_string()));
    }
    let (audience, request) = (audience(call, visit), call.request(model, key.clone()));
    let span = visit.span(call.place.origin.as_ref(), call.place.session.as_deref(), |tracer, scope| {
        tracer.model_call(scope, &model.name, &request.messages)
    });
    let attempt = async |live| ask(visit, model, request, live, span.as_ref()).await;
    let response = broadcast::during(attempt, audience.as_ref(), call.settings.timeout).await;
    let response = response.map_err(|error| without_key(error, key.as_ref()));
    if let Some(span) = span {
        *is_traced = true;
        end_span(span, &response);
    }
    let response = response?;

    let answered =
        Answered { model: model.name.clone(), position, usage: response.usage, is_live: audience.is_some() };
    output_of(call, visit, reply::record(response, &model.name, &call.messages, call.place.turn), &answered)
}

fn output_of(
    call: &Call,
    visit: &Visit<'_>,
    reply: Record,
    answered: &Answered,
) -> Result<Output, ModelError> {
    let mut output = entry(output::ANSWERED, json!(answered));
    output.extend(call.hash_of_change().map(|hash| (output::HOOKED.to_owned(), hash.into())));
    let (route, compacted) = match &call.purpose {
        Purpose::Reply(compacted) => {
            let (record, route) = reply::routed(reply, &call.settings)?;
            output.insert(output::RECORD.to_owned(), record.into());
            (route, compacted.as_ref().map(seal))
        }
        // One that has reached the token limit still serves, as far as it goes.
        Purpose::Summary(due) => {
            let summary = Some(reply.text.trim().to_owned()).filter(|summary| !summary.is_empty());
            let (_, compacted) = due.apply(call.entries.clone(), summary);
            let is_shorter = compacted.summary.is_some() || compacted.after < compacted.before;
            (AGAIN.to_owned(), is_shorter.then(|| seal(&compacted)))
        }
    };
    if route == ANSWER {
        lock(&visit.host.kit.conversations).take(&call.cache_key(visit));
    }
    output.insert(output::ROUTE.to_owned(), route.into());
    output.extend(compacted.map(|sealed| (output::COMPACTED.to_owned(), sealed.into())));
    Ok(output)
}

fn end_span(mut span: Span, response: &Result<Response, ModelError>) {
    match response {
        Ok(Response { reply, finish, usage, .. }) => {
            let cut_short = match finish {
                Finish::Whole => None,
                Finish::Filtered(_) => Some("content_filter"),
                _ => Some("length"),
            };
            span.set_reply(reply, cut_short);
            span.set_usage(*usage);
        }
        Err(error) => span.fail(&kind_of(&error.kind()), &error.to_string()),
    }
    span.end(SystemTime::now());
}

fn audience<'a>(call: &'a Call, visit: &'a Visit<'_>) -> Option<Audience<'a>> {
    Some(Audience {
        api: &visit.host.kit.api,
        origin: call.place.origin.as_ref().filter(|origin| !origin.is_hidden)?,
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
    span: Option<&Span>,
) -> Result<Response, ModelError> {
    let call = Span::around(span, visit.host.kit.providers.call(model, request, live));
    let ended = visit.attempt.run(Work::Async(Box::pin(async { Ok(call.finish().await) }))).await;
    ended.unwrap_or_else(|error| Err(ModelError::new(ModelErrorKind::Other, error.to_string())))
}
