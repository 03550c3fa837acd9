//! Tells a run on Conductor as its tasks are shown, with its live text, progress and waits, and keeps the position of the reader.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::SystemTime;

use super::live::Replies;
use super::position::Position;
use super::progress::Progresses;
use super::record::{Adapter, Book};
use super::watch::{Listener, Shown};
use crate::client::{Api, Execution, TaskRecord, TaskStatus, WorkflowStatus, time_at};
use crate::journal::ROOT;
use crate::machine::{Env, Run};
use crate::run::earlier::protocol::history::{
    answered, hosted_reply, is_agents_model_call, retries, start_in, unreadable,
};
use crate::run::earlier::protocol::leg::agent_of;
use crate::run::earlier::protocol::live::{Heard, Retrying, Sent, call_id};
use crate::run::earlier::protocol::meter::ModelNames;
use crate::run::earlier::protocol::step::is_call;
use crate::run::narrator::Narrator;
use crate::{Event, Result, TimedEvent, Wait};

/// Among the events of one task, that of its beginning has this number, and those of its end follow.
const BEGINNING: usize = 0;

pub(super) struct Teller {
    pub ready: VecDeque<TimedEvent>,
    api: Api,
    /// Only a stream whose events have times and positions has one.
    position: Option<Position>,
    replies: Replies,
    progresses: Progresses,
    nonce: Option<String>,
    /// What has come with a nonce before the run's own was known.
    early: Vec<Sent>,
    /// By the id of each open execution.
    stories: HashMap<String, Story>,
    /// The path and the beginning of each wait, by its id, until it has been told.
    waits: HashMap<String, Option<(Vec<usize>, SystemTime)>>,
}

/// What has been read of one execution, as a run of its own.
struct Story {
    agent: String,
    tells_answer: bool,
    /// The references of the steps that have been reported as begun, and as ended.
    begun: HashSet<String>,
    ended: HashSet<String>,
    adapter: Adapter,
    book: Book,
    run: Run,
    narrator: Narrator,
}

impl Teller {
    pub fn new(api: &Api, position: Option<Position>) -> Self {
        let replies = position.as_ref().map(|position| Replies::after(&position.replies)).unwrap_or_default();
        let progresses =
            position.as_ref().map(|position| Progresses::after(&position.progress)).unwrap_or_default();
        let (ready, nonce, early, stories, waits) = Default::default();
        Self { ready, api: api.clone(), position, replies, progresses, nonce, early, stories, waits }
    }

    /// Takes in a piece of live text, a retry or a call's progress, and says whether its call is new.
    pub fn hear(&mut self, sent: Sent) -> bool {
        if self.nonce.is_none() && sent.nonce.is_some() {
            self.early.push(sent);
            return true;
        }
        match sent.heard {
            _ if sent.nonce != self.nonce => false,
            Heard::Piece(piece) => {
                let is_new = !self.replies.knows(&piece.call);
                let events = self.replies.hear(piece);
                self.push_all(SystemTime::now(), events);
                is_new
            }
            Heard::Progress(progress) => {
                let call = progress.call.clone();
                let is_new = self.progresses.hear(progress);
                self.tell_progress(&call);
                is_new
            }
            Heard::Retrying(Retrying { call, agent, retry }) => {
                let is_new = self.progresses.hear_retries(&call, &agent, vec![retry]);
                self.tell_progress(&call);
                is_new
            }
        }
    }

    fn tell_progress(&mut self, call: &str) {
        while let Some((number, event)) = self.progresses.next(call) {
            if let Some(position) = &mut self.position {
                position.progress.insert(call.to_owned(), number);
            }
            self.push(SystemTime::now(), event);
        }
    }

    /// Tells of those among the `open` waits that are new.
    pub fn tell_waits(&mut self, open: Vec<Wait>) {
        for wait in open {
            if let Some((path, time)) = self.waits.get_mut(wait.id()).and_then(Option::take) {
                self.tell(&path, BEGINNING, time, Event::Waiting(wait));
            }
        }
    }

    pub fn push(&mut self, time: SystemTime, event: Event) {
        if let Some(Position { replies, .. }) = &mut self.position {
            match &event {
                Event::Text { reply_id, text, .. } | Event::Reasoning { reply_id, text, .. } => {
                    let told = &mut replies.entry(reply_id.clone()).or_default()
                        [usize::from(matches!(event, Event::Reasoning { .. }))];
                    *told = told.and(text);
                }
                Event::Discard { reply_id, .. } => drop(replies.remove(reply_id)),
                _ => {}
            }
        }
        let position = self.position.as_ref().map(Position::to_text).unwrap_or_default();
        self.ready.push_back(TimedEvent { time, position, event });
    }

    fn push_all(&mut self, time: SystemTime, events: Vec<Event>) {
        for event in events {
            self.push(time, event);
        }
    }

    /// Unless an earlier stream has told it.
    fn tell(&mut self, path: &[usize], slot: usize, time: SystemTime, event: Event) {
        if self.position.as_mut().is_none_or(|position| position.advance(path, slot)) {
            self.push(time, event);
        }
    }

    /// Tells what the pieces of a hosted model's reply have left out.
    fn finish_reply(&mut self, shown: &Shown<'_>, id: &str, agent: &str) {
        let is_live = answered(shown.task).is_some_and(|answered| answered.is_live);
        if let Some(reply) = hosted_reply(shown.task).filter(|_| is_live) {
            let rest = self.replies.finish(id, agent, &reply.text, &reply.reasoning.unwrap_or_default().text);
            if self.wants(shown.path) {
                self.push_all(time_at(shown.task.end_time), rest);
            }
        }
    }

    /// A task that has failed or was cancelled stays open, since a retry of the run may revive it.
    fn close(&mut self, Shown { task, path, .. }: &Shown<'_>, reply_id: &str) {
        let Some(position) = &mut self.position else { return };
        if task.task_type == "DO_WHILE"
            || matches!(task.status, TaskStatus::Completed | TaskStatus::CompletedWithErrors)
        {
            position.close(path);
            position.progress.remove(reply_id);
            position.replies.retain(|id, _| id != reply_id && Some(id) != task.sub_workflow_id.as_ref());
        }
    }
}

impl Story {
    fn of(workflow: &str) -> Self {
        // In format 1, a router's model call is a workflow of its own.
        let agent = agent_of(workflow).trim_end_matches("_router_wf").to_owned();
        let (adapter, book) = (Adapter::new(ROOT, agent_of(workflow)), Book::of(&agent));
        let (tells_answer, begun, ended, run, narrator) = Default::default();
        Self { agent, tells_answer, begun, ended, adapter, book, run, narrator }
    }

    /// The event of a task that is shown for the first time.
    fn beginning(&mut self, task: &TaskRecord) -> Option<Event> {
        self.adapter.begin(task, &mut self.book);
        self.new_events().pop()
    }

    /// The events of a task that has ended, the first time that it is shown so.
    fn ending(&mut self, task: &TaskRecord) -> serde_json::Result<Vec<Event>> {
        self.tells_answer |= self.ended.len() == 1 && start_in(task).is_some_and(|start| start.tells_answer);
        // No event names the server's model.
        self.adapter.end(task, &ModelNames::new(), &mut self.book)?;
        Ok(self.new_events())
    }

    fn new_events(&mut self) -> Vec<Event> {
        let entries = self.book.entries.drain(..);
        entries.flat_map(|entry| self.narrator.tell(&mut self.run, Env::unknown(), &entry)).collect()
    }
}

impl Listener for Teller {
    fn needs_times(&self) -> bool {
        self.position.is_some()
    }

    fn wants(&mut self, path: &[usize]) -> bool {
        self.position.as_mut().is_none_or(|position| position.is_open(path))
    }

    fn task(&mut self, shown: &Shown<'_>) -> Result<()> {
        let Shown { run, execution, workflow, path, task } = *shown;
        if let Some(start) = (path == [0]).then(|| start_in(task)).flatten() {
            self.nonce = start.origin.and_then(|origin| origin.nonce);
            for sent in std::mem::take(&mut self.early) {
                self.hear(sent);
            }
        }
        let mut story = self.stories.remove(execution).unwrap_or_else(|| Story::of(workflow));
        let (reference, began) = (&task.reference_task_name, time_at(task.scheduled_time));
        let (reply_id, is_model_call) =
            (call_id(execution, reference), is_agents_model_call(task, agent_of(workflow)));
        if story.begun.insert(reference.clone())
            && let Some(event) = story.beginning(task)
        {
            self.tell(path, BEGINNING, began, event);
            if is_model_call {
                let heard = self.replies.announce(&reply_id, &story.agent);
                self.push_all(SystemTime::now(), heard);
            }
        }
        let retries = retries(task);
        if is_call(reference) || is_model_call || !retries.is_empty() {
            if self.wants(path) {
                self.progresses.hear_retries(&reply_id, &story.agent, retries);
            }
            self.progresses.begin(&reply_id);
            self.tell_progress(&reply_id);
            if task.status == TaskStatus::Completed || (task.status.is_final() && is_call(reference)) {
                self.progresses.end(&reply_id);
            }
        }
        let wait = super::waits::wait_of(&self.api, run, execution, task);
        if wait.is_some() {
            self.waits.entry(task.task_id.clone()).or_insert_with(|| Some((path.to_vec(), began)));
        }
        // One that has failed may be followed by another attempt under the same reference.
        let has_ended = matches!(task.status, TaskStatus::Completed | TaskStatus::CompletedWithErrors)
            || (task.status.is_final() && is_call(reference));
        if has_ended && story.ended.insert(reference.clone()) {
            let over = wait.filter(|_| self.position.is_some()).map(|wait| Event::WaitEnded { wait });
            let events = story.ending(task).map_err(|error| unreadable(execution, &error))?;
            for (index, event) in over.into_iter().chain(events).enumerate() {
                self.tell(path, BEGINNING + 1 + index, time_at(task.end_time), event);
            }
            if is_model_call {
                self.finish_reply(shown, &reply_id, &story.agent);
            }
        }
        self.close(shown, &reply_id);
        self.stories.insert(execution.to_owned(), story);
        Ok(())
    }

    fn ended(&mut self, execution: &str, end: &Execution) {
        let Some(story) = self.stories.remove(execution).filter(|story| story.tells_answer) else { return };
        if let Some(answer) =
            end.output["result"].as_str().filter(|_| end.status == WorkflowStatus::Completed)
        {
            let rest = self.replies.finish(execution, &story.agent, answer, "");
            self.push_all(end.end_time.map_or_else(SystemTime::now, time_at), rest);
        }
    }
}
