//! What a run waits for, and answering it.

use std::fmt;
use std::time::Duration;

use conductor_ai::ToolCall;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::decision::{Ballot, Decision, PendingCall};
#[cfg(feature = "embedded")]
use super::mailing::EmbeddedWait;
use crate::client::{Api, TaskRecord, TaskStatus, TaskUpdate};
#[cfg(feature = "embedded")]
use crate::journal::Answer;
use crate::protocol::leg::agent_of;
use crate::protocol::payload::ANSWER_ID;
use crate::protocol::sealed::{from_inert, unseal};
use crate::protocol::waits::{Awaited, answer_with};
use crate::versioned::versioned;
use crate::{Error, ErrorKind, Result, random_id};

/// An answer that comes just as the wait opens can be overwritten within this time.
pub(super) const SETTLING_TIME: Duration = Duration::from_millis(150);
const MAX_SENDS: usize = 20;
const MAX_LOOKS: usize = 200;

/// One thing that a run, or one of its sub-agents, waits for.
///
/// An answer goes to this very wait. If it is over, the answer is an error and goes nowhere. One that was
/// deserialised only describes; [`RunHandle::wait`](crate::RunHandle::wait) gives one that can be answered.
///
/// ```no_run
/// # use conductor_ai_runtime::{Result, RunHandle, WaitKind};
/// # async fn example(handle: RunHandle) -> Result<()> {
/// while let Some(wait) = handle.next_wait().await? {
///     match wait.kind() {
///         WaitKind::Approval { calls, .. } if calls.iter().all(|call| call.name == "refund") => wait.approve("").await?,
///         _ => wait.reject("Nobody is here to decide.").await?,
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Wait {
    /// One that was deserialised has none.
    api: Option<Api>,
    /// In place of that.
    #[cfg(feature = "embedded")]
    embedded: Option<EmbeddedWait>,
    /// That of the agent that waits, and the execution in which it does.
    pub(super) run: String,
    execution_id: String,
    pub(super) task_id: String,
    agent: String,
    kind: WaitKind,
    ballot: Ballot,
}

/// What a [`Wait`] is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitKind {
    /// Tool calls need approval. None of the turn's calls runs until the wait is answered.
    #[non_exhaustive]
    Approval {
        /// The calls, with the arguments that they will run with.
        calls: Vec<ToolCall>,
        /// What guardrails have against them.
        concerns: Vec<String>,
        /// Those of the calls that need a decision, and why.
        pending: Vec<PendingCall>,
    },
    /// A guardrail wants a person to pass, replace or refuse a prompt or an answer.
    #[non_exhaustive]
    Review {
        /// The guardrail's name.
        guardrail: String,
        /// What it has against the content.
        reason: String,
        /// The prompt or answer.
        content: String,
    },
    /// The model has put a question to a person.
    #[non_exhaustive]
    Question {
        /// What it asks.
        question: String,
        /// The call of the human tool, with any further arguments.
        call: ToolCall,
    },
    /// The model waits for a message.
    #[non_exhaustive]
    Message {
        /// The name of the tool that it called.
        tool: String,
    },
    /// A person is to pick a team's next speaker.
    #[non_exhaustive]
    Selection {
        /// The names to pick from.
        agents: Vec<String>,
        /// What has been said so far.
        transcript: String,
    },
    /// A step of a workflow that this SDK did not deploy.
    #[non_exhaustive]
    Other {
        /// The step's input.
        input: Value,
    },
}

impl Wait {
    /// `None` unless `task` is of a kind that waits. `run` is the id of its execution, unless that is a leg.
    pub(crate) fn of(api: &Api, run: &str, execution_id: &str, task: &TaskRecord) -> Option<Self> {
        let mut ballot = Ballot::default();
        let kind = kind_of(task, &mut ballot)?;
        Some(Self {
            api: Some(api.clone()),
            #[cfg(feature = "embedded")]
            embedded: None,
            run: run.to_owned(),
            execution_id: execution_id.to_owned(),
            task_id: task.task_id.clone(),
            agent: agent_of(&task.workflow_type).to_owned(),
            kind,
            ballot,
        })
    }

    #[cfg(feature = "embedded")]
    pub(super) fn embedded(
        place: EmbeddedWait,
        run: &str,
        id: String,
        agent: &str,
        kind: WaitKind,
        ballot: Ballot,
    ) -> Self {
        let (run, execution_id, agent) = (run.to_owned(), run.to_owned(), agent.to_owned());
        Self { api: None, embedded: Some(place), run, execution_id, task_id: id, agent, kind, ballot }
    }

    /// `None` unless it is a wait of the embedded engine.
    #[cfg(feature = "embedded")]
    pub(crate) async fn answer_embedded(&self, answer: Answer) -> Option<Result<()>> {
        let was_open = Box::pin(self.embedded.as_ref()?.answer(&self.run, answer)).await;
        Some(was_open.and_then(|was_open| if was_open { Ok(()) } else { Err(self.over()) }))
    }

    /// Tells it from the run's other waits, past and future, in any process.
    pub fn id(&self) -> &str {
        &self.task_id
    }

    /// The name of the agent that waits, which may be a member or a tool of the run's.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// What it is for.
    pub fn kind(&self) -> &WaitKind {
        &self.kind
    }

    /// Says yes. After an approval or a question the model is given the comment; after a review it
    /// stays in the run's record.
    pub async fn approve(&self, comment: &str) -> Result<()> {
        self.say(true, comment).await
    }

    /// Says no. After an approval or a review the run ends; after a question the model is told.
    pub async fn reject(&self, reason: &str) -> Result<()> {
        self.say(false, reason).await
    }

    /// Answers an approval call by call, by their ids, and the run goes on.
    ///
    /// Each of its `pending` calls needs a decision. Its other calls may have one, and run if they have none.
    /// A call that is left out or unknown is an error, after which the wait is still open.
    ///
    /// ```no_run
    /// use conductor_ai_runtime::Decision;
    /// use serde_json::json;
    ///
    /// # async fn example(wait: conductor_ai_runtime::Wait) -> conductor_ai_runtime::Result<()> {
    /// wait.decide([
    ///     ("call_1", Decision::approve()),
    ///     ("call_2", Decision::deny("Not that file.")),
    ///     ("call_3", Decision::approve_with(json!({"cents": 500}))),
    /// ])
    /// .await
    /// # }
    /// ```
    pub fn decide<Id: AsRef<str>>(
        &self,
        decisions: impl IntoIterator<Item = (Id, Decision)>,
    ) -> impl Future<Output = Result<()>> + Send {
        let given = decisions.into_iter().map(|(id, decision)| (id.as_ref().to_owned(), decision)).collect();
        async move {
            let refused = |problem| Error::invalid(problem).of_run(&self.run);
            self.check_answerable()?;
            let WaitKind::Approval { calls, .. } = &self.kind else {
                return Err(refused(format!("{self} is no approval, so it has no calls to `decide`")));
            };
            let decisions = self
                .ballot
                .fill(calls, given)
                .map_err(|problem| refused(format!("{self} is still open: {problem}")))?;
            #[cfg(feature = "embedded")]
            if let Some(answered) = self.answer_embedded(decided(&decisions)).await {
                return answered;
            }
            let mut answer = answer_with(self.api()?, &decisions).await;
            answer.insert("approved".to_owned(), true.into());
            self.answer(answer.into()).await
        }
    }

    /// Gives the answer to a question, a message, a speaker's name, or the text that replaces the content of a review.
    pub async fn respond(&self, response: impl Into<Value>) -> Result<()> {
        let response = response.into();
        let answer = match (&self.kind, response.clone()) {
            (WaitKind::Approval { .. }, _) => {
                return Err(Error::invalid("an approval takes `approve`, `reject` or `decide`"));
            }
            (WaitKind::Review { .. }, Value::String(text)) => {
                json!({"approved": false, "edited_output": text})
            }
            (WaitKind::Review { .. }, _) => {
                return Err(Error::invalid("a review takes the text that replaces its content"));
            }
            (WaitKind::Message { .. }, message) => message,
            (WaitKind::Selection { agents, .. }, name) => {
                match agents.iter().find(|agent| name.as_str().map(str::trim) == Some(agent)) {
                    Some(agent) => json!({"selected": agent}),
                    None => {
                        return Err(Error::invalid(format!(
                            "the next speaker must be one of {}",
                            agents.join(", ")
                        )));
                    }
                }
            }
            (WaitKind::Other { .. }, object @ Value::Object(_)) => object,
            (_, response) => json!({"response": response}),
        };
        #[cfg(feature = "embedded")]
        if let Some(answered) = self.answer_embedded(Answer::Responded(self.tidied(response))).await {
            return answered;
        }
        if matches!(self.kind, WaitKind::Message { .. }) {
            self.deliver(answer).await
        } else {
            self.answer(answer).await
        }
    }

    /// A speaker's name loses its stray spaces.
    #[cfg(feature = "embedded")]
    fn tidied(&self, response: Value) -> Value {
        match (&self.kind, response.as_str()) {
            (WaitKind::Selection { .. }, Some(name)) => name.trim().into(),
            _ => response,
        }
    }

    async fn say(&self, approved: bool, reason: &str) -> Result<()> {
        if matches!(self.kind, WaitKind::Message { .. } | WaitKind::Selection { .. }) {
            return Err(Error::invalid(format!("{self} takes `respond`")));
        }
        #[cfg(feature = "embedded")]
        if let Some(answered) = self
            .answer_embedded(if approved { Answer::Approved } else { Answer::Rejected }(reason.to_owned()))
            .await
        {
            return answered;
        }
        self.answer(json!({"approved": approved, "reason": reason})).await
    }

    /// Returns once the tool has taken a message, so that this wait is not found a second time.
    async fn deliver(&self, message: Value) -> Result<()> {
        let api = self.api()?;
        if !api.task(&self.task_id).await?.status.is_open() {
            return Err(self.over());
        }
        api.send_message(&self.execution_id, message).await?;
        for _ in 0..MAX_LOOKS {
            tokio::time::sleep(SETTLING_TIME).await;
            if !api.task(&self.task_id).await.is_ok_and(|task| task.status.is_open()) {
                break;
            }
        }
        Ok(())
    }

    fn check_answerable(&self) -> Result<()> {
        #[cfg(feature = "embedded")]
        if self.embedded.is_some() {
            return Ok(());
        }
        self.api().map(drop)
    }

    fn api(&self) -> Result<&Api> {
        let problem =
            "a wait that was deserialised cannot be answered; get it from its run's handle, with `wait(id)`";
        self.api.as_ref().ok_or_else(|| Error::invalid(problem).of_run(&self.run))
    }

    fn over(&self) -> Error {
        Error::new(
            ErrorKind::NothingWaiting,
            format!("{self} is over: it has been answered, or the run has ended"),
        )
        .of_run(&self.run)
    }

    /// The server's `respond` answers whichever wait is open by then, so the task is completed by its id.
    pub(crate) async fn answer(&self, answer: Value) -> Result<()> {
        let api = self.api()?;
        let mut output_data: Map<String, Value> = answer.as_object().cloned().unwrap_or_default();
        let answer_id = random_id();
        output_data.insert(ANSWER_ID.to_owned(), answer_id.clone().into());
        let update = TaskUpdate {
            workflow_instance_id: self.execution_id.clone(),
            task_id: self.task_id.clone(),
            status: TaskStatus::Completed,
            output_data,
            ..TaskUpdate::default()
        };
        let mut failure = Error::new(ErrorKind::Server, "the server did not keep the answer; send it again");
        for _ in 0..MAX_SENDS {
            let task = api.task(&self.task_id).await?;
            if task.output_data[ANSWER_ID] == *answer_id && !task.status.is_open() {
                return Ok(());
            }
            if !task.status.is_open() {
                return Err(self.over());
            }
            match api.update_task(&update).await {
                Err(error) if error.is_retryable() => failure = error,
                sent => sent?,
            }
            tokio::time::sleep(SETTLING_TIME).await;
        }
        Err(failure)
    }
}

#[cfg(feature = "embedded")]
pub(crate) fn decided(decisions: &[crate::protocol::waits::CallDecision]) -> Answer {
    Answer::Decided {
        denials: decisions
            .iter()
            .filter_map(|decision| Some((decision.index, decision.denial.clone()?)))
            .collect(),
        arguments: decisions
            .iter()
            .filter_map(|decision| Some((decision.index, decision.arguments.clone()?)))
            .collect(),
    }
}

/// That of an approval also fills the `ballot` in.
fn kind_of(task: &TaskRecord, ballot: &mut Ballot) -> Option<WaitKind> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    if task.task_type == "PULL_WORKFLOW_MESSAGES" && task.input_data["blocking"] != false {
        return Some(WaitKind::Message { tool: text(&task.input_data["_agent_tool_name"]) });
    }
    if task.task_type != "HUMAN" {
        return None;
    }
    Some(match task.input_data["wait"].as_str().and_then(|sealed| unseal(sealed).ok()) {
        Some(Awaited::Approval { calls, reasons, room }) => {
            let pending;
            (*ballot, pending) = Ballot::of(&calls, room);
            WaitKind::Approval {
                calls: calls.into_iter().map(|shown| shown.call).collect(),
                concerns: reasons,
                pending,
            }
        }
        Some(Awaited::Review { guardrail, reason, content }) => {
            WaitKind::Review { guardrail, reason, content }
        }
        Some(Awaited::Question { call }) => {
            WaitKind::Question { question: text(&call.arguments["question"]), call }
        }
        Some(Awaited::Selection { agents, transcript }) => {
            let transcript =
                transcript.unwrap_or_else(|| from_inert(&text(&task.input_data["conversation"])));
            WaitKind::Selection { agents, transcript }
        }
        None => WaitKind::Other { input: task.input_data.clone() },
    })
}

impl fmt::Display for Wait {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            WaitKind::Approval { calls, .. } => {
                let names: Vec<&str> = calls.iter().map(|call| call.name.as_str()).collect();
                write!(formatter, "the wait for approval of `{}`", names.join("`, `"))
            }
            WaitKind::Review { guardrail, .. } => write!(formatter, "the wait for a review by `{guardrail}`"),
            WaitKind::Question { call, .. } => write!(formatter, "the wait for an answer to `{}`", call.name),
            WaitKind::Message { tool } => write!(formatter, "the wait for a message to `{tool}`"),
            WaitKind::Selection { .. } => formatter.write_str("the wait for the next speaker"),
            WaitKind::Other { .. } => formatter.write_str("the wait for a person"),
        }
    }
}

impl fmt::Debug for Wait {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Wait")
            .field("execution_id", &self.run)
            .field("kind", &self.kind)
            .finish_non_exhaustive()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Wait")]
pub(super) struct WaitForm {
    #[serde(skip)]
    api: Option<Api>,
    #[cfg(feature = "embedded")]
    #[serde(skip)]
    embedded: Option<EmbeddedWait>,
    #[serde(rename = "execution_id")]
    run: String,
    #[serde(skip)]
    execution_id: String,
    #[serde(rename = "id")]
    task_id: String,
    agent: String,
    #[serde(flatten)]
    kind: WaitKind,
    #[serde(skip)]
    ballot: Ballot,
}

versioned!(Wait, "WaitForm");
