//! Reading a run's events.
//!
//! They come from the run's record, and not from the server's stream, which has no call ids, misses
//! server-side tools and deeper agents, and shows internal tasks. So none is lost or repeated,
//! whatever happens to the connection. Only live text comes from that stream, ahead of the record.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt, stream};

use super::live::Replies;
use super::pulse::{Pulse, patiently};
use super::{Event, RunHandle};
use crate::Result;
use crate::client::{Execution, TaskRecord, WorkflowStatus};
use crate::protocol::history::{
    answered, completed_calls, hosted_reply, is_agents_model_call, planned_calls, requested_calls, start_of,
};
use crate::protocol::live::call_id;
use crate::protocol::step::is_lone_call;

/// While one member writes, another may do things that send no event.
const LOOK_BESIDE_TEXT_AFTER: Duration = Duration::from_secs(5);

impl RunHandle {
    /// Its events from the beginning, through any outage of the server, up to [`Event::Ended`].
    ///
    /// For a run that has already ended, that is the only one, after the text of any hosted model.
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
        let (seen, replies, ready) = Default::default();
        let reader = Reader { handle: self.clone(), pulse, seen, replies, ready, looked_at: None };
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
    replies: Replies,
    looked_at: Option<Instant>,
}

impl Reader {
    async fn next(&mut self) -> Event {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return event;
            }
            if let Some(looked_at) = self.looked_at
                && let Some(piece) = self.pulse.next_of_any_kind().await
            {
                // What led to a call is told before its text, so a call that is new needs a look.
                let is_new = !self.replies.knows(&piece.call);
                self.ready.extend(self.replies.hear(piece));
                if !is_new && looked_at.elapsed() < LOOK_BESIDE_TEXT_AFTER {
                    continue;
                }
            }
            if let Err(error) = self.look().await {
                self.ready.push_back(Event::Ended(Err(error)));
            }
            self.looked_at = Some(Instant::now());
        }
    }

    async fn look(&mut self) -> Result<()> {
        let handle = self.handle.clone();
        let id = handle.id()?;
        let run = patiently(|| handle.api.execution(id)).await?;
        self.read(id, &run).await?;
        if run.status.has_ended() {
            if self.looked_at.is_none() {
                self.ready.retain(|event| matches!(event, Event::Text { .. } | Event::Reasoning { .. }));
            }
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
        // In format 1, a router's model call is a workflow of its own.
        let agent = run.agent_name.trim_end_matches("_router_wf");
        let mut model_call = None;
        for task in &run.tasks {
            if let Some(child) = task.sub_workflow_id.as_ref().filter(|child| !self.seen.contains(*child)) {
                let api = self.handle.api.clone();
                let execution = patiently(|| api.execution(child)).await?;
                Box::pin(self.read(child, &execution)).await?;
                self.seen.extend(execution.status.has_ended().then(|| child.clone()));
            }
            let key = call_id(id, &task.reference_task_name);
            if is_agents_model_call(task, &run.agent_name) {
                model_call = Some(task);
                self.read_model_call(key, task, agent);
            } else if (is_lone_call(&task.reference_task_name) || !task.status.is_open())
                && self.seen.insert(key)
            {
                self.ready.extend(tool_events(task, model_call, agent));
            }
        }
        let is_told =
            run.status == WorkflowStatus::Completed && start_of(run).is_some_and(|start| start.tells_answer);
        if let Some(answer) = run.output["result"].as_str().filter(|_| is_told) {
            self.ready.extend(self.replies.finish(id, agent, answer, ""));
        }
        Ok(())
    }

    fn read_model_call(&mut self, id: String, task: &TaskRecord, agent: &str) {
        if !self.seen.contains(&id) {
            self.ready.push_back(Event::ModelCall { agent: agent.to_owned() });
            self.ready.extend(self.replies.announce(&id, agent));
        }
        if !self.replies.has_finished(&id)
            && answered(task).is_some_and(|answered| answered.is_live)
            && let Some(reply) = hosted_reply(task)
        {
            let reasoning = reply.reasoning.unwrap_or_default().text;
            self.ready.extend(self.replies.finish(&id, agent, &reply.text, &reasoning));
        }
        self.seen.insert(id);
    }
}

/// `model_call` is the latest one up to `task`.
fn tool_events(task: &TaskRecord, model_call: Option<&TaskRecord>, agent: &str) -> Vec<Event> {
    let lone = model_call.filter(|_| is_lone_call(&task.reference_task_name));
    let hosted =
        lone.and_then(hosted_reply).into_iter().flat_map(|reply| reply.calls).map(|progress| progress.call);
    let lone = hosted.chain(lone.into_iter().flat_map(requested_calls));
    let started = lone.chain(planned_calls(task).filter_map(|planned| planned.call));
    let ended = completed_calls(task).map(|call| Event::ToolResult { agent: agent.to_owned(), call });
    started.map(|call| Event::ToolCall { agent: agent.to_owned(), call }).chain(ended).collect()
}
