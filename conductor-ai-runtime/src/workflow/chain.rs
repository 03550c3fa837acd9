//! A sequence of steps, each of which reads the record that an earlier one wrote.

use std::collections::BTreeMap;

use conductor_ai::__runtime::{AgentSpec, CHECK_BUDGET, Position};
use conductor_ai::OnDeadline;
use serde::Serialize;
use serde_json::{Value, json};

use super::expr::{Expr, StepRef};
use super::resolved::Resolved;
use super::script::{Script, script};
use super::task::{Child, Code, Kind, Selector, Task};
use crate::client::whole_seconds;
use crate::protocol::FORMAT;
use crate::protocol::sealed::{seal, seal_sorted};
use crate::protocol::step::{Part, Step};

pub(super) struct Chain<'a> {
    pub agent: &'a AgentSpec,
    pub resolved: &'a Resolved,
    pub tasks: Vec<Task>,
    /// The latest record.
    pub record: Expr,
    /// The run's session and state.
    pub context: Expr,
    /// The tools that were discovered.
    pub catalog: Option<Expr>,
    /// The bytes that the loop holds of the messages which a hook has returned in this turn.
    pub spent: Option<Expr>,
    /// Whether its steps are those of a leg.
    pub is_leg: bool,
    /// Whether they begin a forked run, whose input has its conversation and its first reply.
    pub is_fork: bool,
}

/// What `scripts/steps/when.js` can ask of the record.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Condition {
    HasEnded,
    HasCalls,
    /// It is a prompt or an answer that nothing has refused yet.
    IsOpen,
    NeedsReview,
    LacksPlan,
    PlanHasFailed,
}

impl<'a> Chain<'a> {
    /// Begins with the step that seals the run's input. Its record is the first context too.
    pub fn start(agent: &'a AgentSpec, resolved: &'a Resolved) -> Self {
        let start = StepRef::new(Step::Start.reference(&agent.name));
        let (record, context) = (start.selected_case(), start.selected_case());
        let (catalog, spent) = (None, None);
        let mut run = Self {
            agent,
            resolved,
            tasks: Vec::new(),
            record,
            context,
            catalog,
            spent,
            is_leg: false,
            is_fork: false,
        };
        let changes_reply =
            [Position::AfterModel, Position::AfterAgent].map(|position| agent.hooks.has(position));
        let config = json!({
            "instructions": agent.instructions,
            "mayChangeText": changes_reply.contains(&true) || !agent.output_guardrails.is_empty(),
            "hasHostedSpeaker": agent.has_hosted_speaker(),
            "timeout": agent.timeout.map(whole_seconds),
            "budget": agent.budget.as_ref().map(seal_sorted),
        });
        let inputs = json!({
            "input": Expr::of_run("input"),
            "execution": Expr::of_run("workflowId"),
            "parent": Expr::of_run("parentWorkflowId"),
        });
        run.admit(start, script!("start", config), inputs);
        run
    }

    /// Gives all its steps. The first now names the server's models, since their outputs do not.
    pub fn finish(mut self) -> Vec<Task> {
        let mut models = BTreeMap::new();
        name_models(&mut self.tasks, &mut models);
        if let Some(start) = self.tasks.first_mut().filter(|_| !models.is_empty()) {
            start.inputs.insert("models".to_owned(), seal(&models).into());
        }
        self.tasks
    }

    /// An empty chain that goes on from here, for a loop or a case.
    pub fn branch(&self) -> Self {
        Self {
            tasks: Vec::new(),
            record: self.record.clone(),
            context: self.context.clone(),
            catalog: self.catalog.clone(),
            spent: self.spent.clone(),
            ..*self
        }
    }

    /// An empty chain for the workflow of this one's legs.
    pub fn leg(&self) -> Self {
        let (record, context) = (Expr::carried("record"), Expr::carried("context"));
        Self { record, context, catalog: None, spent: None, is_leg: true, is_fork: false, ..self.branch() }
    }

    /// What the execution before has left under `key`, if this is a leg.
    pub fn carried(&self, key: &str) -> Option<Expr> {
        self.is_leg.then(|| Expr::carried(key))
    }

    pub fn name(&self, step: Step<'_>) -> StepRef {
        StepRef::new(step.reference(&self.agent.name))
    }

    pub fn push(&mut self, task: Task) -> StepRef {
        let name = task.name.clone();
        self.tasks.push(task);
        name
    }

    /// Adds a script that reads sealed text only, and returns an object.
    pub fn script(&mut self, name: StepRef, script: Script, inputs: Value) -> StepRef {
        self.push(Task::new(name, Kind::Script(Code::Own(script)), inputs))
    }

    /// Adds a script that may read text from outside, and gives the sealed text that it returns.
    ///
    /// It is a SWITCH without a case to take: only there does a script see `${workflow.secrets.X}`
    /// as text, before the server has filled it in.
    pub fn seal(&mut self, name: StepRef, script: Script, inputs: Value) -> Expr {
        let kind =
            Kind::Switch { selector: Selector::Script(script), cases: Vec::new(), default: Vec::new() };
        self.push(Task::new(name, kind, inputs)).selected_case()
    }

    /// As [`seal`](Self::seal), for a script that returns the next record.
    pub fn admit(&mut self, name: StepRef, script: Script, inputs: Value) {
        self.record = self.seal(name, script, inputs);
    }

    /// Has later steps read the context from the input of a turn's first step, which stays the
    /// same when one of them is retried.
    pub fn hold_context(&mut self, first_step: &StepRef) {
        self.context = first_step.input("context");
    }

    /// Adds the script that returns a team's answer as the next record, and its last context.
    pub fn close(&mut self, script: Script, inputs: Value) {
        let closed = self.script(self.name(Step::Close), script, inputs);
        self.record = closed.returned("record");
        self.context = closed.returned("context");
    }

    /// Adds `tasks`, to be run if `condition` holds for the record.
    pub fn when(&mut self, name: StepRef, condition: Condition, tasks: Vec<Task>) {
        let selector = Selector::Script(script!("when", condition));
        let kind = Kind::Switch { selector, cases: vec![(true.to_string(), tasks)], default: Vec::new() };
        self.push(Task::new(name, kind, json!({"record": self.record})));
    }

    /// Adds the cases, of which the one that `value` names is run.
    pub fn choose(&mut self, name: StepRef, value: &Expr, cases: Vec<(String, Vec<Task>)>) {
        let kind = Kind::Switch { selector: Selector::Value, cases, default: Vec::new() };
        self.push(Task::new(name, kind, json!({"value": value})));
    }

    /// Adds `tasks`, to be run if `value` is `wanted`.
    pub fn when_equal(&mut self, name: StepRef, value: &Expr, wanted: &impl ToString, tasks: Vec<Task>) {
        self.choose(name, value, vec![(wanted.to_string(), tasks)]);
    }

    /// A wait for a person, with the agent's deadline.
    pub fn for_person(&self, name: StepRef, inputs: Value) -> Task {
        Task::new(name, Kind::Human { deadline: self.agent.wait_deadline.map(|(after, _)| after) }, inputs)
    }

    /// The `OnDeadline` of `scripts/records.d.ts`, if the agent's waits have a deadline.
    pub fn on_deadline(&self) -> Option<&'static str> {
        Some(match self.agent.wait_deadline?.1 {
            OnDeadline::Approve => "approve",
            OnDeadline::Deny => "deny",
            _ => "end",
        })
    }

    /// The step that fails the run if a budget does not allow the step `before`.
    pub fn check_budget(&self, before: &StepRef) -> Task {
        let task = self.for_worker(
            before.part(Part::Budget),
            Kind::Worker { task: CHECK_BUDGET.to_owned() },
            FORMAT,
        );
        task.with(json!({"credentials": []}))
    }

    /// A step for our worker, with what each of those needs. `format` is that of its payload.
    pub fn for_worker(&self, name: StepRef, kind: Kind, format: u32) -> Task {
        Task::new(
            name,
            kind,
            json!({"format": format, "context": self.context, "credentials": self.agent.credentials}),
        )
    }
}

fn name_models(tasks: &mut [Task], models: &mut BTreeMap<String, String>) {
    for task in tasks {
        task.visit(&mut |task| match &mut task.kind {
            Kind::Model { model, .. } => drop(models.insert(task.name.to_string(), model.clone())),
            Kind::Sub(Child::Relay { leg, .. }) => name_models(&mut leg.tasks, models),
            _ => {}
        });
    }
}
