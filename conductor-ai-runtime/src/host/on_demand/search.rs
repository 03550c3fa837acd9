//! Finds tools by keywords, with BM25 over their names and over their descriptions.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, OnceLock};

use conductor_ai::__runtime::{SEARCH_TOOL, ToolKind, tool_spec};
use conductor_ai::ToolDef;
use serde_json::{Value, json};

use super::fit::clipped;
use crate::protocol::model_call::OfferedTool;

const MAX_FOUND: usize = 5;
const MAX_QUERY_WORDS: usize = 64;
const MAX_SUMMARY_CHARS: usize = 160;
/// How much more a word counts in a name than in a description.
const NAME_WEIGHT: f64 = 2.0;
/// BM25's usual `k1` and `b`.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;

struct Entry {
    name: String,
    summary: String,
    /// The hashes of the words in its name, and of those in its description and its request's method and path.
    words: [Vec<u64>; 2],
}

/// An agent's own tools on demand. They are read at its first search.
#[derive(Clone, Default)]
pub(crate) struct Index(Arc<OnceLock<Vec<Entry>>>);

impl Entry {
    fn new(name: &str, description: &str, details: &str) -> Self {
        let words = [words(name), [words(description), words(details)].concat()];
        Self { name: name.to_owned(), summary: clipped(description, MAX_SUMMARY_CHARS), words }
    }

    fn of(tool: &ToolDef) -> Option<Self> {
        let tool = Some(tool_spec(tool)).filter(|tool| tool.on_demand)?;
        let details = match &tool.kind {
            ToolKind::Http(http) => {
                format!("{} {}", http.method, http.url.splitn(4, '/').nth(3).unwrap_or_default())
            }
            _ => String::new(),
        };
        Some(Self::new(&tool.name, &tool.description, &details))
    }
}

/// The search tool, with a body that searches `tools`, which have that `index`, and those that were `discovered`.
pub(crate) fn tool(tools: &[ToolDef], index: Index, discovered: Vec<OfferedTool>) -> ToolDef {
    let unread = if index.0.get().is_some() { Vec::new() } else { tools.to_vec() };
    let search = move |arguments: Value, _| {
        let own = index.0.get_or_init(|| unread.iter().filter_map(Entry::of).collect());
        let others: Vec<_> =
            discovered.iter().map(|tool| Entry::new(&tool.name, &tool.description, "")).collect();
        let entries: Vec<&Entry> = own.iter().chain(&others).collect();
        let shown = |entry: &Entry| json!({"name": entry.name, "description": entry.summary});
        let found: Vec<Value> =
            best(&entries, arguments["query"].as_str().unwrap_or_default()).into_iter().map(shown).collect();
        Ok(if found.is_empty() {
            json!("No tool matches. Try other words.")
        } else {
            json!({"tools": found})
        })
    };
    let offered =
        tools.iter().find(|tool| tool.name() == SEARCH_TOOL).map(|tool| tool.input_schema().clone());
    ToolDef::from_blocking_fn(SEARCH_TOOL, "", search).with_input_schema(offered.unwrap_or_default())
}

/// The best first. One that the query names stands before all others.
fn best<'a>(entries: &[&'a Entry], query: &str) -> Vec<&'a Entry> {
    let wanted: BTreeSet<u64> = words(query).into_iter().take(MAX_QUERY_WORDS).collect();
    let [names, texts] = [0, 1]
        .map(|part| scores(&entries.iter().map(|entry| &*entry.words[part]).collect::<Vec<_>>(), &wanted));
    let written: Vec<&str> = query.split([' ', ',', '`', '"']).collect();
    // A word such as "list" may be a name too, and then says no more than it does of other tools.
    let is_named = |entry: &Entry| {
        written.iter().any(|word| word.eq_ignore_ascii_case(&entry.name))
            && (written.len() == 1 || entry.words[0].len() > 1)
    };
    let score = |(entry, (name, text)): (&'a Entry, (f64, f64))| {
        (entry, if is_named(entry) { f64::MAX } else { NAME_WEIGHT * name + text })
    };
    let mut scored: Vec<_> = entries.iter().copied().zip(names.into_iter().zip(texts)).map(score).collect();
    scored.retain(|(_, score)| *score > 0.0);
    scored.sort_by(|(_, left), (_, right)| right.total_cmp(left));
    scored.into_iter().take(MAX_FOUND).map(|(entry, _)| entry).collect()
}

#[expect(clippy::cast_precision_loss, reason = "they are counts of words")]
fn scores(texts: &[&[u64]], wanted: &BTreeSet<u64>) -> Vec<f64> {
    let total = texts.len() as f64;
    let mean_length = (texts.iter().map(|text| text.len()).sum::<usize>() as f64 / total).max(1.0);
    let mut scores = vec![0.0; texts.len()];
    for word in wanted {
        let counts: Vec<f64> =
            texts.iter().map(|text| text.iter().filter(|other| *other == word).count() as f64).collect();
        let having = counts.iter().filter(|count| **count > 0.0).count() as f64;
        let rarity = ((total - having + 0.5) / (having + 0.5)).ln_1p();
        for ((score, count), text) in scores.iter_mut().zip(counts).zip(texts) {
            let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * text.len() as f64 / mean_length;
            *score += rarity * count * (SATURATION + 1.0) / (count + SATURATION * length);
        }
    }
    scores
}

/// The hashes of the stems in a text, where `listAPIGroups` has three. In a script without spaces, each character is one.
fn words(text: &str) -> Vec<u64> {
    let (mut words, hasher) = (Vec::new(), BuildHasherDefault::<DefaultHasher>::new());
    let stands_alone = |letter: char| letter >= '\u{2e80}';
    let (mut word, mut before, mut letters) = (String::new(), ' ', text.chars().chain([' ']).peekable());
    while let Some(letter) = letters.next() {
        let mut begins_word = || letters.peek().is_some_and(|after| after.is_lowercase() && *after != 's');
        let is_hump = letter.is_uppercase() && (!before.is_uppercase() || begins_word());
        let is_letter = letter.is_alphanumeric();
        if !word.is_empty() && (is_hump || !is_letter || stands_alone(letter) || stands_alone(before)) {
            words.push(hasher.hash_one(stem(&word)));
            word.clear();
        }
        if is_letter {
            word.extend(letter.to_lowercase());
        }
        before = letter;
    }
    words
}

/// Enough to match the forms of an English word.
fn stem(word: &str) -> &str {
    let is_long = |stem: &&str| stem.len() >= 3;
    let stem = ["ies", "ing", "ed", "es"]
        .iter()
        .find_map(|end| word.strip_suffix(end).filter(is_long))
        .unwrap_or(word);
    Some(stem.trim_end_matches(['e', 's', 'y'])).filter(is_long).unwrap_or(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_tool_comes_first() {
        let entries = [
            ("listNamespacedPodTemplate", "list or watch objects of kind PodTemplate"),
            ("listNamespacedPod", "list or watch objects of kind Pod"),
            ("deleteNamespacedPod", "delete a Pod"),
            ("getAPIVersions", "get available versions"),
            ("put_policy", "Replaces a retention policy."),
            ("PostRefunds", "Gives money back for a charge."),
            ("tenki", "今日の天気を調べる"),
        ];
        let entries = entries.map(|(name, text)| Entry::new(name, text, ""));
        for (query, first) in [
            ("list pods in a namespace", Some("listNamespacedPod")),
            ("deleting pods", Some("deleteNamespacedPod")),
            ("api version", Some("getAPIVersions")),
            ("POLICIES", Some("put_policy")),
            ("refund charges", Some("PostRefunds")),
            ("list pod `listnamespacedpodtemplate`", Some("listNamespacedPodTemplate")),
            ("天気", Some("tenki")),
            ("weather", None),
            ("", None),
        ] {
            assert_eq!(best(&entries.each_ref(), query).first().map(|entry| &*entry.name), first, "{query}");
        }
    }
}
