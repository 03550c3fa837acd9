//! Turns the entries of a journal into events. Each entry gives every reader the same ones, so a position can count them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::position::Position;
use super::waits::wait_at;
use crate::client::time_at;
use crate::embedded::{Engine, Journal, Posted};
use crate::journal::{Awaited, Bulletin, Entry, Fact, Failure, Id, ModelUse, Output, Retry, Task};
use crate::{Event, TimedEvent};

pub(super) struct Teller {
    pub ready: VecDeque<TimedEvent>,
    engine: Arc<Engine>,
    position: Position,
    has_positions: bool,
    /// By its step, what each open reply has written so far: its attempt, its text and its reasoning.
    drafts: BTreeMap<Id, (String, [String; 2])>,
    /// The agent and the index of the calls in open turns that have been told of, and of those whose results have.
    calls: BTreeSet<(Id, usize)>,
    results: BTreeSet<(Id, usize)>,
    waits: BTreeSet<Id>,
}

fn name_of(journal: &Journal, agent: Id) -> String {
    journal.run.agents.get(&agent).map(|agent| agent.name().to_owned()).unwrap_or_default()
}

impl Teller {
    pub fn new(engine: Arc<Engine>, position: Position, has_positions: bool) -> Self {
        let (ready, drafts, calls, results, waits) = Default::default();
        Self { ready, engine, position, has_positions, drafts, calls, results, waits }
    }

    pub fn push(&mut self, time: SystemTime, event: Event) {
        let position = if self.has_positions { self.position.to_text() } else { String::new() };
        self.ready.push_back(TimedEvent { time, position, event });
    }

    /// Applies the `entries` to the `journal`. One who `is_late` is not given the bulletins of steps that they finish.
    pub fn tell(
        &mut self,
        journal: &mut Journal,
        entries: &[Entry],
        mut bulletins: Vec<Posted>,
        is_late: bool,
    ) {
        if is_late {
            let finished =
                |entry: &Entry| if let Fact::Finished { step, .. } = entry.fact { Some(step) } else { None };
            let finished: BTreeSet<Id> = entries.iter().filter_map(finished).collect();
            bulletins.retain(|posted| !finished.contains(&posted.step));
        }
        let mut bulletins = bulletins.into_iter().peekable();
        for entry in entries.iter().map(Some).chain([None]) {
            let length = journal.run.length;
            self.hear(journal, std::iter::from_fn(|| bulletins.next_if(|posted| posted.after <= length)));
            if let Some(entry) = entry {
                self.tell_entry(journal, entry);
            }
        }
        // A wait is told only while it is open, and so also to a reader who goes on from after it.
        for (step, open) in journal.run.waits() {
            if self.waits.insert(step)
                && let Some(wait) = wait_at(&self.engine, journal, step)
            {
                self.push(time_at(open.since), Event::Waiting(wait));
            }
        }
    }

    fn hear(&mut self, journal: &Journal, bulletins: impl Iterator<Item = Posted>) {
        let is_new = journal.run.length >= self.position.told.0;
        for Posted { step, bulletin, .. } in bulletins {
            match bulletin {
                Bulletin::Wrote { attempt, pieces } => self.add_to_draft(step, attempt, pieces),
                Bulletin::Progress(number, text) if is_new => self.tell_progress(journal, step, number, text),
                Bulletin::Progress(..) | Bulletin::Queued(_) => {}
            }
        }
        let mut drafts = std::mem::take(&mut self.drafts);
        drafts.retain(|step, _| journal.run.steps.contains_key(step));
        for (step, (_, [text, reasoning])) in drafts.iter().filter(|_| is_new) {
            self.tell_text(
                journal,
                *step,
                journal.run.steps[step].agent,
                [text, reasoning],
                SystemTime::now(),
            );
        }
        self.drafts = drafts;
    }

    fn add_to_draft(&mut self, step: Id, attempt: String, pieces: [(usize, String); 2]) {
        let draft = self.drafts.entry(step).or_default();
        if draft.0 != attempt {
            *draft = (attempt, Default::default());
        }
        for (written, (offset, content)) in draft.1.iter_mut().zip(pieces) {
            // After a piece that was lost, the rest comes with the whole reply.
            if written.is_char_boundary(offset) {
                written.replace_range(offset.., &content);
            }
        }
    }

    fn tell_progress(&mut self, journal: &Journal, step: Id, number: u64, text: String) {
        let call = journal.run.steps.get(&step).and_then(|open| match open.task {
            Task::Call(index) => {
                Some((open.agent, journal.run.agents.get(&open.agent)?.call(index)?.call.id.clone()))
            }
            _ => None,
        });
        if let Some((agent, call_id)) = call.filter(|_| self.position.progress.get(&step) < Some(&number)) {
            self.position.progress.insert(step, number);
            self.push(SystemTime::now(), Event::Progress { agent: name_of(journal, agent), call_id, text });
        }
    }

    /// Tells what the reader lacks of a reply's text and reasoning, as `whole` as they are by now.
    fn tell_text(&mut self, journal: &Journal, reply: Id, agent: Id, whole: [&str; 2], time: SystemTime) {
        let named = || (name_of(journal, agent), format!("{}-{reply}", journal.row.id));
        let told = self.position.replies.get(&reply).copied().unwrap_or_default();
        if told.iter().zip(whole).any(|(told, whole)| !told.begins(whole)) {
            self.position.replies.remove(&reply);
            let (agent, reply_id) = named();
            self.push(time, Event::Discard { agent, reply_id });
        }
        for part in [1, 0] {
            let told = self.position.replies.get(&reply).copied().unwrap_or_default()[part];
            let text = whole[part].get(told.len()..).unwrap_or_default().to_owned();
            if !text.is_empty() {
                self.position.replies.entry(reply).or_default()[part] = told.and(&text);
                let (agent, reply_id) = named();
                self.push(
                    time,
                    if part == 0 {
                        Event::Text { agent, reply_id, text }
                    } else {
                        Event::Reasoning { agent, reply_id, text }
                    },
                );
            }
        }
    }

    fn tell_entry(&mut self, journal: &mut Journal, entry: &Entry) {
        let (index, time) = (journal.run.length, time_at(entry.time));
        let is_new = index >= self.position.told.0;
        let over = match &entry.fact {
            Fact::Finished { step, .. } | Fact::AttemptFailed { step, .. } => Some(*step),
            Fact::Ended(_) => Some(entry.agent),
            _ => None,
        };
        over.and_then(|step| self.drafts.remove(&step));
        if is_new && let Some((reply, whole)) = over.zip(final_text(journal, entry)) {
            self.tell_text(journal, reply, entry.agent, whole, time);
        }
        let mut events = self.events_before(journal, entry);
        let concerned = calls_in(journal, entry);
        journal.run.apply(entry);
        events.extend(self.events_of_calls(journal, entry.agent, concerned));
        if !is_new {
            return;
        }
        for (slot, event) in events.into_iter().enumerate().skip(self.position.told.1) {
            self.position.told.1 = slot + 1;
            if self.has_positions || !matches!(event, Event::WaitEnded { .. }) {
                self.push(time, event);
            }
        }
        self.position.told = (index + 1, 0);
        if let Some(step) = over.filter(|_| !matches!(entry.fact, Fact::AttemptFailed { .. })) {
            self.position.replies.remove(&step);
            self.position.progress.remove(&step);
        }
    }

    /// Those that need the run as it was before the `entry`.
    fn events_before(&mut self, journal: &Journal, entry: &Entry) -> Vec<Event> {
        let agent = name_of(journal, entry.agent);
        match &entry.fact {
            Fact::Began(Task::Model(_)) => vec![Event::ModelCall { agent }],
            Fact::Finished { step, .. } => wait_at(&self.engine, journal, *step)
                .map(|wait| Event::WaitEnded { wait })
                .into_iter()
                .collect(),
            Fact::AttemptFailed { failure, .. } => match &**failure {
                Failure {
                    model_error: Some(error),
                    spent: Some((model, _)),
                    retry: Some(Retry { pause, model: Some(next), .. }),
                    ..
                } => {
                    let (model, error, next_model) = (model.clone(), error.clone(), next.clone());
                    vec![Event::Retrying {
                        agent,
                        model,
                        error,
                        next_model,
                        pause: Duration::from_millis(*pause),
                    }]
                }
                _ => Vec::new(),
            },
            Fact::Compacted(done) => {
                let (tokens_before, tokens_after) = (done.tokens_before, done.tokens_after);
                vec![Event::Compacted { agent, tokens_before, tokens_after, summary: done.summary.clone() }]
            }
            // The calls that have not run have their results told last.
            Fact::TurnEnded { .. } => {
                let results = journal.run.final_results(entry.agent, journal.env()).into_iter();
                let untold = results.filter(|(index, _)| !self.results.contains(&(entry.agent, *index)));
                let events =
                    untold.map(|(_, call)| Event::ToolResult { agent: agent.clone(), call }).collect();
                for told in [&mut self.calls, &mut self.results] {
                    told.retain(|(owner, _)| *owner != entry.agent);
                }
                events
            }
            _ => Vec::new(),
        }
    }

    fn events_of_calls(&mut self, journal: &Journal, agent: Id, concerned: Vec<usize>) -> Vec<Event> {
        let mut events = Vec::new();
        for index in concerned {
            let call = journal.run.agents.get(&agent).and_then(|agent| agent.call(index));
            if let Some(call) = call.filter(|call| call.has_begun())
                && self.calls.insert((agent, index))
            {
                events.push(Event::ToolCall { agent: name_of(journal, agent), call: call.call.clone() });
            }
            if self.calls.contains(&(agent, index))
                && let Some(call) = journal.run.final_result(agent, index, journal.env())
                && self.results.insert((agent, index))
            {
                events.push(Event::ToolResult { agent: name_of(journal, agent), call });
            }
        }
        events
    }
}

/// The text and the reasoning that the `entry` settles, if the reader is to have them. A failed attempt has none.
fn final_text<'a>(journal: &'a Journal, entry: &'a Entry) -> Option<[&'a str; 2]> {
    let (run, env) = (&journal.run, journal.env());
    match &entry.fact {
        Fact::Finished { step, output: Output::Replied(made) } => {
            let speaks = matches!(run.steps.get(step)?.task, Task::Model(ModelUse::Reply | ModelUse::SumUp));
            let reasoning = made.reply.reasoning.as_ref().map_or("", |reasoning| &reasoning.text);
            (speaks && run.is_live(entry.agent, env)).then_some([&made.reply.text, reasoning])
        }
        Fact::Ended(None) if run.shows_answer_whole(entry.agent, env) => {
            Some([run.agents.get(&entry.agent)?.text(), ""])
        }
        Fact::AttemptFailed { .. } | Fact::Finished { output: Output::TooLong, .. } => Some(["", ""]),
        _ => None,
    }
}

/// The calls of its agent that the `entry` may start or end.
fn calls_in(journal: &Journal, entry: &Entry) -> Vec<usize> {
    let of_task = |task: &Task| match task {
        Task::Call(call) | Task::Wait(Awaited::Question(call) | Awaited::Message(call)) => vec![*call],
        Task::CheckResults(calls) => calls.clone(),
        _ => Vec::new(),
    };
    match &entry.fact {
        Fact::Began(task) => of_task(task),
        Fact::Finished { step, .. } => {
            journal.run.steps.get(step).map(|step| of_task(&step.task)).unwrap_or_default()
        }
        Fact::Opened(opening) => opening.call.into_iter().collect(),
        Fact::CallSettled { call, .. } | Fact::MessagesTaken { call, .. } => vec![*call],
        _ => Vec::new(),
    }
}
