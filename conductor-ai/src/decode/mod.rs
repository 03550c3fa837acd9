//! Turns the arguments that a model sent into those that the tool's type expects.
//!
//! Whatever has one meaning is accepted, and whatever would lose information is refused with a
//! message that the model can act on.

mod object;
mod scalar;
mod siblings;
mod union;
mod verify;

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::ToolError;
use crate::length::json_length;
use crate::schema::read::is_reserved;
use crate::schema::shape::{Kind, List, Node, Shape};
use crate::schema::values::{is_same, repeated};
use crate::schema::{expectation, is_json_text};

const MAX_BYTES: usize = 1024 * 1024;
/// How deep a call's arguments may be nested.
pub const MAX_DEPTH: usize = 64;
/// Bounds the search through untagged recursive enums, which is exponential at worst.
const MAX_STEPS: usize = 2_000_000;
const MAX_PROBLEMS_SHOWN: usize = 10;
const MAX_VALUE_SHOWN: usize = 80;

/// How far arguments have come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// As the portable schema offers them, with some values as JSON text.
    Offered,
    /// Decoded before, so that a string is not to be read as JSON text a second time.
    Decoded,
}

/// What becomes of a key that an open object does not list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unlisted {
    Dropped,
    Refused,
}

/// Checks `arguments` against `shape`, and returns them in the form that serde expects.
pub(crate) fn conform(shape: &Shape, arguments: Value, form: Form) -> Result<Value, ToolError> {
    conform_counting(shape, arguments, form, Unlisted::Dropped).map(|(conformed, _)| conformed)
}

/// The same, with the number of values that no field has taken.
pub(crate) fn conform_counting(
    shape: &Shape,
    arguments: Value,
    form: Form,
    unlisted: Unlisted,
) -> Result<(Value, usize), ToolError> {
    let mut arguments = if arguments.is_null() { Value::Object(Map::new()) } else { arguments };
    if let Value::Object(arguments) = &mut arguments {
        arguments.retain(|key, _| !is_reserved(key));
    }
    if is_too_deep(&arguments, MAX_DEPTH) {
        return Err(invalid(format!("they are nested more than {MAX_DEPTH} levels deep")));
    }
    if json_length(&arguments) > MAX_BYTES {
        return Err(invalid(format!("they are over {MAX_BYTES} bytes; send less at a time")));
    }
    let mut decoder = Decoder { shape, steps: 0, findings: Findings::default() };
    let conformed =
        decoder.parsed(&shape.root, &arguments, &At { in_json_text: form == Form::Decoded, ..At::ROOT });
    if decoder.steps > MAX_STEPS {
        return Err(invalid("they are too complex to decode; send less at a time"));
    }
    if unlisted == Unlisted::Refused {
        decoder.findings.problems.append(&mut decoder.findings.unlisted);
    }
    match decoder.findings.problems.as_slice() {
        [] => {
            shape.source.iter().try_for_each(|source| verify::check(source, &conformed)).map_err(invalid)?;
            Ok((conformed, decoder.findings.unused))
        }
        problems => {
            let mut shown = problems[..problems.len().min(MAX_PROBLEMS_SHOWN)].join("; ");
            if problems.len() > MAX_PROBLEMS_SHOWN {
                shown = format!("{shown}; and {} more", problems.len() - MAX_PROBLEMS_SHOWN);
            }
            Err(invalid(shown))
        }
    }
}

/// Builds the Rust value from conforming JSON, which stands at the field `name` if there is one.
pub(crate) fn deserialize<T: DeserializeOwned>(value: &Value, name: Option<&str>) -> Result<T, ToolError> {
    serde_path_to_error::deserialize(value).or_else(|error| {
        // `()` and unit structs stand for "no arguments", but serde builds them from null alone.
        if let (None, Ok(unit)) = (name, T::deserialize(&Value::Null)) {
            return Ok(unit);
        }
        let inner = error.path().to_string();
        let path = match (name, inner.as_str()) {
            (None, ".") => return Err(invalid(error.inner())),
            (None, inner) => inner.to_owned(),
            (Some(name), ".") => name.to_owned(),
            (Some(name), inner) => format!("{name}{}{inner}", if inner.starts_with('[') { "" } else { "." }),
        };
        let came = error.path().iter().try_fold(value, |value, segment| match segment {
            serde_path_to_error::Segment::Seq { index } => value.get(index),
            segment => value.get(segment.to_string()),
        });
        let came = came.map(|value| format!(", got {}", excerpt(value))).unwrap_or_default();
        Err(invalid(format!("`{path}`: {}{came}", error.inner())))
    })
}

fn invalid(problem: impl fmt::Display) -> ToolError {
    ToolError::terminal(format!("Invalid arguments: {problem}"))
}

/// Whether `value` has lists and objects nested more than `levels` deep.
pub fn is_too_deep(value: &Value, levels: usize) -> bool {
    let below = |child| levels == 0 || is_too_deep(child, levels - 1);
    match value {
        Value::Array(items) => items.iter().any(below),
        Value::Object(entries) => entries.values().any(below),
        _ => false,
    }
}

fn mismatch(node: &Node, value: &Value) -> String {
    format!("expected {}, got {}", expectation(node), excerpt(value))
}

fn given_twice(item: &Value) -> String {
    format!("{} is given twice; give each item once", excerpt(item))
}

fn excerpt(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(MAX_VALUE_SHOWN) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// A place in the arguments.
#[derive(Clone, Copy)]
struct At<'a> {
    parent: Option<(&'a At<'a>, Step<'a>)>,
    depth: usize,
    /// Inside JSON text every value has its own type, so no string is JSON text again.
    in_json_text: bool,
    /// What the other variants of the unions above have at this place.
    siblings: &'a [&'a Node],
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl At<'_> {
    const ROOT: At<'static> = At { parent: None, depth: 0, in_json_text: false, siblings: &[] };

    fn child<'a>(&'a self, step: Step<'a>) -> At<'a> {
        At {
            parent: Some((self, step)),
            depth: self.depth + 1,
            in_json_text: self.in_json_text,
            siblings: &[],
        }
    }

    fn locate(&self, problem: &str) -> String {
        if self.parent.is_some() { format!("`{self}`: {problem}") } else { problem.to_owned() }
    }
}

impl fmt::Display for At<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parent {
            None => Ok(()),
            Some((parent, Step::Index(index))) => write!(formatter, "{parent}[{index}]"),
            Some((parent, Step::Key(key))) if parent.parent.is_none() => formatter.write_str(key),
            Some((parent, Step::Key(key))) => write!(formatter, "{parent}.{key}"),
        }
    }
}

#[derive(Default)]
struct Findings {
    problems: Vec<String>,
    /// A problem for each key that was dropped. They rule out no variant, since an open object allows them.
    unlisted: Vec<String>,
    /// Values that no field took, and values that were converted: the best variant has fewest.
    unused: usize,
    converted: usize,
    /// Nulls, blanks and quotes that were taken out or put in, which decide between variants that are level.
    adjusted: usize,
}

impl Findings {
    fn is_clean(&self) -> bool {
        self.problems.is_empty() && self.converted == 0
    }
}

struct Decoder<'a> {
    shape: &'a Shape,
    steps: usize,
    findings: Findings,
}

impl Decoder<'_> {
    fn value(&mut self, node: &Node, value: &Value, at: &At<'_>) -> Value {
        if at.in_json_text || !is_json_text(node) {
            return self.parsed(node, value, at);
        }
        let at = At { in_json_text: true, ..*at };
        // Text that is not JSON of the right form may be a string that the model left unquoted.
        let Some(parsed) = value.as_str().and_then(parse) else {
            return self.parsed(node, value, &at);
        };
        let (conformed, findings) = self.attempt(node, &parsed, &at);
        let unquoted = (!findings.is_clean() && !parsed.is_string()).then(|| self.attempt(node, value, &at));
        match unquoted {
            Some(unquoted) if unquoted.1.is_clean() => {
                self.findings.adjusted += 1;
                self.adopt(unquoted)
            }
            _ => self.adopt((conformed, findings)),
        }
    }

    /// Decodes a value that is no longer wrapped in JSON text.
    fn parsed(&mut self, node: &Node, value: &Value, at: &At<'_>) -> Value {
        self.steps += 1;
        if self.steps > MAX_STEPS || (value.is_null() && node.accepts_null()) {
            return Value::Null;
        }
        if at.depth > 2 * MAX_DEPTH {
            return self.problem(at, &format!("nested more than {MAX_DEPTH} levels deep"));
        }
        let conformed = match (&node.kind, value) {
            (Kind::Any, _) => Some(value.clone()),
            (Kind::Recursive(reference), _) => {
                // Counted as a level, so that a type that is only a reference to itself ends too.
                let at = At { depth: at.depth + 1, ..*at };
                self.shape.recursive.get(reference).map(|target| self.parsed(target, value, &at))
            }
            (Kind::Union(union), _) => self.union(union, value, at),
            (Kind::List(list), Value::Array(items)) => self.list(&[], list, items, at),
            (Kind::Tuple(members, list), Value::Array(items)) => self.list(members, list, items, at),
            (Kind::Object(object), Value::Object(entries)) => self.object(object, entries, at),
            (Kind::List(_) | Kind::Tuple(..) | Kind::Object(_), Value::String(text)) => {
                self.findings.converted += 1;
                parse(text).filter(|parsed| !parsed.is_string()).map(|parsed| self.parsed(node, &parsed, at))
            }
            (Kind::Number(numeric), _) if scalar::overflows(numeric, value) => {
                return self.problem(at, &format!("{} is too large for this parameter", excerpt(value)));
            }
            (kind, _) => scalar::conform(kind, value).inspect(|conformed| {
                self.findings.converted += usize::from(!is_same(conformed, value));
            }),
        };
        conformed.unwrap_or_else(|| self.problem(at, &mismatch(node, value)))
    }

    /// A list, which is a tuple if it has leading `members`.
    fn list(&mut self, members: &[Node], list: &List, items: &[Value], at: &At<'_>) -> Option<Value> {
        if !members.is_empty() && !list.length.allows(items.len()) {
            return None;
        }
        let known_problems = self.findings.problems.len();
        let mut conformed = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let siblings = siblings::below(self.shape, at, Step::Index(index));
            let mut at = At { siblings: &siblings, ..at.child(Step::Index(index)) };
            // What a tuple does not describe was not offered as JSON text.
            at.in_json_text |= (1..=index).contains(&members.len()) && list.rest(members.len()).is_none();
            conformed.push(self.value(members.get(index).unwrap_or(&list.item), item, &at));
        }
        let must_differ = list.unique && self.findings.problems.len() == known_problems;
        if let Some(item) = must_differ.then(|| repeated(&conformed)).flatten() {
            return Some(self.problem(at, &given_twice(item)));
        }
        list.length.allows(conformed.len()).then_some(Value::Array(conformed))
    }

    /// Decodes without recording what was found.
    fn attempt(&mut self, node: &Node, value: &Value, at: &At<'_>) -> (Value, Findings) {
        let earlier = std::mem::take(&mut self.findings);
        let conformed = self.parsed(node, value, at);
        (conformed, std::mem::replace(&mut self.findings, earlier))
    }

    fn adopt(&mut self, (conformed, findings): (Value, Findings)) -> Value {
        self.findings.problems.extend(findings.problems);
        self.findings.unlisted.extend(findings.unlisted);
        self.findings.unused += findings.unused;
        self.findings.converted += findings.converted;
        self.findings.adjusted += findings.adjusted;
        conformed
    }

    fn problem(&mut self, at: &At<'_>, problem: &str) -> Value {
        self.findings.problems.push(at.locate(problem));
        Value::Null
    }
}

fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(|value| !is_too_deep(value, MAX_DEPTH))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::schema::{Input, Origin};

    #[test]
    fn a_documents_schema_loses_nothing_and_passes_over_what_it_cannot_enforce() {
        let with = |name: &str| json!({"type": "object", "properties": {name: {"type": "integer"}}});
        let properties = json!({
            "due": {"type": "string", "nullable": true},
            "either": {"oneOf": [with("a"), with("b")]},
            "code": {"type": "string", "allOf": [{"pattern": "^a"}, {"pattern": "z$"}, {"pattern": "("}]},
        });
        let input = Input::new(json!({"type": "object", "properties": properties}), Origin::Derived);
        let decode = |arguments| conform(input.shape().unwrap(), arguments, Form::Offered).ok();
        let arguments = json!({"due": null, "either": {"a": 1, "b": 2}, "code": "az"});
        assert_eq!(decode(arguments.clone()), Some(arguments));
        assert_eq!(decode(json!({"code": "ab"})), None);
    }
}
