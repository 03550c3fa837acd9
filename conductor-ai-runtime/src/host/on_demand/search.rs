//! Finds tools by keywords, with BM25 over their names and over their descriptions.

use std::collections::BTreeSet;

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
    description: String,
    /// The method and the path of a request.
    details: String,
}

/// The search tool, with a body that searches `tools` and those that were `discovered`.
pub(crate) fn tool(tools: &[ToolDef], discovered: Vec<OfferedTool>) -> ToolDef {
    let own = tools.iter().map(tool_spec).filter(|tool| tool.on_demand).map(|tool| {
        let details = match &tool.kind {
            ToolKind::Http(http) => {
                format!("{} {}", http.method, http.url.splitn(4, '/').nth(3).unwrap_or_default())
            }
            _ => String::new(),
        };
        Entry { name: tool.name.clone(), description: tool.description.clone(), details }
    });
    let others = discovered.into_iter().map(|OfferedTool { name, description, .. }| Entry {
        name,
        description,
        details: String::new(),
    });
    let entries: Vec<Entry> = own.chain(others).collect();
    let search = move |arguments: Value, _| {
        let shown = |entry: &&Entry| json!({"name": entry.name, "description": clipped(&entry.description, MAX_SUMMARY_CHARS)});
        let found: Vec<Value> =
            best(&entries, arguments["query"].as_str().unwrap_or_default()).iter().map(shown).collect();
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
fn best<'a>(entries: &'a [Entry], query: &str) -> Vec<&'a Entry> {
    let wanted: BTreeSet<String> = words(query).into_iter().take(MAX_QUERY_WORDS).collect();
    let wanted: Vec<String> = wanted.into_iter().collect();
    let names = scores(entries.iter().map(|entry| [&*entry.name, ""]), &wanted);
    let texts = scores(entries.iter().map(|entry| [&*entry.description, &entry.details]), &wanted);
    let written: Vec<&str> = query.split([' ', ',', '`', '"']).collect();
    // A word such as "list" may be a name too, and then says no more than it does of other tools.
    let is_named = |entry: &Entry| {
        written.iter().any(|word| word.eq_ignore_ascii_case(&entry.name))
            && (written.len() == 1 || words(&entry.name).len() > 1)
    };
    let score = |(entry, (name, text)): (&'a Entry, (f64, f64))| {
        (entry, if is_named(entry) { f64::MAX } else { NAME_WEIGHT * name + text })
    };
    let mut scored: Vec<_> = entries.iter().zip(names.into_iter().zip(texts)).map(score).collect();
    scored.retain(|(_, score)| *score > 0.0);
    scored.sort_by(|(_, left), (_, right)| right.total_cmp(left));
    scored.into_iter().take(MAX_FOUND).map(|(entry, _)| entry).collect()
}

/// Each text is in two parts.
#[expect(clippy::cast_precision_loss, reason = "they are counts of words")]
fn scores<'a>(texts: impl Iterator<Item = [&'a str; 2]>, wanted: &[String]) -> Vec<f64> {
    let tally = |parts: [&str; 2]| {
        let (mut length, mut counts) = (0.0, vec![0.0; wanted.len()]);
        for part in parts {
            for_each_word(part, |word| {
                length += 1.0;
                wanted
                    .iter()
                    .position(|other| other == word)
                    .into_iter()
                    .for_each(|index| counts[index] += 1.0);
            });
        }
        (length, counts)
    };
    let tallies: Vec<(f64, Vec<f64>)> = texts.map(tally).collect();
    let total = tallies.len() as f64;
    let mean_length = (tallies.iter().map(|(length, _)| length).sum::<f64>() / total).max(1.0);
    let mut scores = vec![0.0; tallies.len()];
    for word in 0..wanted.len() {
        let having = tallies.iter().filter(|(_, counts)| counts[word] > 0.0).count() as f64;
        let rarity = ((total - having + 0.5) / (having + 0.5)).ln_1p();
        for (score, (length, counts)) in scores.iter_mut().zip(&tallies) {
            let (count, length) = (counts[word], 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / mean_length);
            *score += rarity * count * (SATURATION + 1.0) / (count + SATURATION * length);
        }
    }
    scores
}

fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for_each_word(text, |word| words.push(word.to_owned()));
    words
}

/// The stems in a text, where `listAPIGroups` has three. In a script without spaces, each character is one.
fn for_each_word(text: &str, mut take: impl FnMut(&str)) {
    let stands_alone = |letter: char| letter >= '\u{2e80}';
    let (mut word, mut before, mut letters) = (String::new(), ' ', text.chars().chain([' ']).peekable());
    while let Some(letter) = letters.next() {
        let mut begins_word = || letters.peek().is_some_and(|after| after.is_lowercase() && *after != 's');
        let is_hump = letter.is_uppercase() && (!before.is_uppercase() || begins_word());
        let is_letter = letter.is_alphanumeric();
        if !word.is_empty() && (is_hump || !is_letter || stands_alone(letter) || stands_alone(before)) {
            take(stem(&word));
            word.clear();
        }
        if is_letter {
            word.extend(letter.to_lowercase());
        }
        before = letter;
    }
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
        let entries = entries.map(|(name, text)| Entry {
            name: name.into(),
            description: text.into(),
            details: String::new(),
        });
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
            assert_eq!(best(&entries, query).first().map(|entry| &*entry.name), first, "{query}");
        }
    }
}
