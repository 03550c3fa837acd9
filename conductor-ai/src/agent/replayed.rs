//! An agent as a replay runs it.

use std::sync::Arc;

use crate::model::ModelSpec;
use crate::provider::{Live, Provider, Request, Response};
use crate::spec::ToolKind;
use crate::{Agent, Model, ModelError, ModelErrorKind};

struct Nobody;

impl Provider for Nobody {
    async fn call(&self, _: Request, _: Live) -> Result<Response, ModelError> {
        Err(ModelError::new(ModelErrorKind::BadRequest, "only a recording replies in a replay"))
    }
}

/// `agent` with every model at any depth hosted and cut off from its provider, and with every random pick left to
/// the caller.
pub fn for_replay(agent: &Agent) -> Agent {
    // One instance, so that an agent which is there twice stays the same agent.
    let nobody = Model::hosted("").provider(Nobody).chain.remove(0);
    changed(agent, &|model| {
        let name = std::mem::take(&mut model.name);
        model.clone_from(&nobody);
        model.name = name;
    })
}

fn changed(agent: &Agent, change: &impl Fn(&mut ModelSpec)) -> Agent {
    let mut spec = (*agent.0).clone();
    spec.models_mut().for_each(change);
    for tool in &mut spec.tools {
        if let ToolKind::Agent(child) = &tool.0.kind {
            Arc::make_mut(&mut tool.0).kind = ToolKind::Agent(changed(child, change));
        }
    }
    spec.used = spec.used.iter().map(|used| changed(used, change)).collect();
    if let Some(team) = &mut spec.team {
        team.members = team.members.iter().map(|member| changed(member, change)).collect();
        team.strategy.leave_chance_to_caller();
    }
    Agent(Arc::new(spec))
}
