//! Does the work of a step: calls a model, or runs a tool, a hook or a guardrail. It knows no engine.

pub(crate) mod arguments;
pub(crate) mod body;
pub(crate) mod calls;
pub(crate) mod chain;
#[cfg(feature = "cli")]
mod cli;
mod closure;
#[cfg(feature = "sandbox")]
mod code;
pub(crate) mod condition;
pub(crate) mod failure;
mod flow;
pub(crate) mod guardrail;
pub(crate) mod harness;
mod http;
#[cfg(feature = "mcp")]
mod mcp;
pub(crate) mod model;
pub(crate) mod on_demand;
mod perform;
pub(crate) mod progress;
pub(crate) mod router;
#[cfg(feature = "models")]
mod scripted;

use std::collections::BTreeMap;

use conductor_ai::__runtime::{
    Duty, ModelSpec, ToolKind, Values, missing_credential, model_chain, tool_spec, unset_credential,
};
use conductor_ai::{CredentialError, Secret, ToolDef};

pub(crate) use self::closure::Body;
#[cfg(feature = "mcp-server")]
pub(crate) use self::failure::for_model;
pub(crate) use self::flow::{Archive, Flows};
pub(crate) use self::harness::Harness;
pub(crate) use self::http::{pairs, single};
#[cfg(feature = "replay")]
pub(crate) use self::model::stand_in::{Asked, Said, StandIn};
pub(crate) use self::perform::{
    Admission, Code, Doer, Errand, Indexes, Place, Server, Slots, Venue, perform,
};
use crate::client::Api;
use crate::config::Resolvers;
use crate::model::outages::Outages;
use crate::trace::Tracer;
use crate::{Config, Error};

/// The credentials that a call declares, by name.
pub(crate) type Secrets = BTreeMap<String, Secret>;

/// What all the steps of one runtime share.
pub(crate) struct Kit {
    pub values: Values,
    pub tracer: Tracer,
    pub resolvers: Resolvers,
    /// The error for a credential that the engine lacks.
    missing: fn(&str) -> CredentialError,
    pub outages: Outages,
    #[cfg(feature = "models")]
    providers: std::sync::Arc<crate::model::Providers>,
    #[cfg(feature = "models")]
    scripted: scripted::Scripted,
    #[cfg(feature = "replay")]
    pub stand_in: Option<StandIn>,
}

impl Kit {
    #[cfg_attr(
        not(feature = "models"),
        expect(unused_variables, reason = "only a hosted model may be scripted")
    )]
    pub fn new(api: &Api, config: &Config) -> Self {
        Self {
            values: config.values.clone(),
            tracer: config.tracer.clone(),
            resolvers: config.resolvers.clone(),
            missing: if config.is_embedded() { unset_credential } else { missing_credential },
            outages: Outages::default(),
            #[cfg(feature = "models")]
            providers: crate::model::Providers::new(config.model_http_client.clone()).into(),
            #[cfg(feature = "models")]
            scripted: scripted::Scripted::new(api),
            #[cfg(feature = "replay")]
            stand_in: None,
        }
    }
}

/// Fails if this process lacks a key, a value or a feature that `duty` needs.
pub(crate) async fn check(duty: &Duty, kit: &Kit) -> crate::Result<()> {
    match duty {
        Duty::Model { model, .. } => {
            for model in model_chain(model) {
                check_model(model, kit).await?;
            }
            Ok(())
        }
        Duty::Tool(tool) => check_tool(tool, kit),
        Duty::OnDemand(tools) => tools.iter().try_for_each(|tool| check_tool(tool, kit)),
        _ => Ok(()),
    }
}

fn check_tool(tool: &ToolDef, kit: &Kit) -> crate::Result<()> {
    let unprovided = tool_spec(tool).needs.unprovided(&kit.values, "Config::provide");
    unprovided
        .map_or_else(|| check_sandbox(tool), Err)
        .map_err(|problem| Error::invalid(format!("the tool `{}` cannot be run: {problem}", tool.name())))
}

fn check_sandbox(tool: &ToolDef) -> Result<(), String> {
    let ToolKind::Code(code) = &tool_spec(tool).kind else { return Ok(()) };
    #[cfg(feature = "sandbox")]
    let check = crate::sandbox::check;
    #[cfg(not(feature = "sandbox"))]
    let check = |_| Err("it needs the `sandbox` feature of conductor-ai-runtime".to_owned());
    check(&code.sandbox)
}

#[cfg_attr(
    not(feature = "models"),
    expect(unused_variables, clippy::unused_async, reason = "it only refuses")
)]
async fn check_model(model: &ModelSpec, kit: &Kit) -> crate::Result<()> {
    #[cfg(feature = "models")]
    let checked = crate::model::check(&*kit.scripted.in_place_of(model).await?);
    #[cfg(not(feature = "models"))]
    let checked = Err("it needs the `models` feature of conductor-ai-runtime");
    let other_way =
        if model.is_plain() { ". To have the server call it, write `Model::server(..)`" } else { "" };
    checked.map_err(|problem| {
        Error::invalid(format!("the hosted model `{}` cannot be called: {problem}{other_way}", model.name))
    })
}
