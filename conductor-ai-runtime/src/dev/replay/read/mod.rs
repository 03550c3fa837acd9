//! Makes a recording from the server's record of a run.

mod calls;
mod journal;
mod run;

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use super::file::{File, Input, Step, end_of};
use crate::client::{Api, Execution};
use crate::mask::MIN_MASKED_LENGTH;
use crate::protocol::FORMAT;
use crate::protocol::history::{start_of, unreadable};
use crate::protocol::payload::{attachments_in, fill_in_attachment, fill_in_attachments, fork};
use crate::protocol::sealed::unseal;
use crate::protocol::stamp::Stamp;
use crate::versioned::Version;
use crate::{Error, Outcome, Result, RunHandle};

/// What has been read of a run and of all below it.
struct Reader<'a> {
    api: &'a Api,
    steps: Vec<Step>,
    /// The names that their agents declare.
    credentials: BTreeSet<String>,
}

pub(super) async fn recording_of(run: &RunHandle) -> Result<File> {
    let (api, id, result) = (&run.api, run.execution_id(), run.result().await);
    let end = match (end_of(&result), result) {
        (_, Err(error))
            if matches!(error.outcome(), Some(Outcome::Cancelled | Outcome::Stopped | Outcome::TimedOut)) =>
        {
            return Err(refused(&format!("no replay could end it at the same moment ({error})")));
        }
        (None, Err(error)) => return Err(error),
        (end, _) => end.unwrap_or_default(),
    };
    if let Some(run) = &run.embedded {
        return journal::recording_of(run, end).await;
    }
    let execution = api.execution(id).await?;
    if execution.input.get(fork::MOMENT).is_some() {
        return Err(refused("it is a fork; record a run from its start"));
    }
    let record = api.workflow_record(id).await?;
    if let Some(parent) = record["parentWorkflowId"].as_str().filter(|id| !id.is_empty()) {
        return Err(refused(&format!("it is a part of the run {parent}; record that")));
    }
    let mut reader = Reader { api, steps: Vec::new(), credentials: BTreeSet::new() };
    reader.add_run(&execution, &record).await?;
    // Those of a hosted model, and of tools on demand, are named only there.
    for task in Stamp::of(&record["workflowDefinition"]).tasks {
        let names =
            api.task_definition(&task).await?.and_then(|mut definition| definition.remove("runtimeMetadata"));
        add_credentials(&json!({"credentials": names}), &mut reader.credentials);
    }

    let (agent, input) = (execution.agent_name.clone(), input_of(&execution)?);
    let mut file = File { version: Version, agent, input, steps: reader.steps, end };
    if let Some(secrets) = pattern_of_secrets(api, &reader.credentials).await? {
        file.redact(&secrets);
    }
    Ok(file)
}

fn refused(why: &str) -> Error {
    Error::invalid(format!("the run cannot be recorded: {why}"))
}

fn check_format(execution: &Execution) -> Result<()> {
    if start_of(execution).is_some_and(|start| start.format == FORMAT) {
        return Ok(());
    }
    let agent = &execution.agent_name;
    Err(refused(&format!(
        "`{agent}` ran in a workflow that this release has not generated; deploy it, and run it again"
    )))
}

fn input_of(execution: &Execution) -> Result<Value> {
    let first = execution.tasks.first().and_then(|task| task.output_data["selectedCase"].as_str());
    let mut input: Input =
        unseal(first.unwrap_or_default()).map_err(|error| unreadable(&execution.id, &error))?;
    let files = attachments_in(&execution.input);
    fill_in_attachments(&mut input.history, files);
    input.media.iter_mut().for_each(|url| fill_in_attachment(url, files));
    Ok(json!(input))
}

/// A tool may have returned a credential, as it is or inside JSON text.
async fn pattern_of_secrets(api: &Api, names: &BTreeSet<String>) -> Result<Option<Regex>> {
    let mut values = Vec::new();
    for name in names {
        let unread =
            |error| refused(&format!("the secret `{name}` cannot be read, and so not be left out ({error})"));
        values.extend(api.credential(name).await.map_err(unread)?);
    }
    pattern_of(values)
}

fn pattern_of(secrets: Vec<String>) -> Result<Option<Regex>> {
    let mut forms = Vec::new();
    for value in secrets.into_iter().filter(|value| value.len() >= MIN_MASKED_LENGTH) {
        let quoted = json!(value).to_string();
        forms.extend([quoted[1..quoted.len() - 1].to_owned(), value]);
    }
    // One may begin with another.
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    let pattern = forms.iter().map(|form| regex::escape(form)).collect::<Vec<_>>().join("|");
    let compiled = (!forms.is_empty()).then(|| Regex::new(&pattern)).transpose();
    compiled.map_err(|_| refused("its secrets are too long to be searched for"))
}

/// Adds the names in each list of credentials, at any depth of a workflow's `metadata`.
fn add_credentials(metadata: &Value, names: &mut BTreeSet<String>) {
    let listed = metadata["credentials"].as_array().into_iter().flatten();
    names.extend(listed.filter_map(Value::as_str).map(str::to_owned));
    match metadata {
        Value::Array(items) => items.iter().for_each(|item| add_credentials(item, names)),
        Value::Object(entries) => entries.values().for_each(|item| add_credentials(item, names)),
        _ => {}
    }
}
