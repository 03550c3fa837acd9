//! Checks on what goes into and comes out of an agent or one of its tools.

use regex::Regex;

use crate::names::{check_name, check_task_name};
use crate::schema::shape::Pattern;
use crate::work::Callable;
use crate::{HookContext, Model, ToolError};

const DEFAULT_MAX_RETRIES: u32 = 3;

/// A check on a prompt, an answer, or one tool's arguments or result.
///
/// Refused content never runs and never comes back as a success.
///
/// ```
/// use conductor_ai::{Agent, Guardrail, OnFail, Verdict};
///
/// let cards = Guardrail::deny_pattern("cards", r"\b(?:\d[ -]?){15}\d\b").replace_with("[card]");
/// let brief = Guardrail::from_blocking_fn("brief", |text, _ctx| {
///     Ok(if text.len() <= 280 { Verdict::Pass } else { Verdict::fail("Use at most 280 bytes.") })
/// });
/// let agent = Agent::builder("poster")
///     .model("provider/model")
///     .input_guardrail(cards)
///     .output_guardrail(brief.on_fail(OnFail::Retry).max_retries(2))
///     .build()?;
/// # Ok::<(), conductor_ai::BuildError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Guardrail(pub(crate) GuardrailSpec);

/// What happens to content that a guardrail refuses.
///
/// Unless one is chosen, a replacement is used if the guardrail offers one. Without one the model
/// tries again, except after a prompt or a team's answer, where the run fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFail {
    /// The model gets the reason and tries again, up to [`Guardrail::max_retries`] times in a run.
    Retry,
    /// The run fails.
    Raise,
    /// The guardrail's replacement is used. If it offers none, the run fails.
    Fix,
    /// The run waits for a person's decision.
    AskHuman,
}

/// A function's judgement of some content.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The content is fine.
    Pass,
    /// The content is refused. Made by [`fail`](Self::fail) or [`fix`](Self::fix).
    #[non_exhaustive]
    Fail {
        /// For the model, the reviewer or the caller.
        reason: String,
        /// What may stand in for the content.
        replacement: Option<String>,
    },
}

impl Verdict {
    /// Refuses the content.
    pub fn fail(reason: impl Into<String>) -> Self {
        Self::Fail { reason: reason.into(), replacement: None }
    }

    /// Refuses the content and offers a replacement, which is JSON if the content was.
    pub fn fix(reason: impl Into<String>, replacement: impl Into<String>) -> Self {
        Self::Fail { reason: reason.into(), replacement: Some(replacement.into()) }
    }
}

/// The parts of a [`Guardrail`].
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct GuardrailSpec {
    pub name: String,
    pub check: Check,
    pub message: Option<String>,
    pub replacement: Option<String>,
    on_fail: Option<OnFail>,
    max_retries: Option<u32>,
}

/// Who judges.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is described at its constructor")]
pub enum Check {
    Pattern { pattern: Result<Pattern, String>, must_match: bool },
    Function(Callable<(String, HookContext), Result<Verdict, ToolError>>),
    Model { model: Model, policy: String },
    External,
}

/// What a guardrail is attached to.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Scope {
    AgentInput,
    AgentOutput,
    TeamOutput,
    ToolInput,
    ToolOutput,
}

impl Guardrail {
    /// Refuses text that matches `pattern`, in the syntax of the `regex` crate.
    ///
    /// On a tool it looks at each string, number and key of the arguments or result by itself.
    pub fn deny_pattern(name: impl Into<String>, pattern: &str) -> Self {
        Self::pattern(name, pattern, false)
    }

    /// Refuses text that does not match `pattern`. On a tool, one string or number must match.
    pub fn require_pattern(name: impl Into<String>, pattern: &str) -> Self {
        Self::pattern(name, pattern, true)
    }

    /// Asks an async function. On a tool it gets JSON text, or the text of a string or an error.
    pub fn from_fn<F, Fut>(name: impl Into<String>, check: F) -> Self
    where
        F: Fn(String, HookContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Verdict, ToolError>> + Send + 'static,
    {
        Self::new(name, Check::Function(Callable::from_async(move |(text, ctx)| check(text, ctx))))
    }

    /// Asks a plain function, on the blocking pool.
    pub fn from_blocking_fn<F>(name: impl Into<String>, check: F) -> Self
    where
        F: Fn(String, HookContext) -> Result<Verdict, ToolError> + Send + Sync + 'static,
    {
        Self::new(name, Check::Function(Callable::from_blocking(move |(text, ctx)| check(text, ctx))))
    }

    /// Asks a [`Model`], or one named `provider/model`, whether the text keeps `policy`.
    pub fn model(name: impl Into<String>, model: impl Into<Model>, policy: impl Into<String>) -> Self {
        Self::new(name, Check::Model { model: model.into(), policy: policy.into() })
    }

    /// Asks another process, which serves the task `name`.
    ///
    /// The task's input has `content`; its output must have `passed`, and may have `message` and
    /// `fixed_output`.
    pub fn external(name: impl Into<String>) -> Self {
        Self::new(name, Check::External)
    }

    /// Chooses what happens to refused content.
    pub fn on_fail(mut self, action: OnFail) -> Self {
        self.0.on_fail = Some(action);
        self
    }

    /// How many refusals the model may recover from before the run fails. The default is 3.
    pub fn max_retries(mut self, retries: u32) -> Self {
        self.0.max_retries = Some(retries);
        self
    }

    /// The reason that a pattern gives for refusing.
    pub fn message(mut self, reason: impl Into<String>) -> Self {
        self.0.message = Some(reason.into());
        self
    }

    /// Mends what a denied pattern matches, by putting this literal text in its place.
    pub fn replace_with(mut self, replacement: impl Into<String>) -> Self {
        self.0.replacement = Some(replacement.into());
        self
    }

    fn pattern(name: impl Into<String>, source: &str, must_match: bool) -> Self {
        let pattern = Regex::new(source).map(|regex| Pattern { source: source.to_owned(), regex });
        Self::new(name, Check::Pattern { pattern: pattern.map_err(|error| error.to_string()), must_match })
    }

    pub(crate) fn new(name: impl Into<String>, check: Check) -> Self {
        Self(GuardrailSpec {
            name: name.into(),
            check,
            message: None,
            replacement: None,
            on_fail: None,
            max_retries: None,
        })
    }
}

impl GuardrailSpec {
    /// Whether a replacement is used where one is offered.
    pub fn fixes(&self) -> bool {
        matches!(self.on_fail, None | Some(OnFail::Fix))
    }

    /// What happens to content that is refused and not replaced.
    pub fn otherwise(&self, scope: Scope) -> OnFail {
        match self.on_fail {
            None if !matches!(scope, Scope::AgentInput | Scope::TeamOutput) => OnFail::Retry,
            None | Some(OnFail::Fix) => OnFail::Raise,
            Some(action) => action,
        }
    }

    /// See [`Guardrail::max_retries`].
    pub fn max_retries(&self) -> u32 {
        self.max_retries.unwrap_or(DEFAULT_MAX_RETRIES)
    }

    /// The reason that a pattern gives.
    pub fn pattern_reason(&self) -> String {
        self.message.clone().unwrap_or_else(|| match &self.check {
            Check::Pattern { pattern: Ok(pattern), must_match: true } => {
                format!("It must match `{}`.", pattern.source)
            }
            _ => "It holds text that is not allowed.".to_owned(),
        })
    }

    /// Everything that keeps it from taking effect in `scope`.
    pub(crate) fn problems(&self, scope: Scope) -> Vec<String> {
        let on_tool = matches!(scope, Scope::ToolInput | Scope::ToolOutput);
        let is_pattern = matches!(self.check, Check::Pattern { .. });
        let denies = matches!(self.check, Check::Pattern { must_match: false, .. });
        let can_fix =
            self.replacement.is_some() || matches!(self.check, Check::Function(_) | Check::External);
        let rules = [
            (
                scope == Scope::TeamOutput && self.on_fail == Some(OnFail::Retry),
                "a team cannot retry its answer; put it on a member",
            ),
            (
                on_tool && matches!(self.check, Check::Model { .. } | Check::External),
                "a tool takes only pattern and function guardrails; call the judge from `Guardrail::from_fn`",
            ),
            (
                scope == Scope::ToolOutput && self.on_fail == Some(OnFail::AskHuman),
                "a person cannot review a tool's result; choose another `on_fail`",
            ),
            (
                scope == Scope::AgentInput && self.on_fail == Some(OnFail::Retry),
                "the model cannot retry a prompt; choose another `on_fail`",
            ),
            (
                self.on_fail == Some(OnFail::Fix) && !can_fix,
                "it has no replacement to fix with; choose another `on_fail`",
            ),
            (self.replacement.is_some() && !denies, "only `deny_pattern` takes `replace_with`"),
            (
                self.replacement.is_some() && !self.fixes(),
                "`replace_with` has no effect beside this `on_fail`; drop one",
            ),
            (
                self.message.is_some() && !is_pattern,
                "only a pattern takes `message`; this one gives its own reason",
            ),
            (
                self.max_retries.is_some()
                    && (self.otherwise(scope) != OnFail::Retry || self.replacement.is_some()),
                "`max_retries` has no effect unless the model retries; drop it",
            ),
        ];
        let own = match &self.check {
            Check::Pattern { pattern: Err(error), .. } => Some(format!("the pattern is invalid: {error}")),
            Check::Model { policy, .. } if policy.trim().is_empty() => {
                Some("the policy is empty; say what is allowed".to_owned())
            }
            Check::Model { model, .. } => model.problem(),
            Check::External => check_task_name(&self.name).err(),
            _ => None,
        };
        let broken = rules.into_iter().filter(|(broken, _)| *broken).map(|(_, problem)| problem.to_owned());
        let problems = check_name(&self.name).err().into_iter().chain(own).chain(broken);
        problems.map(|problem| format!("guardrail `{}`: {problem}", self.name)).collect()
    }
}

/// The problems of the guardrails in one place.
pub(crate) fn problems(guardrails: &[GuardrailSpec], scope: Scope) -> Vec<String> {
    let mut problems = Vec::new();
    for (index, guardrail) in guardrails.iter().enumerate() {
        problems.extend(guardrail.problems(scope));
        if guardrails[..index].iter().any(|earlier| earlier.name == guardrail.name) {
            problems.push(format!("two guardrails are named `{}`; rename one", guardrail.name));
        }
    }
    problems
}
