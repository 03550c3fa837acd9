//! Unions and intersections of shapes, which is how schemas spell enums and `flatten`.

use std::cmp::Ordering;

use super::shape::{Bound, Kind, Length, List, Node, Numeric, Object, Text, Union};

/// The shape of a value that fits any of `nodes`.
pub(super) fn union(nodes: Vec<Node>, tagged: bool) -> Node {
    let mut nullable = false;
    let mut tagged = tagged;
    let mut variants: Vec<Node> = Vec::new();
    let lone = nodes.iter().filter(|node| node.kind != Kind::Null).count() == 1;
    for mut node in nodes {
        nullable |= node.nullable || node.kind == Kind::Null;
        node.nullable = false;
        match node.kind {
            Kind::Null => {}
            _ if lone => variants.push(node),
            Kind::Union(inner) => {
                tagged &= inner.tagged;
                variants.extend(inner.variants);
            }
            Kind::Choice(mut choices) => {
                if let [only] = choices.as_mut_slice() {
                    only.description = node.description.or(only.description.take());
                }
                let known = variants.iter_mut().find_map(|variant| match &mut variant.kind {
                    Kind::Choice(known) => Some(known),
                    _ => None,
                });
                match known {
                    Some(known) => {
                        choices.retain(|new| known.iter().all(|old| old.value != new.value));
                        known.extend(choices);
                    }
                    None => variants.push(Node::new(Kind::Choice(choices))),
                }
            }
            _ if variants.iter().any(|variant| variant.kind == node.kind) => {}
            _ => variants.push(node),
        }
    }
    let node = match variants.len() {
        0 => Node::new(Kind::Null),
        1 => variants.swap_remove(0),
        _ => Node::new(Kind::Union(Union { variants, tagged })),
    };
    Node { nullable, ..node }
}

/// The shape of a value that fits both, or `None` if there is no such value.
pub(super) fn intersection(left: Node, right: Node) -> Option<Node> {
    let kind = match (left.kind, right.kind) {
        (Kind::Any, kind) | (kind, Kind::Any) => kind,
        (Kind::Union(Union { variants, tagged }), other)
        | (other, Kind::Union(Union { variants, tagged })) => {
            let narrow = |variant| intersection(variant, Node::new(other.clone()));
            let variants: Vec<Node> = variants.into_iter().filter_map(narrow).collect();
            (!variants.is_empty()).then(|| union(variants, tagged).kind)?
        }
        (Kind::Object(left), Kind::Object(right)) => Kind::Object(objects(left, right)?),
        // The other fields cannot be listed without end, so they are left to the Rust type.
        (Kind::Object(object), Kind::Recursive(_)) | (Kind::Recursive(_), Kind::Object(object)) => {
            Kind::Object(Object { rest: Some(Box::new(Node::new(Kind::Any))), ..object })
        }
        (Kind::Number(left), Kind::Number(right)) => Kind::Number(Numeric {
            integer: left.integer || right.integer,
            min: tighter(left.min, right.min, Ordering::Greater),
            max: tighter(left.max, right.max, Ordering::Less),
            multiple_of: left.multiple_of.or(right.multiple_of),
            capacity: left.capacity.or(right.capacity),
        }),
        (Kind::Text(left), Kind::Text(right)) => Kind::Text(Text {
            length: lengths(left.length, right.length),
            pattern: left.pattern.or(right.pattern),
            format: left.format.or(right.format),
        }),
        (Kind::List(left), Kind::List(right)) => Kind::List(List {
            item: Box::new(intersection(*left.item, *right.item)?),
            length: lengths(left.length, right.length),
            unique: left.unique || right.unique,
        }),
        (Kind::Choice(mut left), Kind::Choice(right)) => {
            left.retain(|choice| right.iter().any(|other| other.value == choice.value));
            (!left.is_empty()).then_some(Kind::Choice(left))?
        }
        (Kind::Choice(choices), _) | (_, Kind::Choice(choices)) => Kind::Choice(choices),
        (left, right) => (left == right).then_some(left)?,
    };
    Some(Node {
        kind,
        nullable: left.nullable || right.nullable,
        description: left.description.or(right.description),
        default: left.default.or(right.default),
    })
}

fn objects(mut left: Object, right: Object) -> Option<Object> {
    // A variant's closed set of keys does not hold for the struct that it is flattened into.
    let closed = (left.closed && right.fields.is_empty()) || (right.closed && left.fields.is_empty());
    for field in right.fields {
        match left.fields.iter_mut().find(|known| known.name == field.name) {
            Some(known) => {
                known.required |= field.required;
                known.node = intersection(known.node.clone(), field.node)?;
            }
            None => left.fields.push(field),
        }
    }
    let size = lengths(left.size, right.size);
    Some(Object { fields: left.fields, rest: left.rest.or(right.rest), closed, size })
}

pub(super) fn tighter(left: Option<Bound>, right: Option<Bound>, inside: Ordering) -> Option<Bound> {
    match (left, right) {
        (Some(left), Some(right)) if left.allows(&right.value, inside) => Some(right),
        (left, right) => left.or(right),
    }
}

fn lengths(left: Length, right: Length) -> Length {
    Length { min: left.min.max(right.min), max: left.max.into_iter().chain(right.max).min() }
}
