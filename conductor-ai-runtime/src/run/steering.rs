//! Changing the course of a run from outside.

use serde_json::Value;

use super::RunHandle;
use super::handle::to_its_end;
use super::refusals::{MAX_SIGNAL_BYTES, check_mail, refusal};
use super::trace::RunSpan;
use crate::machine::Mail;
use crate::{Error, Result, deploy};

impl RunHandle {
    /// Holds it before its next step. Tasks that are running still finish.
    pub async fn pause(&self) -> Result<()> {
        self.send(Mail::Pause).await
    }

    /// Lets it go on. A run that is not paused is left as it is.
    pub async fn resume(&self) -> Result<()> {
        self.send(Mail::Resume).await
    }

    /// Ends it at once, with its sub-agents. Running tools are told through their context.
    pub async fn cancel(&self, reason: &str) -> Result<()> {
        self.send(Mail::Cancel(reason.to_owned())).await
    }

    /// Ends it once the current turn is over, unless that turn gives the answer.
    pub async fn stop(&self) -> Result<()> {
        self.send(Mail::Stop).await
    }

    /// Tells the model something, as a user's message, once the current turn is over.
    ///
    /// If that turn gives an answer, the model is asked again, unless it has no turn left. In a team it goes to the
    /// members that are speaking, and it does not reach an agent that is a tool.
    pub async fn signal(&self, text: &str) -> Result<()> {
        if text.trim().is_empty() || text.len() > MAX_SIGNAL_BYTES {
            return Err(Error::invalid(format!(
                "a signal must have text, of up to {MAX_SIGNAL_BYTES} bytes"
            )));
        }
        self.send(Mail::Signal(text.to_owned())).await
    }

    /// Sends a message to its `wait_for_message` tool or its flow, now or when it next asks.
    ///
    /// If a sub-agent is the one that waits, it gets the message. What is not an object arrives as
    /// `{"message": ..}`.
    pub async fn send_message(&self, message: impl Into<Value>) -> Result<()> {
        let message = message.into();
        check_mail(&message, "a message")?;
        self.send(Mail::Message(message)).await
    }

    /// Takes a run on from the step at which it failed, timed out or was cancelled. No finished call is repeated.
    ///
    /// It keeps its id. Follow it with the handle that this gives, which serves it if this one did.
    ///
    /// ```no_run
    /// # async fn example(runtime: conductor_ai_runtime::AgentRuntime, agent: conductor_ai::Agent, id: &str) -> conductor_ai_runtime::Result<()> {
    /// let handle = runtime.attach(&agent, id).await?.retry().await?;
    /// println!("{}", handle.result().await?.text());
    /// # Ok(()) }
    /// ```
    pub async fn retry(&self) -> Result<Self> {
        let handle = self.clone();
        to_its_end(async move { handle.go_on().await })
            .await
            .map_err(|error| error.of_run(&self.execution_id))
    }

    /// Deletes a run that has ended, with all that is stored of it and of its sub-agents.
    pub async fn delete(&self) -> Result<()> {
        match self.earlier().await? {
            Some(earlier) => Box::pin(earlier.delete()).await,
            None => self.engine.delete(&self.execution_id).await,
        }
    }

    async fn go_on(&self) -> Result<Self> {
        if let Some(earlier) = self.earlier().await? {
            return Ok(Self { hosting: Box::pin(earlier.retry()).await?, ..self.clone() });
        }
        let (engine, id) = (&self.engine, &self.execution_id);
        let served = match &self.agent {
            Some(agent) => Some(engine.prepare(agent).await?),
            None => None,
        };
        let row = engine.current_row(id).await?;
        if row.is_stateful && served.is_none() {
            return Err(deploy::stateful_elsewhere(&row.agent));
        }
        let span = RunSpan::resume(engine, id).await;
        let retried = engine.retry(id, served.as_ref()).await?;
        RunSpan::follow(span, retried.map(|()| self.clone()).map_err(|refused| refusal(id, &refused)))
    }

    pub(crate) async fn send(&self, mail: Mail) -> Result<()> {
        let id = &self.execution_id;
        match self.earlier().await? {
            Some(earlier) => Box::pin(earlier.send(mail)).await,
            None => self.engine.send(id, mail).await?.map_err(|refused| refusal(id, &refused)),
        }
    }
}
