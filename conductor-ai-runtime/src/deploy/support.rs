//! Whether this build and this server can run an agent at all.

use conductor_ai::__runtime::{AgentSpec, ToolKind, tool_spec};

use crate::client::Api;
use crate::config::Resolvers;
use crate::{Error, ErrorKind, Result};

/// The versions of the server on which every quirk that we rely on is tested, newest first.
pub(crate) const TESTED_VERSIONS: [&str; 2] = ["3.32.3", "3.32.1"];

pub(super) const NO_AGENT_API: &str = "use Conductor 3.32 with `conductor.integrations.ai.enabled`";

pub(super) async fn check_server(api: &Api) -> Result<()> {
    if !api.has_agent_api().await? {
        return Err(Error::new(ErrorKind::Deploy, format!("the server has no agent API; {NO_AGENT_API}")));
    }
    let version = api.server_version().await;
    if !version.as_deref().is_some_and(|version| TESTED_VERSIONS.contains(&version)) {
        tracing::warn!(
            version = version.as_deref().unwrap_or("unknown"),
            "this version of Conductor is untested, and an agent's workflow relies on details of the server; use {}",
            TESTED_VERSIONS.join(" or ")
        );
    }
    Ok(())
}

/// What needs a credential that only our worker's own calls can be given, if anything does.
pub(super) fn check_resolvers(agent: &AgentSpec, resolvers: &Resolvers) -> Option<String> {
    let tools = agent.tools.iter().map(tool_spec);
    let mut elsewhere = tools.filter(|tool| tool.is_sent_by_server() || tool.kind == ToolKind::External);
    check_model_keys(agent, resolvers).or(elsewhere.find_map(|tool| {
        let name = agent.credentials_of(tool).into_iter().find(|name| resolvers.contains_key(name))?;
        Some(format!(
            "the credential `{name}` comes from a resolver, and our worker does not run the tool `{}`, which declares it; make that tool `hosted`",
            tool.name
        ))
    }))
}

pub(crate) fn check_model_keys(agent: &AgentSpec, resolvers: &Resolvers) -> Option<String> {
    agent.models().find_map(|model| {
        let name = model.credential().filter(|name| resolvers.contains_key(*name))?;
        Some(format!(
            "the key of `{}` cannot come from the resolver of `{name}`; give it another name",
            model.name
        ))
    })
}

/// What is missing, if anything is.
pub(super) async fn check_agent(api: &Api, agent: &AgentSpec) -> Option<String> {
    for model in agent.models() {
        if let Some(name) = model.credential()
            && matches!(api.has_credential(name).await, Ok(false))
        {
            return Some(format!(
                "the key of `{}` is the credential `{name}`, which is missing; add it to the server's secrets, such as by \
                 `CONDUCTOR_SECRET_{name}`",
                model.name
            ));
        }
    }
    for tool in agent.tools.iter().map(tool_spec) {
        let needs = |feature| {
            format!("the tool `{}` needs the `{feature}` feature of conductor-ai-runtime", tool.name)
        };
        match &tool.kind {
            ToolKind::Cli(_) if !cfg!(feature = "cli") => return Some(needs("cli")),
            ToolKind::Mcp(mcp) if mcp.hosted && !cfg!(feature = "mcp") => return Some(needs("mcp")),
            _ => {}
        }
    }
    None
}
