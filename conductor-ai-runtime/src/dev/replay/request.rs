//! The one form in which a recorded request and today's are compared.

use conductor_ai::__runtime::Tuning;
use conductor_ai::Message;
use serde_json::{Map, Value, json};

use crate::WaitKind;
use crate::protocol::asked::{comparable, items, remove};
use crate::protocol::model_call::OfferedTool;

pub(super) const MODEL: &str = "model";
pub(super) const SETTINGS: &str = "settings";
pub(super) const TOOLS: &str = "tools";
pub(super) const MESSAGES: &str = "messages";
/// The hash of what that hook has made of the messages.
pub(super) const HOOK: &str = "on_model_start";

/// A turn of an agent.
pub(super) struct Turn<'a> {
    pub max_tokens: u32,
    pub tuning: &'a Tuning,
    /// Those that are loaded on demand are left out, since the record has only their names.
    pub tools: &'a [OfferedTool],
    pub conversation: &'a [Message],
    pub hash_of_change: Option<String>,
}

pub(super) fn of_turn(model: &str, turn: &Turn<'_>) -> Value {
    let mut settings = json!(turn.tuning);
    settings["max_tokens"] = turn.max_tokens.into();
    if let Some(settings) = settings.as_object_mut() {
        settings.retain(|_, value| !value.is_null() && *value != json!([]));
    }
    let described = |tool: &OfferedTool| {
        (tool.name.clone(), json!({"description": tool.description, "input_schema": tool.schema_for(model)}))
    };
    let tools: Map<_, _> = turn.tools.iter().filter(|tool| !tool.is_on_demand).map(described).collect();
    let mut request =
        json!({MODEL: model, SETTINGS: settings, TOOLS: tools, MESSAGES: listed(turn.conversation)});
    if let Some(hash) = &turn.hash_of_change {
        request[HOOK] = json!(hash);
    }
    request
}

/// That of a router, of a judge, or for a team's answer.
pub(super) fn of_question(model: &str, messages: &[Message]) -> Value {
    json!({MODEL: model, MESSAGES: listed(messages)})
}

/// It is made from the conversation, which the turns around it show.
pub(super) fn of_summary(model: &str) -> Value {
    json!({MODEL: model})
}

pub(super) fn of_wait(kind: &WaitKind) -> Value {
    let mut wait = json!(kind);
    items(&mut wait, "calls").for_each(|call| remove(call, &["id"]));
    wait.get_mut("call").into_iter().for_each(|call| remove(call, &["id"]));
    let pending = items(&mut wait, "pending").map(|pending| pending["call"]["name"].clone()).collect();
    if let Some(names) = wait.get_mut("pending") {
        *names = pending;
    }
    if matches!(kind, WaitKind::Selection { .. }) { of_pick() } else { wait }
}

/// The pick of a speaker, by a person or by chance.
pub(super) fn of_pick() -> Value {
    json!({"kind": "selection"})
}

pub(super) fn listed(messages: &[Message]) -> Value {
    messages.iter().map(comparable).collect()
}
