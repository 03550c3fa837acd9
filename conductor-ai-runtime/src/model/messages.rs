//! Our messages in the form that `genai` takes, and a reply's reasoning on its way out and back.

use conductor_ai::__runtime::split_data_url;
use conductor_ai::{Message, ModelError, ModelErrorKind, ModelReply, ToolResult};
use genai::adapter::AdapterKind;
use genai::chat::{CacheControl, ChatMessage, ChatRole, ContentPart, MessageContent, ToolCall, ToolResponse};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::access::Access;

const PDF: &str = "application/pdf";

/// One entry of a `Reasoning::opaque`. Runs store it, so its form is ours, and not that of `genai`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Thought {
    Signature {
        signature: String,
        /// Whether it goes on the reply's first call.
        is_of_call: bool,
    },
    /// What the signature before it signs.
    Signed(String),
    /// A block that goes back as it came.
    Block(Value),
    /// Whether openai means the text as a comment or as the answer.
    Phase(String),
}

impl Thought {
    pub fn all_in(content: &MessageContent) -> Vec<Self> {
        let of_call =
            content.tool_calls().first().and_then(|call| call.thought_signatures.clone()).unwrap_or_default();
        let thought = |part: &ContentPart| match part {
            ContentPart::ThoughtSignature(signature) => Some(Self::Signature {
                signature: signature.clone(),
                is_of_call: of_call.contains(signature),
            }),
            ContentPart::ReasoningContent(text) => Some(Self::Signed(text.clone())),
            ContentPart::Custom(custom) => Some(Self::Block(custom.data.clone())),
            _ => None,
        };
        content.iter().filter_map(thought).collect()
    }

    pub fn all_of(reply: &ModelReply) -> Vec<Self> {
        reply
            .reasoning
            .iter()
            .find_map(|reasoning| Vec::deserialize(&reasoning.opaque).ok())
            .unwrap_or_default()
    }
}

pub(super) fn convert(messages: &[Message], access: &Access) -> Result<Vec<ChatMessage>, ModelError> {
    let mut converted: Vec<ChatMessage> = Vec::new();
    for message in messages {
        let (role, parts) = match message {
            Message::System { text, .. } => (ChatRole::System, text_part(text)),
            Message::User { text, media, .. } => {
                let files = media.iter().map(|url| file_part(url, access.adapter));
                (ChatRole::User, files.chain(text_part(text).into_iter().map(Ok)).collect::<Result<_, _>>()?)
            }
            Message::Assistant(reply) => (ChatRole::Assistant, reply_parts(reply, access.adapter)),
            Message::Tool { call_id, name, result, .. } => {
                let response = ToolResponse::new(fit_id(call_id, access.adapter), result_text(result));
                (ChatRole::Tool, vec![response.with_fn_name(name).into()])
            }
            _ => continue,
        };
        match converted.last_mut() {
            _ if parts.is_empty() => {}
            // Ollama takes a message for each result, and the others one for all.
            Some(last)
                if role == ChatRole::Tool && last.role == role && access.adapter != AdapterKind::Ollama =>
            {
                last.content.extend(parts);
            }
            _ => converted.push(ChatMessage {
                role,
                content: MessageContent::from_parts(parts),
                options: None,
            }),
        }
    }
    if access.has_cache_marks {
        mark_for_cache(&mut converted);
    }
    Ok(converted)
}

/// Marks the instructions, the end of the request, and where the request before it ended. The last
/// is for a turn with more blocks than anthropic looks back over.
fn mark_for_cache(messages: &mut [ChatMessage]) {
    let last_of = |role| messages.iter().rposition(|message| message.role == role);
    let earlier_end = last_of(ChatRole::Assistant).and_then(|reply| reply.checked_sub(1));
    for index in [last_of(ChatRole::System), earlier_end, messages.len().checked_sub(1)].into_iter().flatten()
    {
        messages[index].options = Some(CacheControl::Ephemeral.into());
    }
}

/// A string is sent as it is, unless it is empty or would pass for one of the other results.
pub(super) fn result_text(result: &ToolResult) -> String {
    let is_compact_json = |text: &str| {
        serde_json::from_str::<Value>(text).is_ok_and(|value| value.to_string().len() == text.len())
    };
    match result {
        ToolResult::Value(Value::String(text)) if !text.trim().is_empty() && !is_compact_json(text) => {
            text.clone()
        }
        ToolResult::Value(value) => value.to_string(),
        ToolResult::Error(error) => json!({"error": error}).to_string(),
    }
}

/// Providers refuse a part that is blank.
fn text_part(text: &str) -> Vec<ContentPart> {
    Vec::from_iter((!text.trim().is_empty()).then(|| ContentPart::from_text(text)))
}

/// Another provider may have made the id.
fn fit_id(id: &str, adapter: AdapterKind) -> String {
    id.replace(|c: char| adapter == AdapterKind::Anthropic && !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn reply_parts(reply: &ModelReply, adapter: AdapterKind) -> Vec<ContentPart> {
    let said = text_part(&reply.text);
    if said.is_empty() && reply.tool_calls.is_empty() {
        return Vec::new();
    }
    let (mut parts, mut of_call) = (Vec::new(), Vec::new());
    for thought in Thought::all_of(reply) {
        parts.push(match thought {
            Thought::Signature { signature, is_of_call } => {
                of_call.extend(is_of_call.then(|| signature.clone()));
                ContentPart::ThoughtSignature(signature)
            }
            Thought::Signed(text) => ContentPart::ReasoningContent(text),
            Thought::Block(block) => ContentPart::from_custom(block, None),
            Thought::Phase(_) => continue,
        });
    }
    let unsigned = reply.reasoning.iter().filter(|reasoning| !reasoning.text.is_empty());
    if parts.is_empty() {
        parts.extend(unsigned.map(|reasoning| ContentPart::ReasoningContent(reasoning.text.clone())));
    }
    parts.extend(said);
    let mut signatures = Some(of_call).filter(|signatures| !signatures.is_empty());
    parts.extend(reply.tool_calls.iter().map(|call| {
        ContentPart::ToolCall(ToolCall {
            call_id: fit_id(&call.id, adapter),
            fn_name: call.name.clone(),
            fn_arguments: call.arguments.clone(),
            thought_signatures: signatures.take(),
        })
    }));
    parts
}

/// `genai` would leave out in silence what a provider does not take.
pub(super) fn file_part(url: &str, adapter: AdapterKind) -> Result<ContentPart, ModelError> {
    let refused = |problem: &str| Err(ModelError::new(ModelErrorKind::BadRequest, problem));
    if let Some((media_type, data)) = split_data_url(url) {
        if adapter == AdapterKind::Ollama && !media_type.starts_with("image/") {
            return refused("ollama takes no files but images; send the text, or choose another provider");
        }
        let name = (media_type == PDF).then(|| "attachment.pdf".to_owned());
        return Ok(ContentPart::from_binary_base64(media_type, data, name));
    }
    let path = url.split(['?', '#']).next().unwrap_or_default().to_ascii_lowercase();
    let media_type = match path.rsplit('.').next() {
        Some("pdf") => PDF,
        Some("png") => "image/png",
        Some("gif") => "image/gif",
        Some("webp") => "image/webp",
        _ => "image/jpeg",
    };
    let is_on_web = path.starts_with("https://") || path.starts_with("http://");
    match adapter {
        AdapterKind::Anthropic if is_on_web && media_type != PDF => Ok(ContentPart::from_custom(
            json!({"type": "image", "source": {"type": "url", "url": url}}),
            None,
        )),
        AdapterKind::Anthropic | AdapterKind::OpenAIResp if is_on_web => {
            Ok(ContentPart::from_binary_url(media_type, url, None))
        }
        AdapterKind::OpenAI if is_on_web && media_type != PDF => {
            Ok(ContentPart::from_binary_url(media_type, url, None))
        }
        AdapterKind::Gemini if is_on_web => Ok(ContentPart::from_binary_url(media_type, url, None)),
        _ => refused("the provider cannot read this file by its URL; give its bytes to `RunInput::attach`"),
    }
}
