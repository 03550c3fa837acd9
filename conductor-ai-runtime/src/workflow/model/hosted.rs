//! A call that our worker makes. Its input is a `ModelInput`.

use conductor_ai::__runtime::{AgentSpec, Position};
use serde_json::{Value, json};

use super::{Conversation, ModelCall, Steps};
use crate::protocol::FORMAT;
use crate::protocol::model_call::{Settings, Shortcuts};
use crate::protocol::payload::output;
use crate::protocol::sealed::seal_sorted;
use crate::workflow::copies;
use crate::workflow::expr::{Expr, StepRef};
use crate::workflow::task::{Kind, Task};

pub(super) fn steps(agent: &AgentSpec, name: StepRef, call: ModelCall<'_>, metered: Option<&Expr>) -> Steps {
    let mut settings = Settings {
        max_tokens: call.max_tokens,
        has_default_limit: !(call.context.is_some() && agent.has_own_max_tokens()),
        tuning: call.tuning,
        timeout: agent.model_timeout(),
        answer_schema: None,
        speaker: call.context.as_ref().map(|_| agent.name.clone()),
        instructions: None,
        shortcuts: Shortcuts::default(),
        max_bytes: copies::limits(agent),
        compact_above: None,
        hook_credentials: None,
    };
    let conversation = match call.conversation {
        Conversation::Sealed { latest, shortcuts } => {
            settings.answer_schema.clone_from(&agent.answer_schema);
            settings.shortcuts = shortcuts;
            settings.compact_above = agent.compacts_above();
            settings.hook_credentials =
                agent.hooks.has(Position::BeforeModel).then(|| agent.credentials.clone());
            json!({
                "hooks": agent.hooks.count(Position::BeforeModel),
                "opening": latest.returned("opening"),
                "tools": latest.returned("tools"),
                "news": latest.returned("news"),
                "compaction": settings.compact_above.map(|_| latest.returned("compaction")),
                "after": latest.returned("after"),
                "held": latest.returned("held").followed(),
            })
        }
        Conversation::Question { instructions, text } => {
            settings.instructions = Some(instructions);
            json!({"text": text, "position": name.output().field(output::ANSWERED).field("position")})
        }
        Conversation::Rendered { .. } => Value::Null,
    };
    let inputs = json!({
        "format": FORMAT,
        "settings": seal_sorted(&settings),
        "context": call.context,
        "metered": metered,
    });
    let said = json!({"record": name.output().field(output::RECORD)});
    let first = Task::new(name, Kind::Worker { task: call.task }, inputs).with(conversation);
    Steps { budget: None, first, recovery: None, said }
}
