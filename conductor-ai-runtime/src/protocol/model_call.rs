//! What a model is asked with, and what is known of its attempts.

use std::time::Duration;

use conductor_ai::__runtime::adapt_schema;
use conductor_ai::provider::Tuning;
use conductor_ai::{ModelError, TokenUsage};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Default, Clone, Deserialize)]
pub(crate) struct Settings {
    pub max_tokens: u32,
    /// Whether the user has left that unset, so that a provider's own limit may take its place.
    #[serde(default)]
    #[cfg_attr(not(feature = "models"), expect(dead_code, reason = "only a hosted model needs it"))]
    pub has_default_limit: bool,
    pub tuning: Tuning,
    pub timeout: Duration,
    pub answer_schema: Option<Value>,
    /// Those of a question.
    pub instructions: Option<String>,
}

/// More of a reply's text or reasoning.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Span {
    /// How many bytes come before it.
    pub offset: usize,
    pub content: String,
}

/// A tool, as a model is offered it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OfferedTool {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    /// Whether the schema has yet to be fitted to a provider.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_portable: bool,
    /// Of an MCP server's tool: it is offered only once a search has found it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_on_demand: bool,
}

impl OfferedTool {
    /// With what the server's model task is told of every tool.
    pub fn for_server(name: &str, description: &str, input_schema: &Value) -> Value {
        json!({
            "name": name,
            "description": description,
            "inputSchema": input_schema,
            "type": "SIMPLE",
            "selfDescribing": true,
            "configParams": {"selfDescribing": true},
        })
    }

    /// As the provider of `model` takes it.
    pub fn schema_for(&self, model: &str) -> Value {
        let schema = self.input_schema.clone();
        if self.is_portable { adapt_schema(schema, model) } else { schema }
    }
}

/// Who has replied, beside the reply.
#[derive(Serialize, Deserialize)]
pub(crate) struct Answered {
    /// As `provider/model`.
    pub model: String,
    /// In the chain of fallbacks, from 0.
    pub position: usize,
    pub usage: TokenUsage,
    /// What a budget counts, if the provider has reported nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<TokenUsage>,
    /// Whether the reply was sent live, so that a reader may give what it has missed.
    pub is_live: bool,
}

/// An attempt that has failed, and what follows it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Retry {
    /// It rises from one to the next.
    pub number: u64,
    pub model: String,
    pub error: ModelError,
    pub next_model: String,
    pub pause: Duration,
}
