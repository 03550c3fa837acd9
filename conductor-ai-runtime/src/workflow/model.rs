//! The one place where a model call is made: an agent's, a router's, a judge's or a team's.

use conductor_ai::__runtime::{AgentSpec, ServerModel, Tuning};
use serde_json::{Value, json};

use super::expr::{Expr, StepRef};
use super::task::{Kind, Task};
use crate::protocol::sealed::{NOTHING, literal};

pub(super) struct ModelCall<'a> {
    /// As `provider/model`.
    pub model: &'a str,
    pub max_tokens: u32,
    pub tuning: Tuning,
    pub conversation: Conversation,
    /// Ready to be an input.
    pub tools: Option<Value>,
}

pub(super) enum Conversation {
    /// The fields of a `Request` in `scripts/lib/pin.js`.
    Rendered { messages: Expr, variables: Expr, padding: Expr },
    /// Instructions, and one guarded text.
    Question { instructions: String, text: Expr },
}

impl<'a> ModelCall<'a> {
    /// With the agent's own model and settings.
    pub fn of(agent: &'a AgentSpec, conversation: Conversation) -> Self {
        let model = agent.model.as_deref().unwrap_or_default();
        Self { model, max_tokens: agent.max_tokens(), tuning: agent.tuning, conversation, tools: None }
    }
}

/// What the server's task is told of every tool, beside its name, description and schema.
pub(super) fn tool_settings() -> Value {
    json!({"type": "SIMPLE", "selfDescribing": true, "configParams": {"selfDescribing": true}})
}

/// The step that makes `call` in the workflow of `agent`. Its output is a `ModelOutput`.
pub(super) fn step(agent: &AgentSpec, name: StepRef, call: ModelCall<'_>) -> Task {
    let model = ServerModel::new(call.model);
    // The agent's base URL is where its own provider is.
    let shares_provider = agent.server_model().is_some_and(|own| own.provider == model.provider);
    let settings = literal(json!({
        "llmProvider": model.provider,
        "model": model.name,
        "baseUrl": agent.base_url.as_ref().filter(|_| shares_provider),
        "maxTokens": call.max_tokens,
        "temperature": call.tuning.temperature,
        "thinkingTokenLimit": call.tuning.thinking_budget,
        "reasoningEffort": call.tuning.effort_name(),
        "reasoningSummary": call.tuning.reasoning_effort.map(|_| "auto"),
    }));
    let conversation = match call.conversation {
        Conversation::Rendered { messages, variables, padding } => {
            json!({"messages": messages, "promptVariables": variables, "instructions": padding})
        }
        Conversation::Question { instructions, text } => json!({"messages": [
            {"role": "system", "message": literal(instructions.into())},
            {"role": "user", "message": text},
        ]}),
    };
    Task::new(name, Kind::Model { timeout: agent.model_timeout() }, settings)
        .with(conversation)
        // The server adds no history of its own to a call that continues a response. By the time
        // the call is made, this id has become null.
        .with(json!({"tools": call.tools, "previousResponseId": NOTHING}))
}
