//! The tasks that an agent hands to workers.

use std::collections::{BTreeMap, BTreeSet};

use super::budget::CHECK_BUDGET;
use super::{ANSWER_CHECK, Duty, Job};
use crate::callback::Position;
use crate::guardrail::{Check, GuardrailSpec, Scope};
use crate::spec::{AgentSpec, TaskKind, Team, ToolKind, ToolSpec};
use crate::team::Route;
use crate::{Agent, OnFail, ToolDef};

/// The task that ends a video task in a run of an earlier format.
const FINISH_VIDEO: &str = "conductor_ai_finish_video";

/// Stands among a tool's guardrails for its `approval_when`, by a name that none of them can have.
const APPROVAL_RULE: &str = "approval.when";

/// The name of the worker task that decodes the typed answers of `agent`.
pub fn answer_task(agent: &str) -> String {
    format!("{agent}_answer_type")
}

/// The name of the worker task that calls the hosted model of `agent`.
pub fn model_task(agent: &str) -> String {
    format!("{agent}_llm")
}

/// The same for the model of its router.
pub fn router_task(agent: &str) -> String {
    format!("{agent}_router_llm")
}

impl AgentSpec {
    /// Every task that it, or an agent below it, has for a worker.
    pub fn jobs(&self) -> Vec<Job> {
        // A swarm's first member has its name and its model, and that job serves both.
        let has_voice =
            self.team.iter().flat_map(|team| &team.members).any(|member| member.name() == self.name);
        let mut jobs = Vec::from_iter(self.model_job().filter(|_| !has_voice));
        if let Some(Route::Model { model, .. }) = self.team.as_ref().and_then(Team::route) {
            jobs.extend(Job::of_model(router_task(&self.name), model));
        }
        let own_job = |task, duty| Job { task, credentials: self.credentials.clone(), duty };
        jobs.extend(self.flow.as_ref().map(|_| own_job(self.flow_task(), Duty::Flow)));
        jobs.extend(self.on_demand_job());
        for tool in self.tools.iter().filter(|tool| !tool.0.is_pooled()) {
            let duty = match &tool.0.kind {
                _ if tool.0.is_hosted() => Duty::Tool(tool.clone()),
                ToolKind::External => Duty::External,
                _ if tool.0.is_task(TaskKind::Video) => {
                    jobs.push(Job {
                        task: FINISH_VIDEO.to_owned(),
                        credentials: BTreeSet::new(),
                        duty: Duty::FinishVideo,
                    });
                    continue;
                }
                _ => continue,
            };
            jobs.push(Job { task: tool.0.name.clone(), credentials: self.credentials_of(&tool.0), duty });
        }
        for position in Position::ALL.into_iter().filter(|position| self.has_task_at(*position)) {
            let task = self.hook_task(position);
            let is_around_tools = matches!(position, Position::BeforeTool | Position::AfterTool);
            // An agent is served by one task, in whichever swarms it is a member.
            let is_own = |tool: &&ToolDef| is_around_tools && !matches!(tool.0.kind, ToolKind::Transfer(_));
            let tools = self.tools.iter().filter(is_own).cloned().collect();
            let until = self.until.clone().filter(|_| position == Position::AfterTool);
            let mut job =
                own_job(task, Duty::Hook { position, hooks: self.hooks.only(position), tools, until });
            if position == Position::BeforeTool {
                job.credentials.extend(self.credentials_before_approval().into_values().flatten());
            }
            jobs.push(job);
        }
        for (scope, guardrails) in
            [(Scope::AgentInput, &self.input_guardrails), (Scope::AgentOutput, &self.output_guardrails)]
        {
            jobs.extend(guardrails.iter().filter_map(|guardrail| match &guardrail.check {
                Check::Function(_) => {
                    Some(own_job(self.guardrail_task(guardrail, scope), Duty::Guardrail(guardrail.clone())))
                }
                Check::External => Some(own_job(self.guardrail_task(guardrail, scope), Duty::External)),
                Check::Model { model, .. } => Job::of_model(self.guardrail_task(guardrail, scope), model),
                Check::Pattern { .. } => None,
            }));
        }
        jobs.extend(
            self.computed_instructions
                .clone()
                .map(|make| own_job(self.instructions_task(), Duty::Instructions(make))),
        );
        if self.has_budget_task() {
            jobs.push(Job { duty: Duty::Budget, ..Job::external(CHECK_BUDGET.to_owned()) });
        }
        let of_team = self.team.iter().flat_map(|team| team.tasks(&self.name));
        jobs.extend(of_team.map(|task| own_job(task.name, task.duty)));
        jobs.extend(self.below().flat_map(|child| child.0.jobs()));
        jobs
    }

    /// The further tasks of its runs that began while the server called a model that is now hosted.
    pub fn jobs_of_earlier_runs(&self) -> Vec<Job> {
        let mut jobs = Vec::new();
        for agent in self.tree() {
            if agent.has_hosted_model() && agent.hooks.has(Position::BeforeModel) {
                let (position, hooks) = (Position::BeforeModel, agent.hooks.only(Position::BeforeModel));
                let duty = Duty::Hook { position, hooks, tools: Vec::new(), until: None };
                jobs.push(Job { duty, ..Job::external(agent.hook_task(position)) });
            }
            if agent.metering.model_calls {
                jobs.push(Job { duty: Duty::Budget, ..Job::external(CHECK_BUDGET.to_owned()) });
            }
        }
        jobs
    }

    /// The hooks run in this task, so that no step has to hold the conversation for them.
    fn model_job(&self) -> Option<Job> {
        let mut job = Job::of_model(model_task(&self.name), self.model.as_ref()?)?;
        if let Duty::Model { hooks, on_demand, .. } = &mut job.duty {
            *on_demand = self.pooled_tools();
            if self.hooks.has(Position::BeforeModel) {
                *hooks = self.hooks.only(Position::BeforeModel);
                job.credentials.extend(self.credentials.iter().cloned());
            }
        }
        Some(job)
    }

    /// Those of its team, or those that its flow uses.
    pub fn members(&self) -> impl Iterator<Item = &Agent> {
        self.team.iter().flat_map(|team| &team.members).chain(&self.used)
    }

    /// Its members, and the agents that are its tools.
    pub fn below(&self) -> impl Iterator<Item = &Agent> {
        self.members().chain(self.children())
    }

    /// Itself and every agent below it, at any depth.
    pub fn tree(&self) -> Vec<&Self> {
        let (mut all, mut next) = (Vec::new(), vec![self]);
        while let Some(agent) = next.pop() {
            all.push(agent);
            next.extend(agent.below().map(|below| &*below.0));
        }
        all
    }

    /// What its output guardrails are attached to.
    pub fn output_scope(&self) -> Scope {
        if self.team.is_some() || self.flow.is_some() { Scope::TeamOutput } else { Scope::AgentOutput }
    }

    /// The agents that are its tools.
    pub fn children(&self) -> impl Iterator<Item = &Agent> {
        self.tools
            .iter()
            .filter_map(|tool| if let ToolKind::Agent(child) = &tool.0.kind { Some(child) } else { None })
    }

    /// Whether `test` holds for it or for any agent below it.
    pub(super) fn any_in_tree(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.below().any(|child| child.0.any_in_tree(test))
    }

    /// Whether a run's tasks must go to the process that started it.
    pub fn is_stateful(&self) -> bool {
        self.any_in_tree(&|agent| agent.stateful || agent.tools.iter().any(|tool| tool.0.stateful))
    }

    /// Whether a worker task stands at `position`: for a hook, a stop condition or the checks of a tool, or to
    /// decode arguments, so that an approver sees them as the tool will. A hosted model's task runs its own hooks.
    pub fn has_task_at(&self, position: Position) -> bool {
        if position == Position::BeforeModel && self.has_hosted_model() {
            return false;
        }
        let decodes_for_approval = |tool: &ToolDef| tool.0.approval_required && tool.0.is_hosted();
        (position == Position::BeforeTool && self.tools.iter().any(decodes_for_approval))
            || self.hooks.has(position)
            || (position == Position::AfterTool && self.until.is_some())
            || self.tools.iter().any(|tool| tool.0.guardrail_keys(position).next().is_some())
    }

    /// The name of the worker task at `position`.
    pub fn hook_task(&self, position: Position) -> String {
        format!("{}_{}", self.name, position.name())
    }

    /// The name of the worker task that makes a run's instructions.
    pub fn instructions_task(&self) -> String {
        format!("{}_instructions", self.name)
    }

    /// The name under which the steps of its flow are counted.
    pub fn flow_task(&self) -> String {
        format!("{}_flow", self.name)
    }

    /// The name of the worker task of one of the agent's own guardrails.
    pub fn guardrail_task(&self, guardrail: &GuardrailSpec, scope: Scope) -> String {
        match (&guardrail.check, scope) {
            _ if guardrail.name == ANSWER_CHECK => answer_task(&self.name),
            (Check::External, _) => guardrail.name.clone(),
            (_, Scope::AgentInput) => format!("{}_input_guardrail_{}", self.name, guardrail.name),
            _ => format!("{}_output_guardrail_{}", self.name, guardrail.name),
        }
    }

    /// By the name of each hosted tool that may need approval, the secrets that must be there before anyone is asked.
    fn credentials_before_approval(&self) -> BTreeMap<&str, BTreeSet<String>> {
        let tools = self.tools.iter().map(|tool| &*tool.0);
        let tools =
            tools.filter(|tool| tool.is_hosted() && tool.may_need_approval() && !tool.credentials.is_empty());
        tools.map(|tool| (tool.name.as_str(), tool.credentials.clone())).collect()
    }

    /// The secrets that `tool` gets in this agent.
    pub fn credentials_of(&self, tool: &ToolSpec) -> BTreeSet<String> {
        &tool.credentials | &self.credentials
    }
}

impl ToolSpec {
    /// Its guardrails that run in the task at `position`.
    fn guardrails_at(&self, position: Position) -> &[GuardrailSpec] {
        match position {
            Position::BeforeTool => &self.input_guardrails,
            Position::AfterTool => &self.output_guardrails,
            _ => &[],
        }
    }

    /// A name for each of those and for its `approval_when`, by which a workflow of an earlier format says that it counts on them.
    pub fn guardrail_keys(&self, position: Position) -> impl Iterator<Item = String> {
        let rule =
            (position == Position::BeforeTool && self.approval_when.is_some()).then_some(APPROVAL_RULE);
        let names = self.guardrails_at(position).iter().map(|guardrail| &*guardrail.name);
        names.chain(rule).map(|name| format!("{}/{name}", self.name))
    }

    /// Whether a call to it can make a run wait for approval.
    pub fn may_need_approval(&self) -> bool {
        let asks = |guardrail: &GuardrailSpec| guardrail.otherwise(Scope::ToolInput) == OnFail::AskHuman;
        self.approval_required || self.approval_when.is_some() || self.input_guardrails.iter().any(asks)
    }
}
