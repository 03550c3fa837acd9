//! A wait or one of the server's own tasks, with some inputs fixed.

use serde_json::Value;

use crate::schema::Guide;

/// Such a task, and which of its inputs a model may give.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskSpec {
    /// Which task it is.
    pub kind: TaskKind,
    /// The inputs that we set.
    pub settings: Value,
    /// The inputs that a call must give.
    pub(crate) needed: &'static [&'static str],
    /// Those that it may give too. `None` for any.
    pub(crate) optional: Option<&'static [&'static str]>,
    /// Mistakes in the settings, held until the agent is built.
    pub(crate) problems: Vec<String>,
}

/// The waits, and the server's own tasks, that can be tools.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum TaskKind {
    Human,
    Messages,
    Index,
    Search,
    Image,
    Audio,
    Video,
    Pdf,
}

impl TaskKind {
    /// As an agent's config names it.
    pub(crate) fn tool_type(self) -> &'static str {
        match self {
            Self::Human => "human",
            Self::Messages => "pull_workflow_messages",
            Self::Index => "rag_index",
            Self::Search => "rag_search",
            Self::Image => "generate_image",
            Self::Audio => "generate_audio",
            Self::Video => "generate_video",
            Self::Pdf => "generate_pdf",
        }
    }
}

impl TaskSpec {
    /// A parameter that the task does not read would be ignored, or would override a setting.
    pub(crate) fn problems(&self, guide: &Guide) -> Vec<String> {
        let mut problems = self.problems.clone();
        let is_needed = |name: &str| guide.fields().iter().any(|field| field.name == name && field.needed);
        let missing = self.needed.iter().filter(|name| !is_needed(name));
        problems.extend(missing.map(|name| format!("its schema needs the required parameter `{name}`")));
        if let Some(optional) = self.optional {
            let known = [self.needed, optional].concat();
            let choice =
                if known.is_empty() { "none".to_owned() } else { format!("only {}", known.join(", ")) };
            let unknown = guide.fields().iter().filter(|field| !known.contains(&field.name.as_str()));
            problems
                .extend(unknown.map(|field| {
                    format!("`{}` cannot be a parameter; this tool takes {choice}", field.name)
                }));
            if !matches!(guide, Guide::Fields { open: false, .. }) {
                problems
                    .push("its schema must list every parameter; remove `additionalProperties`".to_owned());
            }
        }
        problems
    }
}
