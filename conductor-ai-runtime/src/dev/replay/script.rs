//! Finds the recorded step for each of today's, or says how today's differs.

use serde_json::{Value, json};

use super::diff::diff;
use super::file::{File, Step, WAIT};
use super::request::{self, HOOK, MESSAGES, Turn};
use super::wildcard::{ANY, aligned};
use crate::Wait;
use crate::host::Asked;
use crate::protocol::asked::{hash_of_change, remove};

const LEGEND: &str = "(- recorded, + today)";

/// A recording, and which of its steps have been played.
pub(super) struct Script<'a> {
    file: &'a File,
    is_played: Vec<bool>,
}

impl<'a> Script<'a> {
    pub fn new(file: &'a File) -> Self {
        Self { file, is_played: vec![false; file.steps.len()] }
    }

    /// Also gives the name of the model that replies.
    pub fn for_call(&mut self, asked: &Asked) -> Result<(&'a Step, String), String> {
        let (agent, name) = &asked.place;
        let model = |step: Option<&Step>| {
            let fallback = step.and_then(|step| asked.models.get(step.fallback?));
            fallback.or(asked.models.first()).cloned().unwrap_or_default()
        };
        let step = self.take(agent, name, |step| request_of(asked, &model(step)))?;
        self.check_hook(step, asked)?;
        Ok((step, model(Some(step))))
    }

    pub fn for_wait(&mut self, wait: &Wait) -> Result<&'a Step, String> {
        self.take(wait.agent(), WAIT, |_| request::of_wait(wait.kind()))
    }

    /// `end` is today's.
    pub fn finish(&self, end: Value) -> Result<(), String> {
        let (recorded, end) = (&self.file.end, aligned(end, &self.file.end));
        if let Some(left) = self.file.steps.iter().find(|step| !self.is_played(step.number)) {
            let shown = diff(&json!({"request": left.request}), &json!({"end": end}));
            return Err(format!(
                "the run has ended, and {} has not come {LEGEND}:\n{shown}",
                described(left)
            ));
        }
        if *recorded == end {
            return Ok(());
        }
        Err(format!("the run has ended otherwise {LEGEND}:\n{}", diff(recorded, &end)))
    }

    fn is_played(&self, number: usize) -> bool {
        self.is_played[number - 1]
    }

    /// Runs of one agent may go on side by side, so any step that is due may be the one. `today` gives the request.
    fn take(
        &mut self,
        agent: &str,
        name: &str,
        today: impl Fn(Option<&Step>) -> Value,
    ) -> Result<&'a Step, String> {
        let is_due = |step: &&Step| {
            let follows = step.after.is_none_or(|after| self.is_played(after));
            step.agent == agent && step.name == name && !self.is_played(step.number) && follows
        };
        let mut misses = Vec::new();
        for step in self.file.steps.iter().filter(is_due).collect::<Vec<_>>() {
            let (mut recorded, today) = (self.file.whole_request(step), today(Some(step)));
            remove(&mut recorded, &[HOOK]);
            let today = aligned(today, &recorded);
            if recorded == today {
                self.is_played[step.number - 1] = true;
                return Ok(step);
            }
            misses.push((step, recorded, today));
        }
        // Of equals, this is the earliest.
        let nearest = misses.iter().rev().max_by_key(|(_, recorded, today)| shared_messages(recorded, today));
        if let Some((step, recorded, today)) = nearest {
            return Err(format!("{} differs {LEGEND}:\n{}", described(step), diff(recorded, today)));
        }
        let is_its_latest = |step: &&Step| step.agent == agent && step.name == name;
        let latest = self.file.steps.iter().rfind(is_its_latest).filter(|_| name != WAIT);
        let known = latest.map_or_else(|| json!({}), |step| self.file.whole_request(step));
        let shown = diff(&known, &aligned(today(latest), &known));
        Err(format!("the recording has no further {} {LEGEND}:\n{shown}", kind_of(agent, name)))
    }

    /// The server has only a hash of what `on_model_start` made of a conversation.
    fn check_hook(&self, step: &Step, asked: &Asked) -> Result<(), String> {
        let (recorded, today) =
            (step.hash_of_change(), json!(hash_of_change(&asked.conversation, &asked.sent)));
        if asked.is_summary || aligned(today.clone(), recorded) == *recorded {
            return Ok(());
        }
        let given = &self.file.whole_request(step)[MESSAGES];
        // The hash is of what has been redacted since.
        if !recorded.is_null() && given.to_string().contains(ANY) {
            return Ok(());
        }
        let [given, sent] = [given.clone(), aligned(request::listed(&asked.sent), given)]
            .map(|messages| json!({MESSAGES: messages}));
        let now = match today {
            Value::Null => "Today it leaves them as they are.\n".to_owned(),
            _ => format!("Today it does this (- given, + sent):\n{}", diff(&given, &sent)),
        };
        let then =
            if recorded.is_null() { "did not change the messages" } else { "changed the messages otherwise" };
        let remedy =
            format!("If it adds what varies, such as the time, set `{HOOK}` in that step to \"{ANY}\".\n");
        Err(format!("{} differs: then, `{HOOK}` {then}. {now}{remedy}", described(step)))
    }
}

fn request_of(asked: &Asked, model: &str) -> Value {
    let Asked { settings, tools, conversation, .. } = asked;
    if asked.is_summary {
        request::of_summary(model)
    } else if settings.instructions.is_some() {
        request::of_question(model, conversation)
    } else {
        let (max_tokens, tuning) = (settings.max_tokens, &settings.tuning);
        request::of_turn(model, &Turn { max_tokens, tuning, tools, conversation, hash_of_change: None })
    }
}

fn shared_messages(recorded: &Value, today: &Value) -> usize {
    let [recorded, today] =
        [recorded, today].map(|request| request[MESSAGES].as_array().into_iter().flatten());
    recorded.zip(today).take_while(|(recorded, today)| recorded == today).count()
}

fn kind_of(agent: &str, name: &str) -> String {
    if name == WAIT { format!("wait of `{agent}`") } else { format!("request of `{agent}` at `{name}`") }
}

fn described(step: &Step) -> String {
    format!("step {}, the {},", step.number, kind_of(&step.agent, &step.name))
}
