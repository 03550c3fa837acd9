//! How the server's tasks name a model.

/// A model as the server's tasks name it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServerModel<'a> {
    /// In the spelling that the server knows however its key is set.
    pub provider: &'a str,
    /// The provider's name for the model.
    pub name: &'a str,
}

impl<'a> ServerModel<'a> {
    /// From `provider/model`, as `build()` has checked it.
    pub fn new(model: &'a str) -> Self {
        let (provider, name) = model.split_once('/').unwrap_or_default();
        let provider = match provider {
            "grok" => "Grok",
            "gemini" => "google_gemini",
            "aws_bedrock" => "bedrock",
            other => other,
        };
        Self { provider, name }
    }
}
