//! Unions and intersections of shapes, which is how schemas spell enums and `flatten`.

use std::cmp::Ordering;
use std::mem::discriminant;

use super::shape::{Bound, Kind, Length, List, Node, Numeric, Object, Text, Union};
use super::values::is_same;

/// The shape of a value that fits any of `nodes`.
pub(super) fn union(nodes: Vec<Node>, tagged: bool) -> Node {
    let mut nullable = false;
    let mut tagged = tagged;
    let mut variants: Vec<Node> = Vec::new();
    let lone = nodes.iter().filter(|node| node.kind != Kind::Null && node.kind != Kind::Never).count() == 1;
    for mut node in nodes {
        nullable |= node.nullable || node.kind == Kind::Null;
        node.nullable = false;
        match node.kind {
            Kind::Null | Kind::Never => {}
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
            _ if variants
                .iter()
                .any(|variant| variant.kind == node.kind && (variant.is_implied || !node.is_implied)) => {}
            _ => variants.push(node),
        }
    }
    let node = match variants.len() {
        0 => Node::new(if nullable { Kind::Null } else { Kind::Never }),
        1 => variants.swap_remove(0),
        _ => Node::new(Kind::Union(Union { variants, tagged })),
    };
    Node { nullable, ..node }
}

/// The shape of a value that fits both, or `None` if there is no such value.
pub(super) fn intersection(left: Node, right: Node) -> Option<Node> {
    let names_null = |node: &Node| node.nullable || node.kind == Kind::Null;
    let allows_null = |node: &Node| {
        names_null(node)
            || node
                .variants()
                .iter()
                .any(|one| one.is_implied || matches!(one.kind, Kind::Any | Kind::Recursive(_)))
    };
    let nullable = (names_null(&left) && allows_null(&right)) || (names_null(&right) && allows_null(&left));
    let both = besides_null((left.kind, left.is_implied), (right.kind, right.is_implied));
    let (kind, is_implied) = both.or(nullable.then_some((Kind::Null, false)))?;
    Some(Node {
        kind,
        nullable,
        is_implied,
        description: left.description.or(right.description),
        default: left.default.or(right.default),
    })
}

/// A kind, and whether it is only implied.
type Typed = (Kind, bool);

fn besides_null(left: Typed, right: Typed) -> Option<Typed> {
    let node = |(kind, is_implied)| Node { is_implied, ..Node::new(kind) };
    match (left, right) {
        ((Kind::Never | Kind::Null, _), _) | (_, (Kind::Never | Kind::Null, _)) => None,
        ((Kind::Any, _), other) | (other, (Kind::Any, _)) => Some(other),
        ((Kind::Union(Union { variants, tagged }), _), other)
        | (other, (Kind::Union(Union { variants, tagged }), _)) => {
            let narrow = |variant| intersection(variant, node(other.clone()));
            let narrowed = union(variants.into_iter().filter_map(narrow).collect(), tagged);
            (narrowed.kind != Kind::Never).then_some((narrowed.kind, narrowed.is_implied))
        }
        // The other fields cannot be listed without end, so all are let through.
        ((Kind::Object(object), _), (Kind::Recursive(_), _))
        | ((Kind::Recursive(_), _), (Kind::Object(object), _)) => {
            Some((Kind::Object(Object { rest: Some(Box::new(Node::new(Kind::Any))), ..object }), false))
        }
        (recursive @ (Kind::Recursive(_), _), other) | (other, recursive @ (Kind::Recursive(_), _)) => {
            Some(if other.1 { recursive } else { other })
        }
        ((Kind::Choice(mut left), _), (Kind::Choice(right), _)) => {
            left.retain(|choice| right.iter().any(|other| is_same(&other.value, &choice.value)));
            (!left.is_empty()).then_some((Kind::Choice(left), false))
        }
        (choice @ (Kind::Choice(_), _), _) | (_, choice @ (Kind::Choice(_), _)) => Some(choice),
        (left, right) if is_one_type(&left.0, &right.0) => {
            Some((of_one_type(left.0, right.0)?, left.1 && right.1))
        }
        (left @ (_, true), right @ (_, true)) => {
            Some((union(vec![node(left), node(right)], false).kind, false))
        }
        ((_, true), other) | (other, (_, true)) => Some(other),
        _ => None,
    }
}

fn is_one_type(left: &Kind, right: &Kind) -> bool {
    let is_array = |kind: &Kind| matches!(kind, Kind::List(_) | Kind::Tuple(..));
    discriminant(left) == discriminant(right) || (is_array(left) && is_array(right))
}

fn of_one_type(left: Kind, right: Kind) -> Option<Kind> {
    Some(match (left, right) {
        (Kind::Object(left), Kind::Object(right)) => Kind::Object(objects(left, right)?),
        (Kind::Number(left), Kind::Number(right)) => Kind::Number(Numeric {
            integer: left.integer || right.integer,
            min: tighter(left.min, right.min, Ordering::Greater),
            max: tighter(left.max, right.max, Ordering::Less),
            multiple_of: joined(left.multiple_of, right.multiple_of),
            capacity: left.capacity.or(right.capacity),
        }),
        (Kind::Text(left), Kind::Text(right)) => Kind::Text(Text {
            length: lengths(left.length, right.length),
            patterns: joined(left.patterns, right.patterns),
            format: left.format.or(right.format),
        }),
        (Kind::List(left), Kind::List(right)) => arrays(&[], &left, &[], &right),
        (Kind::Tuple(members, left), Kind::List(right)) | (Kind::List(right), Kind::Tuple(members, left)) => {
            arrays(&members, &left, &[], &right)
        }
        (Kind::Tuple(members, left), Kind::Tuple(others, right)) => arrays(&members, &left, &others, &right),
        (left, _) => left,
    })
}

fn arrays(left_members: &[Node], left: &List, right_members: &[Node], right: &List) -> Kind {
    let at = |index: usize| {
        let left = left_members.get(index).unwrap_or(&left.item);
        let right = right_members.get(index).unwrap_or(&right.item);
        intersection(left.clone(), right.clone()).unwrap_or(Node::new(Kind::Never))
    };
    let count = left_members.len().max(right_members.len());
    let list = List {
        item: Box::new(at(count)),
        length: lengths(left.length, right.length),
        unique: left.unique || right.unique,
    };
    array((0..count).map(at).collect(), list)
}

/// A list, or a tuple if it has `members`. It ends before the first item that no value fits.
pub(super) fn array(mut members: Vec<Node>, mut list: List) -> Kind {
    let end = members.iter().chain([&*list.item]).position(|item| item.kind == Kind::Never);
    if let Some(end) = end {
        members.truncate(end);
        list = List { item: Box::new(Node::new(Kind::Any)), length: list.length.at_most(end), ..list };
    }
    if members.is_empty() { Kind::List(list) } else { Kind::Tuple(members, list) }
}

fn objects(mut left: Object, mut right: Object) -> Option<Object> {
    bind_to_rest(&mut left, &right);
    bind_to_rest(&mut right, &left);
    // A variant's closed set of keys does not hold for the struct that it is flattened into.
    let closed = (left.closed && right.fields.is_empty()) || (right.closed && left.fields.is_empty());
    for field in std::mem::take(&mut right.fields) {
        let Some(index) = left.fields.iter().position(|known| known.name == field.name) else {
            left.fields.push(field);
            continue;
        };
        let known = &mut left.fields[index];
        known.required |= field.required;
        match intersection(known.node.clone(), field.node) {
            Some(node) => known.node = node,
            None if known.required => return None,
            None => drop(left.fields.remove(index)),
        }
    }
    let size = lengths(left.size, right.size);
    let rest_binds_others = [&left, &right].iter().all(|part| part.rest.is_none() || part.rest_binds_others);
    let rest = match (left.rest, right.rest) {
        (Some(left), Some(right)) => Some(intersection(*left.clone(), *right).map_or(left, Box::new)),
        (left, right) => left.or(right),
    };
    Some(Object {
        fields: left.fields,
        rest,
        rest_binds_others,
        keys: left.keys.or(right.keys),
        closed,
        size,
    })
}

/// Narrows the fields that `other` does not list to what it says of such keys.
fn bind_to_rest(object: &mut Object, other: &Object) {
    let Some(rest) = other.rest.as_deref().filter(|_| other.rest_binds_others) else { return };
    for field in object.fields.iter_mut().filter(|field| other.field(&field.name).is_none()) {
        if let Some(node) = intersection(field.node.clone(), rest.clone()) {
            field.node = node;
        }
    }
}

/// Whether `closed` forbids a field that `other` requires, whichever their variants.
pub(super) fn forbids_required(closed: &Node, other: &Node) -> bool {
    let forbids = |closed: &Object, other: &Object| {
        closed.closed
            && other.fields.iter().any(|field| field.required && closed.field(&field.name).is_none())
    };
    closed.variants().iter().all(|closed| {
        other.variants().iter().all(|other| {
            closed.as_object().zip(other.as_object()).is_some_and(|(closed, other)| forbids(closed, other))
        })
    })
}

fn joined<T: PartialEq>(mut left: Vec<T>, mut right: Vec<T>) -> Vec<T> {
    right.retain(|item| !left.contains(item));
    left.append(&mut right);
    left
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
