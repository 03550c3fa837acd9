//! An agent as data. A run keeps the one that it began with, while its model and its code come from whoever serves it.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use conductor_ai::__runtime::{
    ANSWER_CHECK, AgentSpec, BudgetSpec, Check, Duty, GuardrailSpec, Position, Purpose, Route, Scope,
    StrategyKind, TaskKind, ToolKind, ToolSpec, Tuning, agent_spec, tool_spec,
};
use conductor_ai::OnFail;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pattern::Pattern;
use crate::files::long;
use crate::journal::{Millis, Question};

const POSITIONS: [Position; 6] = [
    Position::BeforeAgent,
    Position::BeforeModel,
    Position::AfterModel,
    Position::BeforeTool,
    Position::AfterTool,
    Position::AfterAgent,
];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "none depends on another")]
pub(crate) struct Program {
    pub name: String,
    pub description: Option<String>,
    pub instructions: String,
    pub computes_instructions: bool,
    /// The name of each kind of hook that it has, with how many.
    hooks: Vec<(String, usize)>,
    pub input_guardrails: Vec<Guardrail>,
    pub output_guardrails: Vec<Guardrail>,
    pub tools: Vec<Tool>,
    pub team: Option<Team>,
    /// If it is a flow, the agents that it uses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow: Option<Vec<Program>>,
    /// The conditions that its code can test.
    pub questions: Vec<Question>,
    /// The tools that its stop condition names.
    pub until_tools: Vec<String>,
    /// These four are as they were at its deploy, for a recording. A run uses those of the code that serves it.
    models: Vec<String>,
    credentials: BTreeSet<String>,
    pub tuning: Tuning,
    pub max_tokens: u32,
    pub max_turns: u32,
    pub timeout: Option<Millis>,
    pub wait_deadline: Option<(Millis, OnDeadline)>,
    pub compact_above: Option<u32>,
    pub budget: Option<BudgetSpec>,
    pub is_stateful: bool,
    /// It is deployed by itself, and only its name is known here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_external: bool,
    /// It stands for all the agents of a run that has kept none. Any of them may have checks.
    #[serde(skip)]
    pub is_unknown: bool,
}

/// One step down from an agent, to the one of this name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Link {
    Member(String),
    Tool(String),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnDeadline {
    Deny,
    Approve,
    End,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Guardrail {
    pub name: String,
    pub judge: Judge,
    pub action: Action,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Judge {
    Deny {
        pattern: Arc<Pattern>,
        replacement: Option<String>,
    },
    Require(String),
    AnswerType,
    Function,
    /// With its policy.
    Model(String),
}

/// What follows a refusal that has no replacement.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    /// Up to so many times.
    Retry(u32),
    Raise,
    Ask,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Tool {
    pub name: String,
    pub kind: Kind,
    /// Its description and its portable schema, if the model is offered it from the start.
    pub offer: Option<(String, Value)>,
    pub approval: Approval,
    pub input_guardrails: Vec<Guardrail>,
    pub output_guardrails: Vec<Guardrail>,
    pub is_sequential: bool,
    pub is_on_demand: bool,
    /// Of an agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shares_state: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// A host runs it.
    Hosted,
    Search,
    Mcp,
    Question,
    Messages {
        batch: usize,
        is_blocking: bool,
    },
    Agent(Box<Program>),
    Transfer(String),
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub always: bool,
    pub by_arguments: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Team {
    pub members: Vec<Program>,
    pub shape: Shape,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Shape {
    Sequential,
    Parallel,
    Talk(Picker),
    Plan { planner: String, fallback: Option<String> },
}

/// How the next speaker is found. A list of lists has, for each member, those who may follow it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Picker {
    /// With these instructions.
    Model(String),
    Function,
    InTurn(Vec<Vec<String>>),
    Random(Vec<Vec<String>>),
    Person,
    Swarm(Vec<Handoff>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Handoff {
    pub from: Vec<String>,
    pub to: String,
}

pub(crate) fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

impl Program {
    pub fn of(agent: &AgentSpec) -> Self {
        let counted = |position: Position| (position.hook_name().to_owned(), agent.hooks.count(position));
        let until = agent.until.as_ref();
        let declared = agent
            .tools
            .iter()
            .flat_map(|tool| &tool_spec(tool).credentials)
            .chain(&agent.credentials)
            .map(String::as_str);
        let on_deadline = |action| match action {
            conductor_ai::OnDeadline::Deny => OnDeadline::Deny,
            conductor_ai::OnDeadline::Approve => OnDeadline::Approve,
            _ => OnDeadline::End,
        };
        Self {
            name: agent.name.clone(),
            description: agent.description.clone(),
            instructions: agent.instructions.clone(),
            computes_instructions: agent.computed_instructions.is_some(),
            hooks: POSITIONS.into_iter().map(counted).filter(|(_, count)| *count > 0).collect(),
            input_guardrails: guardrails(&agent.input_guardrails, Scope::AgentInput),
            output_guardrails: guardrails(&agent.output_guardrails, agent.output_scope()),
            tools: agent.tools.iter().map(|tool| Tool::of(tool_spec(tool))).collect(),
            team: Team::of(agent),
            flow: agent
                .flow
                .as_ref()
                .map(|_| agent.used.iter().map(|used| Self::of(agent_spec(used))).collect()),
            questions: conditions(agent).into_iter().map(|condition| condition.question).collect(),
            until_tools: until.iter().flat_map(|test| test.tools()).map(str::to_owned).collect(),
            models: agent.models().map(|model| model.name.clone()).collect(),
            credentials: declared
                .chain(agent.models().filter_map(|model| model.credential()))
                .map(str::to_owned)
                .collect(),
            tuning: agent.tuning.clone(),
            max_tokens: agent.max_tokens(),
            max_turns: agent.max_turns(),
            timeout: agent.timeout.map(millis),
            wait_deadline: agent.wait_deadline.map(|(after, action)| (millis(after), on_deadline(action))),
            compact_above: agent.compacts_above(),
            budget: agent.budget.clone(),
            is_stateful: agent.is_stateful(),
            is_external: agent.external,
            is_unknown: false,
        }
    }

    pub(super) fn unknown() -> Self {
        Self { is_unknown: true, ..Self::default() }
    }

    pub fn below(&self, path: &[Link]) -> Option<&Self> {
        path.iter().try_fold(self, |program, link| match link {
            _ if program.is_unknown => Some(program),
            Link::Member(name) => program.members().iter().find(|member| member.name == *name),
            Link::Tool(name) => program.tool(name)?.agent(),
        })
    }

    pub fn members(&self) -> &[Self] {
        self.team.as_ref().map(|team| &team.members).or(self.flow.as_ref()).map_or(&[], |members| members)
    }

    /// Whether its own model takes the turns, as that of a team or a flow does not.
    pub fn has_turns(&self) -> bool {
        self.team.is_none() && self.flow.is_none()
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub fn has_hook(&self, position: Position) -> bool {
        self.hooks.iter().any(|(name, _)| name == position.hook_name())
    }

    pub fn runs_plans(&self) -> bool {
        self.team.as_ref().is_some_and(|team| matches!(team.shape, Shape::Plan { .. }))
    }

    #[cfg(feature = "replay")]
    pub fn picks_by_chance(&self) -> bool {
        self.team.as_ref().is_some_and(|team| matches!(team.shape, Shape::Talk(Picker::Random(_))))
    }

    /// The models that are shown its prompt's files first.
    pub fn readers(&self) -> Vec<&str> {
        let own = self.models.first().filter(|_| self.has_turns()).map(String::as_str);
        own.into_iter().chain(self.members().iter().flat_map(Self::readers)).collect()
    }

    pub fn has_external_agent(&self) -> bool {
        self.is_external || self.agents_below().any(Self::has_external_agent)
    }

    fn agents_below(&self) -> impl Iterator<Item = &Self> {
        self.members().iter().chain(self.tools.iter().filter_map(Tool::agent))
    }

    /// The names that it and all below it declare.
    #[cfg(feature = "embedded")]
    pub fn credentials(&self) -> BTreeSet<&str> {
        self.credentials
            .iter()
            .map(String::as_str)
            .chain(self.agents_below().flat_map(Self::credentials))
            .collect()
    }

    /// Whether a hook or a guardrail must have the whole of what its model, or a member's, writes before any is shown.
    pub fn holds_text_back(&self) -> bool {
        self.output_guardrails.iter().any(|guardrail| !matches!(guardrail.judge, Judge::Deny { .. }))
            || self.has_hook(Position::AfterModel)
            || self.has_hook(Position::AfterAgent)
    }

    /// Whether a hook or a guardrail may change the result of a call to `tool`.
    pub fn checks_result(&self, tool: Option<&Tool>) -> bool {
        self.has_hook(Position::AfterTool) || tool.is_some_and(|tool| !tool.output_guardrails.is_empty())
    }

    /// A name for each hook, guardrail, condition and agent that a run counts on. Code that lacks one must not serve it.
    pub fn checks(&self) -> BTreeSet<String> {
        let named = |place: &str, all: &[Guardrail]| -> Vec<String> {
            all.iter().map(|guardrail| format!("the {place} guardrail `{}`", guardrail.name)).collect()
        };
        let hooks =
            self.hooks.iter().flat_map(|(name, count)| (1..=*count).map(move |n| format!("`{name}` {n}")));
        let mut checks: Vec<String> = hooks.collect();
        checks.extend(self.flow.as_ref().map(|_| "the function".to_owned()));
        checks.extend(self.computes_instructions.then(|| "`instructions_from`".to_owned()));
        checks.extend(
            self.questions.iter().map(|question| format!("the condition {}", serde_json::json!(question))),
        );
        checks.extend(named("input", &self.input_guardrails));
        checks.extend(named("output", &self.output_guardrails));
        for tool in &self.tools {
            let own =
                [named("input", &tool.input_guardrails), named("output", &tool.output_guardrails)].concat();
            let rule = tool.approval.by_arguments.then(|| "`approval_when`".to_owned());
            checks.extend(own.into_iter().chain(rule).map(|check| format!("{check} of `{}`", tool.name)));
        }
        let own = checks.into_iter().map(|check| format!("{check} in `{}`", self.name));
        own.chain([format!("the agent `{}`", self.name)])
            .chain(self.agents_below().flat_map(Self::checks))
            .collect()
    }
}

/// One of an agent's conditions, with its code and the name of its task.
pub(crate) struct Condition {
    pub question: Question,
    pub test: conductor_ai::__runtime::Test,
    pub task: String,
}

pub(crate) fn conditions(agent: &AgentSpec) -> Vec<Condition> {
    use conductor_ai::__runtime::Question as Asked;

    let own =
        |test| Condition { question: Question::Until, test, task: agent.hook_task(Position::AfterTool) };
    let mut all = Vec::from_iter(agent.until.clone().map(own));
    for task in agent.team.iter().flat_map(|team| team.tasks(&agent.name)) {
        let Duty::Condition { test, .. } = task.duty else { continue };
        let question = match task.question {
            Asked::Gate(member) => Question::Gate(member),
            Asked::Handoff(_) => Question::Handoff(all.len()),
            _ => Question::Until,
        };
        all.push(Condition { question, test, task: task.name });
    }
    all
}

fn guardrails(all: &[GuardrailSpec], scope: Scope) -> Vec<Guardrail> {
    let described = |spec: &GuardrailSpec| {
        let judge = match &spec.check {
            _ if spec.name == ANSWER_CHECK => Judge::AnswerType,
            Check::Pattern { pattern: Ok(pattern), must_match: true } => {
                Judge::Require(pattern.source.clone())
            }
            Check::Pattern { pattern: Ok(pattern), .. } => Judge::Deny {
                pattern: Arc::new(Pattern::new(&pattern.source)),
                replacement: spec.replacement.clone(),
            },
            Check::Model { policy, .. } => Judge::Model(policy.clone()),
            _ => Judge::Function,
        };
        let action = match spec.otherwise(scope) {
            OnFail::Retry => Action::Retry(spec.max_retries()),
            OnFail::AskHuman => Action::Ask,
            _ => Action::Raise,
        };
        Guardrail { name: spec.name.clone(), judge, action }
    };
    all.iter().map(described).collect()
}

impl Tool {
    pub(super) fn for_reading() -> &'static Self {
        static TOOL: LazyLock<Tool> = LazyLock::new(|| Tool::of(tool_spec(&long::read_tool())));
        &TOOL
    }

    fn of(tool: &ToolSpec) -> Self {
        let kind = match &tool.kind {
            ToolKind::Search => Kind::Search,
            ToolKind::Mcp(_) => Kind::Mcp,
            ToolKind::Agent(agent) => Kind::Agent(Box::new(Program::of(agent_spec(agent)))),
            ToolKind::Transfer(to) => Kind::Transfer(to.clone()),
            ToolKind::Task(task) if task.kind == TaskKind::Human => Kind::Question,
            ToolKind::Task(task) if task.kind == TaskKind::Messages => Kind::Messages {
                batch: usize::deserialize(&task.settings["batchSize"]).unwrap_or(1),
                is_blocking: task.settings["blocking"] != false,
            },
            _ => Kind::Hosted,
        };
        let is_offered = !tool.on_demand && !matches!(kind, Kind::Mcp);
        Self {
            name: tool.name.clone(),
            kind,
            offer: is_offered.then(|| (tool.description.clone(), tool.schema_for(""))),
            approval: Approval { always: tool.approval_required, by_arguments: tool.approval_when.is_some() },
            input_guardrails: guardrails(&tool.input_guardrails, Scope::ToolInput),
            output_guardrails: guardrails(&tool.output_guardrails, Scope::ToolOutput),
            is_sequential: tool.sequential,
            is_on_demand: tool.on_demand,
            shares_state: tool.shares_state,
        }
    }

    fn agent(&self) -> Option<&Program> {
        if let Kind::Agent(program) = &self.kind { Some(program) } else { None }
    }
}

impl Team {
    fn of(agent: &AgentSpec) -> Option<Self> {
        let team = agent.team.as_ref()?;
        let names = || team.members.iter().map(|member| member.name().to_owned());
        let followers =
            || names().map(|from| names().filter(|to| team.permits(&from, to)).collect()).collect();
        let handoff = |task: conductor_ai::__runtime::TeamTask| match (task.question, task.duty) {
            (
                conductor_ai::__runtime::Question::Handoff(to),
                Duty::Condition { purpose: Purpose::Handoff { from }, .. },
            ) => Some(Handoff { from, to }),
            _ => None,
        };
        let shape = match (&team.strategy, team.route(), team.planners()) {
            (.., Some((planner, fallback))) => {
                Shape::Plan { planner: planner.to_owned(), fallback: fallback.map(str::to_owned) }
            }
            (_, Some(Route::Model { instructions, .. }), _) => {
                Shape::Talk(Picker::Model(instructions.clone()))
            }
            (_, Some(Route::Function(_)), _) => Shape::Talk(Picker::Function),
            (StrategyKind::Sequential(_), ..) => Shape::Sequential,
            (StrategyKind::Parallel, ..) => Shape::Parallel,
            (StrategyKind::RoundRobin(_), ..) => Shape::Talk(Picker::InTurn(followers())),
            (StrategyKind::Random(_), ..) => Shape::Talk(Picker::Random(followers())),
            (StrategyKind::Manual(_), ..) => Shape::Talk(Picker::Person),
            (StrategyKind::Swarm(..), ..) => {
                Shape::Talk(Picker::Swarm(team.tasks(&agent.name).into_iter().filter_map(handoff).collect()))
            }
            _ => Shape::Talk(Picker::Model(agent.instructions.clone())),
        };
        Some(Self {
            members: team.members.iter().map(|member| Program::of(agent_spec(member))).collect(),
            shape,
        })
    }
}
