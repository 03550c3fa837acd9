//! The scripts that the server runs. Their sources are in `scripts/steps`.

use serde::Serialize;

use crate::protocol::sealed::seal_sorted;

/// JavaScript that calls a step's `run` with the step's inputs and its config.
#[derive(Clone)]
pub(super) struct Script(String);

/// The script `scripts/steps/{name}.js`, with a config if it takes one.
macro_rules! script {
    ($name:literal) => {
        script!($name, ())
    };
    ($name:literal, $config:expr) => {
        $crate::workflow::script::Script::new(
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/workflow/scripts/bundle/", $name, ".js")),
            &$config,
        )
    };
}
pub(super) use script;

impl Script {
    /// Sealed JSON is also a JavaScript value, in which no text can become code or a reference.
    pub fn new(bundle: &str, config: &impl Serialize) -> Self {
        Self(format!("{}($,{})", bundle.trim_end(), seal_sorted(config)))
    }

    pub fn source(&self) -> &str {
        &self.0
    }
}
