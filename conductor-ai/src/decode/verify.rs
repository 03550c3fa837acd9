//! Checks decoded arguments against a hand-written schema itself, keyword by keyword.
//!
//! Decoding goes by the shape, which cannot say all that a schema can: that only one part of a
//! `oneOf` may fit, or which keys a pattern is for.

use std::collections::{BTreeSet, HashMap};
use std::ptr::from_ref;

use serde_json::{Map, Value};

use super::{At, Step, excerpt, given_twice, mismatch};
use crate::schema::read::{Keywords, is_never, numeric};
use crate::schema::shape::{Choice, Kind, Node, Origin, Text};
use crate::schema::source::{Source, item_keywords, target};
use crate::schema::values::{is_same, repeated};

/// The first problem, or else the keys that the schema has evaluated.
type Verdict<'a> = Result<BTreeSet<&'a str>, String>;

pub(super) fn check(source: &Source, arguments: &Value) -> Result<(), String> {
    Verifier::new(source).value(&source.document, arguments, &At::ROOT, false).map(drop)
}

struct Verifier<'a> {
    source: &'a Source,
    /// What each `$ref` made of each value, without which a recursive union takes exponential time.
    known: HashMap<(*const Value, *const Value, bool), Verdict<'a>>,
}

impl<'a> Verifier<'a> {
    fn new(source: &'a Source) -> Self {
        Self { source, known: HashMap::new() }
    }

    /// `is_merged` says that the schema is a part of one of [`Source::merged`].
    fn value(&mut self, schema: &Value, value: &'a Value, at: &At<'_>, is_merged: bool) -> Verdict<'a> {
        if is_never(schema) {
            return Err(at.locate("no value is allowed here; leave it out"));
        }
        if !schema.is_object() || (value.is_null() && schema["nullable"] == true) {
            return Ok(BTreeSet::new());
        }
        if let Some(problem) = self.own_problem(schema, value) {
            return Err(at.locate(&problem));
        }
        let is_merged = is_merged || self.source.merged.contains(schema);
        let mut evaluated = self.applied(schema, value, at, is_merged)?;
        match value {
            Value::Array(items) => self.items(schema, items, at)?,
            Value::Object(entries) => self.entries(schema, entries, at, is_merged, &mut evaluated)?,
            _ => {}
        }
        Ok(evaluated)
    }

    /// What breaks a keyword that has no schema of its own.
    fn own_problem(&self, schema: &Value, value: &Value) -> Option<String> {
        let keywords = Keywords::new(schema, "", Origin::Derived).ok()?;
        let expected = |kind| mismatch(&Node::new(kind), value);
        let types = keywords.get("type").and_then(|_| keywords.types().ok()).unwrap_or_default();
        if !types.is_empty() && !types.iter().any(|name| has_type(value, name)) {
            return Some(format!("expected a value of type {}, got {}", types.join(" or "), excerpt(value)));
        }
        let listed =
            [schema.get("const").map(std::slice::from_ref), schema["enum"].as_array().map(Vec::as_slice)];
        if let Some(values) =
            listed.into_iter().flatten().find(|all| !all.iter().any(|one| is_same(one, value)))
        {
            let choice = |value: &Value| Choice { value: value.clone(), description: None };
            return Some(expected(Kind::Choice(values.iter().map(choice).collect())));
        }
        let count = |min, max, count, unit| {
            let length = keywords.length(min, max).ok().filter(|length| !length.allows(count))?;
            let (side, limit) = match length.min.filter(|min| *min > count as u64) {
                Some(min) => ("least", min),
                None => ("most", length.max?),
            };
            Some(format!("expected at {side} {limit} {unit}, got {count}"))
        };
        match value {
            Value::Number(number) => numeric(&keywords, false)
                .ok()
                .filter(|limits| !limits.allows(number))
                .map(Kind::Number)
                .map(expected),
            Value::String(string) => {
                let pattern = schema["pattern"].as_str().and_then(|source| self.source.matchers.get(source));
                let length = keywords.length("minLength", "maxLength").unwrap_or_default();
                let text = Text { length, patterns: pattern.into_iter().cloned().collect(), format: None };
                (!text.allows(string)).then(|| expected(Kind::Text(text)))
            }
            Value::Array(items) => count("minItems", "maxItems", items.len(), "items")
                .or_else(|| (schema["uniqueItems"] == true).then(|| repeated(items))?.map(given_twice)),
            Value::Object(entries) => count("minProperties", "maxProperties", entries.len(), "entries")
                .or_else(|| {
                    let missing = keywords
                        .names("required")
                        .ok()?
                        .into_iter()
                        .find(|name| !entries.contains_key(*name))?;
                    Some(format!("`{missing}` is missing"))
                }),
            Value::Null | Value::Bool(_) => None,
        }
    }

    /// `$ref`, `allOf`, `anyOf` and `oneOf`.
    fn applied(&mut self, schema: &Value, value: &'a Value, at: &At<'_>, is_merged: bool) -> Verdict<'a> {
        let mut evaluated = BTreeSet::new();
        if let Some(target) =
            schema["$ref"].as_str().and_then(|reference| target(&self.source.document, reference))
        {
            let key = (from_ref(target), from_ref(value), is_merged);
            let verdict = self.known.get(&key).cloned().unwrap_or_else(|| {
                self.known.insert(key, Err(at.locate("its schema refers to itself without end")));
                let verdict = self.value(target, value, at, is_merged);
                self.known.insert(key, verdict.clone());
                verdict
            });
            evaluated.extend(verdict?);
        }
        for part in schema["allOf"].as_array().into_iter().flatten() {
            evaluated.extend(self.value(part, value, at, is_merged)?);
        }
        for keyword in ["anyOf", "oneOf"] {
            let Some(variants) = schema[keyword].as_array() else { continue };
            let verdicts = variants.iter().map(|variant| self.value(variant, value, at, is_merged));
            let (fitting, problems): (Vec<_>, Vec<_>) = verdicts.partition(Result::is_ok);
            if fitting.is_empty() {
                // The longest is mostly that of the variant which the value got furthest into.
                let furthest = problems.into_iter().filter_map(Result::err).max_by_key(String::len);
                return Err(furthest.unwrap_or_default());
            }
            if keyword == "oneOf" && fitting.len() > 1 {
                let problem = format!(
                    "{} fits {} of the alternatives; give exactly one",
                    excerpt(value),
                    fitting.len()
                );
                return Err(at.locate(&problem));
            }
            evaluated.extend(fitting.into_iter().flatten().flatten());
        }
        Ok(evaluated)
    }

    fn items(&mut self, schema: &Value, items: &'a [Value], at: &At<'_>) -> Result<(), String> {
        let (leading, others) = item_keywords(schema.get("items"));
        for (index, item) in items.iter().enumerate() {
            let schema = schema[leading].get(index).unwrap_or(&schema[others]);
            self.value(schema, item, &at.child(Step::Index(index)), false)?;
        }
        Ok(())
    }

    fn entries(
        &mut self,
        schema: &Value,
        entries: &'a Map<String, Value>,
        at: &At<'_>,
        is_merged: bool,
        evaluated: &mut BTreeSet<&'a str>,
    ) -> Result<(), String> {
        let matchers = &self.source.matchers;
        for (key, value) in entries {
            let at = at.child(Step::Key(key));
            if let Some(names) = schema.get("propertyNames") {
                let name = Value::from(key.as_str());
                let verdict = Verifier::new(self.source).value(names, &name, &At::ROOT, false);
                verdict.map_err(|problem| at.locate(&format!("as a key, {problem}")))?;
            }
            let patterned = schema["patternProperties"].as_object().into_iter().flatten();
            let matching =
                patterned.filter(|(source, _)| matchers.get(*source).is_some_and(|it| it.is_match(key)));
            let mut schemas: Vec<&Value> =
                matching.map(|(_, schema)| schema).chain(schema["properties"].get(key)).collect();
            if schemas.is_empty() {
                let unevaluated =
                    schema.get("unevaluatedProperties").filter(|_| !evaluated.contains(key.as_str()));
                let others = schema.get("additionalProperties").or(unevaluated);
                schemas.extend(others.filter(|others| !(is_merged && is_never(others))));
            }
            for schema in schemas {
                self.value(schema, value, &at, false)?;
                evaluated.insert(key);
            }
        }
        Ok(())
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => {
            name == "number" || (name == "integer" && number.as_f64().is_some_and(|n| n.fract() == 0.0))
        }
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}
