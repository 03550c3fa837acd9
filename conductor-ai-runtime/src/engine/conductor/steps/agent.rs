//! An agent that is deployed by itself, as a member or a tool. It may be another SDK's, or an earlier release's.

use std::collections::BTreeMap;

use conductor_ai::ToolError;
use conductor_ai::provider::Finish;
use serde::Deserialize;
use serde_json::{Value, json};

use super::model::{finish_of, reply_text};
use super::refused;
use super::remote::{Ended, Remote};
use crate::client::patiently;
use crate::engine::Journal;
use crate::engine::conductor::Conductor;
use crate::engine::conductor::dialect::{Closing, Team};
use crate::engine::conductor::errand::{Errand, STEP, correlation};
use crate::host::model::reply::why_cut_off;
use crate::journal::{Delegated, End, Task};
use crate::protocol::codec::decode;
use crate::protocol::limits::no_lease;
use crate::protocol::payload::PACKED;
use crate::protocol::sealed::{from_inert, guarded, seal, to_inert, unseal};
use crate::protocol::{FIRST_FORMAT, SCRIPTED_FORMAT, record};
use crate::workflow::root::OWN_OUTPUT;
use crate::{Outcome, Result, deploy};

/// In the input of the execution that starts one.
pub(in crate::engine::conductor) const IS_AGENT: &str = "is_agent";

impl Conductor {
    /// The ids of the runs that external agents are making for this one.
    pub async fn delegates(&self, journal: &Journal) -> Result<Vec<String>> {
        let steps = journal.run.steps.iter().filter(|(_, step)| matches!(step.task, Task::Delegate));
        let correlations: Vec<_> = steps.map(|(step, _)| correlation(&journal.row.unique(), *step)).collect();
        let mut runs = Vec::new();
        if !correlations.is_empty() && journal.run.ending().is_none() {
            for errand in self
                .api
                .correlated(STEP, &correlations)
                .await?
                .iter()
                .filter(|errand| !errand.status.has_ended())
            {
                runs.extend(
                    self.api
                        .open_tasks(&errand.id)
                        .await?
                        .into_iter()
                        .filter_map(|task| task.sub_workflow_id),
                );
            }
        }
        Ok(runs)
    }
}

pub(super) async fn delegate(
    remote: &Remote,
    name: &str,
    prompt: String,
    media: Vec<String>,
) -> Result<Delegated, ToolError> {
    let api = &remote.engine.api;
    let found =
        patiently(|| deploy::find(api, name, remote.domain())).await.map_err(|error| refused(&error))?;
    let format = found.format.map(|format| format.min(SCRIPTED_FORMAT));
    // The steps of another SDK, and those of format 1, would fill in what a text names.
    let is_inert = format.is_none_or(|format| format == FIRST_FORMAT);
    let mut inputs = match format {
        None => {
            json!({"session_id": to_inert(remote.session.as_deref().unwrap_or_default()), "media": media.iter().map(|url| to_inert(url)).collect::<Value>()})
        }
        Some(format) => {
            let team = Team {
                format,
                session: remote.session.clone(),
                state: remote.state.clone(),
                media,
                turns: 0,
            };
            json!({"context": {PACKED: seal(&team)}})
        }
    };
    inputs["prompt"] = if is_inert { to_inert(&prompt).into() } else { guarded(prompt.into()) };
    let mut errand = Errand::of_type("SUB_WORKFLOW", name, inputs)
        .with("subWorkflowParam", json!({"name": name, "version": found.version}))
        .with("taskDefinition", no_lease());
    errand
        .domains
        .extend(found.external_tasks.into_iter().filter_map(|task| Some((task, remote.domain()?.into()))));

    let ended = remote.run_with(json!({"part": name, IS_AGENT: true}), &errand).await?;
    let closing = Closing::deserialize(&ended.output[OWN_OUTPUT]).ok();
    let usage = match (&closing, ended.output["subWorkflowId"].as_str()) {
        (Some(closing), _) => closing.usage.clone(),
        (None, Some(id)) => {
            patiently(|| (remote.engine.read_usage)(api.clone(), id.to_owned())).await.unwrap_or_default()
        }
        (None, None) => BTreeMap::new(),
    };
    let answer = reply_text(&ended.output["result"]);
    let end = closing.and_then(|closing| decode(&closing.end?)).or_else(|| end_of(&ended, format.is_none()));
    let ending = end.map_or_else(|| Ok(if is_inert { from_inert(&answer) } else { answer }), Err);
    Ok(Delegated { ending, state: Team::of(&ended.output).map(|team| team.state), usage })
}

fn end_of(Ended { is_completed, reason, output }: &Ended, is_foreign: bool) -> Option<End> {
    if !is_completed {
        let told = output["end"].as_str().and_then(|sealed| unseal::<record::End>(sealed).ok());
        return Some(
            told.map_or_else(|| End::new(Outcome::Failed, reason), |end| End::new(end.outcome(), end.reason)),
        );
    }
    // The server's own workflow completes even when it has no answer.
    let word = output["finishReason"].as_str().unwrap_or_default();
    match (output.get("result"), finish_of(word)) {
        _ if !is_foreign => None,
        (None, _) => Some(End::new(Outcome::Rejected, "")),
        _ if word == "TOOL_CALLS" => {
            Some(End::new(Outcome::TurnLimit, "the external agent had not finished"))
        }
        (_, Some(Finish::Whole)) => None,
        (_, Some(finish)) => Some(End::new(Outcome::CutOff, why_cut_off(finish).unwrap_or_default())),
        // A workflow that is written by hand may have its own word for success.
        (Some(result), None) => reply_text(result)
            .is_empty()
            .then(|| End::new(Outcome::Failed, format!("the provider ended the reply with {word}"))),
    }
}
