//! Makes a recording of a run.

mod journal;

use regex::Regex;
use serde_json::json;

use super::file::{File, end_of};
use crate::engine::Engine;
use crate::mask::MIN_MASKED_LENGTH;
use crate::{Error, Outcome, Result, RunHandle};

pub(super) async fn recording_of(run: &RunHandle) -> Result<File> {
    let result = run.result().await;
    let end = match (end_of(&result), result) {
        (_, Err(error))
            if matches!(error.outcome(), Some(Outcome::Cancelled | Outcome::Stopped | Outcome::TimedOut)) =>
        {
            return Err(refused(&format!("no replay could end it at the same moment ({error})")));
        }
        (None, Err(error)) => return Err(error),
        (end, _) => end.unwrap_or_default(),
    };
    if !run.has_journal().await? {
        return Err(refused(
            "an earlier release or another SDK has deployed its agent; deploy that, and run it again",
        ));
    }
    journal::recording_of(run, end).await
}

fn refused(why: &str) -> Error {
    Error::invalid(format!("the run cannot be recorded: {why}"))
}

/// A run's input or a model's reply may hold a credential, as it is or inside JSON text.
async fn pattern_of_secrets(engine: &Engine, names: Vec<String>) -> Result<Option<Regex>> {
    let mut values = Vec::new();
    for name in names {
        let unread =
            |error| refused(&format!("the secret `{name}` cannot be read, and so not be left out ({error})"));
        values.extend(match engine.conductor() {
            Some(conductor) => conductor.api.credential(&name).await.map_err(unread)?,
            None => engine.site().config.secret_named(&name).map(|secret| secret.expose().to_owned()),
        });
    }
    pattern_of(values)
}

fn pattern_of(secrets: Vec<String>) -> Result<Option<Regex>> {
    let mut forms = Vec::new();
    for value in secrets.into_iter().filter(|value| value.len() >= MIN_MASKED_LENGTH) {
        let quoted = json!(value).to_string();
        forms.extend([quoted[1..quoted.len() - 1].to_owned(), value]);
    }
    // One may begin with another.
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    let pattern = forms.iter().map(|form| regex::escape(form)).collect::<Vec<_>>().join("|");
    let compiled = (!forms.is_empty()).then(|| Regex::new(&pattern)).transpose();
    compiled.map_err(|_| refused("its secrets are too long to be searched for"))
}
