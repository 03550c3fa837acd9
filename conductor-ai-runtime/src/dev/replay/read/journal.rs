//! Makes a recording from a journal. It folds the run, and asks the machine what each model was sent.

use std::collections::BTreeMap;

use conductor_ai::{Message, ToolCall};
use serde_json::{Value, json};

use super::{pattern_of_secrets, refused};
use crate::dev::replay::file::{self, DECIDED, File, Input, Step, WAIT};
use crate::dev::replay::request::{self, Turn};
use crate::dev::replay::wildcard::ANY;
use crate::engine::Journal;
use crate::journal::{Answer, Awaited, Entry, Fact, Id, ModelUse, Output, Reply, Task};
use crate::machine::{ModelChoice, ModelWork, Program, Run, Work};
use crate::protocol::asked::{items, remove};
use crate::protocol::payload::media_of;
use crate::protocol::record::{End, EndKind, Progress, Record};
use crate::protocol::waits::CallDecision;
use crate::run::wait_at;
use crate::versioned::Version;
use crate::{Outcome, Result, RunHandle, files};

struct Reader<'a> {
    run: &'a RunHandle,
    journal: Journal,
    steps: Vec<Step>,
    /// By each agent: the number of its latest call to a model.
    latest_calls: BTreeMap<Id, usize>,
    /// The same for its latest turn, with the whole request.
    latest_turns: BTreeMap<Id, (usize, Value)>,
}

pub(super) async fn recording_of(run: &RunHandle, end: Value) -> Result<File> {
    let (row, program, entries) = run.engine.read(run.execution_id()).await?;
    let Some(Fact::Opened(opening)) = entries.first().map(|entry| &entry.fact) else {
        return Err(refused("it has no start"));
    };
    // A run that was queued has got its history and its state later.
    let begun = entries
        .iter()
        .position(|entry| matches!(entry.fact, Fact::Finished { output: Output::Continued(_), .. }));
    let start = Run::of(&entries[..=begun.unwrap_or(0)]);
    let mut history: Vec<Message> =
        start.root().iter().flat_map(|root| &root.said).map(|said| said.message.clone()).collect();
    let mut media = opening.media.clone();
    for url in history.iter_mut().flat_map(media_of).chain(&mut media).collect::<Vec<_>>() {
        files::fill_in(url, &run.engine).await?;
    }
    let input = Input {
        prompt: opening.prompt.clone(),
        session_id: opening.session.clone(),
        state: start.latest_state(),
        history,
        media,
        plan: opening.plan.as_ref().map(|plan| json!(plan)),
    };
    let journal = Journal { program, run: Run::default(), row };
    let (steps, latest_calls, latest_turns) = Default::default();
    let mut reader = Reader { run, journal, steps, latest_calls, latest_turns };
    for entry in &entries {
        reader.add(entry)?;
        reader.journal.run.apply(entry);
    }
    if let Some(Err(end)) =
        reader.journal.run.ending().filter(|ending| ending.is_err_and(|end| end.model_error.is_some()))
    {
        return Err(refused(&format!(
            "a model has failed ({}); record a run in which each replies",
            end.reason
        )));
    }
    let Journal { row, program, .. } = reader.journal;
    let mut file = File { version: Version, agent: row.agent, input: json!(input), steps: reader.steps, end };
    let names = program.credentials().into_iter().map(str::to_owned).collect();
    if let Some(pattern) = pattern_of_secrets(&run.engine, names).await? {
        file.redact(&pattern);
    }
    Ok(file)
}

impl Reader<'_> {
    /// The `entry` has yet to be applied.
    fn add(&mut self, entry: &Entry) -> Result<()> {
        let (run, env) = (&self.journal.run, self.journal.env());
        let Some(agent) = run.agents.get(&entry.agent) else { return Ok(()) };
        let (name, program) = (agent.name().to_owned(), agent.program(env.program));
        match &entry.fact {
            Fact::Began(Task::Delegate) => {
                return Err(refused(&format!("`{name}` is external; give its definition")));
            }
            Fact::Began(Task::Flow) => {
                return Err(refused(&format!(
                    "`{name}` is a flow; record the agents that it uses, each by itself"
                )));
            }
            Fact::Forked(_) => return Err(refused("it is a fork; record a run from its start")),
            Fact::Ended(Some(end)) if end.model_error.is_some() => {
                return Err(refused(&format!(
                    "a model of `{name}` has failed; record a run in which each replies"
                )));
            }
            Fact::Ended(Some(end)) if end.outcome == Outcome::TimedOut => {
                return Err(refused(&format!("the run of `{name}` in it was cancelled, or timed out")));
            }
            Fact::Finished { step, output: Output::Answered(answer) } => {
                self.add_wait(entry.agent, &name, *step, answer)?
            }
            Fact::Finished { step, output } => {
                if let Some((Work::Model(work), program)) =
                    run.command(*step, env).map(|command| command.work).zip(program)
                {
                    let step = step_of(program, &work, output);
                    self.add_call(entry.agent, step, work.choice == ModelChoice::Agent(ModelUse::Reply));
                }
            }
            Fact::Picked { speaker: Some(speaker), .. } if program.is_some_and(Program::picks_by_chance) => {
                let (request, reply) = (request::of_pick(), json!({"selected": speaker}));
                self.push(Step { agent: name, name: WAIT.to_owned(), request, reply, ..Step::default() });
            }
            Fact::TurnEnded { signals } => {
                let signals: Vec<Value> =
                    agent.signals.iter().take(*signals).map(|text| json!(text)).collect();
                if let Some(step) = self.latest_call(entry.agent) {
                    step.signals.extend(signals);
                }
            }
            Fact::MessagesTaken { count, .. } => {
                let messages = run.inbox.iter().take(*count).cloned().collect();
                self.add_messages(entry.agent, &name, messages)?;
            }
            Fact::Heard { members, .. } if members.is_empty() => {
                return Err(refused(&format!("`{name}` has had a signal while none of its members spoke")));
            }
            _ => {}
        }
        Ok(())
    }

    fn add_call(&mut self, agent: Id, mut step: Step, is_turn: bool) {
        let whole = is_turn.then(|| step.request.clone());
        if let Some((number, earlier)) = self.latest_turns.get(&agent).filter(|_| is_turn) {
            step.go_on_from(*number, earlier);
        }
        let number = self.push(step);
        self.latest_calls.insert(agent, number);
        self.latest_turns.extend(whole.map(|whole| (agent, (number, whole))));
    }

    fn add_wait(&mut self, agent: Id, name: &str, step: Id, answer: &Answer) -> Result<()> {
        let (Some(wait), Some(Task::Wait(awaited))) = (
            wait_at(&self.run.engine, &self.journal, step),
            self.journal.run.steps.get(&step).map(|step| &step.task),
        ) else {
            return Ok(());
        };
        let reply = match (awaited, answer) {
            (_, Answer::Expired) => {
                return Err(refused(&format!("a wait of `{name}` has had no answer in time")));
            }
            (_, Answer::Delivered) => return Ok(()),
            (Awaited::Message(_), Answer::Responded(message)) => {
                return self.add_messages(agent, name, vec![message.clone()]);
            }
            (Awaited::Review { .. }, Answer::Responded(text)) => {
                json!({"approved": false, "edited_output": text})
            }
            (Awaited::Selection(_), Answer::Responded(name)) => json!({"selected": name}),
            (_, Answer::Responded(response)) => json!({"response": response}),
            (_, Answer::Approved(reason)) => json!({"approved": true, "reason": reason}),
            (_, Answer::Rejected(reason)) => json!({"approved": false, "reason": reason}),
            (_, Answer::Decided { denials, arguments }) => {
                json!({"approved": true, DECIDED: CallDecision::all(denials, arguments)})
            }
        };
        let request = request::of_wait(wait.kind());
        self.push(Step { agent: name.to_owned(), name: WAIT.to_owned(), request, reply, ..Step::default() });
        Ok(())
    }

    fn add_messages(&mut self, agent: Id, name: &str, messages: Vec<Value>) -> Result<()> {
        let step = self
            .latest_call(agent)
            .ok_or_else(|| refused(&format!("the plan of `{name}` has waited for a message")))?;
        step.inbox.extend(messages);
        Ok(())
    }

    /// Gives its number.
    fn push(&mut self, step: Step) -> usize {
        self.steps.push(Step { number: self.steps.len() + 1, ..step });
        self.steps.len()
    }

    fn latest_call(&mut self, agent: Id) -> Option<&mut Step> {
        self.steps.get_mut(self.latest_calls.get(&agent)? - 1)
    }
}

fn step_of(program: &Program, work: &ModelWork, output: &Output) -> Step {
    let made =
        if let Output::Replied(made) | Output::Judged(_, Some(made)) = output { Some(&**made) } else { None };
    // Of a request that was too long, the journal names no model, and so not what was fitted to one.
    let model = made.map_or(ANY, |made| &made.model);
    let mut request = match work.choice {
        ModelChoice::Agent(ModelUse::Summary { .. }) => request::of_summary(model),
        ModelChoice::Agent(ModelUse::Reply) => {
            let (max_tokens, tuning, hash_of_change) =
                (program.max_tokens, &program.tuning, made.and_then(|made| made.hooked.clone()));
            let turn =
                Turn { max_tokens, tuning, tools: &work.tools, conversation: &work.messages, hash_of_change };
            request::of_turn(model, &turn)
        }
        _ => request::of_question(model, &work.messages),
    };
    let reply = match (made, &work.choice) {
        (Some(made), ModelChoice::Agent(ModelUse::Summary { .. })) => json!({"text": made.reply.text.trim()}),
        (Some(made), _) => reply_of(made, program),
        (None, choice) => {
            let is_turn = *choice == ModelChoice::Agent(ModelUse::Reply);
            for key in [request::SETTINGS, request::TOOLS, request::HOOK].into_iter().filter(|_| is_turn) {
                request[key] = ANY.into();
            }
            json!({file::TOO_LONG: true})
        }
    };
    let (usage, fallback) =
        (made.map(|made| made.usage), made.map(|made| made.fallback).filter(|position| *position > 0));
    Step {
        agent: program.name.clone(),
        name: work.choice.step_name(),
        fallback,
        request,
        reply,
        usage,
        ..Step::default()
    }
}

fn reply_of(made: &Reply, program: &Program) -> Value {
    let call = |(index, call): (usize, &ToolCall)| Progress {
        result: made.garbled.get(&index).cloned(),
        ..call.clone().into()
    };
    let mut reply = json!(Record {
        text: made.reply.text.clone(),
        calls: made.reply.tool_calls.iter().enumerate().map(call).collect(),
        reasoning: made.reply.reasoning.clone(),
        end: made.cut_off.clone().map(|reason| End {
            kind: EndKind::CutOff,
            reason,
            guardrail: String::new(),
            text: None,
        }),
        ..Record::default()
    });
    items(&mut reply, "calls").for_each(|call| remove(call, &["decoded", "withheld"]));
    if made.reply.tool_calls.is_empty() {
        remove(&mut reply, &["calls"]);
    }
    // It is only the provider's, but its size counts towards a compaction.
    if let Some(reasoning) = reply.get_mut("reasoning").filter(|_| program.compact_above.is_none()) {
        remove(reasoning, &["opaque"]);
    }
    reply
}
