//! Shapes in words, for what the portable form cannot say and for decoding errors.

use std::fmt::Write;

use super::shape::{Bound, Choice, Kind, Length, List, Node, Numeric, Shape, Text, type_name};

/// What a value must be, to follow "expected".
pub(crate) fn expectation(node: &Node) -> String {
    match &node.kind {
        Kind::Any => "any JSON value".to_owned(),
        Kind::Never => "no value".to_owned(),
        Kind::Null => "null".to_owned(),
        Kind::Boolean => "true or false".to_owned(),
        Kind::Number(numeric) => {
            qualified(if numeric.integer { "an integer" } else { "a number" }, &numeric_limits(numeric))
        }
        Kind::Text(text) => qualified("a string", &text_limits(text)),
        Kind::Choice(choices) => format!("one of {}", values(choices, ", ")),
        Kind::List(list) => qualified("a list", &length_limits(list.length, "items")),
        Kind::Object(object) if object.size != Length::default() => {
            qualified("an object", &length_limits(object.size, "entries"))
        }
        Kind::Tuple(..) | Kind::Object(_) | Kind::Union(_) | Kind::Recursive(_) => {
            format!("JSON of the form {}", sketch(node, false))
        }
    }
}

/// The form of a node in a notation close to JSON, followed by the recursive types that it names.
pub(super) fn form(node: &Node, shape: &Shape) -> String {
    let mut text = sketch(node, true);
    let mut named = Vec::new();
    references(node, &mut named);
    let mut next = 0;
    while let Some((reference, target)) =
        named.get(next).and_then(|name| shape.recursive.get_key_value(*name))
    {
        let _ = write!(text, ", where {} is {}", type_name(reference), sketch(target, true));
        references(target, &mut named);
        next += 1;
    }
    text
}

fn references<'a>(node: &'a Node, named: &mut Vec<&'a str>) {
    let children: Vec<&Node> = match &node.kind {
        Kind::Recursive(reference) if !named.contains(&reference.as_str()) => return named.push(reference),
        Kind::List(list) => vec![&list.item],
        Kind::Tuple(members, list) => members.iter().chain([&*list.item]).collect(),
        Kind::Union(union) => union.variants.iter().collect(),
        Kind::Object(object) => object
            .fields
            .iter()
            .map(|field| &field.node)
            .chain(object.rest.as_deref())
            .chain(object.keys.as_deref())
            .collect(),
        _ => Vec::new(),
    };
    for child in children {
        references(child, named);
    }
}

fn sketch(node: &Node, with_docs: bool) -> String {
    let child = |node: &Node| match &node.description {
        Some(doc) if with_docs => format!("{} /* {} */", sketch(node, true), one_line(doc)),
        _ => sketch(node, with_docs),
    };
    let each = |nodes: &[Node], separator| nodes.iter().map(child).collect::<Vec<_>>().join(separator);
    let text = match &node.kind {
        Kind::Any => return "any".to_owned(),
        Kind::Never => return "nothing".to_owned(),
        Kind::Null => return "null".to_owned(),
        Kind::Boolean => "boolean".to_owned(),
        Kind::Number(numeric) => {
            qualified(if numeric.integer { "integer" } else { "number" }, &numeric_limits(numeric))
        }
        Kind::Text(text) => qualified("string", &text_limits(text)),
        Kind::Choice(choices) => values(choices, " | "),
        Kind::List(list) => {
            qualified(&format!("[{}, ...]", child(&list.item)), &length_limits(list.length, "items"))
        }
        Kind::Tuple(members, list) => tuple(members, list, child),
        Kind::Union(union) => each(&union.variants, " | "),
        Kind::Recursive(reference) => type_name(reference).to_owned(),
        Kind::Object(object) => {
            let fields = object.fields.iter().map(|field| {
                format!(
                    "{:?}{}: {}",
                    field.offered_name,
                    if field.is_needed() { "" } else { "?" },
                    child(&field.node)
                )
            });
            let key = object.keys.as_ref().map_or("key".to_owned(), |keys| format!("key: {}", child(keys)));
            let rest = object.rest.iter().map(|rest| format!("<{key}>: {}, ...", child(rest)));
            match fields.chain(rest).collect::<Vec<_>>().join(", ") {
                entries if entries.is_empty() && !object.closed => "{...}".to_owned(),
                entries => qualified(&format!("{{{entries}}}"), &length_limits(object.size, "entries")),
            }
        }
    };
    if node.nullable { format!("{text} | null") } else { text }
}

fn tuple(members: &[Node], list: &List, sketch: impl Fn(&Node) -> String) -> String {
    let is_optional = |index: usize| list.length.min.is_some_and(|min| index as u64 >= min);
    let leading = members.iter().enumerate();
    let leading = leading.map(|(index, member)| sketch(member) + if is_optional(index) { "?" } else { "" });
    let rest = list.rest(members.len());
    let items: Vec<String> = leading.chain(rest.map(|rest| format!("{}, ...", sketch(rest)))).collect();
    let limits = rest.map(|_| length_limits(list.length, "items")).unwrap_or_default();
    qualified(&format!("[{}]", items.join(", ")), &limits)
}

pub(super) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(super) fn values(choices: &[Choice], separator: &str) -> String {
    choices.iter().map(|choice| choice.value.to_string()).collect::<Vec<_>>().join(separator)
}

fn qualified(noun: &str, limits: &[String]) -> String {
    if limits.is_empty() { noun.to_owned() } else { format!("{noun} ({})", limits.join(", ")) }
}

pub(super) fn numeric_limits(numeric: &Numeric) -> Vec<String> {
    let limit = |bound: &Option<Bound>, inclusive, exclusive| {
        bound
            .as_ref()
            .map(|bound| format!("{} {}", if bound.exclusive { exclusive } else { inclusive }, bound.value))
    };
    let steps = numeric.multiple_of.iter().map(|step| format!("a multiple of {step}"));
    [limit(&numeric.min, "at least", "above"), limit(&numeric.max, "at most", "below")]
        .into_iter()
        .flatten()
        .chain(steps)
        .collect()
}

fn text_limits(text: &Text) -> Vec<String> {
    let mut limits = length_limits(text.length, "characters");
    limits.extend(text.patterns.iter().map(|pattern| format!("matching {}", pattern.source)));
    limits.extend(text.format.iter().map(|format| format!("format {format}")));
    limits
}

fn length_limits(length: Length, unit: &str) -> Vec<String> {
    match (length.min, length.max) {
        (Some(min), Some(max)) if min == max => vec![format!("exactly {min} {unit}")],
        (Some(min), Some(max)) => vec![format!("{min} to {max} {unit}")],
        (Some(min), None) => vec![format!("at least {min} {unit}")],
        (None, Some(max)) => vec![format!("at most {max} {unit}")],
        (None, None) => Vec::new(),
    }
}
