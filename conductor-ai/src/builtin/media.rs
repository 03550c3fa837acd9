//! Tools that make a file.

use serde_json::{Value, json};

use super::text;
use crate::ToolDef;
use crate::model::ServerModel;
use crate::names::{split_model, tidy_model};
use crate::spec::{TaskKind, TaskSpec};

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
        Self::new(TaskKind::Image, &["prompt"], &["width", "height", "style", "n"], properties)
            .by(model.as_ref())
    }

    /// Speech, from a `text`. It may also take `voice`, `speed` and `responseFormat`.
    pub fn audio(model: impl AsRef<str>, voice: impl Into<String>) -> Self {
        let properties = json!({"text": text("What is said.")});
        let mut audio =
            Self::new(TaskKind::Audio, &["text"], &["voice", "speed", "responseFormat"], properties);
        audio.task.settings["voice"] = voice.into().into();
        audio.by(model.as_ref())
    }

    /// A clip, from a `prompt`. It may also take `duration`, `size`, `aspectRatio` and `resolution`.
    pub fn video(model: impl AsRef<str>) -> Self {
        let seconds = json!({"type": "integer", "minimum": 1, "description": "In seconds."});
        let properties = json!({"prompt": text("What the clip shows."), "duration": seconds});
        Self::new(
            TaskKind::Video,
            &["prompt"],
            &["duration", "size", "aspectRatio", "resolution"],
            properties,
        )
        .by(model.as_ref())
    }

    /// A PDF, from `markdown`. It may also take `pageSize`, `theme` and `baseFontSize`.
    pub fn pdf() -> Self {
        let properties = json!({"markdown": text("The document, in Western European characters only.")});
        Self::new(TaskKind::Pdf, &["markdown"], &["pageSize", "theme", "baseFontSize"], properties)
    }

    /// Where a PDF goes: a `file://` URL under the server's payload directory.
    pub fn output_location(mut self, url: impl AsRef<str>) -> Self {
        if self.task.kind != TaskKind::Pdf {
            self.task
                .problems
                .push("the server chooses where all but a PDF goes; drop `output_location`".to_owned());
        }
        self.task.settings["outputLocation"] = url.as_ref().trim().into();
        self
    }

    fn new(kind: TaskKind, needed: &'static [&str], optional: &'static [&str], properties: Value) -> Self {
        let task =
            TaskSpec { kind, settings: json!({}), needed, optional: Some(optional), problems: Vec::new() };
        Self { task, properties }
    }

    fn by(mut self, model: &str) -> Self {
        let model = tidy_model(model);
        let ServerModel { provider, name } = ServerModel::new(&model);
        self.task.settings["llmProvider"] = provider.into();
        self.task.settings["model"] = name.into();
        self.task.problems.extend(split_model(&model).err());
        self
    }
}

impl ToolDef {
    /// A tool with which the Conductor server makes a picture, speech, a clip or a PDF. The embedded engine refuses it.
    pub fn media(name: impl Into<String>, description: impl Into<String>, media: Media) -> Self {
        media.task.into_tool(name, description, &media.properties)
    }
}
