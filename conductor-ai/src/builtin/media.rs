//! Tools that make a file.

use serde_json::{Value, json};

use super::{TaskSpec, text};
use crate::ToolDef;
use crate::names::{split_model, tidy_model};

/// What a [`ToolDef::media`] makes, and with which model.
///
/// The result lists the files, which are on the server's disk. The default schema can be replaced
/// by one with any of the parameters below; no call can change the model or the location.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Media {
    task: TaskSpec,
    properties: Value,
}

impl Media {
    /// A picture, from a `prompt`. It may also take `width`, `height`, `style` and `n`.
    pub fn image(model: impl AsRef<str>) -> Self {
        let pixels =
            json!({"type": "integer", "minimum": 1, "description": "In pixels. The default is 1024."});
        let properties =
            json!({"prompt": text("What the picture shows."), "width": pixels, "height": pixels});
        Self::new("generate_image", &["prompt"], &["width", "height", "style", "n"], properties)
            .by(model.as_ref())
    }

    /// Speech, from a `text`. It may also take `voice`, `speed` and `responseFormat`.
    pub fn audio(model: impl AsRef<str>, voice: impl Into<String>) -> Self {
        let properties = json!({"text": text("What is said.")});
        let mut audio =
            Self::new("generate_audio", &["text"], &["voice", "speed", "responseFormat"], properties);
        audio.task.settings["voice"] = voice.into().into();
        audio.by(model.as_ref())
    }

    /// A clip, from a `prompt`. It may also take `duration`, `size`, `aspectRatio` and `resolution`.
    ///
    /// The server never ends this task by itself, so the agent needs a runtime to do that.
    pub fn video(model: impl AsRef<str>) -> Self {
        let seconds = json!({"type": "integer", "minimum": 1, "description": "In seconds."});
        let properties = json!({"prompt": text("What the clip shows."), "duration": seconds});
        Self::new(
            "generate_video",
            &["prompt"],
            &["duration", "size", "aspectRatio", "resolution"],
            properties,
        )
        .by(model.as_ref())
    }

    /// A PDF, from `markdown`. It may also take `pageSize`, `theme` and `baseFontSize`.
    pub fn pdf() -> Self {
        let properties = json!({"markdown": text("The document, in Western European characters only.")});
        Self::new("generate_pdf", &["markdown"], &["pageSize", "theme", "baseFontSize"], properties)
    }

    /// Where a PDF goes: a `file://` URL under the server's payload directory.
    pub fn output_location(mut self, url: impl AsRef<str>) -> Self {
        if self.task.tool_type != "generate_pdf" {
            self.task
                .problems
                .push("the server chooses where all but a PDF goes; drop `output_location`".to_owned());
        }
        self.task.settings["outputLocation"] = url.as_ref().trim().into();
        self
    }

    fn new(
        tool_type: &'static str,
        needed: &'static [&str],
        optional: &'static [&str],
        properties: Value,
    ) -> Self {
        let task = TaskSpec {
            tool_type,
            settings: json!({}),
            needed,
            optional: Some(optional),
            problems: Vec::new(),
        };
        Self { task, properties }
    }

    fn by(mut self, model: &str) -> Self {
        match split_model(&tidy_model(model)) {
            Ok((provider, model)) => {
                self.task.settings["llmProvider"] = provider.into();
                self.task.settings["model"] = model.into();
            }
            Err(problem) => self.task.problems.push(problem),
        }
        self
    }
}

impl ToolDef {
    /// A tool with which the server makes a picture, speech, a clip or a PDF.
    pub fn media(name: impl Into<String>, description: impl Into<String>, media: Media) -> Self {
        media.task.into_tool(name, description, &media.properties)
    }
}
