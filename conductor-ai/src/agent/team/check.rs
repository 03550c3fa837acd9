//! What `build()` checks of a team.

use std::collections::BTreeSet;

use super::swarm::TRANSFER_PREFIX;
use crate::callback::Position;
use crate::guardrail::Check;
use crate::model::Tuning;
use crate::names::MAX_LENGTH;
use crate::spec::{AgentSpec, Team, ToolKind};
use crate::team::{Route, Rule, StrategyKind};
use crate::{Agent, Condition};

impl Team {
    pub(crate) fn problems(&self, team: &AgentSpec) -> Vec<String> {
        let mut problems = self.idle_settings(team);
        problems.extend(self.name_problems(team));
        problems.extend(self.absent_tools(team));
        problems.extend(self.strategy_problem(team));
        problems
    }

    /// In a swarm the team's own agent speaks too.
    fn speakers<'a>(&'a self, team: &'a AgentSpec) -> impl Iterator<Item = &'a AgentSpec> {
        self.members.iter().map(|member| &*member.0).chain(self.strategy.is_swarm().then_some(team))
    }

    fn name_problems(&self, team: &AgentSpec) -> Vec<String> {
        let mut problems = Vec::new();
        let step_names: Vec<String> =
            self.members.iter().map(|member| member.name().replace('-', "_").to_lowercase()).collect();
        for (index, name) in self.members.iter().map(Agent::name).enumerate() {
            if step_names[index] == "done" || step_names[..index].contains(&step_names[index]) {
                problems.push(format!("the member `{name}` needs a name of its own, other than `DONE`"));
            }
        }
        let longest = MAX_LENGTH - TRANSFER_PREFIX.len();
        for AgentSpec { name, tools, .. } in self.speakers(team).filter(|_| self.strategy.is_swarm()) {
            if name.len() > longest {
                problems.push(format!("in a swarm a name may have {longest} characters; shorten `{name}`"));
            }
            let clashing = tools.iter().filter(|tool| tool.name().starts_with(TRANSFER_PREFIX));
            problems.extend(
                clashing
                    .map(|tool| format!("`{}` is named like a swarm's own tools; rename it", tool.name())),
            );
        }

        let transitions = self.strategy.turns().into_iter().flat_map(|turns| &turns.transitions);
        let mentioned = transitions
            .flat_map(|(from, to)| to.iter().chain([from]))
            .chain(self.strategy.rules().iter().map(|rule| &rule.agent))
            .map(String::as_str)
            .chain(self.planner_names());
        let unknown = mentioned.filter(|name| self.speakers(team).all(|speaker| speaker.name != *name));
        problems.extend(unknown.map(|name| format!("the strategy names `{name}`, who is not in the team")));
        problems
    }

    fn planner_names(&self) -> impl Iterator<Item = &str> {
        self.planners().into_iter().flat_map(|(planner, fallback)| fallback.into_iter().chain([planner]))
    }

    fn absent_tools(&self, team: &AgentSpec) -> Vec<String> {
        let absent = |condition: &Condition, stage: Option<&str>| -> Vec<String> {
            let speakers =
                || self.speakers(team).filter(|speaker| stage.is_none_or(|stage| speaker.name == stage));
            let tools = condition
                .0
                .tools()
                .into_iter()
                .filter(|tool| !speakers().any(|speaker| may_call(speaker, tool)));
            tools
                .map(|tool| {
                    format!("a condition looks at the tool `{tool}`, which no member that it tests has")
                })
                .collect()
        };
        // A gate tests the member that it names, and a handoff whoever has spoken.
        let of_rule = |Rule { agent, condition }: &Rule| {
            absent(condition, (!self.strategy.is_swarm()).then_some(agent))
        };
        let until = self.strategy.turns().and_then(|turns| turns.until.as_ref());
        self.strategy
            .rules()
            .iter()
            .flat_map(of_rule)
            .chain(until.into_iter().flat_map(|until| absent(until, None)))
            .collect()
    }

    fn strategy_problem(&self, team: &AgentSpec) -> Option<String> {
        let Some(last) = self.members.last() else {
            return Some("the team has no members; name some".to_owned());
        };
        let problem = match &self.strategy {
            strategy
                if strategy
                    .turns()
                    .is_some_and(|turns| turns.limit == 0 || i32::try_from(turns.limit).is_err()) =>
            {
                return Some(format!("`Turns::up_to` takes 1 to {}", i32::MAX));
            }
            StrategyKind::Manual(turns) if !turns.transitions.is_empty() => {
                "a person picks any speaker; drop `allow`"
            }
            StrategyKind::RoundRobin(turns) | StrategyKind::Random(turns)
                if turns.transitions.values().any(BTreeSet::is_empty) =>
            {
                "`allow` leaves a member with nobody to follow it; name one"
            }
            StrategyKind::Sequential(gates) if gates.0.iter().any(|gate| gate.agent == last.name()) => {
                "a gate after the last member has nothing to stop; drop it"
            }
            StrategyKind::Handoff | StrategyKind::Router(_) if team.max_turns == Some(1) => {
                "saying that the work is done takes a turn too; allow at least 2"
            }
            StrategyKind::Router(router) => match &router.0 {
                Route::Model { model, .. } => return model.problem(),
                Route::Function(_) => return None,
            },
            StrategyKind::PlanExecute(_) if team.tools.is_empty() => {
                "a plan calls the team's tools; add some"
            }
            StrategyKind::PlanExecute(_)
                if self
                    .members
                    .iter()
                    .any(|member| self.planner_names().all(|name| name != member.name())) =>
            {
                "a member that is neither planner nor fallback would never run; drop it"
            }
            _ => return None,
        };
        Some(problem.to_owned())
    }

    fn idle_settings(&self, team: &AgentSpec) -> Vec<String> {
        let (speaks, uses_model) = (self.strategy.is_swarm(), self.strategy.uses_model());
        let calls_tools = speaks || self.planners().is_some();
        let has_hook =
            |positions: [Position; 2]| positions.into_iter().any(|position| team.hooks.has(position));
        let has_model_settings = team.model.is_some()
            || !team.instructions.is_empty()
            || team.max_tokens.is_some()
            || team.base_url.is_some();
        let mut guardrails = team.input_guardrails.iter().chain(&team.output_guardrails);
        let has_judge = guardrails.any(|guardrail| matches!(guardrail.check, Check::Model { .. }));
        let settings = [
            (!calls_tools && !team.tools.is_empty(), "tools"),
            (!calls_tools && has_hook([Position::BeforeTool, Position::AfterTool]), "hooks on tool calls"),
            // Even a swarm's would miss the call that writes its answer.
            (has_hook([Position::BeforeModel, Position::AfterModel]), "hooks on model calls"),
            (!speaks && team.computed_instructions.is_some(), "`instructions_from`"),
            (
                !speaks && team.tuning != Tuning::default(),
                "a temperature, effort or thinking budget, or a setting like them",
            ),
            (!uses_model && has_model_settings, "a model, its instructions, `max_tokens` or `base_url`"),
            (!uses_model && !has_judge && team.model_timeout.is_some(), "`model_timeout`"),
            (!uses_model && team.max_turns.is_some(), "`max_turns`"),
            (team.answer_type.is_some(), "`answer_type`"),
        ];
        let idle = settings.into_iter().filter(|(is_idle, _)| *is_idle);
        idle.map(|(_, what)| {
            format!("with this strategy the team has no use for {what}; give that to a member")
        })
        .collect()
    }
}

/// The tools of an MCP server or an external agent are not known yet.
fn may_call(agent: &AgentSpec, tool: &str) -> bool {
    agent.external
        || agent.tools.iter().any(|own| own.name() == tool || matches!(own.0.kind, ToolKind::Mcp(_)))
        || agent.members().any(|member| may_call(&member.0, tool))
}
