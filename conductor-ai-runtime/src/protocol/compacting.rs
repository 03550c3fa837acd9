//! Shortens a model's conversation.

use conductor_ai::{Message, ToolResult};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::compaction::{Compacted, INSTRUCTIONS, Role, clear, compacted, pinned, role_of};
use crate::json_length;
use crate::protocol::images;
use crate::protocol::record::Entry;
use crate::protocol::usage::{CHARACTERS_PER_TOKEN, tokens_in};

/// A provider counts a picture by its area, which it caps, and not by its bytes.
const CHARACTERS_PER_IMAGE: usize = 1500 * CHARACTERS_PER_TOKEN;

/// An entry, in characters.
#[derive(Deserialize)]
struct Weighed {
    role: Role,
    size: usize,
    /// What clearing it would save.
    #[serde(default)]
    saving: usize,
    #[serde(default)]
    seeded: bool,
}

#[derive(Serialize)]
struct Decision {
    from: usize,
    summarises: bool,
}

/// A compaction that is worth doing now.
pub(crate) struct Due {
    pub from: usize,
    /// The size of the conversation, in characters and in tokens.
    size: usize,
    tokens: u64,
    /// The most characters of the text that the model is to summarise first, unless clearing results is enough.
    pub summary_limit: Option<usize>,
}

/// Asks for a summary of the `old` entries.
pub(crate) fn summary_request(old: &[Entry], limit: usize) -> Vec<Message> {
    vec![Message::system(INSTRUCTIONS), Message::user(transcript(old, limit))]
}

impl Due {
    /// The provider has `reported` so many tokens for the latest request.
    pub fn of(entries: &[Entry], above_tokens: u32, reported: u64, is_too_long: bool) -> Option<Self> {
        let weighed: Vec<Weighed> = entries.iter().map(weigh).collect();
        let Self { size, tokens, .. } =
            Self::sized(0, weighed.iter().map(|entry| entry.size).sum(), reported);
        let threshold =
            usize::try_from((size as u64).saturating_mul(above_tokens.into()) / tokens).unwrap_or(usize::MAX);
        let Decision { from, summarises } = decide(&weighed, threshold, is_too_long)?;
        let limit = if is_too_long { threshold.min(size / 2) } else { threshold };
        Some(Self { from, size, tokens, summary_limit: summarises.then_some(limit) })
    }

    /// One that has been decided on.
    pub fn at(from: usize, entries: &[Entry], reported: u64) -> Self {
        Self::sized(from, entries.iter().map(|entry| size_of(&entry.message)).sum(), reported)
    }

    fn sized(from: usize, size: usize, reported: u64) -> Self {
        // Dense text has more tokens than its length suggests.
        Self { from, size, tokens: reported.max(tokens_in(size)).max(1), summary_limit: None }
    }

    /// Gives the shorter conversation, and what tells of that.
    pub fn apply(&self, entries: Vec<Entry>, summary: Option<String>) -> (Vec<Entry>, Compacted) {
        let entries = compacted(entries, self.from, summary.as_deref());
        let size: usize = entries.iter().map(|entry| size_of(&entry.message)).sum();
        let after = self.tokens.saturating_mul(size as u64).div_ceil(self.size.max(1) as u64);
        (entries, Compacted { from: self.from, summary, before: self.tokens, after })
    }
}

/// What to do, if anything is worth doing. It aims at half of the limit, so that the next time is far off.
fn decide(entries: &[Weighed], threshold: usize, is_too_long: bool) -> Option<Decision> {
    let total: usize = entries.iter().map(|entry| entry.size).sum();
    if total <= threshold && !is_too_long {
        return None;
    }
    let limit = threshold.min(total);
    let from = first_recent(entries, limit, if is_too_long { 1 } else { 2 });
    let pinned = pinned(entries.iter().map(|entry| (entry.role, entry.seeded)));
    let old =
        || entries[..from].iter().zip(&pinned).filter_map(|(entry, is_pinned)| (!is_pinned).then_some(entry));
    let saving: usize = old().map(|entry| entry.saving).sum();
    let rest = old().map(|entry| entry.size).sum::<usize>() - saving;
    let summarises = total - saving > limit / 2 && rest >= limit.div_ceil(8).max(1);
    let is_worth_clearing = saving >= if is_too_long { 1 } else { limit.div_ceil(8).max(1) };
    (summarises || is_worth_clearing).then_some(Decision { from, summarises })
}

/// At least `turns` stay.
fn first_recent(entries: &[Weighed], limit: usize, turns: usize) -> usize {
    let (mut from, mut size, mut kept) = (entries.len(), 0, 0);
    for (index, entry) in entries.iter().enumerate().rev() {
        size += entry.size;
        // A result stays with its call.
        if entry.role == Role::Tool {
            continue;
        }
        if size > limit / 4 && (kept >= turns || entry.seeded) {
            break;
        }
        from = index;
        kept += usize::from(entry.role == Role::Assistant);
    }
    from
}

fn weigh(entry: &Entry) -> Weighed {
    let (size, mut cleared) = (size_of(&entry.message), entry.message.clone());
    clear(&mut cleared);
    Weighed {
        role: role_of(&entry.message),
        size,
        saving: size.saturating_sub(size_of(&cleared)),
        seeded: entry.seeded,
    }
}

pub(crate) fn size_of(message: &Message) -> usize {
    let (mut json, mut images) = (json!(message), Vec::new());
    images::take(&mut json, &mut images);
    json_length(&json) + images.len() * CHARACTERS_PER_IMAGE
}

/// The `old` entries as one text, which loses its results, and then its middle, if it is over the limit.
fn transcript(old: &[Entry], limit: usize) -> String {
    let mut messages: Vec<Message> = old.iter().map(|entry| entry.message.clone()).collect();
    let joined = |messages: &[Message]| messages.iter().flat_map(lines_of).collect::<Vec<_>>().join("\n\n");
    let mut text = joined(&messages);
    if text.len() > limit {
        messages.iter_mut().for_each(clear);
        text = joined(&messages);
    }
    if text.len() > limit {
        let boundary =
            |near| (near..text.len()).find(|index| text.is_char_boundary(*index)).unwrap_or(text.len());
        let middle = boundary(limit / 2)..boundary(text.len() - limit / 2);
        text.replace_range(middle, "\n\n[The middle is left out.]\n\n");
    }
    text
}

fn lines_of(message: &Message) -> Vec<String> {
    let as_text = |value: &Value| {
        let mut value = value.clone();
        images::take(&mut value, &mut Vec::new());
        value.as_str().map_or_else(|| value.to_string(), str::to_owned)
    };
    let said = |role, text: &str| (!text.is_empty()).then(|| format!("[{role}]: {text}"));
    match message {
        Message::User { text, .. } => said("user", text).into_iter().collect(),
        Message::Assistant(reply) => {
            let calls = reply
                .tool_calls
                .iter()
                .map(|call| format!("[call of {}]: {}", call.name, as_text(&call.arguments)));
            said("assistant", &reply.text).into_iter().chain(calls).collect()
        }
        Message::Tool { name, result: ToolResult::Value(value), .. } => {
            vec![format!("[result of {name}]: {}", as_text(value))]
        }
        Message::Tool { name, result: ToolResult::Error(error), .. } => {
            vec![format!("[error of {name}]: {error}")]
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::cases::{list, section};

    #[test]
    fn a_compaction_is_due_by_the_tokens_in_a_conversation() {
        for case in list(&section("compaction")["decisions"]) {
            let entries = Vec::<Weighed>::deserialize(&case["entries"]).unwrap();
            let threshold = usize::deserialize(&case["threshold"]).unwrap();
            assert_eq!(
                json!(decide(&entries, threshold, case["isTooLong"] == true)),
                case["decision"],
                "{}",
                case["name"]
            );
        }
    }

    #[test]
    fn a_compaction_clears_or_summarises_the_old_turns() {
        let cases = section("compaction");
        let entries = |json: &Value| Vec::<Entry>::deserialize(json).unwrap();
        for case in list(&cases["results"]) {
            let from = usize::deserialize(&case["from"]).unwrap();
            let found = compacted(entries(&cases["entries"]), from, case["summary"].as_str());
            assert_eq!(json!(found), json!(entries(&case["becomes"])));
        }
        for case in list(&cases["transcripts"]) {
            assert_eq!(
                transcript(&entries(&cases["entries"]), usize::deserialize(&case["limit"]).unwrap()),
                case["text"]
            );
        }
    }
}
