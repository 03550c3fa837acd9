//! Reading a run's events.
//!
//! They come from the run's record, and not from the server's stream, which has no call ids, misses
//! server-side tools and deeper agents, and shows internal tasks. So none is lost or repeated,
//! whatever happens to the connection. Only live text comes from that stream, ahead of the record.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use conductor_ai::ToolCall;
use futures_util::{Stream, StreamExt, stream};

use super::live::Replies;
use super::pulse::Pulse;
use super::watch::{Listener, Watch};
use super::{Event, RunHandle};
use crate::Result;
use crate::client::{Execution, TaskRecord, TaskStatus, WorkflowStatus};
use crate::protocol::held::Held;
use crate::protocol::history::{
    answered, compacted, completed_calls, hosted_reply, is_agents_model_call, news_of, planned_calls,
    requested_calls, start_in, unreadable,
};
use crate::protocol::leg::agent_of;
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
        let watch = Watch::new(&self.api, &self.execution_id).patient();
        let (teller, waits) = Default::default();
        let reader = Reader { handle: self.clone(), pulse, watch, teller, waits, looked_at: None };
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
    watch: Watch,
    teller: Teller,
    /// The ids of those that have been reported.
    waits: HashSet<String>,
    looked_at: Option<Instant>,
}

/// Makes events of tasks.
#[derive(Default)]
struct Teller {
    ready: VecDeque<Event>,
    replies: Replies,
    /// By the id of each open execution.
    stories: HashMap<String, Story>,
}

/// What has been read of one execution.
#[derive(Default)]
struct Story {
    agent: String,
    tells_answer: bool,
    /// The references of the steps that have been reported as begun, and as ended.
    begun: HashSet<String>,
    ended: HashSet<String>,
    /// The calls in the latest reply.
    requested: Vec<ToolCall>,
    held: Held,
}

impl Reader {
    async fn next(&mut self) -> Event {
        loop {
            let Teller { ready, replies, .. } = &mut self.teller;
            if let Some(event) = ready.pop_front() {
                return event;
            }
            if let Some(looked_at) = self.looked_at
                && let Some(piece) = self.pulse.next_of_any_kind().await
            {
                // What led to a call is told before its text, so a call that is new needs a look.
                let is_new = !replies.knows(&piece.call);
                ready.extend(replies.hear(piece));
                if !is_new && looked_at.elapsed() < LOOK_BESIDE_TEXT_AFTER {
                    continue;
                }
            }
            if let Err(error) = self.look().await {
                self.teller.ready.push_back(Event::Ended(Err(error)));
            }
            self.looked_at = Some(Instant::now());
        }
    }

    async fn look(&mut self) -> Result<()> {
        let id = self.handle.id()?;
        self.watch.look(Some(&mut self.teller)).await.map_err(|error| error.of_run(id))?;
        self.pulse.note(&self.watch);
        let ready = &mut self.teller.ready;
        if self.watch.has_ended() {
            if self.watch.had_ended() {
                ready.retain(|event| matches!(event, Event::Text { .. } | Event::Reasoning { .. }));
            }
            ready.push_back(Event::Ended(self.handle.result().await));
        }
        let waits = self.watch.waits().into_iter();
        ready.extend(waits.filter(|wait| self.waits.insert(wait.task_id.clone())).map(Event::Waiting));
        Ok(())
    }
}

impl Listener for Teller {
    fn task(&mut self, execution: &str, workflow: &str, task: &TaskRecord) -> Result<()> {
        let story = self.stories.entry(execution.to_owned()).or_insert_with(|| Story {
            // In format 1, a router's model call is a workflow of its own.
            agent: agent_of(workflow).trim_end_matches("_router_wf").to_owned(),
            ..Story::default()
        });
        let (reference, agent) = (&task.reference_task_name, || story.agent.clone());
        let (id, is_model_call) =
            (call_id(execution, reference), is_agents_model_call(task, agent_of(workflow)));
        if story.begun.insert(reference.clone()) {
            if is_model_call {
                self.ready.push_back(Event::ModelCall { agent: agent() });
                self.ready.extend(self.replies.announce(&id, &story.agent));
            } else if is_lone_call(reference) {
                self.ready
                    .extend(story.requested.drain(..).map(|call| Event::ToolCall { agent: agent(), call }));
            }
        }
        // One that has failed may be followed by another attempt under the same reference.
        if task.status != TaskStatus::Completed || !story.ended.insert(reference.clone()) {
            return Ok(());
        }

        story.tells_answer |=
            story.ended.len() == 1 && start_in(task).is_some_and(|start| start.tells_answer);
        self.ready.extend(compacted(task).map(|done| Event::Compacted {
            agent: agent(),
            tokens_before: done.before,
            tokens_after: done.after,
            summary: done.summary,
        }));
        if is_model_call {
            story.requested = requested_calls(task).collect();
            if let Some(reply) = hosted_reply(task) {
                story.requested.extend(reply.calls.into_iter().map(|progress| progress.call));
                if answered(task).is_some_and(|answered| answered.is_live) {
                    let reasoning = reply.reasoning.unwrap_or_default().text;
                    self.ready.extend(self.replies.finish(&id, &story.agent, &reply.text, &reasoning));
                }
            }
        }
        let started = planned_calls(task).filter_map(|planned| planned.call);
        self.ready.extend(started.map(|call| Event::ToolCall { agent: agent(), call }));
        let news = news_of(task, &mut story.held).map_err(|error| unreadable(execution, &error))?;
        self.ready.extend(completed_calls(&news).map(|call| Event::ToolResult { agent: agent(), call }));
        Ok(())
    }

    fn ended(&mut self, execution: &str, end: &Execution) {
        let Some(story) = self.stories.remove(execution).filter(|story| story.tells_answer) else { return };
        if let Some(answer) =
            end.output["result"].as_str().filter(|_| end.status == WorkflowStatus::Completed)
        {
            self.ready.extend(self.replies.finish(execution, &story.agent, answer, ""));
        }
    }
}
