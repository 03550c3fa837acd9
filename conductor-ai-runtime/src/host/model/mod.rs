//! A hosted model's task. Each visit is one attempt, so a pause between two holds no slot.

mod broadcast;
mod cache;
mod call;
mod compaction;
mod conversation;
mod images;
mod pairing;
mod reply;
#[cfg(feature = "replay")]
pub(super) mod stand_in;
mod trail;

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use conductor_ai::__runtime::{Hooks, ModelSpec, Work, missing_credential, model_chain};
use conductor_ai::provider::{Finish, Live, Request, Response};
use conductor_ai::{Model, ModelError, ModelErrorKind, Secret, ToolDef, ToolError};
use serde_json::{Map, Value, json};

use self::broadcast::Audience;
pub(super) use self::cache::Cache;
use self::call::{Call, Purpose};
use self::trail::Trail;
use super::budget::{self, Next};
use super::{Output, Visit, entry, of_server, open, unreadable};
use crate::lock;
use crate::model::failure::Failure;
use crate::model::key_of;
use crate::model::outages::Standing;
use crate::model::retry::Attempt;
use crate::protocol::leg::agent_of;
use crate::protocol::live::{self, Heard, Retrying, call_id};
use crate::protocol::model_call::{AGAIN, ANSWER, Answered, ModelInput, Place, Retry, TOO_LONG};
use crate::protocol::payload::output;
use crate::protocol::record::{Origin, Record};
use crate::protocol::sealed::seal;
use crate::trace::{Span, kind_of};
use crate::worker::Report;

/// The error is for a task that cannot be read or a hook that fails, and not for a provider's failure.
pub(super) async fn serve(
    visit: &Visit<'_>,
    model: &Model,
    hooks: &Hooks,
    on_demand: &[ToolDef],
    input: Map<String, Value>,
) -> Result<Report, ToolError> {
    let (kit, chain) = (&visit.host.kit, model_chain(model));
    let outages = &kit.providers.outages;
    let mut trail = Trail::of(&visit.task.output_data, chain, outages);
    let position = trail.position();
    if let Some(delay) = trail.wait_for(&chain[position]) {
        return Ok(Report::Postpone { output: trail.kept(), delay });
    }
    let standing = outages.approach(&chain[position], Instant::now());

    let input: ModelInput = serde_json::from_value(input.into()).map_err(|_| unreadable())?;
    let run: Option<Place> =
        input.context.as_ref().or(input.metered.as_ref()).map(|run| open(run)).transpose()?;
    let origin = run.and_then(|run| run.origin);
    if let Some(refusal) = budget::check(kit, origin.as_ref(), Next::ModelCall).await? {
        return Ok(ended(refusal, &trail));
    }
    let call = Call::read(visit, hooks, input).await?;
    #[cfg(feature = "replay")]
    if let Some(stand_in) = &kit.stand_in {
        return stand_in::serve(stand_in, visit, model, &call).await;
    }
    let call = call.with_loaded(on_demand);
    let model =
        kit.scripted.in_place_of(&chain[position], &kit.api).await.map_err(|error| of_server(&error))?;

    let (began, mut is_traced) = (SystemTime::now(), false);
    let mut failure = match make(&call, visit, &model, position, &mut is_traced).await {
        Ok(mut output) => {
            outages.end(&chain[position]);
            output.extend(is_traced.then(|| (output::TRACED.to_owned(), true.into())));
            return Ok(ended(Report::Done(output), &trail));
        }
        Err(failure) if failure.error.kind() == ModelErrorKind::ContextTooLong && call.may_be_shortened() => {
            return Ok(ended(Report::Done(entry(output::ROUTE, TOO_LONG)), &trail));
        }
        Err(failure) => failure,
    };
    let reason = format!("`{}`: {}", model.name, failure.error);
    failure.error = failure.error.with_message(&reason);
    tracing::warn!(model = model.name, kind = ?failure.error.kind(), status = failure.error.status(), "a model call has failed");
    let resting: Vec<bool> = chain.iter().map(|model| outages.is_resting(model, Instant::now())).collect();
    // Another worker may have seen it fail, in the turn before.
    let is_doubted = standing != Standing::Up || position < call.place.position;
    let attempt = Attempt { chain, began, ended: SystemTime::now(), is_doubted, resting: &resting };
    Ok(match trail.after(failure, &attempt, outages) {
        Ok(retry) => {
            let delay = retry.pause;
            announce(visit, origin.as_ref(), retry).await;
            Report::Retry { output: trail.kept(), reason, delay }
        }
        Err(error) => ended(
            Report::Failed { output: entry(output::MODEL_ERROR, json!(error)), reason: error.to_string() },
            &trail,
        ),
    })
}

/// The `report` that ends a task, with what its failed attempts have left.
fn ended(mut report: Report, trail: &Trail) -> Report {
    if let Report::Done(output) | Report::Failed { output, .. } = &mut report {
        output.extend(trail.told());
    }
    report
}

/// The record has it too, but only once the task is back in its queue.
async fn announce(visit: &Visit<'_>, origin: Option<&Origin>, retry: Retry) {
    let Some(origin) = origin else { return };
    let call = call_id(&visit.task.workflow_instance_id, &visit.task.reference_task_name);
    let retrying = Retrying { call, agent: agent_of(&visit.task.workflow_type).to_owned(), retry };
    drop(live::send(&visit.host.kit.api, origin, Heard::Retrying(retrying)).await);
}

fn key(visit: &Visit<'_>, model: &ModelSpec) -> Option<Secret> {
    let delivered = model.credential().and_then(|name| visit.task.runtime_metadata.get(name));
    delivered.map(|key| Secret::new(key.trim())).or_else(|| key_of(model))
}

/// Makes one attempt, and gives the task's output.
async fn make(
    call: &Call,
    visit: &Visit<'_>,
    model: &ModelSpec,
    position: usize,
    is_traced: &mut bool,
) -> Result<Output, Failure> {
    let key = key(visit, model);
    if let Some(name) = model.credential().filter(|_| key.is_none()) {
        return Err(Failure::new(ModelErrorKind::Unauthorized, missing_credential(name).to_string()));
    }
    let (audience, request) = (audience(call, visit), call.request(model, key));
    let span = visit.span(call.place.origin.as_ref(), call.place.session.as_deref(), |tracer, scope| {
        tracer.model_call(scope, &model.name, &request.messages)
    });
    let attempt = async |live| ask(visit, call, model, request, live, span.as_ref()).await;
    let response = broadcast::during(attempt, audience.as_ref(), call.settings.timeout).await;
    if let Some(span) = span {
        *is_traced = true;
        end_span(span, &response);
    }
    let response = response?;

    let (usage, is_live) = (response.usage, audience.is_some());
    let estimate = (usage.total() == 0).then(|| call.estimate(&response.reply));
    let answered = Answered { model: model.name.clone(), position, usage, estimate, is_live };
    let output = output_of(
        call,
        visit,
        reply::record(response, &model.name, &call.messages, call.place.turn),
        &answered,
    );
    output.map_err(|error| Failure { usage, ..error.into() })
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

fn end_span(mut span: Span, response: &Result<Response, Failure>) {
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
        Err(Failure { error, .. }) => span.fail(&kind_of(&error.kind()), &error.to_string()),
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
    call: &Call,
    model: &ModelSpec,
    request: Request,
    live: Live,
    span: Option<&Span>,
) -> Result<Response, Failure> {
    let (providers, model) = (Arc::clone(&visit.host.kit.providers), call.equipped(model));
    let max_tokens = (!call.settings.has_default_limit).then_some(request.max_tokens);
    let asking =
        Work::Async(Box::pin(async move { Ok(providers.call(&model, request, max_tokens, live).await) }));
    let ended = visit.attempt.run(Span::around(span, asking)).await;
    ended.unwrap_or_else(|error| Err(Failure::new(ModelErrorKind::Other, error.to_string())))
}
