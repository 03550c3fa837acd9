//! A sequence of steps, each of which reads the record that the one before it wrote.

use conductor_ai::__runtime::AgentSpec;
use serde_json::{Value, json};

use super::script::Script;
use crate::deploy::workflow::{Step, at};
use crate::payload::FORMAT;

pub(super) struct Chain<'a> {
    pub agent: &'a AgentSpec,
    pub steps: Vec<Step>,
    /// The expression for the latest record.
    pub record: String,
    /// The expression for the run's session and state.
    pub context: String,
    /// The expression for the tools that were discovered. Empty if there are none.
    pub catalog: String,
}

/// The server's way of naming an agent's steps.
pub(super) fn reference(agent: &AgentSpec, part: &str) -> String {
    format!("{}_{part}", agent.name.replace('-', "_"))
}

impl Chain<'_> {
    /// An empty chain that goes on from here, for a loop or a case.
    pub fn branch(&self) -> Self {
        Self {
            agent: self.agent,
            steps: Vec::new(),
            record: self.record.clone(),
            context: self.context.clone(),
            catalog: self.catalog.clone(),
        }
    }

    pub fn reference(&self, part: &str) -> String {
        reference(self.agent, part)
    }

    /// Adds a script that reads sealed text only, and returns an object. Gives its reference.
    pub fn inline(&mut self, part: &str, script: Script, inputs: Value) -> String {
        let step = Step::new(
            "INLINE",
            self.reference(part),
            json!({"evaluatorType": "graaljs", "expression": script.source()}),
        );
        self.steps.push(self.with_record(step).with_inputs(inputs));
        self.reference(part)
    }

    /// Adds a script that reads text from outside, and returns the next record.
    ///
    /// It is a SWITCH without a case to take: only there does a script see `${workflow.secrets.X}`
    /// as text, before the server has filled it in.
    pub fn admit(&mut self, part: &str, script: Script, inputs: Value) {
        let step = self.switch(part, &script.source(), "never", Vec::new()).with_inputs(inputs);
        self.record = step.at("output.selectedCase");
        self.steps.push(step);
    }

    /// As [`admit`](Self::admit), for a turn's first script. Later steps read the context from its
    /// input, which stays the same when one of them is retried.
    pub fn admit_with_context(&mut self, part: &str, script: Script, mut inputs: Value) {
        inputs["context"] = self.context.as_str().into();
        self.admit(part, script, inputs);
        self.context = at(&self.reference(part), "input.context");
    }

    /// Adds `steps`, to be run if a JavaScript `condition` on the `record` holds.
    ///
    /// When it does not, their outputs are those of an earlier turn.
    pub fn when(&mut self, part: &str, condition: &str, steps: Vec<Step>) {
        let expression = format!("((record) => {condition} ? 'yes' : 'no')(JSON.parse($.record))");
        self.steps.push(self.switch(part, &expression, "yes", steps));
    }

    /// Gives a task of our worker what it needs.
    pub fn for_worker(&self, step: Step) -> Step {
        self.with_record(step).with_inputs(
            json!({"format": FORMAT, "context": self.context, "credentials": self.agent.credentials}),
        )
    }

    fn switch(&self, part: &str, expression: &str, case: &str, steps: Vec<Step>) -> Step {
        let step = Step::switch(self.reference(part), expression);
        self.with_record(Step { decision_cases: [(case.to_owned(), steps)].into(), ..step })
    }

    fn with_record(&self, step: Step) -> Step {
        step.with_inputs(json!({"record": self.record}))
    }
}
