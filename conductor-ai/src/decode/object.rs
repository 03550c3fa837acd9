//! Structs and maps.

use serde_json::{Map, Value};

use super::{At, Decoder, Step, siblings};
use crate::schema::shape::{Field, Kind, Node, Object, Origin};
use crate::schema::{expectation, is_json_text};

const NO_SUCH_FIELD: &str = "no such field; leave it out";

impl Decoder<'_> {
    pub(super) fn object(
        &mut self,
        object: &Object,
        entries: &Map<String, Value>,
        at: &At<'_>,
    ) -> Option<Value> {
        let mut conformed = Map::new();
        let mut taken = Vec::new();
        let mut absent = Vec::new();
        for field in &object.fields {
            let siblings = siblings::below(self.shape, at, Step::Key(&field.name));
            let mut at = At { siblings: &siblings, ..at.child(Step::Key(&field.offered_name)) };
            at.in_json_text |= field.is_shared_text && !is_json_text(&field.node);
            let entry = find(object, field, entries);
            taken.extend(entry.map(|(key, _)| key));
            match entry {
                Some((_, value)) if field.is_needed() || !self.is_left_out(&field.node, value) => {
                    conformed.insert(field.name.clone(), self.value(&field.node, value, &at));
                }
                None if field.is_needed() => {
                    self.problem(&at, &format!("missing; expected {}", expectation(&field.node)));
                }
                _ if field.required => {
                    self.findings.adjusted += usize::from(entry.is_none_or(|(_, value)| !value.is_null()));
                    conformed.insert(field.name.clone(), Value::Null);
                }
                Some(_) => self.findings.adjusted += 1,
                None => absent.push(field),
            }
        }
        for (key, value) in entries.iter().filter(|(key, _)| !taken.contains(key)) {
            let (parent, siblings) = (at, siblings::below(self.shape, at, Step::Key(key)));
            let at = At { siblings: &siblings, ..at.child(Step::Key(key)) };
            if object.field(key).is_some() {
                self.problem(&at, "given under two names");
            } else if let Some(rest) = &object.rest {
                // No schema describes these keys, so none was offered as JSON text.
                conformed.insert(key.clone(), self.value(rest, value, &At { in_json_text: true, ..at }));
            } else if let Some(other) = siblings::taking(self.shape, parent, key).filter(|_| !object.closed) {
                if at.in_json_text || !self.is_left_out(other.node, value) {
                    let name = other.field.map_or(key, |field| &field.name);
                    conformed.insert(name.clone(), other.restore(self.shape, value, at.in_json_text));
                }
            } else if let Some(meant) = absent.iter().find(|field| is_typo(key, &field.offered_name)) {
                self.problem(&at, &format!("no such field; did you mean `{}`?", meant.offered_name));
            } else if !object.closed {
                // Dropped, so that no guardrail or approver judges what the tool will not get. An
                // object that lists no fields at all is free-form.
                self.findings.unused += usize::from(!is_blank(value));
                if object.fields.is_empty() && at.depth > 1 {
                    conformed.insert(key.clone(), value.clone());
                } else if !is_blank(value) {
                    self.findings.unlisted.push(at.locate(NO_SUCH_FIELD));
                }
            } else if is_blank(value) {
                self.findings.adjusted += 1;
            } else {
                self.problem(&at, NO_SUCH_FIELD);
            }
        }
        object.size.allows(conformed.len()).then_some(Value::Object(conformed))
    }

    /// Whether an optional field's value stands for none. Null is a value where the schema names it,
    /// except to a Rust type, whose default it stands for.
    fn is_left_out(&self, node: &Node, value: &Value) -> bool {
        let target = self.shape.resolved(node);
        let takes_null = match self.shape.origin {
            Origin::RustType => false,
            Origin::Derived => node.nullable || target.nullable || target.kind == Kind::Null,
            Origin::HandWritten => {
                node.nullable || target.nullable || target.variants().iter().any(Node::accepts_null)
            }
        };
        let is_null = value.is_null() || (value == "null" && is_json_text(node));
        declines(node, value) && !(takes_null && is_null)
    }
}

/// A field's entry: under the name that was offered, its own, or one such as `userId` for `user_id`.
pub(super) fn find<'a>(
    object: &Object,
    field: &Field,
    entries: &'a Map<String, Value>,
) -> Option<(&'a String, &'a Value)> {
    let letters = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let is_free =
        |key: &str| object.fields.iter().all(|other| other.name != key && other.offered_name != key);
    entries.get_key_value(&field.offered_name).or_else(|| entries.get_key_value(&field.name)).or_else(|| {
        let wanted = letters(&field.name);
        let is_unambiguous =
            || object.fields.iter().filter(|other| letters(&other.name) == wanted).count() == 1;
        entries.iter().find(|(key, _)| {
            object.rest.is_none() && letters(key) == wanted && is_free(key) && is_unambiguous()
        })
    })
}

/// Whether a model is saying "no value" for an optional field, in one of the ways that models do.
fn declines(node: &Node, value: &Value) -> bool {
    let may_be_text = node.variants().iter().any(|variant| match &variant.kind {
        Kind::Any | Kind::Text(_) | Kind::Recursive(_) => true,
        Kind::Choice(choices) => choices.iter().any(|choice| choice.value == *value),
        _ => false,
    });
    value.is_null() || (!may_be_text && value.as_str().is_some_and(|text| matches!(text.trim(), "" | "null")))
}

fn is_typo(key: &str, name: &str) -> bool {
    name.len() >= 4 && key.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(key, name) == 1
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}
