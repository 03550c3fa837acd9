//! A team as the server compiles it and as our worker serves it.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Condition, Gates, Handoffs, Route, Strategy, Team};
use crate::agent::{AgentSpec, Duty};
use crate::schema::{Input, Origin};
use crate::tool::ToolKind;
use crate::{Agent, ToolDef};

pub(super) const TRANSFER_PREFIX: &str = "transfer_to_";
/// For a model call that the server compiles, and that is then taken out.
const NO_MODEL: &str = "openai/outline";

/// What a condition decides.
#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    /// Whether the turns are over.
    Termination,
    /// Whether the pipeline ends here.
    Gate,
    /// Whether a rule's agent takes over, which it may after any speaker in `from`.
    #[expect(missing_docs, reason = "the names say it")]
    Handoff { from: Vec<String> },
}

impl AgentSpec {
    /// Makes a swarm's own agent its first member, and gives every member its transfer tools.
    pub(crate) fn form_swarm(&mut self) {
        let Some(team @ Team { strategy: Strategy::Swarm(..), .. }) = &mut self.team else { return };
        let voice = Self {
            name: self.name.clone(),
            model: self.model.clone(),
            description: self.description.clone(),
            instructions: self.instructions.clone(),
            credentials: self.credentials.clone(),
            base_url: self.base_url.clone(),
            max_tokens: self.max_tokens,
            max_turns: self.max_turns.take(),
            tools: std::mem::take(&mut self.tools),
            hooks: self.hooks.take_those_of_turns(),
            computed_instructions: self.computed_instructions.take(),
            tuning: std::mem::take(&mut self.tuning),
            ..Self::default()
        };
        team.members.insert(0, Agent(Arc::new(voice)));
        let peers = team.clone();
        // A team or an external agent has no model turn of ours in which to call one.
        for member in team.members.iter_mut().filter(|member| member.0.team.is_none() && !member.0.external) {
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

impl Team {
    /// The team's part of the agent's config on the wire, and the tasks that this names.
    ///
    /// A member is only outlined. It is compiled by itself, and its workflow is put in afterwards.
    pub(crate) fn wire(&self, name: &str) -> (Map<String, Value>, Vec<(String, Duty)>) {
        let mut duties = Vec::new();
        let mut task = |part: String, duty: Duty| {
            duties.push((format!("{name}_{part}"), duty));
            format!("{name}_{part}")
        };
        let deciding =
            |condition: &Condition, purpose| Duty::Condition { test: condition.0.clone(), purpose };
        let names: Vec<String> = self.members.iter().map(|member| member.name().to_owned()).collect();
        let others = self.members.iter().filter(|member| member.name() != name);
        let outline = |member: &Agent| json!({"name": member.name(), "model": NO_MODEL, "description": member.0.description});
        let mut config = json!({"agents": others.map(outline).collect::<Vec<_>>()});
        config["strategy"] = json!(match &self.strategy {
            // It is compiled as a lone agent with tools: see the amendment.
            Strategy::PlanExecute(_) =>
                return (Map::from_iter([("model".to_owned(), NO_MODEL.into())]), duties),
            Strategy::Sequential(Gates(rules)) => {
                for (index, stage) in names.iter().enumerate() {
                    let own =
                        rules.iter().filter(|rule| rule.agent == *stage).map(|rule| rule.condition.clone());
                    if let Some(condition) = own.reduce(Condition::or) {
                        config["agents"][index]["gate"] = json!({"taskName": task(format!("gate_{stage}"), deciding(&condition, Purpose::Gate))});
                    }
                }
                "sequential"
            }
            Strategy::Router(router) => {
                config["router"] = match &router.0 {
                    Route::Model { model, instructions } => {
                        json!({"name": "router", "model": model, "instructions": instructions})
                    }
                    Route::Function(route) => {
                        json!({"taskName": task("router_fn".to_owned(), Duty::Router { route: route.clone(), members: names.clone() })})
                    }
                };
                "router"
            }
            Strategy::Swarm(_, Handoffs(rules)) => {
                let handoffs = rules.iter().enumerate().map(|(index, rule)| {
                    let from = names.iter().filter(|from| **from != rule.agent && self.permits(from, &rule.agent)).cloned().collect();
                    let duty = deciding(&rule.condition, Purpose::Handoff { from });
                    json!({"type": "on_condition", "target": rule.agent, "taskName": task(format!("handoff_{index}"), duty)})
                });
                config["handoffs"] = handoffs.collect();
                "swarm"
            }
            Strategy::Parallel => "parallel",
            Strategy::Handoff => "handoff",
            Strategy::RoundRobin(_) => "round_robin",
            Strategy::Random(_) => "random",
            Strategy::Manual(_) => "manual",
        });
        if let Some(until) = self.strategy.turns().and_then(|turns| turns.until.as_ref()) {
            // The server reads only that there is one, and fixes the task's name.
            config["termination"] = json!({"type": "max_message", "maxMessages": self.turn_limit()});
            task("termination".to_owned(), deciding(until, Purpose::Termination));
        }
        (config.as_object().cloned().unwrap_or_default(), duties)
    }
}
