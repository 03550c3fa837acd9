//! A conversation in the shape that every API has, with its replies as they came and its ids fitted.

use std::collections::{HashMap, HashSet};

use conductor_ai::__runtime::split_data_url;
use conductor_ai::{Message, ModelApi, ModelError, ModelErrorKind, ToolResult};
use sha2::{Digest, Sha256};

use super::catalog::Host;
use super::earlier;
use super::endpoint::Endpoint;
use super::original::Original;
use super::part::Part;
use crate::hex;
use crate::protocol::payload::split_media_type;
use crate::protocol::prompts::result_text;

pub(super) const PDF: &str = "application/pdf";
/// Openai's limit, which is the lowest.
const MAX_ID_LENGTH: usize = 40;
const MISTRAL_ID_LENGTH: usize = 9;

pub(super) enum Turn<'a> {
    System(&'a str),
    /// Its text is empty if it is blank.
    User {
        text: &'a str,
        files: Vec<File<'a>>,
    },
    Reply(Reply<'a>),
    Result {
        id: String,
        name: &'a str,
        text: String,
        is_error: bool,
    },
}

pub(super) struct Reply<'a> {
    pub parts: Vec<Part>,
    /// Whether they are as they came, and not made from its text and its calls.
    pub is_own: bool,
    /// Its reasoning as text.
    pub thought: &'a str,
    /// See [`Original::binding`].
    pub binding: Option<String>,
}

pub(super) struct File<'a> {
    pub media_type: &'a str,
    pub url: &'a str,
    /// The base64 of one from memory.
    pub data: Option<&'a str>,
}

/// Without `has_reasoning`, each reply is only its text and its calls.
pub(super) fn of<'a>(messages: &'a [Message], endpoint: &Endpoint, has_reasoning: bool) -> Vec<Turn<'a>> {
    let original_of = |message: &Message| match message {
        Message::Assistant(reply) if has_reasoning => {
            Original::of(reply, endpoint.api).or_else(|| earlier::original(reply, endpoint.api))
        }
        _ => None,
    };
    let originals: Vec<_> = messages.iter().map(original_of).collect();
    let start =
        originals.iter().rposition(|own| own.as_ref().is_some_and(|own| own.is_fresh_start)).unwrap_or(0);
    let (mut turns, mut ids) = (Vec::new(), Ids::default());
    for (index, (message, original)) in messages.iter().zip(originals).enumerate() {
        let is_blank = message.text().is_some_and(|text| text.trim().is_empty());
        turns.push(match message {
            Message::System { text, .. } if !is_blank => Turn::System(text),
            Message::User { text, media, .. } if !is_blank || !media.is_empty() => Turn::User {
                text: if is_blank { "" } else { text },
                files: media.iter().map(|url| File::of(url)).collect(),
            },
            // Reasoning that nothing follows is refused.
            Message::Assistant(reply) if !is_blank || !reply.tool_calls.is_empty() => {
                let original = original.filter(|_| index >= start);
                let reasoning = reply.reasoning.as_ref().filter(|_| has_reasoning && index >= start);
                let (is_own, binding) =
                    (original.is_some(), original.as_ref().and_then(|own| own.binding.clone()));
                let mut parts =
                    original.unwrap_or_else(|| Original::new(endpoint.api, Vec::new())).parts(reply);
                for part in &mut parts {
                    if let Part::Call { call, .. } = part {
                        call.id = ids.for_call(&call.id, is_own, endpoint);
                    }
                }
                Turn::Reply(Reply {
                    parts,
                    is_own,
                    thought: reasoning.map_or("", |reasoning| &reasoning.text),
                    binding,
                })
            }
            Message::Tool { call_id, name, result, .. } => {
                let is_error = matches!(result, ToolResult::Error(_));
                Turn::Result { id: ids.for_result(call_id), name, text: result_text(result), is_error }
            }
            _ => continue,
        });
    }
    turns
}

/// Another provider may have made an id, and a history may have one twice.
#[derive(Default)]
struct Ids {
    sent: HashSet<String>,
    /// What was sent for the calls with each id that have no result yet.
    open: HashMap<String, Vec<String>>,
}

impl Ids {
    fn for_call(&mut self, id: &str, is_own: bool, endpoint: &Endpoint) -> String {
        let (mut sent, mut tries) = (id.to_owned(), 0);
        while sent.is_empty() || !(is_own || is_fit_id(&sent, endpoint)) || !self.sent.insert(sent.clone()) {
            tries += 1;
            sent = hex(Sha256::digest(format!("{id}/{}/{tries}", self.sent.len())));
            sent.truncate(MISTRAL_ID_LENGTH);
        }
        self.open.entry(id.to_owned()).or_default().insert(0, sent.clone());
        sent
    }

    fn for_result(&mut self, id: &str) -> String {
        self.open.get_mut(id).and_then(Vec::pop).unwrap_or_else(|| id.to_owned())
    }
}

/// Whether the endpoint is known to take it, whoever has made it.
pub(super) fn is_fit_id(id: &str, endpoint: &Endpoint) -> bool {
    if endpoint.row.host == Host::Mistral {
        return id.len() == MISTRAL_ID_LENGTH && id.chars().all(|c| c.is_ascii_alphanumeric());
    }
    let is_word = id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    is_word && (id.len() <= MAX_ID_LENGTH || endpoint.api == ModelApi::Messages)
}

impl<'a> File<'a> {
    fn of(url: &'a str) -> Self {
        if let Some((media_type, data)) = split_data_url(url) {
            return Self { media_type, url, data: Some(data) };
        }
        let (url, given) = split_media_type(url);
        let path = url.split(['?', '#']).next().unwrap_or_default().to_ascii_lowercase();
        let media_type = given.unwrap_or(match path.rsplit('.').next() {
            Some("pdf") => PDF,
            Some("png") => "image/png",
            Some("gif") => "image/gif",
            Some("webp") => "image/webp",
            _ => "image/jpeg",
        });
        Self { media_type, url, data: None }
    }

    pub fn is_image(&self) -> bool {
        self.media_type.starts_with("image/")
    }

    /// Whether it is from memory, or on the web.
    pub fn is_in_reach(&self) -> bool {
        let scheme = self.url.split(':').next().unwrap_or_default();
        ["data", "http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
    }

    pub fn refusal(&self) -> ModelError {
        let remedy =
            if self.data.is_some() { "send its text" } else { "give its bytes to `RunInput::attach`" };
        let how = if self.data.is_some() { "" } else { " by this URL" };
        ModelError::new(
            ModelErrorKind::BadRequest,
            format!("the provider cannot read {}{how}; {remedy}", self.media_type),
        )
    }
}
