//! Reads a JSON Schema into a [`Shape`].

mod collections;
mod keywords;
mod names;
mod numbers;
mod texts;

use std::collections::BTreeMap;

use serde_json::Value;

pub(crate) use self::keywords::Keywords;
pub(crate) use self::names::{is_portable_name, is_reserved};
pub(crate) use self::numbers::numeric;
use super::combine::{forbids_required, intersection, union};
use super::matcher::Matcher;
use super::shape::{Choice, Kind, Node, Object, Origin, Shape};
use super::source::{Source, target};

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 20_000;
const MAX_VARIANTS: usize = 1_000;

pub(crate) fn read(schema: &Value, origin: Origin) -> Result<Shape, String> {
    let mut reader = Reader {
        document: schema,
        origin,
        open: Vec::new(),
        cycles: Vec::new(),
        nodes: 0,
        matchers: BTreeMap::new(),
        merged: Vec::new(),
    };
    let mut root = reader.reference("#", "#", 0)?;
    let mut recursive = BTreeMap::new();
    while let Some(reference) = reader.cycles.iter().find(|r| !recursive.contains_key(*r)).cloned() {
        let mut node = reader.reference(&reference, "#", 0)?;
        names::offer(&mut node, false);
        recursive.insert(reference, node);
    }
    let source = (origin == Origin::HandWritten && root.kind != Kind::Null).then(|| {
        reader.compile_every_pattern(schema);
        Source { document: schema.clone(), matchers: reader.matchers, merged: reader.merged }
    });
    if root.kind == Kind::Null {
        root.kind = Kind::Object(Object::default());
    }
    check_root(&root, origin)?;
    root.nullable = false;
    names::offer(&mut root, true);
    Ok(Shape { root, recursive, origin, source })
}

fn check_root(root: &Node, origin: Origin) -> Result<(), String> {
    for variant in root.variants() {
        let is_map = |object: &Object| object.fields.is_empty() && object.rest.is_some();
        let Some(object) = variant.as_object().filter(|object| !is_map(object)) else {
            return Err(match origin {
                Origin::RustType | Origin::Derived => {
                    "the arguments must be a struct with named fields, or `()`; \
                     for `Value` or a map, add `.with_input_schema(..)`"
                }
                Origin::HandWritten => {
                    r#"the schema's root must have `"type": "object"` and list its `properties`"#
                }
            }
            .to_owned());
        };
        if let Some(field) = object.fields.iter().find(|field| names::is_reserved(&field.name)) {
            return Err(format!("the server reserves the parameter name `{}`; rename it", field.name));
        }
    }
    Ok(())
}

struct Reader<'a> {
    document: &'a Value,
    origin: Origin,
    /// The references being inlined, outermost first.
    open: Vec<String>,
    cycles: Vec<String>,
    nodes: usize,
    matchers: BTreeMap<String, Matcher>,
    /// See [`Source::merged`].
    merged: Vec<Value>,
}

impl Reader<'_> {
    fn reference(&mut self, reference: &str, at: &str, depth: usize) -> Result<Node, String> {
        if self.open.iter().any(|open| open == reference) {
            self.cycles.push(reference.to_owned());
            return Ok(Node::new(Kind::Recursive(reference.to_owned())));
        }
        let target = target(self.document, reference).ok_or_else(|| {
            format!("at `{at}`: `$ref` `{reference}` is not in this schema; define it under `$defs`")
        })?;
        self.open.push(reference.to_owned());
        let node = self.node(target, reference, depth);
        self.open.pop();
        node
    }

    fn node(&mut self, schema: &Value, at: &str, depth: usize) -> Result<Node, String> {
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return Err(format!(
                "the schema is over {MAX_DEPTH} levels or {MAX_NODES} nodes with its references inlined; split the tool"
            ));
        }
        if schema == true {
            return Ok(Node::new(Kind::Any));
        }
        if is_never(schema) {
            return Ok(Node::new(Kind::Never));
        }
        let keywords = Keywords::new(schema, at, self.origin)?;
        let mut parts = self.own_nodes(&keywords, depth)?;
        parts.extend(self.applied_nodes(&keywords, depth + 1)?);
        if self.origin == Origin::HandWritten
            && parts.iter().any(|closed| parts.iter().any(|other| forbids_required(closed, other)))
        {
            self.merged.push(schema.clone());
        }
        let mut node = self.all_of(parts, &keywords)?;
        node.nullable |= keywords.flag("nullable")?;
        if let Some(description) = keywords.text("description")?.filter(|text| !text.trim().is_empty()) {
            node.description = Some(description.trim().to_owned());
        }
        node.default = keywords.get("default").filter(|value| !value.is_null()).cloned().or(node.default);
        Ok(node)
    }

    fn all_of(&self, parts: Vec<Node>, keywords: &Keywords<'_>) -> Result<Node, String> {
        if parts.iter().any(|part| part.kind == Kind::Never) {
            return Ok(Node::new(Kind::Never));
        }
        // Documents mark one part as nullable and mean the whole.
        let nullable = self.origin != Origin::HandWritten && parts.iter().any(|part| part.nullable);
        let mut parts = parts.into_iter();
        let mut node = parts.next().unwrap_or(Node::new(Kind::Any));
        for part in parts {
            if node.variants().len() * part.variants().len() > MAX_VARIANTS {
                return Err(
                    keywords.error(&format!("there are over {MAX_VARIANTS} alternatives; split the tool"))
                );
            }
            node =
                intersection(node, part).ok_or_else(|| keywords.error("no value fits all of its parts"))?;
        }
        node.nullable |= nullable;
        Ok(node)
    }

    /// What `$ref`, `allOf`, `oneOf` and `anyOf` add.
    fn applied_nodes(&mut self, keywords: &Keywords<'_>, depth: usize) -> Result<Vec<Node>, String> {
        let mut parts = self.nodes(keywords, "allOf", depth)?;
        if let Some(reference) = keywords.text("$ref")? {
            parts.push(self.reference(reference, keywords.at, depth)?);
        }
        for (keyword, tagged) in [("oneOf", true), ("anyOf", false)] {
            let variants = self.nodes(keywords, keyword, depth)?;
            if !variants.is_empty() {
                parts.push(union(variants, tagged));
            }
        }
        Ok(parts)
    }

    fn nodes(&mut self, keywords: &Keywords<'_>, keyword: &str, depth: usize) -> Result<Vec<Node>, String> {
        self.each(keywords.list(keyword)?, keywords, keyword, depth)
    }

    fn each(
        &mut self,
        schemas: &[Value],
        keywords: &Keywords<'_>,
        keyword: &str,
        depth: usize,
    ) -> Result<Vec<Node>, String> {
        schemas
            .iter()
            .enumerate()
            .map(|(index, schema)| self.node(schema, &format!("{}/{keyword}/{index}", keywords.at), depth))
            .collect()
    }

    /// What the schema's own keywords say: one node, or one for each type that they only imply.
    fn own_nodes(&mut self, keywords: &Keywords<'_>, depth: usize) -> Result<Vec<Node>, String> {
        let types = keywords.types()?;
        let is_implied = keywords.get("type").is_none();
        let values = match keywords.get("const") {
            Some(value) => std::slice::from_ref(value),
            None => keywords.list("enum")?,
        };
        let mut variants = Vec::new();
        if values.is_empty() {
            for name in types {
                variants.push(Node { is_implied, ..Node::new(self.kind(name, keywords, depth + 1)?) });
            }
            if is_implied || variants.is_empty() {
                return Ok(variants);
            }
        } else {
            let choice = |value: &Value| Choice { value: value.clone(), description: None };
            let choices: Vec<Choice> = values.iter().filter(|value| !value.is_null()).map(choice).collect();
            let bars_null = self.origin == Origin::HandWritten && !is_implied && !types.contains(&"null");
            if choices.is_empty() || (choices.len() < values.len() && !bars_null) {
                variants.push(Node::new(Kind::Null));
            }
            if !choices.is_empty() {
                variants.push(Node::new(Kind::Choice(choices)));
            }
        }
        Ok(vec![union(variants, false)])
    }

    fn kind(&mut self, type_name: &str, keywords: &Keywords<'_>, depth: usize) -> Result<Kind, String> {
        Ok(match type_name {
            "null" => Kind::Null,
            "boolean" => Kind::Boolean,
            "integer" | "number" => Kind::Number(numeric(keywords, type_name == "integer")?),
            "string" => Kind::Text(self.text(keywords)?),
            "array" => self.array(keywords, depth)?,
            "object" => self.object(keywords, depth)?,
            _ => {
                return Err(keywords.error(&format!(
                    "`{type_name}` is not a type; write string, integer, number, boolean, array, object or null"
                )));
            }
        })
    }
}

/// Whether it is `false`, or `{"not": {}}`, which zod writes for `undefined`.
pub(crate) fn is_never(schema: &Value) -> bool {
    let is_any = |schema: &Value| schema == true || schema.as_object().is_some_and(serde_json::Map::is_empty);
    schema == false || schema.get("not").is_some_and(is_any)
}
