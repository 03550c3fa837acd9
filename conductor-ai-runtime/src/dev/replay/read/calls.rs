//! Reads one call to a model, whether the server or our worker has made it.

use conductor_ai::__runtime::{Position, Tuning};
use conductor_ai::Message;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::client::TaskRecord;
use crate::dev::replay::file::{self, Step};
use crate::dev::replay::request::{self, Turn};
use crate::dev::replay::wildcard::ANY;
use crate::machine::{AgentRun, Run};
use crate::protocol::asked::{hash_of_change, items, place, remove};
use crate::protocol::history::{answered, compacted, hosted_reply, requested_calls};
use crate::protocol::limits::OUT_OF_TOKENS;
use crate::protocol::meter::{ModelNames, usage_of};
use crate::protocol::model_call::{AGAIN, OfferedTool, Settings, TOO_LONG};
use crate::protocol::payload::output;
use crate::protocol::record::{Entry, Progress, Record};
use crate::protocol::sealed::{NOTHING, map_texts, unseal};
use crate::protocol::step::{self, MODEL_TASK};

/// An agent's conversation, before its next turn.
#[derive(Default)]
pub(super) struct Conversation {
    /// Without the runs below it.
    pub run: Run,
    /// Those of a hosted model. The server's has them in its task.
    pub tools: Vec<OfferedTool>,
    /// The task of the server's model has only those settings that its provider takes.
    tuning: Tuning,
    /// The names of the tools that a search has found.
    pub loaded: Vec<String>,
    /// What the task of `on_model_start` has done for the server's model.
    hash_of_change: Option<String>,
}

pub(super) struct Call {
    pub step: Step,
    pub is_turn: bool,
}

/// The input of the server's model task.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ServerInput {
    max_tokens: u32,
    tools: Option<Vec<OfferedTool>>,
}

impl Conversation {
    /// From the `agentDef` in a workflow's metadata.
    pub fn of(agent: &Value) -> Self {
        let mut tuning = Tuning::default();
        tuning.temperature = agent["temperature"].as_f64();
        tuning.reasoning_effort = Deserialize::deserialize(&agent["reasoningEffort"]).ok();
        tuning.thinking_budget = Deserialize::deserialize(&agent["thinkingConfig"]["budgetTokens"]).ok();
        Self { tuning, ..Self::default() }
    }

    pub fn note_hook(&mut self, task: &TaskRecord) -> serde_json::Result<()> {
        if !step::Step::Hook(Position::BeforeModel).is(&task.reference_task_name) {
            return Ok(());
        }
        let (given, returned) = (self.messages(), &task.output_data);
        let sealed = returned[output::MESSAGES].as_str().filter(|sealed| !sealed.is_empty());
        let kept = if returned[output::IS_ADDITION] == true { &given[..] } else { &[] };
        let made = sealed.map(unseal::<Vec<Message>>).transpose()?.map(|new| [kept, &new].concat());
        self.hash_of_change = made.and_then(|made| hash_of_change(&given, &made));
        Ok(())
    }

    pub fn entries(&self) -> &[Entry] {
        self.run.root().map_or(&[], AgentRun::conversation)
    }

    fn messages(&self) -> Vec<Message> {
        self.entries().iter().map(|entry| entry.message.clone()).collect()
    }
}

pub(super) fn is_call(task: &TaskRecord) -> bool {
    task.task_type == MODEL_TASK || answered(task).is_some() || task.output_data[output::ROUTE] == TOO_LONG
}

/// `later` are the tasks after it.
pub(super) fn read(
    task: &TaskRecord,
    later: &[TaskRecord],
    conversation: &Conversation,
    models: &ModelNames,
) -> serde_json::Result<Call> {
    let (reference, is_hosted) =
        (step::first_attempt(&task.reference_task_name), task.task_type != MODEL_TASK);
    let is_summary = task.output_data[output::ROUTE] == AGAIN || step::Step::SummaryModel.is(reference);
    let (agent, name) = place(&task.workflow_type, &task.reference_task_name, is_summary);
    let is_turn = name == step::Step::Model.to_string();
    // Of a request that was too long, the record names no model, and so not what was fitted to one.
    let (model, usage) =
        usage_of(task, models).map_or((ANY.to_owned(), None), |(model, usage)| (model, Some(usage)));
    // What is stored still has the guards that the server takes out.
    let input = || map_texts(task.input_data.clone(), &|text| text.replace(NOTHING, ""));
    let mut request = match (is_summary, is_turn, is_hosted) {
        (true, ..) => request::of_summary(&model),
        (_, true, true) => hosted_turn(&model, task, conversation)?,
        (_, true, false) => server_turn(&model, &input(), conversation)?,
        (_, false, _) => request::of_question(&model, &question(&input(), is_hosted)?),
    };
    let reply = match usage {
        None => {
            for key in [request::SETTINGS, request::TOOLS, request::HOOK].into_iter().filter(|_| is_turn) {
                request[key] = ANY.into();
            }
            json!({file::TOO_LONG: true})
        }
        _ if is_hosted && is_summary => {
            json!({"text": compacted(task).and_then(|done| done.summary).unwrap_or_default()})
        }
        _ if is_hosted => {
            let mut reply = tidy(&hosted_reply(task).unwrap_or_default());
            // It is only the provider's, but its size counts towards a compaction.
            let compacts = settings_of(task)?.compact_above.is_some();
            reply
                .get_mut("reasoning")
                .filter(|_| !compacts)
                .into_iter()
                .for_each(|thought| remove(thought, &["opaque"]));
            reply
        }
        _ => server_reply(task, later.iter().take_while(|_| is_turn))?,
    };
    let position = answered(task)
        .map_or_else(|| step::fallback_of(&task.reference_task_name), |answered| answered.position);
    let fallback = (position > 0).then_some(position);
    Ok(Call { step: Step { agent, name, fallback, request, reply, usage, ..Step::default() }, is_turn })
}

fn settings_of(task: &TaskRecord) -> serde_json::Result<Settings> {
    unseal(task.input_data["settings"].as_str().unwrap_or_default())
}

fn hosted_turn(model: &str, task: &TaskRecord, conversation: &Conversation) -> serde_json::Result<Value> {
    let Settings { max_tokens, tuning, .. } = settings_of(task)?;
    let hash_of_change = task.output_data[output::HOOKED].as_str().map(str::to_owned);
    let (tools, messages) = (&conversation.tools, conversation.messages());
    let turn = Turn { max_tokens, tuning: &tuning, tools, conversation: &messages, hash_of_change };
    Ok(request::of_turn(model, &turn))
}

fn server_turn(model: &str, input: &Value, conversation: &Conversation) -> serde_json::Result<Value> {
    let input = ServerInput::deserialize(input)?;
    let mut tools = input.tools.unwrap_or_default();
    tools.retain(|tool| !conversation.loaded.contains(&tool.name));
    let (messages, hash_of_change) = (conversation.messages(), conversation.hash_of_change.clone());
    let turn = Turn {
        max_tokens: input.max_tokens,
        tuning: &conversation.tuning,
        tools: &tools,
        conversation: &messages,
        hash_of_change,
    };
    Ok(request::of_turn(model, &turn))
}

fn question(input: &Value, is_hosted: bool) -> serde_json::Result<[Message; 2]> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let [instructions, question] = if is_hosted {
        [
            unseal::<Settings>(&text(&input["settings"]))?.instructions.unwrap_or_default(),
            text(&input["text"]),
        ]
    } else {
        [0, 1].map(|index| text(&input["messages"][index]["message"]))
    };
    Ok([Message::system(instructions), Message::user(question)])
}

/// A script has read it already, unless it has taken a shortcut or answers a question.
fn server_reply<'a>(
    task: &TaskRecord,
    later: impl Iterator<Item = &'a TaskRecord>,
) -> serde_json::Result<Value> {
    let mut same_turn = later.take_while(|later| later.task_type != MODEL_TASK);
    let read = same_turn.find(|later| step::Step::Reply.is(&later.reference_task_name));
    if let Some(sealed) = read.and_then(|read| read.output_data["selectedCase"].as_str()) {
        return Ok(tidy(&unseal(sealed)?));
    }
    let as_text = |part: &Value| part.as_str().map_or_else(|| part.to_string(), str::to_owned);
    let text = match &task.output_data["result"] {
        Value::Null => String::new(),
        Value::Array(parts) => parts.iter().map(as_text).collect::<Vec<_>>().join("\n"),
        whole => as_text(whole),
    };
    let mut reply = tidy(&Record {
        text,
        calls: requested_calls(task).map(Progress::from).collect(),
        ..Record::default()
    });
    if ["LENGTH", "MAX_TOKENS"].iter().any(|word| task.output_data["finishReason"] == *word) {
        reply["end"] = json!({"kind": "cut_off", "reason": OUT_OF_TOKENS});
    }
    Ok(reply)
}

/// Without what is only the workflow's.
pub(super) fn tidy(record: &Record) -> Value {
    let mut reply = json!(record);
    items(&mut reply, "calls").for_each(|call| remove(call, &["decoded", "withheld"]));
    if record.calls.is_empty() {
        remove(&mut reply, &["calls"]);
    }
    reply
}
