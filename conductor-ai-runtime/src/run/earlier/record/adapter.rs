//! Turns the tasks of one execution into facts about its agent.

use std::collections::{BTreeMap, HashMap, HashSet};

use conductor_ai::{Message, ModelReply, TokenUsage, ToolCall, ToolResult};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::replies::{model_use, reply_of, reply_on_its_way};
use crate::client::{TaskRecord, TaskStatus};
use crate::journal::{
    Changes, Compaction, Entry, Fact, Failure, Id, Imported, Millis, Opening, Output, ResultCheck, Said,
    Task, Verdict,
};
use crate::protocol::record::completed_calls;
use crate::run::earlier::protocol::held::Held;
use crate::run::earlier::protocol::history::{compacted, server_model_of};
use crate::run::earlier::protocol::meter::{ModelNames, wasted_by};
use crate::run::earlier::protocol::note::Note;
use crate::run::earlier::protocol::outputs::{apply_changes, changes_of, result_of};
use crate::run::earlier::protocol::record::{Entry as Line, Planned};
use crate::run::earlier::protocol::step::{self, MODEL_TASK};

/// The journal that adapters write.
#[derive(Default)]
pub(crate) struct Book {
    /// A reader may take them out.
    pub entries: Vec<Entry>,
    length: usize,
}

/// It is shown the beginning and the end of each task once, in the order of the tasks.
pub(crate) struct Adapter {
    agent: Id,
    name: String,
    /// The open calls to models, by the references of their tasks.
    model_calls: HashMap<String, Id>,
    /// The reply of the open turn.
    reply: ModelReply,
    /// The calls of that turn that have a task, by its reference.
    running: HashMap<String, Running>,
    held: Held,
    /// The references of the scripts and switches that have been read.
    read: HashSet<String>,
}

struct Running {
    index: usize,
    step: Id,
    /// These two are as in [`Planned`].
    kind: String,
    is_final: bool,
}

/// What the context of any kind of agent has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Place {
    session: Option<String>,
    state: Map<String, Value>,
    /// The number of the next turn, from 1.
    turn: u32,
}

/// Adds facts about one agent at one time.
struct Pen<'a> {
    book: &'a mut Book,
    agent: Id,
    time: Millis,
}

impl Book {
    pub fn add(&mut self, agent: Id, time: Millis, fact: Fact) -> Id {
        self.entries.push(Entry { time, agent, fact });
        self.length += 1;
        self.length - 1
    }

    /// Begins with the agent of this `name`.
    pub fn of(name: &str) -> Self {
        let mut book = Self::default();
        book.add(0, 0, Fact::Opened(Box::new(Opening { name: name.to_owned(), ..Opening::default() })));
        book
    }
}

impl Pen<'_> {
    fn add(&mut self, fact: Fact) -> Id {
        self.book.add(self.agent, self.time, fact)
    }

    fn import(&mut self, imported: Imported) {
        self.add(Fact::Imported(Box::new(imported)));
    }

    fn fail(&mut self, step: Id, message: &str, spent: (String, TokenUsage)) {
        let failure = Failure { message: message.to_owned(), spent: Some(spent), ..Failure::default() };
        self.add(Fact::AttemptFailed { step, failure: Box::new(failure) });
    }
}

/// 0 in a record without times.
fn time_begun(task: &TaskRecord) -> Millis {
    if task.start_time == 0 { task.scheduled_time } else { task.start_time }
}

impl Adapter {
    /// `name` is the one that the agent's tasks are named after.
    pub fn new(agent: Id, name: &str) -> Self {
        let (model_calls, reply, running, held, read) = Default::default();
        Self { agent, name: name.to_owned(), model_calls, reply, running, held, read }
    }

    pub fn begin(&mut self, task: &TaskRecord, book: &mut Book) {
        let (reference, mut pen) =
            (&task.reference_task_name, Pen { book, agent: self.agent, time: time_begun(task) });
        let lone = Some(step::without_turn(reference)).filter(|reference| step::is_lone_call(reference));
        if let Some(purpose) = model_use(task, &self.name) {
            self.model_calls.insert(reference.clone(), pen.add(Fact::Began(Task::Model(purpose))));
        } else if let Some(lone) =
            lone.filter(|_| self.running.is_empty() && !self.reply.tool_calls.is_empty())
        {
            let step = pen.add(Fact::Began(Task::Call(0)));
            self.running.insert(
                lone.to_owned(),
                Running { index: 0, step, kind: "local".to_owned(), is_final: true },
            );
        }
    }

    /// The index of the call that `task` runs.
    pub fn call_of(&self, task: &TaskRecord) -> Option<usize> {
        self.running.get(step::without_turn(&task.reference_task_name)).map(|running| running.index)
    }

    pub fn end(&mut self, task: &TaskRecord, models: &ModelNames, book: &mut Book) -> serde_json::Result<()> {
        if self.is_repeat(task) {
            return Ok(());
        }
        let mut pen = Pen { book, agent: self.agent, time: task.end_time };
        let call = self.end_call(task, &mut pen);
        self.held.add_from(task)?;
        if let Some(done) = compacted(task) {
            let (from, tokens_before, tokens_after) = (done.from, done.before, done.after);
            pen.add(Fact::Compacted(Compaction { from, summary: done.summary, tokens_before, tokens_after }));
        }
        call.or_else(|| self.end_model_call(task, models, &mut pen));
        if task.status == TaskStatus::Completed {
            self.read_notes(task, &mut pen)?;
        }
        Ok(())
    }

    /// When two of the server's decisions overlap, each runs the next scripts, and the record keeps both sets.
    fn is_repeat(&mut self, task: &TaskRecord) -> bool {
        ["INLINE", "SWITCH"].contains(&&*task.task_type)
            && task.status == TaskStatus::Completed
            && !self.read.insert(task.reference_task_name.clone())
    }

    /// A result that cannot be read yet, or that a hook may change, stays unchecked until the turn's news.
    fn end_call(&mut self, task: &TaskRecord, pen: &mut Pen<'_>) -> Option<Id> {
        let reference =
            Some(step::without_turn(&task.reference_task_name)).filter(|_| task.status.is_final())?;
        let Running { index, step, kind, is_final } = self.running.remove(reference)?;
        let result = result_of(&kind, task);
        let is_final = is_final && result.is_some();
        let result = result.unwrap_or_else(|| match task.status {
            TaskStatus::Completed => ToolResult::Value(Value::Null),
            _ => ToolResult::Error(task.reason_for_incompletion.clone().unwrap_or_default()),
        });
        let changes = if ["local", "external"].contains(&&*kind) {
            merged(changes_of(task))
        } else {
            Changes::default()
        };
        pen.add(Fact::Finished { step, output: Output::Returned(result, changes) });
        if is_final {
            let step = pen.add(Fact::Began(Task::CheckResults(vec![index])));
            pen.add(Fact::Finished { step, output: Output::ResultsChecked(vec![ResultCheck::default()]) });
        }
        Some(step)
    }

    /// A call that is no step of the agent's own, such as a further attempt, counts as a judge's does: by its tokens.
    fn end_model_call(&mut self, task: &TaskRecord, models: &ModelNames, pen: &mut Pen<'_>) -> Option<Id> {
        let (reference, wasted, reply) = (&task.reference_task_name, wasted_by(task), reply_of(task, models));
        let has_failed = reply.is_none() && task.task_type == MODEL_TASK && !task.status.is_open();
        if wasted.is_empty() && reply.is_none() && !has_failed {
            return None;
        }
        let own = self.model_calls.remove(reference);
        let step = own.unwrap_or_else(|| pen.add(Fact::Began(Task::Judge(reference.clone()))));
        for spent in wasted {
            pen.fail(step, "", spent);
        }
        if has_failed {
            let reason = task.reason_for_incompletion.as_deref().unwrap_or_default();
            pen.fail(step, reason, (server_model_of(task), TokenUsage::default()));
            return Some(step);
        }
        let reply = reply?;
        if step::Step::Model.is(reference) {
            self.reply = reply.reply.clone();
        }
        let reply = Box::new(reply);
        let output =
            if own.is_some() { Output::Replied(reply) } else { Output::Judged(Verdict::Passed, Some(reply)) };
        pen.add(Fact::Finished { step, output });
        Some(step)
    }

    fn read_notes(&mut self, task: &TaskRecord, pen: &mut Pen<'_>) -> serde_json::Result<()> {
        if let Some(opening) = Note::Opening.read(task).transpose()? {
            pen.import(Imported::Opening(said(opening)));
        }
        if let Some((reply, results)) = reply_on_its_way(task) {
            self.reply = reply.clone();
            pen.import(Imported::Turn { reply, results });
        }
        if let Some(Ok(plan)) = Note::Plan.read(task) {
            self.dispatch(plan, pen);
        }
        if let Some(news) = Note::News.sealed(task) {
            self.end_turn(news, pen)?;
        }
        if let Some(Place { session, state, turn }) = Note::Context.read(task).transpose()? {
            pen.import(Imported::Place { session, state, turns: turn.saturating_sub(1) });
        }
        Ok(())
    }

    fn dispatch(&mut self, plan: Vec<Option<Planned>>, pen: &mut Pen<'_>) {
        self.fit_reply(&plan, pen);
        for (index, planned) in plan.into_iter().enumerate() {
            let Some(Planned { call: Some(call), reference, kind, is_final, .. }) = planned else { continue };
            pen.add(Fact::CallChanged { call: index, arguments: call.arguments });
            let step = pen.add(Fact::Began(Task::Call(index)));
            self.running
                .extend(reference.map(|reference| (reference, Running { index, step, kind, is_final })));
        }
    }

    /// A script may have given a call another id, and no task shows the reply that a fork begins with.
    /// A last call without an id stands for what is not known of that.
    fn fit_reply(&mut self, plan: &[Option<Planned>], pen: &mut Pen<'_>) {
        let calls = &mut self.reply.tool_calls;
        let mut has_changed = calls.len() < plan.len();
        if has_changed {
            calls.resize(plan.len() + 1, ToolCall::new("", "", Value::Null));
        }
        for (made, planned) in calls.iter_mut().zip(plan) {
            if let Some(call) =
                planned.as_ref().and_then(|planned| planned.call.as_ref()).filter(|call| call.id != made.id)
            {
                (*made, has_changed) = (call.clone(), true);
            }
        }
        if has_changed {
            pen.import(Imported::Turn { reply: self.reply.clone(), results: BTreeMap::new() });
        }
    }

    fn end_turn(&mut self, news: &str, pen: &mut Pen<'_>) -> serde_json::Result<()> {
        let news = std::mem::take(&mut self.held).fill_in(news)?;
        let reply = match news.first().map(|line| &line.message) {
            Some(Message::Assistant(reply)) => reply.clone(),
            _ => ModelReply::default(),
        };
        let results = completed_calls(&news).map(|call| call.result).enumerate().collect();
        pen.import(Imported::Turn { reply, results });
        pen.import(Imported::News(said(news)));
        (self.reply, self.running) = Default::default();
        Ok(())
    }
}

fn said(lines: Vec<Line>) -> Vec<Said> {
    let said = |line: Line| Said { message: line.message, is_private: line.private, is_history: line.seeded };
    lines.into_iter().map(said).collect()
}

/// What `all` do, one after the other.
fn merged(all: Vec<Value>) -> Changes {
    let removed = all.iter().filter_map(|changes| changes["removals"].as_array()).flatten();
    let removals = removed.filter_map(Value::as_str).map(str::to_owned).collect();
    let mut updates = Map::new();
    apply_changes(&mut updates, all);
    Changes { updates, removals }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::journal::ROOT;
    use crate::machine::{Env, Run};
    use crate::protocol::sealed::seal;

    #[test]
    fn a_script_that_the_server_has_run_twice_adds_its_turn_once() {
        let settled = |pass: usize, text: &str| {
            let news = seal(&[Line::new(Message::Assistant(ModelReply::new(text)), false)]);
            let task = json!({
                "taskType": "INLINE",
                "referenceTaskName": format!("clerk_settle__{pass}"),
                "status": "COMPLETED",
                "outputData": {"result": {"news": news}},
            });
            serde_json::from_str::<TaskRecord>(&task.to_string()).unwrap()
        };
        let (mut adapter, mut book) = (Adapter::new(ROOT, "clerk"), Book::of("clerk"));
        for task in [settled(1, "One."), settled(1, "One."), settled(2, "Two.")] {
            adapter.begin(&task, &mut book);
            adapter.end(&task, &ModelNames::new(), &mut book).unwrap();
        }
        let said = ["One.", "Two."].map(|text| Message::Assistant(ModelReply::new(text)));
        assert_eq!(Run::of(&book.entries).left(Env::unknown()).messages, said);
    }
}
