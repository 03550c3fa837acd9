//! A run's events.
//!
//! They are read from the run's record, and not from the server's stream, which has no call ids,
//! misses server-side tools and deeper agents, and shows internal tasks. So none is lost or repeated,
//! whatever happens to the connection.

use std::collections::{HashSet, VecDeque};

use conductor_ai::{CompletedCall, ToolCall};
use futures_util::{Stream, StreamExt, stream};

use super::pulse::{Pulse, patiently};
use super::{RunHandle, Wait};
use crate::client::{Execution, TaskRecord};
use crate::protocol::history::{
    MODEL_TASK, completed_calls, is_agents_model_call, planned_calls, requested_calls,
};
use crate::protocol::step::is_lone_call;
use crate::{Result, RunResult};

/// Something that has happened in a run, or in one of its sub-agents.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// An agent is asking its model.
    #[non_exhaustive]
    ModelCall {
        /// The agent's name.
        agent: String,
    },
    /// A tool has been set running, with these arguments.
    #[non_exhaustive]
    ToolCall {
        /// The name of the agent that calls it.
        agent: String,
        /// The call.
        call: ToolCall,
    },
    /// A call has its result. This comes once all calls of the turn have theirs.
    #[non_exhaustive]
    ToolResult {
        /// The name of the agent that called it.
        agent: String,
        /// The call, and the result as the model sees it.
        call: CompletedCall,
    },
    /// The run needs a person or a message.
    Waiting(Wait),
    /// Always the last event, with what [`RunHandle::result`] gives.
    Ended(Result<RunResult>),
}

impl RunHandle {
    /// Its events from the beginning, through any outage of the server, up to [`Event::Ended`].
    ///
    /// For a run that has already ended, that is the only one.
    ///
    /// ```no_run
    /// use conductor_ai_runtime::Event;
    /// use futures_util::StreamExt;
    ///
    /// # async fn example(handle: conductor_ai_runtime::RunHandle) {
    /// let mut events = handle.events();
    /// while let Some(event) = events.next().await {
    ///     if let Event::ToolCall { agent, call, .. } = event {
    ///         println!("{agent} calls {}", call.name);
    ///     }
    /// }
    /// # }
    /// ```
    pub fn events(&self) -> impl Stream<Item = Event> + Send + Unpin + use<> {
        let pulse = Pulse::new(&self.api, &self.execution_id);
        let reader =
            Reader { handle: self.clone(), pulse, seen: HashSet::new(), ready: VecDeque::new(), looks: 0 };
        let next = async |reader: Option<Reader>| {
            let mut reader = reader?;
            let event = reader.next().await;
            let is_last = matches!(event, Event::Ended(_));
            Some((event, (!is_last).then_some(reader)))
        };
        stream::unfold(Some(reader), next).fuse().boxed()
    }
}

struct Reader {
    handle: RunHandle,
    pulse: Pulse,
    /// The steps, waits and ended sub-agents that have been reported.
    seen: HashSet<String>,
    ready: VecDeque<Event>,
    looks: u64,
}

impl Reader {
    async fn next(&mut self) -> Event {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return event;
            }
            if self.looks > 0 {
                self.pulse.next_of_any_kind().await;
            }
            if let Err(error) = self.look().await {
                self.ready.push_back(Event::Ended(Err(error)));
            }
            self.looks += 1;
        }
    }

    async fn look(&mut self) -> Result<()> {
        let handle = self.handle.clone();
        let id = handle.id()?;
        let run = patiently(|| handle.api.execution(id)).await?;
        if !run.status.has_ended() || self.looks > 0 {
            self.read(id, &run).await?;
        }
        if run.status.has_ended() {
            self.ready.push_back(Event::Ended(handle.result().await));
            return Ok(());
        }
        let waits = patiently(|| handle.waits()).await?;
        // The steps that led to a wait may be newer than the record that was read.
        if waits.iter().any(|wait| !self.seen.contains(&wait.task_id)) {
            self.read(id, &patiently(|| handle.api.execution(id)).await?).await?;
        }
        self.ready.extend(
            waits.into_iter().filter(|wait| self.seen.insert(wait.task_id.clone())).map(Event::Waiting),
        );
        Ok(())
    }

    async fn read(&mut self, id: &str, run: &Execution) -> Result<()> {
        let mut model_call = None;
        for task in &run.tasks {
            if task.task_type == MODEL_TASK {
                model_call = Some(task);
            }
            if let Some(child) = task.sub_workflow_id.as_ref().filter(|child| !self.seen.contains(*child)) {
                let api = self.handle.api.clone();
                let execution = patiently(|| api.execution(child)).await?;
                Box::pin(self.read(child, &execution)).await?;
                self.seen.extend(execution.status.has_ended().then(|| child.clone()));
            }
            let key = format!("{id}/{}", task.reference_task_name);
            let tells_at_once = task.task_type == MODEL_TASK || is_lone_call(&task.reference_task_name);
            if (tells_at_once || !task.status.is_open()) && self.seen.insert(key) {
                self.ready.extend(events_of(task, model_call, &run.agent_name));
            }
        }
        Ok(())
    }
}

/// `model_call` is the latest one up to `task`.
fn events_of(task: &TaskRecord, model_call: Option<&TaskRecord>, agent: &str) -> Vec<Event> {
    // In format 1, a router's model call is a workflow of its own.
    let agent = || agent.trim_end_matches("_router_wf").to_owned();
    if is_agents_model_call(task) {
        return vec![Event::ModelCall { agent: agent() }];
    }
    let lone =
        model_call.filter(|_| is_lone_call(&task.reference_task_name)).into_iter().flat_map(requested_calls);
    let started = lone.chain(planned_calls(task).filter_map(|planned| planned.call));
    let ended = completed_calls(task).map(|call| Event::ToolResult { agent: agent(), call });
    started.map(|call| Event::ToolCall { agent: agent(), call }).chain(ended).collect()
}
