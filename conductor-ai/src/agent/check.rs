//! What `build()` checks of an agent as a whole.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::ToolDef;
use crate::callback::Position;
use crate::guardrail::{self, Check, Scope};
use crate::model::ModelSpec;
use crate::names::{check_agent_name, check_credential};
use crate::schema::rules::{Breach, Provider};
use crate::spec::{AgentSpec, ToolKind};

impl AgentSpec {
    pub(super) fn problems(&self) -> Vec<String> {
        let mut problems: Vec<String> = check_agent_name(&self.name).err().into_iter().collect();
        if self.external {
            let (name, description) = (self.name.clone(), self.description.clone());
            let has_settings = *self != Self { name, description, external: true, ..Self::default() };
            let problem =
                "an external agent has the settings that it was deployed with; give it only a `description`";
            return problems.into_iter().chain(has_settings.then(|| problem.to_owned())).collect();
        }
        problems.extend(self.setting_problems());
        problems.extend(self.flow_problems());
        problems.extend(self.tuning_problems());
        problems.extend(self.budget_problems());
        problems.extend(self.tools.iter().flat_map(|tool| tool.0.problems(&self.credentials)));
        problems.extend(self.breaches().into_iter().filter(|(fatal, _)| *fatal).map(|(_, breach)| breach));
        problems.extend(guardrail::problems(&self.input_guardrails, Scope::AgentInput));
        problems.extend(guardrail::problems(&self.output_guardrails, self.output_scope()));
        problems.extend(self.on_demand_problems());
        problems.extend(self.hook_problems());
        problems.extend(self.name_clashes());
        problems.extend(self.tree_problems());
        problems.extend(self.team.iter().flat_map(|team| team.problems(self)));
        problems.dedup();
        problems
    }

    /// What may go wrong, on some servers or with some of the provider's models.
    pub fn warnings(&self) -> Vec<String> {
        let breaches = self.breaches().into_iter().filter(|(fatal, _)| !fatal).map(|(_, breach)| breach);
        let of_tools: BTreeSet<&String> = self.tools.iter().flat_map(|tool| &*tool.0.warnings).collect();
        breaches.chain(self.null_warning()).chain(of_tools.into_iter().cloned()).collect()
    }

    fn null_warning(&self) -> Option<String> {
        let fills_in =
            |model: &ModelSpec| !model.is_hosted && Provider::of_model(&model.name) == Provider::OpenAi;
        let model = self.own_models().find(|model| fills_in(model))?;
        let clears = |tool: &&ToolDef| matches!(&tool.0.kind, ToolKind::Http(http) if http.layout.sends_null && http.method == "PATCH");
        Some(format!(
            "called by the server, `{}` gives null for each field that it has no value for, and a tool such as `{}` \
             sends that to clear the field; use `Model::hosted`",
            model.name,
            self.tools.iter().find(clears)?.name()
        ))
    }

    fn setting_problems(&self) -> Vec<String> {
        let model = match &self.model {
            Some(model) => model.problem(),
            None if self.flow.is_some() => None,
            None if self.team.as_ref().is_some_and(|team| !team.strategy.uses_model()) => None,
            None => Some("it has no model; add one with `.model(\"provider/model\")`".to_owned()),
        };
        let limit = |name, value: Option<u32>| {
            let is_valid = value.is_none_or(|value| value > 0 && i32::try_from(value).is_ok());
            (!is_valid).then(|| format!("`{name}` must be from 1 to {}", i32::MAX))
        };
        let problems = [
            model,
            self.answer_type.as_ref().and_then(|answer| answer.problem.clone()),
            self.timeout
                .filter(Duration::is_zero)
                .map(|_| "the timeout is 0; leave it out to have none".to_owned()),
            self.model_timeout
                .filter(Duration::is_zero)
                .map(|_| "`model_timeout` is 0; leave it out to have the default".to_owned()),
            self.base_url_problem(),
            self.provider_problem(),
            self.compaction_problem(),
            self.deadline_problem(),
            self.until_problem(),
            limit("max_turns", self.max_turns),
            limit("max_tokens", self.max_tokens),
            self.credentials.iter().find_map(|name| check_credential(name).err()),
        ];
        problems.into_iter().flatten().collect()
    }

    /// Of the rules of its model's provider, and of those of its fallbacks.
    fn breaches(&self) -> Vec<(bool, String)> {
        if self.flow.is_some() {
            return Vec::new();
        }
        let mut providers: Vec<_> = self.own_models().map(|model| Provider::of_model(&model.name)).collect();
        providers.extend(providers.is_empty().then_some(Provider::Other));
        providers.dedup();
        providers.into_iter().flat_map(|provider| self.breaches_of(provider)).collect()
    }

    fn breaches_of(&self, provider: Provider) -> Vec<(bool, String)> {
        let offered = || self.tools.iter().filter(|tool| !tool.0.on_demand);
        let of_tools = offered().flat_map(|tool| {
            let breaches = provider.check_tool(tool.description(), &tool.0.input.for_provider(provider));
            breaches.into_iter().map(|breach| (breach.fatal, breach.about(tool.name())))
        });
        of_tools
            .chain(
                provider.check_tool_count(offered().count()).map(|Breach { fatal, rule, .. }| (fatal, rule)),
            )
            .collect()
    }

    fn hook_problems(&self) -> impl Iterator<Item = String> {
        let idle = [Position::BeforeTool, Position::AfterTool].into_iter();
        idle.filter(|position| self.tools.is_empty() && self.team.is_none() && self.hooks.has(*position)).map(
            |position| {
                format!(
                    "`{}` cannot fire on an agent without tools; add one or drop the hook",
                    position.hook_name()
                )
            },
        )
    }

    fn tree_problems(&self) -> Vec<String> {
        let has_external_guardrail = |agent: &Self| {
            agent
                .input_guardrails
                .iter()
                .chain(&agent.output_guardrails)
                .any(|guardrail| guardrail.check == Check::External)
        };
        let rules = [
            (
                self.below().any(|child| child.0.any_in_tree(&|below| below.name == self.name)),
                "an agent below it has the same name; rename one",
            ),
            (
                self.is_stateful() && self.any_in_tree(&has_external_guardrail),
                "a stateful run would send its external guardrail's task where no other process looks; use `Guardrail::from_fn`",
            ),
            (
                self.is_stateful() && self.any_in_tree(&|agent| agent.external),
                "a stateful run would send its external agent's tasks where no other process looks; define that agent here",
            ),
        ];
        rules.into_iter().filter(|(broken, _)| *broken).map(|(_, problem)| problem.to_owned()).collect()
    }

    fn name_clashes(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let mut names = std::collections::HashSet::new();
        for tool in &self.tools {
            if !names.insert(tool.name()) {
                problems.push(format!(
                    "two different tools are named `{}`; rename one with `with_name`",
                    tool.name()
                ));
            }
        }
        let mut jobs = self.jobs();
        jobs.sort_by(|one, other| one.task.cmp(&other.task));
        for (index, job) in jobs.iter().enumerate() {
            let mut namesakes = jobs[..index].iter().rev().take_while(|earlier| earlier.task == job.task);
            if problems.is_empty() && namesakes.any(|earlier| job.clashes_with(earlier)) {
                problems.push(format!("two different things would be the task `{}`; rename one", job.task));
            }
        }
        problems
    }
}
