//! One attempt at a call, with its key, its live text and its span.

use std::sync::Arc;
use std::time::SystemTime;

use conductor_ai::__runtime::{ModelSpec, Work};
use conductor_ai::provider::{Finish, Response};
use conductor_ai::{Message, ModelErrorKind, Secret};

use super::broadcast::{self, Audience};
use super::call::Call;
use crate::host::Harness;
use crate::model::failure::Failure;
use crate::model::key_of;
use crate::trace::{Span, kind_of};

pub(super) async fn attempt(
    harness: &Harness,
    call: &Call,
    model: &ModelSpec,
    audience: Option<&Audience<'_>>,
    begin_span: impl FnOnce(&[Message]) -> Option<Span>,
) -> Result<Response, Failure> {
    let stored = model.credential().map(|name| harness.delivered(name)).transpose();
    let stored = stored.map_err(|missing| Failure::new(ModelErrorKind::Unauthorized, missing.to_string()))?;
    let request =
        call.request(model, stored.map(|key| Secret::new(key.expose().trim())).or_else(|| key_of(model)));
    let span = begin_span(&request.messages);
    let (providers, model) = (Arc::clone(&harness.kit.providers), call.equipped(model));
    let max_tokens = (!call.settings.has_default_limit).then_some(request.max_tokens);
    // As user code is run, so that a panic in a provider is a failure like any other.
    let ask = async |live| {
        let asking =
            Work::Async(Box::pin(async move { Ok(providers.call(&model, request, max_tokens, live).await) }));
        let ended = harness.run(Span::around(span.as_ref(), asking)).await;
        ended.unwrap_or_else(|error| Err(Failure::new(ModelErrorKind::Other, error.to_string())))
    };
    let response = broadcast::during(ask, audience, call.settings.timeout).await;
    if let Some(span) = span {
        end_span(span, &response);
    }
    response
}

/// Logs a `failure`, and has it say whose it is.
pub(super) fn named(failure: Failure, model: &ModelSpec) -> Failure {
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
