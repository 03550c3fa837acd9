//! One attempt at a call, with its key, its live text and its span.

use std::time::SystemTime;

use conductor_ai::__runtime::ModelSpec;
#[cfg(feature = "models")]
use conductor_ai::__runtime::Work;
#[cfg(feature = "models")]
use conductor_ai::Secret;
use conductor_ai::provider::{Finish, Request, Response};
use conductor_ai::{Message, ModelErrorKind};

#[cfg(feature = "models")]
use super::broadcast;
use super::broadcast::Broadcast;
use super::call::Call;
use crate::host::{Harness, Server};
use crate::model::failure::Failure;
use crate::trace::{Span, kind_of};

#[cfg(not(feature = "models"))]
#[expect(clippy::unused_async, reason = "it stands in for one that waits")]
pub(crate) async fn attempt(
    _: &Harness,
    _: &Call,
    _: Request,
    _: &ModelSpec,
    _: Option<Broadcast<'_, '_>>,
    _: impl FnOnce(&[Message]) -> Option<Span>,
) -> Result<Response, Failure> {
    Err(Failure::new(ModelErrorKind::BadRequest, "it needs the `models` feature of conductor-ai-runtime"))
}

#[cfg(feature = "models")]
pub(crate) async fn attempt(
    harness: &Harness,
    call: &Call,
    mut request: Request,
    model: &ModelSpec,
    live: Option<Broadcast<'_, '_>>,
    begin_span: impl FnOnce(&[Message]) -> Option<Span>,
) -> Result<Response, Failure> {
    let scripted = harness.kit.scripted.in_place_of(model).await;
    let model = &*scripted.map_err(|error| Failure::new(ModelErrorKind::Connection, error.to_string()))?;
    let stored = model.credential().map(|name| harness.delivered(name)).transpose();
    let stored = stored.map_err(|missing| Failure::new(ModelErrorKind::Unauthorized, missing.to_string()))?;
    request.api_key =
        stored.map(|key| Secret::new(key.expose().trim())).or_else(|| crate::model::key_of(model));
    let span = begin_span(&request.messages);
    let (providers, model) = (std::sync::Arc::clone(&harness.kit.providers), call.equipped(model));
    let max_tokens = (!call.settings.has_default_limit).then_some(request.max_tokens);
    // As user code is run, so that a panic in a provider is a failure like any other.
    let ask = async |live| {
        let asking =
            Work::Async(Box::pin(async move { Ok(providers.call(&model, request, max_tokens, live).await) }));
        let ended = harness.run(Span::around(span.as_ref(), asking)).await;
        ended.unwrap_or_else(|error| Err(Failure::new(ModelErrorKind::Other, error.to_string())))
    };
    let response = broadcast::during(ask, live, call.settings.timeout).await;
    if let Some(span) = span {
        end_span(span, &response);
    }
    response
}

/// The same for a `Model::server`.
pub(crate) async fn of_server(
    server: &dyn Server,
    call: &Call,
    request: Request,
    model: &ModelSpec,
    begin_span: impl FnOnce(&[Message]) -> Option<Span>,
) -> Result<Response, Failure> {
    let span = begin_span(&request.messages);
    let response = server.ask(model, request, call.settings.timeout).await;
    if let Some(span) = span {
        end_span(span, &response);
    }
    response
}

/// Logs a `failure`, and has it say whose it is.
pub(crate) fn named(failure: Failure, model: &ModelSpec) -> Failure {
    let error = &failure.error;
    tracing::warn!(model = model.name, kind = ?error.kind(), status = error.status(), "a model call has failed");
    let reason = format!("`{}`: {error}", model.name);
    Failure { error: failure.error.with_message(reason), ..failure }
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
