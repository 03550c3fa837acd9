//! What makes a team a swarm: its own agent as a member, and the tools that transfer.

use std::sync::Arc;

use serde_json::json;

use crate::schema::{Input, Origin};
use crate::spec::{AgentSpec, Team, ToolKind};
use crate::team::StrategyKind;
use crate::{Agent, ToolDef};

pub(super) const TRANSFER_PREFIX: &str = "transfer_to_";

impl AgentSpec {
    /// Makes a swarm's own agent its first member, and gives every member its transfer tools.
    pub(crate) fn form_swarm(&mut self) {
        let Some(team @ Team { strategy: StrategyKind::Swarm(..), .. }) = &mut self.team else { return };
        let voice = Self {
            name: self.name.clone(),
            model: self.model.clone(),
            description: self.description.clone(),
            instructions: self.instructions.clone(),
            credentials: self.credentials.clone(),
            max_tokens: self.max_tokens,
            max_turns: self.max_turns.take(),
            tools: std::mem::take(&mut self.tools),
            hooks: self.hooks.take_those_of_turns(),
            computed_instructions: self.computed_instructions.take(),
            tuning: self.tuning.clone(),
            model_timeout: self.model_timeout,
            wait_deadline: self.wait_deadline,
            ..Self::default()
        };
        team.members.insert(0, Agent(Arc::new(voice)));
        let peers = team.clone();
        // A team, a flow or an external agent has no model turn of ours in which to call one.
        let has_turns = |member: &Self| member.team.is_none() && member.flow.is_none() && !member.external;
        for member in team.members.iter_mut().filter(|member| has_turns(&member.0)) {
            let targets = peers
                .members
                .iter()
                .filter(|peer| peer.name() != member.name() && peers.permits(member.name(), peer.name()));
            let tools: Vec<ToolDef> = targets.map(transfer_tool).collect();
            Arc::make_mut(&mut member.0).tools.extend(tools);
        }
    }
}

fn transfer_tool(target: &Agent) -> ToolDef {
    let about = target.0.description.as_deref().unwrap_or_default();
    let description = format!("End your turn, and let the agent {} take over. {about}", target.name());
    let schema = json!({"type": "object", "properties": {"message": {"type": "string", "description": "What it should do next."}}});
    ToolDef::new(
        format!("{TRANSFER_PREFIX}{}", target.name()),
        description.trim_end(),
        Input::new(schema, Origin::HandWritten),
        ToolKind::Transfer(target.name().to_owned()),
    )
}
