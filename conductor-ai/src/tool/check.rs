//! What `build()` checks of each tool.

use std::collections::BTreeSet;

use crate::guardrail::{self, Scope};
use crate::names::{check_credential, check_name, check_task_name};
use crate::retry::{MAX_DELAY, Retries};
use crate::schema::Guide;
use crate::spec::{ToolKind, ToolSpec};

impl ToolSpec {
    /// Everything that keeps it from working in an agent that declares `agent_credentials`.
    pub(crate) fn problems(&self, agent_credentials: &BTreeSet<String>) -> Vec<String> {
        let problems = self.own_problems(agent_credentials).into_iter();
        problems.map(|problem| format!("tool `{}`: {problem}", self.name)).collect()
    }

    /// The same without its name.
    pub(crate) fn own_problems(&self, agent_credentials: &BTreeSet<String>) -> Vec<String> {
        let mut problems: Vec<String> = check_name(&self.name).err().into_iter().collect();
        problems.extend(check_task_name(&self.name).err());
        problems.extend(self.credentials.iter().find_map(|name| check_credential(name).err()));
        problems.extend(self.input.shape().err().map(str::to_owned));
        problems.extend(self.option_problems().map(str::to_owned));
        problems.extend(guardrail::problems(&self.input_guardrails, Scope::ToolInput));
        problems.extend(guardrail::problems(&self.output_guardrails, Scope::ToolOutput));
        problems.extend(self.kind_problems(&(&self.credentials | agent_credentials)));
        problems
    }

    fn kind_problems(&self, credentials: &BTreeSet<String>) -> Vec<String> {
        let guide = self.guide();
        let takes_only = |names: &[&str]| {
            let fits = guide
                .fields()
                .iter()
                .map(|field| (field.name.as_str(), field.needed, &field.guide))
                .eq(names.iter().map(|name| (*name, true, &Guide::Text)));
            let wanted =
                names.first().map_or("no schema".to_owned(), |name| format!("one required string, `{name}`"));
            (!fits).then(|| format!("this kind of tool takes {wanted}")).into_iter().collect()
        };
        match &self.kind {
            ToolKind::Local(_) | ToolKind::External | ToolKind::Search | ToolKind::Transfer(_) => Vec::new(),
            ToolKind::Http(http) => http.problems(&guide, credentials),
            ToolKind::Mcp(mcp) => [mcp.problems(credentials), takes_only(&[])].concat(),
            ToolKind::Cli(cli) => [cli.problems(), takes_only(&["command"])].concat(),
            ToolKind::Code(code) => {
                [code.problems(), code.parameter().map(|name| takes_only(&[name])).unwrap_or_default()]
                    .concat()
            }
            ToolKind::Task(task) => task.problems(&guide),
            ToolKind::Agent(agent)
                if agent.0.flow.as_ref().is_some_and(|flow| flow.parameters == self.input) =>
            {
                Vec::new()
            }
            ToolKind::Agent(_) => takes_only(&["request"]),
        }
    }

    fn option_problems(&self) -> impl Iterator<Item = &'static str> {
        let has_worker_options =
            self.timeout.is_some() || self.retries != Retries::default() || self.stateful;
        let rules = [
            (self.description.trim().is_empty(), "the description is empty; tell the model what it does"),
            (
                has_worker_options && !self.is_hosted(),
                "only our worker can enforce a timeout, retries or `stateful`, and it does not run this tool; drop them",
            ),
            (
                self.sequential && !self.is_hosted(),
                "only our worker can keep calls `sequential`, and it does not run this tool; host it, or drop that",
            ),
            (
                self.approval_required && self.approval_when.is_some(),
                "it always needs approval, so `approval_when` would decide nothing; keep one",
            ),
            (
                !self.credentials.is_empty() && matches!(self.kind, ToolKind::Task(_) | ToolKind::Agent(_)),
                "this kind of tool has no use for credentials; drop them",
            ),
            (
                self.timeout.is_some_and(|timeout| timeout.is_zero()),
                "the timeout is 0; leave it out to have none",
            ),
            (
                self.retries.delay.is_some_and(|delay| delay.subsec_nanos() != 0 || delay > MAX_DELAY),
                "a retry delay is in whole seconds, up to a day; round it",
            ),
        ];
        rules.into_iter().filter(|(broken, _)| *broken).map(|(_, problem)| problem)
    }
}
