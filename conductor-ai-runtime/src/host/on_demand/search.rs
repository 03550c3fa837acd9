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
    let names = scores(&entries.iter().map(|entry| words(&entry.name)).collect::<Vec<_>>(), &wanted);
    let texts = entries.iter().map(|entry| [words(&entry.description), words(&entry.details)].concat());
    let texts = scores(&texts.collect::<Vec<_>>(), &wanted);
    let written: Vec<&str> = query.split([' ', ',', '`', '"']).collect();
    // A word such as "list" may be a name too, and then says no more than it does of other tools.
    let is_named = |entry: &Entry| {
        (written.len() == 1 || words(&entry.name).len() > 1)
            && written.iter().any(|word| word.eq_ignore_ascii_case(&entry.name))
    };
    let score = |(entry, (name, text)): (&'a Entry, (f64, f64))| {
        (entry, if is_named(entry) { f64::MAX } else { NAME_WEIGHT * name + text })
    };
    let mut scored: Vec<_> = entries.iter().zip(names.into_iter().zip(texts)).map(score).collect();
    scored.retain(|(_, score)| *score > 0.0);
    scored.sort_by(|(_, left), (_, right)| right.total_cmp(left));
    scored.into_iter().take(MAX_FOUND).map(|(entry, _)| entry).collect()
}

#[expect(clippy::cast_precision_loss, reason = "they are counts of words")]
fn scores(texts: &[Vec<String>], wanted: &BTreeSet<String>) -> Vec<f64> {
    let total = texts.len() as f64;
    let mean_length = (texts.iter().map(Vec::len).sum::<usize>() as f64 / total).max(1.0);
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

/// The stems in a text, where `listAPIGroups` has three. In a script without spaces, each character is one.
fn words(text: &str) -> Vec<String> {
    let letters: Vec<char> = text.chars().collect();
    let stands_alone = |letter: char| letter >= '\u{2e80}';
    let mut words = vec![String::new()];
    for (index, &letter) in letters.iter().enumerate() {
        let before = index.checked_sub(1).map_or(' ', |index| letters[index]);
        let after = letters.get(index + 1).copied().unwrap_or(' ');
        let is_hump =
            letter.is_uppercase() && (!before.is_uppercase() || (after.is_lowercase() && after != 's'));
        if is_hump || !before.is_alphanumeric() || stands_alone(letter) || stands_alone(before) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| letter.is_alphanumeric()) {
            word.extend(letter.to_lowercase());
        }
    }
    words.iter().filter(|word| !word.is_empty()).map(|word| stem(word).to_owned()).collect()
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
