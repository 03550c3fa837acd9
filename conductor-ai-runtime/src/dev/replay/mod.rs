//! A run that is saved as a file, and run again without its models.

mod diff;
mod file;
mod play;
mod read;
mod request;
mod script;
mod wildcard;

use std::fmt;
use std::path::Path;

use conductor_ai::Agent;
use regex::Regex;

use self::file::File;
use super::files::{read_text, write_json};
use crate::{Config, Error, Result, RunHandle, RunResult};

/// All that a run's models were asked and have replied, and all that people have told it.
///
/// ```no_run
/// use conductor_ai_runtime::dev::{AgentTest, Recording};
///
/// # async fn example(handle: conductor_ai_runtime::RunHandle, agent: conductor_ai::Agent) -> conductor_ai_runtime::Result<()> {
/// // Once, from a run with a real model.
/// Recording::of(&handle).await?.save("tests/runs/refund.json")?;
///
/// // In a test, with no key.
/// let test = AgentTest::start().await?;
/// Recording::load("tests/runs/refund.json")?.replay(&agent, test.config()).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, PartialEq)]
#[must_use]
pub struct Recording(File);

impl Recording {
    /// Waits for the end of the run, and reads it.
    ///
    /// The value of each of the engine's secrets that its agents declare is [redacted](Self::redact). A run that could not
    /// be replayed is an error: one that has a flow, was cancelled, stopped or forked, or in which time ran out or a provider failed.
    pub async fn of(run: &RunHandle) -> Result<Self> {
        Box::pin(read::recording_of(run)).await.map(Self).map_err(|error| error.of_run(run.execution_id()))
    }

    /// Puts `[[any]]` in place of each match of a regular expression, such as a secret or a time.
    ///
    /// In a replay, that mark stands for any text. It takes the place of a number only if the whole number matches.
    pub fn redact(mut self, pattern: &str) -> Result<Self> {
        // The pattern may be a secret, which the crate's own error would quote.
        let pattern = Regex::new(pattern).ok().filter(|pattern| !pattern.is_match("")).ok_or_else(|| {
            Error::invalid("`redact` takes a regular expression that does not match empty text")
        })?;
        self.0.redact(&pattern);
        Ok(self)
    }

    /// Writes it as JSON, and makes the file's folder.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_json(path.as_ref(), &self.0)
    }

    /// Reads what [`save`](Self::save) has written.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = serde_json::from_str(&read_text(path)?).map_err(|error| error.to_string());
        let refused = |problem| Error::invalid(format!("`{}` is not a recording: {problem}", path.display()));
        file.and_then(File::checked).map(Self).map_err(refused)
    }

    /// Runs `agent` on the recorded input, with the recorded replies in place of all its models.
    ///
    /// Its tools, hooks and guardrails run for real, in a runtime with this `config`. The first request, wait or end that
    /// is not as it was ends the replay, with a diff in an error of the kind [`Dev`](crate::ErrorKind::Dev). If the run
    /// ends without an answer just as it did then, the result is what it had done so far.
    pub async fn replay(&self, agent: &Agent, config: Config) -> Result<RunResult> {
        Box::pin(play::replay(&self.0, agent, config)).await
    }
}

/// A run's text must not reach a log unasked.
impl fmt::Debug for Recording {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Recording");
        fields.field("agent", &self.0.agent).field("steps", &self.0.steps.len()).finish_non_exhaustive()
    }
}
