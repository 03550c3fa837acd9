//! A hosted model's task. Each visit is one attempt, so a pause between two holds no slot.

mod cache;
mod conversation;
mod pass;
mod route;

use std::time::{Instant, SystemTime};

use conductor_ai::__runtime::{Hooks, ModelSpec, model_chain};
use conductor_ai::{Message, Model, ModelError, ModelErrorKind, ToolDef, ToolError};
use serde_json::{Map, Value, json};

pub(super) use self::cache::Cache;
use self::pass::{Pass, Purpose};
use super::{Output, Visit, budget, entry, open, unreadable};
use crate::host::model::broadcast::{Audience, Broadcast};
use crate::host::model::trail::Trail;
use crate::host::model::{asking, reply};
use crate::lock;
use crate::model::failure::Failure;
use crate::model::outages::Standing;
use crate::protocol::budget::Next;
use crate::protocol::sealed::seal;
use crate::run::earlier::protocol::leg::agent_of;
use crate::run::earlier::protocol::live::{self, Heard, Piece, Retrying, call_id};
use crate::run::earlier::protocol::model_call::{
    AGAIN, ANSWER, Answered, ModelInput, Place, Retry, TOO_LONG,
};
use crate::run::earlier::protocol::payload::output;
use crate::run::earlier::protocol::record::{Origin, Record};
use crate::worker::Report;

/// The error is for a task that cannot be read or a hook that fails, and not for a provider's failure.
pub(super) async fn serve(
    visit: &Visit<'_>,
    model: &Model,
    hooks: &Hooks,
    on_demand: &[ToolDef],
    input: Map<String, Value>,
) -> Result<Report, ToolError> {
    let (desk, chain) = (&visit.host.desk, model_chain(model));
    let outages = &desk.kit.outages;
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
    if let Some(refusal) = budget::check(desk, origin.as_ref(), Next::ModelCall).await? {
        return Ok(ended(refusal, &trail));
    }
    let mut pass = Pass::read(visit, hooks, input).await?;
    pass.call = pass.call.with_loaded(on_demand);
    let model = &chain[position];

    let (began, mut is_traced) = (SystemTime::now(), false);
    let failure = match make(&pass, visit, model, position, &mut is_traced).await {
        Ok(mut output) => {
            outages.end(&chain[position]);
            output.extend(is_traced.then(|| (output::TRACED.to_owned(), true.into())));
            return Ok(ended(Report::Done(output), &trail));
        }
        Err(failure) if failure.error.kind() == ModelErrorKind::ContextTooLong && pass.may_be_shortened() => {
            return Ok(ended(Report::Done(entry(output::ROUTE, TOO_LONG)), &trail));
        }
        Err(failure) => failure,
    };
    // Another worker may have seen it fail, in the turn before.
    let is_doubted = standing != Standing::Up || position < pass.place.position;
    let failure = asking::named(failure, model);
    let reason = failure.error.to_string();
    Ok(match trail.after(failure, chain, began, is_doubted, outages) {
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
    drop(live::send(&visit.host.desk.api, origin, Heard::Retrying(retrying)).await);
}

/// Makes one attempt, and gives the task's output.
async fn make(
    pass: &Pass,
    visit: &Visit<'_>,
    model: &ModelSpec,
    position: usize,
    is_traced: &mut bool,
) -> Result<Output, Failure> {
    let audience = audience(pass, visit);
    let begin_span = |messages: &[Message]| {
        let span = visit.span(pass.place.origin.as_ref(), pass.place.session.as_deref(), |tracer, scope| {
            tracer.model_call(scope, &model.name, messages)
        });
        *is_traced = span.is_some();
        span
    };
    let live = audience.as_deref().map(|audience| Broadcast { audience, sieves: Default::default() });
    let response =
        asking::attempt(&visit.harness, &pass.call, pass.call.request(model), model, live, begin_span)
            .await?;

    let (usage, is_live) = (response.usage, audience.is_some());
    let estimate = (usage.total() == 0).then(|| pass.call.estimate(&response.reply));
    let answered = Answered { model: model.name.clone(), position, usage, estimate, is_live };
    let output = output_of(
        pass,
        visit,
        reply::record(response, &model.name, &pass.call.messages, pass.place.turn),
        &answered,
    );
    output.map_err(|error| Failure { usage, ..error.into() })
}

fn output_of(
    pass: &Pass,
    visit: &Visit<'_>,
    reply: Record,
    answered: &Answered,
) -> Result<Output, ModelError> {
    let mut output = entry(output::ANSWERED, json!(answered));
    output.extend(pass.call.hash_of_change().map(|hash| (output::HOOKED.to_owned(), hash.into())));
    let (route, compacted) = match &pass.purpose {
        Purpose::Reply(compacted) => {
            let (record, route) = route::routed(reply, &pass.settings)?;
            output.insert(output::RECORD.to_owned(), record.into());
            (route, compacted.as_ref().map(seal))
        }
        // One that has reached the token limit still serves, as far as it goes.
        Purpose::Summary(due) => {
            let summary = Some(reply.text.trim().to_owned()).filter(|summary| !summary.is_empty());
            let (_, compacted) = due.apply(pass.entries.clone(), summary);
            let is_shorter = compacted.summary.is_some() || compacted.after < compacted.before;
            (AGAIN.to_owned(), is_shorter.then(|| seal(&compacted)))
        }
    };
    if route == ANSWER {
        lock(&visit.host.desk.conversations).take(&pass.cache_key(visit));
    }
    output.insert(output::ROUTE.to_owned(), route.into());
    output.extend(compacted.map(|sealed| (output::COMPACTED.to_owned(), sealed.into())));
    Ok(output)
}

fn audience<'a>(pass: &'a Pass, visit: &'a Visit<'_>) -> Option<Box<Audience<'a>>> {
    let origin = pass.place.origin.as_ref().filter(|origin| !origin.is_hidden)?;
    let agent = pass.settings.speaker.as_ref()?;
    Some(Box::new(move |attempt, [text, reasoning]| {
        let call = call_id(&visit.task.workflow_instance_id, &visit.task.reference_task_name);
        let piece = Piece { call, agent: agent.clone(), attempt: attempt.to_owned(), text, reasoning };
        Box::pin(async { live::send(&visit.host.desk.api, origin, Heard::Piece(piece)).await.is_ok() })
    }))
}
