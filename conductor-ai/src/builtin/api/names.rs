//! A tool's name for each operation, different from all the others.

use std::collections::{BTreeMap, BTreeSet};

use super::operation::Operation;
use crate::names::MAX_LENGTH;

/// The ways to tell apart operations of one name, from the most readable.
const DISTINCTIONS: [fn(&Operation) -> String; 5] = [
    |operation| with_suffix(&operation.id, &operation.tags.join("_")),
    |operation| with_suffix(&operation.id, &operation.method.to_lowercase()),
    |operation| ending(&operation.id),
    |operation| with_suffix(&operation.id, &operation.path),
    |operation| with_suffix(&operation.id, &digest(operation)),
];

/// In the order of `operations`. One whose plain name is unique keeps it.
pub(super) fn distinct(operations: &[Operation]) -> Vec<String> {
    let mut names: Vec<String> = operations.iter().map(|operation| plain(&operation.id)).collect();
    let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, name) in names.iter().enumerate() {
        groups.entry(name.clone()).or_default().push(index);
    }
    let mut taken: BTreeSet<String> = groups.keys().cloned().collect();
    for group in groups.values().filter(|group| group.len() > 1) {
        let candidates =
            DISTINCTIONS.map(|name| group.iter().map(|index| name(&operations[*index])).collect::<Vec<_>>());
        let is_free = |names: &&Vec<String>| {
            names.iter().filter(|name| !taken.contains(*name)).collect::<BTreeSet<_>>().len() == names.len()
        };
        let chosen = candidates.iter().find(is_free);
        for (position, index) in group.iter().enumerate() {
            let numbered = (position + 1..=position + 1 + taken.len())
                .map(|number| with_suffix(&operations[*index].id, &number.to_string()));
            let mut choices = chosen.map(|names| names[position].clone()).into_iter().chain(numbered);
            names[*index] = choices.find(|name| taken.insert(name.clone())).unwrap_or_default();
        }
    }
    names
}

/// Its words, cut to the length of a name.
pub(super) fn plain(id: &str) -> String {
    let mut name = as_name(&words(id));
    name.truncate(MAX_LENGTH);
    name
}

pub(super) fn is_too_long(id: &str) -> bool {
    as_name(&words(id)).len() > MAX_LENGTH
}

fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

fn as_name(words: &str) -> String {
    let may_begin = words.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    format!("{}{words}", if may_begin { "" } else { "_" })
}

/// The plain name if `suffix` is of no use, which is taken.
fn with_suffix(id: &str, suffix: &str) -> String {
    let (mut name, suffix) = (plain(id), words(suffix));
    if (1..=MAX_LENGTH / 2).contains(&suffix.len()) {
        name.truncate(MAX_LENGTH - 1 - suffix.len());
        name = format!("{name}_{suffix}");
    }
    name
}

/// As many of the last words as fit.
fn ending(id: &str) -> String {
    let words = words(id);
    let endings = words.match_indices('_').map(|(index, _)| as_name(&words[index + 1..]));
    std::iter::once(as_name(&words))
        .chain(endings)
        .find(|name| name.len() <= MAX_LENGTH)
        .unwrap_or_else(|| plain(id))
}

/// FNV-1a, which unlike the standard library's hash is the same in every build.
fn digest(operation: &Operation) -> String {
    let identity = format!("{} {} {}", operation.method, operation.path, operation.id);
    let hash = identity
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{hash:08x}")
}
