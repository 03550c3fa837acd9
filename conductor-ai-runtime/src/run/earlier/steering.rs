//! Changing the course of a run from outside.

use reqwest::Method;
use serde_json::{Value, json};

use super::waits::SETTLING_TIME;
use super::{EarlierRun, legs};
use crate::machine::Mail;
use crate::protocol::sealed::{seal, unseal};
use crate::protocol::stamp::{Stamp, is_team};
use crate::run::earlier::protocol::payload::variable;
use crate::run::refusals::{MAX_SIGNAL_BYTES, too_late};
use crate::{Error, ErrorKind, Result, WaitKind};

const MAX_WRITES: usize = 10;

/// What the leg that a run is in must be told too.
#[derive(Clone, Copy)]
enum Order<'a> {
    Pause,
    Stop,
    /// With the run's signals before it.
    Signal(&'a str, &'a [String]),
}

impl EarlierRun {
    pub async fn send(&self, mail: Mail) -> Result<()> {
        match mail {
            Mail::Pause => self.order(Order::Pause).await,
            Mail::Resume => self.resume().await,
            Mail::Cancel(reason) => self.steered(self.api.cancel(&self.execution_id, &reason).await),
            Mail::Stop => {
                self.lone_agents_record().await?;
                self.order(Order::Stop).await
            }
            Mail::Signal(text) => self.signal(&text).await,
            Mail::Message(message) => self.send_message(message).await,
            Mail::Answer(..) | Mail::Retry | Mail::Halt(_) | Mail::Skip(_) => Err(self.too_late()),
        }
    }

    async fn resume(&self) -> Result<()> {
        let (run, resume) =
            (self.execution_id.as_str(), |id| self.api.request(Method::PUT, &["agent", id, "resume"]));
        let leg = legs::current(&self.api, run).await?;
        if leg != run {
            let resumed = resume(&leg).done().await;
            resumed.or_else(|error| if error.status() == Some(409) { Ok(()) } else { Err(error) })?;
        }
        match resume(run).done().await {
            Err(error) if error.status() == Some(409) => self.open_record().await.map(drop),
            resumed => resumed,
        }
    }

    async fn signal(&self, text: &str) -> Result<()> {
        let record = self.lone_agents_record().await?;
        if Stamp::of(&record["workflowDefinition"]).format.is_none() {
            return Err(Error::invalid(
                "a signal cannot take effect as text in a workflow that another SDK has deployed",
            ));
        }
        let earlier = signals_in(&record["variables"][variable::SIGNALS]);
        if text.trim().is_empty() || seal(&(&earlier, text)).len() > MAX_SIGNAL_BYTES {
            return Err(Error::invalid(format!(
                "a signal must have text, and all of a run's may take {MAX_SIGNAL_BYTES} bytes"
            )));
        }
        self.order(Order::Signal(text, &earlier)).await
    }

    /// If a sub-agent is the one that waits, it gets the message.
    async fn send_message(&self, message: Value) -> Result<()> {
        let waits = self.waits().await?;
        let waits: Vec<_> =
            waits.iter().filter(|wait| matches!(wait.kind(), WaitKind::Message { .. })).collect();
        let run = if let [only] = waits[..] { &only.run } else { self.execution_id.as_str() };
        let mut refused_by = None;
        loop {
            let execution = legs::current(&self.api, run).await?;
            match self.api.send_message(&execution, message.clone()).await {
                Ok(id) if legs::has_kept(&self.api, &execution, id.trim()).await? => return Ok(()),
                Ok(_) => {}
                // A leg may have just ended. One that refuses twice is paused.
                Err(error)
                    if error.status() == Some(409)
                        && execution != run
                        && refused_by.as_ref() != Some(&execution) =>
                {
                    refused_by = Some(execution);
                }
                Err(error) => return self.steered(Err(error)),
            }
        }
    }

    /// Tells the run, and then the leg that it is in, until one has been told before it has handed over.
    async fn order(&self, order: Order<'_>) -> Result<()> {
        let run = self.execution_id.as_str();
        let mut told = run.to_owned();
        self.tell(run, order).await?;
        loop {
            let current = legs::current(&self.api, run).await?;
            if current == told || current == run {
                return Ok(());
            }
            match self.tell(&current, order).await {
                Err(error) if error.kind() != ErrorKind::NotRunning => return Err(error),
                _ => told = current,
            }
        }
    }

    async fn tell(&self, id: &str, order: Order<'_>) -> Result<()> {
        match order {
            Order::Pause => self.steered(self.api.request(Method::PUT, &["agent", id, "pause"]).done().await),
            Order::Stop => {
                let is_told = |record: &Value| {
                    record["variables"][variable::STOP] == true || record["input"]["carry"]["stop"] == true
                };
                self.write(id, "stop", |record| (!is_told(record)).then(|| json!({}))).await
            }
            Order::Signal(text, earlier) => {
                let missing = |record: &Value| {
                    let lists =
                        [&record["variables"][variable::SIGNALS], &record["input"]["carry"]["signals"]];
                    let [own, carried] = lists.map(signals_in);
                    let now = with_all_of(if own.len() < carried.len() { carried } else { own }, earlier);
                    let is_missing = !now.iter().skip(earlier.len()).any(|signal| signal == text);
                    is_missing.then(|| json!({"message": seal(&[now, vec![text.to_owned()]].concat())}))
                };
                self.write(id, "signal", missing).await
            }
        }
    }

    /// The server writes a variable without a lock, so it is sent until it is found to have stayed.
    async fn write(&self, id: &str, route: &str, missing: impl Fn(&Value) -> Option<Value>) -> Result<()> {
        for _ in 0..MAX_WRITES {
            let record = self.api.workflow_record(id).await?;
            let Some(mut body) = missing(&record) else { return Ok(()) };
            if let Some(Value::String(sealed)) = body.get_mut("message") {
                *sealed = self.api.storable(sealed).await.into_owned();
            }
            self.check_open(&record)?;
            self.api.post(&["agent", id, route], &body).done().await?;
            tokio::time::sleep(SETTLING_TIME).await;
            // A decision that began before the write puts the old variables back when it ends.
            self.api.let_decision_end(id).await;
        }
        Err(Error::new(ErrorKind::Server, format!("the server did not keep the {route}; send it again"))
            .of_run(&self.execution_id))
    }

    async fn lone_agents_record(&self) -> Result<Value> {
        let record = self.open_record().await?;
        if is_team(&record["workflowDefinition"]) {
            return Err(Error::invalid(
                "a team that an earlier release has deployed takes no `signal` or `stop`; use `pause` or `cancel`",
            ));
        }
        Ok(record)
    }

    async fn open_record(&self) -> Result<Value> {
        let record = self.api.workflow_record(self.execution_id.as_str()).await?;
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
        too_late(&self.execution_id)
    }
}

/// We keep a sealed list of all signals in the variable. Any other client puts one text there.
fn signals_in(variable: &Value) -> Vec<String> {
    let text = variable.as_str().filter(|text| !text.is_empty());
    text.map(|text| unseal(text).unwrap_or_else(|_| vec![text.to_owned()])).unwrap_or_default()
}

/// Adds those of `wanted` that the list lacks. Its order stays, since the run counts how many it has read.
fn with_all_of(mut list: Vec<String>, wanted: &[String]) -> Vec<String> {
    let mut unmatched = list.clone();
    for signal in wanted {
        match unmatched.iter().position(|other| other == signal) {
            Some(index) => drop(unmatched.swap_remove(index)),
            None => list.push(signal.clone()),
        }
    }
    list
}
