//! The versions of an agent, and the runs that still need each.

use futures_util::TryStreamExt;

use super::{AgentClient, RunQuery, RunSummary};
use crate::{Result, Status};

/// One version of an agent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentVersion {
    /// Its number, which [`start_version`](AgentClient::start_version) takes.
    pub version: u32,
    /// Whether [`start_deployed`](AgentClient::start_deployed) starts it in this client's domain.
    pub is_current: bool,
    /// Its runs that have not ended, in all domains.
    pub open_runs: Vec<RunSummary>,
}

impl AgentClient {
    /// The versions of the agent with this name, highest first.
    pub async fn versions(&self, name: &str) -> Result<Vec<AgentVersion>> {
        let name = name.trim();
        let (current, all) = (self.engine.current_version(name).await?, self.engine.versions(name).await?);
        let open = [Status::Running, Status::Waiting, Status::Paused]
            .into_iter()
            .fold(RunQuery::agent(name), RunQuery::status);
        let open: Vec<RunSummary> = self.runs(open).try_collect().await?;
        let described = |version| AgentVersion {
            version,
            is_current: version == current,
            open_runs: open.iter().filter(|run| run.version == version).cloned().collect(),
        };
        Ok(all.into_iter().map(described).collect())
    }
}
