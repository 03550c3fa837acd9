//! Which version of an agent a domain starts.
//!
//! The server knows only the highest. So each choice is kept in a workflow definition that is never run, which
//! unlike a task's definition no node caches.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::register::MAX_RACES;
use crate::client::{Api, idle_task};
use crate::protocol::stamp::Stamp;
use crate::{Error, ErrorKind, Result, hex};

const KEY: &str = "conductor_ai_current";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub version: u32,
    /// Tells the version from one that has taken its number since it was deleted.
    pub fingerprint: Option<String>,
    /// The one that has last begun to serve the agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
}

pub(super) async fn set(api: &Api, agent: &str, domain: Option<&str>, mut choice: Choice) -> Result<()> {
    let stored = read(api, agent, domain).await?;
    choice.build = choice.build.or_else(|| stored.as_ref()?.build.clone());
    if stored.as_ref() == Some(&choice) {
        return Ok(());
    }
    let place =
        domain.map_or_else(|| "without a domain".to_owned(), |domain| format!("in the domain {domain}"));
    let definition = json!({
        "name": name(agent, domain),
        "version": 1,
        "schemaVersion": 2,
        "description": format!("Says that a start {place} runs version {} of {agent}.", choice.version),
        "tasks": [idle_task()],
        "metadata": {KEY: choice},
    });
    let mut refusal = String::new();
    // Two replicas may both find that there is none yet.
    for _ in 0..MAX_RACES {
        match api.put_workflow(&definition).await? {
            None => return Ok(()),
            Some(error) => refusal = error,
        }
    }
    Err(Error::new(
        ErrorKind::Deploy,
        format!("the server did not store which version of `{agent}` is current: {refusal}"),
    ))
}

/// The workflow that was last deployed in `domain`, or else the highest version.
pub(super) async fn workflow(api: &Api, agent: &str, domain: Option<&str>) -> Result<Option<Value>> {
    if let Some(Choice { version, fingerprint, .. }) = read(api, agent, domain).await?
        && let Some(workflow) = api.workflow(agent, Some(version)).await?
        && Stamp::of(&workflow).fingerprint == fingerprint
    {
        return Ok(Some(workflow));
    }
    api.workflow(agent, None).await
}

pub(crate) async fn read(api: &Api, agent: &str, domain: Option<&str>) -> Result<Option<Choice>> {
    let definition = api.workflow(&name(agent, domain), Some(1)).await?.unwrap_or_default();
    Ok(Choice::deserialize(&definition["metadata"][KEY]).ok())
}

/// A domain may be longer than a name can be, and some databases ignore letter case.
fn name(agent: &str, domain: Option<&str>) -> String {
    let suffix = domain.map(|domain| format!("-{}", hex(&Sha256::digest(domain)[..8])));
    format!("{agent}--current{}", suffix.unwrap_or_default())
}
