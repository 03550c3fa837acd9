//! The names under which fields are offered to a model.

use std::collections::{BTreeMap, BTreeSet};

use crate::schema::is_json_text;
use crate::schema::portable::merged;
use crate::schema::shape::{Field, Kind, Node, Object};

const MAX_LENGTH: usize = 64;

/// Whether the server puts a key of this name among a tool's arguments.
pub(crate) fn is_reserved(name: &str) -> bool {
    name.starts_with("_agent_") || name == "_allowed_commands"
}

/// Whether every provider accepts this property name.
pub(crate) fn is_portable_name(name: &str) -> bool {
    name.len() <= MAX_LENGTH
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

/// Gives a stand-in name to each field whose own would not do.
pub(super) fn offer(node: &mut Node, is_root: bool) {
    // The variants of an enum are offered as one object, so they share one set of names.
    let objects = node.variants().iter().filter_map(Node::as_object);
    let names: BTreeSet<String> =
        objects.flat_map(|object| &object.fields).map(|field| field.name.clone()).collect();
    let mut taken = names.clone();
    let mut stand_ins = BTreeMap::new();
    // The server overwrites an argument named `method` with the tool's name.
    for name in names.into_iter().filter(|name| !is_portable_name(name) || (is_root && name == "method")) {
        let base = portable_spelling(&name);
        let mut stand_in = base.clone();
        for attempt in 0.. {
            if !is_reserved(&stand_in) && taken.insert(stand_in.clone()) {
                break;
            }
            stand_in = if attempt == 0 { format!("{base}_") } else { format!("p{attempt}_{base}") };
        }
        stand_ins.insert(name, stand_in);
    }
    mark_shared(node);
    assign(node, &stand_ins);
}

fn mark_shared(node: &mut Node) {
    let is_one_object = !is_json_text(node);
    let Kind::Union(union) = &mut node.kind else { return };
    let objects: Vec<Object> = union.variants.iter().filter_map(Node::as_object).cloned().collect();
    for variant in &mut union.variants {
        let Kind::Object(object) = &mut variant.kind else { continue };
        for field in &mut object.fields {
            let namesakes: Vec<&Field> =
                objects.iter().filter_map(|other| other.field(&field.name)).collect();
            field.is_shared_text = is_one_object
                && is_json_text(&merged(&namesakes))
                && namesakes.iter().any(|other| other.node.kind != field.node.kind);
        }
    }
}

fn assign(node: &mut Node, stand_ins: &BTreeMap<String, String>) {
    match &mut node.kind {
        Kind::Union(union) => union.variants.iter_mut().for_each(|variant| assign(variant, stand_ins)),
        Kind::List(list) => offer(&mut list.item, false),
        Kind::Tuple(members, list) => {
            members.iter_mut().chain([&mut *list.item]).for_each(|member| offer(member, false))
        }
        Kind::Object(object) => {
            for field in &mut object.fields {
                if let Some(stand_in) = stand_ins.get(&field.name) {
                    field.offered_name.clone_from(stand_in);
                }
                offer(&mut field.node, false);
            }
        }
        _ => {}
    }
}

fn portable_spelling(name: &str) -> String {
    let needs_prefix = !name.starts_with(|first: char| !first.is_ascii_digit());
    let letters =
        name.chars().map(|character| if character.is_ascii_alphanumeric() { character } else { '_' });
    // Room is left for what makes a clashing name unique.
    needs_prefix.then_some('_').into_iter().chain(letters).take(MAX_LENGTH - 8).collect()
}
