//! What `build()` checks of a team.

use super::{Route, Strategy, Team};
use crate::agent::AgentSpec;
use crate::callback::Position;
use crate::names::split_model;
use crate::tool::ToolKind;
use crate::{Agent, ToolDef};

impl Team {
    pub(crate) fn problems(&self, team: &AgentSpec) -> Vec<String> {
        let mut problems = self.idle_settings(team);
        let mut names: Vec<&str> = self.members.iter().map(Agent::name).collect();
        let step_name = |name: &str| name.replace('-', "_").to_lowercase();
        for (index, name) in names.iter().enumerate() {
            if step_name(name) == "done"
                || names[..index].iter().any(|earlier| step_name(earlier) == step_name(name))
            {
                problems.push(format!("the member `{name}` needs a name of its own, other than `DONE`"));
            }
        }
        let tools = || self.members.iter().flat_map(Agent::tools).chain(&team.tools);
        let clashing = tools().filter(|tool| {
            matches!(self.strategy, Strategy::Swarm(..)) && tool.name().starts_with("transfer_to_")
        });
        problems.extend(
            clashing.map(|tool| format!("`{}` is named like a swarm's own tools; rename it", tool.name())),
        );
        problems.extend(names.is_empty().then(|| "the team has no members; name some".to_owned()));
        let last = names.last().copied();
        names.extend(matches!(self.strategy, Strategy::Swarm(..)).then_some(team.name.as_str()));

        let (turns, rules) = (self.strategy.turns(), self.strategy.rules());
        let transitions = || turns.into_iter().flat_map(|turns| &turns.transitions);
        let mentioned = transitions()
            .flat_map(|(from, to)| to.iter().chain([from]))
            .chain(rules.iter().map(|rule| &rule.agent));
        let unknown = mentioned.filter(|name| !names.contains(&name.as_str()));
        problems.extend(unknown.map(|name| format!("the strategy names `{name}`, who is not in the team")));
        let conditions =
            rules.iter().map(|rule| &rule.condition).chain(turns.and_then(|turns| turns.until.as_ref()));
        let may_exist = |name: &str| {
            tools().any(|tool: &ToolDef| tool.name() == name || matches!(tool.0.kind, ToolKind::Mcp(_)))
        };
        let absent = conditions.flat_map(|condition| condition.0.tools()).filter(|tool| !may_exist(tool));
        problems.extend(
            absent.map(|tool| format!("a condition looks at the tool `{tool}`, which no member has")),
        );

        problems.extend(match &self.strategy {
            _ if turns.is_some_and(|turns| turns.limit == 0 || i32::try_from(turns.limit).is_err()) => {
                Some(format!("`Turns::up_to` takes 1 to {}", i32::MAX))
            }
            Strategy::Manual(_) if transitions().next().is_some() => {
                Some("a person picks any speaker; drop `allow`".to_owned())
            }
            Strategy::RoundRobin(_) | Strategy::Random(_) if transitions().any(|(_, to)| to.is_empty()) => {
                Some("`allow` leaves a member with nobody to follow it; name one".to_owned())
            }
            Strategy::Sequential(_) if rules.iter().any(|rule| Some(rule.agent.as_str()) == last) => {
                Some("a rule on the last member has nothing to stop; drop it".to_owned())
            }
            Strategy::Router(router) => match &router.0 {
                Route::Model { model, .. } => split_model(model).err(),
                Route::Function(_) => None,
            },
            _ => None,
        });
        problems
    }

    /// In a swarm the team's own agent speaks too, and has a use for most of these.
    fn idle_settings(&self, team: &AgentSpec) -> Vec<String> {
        let (speaks, uses_model) = (matches!(self.strategy, Strategy::Swarm(..)), self.strategy.uses_model());
        let in_turns =
            [Position::BeforeModel, Position::AfterModel, Position::BeforeTool, Position::AfterTool];
        let has_model_settings = team.model.is_some()
            || !team.instructions.is_empty()
            || team.max_tokens.is_some()
            || team.base_url.is_some();
        let settings = [
            (!speaks && !team.tools.is_empty(), "tools"),
            (
                !speaks && in_turns.into_iter().any(|position| team.hooks.has(position)),
                "hooks on model or tool calls",
            ),
            (!speaks && team.computed_instructions.is_some(), "`instructions_from`"),
            (
                !speaks && team.tuning != crate::agent::Tuning::default(),
                "a temperature, effort or thinking budget",
            ),
            (!uses_model && has_model_settings, "a model, its instructions, `max_tokens` or `base_url`"),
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
