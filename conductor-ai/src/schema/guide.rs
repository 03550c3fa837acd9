//! The little of a shape that a workflow script needs to undo the server's rewriting.

use serde::Serialize;
use serde_json::Value;

use super::is_json_text;
use super::portable::merged;
use super::shape::{Field, Kind, Node, Object, Origin, Shape};

/// How to restore a value for a tool that our worker does not decode.
#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Guide {
    /// Leave it as it is.
    #[default]
    Keep,
    /// It is a string, even if it looks like JSON.
    Text,
    /// It was offered as JSON text.
    Json,
    /// Restore each item.
    Items(Box<Guide>),
    /// Give each field its own name.
    Fields {
        /// The fields.
        listed: Vec<FieldGuide>,
        /// Whether other keys are kept.
        open: bool,
    },
    /// It is a string in some variants of an enum and not in others.
    Ambiguous,
}

/// One field of a [`Guide`].
#[derive(Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct FieldGuide {
    pub name: String,
    pub offered: String,
    pub needed: bool,
    /// Whether null is a value, and not a way to leave it out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nullable: bool,
    pub guide: Guide,
}

impl Guide {
    /// For a tool's arguments, where an object without fields takes none.
    pub(crate) fn of(shape: &Shape) -> Self {
        Self::of_node(&shape.root, shape.origin)
    }

    fn of_node(node: &Node, origin: Origin) -> Self {
        let objects: Option<Vec<&Object>> = node.variants().iter().map(Node::as_object).collect();
        match (&node.kind, objects) {
            (Kind::Text(_), _) => Self::Text,
            (Kind::List(list), _) => Self::Items(Box::new(Self::nested(&list.item, origin))),
            (_, Some(objects)) => Self::Fields {
                listed: fields(&objects, origin),
                open: objects.iter().any(|object| object.rest.is_some()),
            },
            _ => Self::Keep,
        }
    }

    fn nested(node: &Node, origin: Origin) -> Self {
        if is_json_text(node) { Self::Json } else { Self::of_node(node, origin) }
    }

    /// The fields, if it is for a struct or an enum of them.
    pub fn fields(&self) -> &[FieldGuide] {
        match self {
            Self::Fields { listed, .. } => listed,
            _ => &[],
        }
    }

    /// Whether `value` has a list or an object where a string belongs, as it does once the server
    /// has parsed that string as JSON.
    pub fn finds_parsed_text(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Text, Value::Array(_) | Value::Object(_)) => true,
            (Self::Items(guide), Value::Array(items)) => {
                items.iter().any(|item| guide.finds_parsed_text(item))
            }
            (Self::Fields { listed, .. }, Value::Object(given)) => listed.iter().any(|field| {
                let value = given.get(&field.offered).or(given.get(&field.name));
                value.is_some_and(|value| field.guide.finds_parsed_text(value))
            }),
            _ => false,
        }
    }

    /// The name of a field, at any depth, that a script could not restore.
    pub(crate) fn ambiguous_field(&self) -> Option<&str> {
        match self {
            Self::Items(items) => items.ambiguous_field(),
            _ => self.fields().iter().find_map(|field| match &field.guide {
                Self::Ambiguous => Some(field.name.as_str()),
                inner => inner.ambiguous_field(),
            }),
        }
    }
}

fn fields(variants: &[&Object], origin: Origin) -> Vec<FieldGuide> {
    let mut guides: Vec<FieldGuide> = Vec::new();
    for field in variants.iter().flat_map(|variant| &variant.fields) {
        if guides.iter().any(|known| known.name == field.name) {
            continue;
        }
        let namesakes: Vec<&Field> =
            variants.iter().filter_map(|variant| variant.field(&field.name)).collect();
        let may_be_text =
            namesakes.iter().any(|other| matches!(other.node.kind, Kind::Text(_) | Kind::Choice(_)));
        guides.push(FieldGuide {
            name: field.name.clone(),
            offered: field.offered_name.clone(),
            needed: namesakes.len() == variants.len() && namesakes.iter().all(|other| other.is_needed()),
            nullable: origin != Origin::RustType && namesakes.iter().all(|other| other.node.nullable),
            guide: if field.is_shared_text && may_be_text {
                Guide::Ambiguous
            } else {
                Guide::nested(&merged(&namesakes), origin)
            },
        });
    }
    guides
}
