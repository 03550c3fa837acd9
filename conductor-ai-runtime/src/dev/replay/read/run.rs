//! Follows one agent's run through its tasks, and adds its steps.

use serde::Deserialize;
use serde_json::{Value, json};

use super::calls::{self, Call, Conversation};
use super::{Reader, add_credentials, check_format, refused};
use crate::client::{Execution, TaskRecord, TaskStatus, WorkflowStatus};
use crate::dev::replay::file::{DECIDED, Step, WAIT};
use crate::dev::replay::request;
use crate::earlier::{Adapter, Book, Earlier};
use crate::journal::ROOT;
use crate::protocol::asked::remove;
use crate::protocol::history::unreadable;
use crate::protocol::leg::{agent_of, goes_on};
use crate::protocol::meter::{ModelNames, server_models};
use crate::protocol::note::Note;
use crate::protocol::payload::{ANSWER_ID, output};
use crate::protocol::sealed::unseal;
use crate::protocol::step::{self, MODEL_TASK};
use crate::protocol::waits::{DECISIONS, IS_EDITED};
use crate::{Result, Wait};

const MESSAGES_TASK: &str = "PULL_WORKFLOW_MESSAGES";

/// What is known of a run so far. It is the same through all its legs.
#[derive(Default)]
struct Run {
    agent: String,
    models: ModelNames,
    is_random: bool,
    book: Book,
    conversation: Conversation,
    signals: usize,
    /// The number of its latest call to a model.
    latest_call: Option<usize>,
    /// That of its latest turn, with the whole request.
    latest_turn: Option<(usize, Value)>,
    has_failed_call: bool,
    /// If that was the server's: the step that it is if the turn turns out to have been too long.
    refused_call: Option<Call>,
}

/// What a turn's context counts.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    is_too_long: bool,
    signals: usize,
    loaded: Vec<String>,
}

impl Reader<'_> {
    pub(super) async fn add_run(&mut self, execution: &Execution, record: &Value) -> Result<()> {
        check_format(execution)?;
        let metadata = &record["workflowDefinition"]["metadata"];
        add_credentials(metadata, &mut self.credentials);
        let mut run = Run {
            agent: agent_of(&execution.agent_name).to_owned(),
            models: server_models(self.api, execution).await?,
            is_random: metadata["agentDef"]["strategy"] == "random",
            book: Book::of(&execution.agent_name),
            conversation: Conversation::of(&metadata["agentDef"]),
            ..Run::default()
        };
        self.add_execution(&mut run, execution).await?;
        if run.has_failed_call {
            return Err(refused(&format!(
                "a model of `{}` has failed; record a run in which each replies",
                run.agent
            )));
        }
        Ok(())
    }

    async fn add_execution(&mut self, run: &mut Run, execution: &Execution) -> Result<()> {
        let (tasks, mut adapter) = (self.tasks_of(execution).await?, Adapter::new(ROOT, &run.agent));
        for (index, task) in tasks.iter().enumerate() {
            let later = &tasks[index + 1..];
            // It was done afresh.
            if later.iter().any(|later| later.reference_task_name == task.reference_task_name) {
                continue;
            }
            if let Some(id) = &task.sub_workflow_id {
                let below = self.api.execution(id).await?;
                let was_cancelled = below.status == WorkflowStatus::Terminated
                    && execution.status == WorkflowStatus::Completed
                    && !Earlier::read(self.api, &below).await?.has_failed();
                if was_cancelled || below.status == WorkflowStatus::TimedOut {
                    return Err(refused(&format!(
                        "the run of `{}` in it was cancelled, or timed out",
                        below.agent_name
                    )));
                }
                if goes_on(task, &execution.agent_name) {
                    Box::pin(self.add_execution(run, &below)).await?;
                } else {
                    Box::pin(self.add_run(&below, &self.api.workflow_record(id).await?)).await?;
                }
            } else if task.task_type == MESSAGES_TASK && run.latest_call.is_none() {
                return Err(refused(&format!("the plan of `{}` has waited for a message", run.agent)));
            } else if task.status == TaskStatus::Completed {
                let added = self.add_task(run, task, later, &mut adapter);
                added.map_err(|error| unreadable(&execution.id, &error))?;
            } else if ["HUMAN", MESSAGES_TASK].contains(&&*task.task_type) {
                return Err(refused(&format!("a wait of `{}` has had no answer in time", run.agent)));
            } else if task.task_type == MODEL_TASK {
                run.has_failed_call = true;
                run.refused_call = calls::read(task, &[], &run.conversation, &run.models).ok();
            } else {
                run.has_failed_call |= task.output_data.get(output::MODEL_ERROR).is_some();
            }
        }
        Ok(())
    }

    /// With the inputs that a recording needs.
    async fn tasks_of(&self, execution: &Execution) -> Result<Vec<TaskRecord>> {
        let mut tasks = self.api.whole_tasks(execution).await?;
        for task in &mut tasks {
            if (calls::is_call(task) || task.task_type == "HUMAN")
                && let Some(moved) = self.api.moved_input(task).await?
            {
                task.input_data = moved;
            }
        }
        Ok(tasks)
    }

    /// `later` are the tasks after it.
    fn add_task(
        &mut self,
        run: &mut Run,
        task: &TaskRecord,
        later: &[TaskRecord],
        adapter: &mut Adapter,
    ) -> serde_json::Result<()> {
        let conversation = &mut run.conversation;
        adapter.end(task, &run.models, &mut run.book)?;
        run.book.entries.drain(..).for_each(|entry| conversation.run.apply(&entry));
        if let Some(tools) = Note::Tools.read(task).filter(|_| Note::Opening.sealed(task).is_some()) {
            conversation.tools = tools?;
        }
        conversation.note_hook(task)?;
        if calls::is_call(task) {
            let call = calls::read(task, later, conversation, &run.models)?;
            self.add_call(run, call);
        } else if task.task_type == "HUMAN" {
            self.add_wait(task)?;
        } else if task.task_type == MESSAGES_TASK {
            let messages = task.output_data["messages"].as_array().into_iter().flatten();
            if let Some(step) = self.latest_call(run) {
                step.inbox.extend(messages.map(|message| message["payload"].clone()));
            }
        } else if run.is_random && step::Step::Pick.is(&task.reference_task_name) {
            let choice: Value = unseal(task.output_data["selectedCase"].as_str().unwrap_or_default())?;
            let (request, reply) = (request::of_pick(), json!({"selected": choice["next"]}));
            self.add(Step {
                agent: run.agent.clone(),
                name: WAIT.to_owned(),
                request,
                reply,
                ..Step::default()
            });
        }
        self.add_news(run, task)
    }

    fn add_call(&mut self, run: &mut Run, Call { mut step, is_turn }: Call) {
        let whole = is_turn.then(|| step.request.clone());
        if let Some((number, earlier)) = run.latest_turn.as_ref().filter(|_| is_turn) {
            step.go_on_from(*number, earlier);
        }
        run.has_failed_call = step.reply["end"]["kind"] == "failed";
        let number = self.add(step);
        (run.latest_call, run.refused_call) = (Some(number), None);
        run.latest_turn = whole.map(|whole| (number, whole)).or(run.latest_turn.take());
    }

    fn add_wait(&mut self, task: &TaskRecord) -> serde_json::Result<()> {
        let Some(wait) = Wait::of(self.api, "", "", task) else { return Ok(()) };
        let mut reply = task.output_data.clone();
        if let Some(sealed) = task.output_data[DECISIONS].as_str() {
            reply[DECIDED] = unseal(sealed)?;
        }
        remove(&mut reply, &[ANSWER_ID, DECISIONS, IS_EDITED]);
        let (agent, request) = (wait.agent().to_owned(), request::of_wait(wait.kind()));
        self.add(Step { agent, name: WAIT.to_owned(), request, reply, ..Step::default() });
        Ok(())
    }

    /// If `task` has ended a turn. Its signals are the last of its news.
    fn add_news(&mut self, run: &mut Run, task: &TaskRecord) -> serde_json::Result<()> {
        if let Some(counts) = Note::News.sealed(task).and(Note::Context.read::<Counts>(task)).transpose()? {
            if let Some(call) = run.refused_call.take_if(|_| counts.is_too_long) {
                self.add_call(run, call);
            }
            let said = run.conversation.entries();
            let signals = &said[said.len().saturating_sub(counts.signals.saturating_sub(run.signals))..];
            let signals: Vec<Value> = signals.iter().map(|entry| json!(entry.message.text())).collect();
            if let Some(step) = self.latest_call(run) {
                step.signals.extend(signals);
            }
            (run.signals, run.conversation.loaded) = (counts.signals, counts.loaded);
        }
        Ok(())
    }

    /// Gives its number.
    fn add(&mut self, step: Step) -> usize {
        let number = self.steps.len() + 1;
        self.steps.push(Step { number, ..step });
        number
    }

    fn latest_call(&mut self, run: &Run) -> Option<&mut Step> {
        self.steps.get_mut(run.latest_call? - 1)
    }
}
