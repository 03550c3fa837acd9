//! Tells a journal as it grows, with its live text, progress and waits, and keeps the position of the reader.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::SystemTime;

use super::flow_events::step_id;
use super::narrator::{Narrator, name_of};
use super::position::Position;
use super::waits::wait_at;
use crate::client::time_at;
use crate::engine::{Engine, Journal, Posted};
use crate::journal::{Bulletin, Entry, Fact, Id, Output, Task, Writing};
use crate::machine::Env;
use crate::{Event, TimedEvent};

pub(super) struct Teller {
    pub ready: VecDeque<TimedEvent>,
    engine: Engine,
    pub position: Position,
    has_positions: bool,
    /// By the steps of the open replies.
    drafts: BTreeMap<Id, Writing>,
    narrator: Narrator,
    waits: BTreeSet<Id>,
}

impl Teller {
    pub fn new(engine: Engine, position: Position, has_positions: bool) -> Self {
        let (ready, drafts, narrator, waits) = Default::default();
        Self { ready, engine, position, has_positions, drafts, narrator, waits }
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
        // Of a reply that was cut short, only what has been kept counts.
        let settled = |entry: &Entry| match entry.fact {
            Fact::Finished { step, .. } if is_late => Some(step),
            Fact::Shown { step, .. } => Some(step),
            _ => None,
        };
        let settled: BTreeSet<Id> = entries.iter().filter_map(settled).collect();
        bulletins.retain(|posted| !settled.contains(&posted.step));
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
        let is_new = journal.run.length >= self.position.told.0 && journal.run.halt.is_none();
        for Posted { step, bulletin, .. } in bulletins {
            match bulletin {
                Bulletin::Wrote { attempt, pieces } => {
                    self.drafts.entry(step).or_default().add(&attempt, &pieces)
                }
                Bulletin::Progress(number, text) if is_new => self.tell_progress(journal, step, number, text),
                Bulletin::Progress(..) | Bulletin::Queued(_) => {}
            }
        }
        let mut drafts = std::mem::take(&mut self.drafts);
        drafts.retain(|step, _| journal.run.steps.contains_key(step));
        for (step, Writing { written: [text, reasoning], is_another, .. }) in drafts.iter().filter(|_| is_new)
        {
            // A reader who goes on from a position hears the pieces from their beginning.
            let told = self.position.replies.get(step).copied().unwrap_or_default();
            if !is_another && (text.len() < told[0].len() || reasoning.len() < told[1].len()) {
                continue;
            }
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

    fn tell_progress(&mut self, journal: &Journal, step: Id, number: u64, text: String) {
        let call = journal.run.steps.get(&step).and_then(|open| match open.task {
            Task::Call(index) => {
                Some((open.agent, journal.run.agents.get(&open.agent)?.call(index)?.call.id.clone()))
            }
            Task::Step(_) => Some((open.agent, step_id(step))),
            _ => None,
        });
        if let Some((agent, call_id)) = call.filter(|_| self.position.progress.get(&step) < Some(&number)) {
            self.position.progress.insert(step, number);
            self.push(
                SystemTime::now(),
                Event::Progress { agent: name_of(&journal.run, agent), call_id, text },
            );
        }
    }

    /// Tells what the reader lacks of a reply's text and reasoning, as `whole` as they are by now.
    fn tell_text(&mut self, journal: &Journal, reply: Id, agent: Id, whole: [&str; 2], time: SystemTime) {
        let named = || (name_of(&journal.run, agent), format!("{}-{reply}", journal.row.unique()));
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
            Fact::Finished { step, .. } | Fact::AttemptFailed { step, .. } | Fact::Shown { step, .. } => {
                Some(*step)
            }
            Fact::Ended(_) => Some(entry.agent),
            _ => None,
        };
        over.and_then(|step| self.drafts.remove(&step));
        if is_new && let Some((reply, whole)) = over.zip(final_text(journal, entry)) {
            self.tell_text(journal, reply, entry.agent, whole.each_ref().map(|text| &**text), time);
        }
        let wait = match entry.fact {
            Fact::Finished { step, .. } => wait_at(&self.engine, journal, step),
            _ => None,
        };
        let env = Env { program: &journal.program, now: entry.time, seed: &journal.row.id };
        let told = self.narrator.tell(&mut journal.run, env, entry);
        let events = wait.map(|wait| Event::WaitEnded { wait }).into_iter().chain(told);
        if !is_new {
            return;
        }
        for (slot, event) in events.enumerate().skip(self.position.told.1) {
            self.position.told.1 = slot + 1;
            if self.has_positions || !matches!(event, Event::WaitEnded { .. }) {
                self.push(time, event);
            }
        }
        self.position.told = (index + 1, 0);
        if let Some(step) =
            over.filter(|_| !matches!(entry.fact, Fact::AttemptFailed { .. } | Fact::Shown { .. }))
        {
            self.position.replies.remove(&step);
            self.position.progress.remove(&step);
        }
    }
}

/// The text and the reasoning that the `entry` settles, if the reader is to have them. A failed attempt has none.
fn final_text(journal: &Journal, entry: &Entry) -> Option<[String; 2]> {
    let (run, env) = (&journal.run, journal.env());
    match &entry.fact {
        Fact::Finished { step, output: Output::Replied(made) } => {
            let reasoning = made.reply.reasoning.as_ref().map_or("", |reasoning| &reasoning.text);
            let screen = run.screen(Some(entry.agent), env);
            (run.steps.get(step)?.speaks() && run.is_live(entry.agent, env))
                .then(|| [&made.reply.text, reasoning].map(|text| screen.text(text)))
        }
        Fact::Shown { written, .. } => Some(written.clone()),
        Fact::Ended(None) => Some([run.answer_shown_whole(entry.agent, env)?, String::new()]),
        Fact::AttemptFailed { .. } | Fact::Finished { output: Output::TooLong, .. } => {
            Some(Default::default())
        }
        _ => None,
    }
}
