//! A request in the form that `genai` takes.
//!
//! Where that would change what a user has asked for, the field is written here, and replaces its own.

use conductor_ai::__runtime::MIN_THINKING_BUDGET;
use conductor_ai::provider::{OfferedTool, Request};
use conductor_ai::{ModelError, ModelErrorKind, ReasoningEffort, ToolChoice};
use genai::adapter::AdapterKind;
use genai::chat::{self, ChatOptions, ChatRequest, ChatResponseFormat, JsonSpec};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::access::Access;
use super::{messages, responses};
use crate::hex;

/// In the names of the models up to version 4.5, which think only by a budget of tokens.
const CLAUDE_WITHOUT_EFFORT: [&str; 5] = ["claude-3", "-4-0", "-4-1", "-4-5", "-4-2025"];

/// One request, and the API that it goes to.
pub(super) struct Outgoing<'a> {
    request: &'a Request,
    access: &'a Access,
    pub adapter: AdapterKind,
    answer_schema: Option<&'a Value>,
}

impl<'a> Outgoing<'a> {
    pub fn new(request: &'a Request, access: &'a Access) -> Self {
        // These would hold the calls to the schema too, or refuse the two together.
        let excludes_tools = match access.adapter {
            AdapterKind::OpenAI | AdapterKind::OpenAIResp | AdapterKind::Anthropic => access.is_compatible,
            AdapterKind::Gemini => request.model.starts_with("gemini-2"),
            _ => true,
        };
        let answer_schema =
            request.answer_schema.as_ref().filter(|_| request.tools.is_empty() || !excludes_tools);
        let adapter = match access.adapter {
            // `genai` can send ollama a schema only through its copy of openai's API.
            AdapterKind::Ollama if answer_schema.is_some() => AdapterKind::OpenAI,
            adapter => adapter,
        };
        Self { request, access, adapter, answer_schema }
    }

    /// The prefix keeps `genai` from reading one in a name such as `ft:gpt-4o:acme::1`, and the
    /// hyphen from taking the end of one such as `qwen3-max` for an effort.
    pub fn model(&self) -> ModelIden {
        let hyphen = if self.has_misread_name() { "-" } else { "" };
        ModelIden::new(
            self.adapter,
            format!("{}::{}{hyphen}", self.adapter.as_lower_str(), self.request.model),
        )
    }

    fn has_misread_name(&self) -> bool {
        let has_name_in_body =
            !matches!(self.adapter, AdapterKind::Gemini | AdapterKind::Ollama | AdapterKind::OllamaCloud);
        has_name_in_body && chat::ReasoningEffort::from_model_name(&self.request.model).0.is_some()
    }

    /// Puts our own URL and key in place of the provider's `usual` ones.
    pub fn target(&self, usual: ServiceTarget) -> ServiceTarget {
        let version = if self.access.adapter == AdapterKind::Ollama && self.adapter == AdapterKind::OpenAI {
            "v1/"
        } else {
            ""
        };
        let endpoint =
            self.access.base_url.as_ref().map(|url| Endpoint::from_owned(format!("{url}{version}")));
        let key = self.request.api_key.as_ref().map_or("none", |key| key.expose());
        ServiceTarget {
            endpoint: endpoint.unwrap_or(usual.endpoint),
            auth: AuthData::from_single(key),
            model: usual.model,
        }
    }

    pub fn chat(&self) -> Result<ChatRequest, ModelError> {
        if self.adapter == AdapterKind::OpenAIResp {
            return Ok(ChatRequest::default());
        }
        let chat = ChatRequest::new(messages::convert(&self.request.messages, self.access)?);
        // Ollama has no other way to be kept from a call.
        let is_barred =
            self.access.adapter == AdapterKind::Ollama && self.request.tuning.tool_choice.is_some();
        let tools = self.request.tools.iter().map(|tool| {
            chat::Tool::new(tool.name.as_str())
                .with_description(&tool.description)
                .with_schema(tool.input_schema.clone())
        });
        Ok(if self.request.tools.is_empty() || is_barred { chat } else { chat.with_tools(tools) })
    }

    pub fn options(&self) -> Result<ChatOptions, ModelError> {
        let Request { tuning, max_tokens, api_key, .. } = self.request;
        let effort = tuning.reasoning_effort.map(|effort| match effort {
            ReasoningEffort::Low => chat::ReasoningEffort::Low,
            ReasoningEffort::High => chat::ReasoningEffort::High,
            _ => chat::ReasoningEffort::Medium,
        });
        let reasoning_effort = tuning.thinking_budget.map(chat::ReasoningEffort::Budget).or(effort);
        let ollamas_key = api_key.as_ref().filter(|_| self.adapter == AdapterKind::Ollama);
        Ok(ChatOptions {
            max_tokens: Some(*max_tokens),
            temperature: tuning.temperature,
            top_p: tuning.top_p,
            stop_sequences: tuning.stop_sequences.clone(),
            tool_choice: tuning.tool_choice.as_ref().map(|choice| match choice {
                ToolChoice::Tool(name) => chat::ToolChoice::tool(name),
                ToolChoice::None => chat::ToolChoice::None,
                _ => chat::ToolChoice::Required,
            }),
            response_format: self
                .answer_schema
                .map(|schema| ChatResponseFormat::JsonSpec(JsonSpec::new("answer", schema.clone()))),
            capture_usage: Some(true),
            capture_content: Some(true),
            // See `completions`.
            capture_tool_calls: Some(self.adapter != AdapterKind::OpenAI),
            // For gemini this also asks for thoughts, which a model that has none refuses.
            capture_reasoning_content: Some(
                self.adapter != AdapterKind::Gemini || reasoning_effort.is_some(),
            ),
            reasoning_effort,
            prompt_cache_key: (self.access.adapter == AdapterKind::OpenAIResp).then(|| self.cache_key()),
            extra_headers: ollamas_key
                .map(|key| ("Authorization".to_owned(), format!("Bearer {}", key.expose())).into()),
            extra_body: Some(self.own_fields()?),
            ..ChatOptions::default()
        })
    }

    /// The same for requests that begin alike. Without one, `genai` turns the caching of newer models off.
    fn cache_key(&self) -> String {
        let first = self.request.messages.first().and_then(|message| message.text()).unwrap_or_default();
        hex(&Sha256::digest(first)[..16])
    }

    fn own_fields(&self) -> Result<Value, ModelError> {
        let mut fields = json!({});
        if self.has_misread_name() {
            fields["model"] = json!(self.request.model);
        }
        if let Some(tools) = self.own_tools().filter(|_| !self.request.tools.is_empty()) {
            fields["tools"] = tools;
        }
        if let Some(tokens) = self.anthropics_budget() {
            fields["thinking"] = json!({"type": "enabled", "budget_tokens": tokens});
        }
        if self.adapter == AdapterKind::OpenAIResp {
            if !self.request.tuning.stop_sequences.is_empty() {
                return Err(ModelError::new(
                    ModelErrorKind::BadRequest,
                    "it takes no `stop_sequences`; drop them",
                ));
            }
            fields["input"] = responses::input(&self.request.messages)?.into();
            // Not every account may ask for a summary.
            let effort = self.request.tuning.reasoning_effort;
            fields["reasoning"] =
                effort.map_or_else(|| json!({}), |effort| json!({"effort": effort, "summary": "auto"}));
        }
        Ok(fields)
    }

    /// `genai` sends a newer model a budget in a form that is refused, and makes one of an effort
    /// that may not fit `max_tokens`.
    fn anthropics_budget(&self) -> Option<u32> {
        let Request { model, tuning, max_tokens, .. } = self.request;
        let effort =
            tuning.reasoning_effort.filter(|_| CLAUDE_WITHOUT_EFFORT.iter().any(|part| model.contains(part)));
        let of_effort = effort.map(|effort| match effort {
            ReasoningEffort::Low => MIN_THINKING_BUDGET,
            ReasoningEffort::High => max_tokens / 4 * 3,
            _ => max_tokens / 2,
        });
        let tokens = tuning.thinking_budget.or(of_effort)?.max(MIN_THINKING_BUDGET);
        (self.adapter == AdapterKind::Anthropic).then_some(tokens)
    }

    /// `genai` would put the provider's own tool in place of a user's `web_search`.
    fn own_tools(&self) -> Option<Value> {
        let tools = |schema_key: &str, more: Value| -> Value {
            let entry = |OfferedTool { name, description, input_schema, .. }: &OfferedTool| {
                let mut entry = more.clone();
                (entry["name"], entry["description"]) = (json!(name), json!(description));
                entry[schema_key] = input_schema.clone();
                entry
            };
            self.request.tools.iter().map(entry).collect()
        };
        match self.adapter {
            AdapterKind::Anthropic => Some(tools("input_schema", json!({}))),
            AdapterKind::OpenAIResp => {
                Some(tools("parameters", json!({"type": "function", "strict": false})))
            }
            AdapterKind::Gemini => {
                Some(json!([{"functionDeclarations": tools("parametersJsonSchema", json!({}))}]))
            }
            _ => None,
        }
    }
}
