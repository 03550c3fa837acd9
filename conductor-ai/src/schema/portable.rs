//! Renders a shape in the subset of JSON Schema that every provider accepts.

use serde_json::{Map, Value};

use super::combine::union;
use super::describe::{form, numeric_limits, one_line, values};
use super::shape::{Choice, Field, Kind, Length, Node, Numeric, Object, Shape, Text};

pub(super) fn render(shape: &Shape) -> Value {
    let renderer = Renderer { shape };
    let mut root = Draft::default();
    renderer.objects(shape.root.variants(), &mut root);
    root.finish()
}

/// Whether the portable form cannot say this node, which is then a string that holds JSON.
pub(crate) fn is_json_text(node: &Node) -> bool {
    let is_record = |node: &Node| node.as_object().is_some_and(|o| o.rest.is_none() && !o.fields.is_empty());
    match &node.kind {
        Kind::Boolean | Kind::Number(_) | Kind::Text(_) => false,
        Kind::Any | Kind::Never | Kind::Null | Kind::Recursive(_) => true,
        Kind::Choice(choices) => choice_type(choices).is_none(),
        Kind::List(list) => list.item.nullable,
        Kind::Tuple(members, list) => members
            .iter()
            .chain(list.rest(members.len()))
            .any(|member| member.nullable || member.kind != members[0].kind),
        Kind::Object(_) => !is_record(node),
        Kind::Union(union) => !union.tagged || !union.variants.iter().all(is_record),
    }
}

fn choice_type(choices: &[Choice]) -> Option<&'static str> {
    let all = |is: fn(&Value) -> bool| choices.iter().all(|choice| is(&choice.value));
    let is_integer = |value: &Value| value.is_i64() || value.is_u64();
    [
        ("string", all(Value::is_string)),
        ("integer", all(is_integer)),
        ("number", all(Value::is_number)),
        ("boolean", all(Value::is_boolean)),
    ]
    .into_iter()
    .find_map(|(name, fits)| fits.then_some(name))
}

/// A schema object, and the lines of its description.
#[derive(Default)]
struct Draft {
    keywords: Map<String, Value>,
    notes: Vec<String>,
}

impl Draft {
    fn set(&mut self, keyword: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() {
            self.keywords.insert(keyword.to_owned(), value);
        }
    }

    fn array(&mut self, items: Value, length: Length) {
        self.set("type", "array");
        self.set("items", items);
        self.set("minItems", length.min);
        self.set("maxItems", length.max);
    }

    fn finish(mut self) -> Value {
        if !self.notes.is_empty() {
            self.set("description", self.notes.join("\n"));
        }
        Value::Object(self.keywords)
    }
}

struct Renderer<'a> {
    shape: &'a Shape,
}

impl Renderer<'_> {
    fn node(&self, node: &Node) -> Draft {
        let mut draft = Draft { notes: node.description.iter().cloned().collect(), ..Draft::default() };
        match &node.kind {
            Kind::Boolean => draft.set("type", "boolean"),
            Kind::Number(numeric) => number(numeric, &mut draft),
            Kind::Text(text) => string(text, &mut draft),
            Kind::Choice(choices) if !is_json_text(node) => choice(choices, &mut draft),
            Kind::List(list) if !is_json_text(node) => {
                draft.array(self.node(&list.item).finish(), list.length)
            }
            Kind::Tuple(members, list) if !is_json_text(node) => {
                let count = list.rest(members.len()).is_none().then_some(members.len() as u64);
                let max = list.length.max.or(count);
                let min = list.length.min.or(count.min(max));
                draft.array(self.node(&members[0]).finish(), Length { min, max });
            }
            Kind::Object(_) | Kind::Union(_) if !is_json_text(node) => {
                self.objects(node.variants(), &mut draft)
            }
            _ => {
                draft.set("type", "string");
                let given = Node { nullable: false, ..node.clone() };
                draft.notes.push(format!("JSON text of the form: {}", form(&given, self.shape)));
            }
        }
        draft.notes.extend(node.default.iter().map(|default| format!("Default: {default}.")));
        draft
    }

    /// One object for a struct, or for all variants of an enum.
    fn objects(&self, variants: &[Node], draft: &mut Draft) {
        let objects: Vec<&Object> = variants.iter().filter_map(Node::as_object).collect();
        let mut properties = Map::new();
        let mut required = Vec::new();
        for field in objects.iter().flat_map(|object| &object.fields) {
            if properties.contains_key(&field.offered_name) {
                continue;
            }
            let namesakes: Vec<&Field> =
                objects.iter().filter_map(|object| object.field(&field.name)).collect();
            let property = self.shared_field(&namesakes);
            if namesakes.len() == objects.len() && namesakes.iter().all(|field| field.is_needed()) {
                required.push(field.offered_name.clone());
            }
            properties.insert(field.offered_name.clone(), property.finish());
        }
        draft.set("type", "object");
        draft.set("properties", properties);
        draft.set("required", (!required.is_empty()).then_some(required));
        if variants.len() > 1 {
            draft.notes.push("Give the fields of exactly one of these:".to_owned());
            draft.notes.extend(variants.iter().map(variant_line));
        }
    }

    /// A field that several variants may have, not always with one type.
    fn shared_field(&self, namesakes: &[&Field]) -> Draft {
        let merged = merged(namesakes);
        if namesakes.iter().all(|field| field.node.kind == namesakes[0].node.kind) {
            return self.node(&namesakes[0].node);
        }
        if !is_json_text(&merged) {
            return self.node(&merged);
        }
        // The tag tells the decoder which type is meant, so a string needs no quotes of its own.
        let mut draft = Draft::default();
        draft.set("type", "string");
        draft.notes.push(format!(
            "Plain text for a string, otherwise JSON text, of the form: {}",
            form(&merged, self.shape)
        ));
        draft
    }
}

/// The values that any of the variants takes under one name.
pub(super) fn merged(namesakes: &[&Field]) -> Node {
    union(namesakes.iter().map(|field| field.node.clone()).collect(), false)
}

fn variant_line(variant: &Node) -> String {
    let mut fields: Vec<&Field> = variant.as_object().into_iter().flat_map(|object| &object.fields).collect();
    fields.sort_by_key(|field| field.tag().is_none());
    let entry = |field: &&Field| match field.tag() {
        Some(tag) => format!("{} = {tag}", field.offered_name),
        None if field.is_needed() => field.offered_name.clone(),
        None => format!("{} (optional)", field.offered_name),
    };
    let entries = fields.iter().map(entry).collect::<Vec<_>>().join(", ");
    match &variant.description {
        Some(doc) => format!("- {entries}: {}", one_line(doc)),
        None => format!("- {entries}"),
    }
}

fn number(numeric: &Numeric, draft: &mut Draft) {
    draft.set("type", if numeric.integer { "integer" } else { "number" });
    draft.set("minimum", numeric.min.as_ref().map(|bound| bound.value.clone()));
    draft.set("maximum", numeric.max.as_ref().map(|bound| bound.value.clone()));
    if !numeric.multiple_of.is_empty() || numeric.min.iter().chain(&numeric.max).any(|bound| bound.exclusive)
    {
        draft.notes.push(format!("Must be {}.", numeric_limits(numeric).join(", ")));
    }
}

fn string(text: &Text, draft: &mut Draft) {
    draft.set("type", "string");
    draft.set("minLength", text.length.min);
    draft.set("maxLength", text.length.max);
    let offered = text.patterns.iter().find(|pattern| pattern.is_portable());
    draft.set("pattern", offered.map(|pattern| pattern.source.clone()));
    let others = text.patterns.iter().filter(|pattern| Some(*pattern) != offered);
    draft.notes.extend(others.map(|pattern| format!("Must match {}", pattern.source)));
    draft.notes.extend(text.format.iter().map(|format| format!("Format: {format}.")));
}

fn choice(choices: &[Choice], draft: &mut Draft) {
    let name = choice_type(choices);
    draft.set("type", name);
    if name == Some("string") {
        draft.set("enum", choices.iter().map(|choice| choice.value.clone()).collect::<Vec<_>>());
    } else {
        draft.notes.push(format!("One of {}.", values(choices, ", ")));
    }
    let documented = choices.iter().filter_map(|choice| Some((&choice.value, choice.description.as_ref()?)));
    draft.notes.extend(documented.map(|(value, doc)| format!("- {value}: {}", one_line(doc))));
}
