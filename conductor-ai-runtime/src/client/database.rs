//! What the server's database cannot store. PostgreSQL's index of runs and tasks refuses some that SQLite takes.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Api, REQUEST_TIMEOUT};
use crate::Error;

const NUL: &str = "\\u0000";
/// The symbol for NUL, and a character that Unicode keeps out of all text.
const STAND_IN: &str = "\u{2400}\u{fdd0}";

/// How the database's errors begin, and what each means.
const REFUSALS: [(&str, &str); 3] = [
    ("unsupported Unicode escape sequence", "PostgreSQL cannot index a NUL character"),
    ("invalid byte sequence for encoding", "PostgreSQL cannot store a NUL character"),
    ("string is too long for tsvector", "PostgreSQL cannot index more than 1 MB of distinct words"),
];

/// In the reason of a run that the server has ended on finding a cancelled step, such as one that it could not store.
pub(crate) const LOST_STEP: &str = "failed with status: TERMINATED and reason: 'null'";

/// The cause and the remedy, if the server's `message` says that its database has refused what it was to store.
pub(super) fn refusal_in(message: &str) -> Option<String> {
    REFUSALS.iter().find(|(words, _)| message.contains(words)).map(|(_, cause)| with_remedy(cause))
}

fn with_remedy(cause: &str) -> String {
    format!(
        "{cause}; send other text, or spare a run's steps that index with `conductor.app.taskIndexingEnabled=false`"
    )
}

/// JSON text from the server, with each NUL back in its place.
pub(super) fn without_stand_ins(json: &str) -> Cow<'_, str> {
    if json.contains(STAND_IN) { json.replace(STAND_IN, NUL).into() } else { json.into() }
}

fn with_stand_ins(json: &str) -> String {
    // A backslash that is itself escaped begins no escape.
    json.split("\\\\").map(|part| part.replace(NUL, STAND_IN)).collect::<Vec<_>>().join("\\\\")
}

impl Api {
    /// JSON text, such as a request or a sealed record, with a stand-in for each NUL if the server could not store that.
    pub async fn storable<'a>(&self, json: &'a str) -> Cow<'a, str> {
        let replaced = json.contains(NUL).then(|| with_stand_ins(json)).filter(|replaced| replaced != json);
        match replaced {
            Some(replaced) if Box::pin(self.refuses_nul()).await => replaced.into(),
            _ => json.into(),
        }
    }

    /// The cause and the remedy, if the server has ended a run for `reason` because its database refused a step.
    pub async fn refusal_behind(&self, reason: &str) -> Option<String> {
        if reason.contains(LOST_STEP) && Box::pin(self.refuses_nul()).await {
            return Some(with_remedy("PostgreSQL could not index a step, such as one with a NUL character"));
        }
        refusal_in(reason)
    }

    /// The server is asked when the first NUL turns up. In doubt it gets stand-ins, which any server stores.
    async fn refuses_nul(&self) -> bool {
        let ask = async || match self.probe(&[], &json!({"text": "\0"}), REQUEST_TIMEOUT).await {
            Ok(record) => Ok(record["status"] != "COMPLETED"),
            Err(error) if error.is_retryable() && error.status() != Some(500) => Err(error),
            Err(_) => Ok::<_, Error>(true),
        };
        self.0.refuses_nul.get_or_try_init(ask).await.copied().unwrap_or(true)
    }

    /// Runs a workflow of `steps` that the server does at once, and gives its record. That stays, since removing one
    /// stalls some servers.
    pub async fn probe(&self, steps: &[Value], input: &Value, timeout: Duration) -> crate::Result<Value> {
        let id = self.start_steps("conductor_ai_probe", steps, input, timeout).await?;
        let began = Instant::now();
        loop {
            // On a busy server, the sweeper may have taken the execution from the request that started it.
            let record: Value = self.get(&["workflow", &id]).json().await?;
            if record["status"] != "RUNNING" || began.elapsed() > timeout {
                return Ok(record);
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// Gives the id of an execution that ends after `steps`.
    pub(super) async fn start_steps(
        &self,
        name: &str,
        steps: &[Value],
        input: &Value,
        timeout: Duration,
    ) -> crate::Result<String> {
        let end = json!({"name": name, "taskReferenceName": name, "type": "TERMINATE", "inputParameters": {"terminationStatus": "COMPLETED"}});
        let definition =
            json!({"name": name, "version": 1, "schemaVersion": 2, "tasks": ([steps, &[end]].concat())});
        let request =
            self.post(&["workflow"], &json!({"name": name, "workflowDef": definition, "input": input}));
        let request = request.timeout(Some(timeout));
        self.text_of(request.send_as_it_is(request.body.as_deref()).await?).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_nul_gets_a_stand_in_and_comes_back() {
        let json = json!(["\0", "\\u0000", "\\\0", "\\\\u0000"]).to_string();
        let stored: Value = serde_json::from_str(&with_stand_ins(&json)).unwrap();
        assert_eq!(stored, json!([STAND_IN, "\\u0000", format!("\\{STAND_IN}"), "\\\\u0000"]));
        assert_eq!(without_stand_ins(&stored.to_string()), json);
    }
}
