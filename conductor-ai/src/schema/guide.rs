//! The outline of a shape: where it has text, which the server's model may rewrite, and which fields it needs.

use serde_json::Value;

use super::is_json_text;
use super::portable::merged;
use super::shape::{Field, Kind, Node, Object, Shape};

/// What belongs in one place of a tool's arguments.
#[derive(Debug, Default, PartialEq)]
pub enum Guide {
    /// Anything else.
    #[default]
    Other,
    /// It is a string, even if it looks like JSON.
    Text,
    /// It was offered as JSON text.
    Json,
    /// A list of these.
    Items(Box<Guide>),
    /// An object.
    Fields {
        /// The fields.
        listed: Vec<FieldGuide>,
        /// Whether other keys are kept.
        open: bool,
    },
}

/// One field of a [`Guide`].
#[derive(Debug, PartialEq)]
pub struct FieldGuide {
    pub name: String,
    pub offered: String,
    pub needed: bool,
    pub guide: Guide,
}

impl Guide {
    /// For a tool's arguments, where an object without fields takes none.
    pub(crate) fn of(shape: &Shape) -> Self {
        Self::of_node(&shape.root)
    }

    fn of_node(node: &Node) -> Self {
        let objects: Option<Vec<&Object>> = node.variants().iter().map(Node::as_object).collect();
        match (&node.kind, objects) {
            (Kind::Text(_), _) => Self::Text,
            (Kind::List(list), _) => Self::Items(Box::new(Self::nested(&list.item))),
            (_, Some(objects)) => Self::Fields {
                listed: fields(&objects),
                open: objects.iter().any(|object| object.rest.is_some()),
            },
            _ => Self::Other,
        }
    }

    fn nested(node: &Node) -> Self {
        if is_json_text(node) { Self::Json } else { Self::of_node(node) }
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
}

fn fields(variants: &[&Object]) -> Vec<FieldGuide> {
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
            guide: if field.is_shared_text && may_be_text {
                Guide::Other
            } else {
                Guide::nested(&merged(&namesakes))
            },
        });
    }
    guides
}
