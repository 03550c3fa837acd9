//! Changing the course of a run from outside.

use reqwest::Method;
use serde_json::{Value, json};

use super::wait::SETTLING_TIME;
use super::{RunHandle, WaitKind};
use crate::protocol::payload::variable;
use crate::protocol::sealed::{seal, unseal};
use crate::protocol::stamp::{Stamp, is_team};
use crate::{Error, ErrorKind, Result};

const MAX_WRITES: usize = 10;
/// The server caps all of a run's variables at 256 KB.
const MAX_SIGNAL_BYTES: usize = 128 * 1024;

impl RunHandle {
    /// Holds it before its next step. Tasks that are running still finish.
    pub async fn pause(&self) -> Result<()> {
        self.steered(self.api.request(Method::PUT, &["agent", self.id()?, "pause"]).done().await)
    }

    /// Lets it go on. A run that is not paused is left as it is.
    pub async fn resume(&self) -> Result<()> {
        match self.api.request(Method::PUT, &["agent", self.id()?, "resume"]).done().await {
            Err(error) if error.status() == Some(409) => self.open_record().await.map(drop),
            resumed => resumed,
        }
    }

    /// Ends it at once, with its sub-agents. Running tools are told through their context.
    pub async fn cancel(&self, reason: &str) -> Result<()> {
        self.steered(
            self.api
                .request(Method::DELETE, &["agent", self.id()?, "cancel"])
                .query("reason", reason)
                .done()
                .await,
        )
    }

    /// Ends it once the current turn is over, unless that turn gives the answer.
    pub async fn stop(&self) -> Result<()> {
        self.lone_agents_record().await?;
        self.write("stop", |variables| (variables[variable::STOP] != true).then(|| json!({}))).await
    }

    /// Tells the model something, as a user's message, once the current turn is over.
    ///
    /// If that turn gives an answer, the model is asked again, unless it has no turn left.
    /// Signals do not reach sub-agents.
    pub async fn signal(&self, text: &str) -> Result<()> {
        let record = self.lone_agents_record().await?;
        if Stamp::of(&record["workflowDefinition"]).format.is_none() {
            return Err(Error::invalid(
                "a signal cannot take effect as text on the server's own workflow; turn amendments on",
            ));
        }
        let signals = |variables: &Value| -> Vec<String> {
            let text = variables[variable::SIGNALS].as_str().filter(|text| !text.is_empty());
            text.map(|text| unseal(text).unwrap_or_else(|_| vec![text.to_owned()])).unwrap_or_default()
        };
        let earlier = signals(&record["variables"]);
        if text.trim().is_empty() || seal(&(&earlier, text)).len() > MAX_SIGNAL_BYTES {
            return Err(Error::invalid(format!(
                "a signal must have text, and all of a run's may take {MAX_SIGNAL_BYTES} bytes"
            )));
        }
        self.write("signal", |variables| {
            let now = signals(variables);
            let is_missing = !now.iter().skip(earlier.len()).any(|signal| signal == text);
            is_missing.then(|| json!({"message": seal(&[now, vec![text.to_owned()]].concat())}))
        })
        .await
    }

    /// Sends a message to its `wait_for_message` tool, now or when it next asks.
    ///
    /// If a sub-agent is the one that waits, it gets the message. What is not an object arrives as
    /// `{"message": ..}`.
    pub async fn send_message(&self, message: impl Into<Value>) -> Result<()> {
        let waits = self.waits().await?;
        match waits
            .iter()
            .filter(|wait| matches!(wait.kind(), WaitKind::Message { .. }))
            .collect::<Vec<_>>()
            .as_slice()
        {
            [only] => self.steered(self.api.send_message(&only.execution_id, message.into()).await),
            _ => self.steered(self.api.send_message(self.id()?, message.into()).await),
        }
    }

    /// The server writes a variable without a lock, so it is sent until it is found to have stayed.
    async fn write(&self, route: &str, missing: impl Fn(&Value) -> Option<Value>) -> Result<()> {
        let id = self.id()?;
        for _ in 0..MAX_WRITES {
            let record = self.api.workflow_record(id).await?;
            let Some(body) = missing(&record["variables"]) else { return Ok(()) };
            self.check_open(&record)?;
            self.api.post(&["agent", id, route], &body).done().await?;
            tokio::time::sleep(SETTLING_TIME).await;
        }
        Err(Error::new(ErrorKind::Server, format!("the server did not keep the {route}; send it again"))
            .of_run(id))
    }

    async fn lone_agents_record(&self) -> Result<Value> {
        let record = self.open_record().await?;
        if is_team(&record["workflowDefinition"]) {
            return Err(Error::invalid("a team takes no `signal` or `stop`; use `pause` or `cancel`"));
        }
        Ok(record)
    }

    async fn open_record(&self) -> Result<Value> {
        let record = self.api.workflow_record(self.id()?).await?;
        self.check_open(&record).map(|()| record)
    }

    fn check_open(&self, record: &Value) -> Result<()> {
        if record["status"] == "RUNNING" || record["status"] == "PAUSED" {
            Ok(())
        } else {
            Err(self.too_late())
        }
    }

    fn steered(&self, result: Result<()>) -> Result<()> {
        result.map_err(|error| if error.status() == Some(409) { self.too_late() } else { error })
    }

    fn too_late(&self) -> Error {
        let id = &self.execution_id;
        Error::new(ErrorKind::NotRunning, format!("run {id} is not running; see its `status`")).of_run(id)
    }
}
