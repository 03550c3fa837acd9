//! The little of a shape that a workflow script needs to undo the server's rewriting.

use serde::Serialize;

use super::is_json_text;
use super::shape::{Field, Kind, Node, Object};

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
    /// Give each field its own name, and drop the keys that no field has.
    Fields(Vec<FieldGuide>),
}

/// One field of a [`Guide`].
#[derive(Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct FieldGuide {
    pub name: String,
    pub offered: String,
    pub needed: bool,
    pub guide: Guide,
}

impl Guide {
    /// For a tool's arguments, where an object without fields takes none.
    pub(crate) fn of(node: &Node) -> Self {
        let records: Option<Vec<&Object>> = node
            .variants()
            .iter()
            .map(|variant| variant.as_object().filter(|object| object.rest.is_none()))
            .collect();
        match (&node.kind, records) {
            (Kind::Text(_), _) => Self::Text,
            (Kind::List(list), _) => Self::Items(Box::new(Self::nested(&list.item))),
            (_, Some(records)) => Self::Fields(fields(&records)),
            _ => Self::Keep,
        }
    }

    fn nested(node: &Node) -> Self {
        if is_json_text(node) { Self::Json } else { Self::of(node) }
    }

    /// The fields, if it is for a struct or an enum of them.
    pub fn fields(&self) -> &[FieldGuide] {
        match self {
            Self::Fields(fields) => fields,
            _ => &[],
        }
    }
}

fn fields(variants: &[&Object]) -> Vec<FieldGuide> {
    let mut guides: Vec<FieldGuide> = Vec::new();
    for field in variants.iter().flat_map(|variant| &variant.fields) {
        let guide = Guide::nested(&field.node);
        match guides.iter_mut().find(|known| known.name == field.name) {
            Some(known) if known.guide != guide => known.guide = Guide::Keep,
            Some(_) => {}
            None => guides.push(FieldGuide {
                name: field.name.clone(),
                offered: field.offered_name.clone(),
                needed: variants
                    .iter()
                    .all(|variant| variant.field(&field.name).is_some_and(Field::is_needed)),
                guide,
            }),
        }
    }
    guides
}
