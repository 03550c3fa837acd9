//! The steps that the server compiled, from which each amendment takes those that it keeps.

use conductor_ai::__runtime::AgentSpec;

use super::chain::reference;
use crate::deploy::workflow::Step;

/// How a workflow differs from the shapes that we know.
pub(in crate::deploy) type Surprise = String;

/// The steps whose work an amendment does in another way.
const REPLACED: [&str; 11] = [
    "ctx_resolve",
    "init_state",
    "loop",
    "ctx_inject",
    "tool_router",
    "merge_state",
    "set_state",
    "direct_merge_state",
    "direct_set_state",
    "synth_output",
    "resolve_output",
];
/// The model call that interprets an approval, the second copy of the tool steps, and the sifting of
/// discovered tools.
const REPLACED_GROUPS: [&str; 4] = ["approval_", "approved_", "mcp_", "discovery_"];

pub(super) struct Compiled {
    prefix: String,
    steps: Vec<Step>,
}

impl Compiled {
    pub fn new(agent: &AgentSpec, tasks: Vec<Step>) -> Self {
        let mut steps = Vec::new();
        for step in tasks {
            step.flatten_into(&mut steps);
        }
        Self { prefix: reference(agent, ""), steps }
    }

    /// The step `part`, without the steps inside it.
    pub fn take(&mut self, part: &str, kind: &str) -> Result<Step, Surprise> {
        let is_it = |step: &Step| {
            self.part(step).is_some_and(|own| own.strip_prefix("direct_").unwrap_or(&own) == part)
        };
        let index = self.steps.iter().position(|step| step.kind == kind && is_it(step));
        let mut step = self.steps.remove(index.ok_or_else(|| format!("it has no {kind} step `{part}`"))?);
        step.reference = format!("{}{part}", self.prefix);
        Ok(step)
    }

    /// Fails if a step is left whose purpose we do not know.
    pub fn finish(self) -> Result<(), Surprise> {
        let is_replaced = |part: String| {
            REPLACED.contains(&&*part) || REPLACED_GROUPS.iter().any(|group| part.starts_with(group))
        };
        match self.steps.iter().find(|step| !self.part(step).is_some_and(is_replaced)) {
            Some(step) => Err(format!("it has the step `{}`", step.reference)),
            None => Ok(()),
        }
    }

    fn part(&self, step: &Step) -> Option<String> {
        step.reference.replace('-', "_").strip_prefix(&self.prefix).map(str::to_owned)
    }
}
