//! Runs today's agent, and answers for its models and its people from a recording.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Mutex;

use conductor_ai::__runtime::{agent_spec, for_replay};
use conductor_ai::{Agent, Plan};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::file::{DECIDED, File, Input, Step, TOO_LONG, end_of};
use super::script::Script;
use crate::dev::failure;
use crate::dev::files::run_input;
use crate::host::{Asked, Said};
use crate::journal::Answer;
use crate::protocol::model_call::Answered;
use crate::protocol::waits::CallDecision;
use crate::run::decided;
use crate::{AgentRuntime, Config, Error, Result, RunHandle, RunInput, RunResult, lock, random_id};

type Calls = mpsc::UnboundedReceiver<(Asked, oneshot::Sender<Said>)>;

struct Player<'a> {
    script: Mutex<Script<'a>>,
    run: &'a RunHandle,
}

pub(super) async fn replay(file: &File, agent: &Agent, config: Config) -> Result<RunResult> {
    if agent.name() != file.agent {
        let (recorded, given) = (&file.agent, agent.name());
        return Err(Error::invalid(format!(
            "the recording is of `{recorded}`, and not of `{given}`; give that agent"
        )));
    }
    let (stand_in, mut calls) = mpsc::unbounded_channel();
    let runtime = AgentRuntime::with_kit(apart(agent, config)?, |kit| kit.stand_in = Some(stand_in))?;
    let run = runtime.start(&for_replay(agent), input_of(file)?).await?;
    let player = Player { script: Mutex::new(Script::new(file)), run: &run };
    let mut unanswered = None;
    let ended = tokio::select! {
        Err(error) = player.answer_calls(&mut calls, &mut unanswered) => Err(error),
        end = player.answer_waits() => end,
    };
    if ended.is_err() {
        drop(run.cancel("its replay has failed").await);
    }
    drop((calls, unanswered));
    runtime.shutdown().await;
    ended.map_err(|error| error.of_run(run.execution_id()))
}

/// Keeps a replay that breaks off from workers that would send its model calls to a provider.
fn apart(agent: &Agent, config: Config) -> Result<Config> {
    if let Some(external) = agent_spec(agent).tree().into_iter().find(|agent| agent.external) {
        let name = &external.name;
        return Err(Error::invalid(format!(
            "a replay cannot answer for the external agent `{name}`; give its definition"
        )));
    }
    match agent_spec(agent).jobs().iter().find(|job| !job.is_local()) {
        None => Ok(config.domain(format!("replay_{}", &random_id()[..10]))),
        // No other process serves a stateful run.
        Some(_) if config.domain.is_some() || agent_spec(agent).is_stateful() => Ok(config),
        Some(job) => Err(Error::invalid(format!(
            "a replay with the external task `{}` needs a `Config::domain` that only its worker shares",
            job.task
        ))),
    }
}

fn input_of(file: &File) -> Result<RunInput> {
    let Input { prompt, session_id, state, history, media, plan } = read(&file.input, "the input")?;
    let input = run_input(prompt, session_id, &state, history);
    let plan = plan.map(|plan| read::<Plan>(&plan, "the plan")).transpose()?;
    Ok(plan.into_iter().fold(media.into_iter().fold(input, RunInput::media), RunInput::plan))
}

fn read<T: DeserializeOwned>(value: &Value, what: &str) -> Result<T> {
    T::deserialize(value).map_err(|error| {
        Error::invalid(format!("{what} in the recording cannot be read: {error}; mend it, or redact less"))
    })
}

fn read_reply<T: DeserializeOwned>(step: &Step, part: &Value) -> Result<T> {
    read(part, &format!("the reply of step {}", step.number))
}

fn differs(how: &str) -> Error {
    failure(format!(
        "the replay has left the recording: {how}If that is as you intend, record the run again."
    ))
}

impl Player<'_> {
    /// Leaves the call that it fails at `unanswered`.
    async fn answer_calls(
        &self,
        calls: &mut Calls,
        unanswered: &mut Option<oneshot::Sender<Said>>,
    ) -> Result<Infallible> {
        // A step that is begun again gets the same reply.
        let mut answered = HashMap::new();
        while let Some((asked, answer)) = calls.recv().await {
            *unanswered = Some(answer);
            let task = asked.step;
            if let std::collections::hash_map::Entry::Vacant(new) = answered.entry(task) {
                let (step, model) = lock(&self.script).for_call(&asked).map_err(|how| differs(&how))?;
                self.send_news(step).await?;
                new.insert((step, model));
            }
            let (step, model) = answered[&task].clone();
            let said = said(step, model)?;
            if let Some(answer) = unanswered.take() {
                drop(answer.send(said));
            }
        }
        std::future::pending().await
    }

    /// Before the reply, so that it is there when the turn ends.
    async fn send_news(&self, step: &Step) -> Result<()> {
        for signal in &step.signals {
            self.run.signal(&read::<String>(signal, "a signal")?).await?;
        }
        for message in &step.inbox {
            self.run.send_message(message.clone()).await?;
        }
        Ok(())
    }

    /// Until the run ends.
    async fn answer_waits(&self) -> Result<RunResult> {
        while let Some(wait) = self.run.next_wait().await? {
            let step = lock(&self.script).for_wait(&wait).map_err(|how| differs(&how))?;
            wait.answer(typed_answer(step)?).await?;
        }
        let result = self.run.result().await;
        let Some(end) = end_of(&result) else { return result };
        let reason = result.as_ref().err().map(|error| format!("Today's {error}\n")).unwrap_or_default();
        lock(&self.script).finish(end).map_err(|how| differs(&(how + &reason)))?;
        result.or_else(|error| error.progress().cloned().ok_or(error))
    }
}

fn typed_answer(step: &Step) -> Result<Answer> {
    let (reply, reason) = (&step.reply, step.reply["reason"].as_str().unwrap_or_default().to_owned());
    let response = ["edited_output", "selected", "response"].into_iter().find_map(|key| reply.get(key));
    Ok(match (reply.get(DECIDED), response) {
        (Some(decisions), _) => decided(&read_reply::<Vec<CallDecision>>(step, decisions)?),
        (_, Some(response)) => Answer::Responded(response.clone()),
        _ if reply["approved"] == true => Answer::Approved(reason),
        _ => Answer::Rejected(reason),
    })
}

fn said(step: &Step, model: String) -> Result<Said> {
    if step.reply[TOO_LONG] == true {
        return Ok(Said::TooLong);
    }
    let answered = Answered {
        model,
        position: 0,
        usage: step.usage.unwrap_or_default(),
        estimate: None,
        is_live: false,
    };
    Ok(Said::Reply(read_reply(step, &step.reply)?, answered))
}
