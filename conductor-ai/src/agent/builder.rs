//! The settings of an agent.

use std::sync::Arc;
use std::time::Duration;

use crate::spec::{AgentSpec, AnswerType};
use crate::work::Callable;
use crate::{Agent, BuildError, CallbackHandler, Guardrail, HookContext, Model, ToolDef, ToolError, Tools};

/// Collects an [`Agent`]'s settings. All mistakes are reported together, by [`build`](Self::build).
#[derive(Clone, Debug)]
#[must_use]
pub struct AgentBuilder {
    pub(crate) spec: AgentSpec,
    /// The mistakes that the spec cannot show.
    pub(crate) problems: Vec<String>,
}

impl AgentBuilder {
    /// A [`Model`], or the name of a [hosted](Model::hosted) one, written `provider/model`.
    pub fn model(mut self, model: impl Into<Model>) -> Self {
        self.spec.model = Some(model.into());
        self
    }

    /// The system message.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.spec.instructions = instructions.into();
        self
    }

    /// Instructions that are made for each run, from its prompt and context, as local work.
    ///
    /// They stand before the fixed [`instructions`](Self::instructions).
    pub fn instructions_from<F, Fut>(mut self, make: F) -> Self
    where
        F: Fn(String, HookContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<String, ToolError>> + Send + 'static,
    {
        self.spec.computed_instructions = Some(Callable::from_async(move |(prompt, ctx)| make(prompt, ctx)));
        self
    }

    /// What the agent is for, as shown in Conductor's list and to an agent that has it as a tool.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.spec.description = Some(description.into());
        self
    }

    /// Adds a tool. Adding the very same tool again changes nothing.
    pub fn tool(mut self, tool: ToolDef) -> Self {
        if !self.spec.tools.contains(&tool) {
            self.spec.tools.push(tool);
        }
        self
    }

    /// Adds several tools.
    pub fn tools(self, tools: impl Tools) -> Self {
        tools.into_tools().into_iter().fold(self, Self::tool)
    }

    /// Adds the names of secrets that all its tools, hooks and guardrails get, beside their own.
    pub fn credentials(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.credentials.extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds the hooks of a handler, or of an `Arc` of one.
    pub fn callbacks(mut self, handler: impl CallbackHandler) -> Self {
        self.spec.hooks.add(handler);
        self
    }

    /// Adds a check on the prompt, before the model sees it.
    pub fn input_guardrail(mut self, guardrail: Guardrail) -> Self {
        self.spec.input_guardrails.push(guardrail.0);
        self
    }

    /// Adds a check on the answer, before the caller gets it.
    pub fn output_guardrail(mut self, guardrail: Guardrail) -> Self {
        self.spec.output_guardrails.push(guardrail.0);
        self
    }

    /// Keeps the whole run, with its sub-agents, in the process that started it.
    ///
    /// One stateful tool has the same effect. If that process dies, the run stands still until you `attach` to it.
    pub fn stateful(mut self) -> Self {
        self.spec.stateful = true;
        self
    }

    /// The most model calls in one run. The default is 100.
    ///
    /// For a handoff or a router it is how often it is asked, which includes saying that the work is done.
    pub fn max_turns(mut self, turns: u32) -> Self {
        self.spec.max_turns = Some(turns);
        self
    }

    /// Ends each run after this long, with the outcome `TimedOut`. Waits for people count too.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.spec.timeout = Some(timeout);
        self
    }

    /// After how long a model call counts as stalled, and is made again. The default is ten minutes.
    ///
    /// For a hosted model it is the longest silence. For the server's it is the whole call, rounded
    /// up to seconds, and the server takes up to two more minutes to notice.
    pub fn model_timeout(mut self, timeout: Duration) -> Self {
        self.spec.model_timeout = Some(timeout);
        self
    }

    /// The most tokens in one reply of the model, its reasoning included.
    ///
    /// By default a hosted model has as many as its provider gives it, and the server's model has 16,384.
    pub fn max_tokens(mut self, tokens: u32) -> Self {
        self.spec.max_tokens = Some(tokens);
        self
    }

    /// The [`Model::base_url`] of its model, and of each of its fallbacks, judges and routers that has the same
    /// provider and no URL of its own. It is refused with [`Model::server`].
    pub fn base_url(mut self, url: impl AsRef<str>) -> Self {
        self.spec.base_url = Some(url.as_ref().trim().trim_end_matches('/').to_owned());
        self
    }

    /// Checks the definition.
    pub fn build(mut self) -> Result<Agent, BuildError> {
        let problems = [self.problems, self.spec.problems()].concat();
        if !problems.is_empty() {
            return Err(BuildError { agent: self.spec.name, problems });
        }
        if let Some(AnswerType { instructions, check, schema, .. }) = self.spec.answer_type.take() {
            self.spec.answer_schema = schema;
            let separator = if self.spec.instructions.is_empty() { "" } else { "\n\n" };
            self.spec.instructions.extend([separator, &instructions]);
            self.spec.output_guardrails.push(check);
        }
        self.spec.hand_out_base_url();
        self.spec.form_swarm();
        self.spec.spread_metering();
        Ok(Agent(Arc::new(self.spec)))
    }
}
