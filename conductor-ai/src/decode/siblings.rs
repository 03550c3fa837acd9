//! Keys that a value's own variant allows without listing them, and that another variant lists.

use std::collections::HashSet;

use serde_json::Value;

use super::{At, Step, parse};
use crate::schema::is_json_text;
use crate::schema::shape::{Field, Kind, Node, Shape};

static ANY: Node = Node::new(Kind::Any);

/// What a variant has one step further down.
pub(super) struct Child<'a> {
    pub node: &'a Node,
    pub field: Option<&'a Field>,
}

/// What each of `nodes`, in any of its variants, has at `step`.
fn children<'a>(shape: &'a Shape, nodes: &[&'a Node], step: Step<'_>) -> Vec<Child<'a>> {
    let unnamed = |node| Child { node, field: None };
    let variants = nodes.iter().flat_map(|node| shape.resolved(node).variants());
    let children = variants.filter_map(|variant| match (&shape.resolved(variant).kind, step) {
        (Kind::Any, _) => Some(unnamed(&ANY)),
        (Kind::List(list), Step::Index(_)) => Some(unnamed(&list.item)),
        (Kind::Tuple(members, list), Step::Index(index)) => {
            Some(unnamed(members.get(index).unwrap_or(&list.item)))
        }
        (Kind::Object(object), Step::Key(key)) => {
            let is_free_form = object.fields.is_empty() && !object.closed;
            match object.fields.iter().find(|field| field.offered_name == key || field.name == key) {
                Some(field) => Some(Child { node: &field.node, field: Some(field) }),
                None => object.rest.as_deref().or(is_free_form.then_some(&ANY)).map(unnamed),
            }
        }
        _ => None,
    });
    // A recursive union would otherwise multiply them at each level.
    let mut seen = HashSet::new();
    children.filter(|child| seen.insert(std::ptr::from_ref(child.node))).collect()
}

/// The siblings of the place one `step` below `at`.
pub(super) fn below<'a>(shape: &'a Shape, at: &At<'a>, step: Step<'_>) -> Vec<&'a Node> {
    children(shape, at.siblings, step).into_iter().map(|child| child.node).collect()
}

/// How another variant takes `key` of the object at `at`. At the root, only a field does.
pub(super) fn taking<'a>(shape: &'a Shape, at: &At<'a>, key: &str) -> Option<Child<'a>> {
    let children = children(shape, at.siblings, Step::Key(key)).into_iter();
    children
        .filter(|child| at.parent.is_some() || child.field.is_some())
        .min_by_key(|child| child.field.is_none())
}

impl Child<'_> {
    /// Undoes only how the value was offered: its own variant allows it, whatever it is.
    pub fn restore(&self, shape: &Shape, value: &Value, in_json_text: bool) -> Value {
        let may_be_plain =
            || self.node.variants().iter().any(|variant| matches!(variant.kind, Kind::Text(_)));
        let is_shared_text = self.field.is_some_and(|field| field.is_shared_text) && !may_be_plain();
        let is_text = !in_json_text && (is_json_text(self.node) || is_shared_text);
        let parsed = value.as_str().filter(|_| is_text).and_then(parse);
        let restore = |step, value: &Value| match children(shape, &[self.node], step).first() {
            Some(child) => (
                child.field.map(|field| field.name.clone()),
                child.restore(shape, value, in_json_text || is_text),
            ),
            None => (None, value.clone()),
        };
        match parsed.as_ref().unwrap_or(value) {
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| restore(Step::Index(index), item).1).collect()
            }
            Value::Object(entries) => entries
                .iter()
                .map(|(key, item)| {
                    let (name, item) = restore(Step::Key(key), item);
                    (name.unwrap_or_else(|| key.clone()), item)
                })
                .collect(),
            other => other.clone(),
        }
    }
}
