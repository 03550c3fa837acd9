//! Makes a usable schema of one that is faulty or too large. The API still checks what we then do not.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::schema::children;
use super::source::target;
use crate::length::json_length;
use crate::schema::{Origin, read};

const MAX_NODES: usize = 4_000;
/// Of the copies that references are replaced by.
const MAX_BYTES: usize = 4 * 1024 * 1024;
const MAX_LEVELS: usize = 24;

/// Gives the schema of a tool's arguments without what cannot be read, and adds to `notes` what that was.
pub(super) fn loosen(whole: &Value, notes: &mut Vec<String>) -> Value {
    let mut root = whole.clone();
    root.as_object_mut().and_then(|keywords| keywords.remove("$defs"));
    let inlined = |levels| {
        let mut inliner = Inliner { whole, open: Vec::new(), nodes: 0, bytes: 0, levels, is_cut: false };
        let mut schema = root.clone();
        inliner.inline(&mut schema, 0);
        (!inliner.is_full() || levels == 1).then_some((schema, inliner.is_cut, levels))
    };
    let (mut schema, is_cut, levels) = (1..=MAX_LEVELS).rev().find_map(inlined).unwrap_or_default();
    notes.extend(
        is_cut
            .then(|| format!("any JSON is taken where its schema repeats, or is over {levels} levels deep")),
    );
    let parameters = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    for (name, parameter) in parameters {
        repair(parameter, name, notes);
    }
    schema
}

struct Inliner<'a> {
    whole: &'a Value,
    open: Vec<String>,
    nodes: usize,
    bytes: usize,
    levels: usize,
    is_cut: bool,
}

impl Inliner<'_> {
    fn is_full(&self) -> bool {
        self.nodes > MAX_NODES || self.bytes > MAX_BYTES
    }

    fn inline(&mut self, schema: &mut Value, level: usize) {
        self.nodes += 1;
        let Some(keywords) = schema.as_object_mut() else { return };
        let reference = keywords.get("$ref").and_then(Value::as_str).map(str::to_owned);
        let is_repeated = reference.as_ref().is_some_and(|reference| self.open.contains(reference));
        if level > self.levels || self.is_full() || is_repeated || self.open.len() > MAX_LEVELS {
            keywords.retain(|keyword, _| keyword == "description");
            self.is_cut = true;
            return;
        }
        if let Some(reference) = reference {
            keywords.remove("$ref");
            let referred = target(&percent_decode_str(&reference).decode_utf8_lossy(), self.whole);
            self.bytes += referred.map_or(0, json_length);
            for (keyword, value) in referred.and_then(Value::as_object).into_iter().flatten() {
                keywords.entry(keyword).or_insert_with(|| value.clone());
            }
            self.open.push(reference);
            self.inline(schema, level);
            self.open.pop();
            return;
        }
        for (_, child) in children(keywords) {
            self.inline(child, level + 1);
        }
    }
}

/// Drops the innermost keywords that keep the schema at `path` from being read.
fn repair(schema: &mut Value, path: &str, notes: &mut Vec<String>) {
    if is_readable(schema) {
        return;
    }
    let Value::Object(keywords) = schema else {
        notes.push(format!("any JSON is taken for `{path}`, which has no schema"));
        *schema = json!({});
        return;
    };
    for (name, child) in
        children(keywords).into_iter().filter(|(name, child)| name.is_some() || **child != false)
    {
        repair(child, &name.map_or_else(|| path.to_owned(), |name| format!("{path}.{name}")), notes);
    }
    let mut given: Vec<_> = std::mem::take(keywords).into_iter().collect();
    // The type says most, so it is the last to go.
    given.sort_by_key(|(keyword, _)| (keyword != "type", keyword.clone()));
    let mut kept = Map::new();
    for (keyword, value) in given {
        kept.insert(keyword.clone(), value);
        if !is_readable(&kept.clone().into()) {
            kept.remove(&keyword);
            notes.push(format!("the `{keyword}` of `{path}` is faulty or too large, and is not checked"));
        }
    }
    *keywords = kept;
}

fn is_readable(schema: &Value) -> bool {
    read::read(&json!({"type": "object", "properties": {"value": schema}}), Origin::Derived).is_ok()
}
