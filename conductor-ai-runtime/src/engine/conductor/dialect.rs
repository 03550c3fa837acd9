//! What other programs say to a run through Conductor's own routes, and what they are shown of it.

use std::collections::BTreeMap;

use conductor_ai::__runtime::is_too_deep;
use conductor_ai::TokenUsage;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::root::object;
use crate::client::Record;
use crate::engine::Journal;
use crate::journal::{Answer, Awaited, End, Id, Opening, Task};
use crate::json_length;
use crate::machine::{AgentRun, fitted, text_of};
use crate::protocol::FIRST_FORMAT;
use crate::protocol::codec::{decode, encode};
use crate::protocol::limits::MAX_MAIL_DEPTH;
use crate::protocol::payload::{ATTACHMENTS, EXTRAS, PACKED};
use crate::protocol::record;
use crate::protocol::sealed::{from_inert, map_texts, seal, to_inert, unseal};
use crate::workflow::root::OWN_OUTPUT;

/// The key in the `context` of a schedule's runs for their `Opening`, encoded.
pub(super) const OPENING: &str = "conductor-ai:opening";

/// Of a prompt, an argument or a result, in a record that only shows it.
const MAX_SHOWN_BYTES: usize = 32 * 1024;
/// Of a state in a run's output, of which the server keeps three copies.
const MAX_STATE_BYTES: usize = 512 * 1024;

/// What a team of ours tells a member that is deployed by itself, under [`PACKED`].
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Team {
    #[serde(default = "first_format")]
    pub format: u32,
    pub session: Option<String>,
    #[serde(default)]
    pub state: Map<String, Value>,
    #[serde(default)]
    pub media: Vec<String>,
    #[serde(default)]
    pub turns: u32,
}

/// Our own part of a run's output.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Closing {
    pub pages: usize,
    pub usage: BTreeMap<String, TokenUsage>,
    /// An encoded [`End`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<String>,
}

fn first_format() -> u32 {
    FIRST_FORMAT
}

impl Team {
    /// From the input or the output of a member.
    pub fn of(payload: &Value) -> Option<Self> {
        unseal(payload["context"][PACKED].as_str()?).ok()
    }
}

/// As much of a text as is worth a look at the server's record.
pub(super) fn preview(text: &str) -> String {
    let end =
        (0..=text.len().min(MAX_SHOWN_BYTES)).rev().find(|end| text.is_char_boundary(*end)).unwrap_or(0);
    format!("{}{}", text[..end].replace('\0', "\u{2400}"), if end < text.len() { "\u{2026}" } else { "" })
}

/// The same for a value, in which the server then finds nothing to fill in.
pub(super) fn shown(value: &Value) -> Value {
    let text = value.to_string();
    let is_whole = text.len() <= MAX_SHOWN_BYTES && !is_too_deep(value, MAX_MAIL_DEPTH);
    map_texts(if is_whole { value.clone() } else { text.into() }, &|text| to_inert(&preview(text)))
}

/// That of a run which a schedule, a team or another program has started.
pub(super) fn opening_of(root: &Record) -> Opening {
    let (input, context) = (&root.input, &root.input["context"]);
    if let Some(opening) = context[OPENING].as_str().and_then(decode) {
        return opening;
    }
    let mut state = context.as_object().cloned().unwrap_or_default();
    state.retain(|key, value| {
        ![EXTRAS, PACKED, ATTACHMENTS].contains(&&**key) && !is_too_deep(value, MAX_MAIL_DEPTH)
    });
    let opening = Opening {
        name: root.name().to_owned(),
        prompt: if input["prompt"].is_null() { String::new() } else { text_of(&input["prompt"]) },
        media: Vec::deserialize(&input["media"]).unwrap_or_default(),
        session: root.session().map(str::to_owned),
        timeout: root.definition["timeoutSeconds"]
            .as_u64()
            .filter(|seconds| *seconds > 0)
            .map(|seconds| seconds.saturating_mul(1000)),
        state,
        ..Opening::default()
    };
    let Some(Team { format, session, state, media, .. }) = Team::of(input) else { return opening };
    let prompt = if format == FIRST_FORMAT { from_inert(&opening.prompt) } else { opening.prompt };
    Opening { prompt, media, state, session, ..opening }
}

fn wait_at(journal: &Journal, step: Id) -> Option<(&Awaited, &AgentRun)> {
    let (_, open) = journal.run.waits().find(|(open, _)| *open == step)?;
    let Task::Wait(awaited) = &open.task else { return None };
    Some((awaited, journal.run.agents.get(&open.agent)?))
}

/// The inputs of the task that stands for the wait at `step`.
pub(super) fn question(journal: &Journal, step: Id) -> Option<Map<String, Value>> {
    let (awaited, agent) = wait_at(journal, step)?;
    let call_at = |index: usize| {
        let call = &agent.call(index)?.call;
        Some(
            json!({"name": shown(&json!(call.name)), "taskReferenceName": shown(&json!(call.id)), "inputParameters": shown(&call.arguments)}),
        )
    };
    let (yes_or_no, text) = (json!({"type": "boolean"}), json!({"type": "string"}));
    let (mut inputs, properties) = match awaited {
        Awaited::Approval(calls) => (
            json!({"tool_calls": calls.iter().filter_map(|shown| call_at(shown.call)).collect::<Value>()}),
            json!({"approved": yes_or_no, "reason": text}),
        ),
        Awaited::Review { reason, .. } => (
            json!({"question": shown(&json!(reason)), "content": shown(&agent.text().into())}),
            json!({"approved": yes_or_no, "reason": text, "edited_output": text}),
        ),
        Awaited::Question(index) => (
            json!({"tool_calls": [call_at(*index)], "question": shown(&agent.call(*index)?.call.arguments["question"])}),
            json!({"response": text}),
        ),
        Awaited::Message(index) => (json!({"tool_calls": [call_at(*index)]}), json!({"message": text})),
        Awaited::Input(order) => {
            let (question, schema) = agent.question(*order)?;
            (json!({"question": shown(&question.into())}), json!({"response": shown(schema)}))
        }
        Awaited::Mail(_) => (json!({}), json!({"message": text})),
        Awaited::Selection(names) => (
            json!({"content": shown(&journal.run.transcript(journal.run.steps.get(&step)?.agent, journal.env()).into())}),
            json!({"selected": {"type": "string", "enum": names}}),
        ),
    };
    inputs["response_schema"] = json!({"type": "object", "properties": properties});
    Some(object(inputs))
}

/// What the `output` of that task says. `None` if the wait is over, or must be asked again.
pub(super) fn answer(journal: &Journal, step: Id, output: &Value) -> Option<Answer> {
    let (awaited, agent) =
        wait_at(journal, step).filter(|_| output.is_object() && !is_too_deep(output, MAX_MAIL_DEPTH))?;
    let reason = output.get("reason").filter(|reason| !reason.is_null()).map(text_of).unwrap_or_default();
    let is_approved = output.get("approved").map(|said| text_of(said).trim().eq_ignore_ascii_case("true"));
    let edited = output["edited_output"].as_str().filter(|text| !text.is_empty());
    let answer = match (awaited, is_approved, edited) {
        (Awaited::Review { .. }, Some(false) | None, Some(text)) => Answer::Responded(text.into()),
        (Awaited::Selection(names), ..) => {
            let selected = output["selected"].as_str()?.trim();
            Answer::Responded(names.iter().find(|name| *name == selected)?.clone().into())
        }
        (Awaited::Message(_) | Awaited::Mail(_), ..) => Answer::Responded(output.clone()),
        (_, Some(true), _) => Answer::Approved(reason),
        (Awaited::Question(_) | Awaited::Input(_), None, _) => {
            let is_alone = output.as_object().is_some_and(|entries| entries.len() == 1);
            Answer::Responded(output.get("response").filter(|_| is_alone).unwrap_or(output).clone())
        }
        _ => Answer::Rejected(reason),
    };
    let Awaited::Input(order) = awaited else { return Some(answer) };
    fitted(agent.question(*order)?.1, answer).ok()
}

/// The output of a run that has ended, in the keys that other SDKs and our earlier teams read.
pub(super) fn output(journal: &Journal, team: Option<&Team>, pages: usize) -> Map<String, Value> {
    let (ending, state) = (journal.run.ending().unwrap_or(Ok("")), journal.run.latest_state());
    let usage = journal.run.root().map(|root| root.reported.tokens.clone()).unwrap_or_default();
    let mut output = match (ending, team) {
        (Ok(answer), None) => {
            let state = Some(json!(state)).filter(|state| json_length(state) <= MAX_STATE_BYTES);
            json!({"result": answer, "finishReason": "STOP", "context": state.unwrap_or(json!({}))})
        }
        (Ok(answer), Some(team)) => {
            let mut packed = json!(Team { state, turns: team.turns.saturating_add(1), ..team.clone() });
            (packed["speaker"], packed["execution"]) = (json!(journal.row.agent), json!(journal.row.id));
            let answer = if team.format == FIRST_FORMAT { to_inert(answer) } else { answer.to_owned() };
            json!({"result": answer, "finishReason": "STOP", "context": {PACKED: seal(&packed)}})
        }
        (Err(end), _) => json!({"end": seal(&record::End::of(&end.outcome, &end.reason))}),
    };
    output[OWN_OUTPUT] = json!(Closing { pages, usage, end: ending.err().map(encode) });
    object(output)
}

/// Why it has no answer, in words for the server's record.
pub(super) fn explanation(end: &End) -> String {
    let how = crate::trace::kind_of(&end.outcome);
    to_inert(&preview(&if end.reason.is_empty() { how } else { format!("{how}: {}", end.reason) }))
}
