//! Starts a run of an agent that an earlier release or another SDK has deployed.

use std::time::Duration;

use conductor_ai::__runtime::split_data_url;
use serde_json::{Value, json};

use crate::client::{Start, whole_seconds};
use crate::engine::conductor::Conductor;
use crate::engine::{Draft, Started};
use crate::journal::Opening;
use crate::protocol::limits::{MAX_INPUT_BYTES, stored_size};
use crate::protocol::sealed::{seal, tagged};
use crate::run::earlier::protocol::payload::{
    ATTACHMENTS, EXTRAS, InConversation, attachment_reference, media_of,
};
use crate::{Deployment, Error, Result};

pub(in crate::run) async fn start(
    engine: &Conductor,
    deployment: &Deployment,
    mut draft: Draft,
) -> Result<Started> {
    let files = if deployment.takes_attachments { take_files(&mut draft.opening) } else { Vec::new() };
    check(&draft, &files, deployment)?;
    let (api, mut is_scoped) = (&engine.api, false);
    loop {
        let keyed = engine.keyed(&deployment.name, &draft, is_scoped).await?;
        let mut start = start_of(engine, deployment, &draft.opening, &keyed.place).await;
        start.context.extend((!files.is_empty()).then(|| (ATTACHMENTS.to_owned(), json!(files))));
        let id = api.start(&Start { idempotency_key: keyed.key.clone(), ..start }).await?;
        api.prod(&id).await;
        let Some(rival) = engine.rival_of(&id, &keyed).await? else { return Ok(Started::New(id)) };
        match engine.lost_to(&rival, &keyed) {
            Some(started) => return Ok(started),
            None if is_scoped => return Ok(Started::Known(id)),
            None => is_scoped = true,
        }
    }
}

async fn start_of(
    engine: &Conductor,
    deployment: &Deployment,
    opening: &Opening,
    place: &InConversation,
) -> Start {
    let is_ours = deployment.format.is_some();
    let timeout = opening.timeout.map(|timeout| whole_seconds(Duration::from_millis(timeout)));
    let mut extras = json!({"history": opening.history, "plan": opening.plan, "domain": engine.site.domain(), "conversation": place});
    // A leg cannot see the run's timeout.
    for (key, value) in [("timeout", json!(timeout)), ("trace", json!(opening.trace))]
        .into_iter()
        .filter(|(_, value)| !value.is_null())
    {
        extras[key] = value;
    }
    // The client sees to a NUL in plain text, but not to one that is sealed.
    let extras = Value::from(engine.api.storable(&seal(&extras)).await);
    let state = opening
        .state
        .clone()
        .into_iter()
        .map(|(key, value)| (key, if is_ours { tagged(value) } else { value }));
    Start {
        name: deployment.name.clone(),
        version: deployment.version,
        prompt: opening.prompt.clone(),
        media: opening.media.clone(),
        context: state.chain(is_ours.then(|| (EXTRAS.to_owned(), extras))).collect(),
        session_id: opening.session.clone(),
        run_id: engine.site.config.domain.clone(),
        timeout_seconds: timeout,
        ..Start::default()
    }
}

/// Takes the files from memory out of the prompt and the history, and leaves references to them.
fn take_files(opening: &mut Opening) -> Vec<String> {
    let mut files = Vec::new();
    for url in opening.history.iter_mut().flat_map(media_of).chain(&mut opening.media) {
        if split_data_url(url).is_some() {
            files.push(std::mem::replace(url, attachment_reference(files.len())));
        }
    }
    files
}

fn check(Draft { opening, place, .. }: &Draft, files: &[String], deployment: &Deployment) -> Result<()> {
    if deployment.format.is_none() {
        if opening.session.is_some()
            || opening.timeout.is_some()
            || !opening.history.is_empty()
            || place.is_some()
        {
            return Err(Error::invalid(
                "a session id, timeout, conversation or history cannot take effect in a workflow that another SDK has deployed; leave it out",
            ));
        }
        return Ok(());
    }
    let prompt = stored_size(&seal(&(&opening.prompt, &opening.media)));
    let text = prompt + stored_size(&seal(&(&opening.history, &opening.plan, &opening.state)));
    // One step holds the files too. For the server's model, another holds a prompt after a history once more.
    let is_pinned = !opening.history.is_empty() && !deployment.takes_attachments;
    let beside = if is_pinned { prompt } else { files.iter().map(String::len).sum() };
    let limit = MAX_INPUT_BYTES.saturating_sub(beside / 2);
    if text <= limit {
        return Ok(());
    }
    let remedy = if files.is_empty() { "shorten them" } else { "shorten them, or shrink its files" };
    Err(Error::invalid(format!(
        "the prompt, history, plan and state take {text} bytes as stored, and this run has room for {limit}; {remedy}"
    )))
}
