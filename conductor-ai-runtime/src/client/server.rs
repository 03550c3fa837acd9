//! What a server is, and what it can do.

use serde::Deserialize;
use serde_json::Map;

use super::Api;
use crate::error::if_found;
use crate::{ErrorKind, Result};

const NO_RUN: &str = "no-such-run";
const MAX_VERSION_CHARS: usize = 64;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ProviderStatus {
    pub name: String,
    /// It is true of most providers, with a key or without.
    pub configured: bool,
    pub base_url: Option<String>,
}

impl Api {
    pub async fn server_version(&self) -> Option<String> {
        let text = self.get(&["version"]).send().await.ok()?.text().await.ok()?;
        Some(text.trim().chars().take(MAX_VERSION_CHARS).collect())
    }

    pub async fn has_agent_api(&self) -> Result<bool> {
        has_route(self.get(&["agent", NO_RUN, "status"]).done().await)
    }

    pub async fn has_message_queue(&self) -> Result<bool> {
        has_route(self.post(&["workflow", NO_RUN, "messages"], &Map::new()).done().await)
    }

    pub async fn has_secret(&self, name: &str) -> Result<bool> {
        self.get(&["secrets", name, "exists"]).json().await
    }

    /// For a worker's task, the server also looks among its variables.
    pub async fn has_credential(&self, name: &str) -> Result<bool> {
        Ok(self.has_secret(name).await? || self.stored("environment", name).await?.is_some())
    }

    /// The value of the secret or the variable of this name.
    #[cfg(feature = "replay")]
    pub async fn credential(&self, name: &str) -> Result<Option<String>> {
        match self.stored("secrets", name).await? {
            None => self.stored("environment", name).await,
            secret => Ok(secret),
        }
    }

    /// One that is empty counts as missing.
    pub async fn stored(&self, store: &str, name: &str) -> Result<Option<String>> {
        let Some(response) = if_found(self.get(&[store, name]).send().await)? else { return Ok(None) };
        Ok(Some(self.text_of(response).await?).filter(|value| !value.is_empty()))
    }

    /// None if the server does not say.
    pub async fn providers(&self) -> Vec<ProviderStatus> {
        #[derive(Deserialize)]
        struct Status {
            providers: Vec<ProviderStatus>,
        }
        self.get(&["providers", "status"])
            .json::<Status>()
            .await
            .map(|status| status.providers)
            .unwrap_or_default()
    }
}

/// From the reply to a request for a run that does not exist. A server that has the route looks for the run.
fn has_route(reply: Result<()>) -> Result<bool> {
    match reply {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Ok(!error.to_string().contains("No static resource"))
        }
        reply => reply.map(|()| true),
    }
}
