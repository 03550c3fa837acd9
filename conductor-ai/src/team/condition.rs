//! What ends a team's turns or its pipeline, or passes on to another member.

use crate::work::Callable;
use crate::{HookContext, ToolError};

/// A test of the turn that a member, or [a lone agent](crate::AgentBuilder::until), has just finished. Our worker applies it, so it is local work.
///
/// ```
/// use conductor_ai::{Condition, Turns};
///
/// let settled = Condition::text("agreed").and(Condition::turns(3));
/// let turns = Turns::up_to(10).until(settled.or(Condition::tokens(50_000)));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Condition(pub(crate) Test);

/// The parts of a [`Condition`].
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is described at its constructor")]
pub enum Test {
    Text(String),
    ToolResult { tool: String, text: String },
    Turns(u32),
    Tokens(u64),
    Function(Callable<(String, HookContext), Result<bool, ToolError>>),
    All(Box<[Test; 2]>),
    Any(Box<[Test; 2]>),
}

impl Condition {
    /// The member's answer holds `text`, in any letter case. The prompt does not count.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self(Test::Text(text.as_ref().to_lowercase()))
    }

    /// The member called `tool`, and a result of it holds `text`, in any letter case.
    pub fn tool_result(tool: impl Into<String>, text: impl AsRef<str>) -> Self {
        Self(Test::ToolResult { tool: tool.into(), text: text.as_ref().to_lowercase() })
    }

    /// The team's members have had at least this many turns.
    pub fn turns(count: u32) -> Self {
        Self(Test::Turns(count))
    }

    /// The team has used at least this many tokens.
    pub fn tokens(count: u64) -> Self {
        Self(Test::Tokens(count))
    }

    /// A function of the member's answer says so.
    pub fn from_fn<F, Fut>(test: F) -> Self
    where
        F: Fn(String, HookContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<bool, ToolError>> + Send + 'static,
    {
        Self(Test::Function(Callable::from_async(move |(answer, ctx)| test(answer, ctx))))
    }

    /// Both hold.
    pub fn and(self, other: Self) -> Self {
        Self(Test::All(Box::new([self.0, other.0])))
    }

    /// Either holds.
    pub fn or(self, other: Self) -> Self {
        Self(Test::Any(Box::new([self.0, other.0])))
    }
}

impl Test {
    /// The tools whose results it looks at.
    pub fn tools(&self) -> Vec<&str> {
        match self {
            Self::ToolResult { tool, .. } => vec![tool],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::tools).collect(),
            _ => Vec::new(),
        }
    }
}

/// What a condition decides.
#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    /// Whether the turns are over.
    Termination,
    /// Whether the pipeline ends here.
    Gate,
    /// Whether a rule's agent takes over, which it may after any speaker in `from`.
    #[expect(missing_docs, reason = "the names say it")]
    Handoff { from: Vec<String> },
}
