//! A typed view of a workflow's definition that keeps the fields it does not know.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Workflow {
    pub tasks: Vec<Step>,
    pub output_parameters: Value,
    pub metadata: Map<String, Value>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Step {
    pub name: String,
    #[serde(rename = "taskReferenceName")]
    pub reference: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default, rename = "inputParameters")]
    pub inputs: Map<String, Value>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub decision_cases: BTreeMap<String, Vec<Step>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub default_case: Vec<Step>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loop_over: Vec<Step>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Step {
    pub fn new(kind: &str, reference: String, inputs: Value) -> Self {
        Self { name: reference.clone(), reference, kind: kind.to_owned(), ..Self::default() }
            .with_inputs(inputs)
    }

    /// A SWITCH on a JavaScript `expression`, as yet without cases.
    pub fn switch(reference: String, expression: &str) -> Self {
        Self::new("SWITCH", reference, Value::Null)
            .with("evaluatorType", "graaljs")
            .with("expression", expression)
    }

    /// Adds the entries of an object to its inputs.
    pub fn with_inputs(mut self, inputs: Value) -> Self {
        if let Value::Object(inputs) = inputs {
            self.inputs.extend(inputs);
        }
        self
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.rest.insert(field.to_owned(), value.into());
        self
    }

    /// The expression for `path` in this step, such as `output.result`.
    pub fn at(&self, path: &str) -> String {
        at(&self.reference, path)
    }

    /// Calls `visit` on it and on all the steps inside it.
    pub fn visit(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        let cases = self.decision_cases.values_mut().flatten();
        cases.chain(&mut self.default_case).chain(&mut self.loop_over).for_each(|child| child.visit(visit));
    }

    /// Moves it and all the steps inside it to `flat`.
    pub fn flatten_into(mut self, flat: &mut Vec<Self>) {
        let cases = std::mem::take(&mut self.decision_cases).into_values().flatten();
        let children =
            cases.chain(std::mem::take(&mut self.default_case)).chain(std::mem::take(&mut self.loop_over));
        flat.push(self);
        children.for_each(|child| child.flatten_into(flat));
    }
}

pub(super) fn at(reference: &str, path: &str) -> String {
    format!("${{{reference}.{path}}}")
}
