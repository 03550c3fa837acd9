//! A call that our worker makes. Its input is a `ModelInput`.

use conductor_ai::__runtime::AgentSpec;
use serde_json::{Value, json};

use super::{Conversation, ModelCall, Steps};
use crate::protocol::FORMAT;
use crate::protocol::model_call::{Settings, Shortcuts};
use crate::protocol::payload::output;
use crate::protocol::sealed::seal_sorted;
use crate::workflow::expr::StepRef;
use crate::workflow::task::{Kind, Task};

pub(super) fn steps(agent: &AgentSpec, name: StepRef, call: ModelCall<'_>) -> Steps {
    let mut settings = Settings {
        max_tokens: call.max_tokens,
        tuning: call.tuning,
        timeout: agent.model_timeout(),
        answer_schema: None,
        speaker: call.context.as_ref().map(|_| agent.name.clone()),
        instructions: None,
        shortcuts: Shortcuts::default(),
    };
    let conversation = match call.conversation {
        Conversation::Sealed { latest, replacement, shortcuts } => {
            settings.answer_schema.clone_from(&agent.answer_schema);
            settings.shortcuts = shortcuts;
            json!({
                "opening": latest.returned("opening"),
                "tools": latest.returned("tools"),
                "news": latest.returned("news"),
                "replacement": replacement,
                "previous": name.at("taskId"),
            })
        }
        Conversation::Question { instructions, text } => {
            settings.instructions = Some(instructions);
            json!({"text": text})
        }
        Conversation::Rendered { .. } => Value::Null,
    };
    let inputs = json!({
        "format": FORMAT,
        "settings": seal_sorted(&settings),
        "context": call.context,
        "position": name.output().field(output::ANSWERED).field("position"),
    });
    let said = json!({"record": name.output().field(output::RECORD)});
    let first = Task::new(name, Kind::Worker { task: call.task }, inputs).with(conversation);
    Steps { first, recovery: None, said }
}
