//! Refuses, before any run, what only a Conductor server can do and what this process lacks.

use conductor_ai::__runtime::{AgentSpec, Check, TaskKind, ToolKind, ToolSpec, tool_spec, unset_credential};

use crate::host::{self, Kit};
use crate::{Config, Error, ErrorKind, Result};

const REMEDY: &str = "set CONDUCTOR_SERVER_URL to a Conductor server";

pub(super) fn check_agent(root: &AgentSpec, config: &Config) -> Result<()> {
    for agent in root.tree() {
        if let Some(problem) =
            needs_server(agent).or_else(|| crate::deploy::check_model_keys(agent, &config.resolvers))
        {
            return Err(Error::new(
                ErrorKind::Deploy,
                format!("agent `{}` cannot run on the embedded engine: {problem}", agent.name),
            ));
        }
    }
    Ok(())
}

fn needs_server(agent: &AgentSpec) -> Option<String> {
    let of_tool = |tool: &ToolSpec| match &tool.kind {
        ToolKind::External => {
            Some(format!("the tool `{}` is external; define it here, or {REMEDY}", tool.name))
        }
        ToolKind::Task(task) if !matches!(task.kind, TaskKind::Human | TaskKind::Messages) => Some(format!(
            "the tool `{}` makes media or uses a vector store, which only a server does; {REMEDY}",
            tool.name
        )),
        _ => None,
    };
    let mut guardrails = agent.input_guardrails.iter().chain(&agent.output_guardrails);
    let guardrail = guardrails.find(|guardrail| guardrail.check == Check::External);
    let model = agent.models().find(|model| !model.is_hosted);
    (agent.external.then(|| format!("it is external; define it here, or {REMEDY}")))
        .or_else(|| {
            model.map(|model| {
                format!("`{}` is a `Model::server`; name it by a plain string, or {REMEDY}", model.name)
            })
        })
        .or_else(|| agent.tools.iter().map(tool_spec).find_map(of_tool))
        .or_else(|| {
            guardrail.map(|guardrail| {
                format!("the guardrail `{}` is external; use `from_fn`, or {REMEDY}", guardrail.name)
            })
        })
}

pub(super) async fn check_process(root: &AgentSpec, kit: &Kit, config: &Config) -> Result<()> {
    for job in root.jobs() {
        host::check(&job.duty, kit).await?;
    }
    for agent in root.tree() {
        let lacking = |tool: &ToolSpec| match tool.kind {
            ToolKind::Mcp(_) if !cfg!(feature = "mcp") => Some("mcp"),
            ToolKind::Cli(_) if !cfg!(feature = "cli") => Some("cli"),
            _ => None,
        };
        if let Some((tool, feature)) =
            agent.tools.iter().find_map(|tool| Some((tool.name(), lacking(tool_spec(tool))?)))
        {
            return Err(Error::invalid(format!(
                "the tool `{tool}` needs the `{feature}` feature of conductor-ai-runtime"
            )));
        }
        let mut keys = agent.models().filter_map(|model| Some((&model.name, model.credential()?)));
        if let Some((model, name)) = keys.find(|(_, name)| config.secret_named(name).is_none()) {
            return Err(Error::invalid(format!(
                "the hosted model `{model}` cannot be called: {}",
                unset_credential(name)
            )));
        }
    }
    Ok(())
}
