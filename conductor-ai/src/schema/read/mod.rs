//! Reads a JSON Schema into a [`Shape`].

mod keywords;
mod names;
mod scalars;

use std::collections::BTreeMap;

use serde_json::Value;

use self::keywords::Keywords;
use super::combine::{intersection, union};
use super::shape::{Choice, Field, Kind, List, Node, Object, Shape};

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 20_000;
const MAX_VARIANTS: usize = 1_000;

/// Where a schema comes from, which decides what a keyword that we cannot enforce means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    /// From a Rust type, which has the last word when decoding: the keyword is passed over.
    Derived,
    /// From the user, and the only check there is: the keyword is refused.
    HandWritten,
}

pub(crate) fn read(schema: &Value, origin: Origin) -> Result<Shape, String> {
    let mut reader = Reader { document: schema, origin, open: Vec::new(), cycles: Vec::new(), nodes: 0 };
    let mut root = reader.reference("#", "#", 0)?;
    let mut recursive = BTreeMap::new();
    while let Some(reference) = reader.cycles.iter().find(|r| !recursive.contains_key(*r)).cloned() {
        let mut node = reader.reference(&reference, "#", 0)?;
        names::offer(&mut node, false);
        recursive.insert(reference, node);
    }
    if root.kind == Kind::Null {
        root.kind = Kind::Object(Object::default());
    }
    check_root(&root, origin)?;
    root.nullable = false;
    names::offer(&mut root, true);
    Ok(Shape { root, recursive })
}

fn check_root(root: &Node, origin: Origin) -> Result<(), String> {
    for variant in root.variants() {
        let is_map = |object: &Object| object.fields.is_empty() && object.rest.is_some();
        let Some(object) = variant.as_object().filter(|object| !is_map(object)) else {
            return Err(match origin {
                Origin::Derived => {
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

pub(crate) use self::names::{is_portable_name, is_reserved};

struct Reader<'a> {
    document: &'a Value,
    origin: Origin,
    /// The references being inlined, outermost first.
    open: Vec<String>,
    cycles: Vec<String>,
    nodes: usize,
}

impl Reader<'_> {
    fn reference(&mut self, reference: &str, at: &str, depth: usize) -> Result<Node, String> {
        if self.open.iter().any(|open| open == reference) {
            self.cycles.push(reference.to_owned());
            return Ok(Node::new(Kind::Recursive(reference.to_owned())));
        }
        let target = reference
            .strip_prefix('#')
            .and_then(|pointer| {
                self.document.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy())
            })
            .ok_or_else(|| {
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
        let keywords = Keywords::new(schema, at, self.origin)?;
        let mut node = self.own_node(&keywords, depth)?;
        for part in self.applied_nodes(&keywords, depth + 1)? {
            if node.variants().len() * part.variants().len() > MAX_VARIANTS {
                return Err(
                    keywords.error(&format!("there are over {MAX_VARIANTS} alternatives; split the tool"))
                );
            }
            node =
                intersection(node, part).ok_or_else(|| keywords.error("no value fits all of its parts"))?;
        }
        node.nullable |= keywords.flag("nullable")?;
        if let Some(description) = keywords.text("description")?.filter(|text| !text.trim().is_empty()) {
            node.description = Some(description.trim().to_owned());
        }
        node.default = keywords.get("default").filter(|value| !value.is_null()).cloned().or(node.default);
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
        let schemas = keywords.list(keyword)?.iter().enumerate();
        schemas
            .map(|(index, schema)| self.node(schema, &format!("{}/{keyword}/{index}", keywords.at), depth))
            .collect()
    }

    fn own_node(&mut self, keywords: &Keywords<'_>, depth: usize) -> Result<Node, String> {
        let types = keywords.types()?;
        let values = match keywords.get("const") {
            Some(value) => std::slice::from_ref(value),
            None => keywords.list("enum")?,
        };
        let mut variants = Vec::new();
        if values.is_empty() {
            for name in types {
                variants.push(Node::new(self.kind(name, keywords, depth + 1)?));
            }
        } else {
            let choice = |value: &Value| Choice { value: value.clone(), description: None };
            let choices: Vec<Choice> = values.iter().filter(|value| !value.is_null()).map(choice).collect();
            if choices.len() < values.len() {
                variants.push(Node::new(Kind::Null));
            }
            if !choices.is_empty() {
                variants.push(Node::new(Kind::Choice(choices)));
            }
        }
        Ok(if variants.is_empty() { Node::new(Kind::Any) } else { union(variants, false) })
    }

    fn kind(&mut self, type_name: &str, keywords: &Keywords<'_>, depth: usize) -> Result<Kind, String> {
        Ok(match type_name {
            "null" => Kind::Null,
            "boolean" => Kind::Boolean,
            "integer" | "number" => Kind::Number(scalars::numeric(keywords, type_name == "integer")?),
            "string" => Kind::Text(scalars::text(keywords)?),
            "array" => self.array(keywords, depth)?,
            "object" => Kind::Object(self.object(keywords, depth)?),
            _ => {
                return Err(keywords.error(&format!(
                    "`{type_name}` is not a type; write string, integer, number, boolean, array, object or null"
                )));
            }
        })
    }

    fn array(&mut self, keywords: &Keywords<'_>, depth: usize) -> Result<Kind, String> {
        let members = self.nodes(keywords, "prefixItems", depth)?;
        if !members.is_empty() {
            return Ok(Kind::Tuple(members));
        }
        let items = keywords.get("items").unwrap_or(&Value::Bool(true));
        Ok(Kind::List(List {
            item: Box::new(self.node(items, &format!("{}/items", keywords.at), depth)?),
            length: keywords.length("minItems", "maxItems")?,
            unique: keywords.flag("uniqueItems")?,
        }))
    }

    fn object(&mut self, keywords: &Keywords<'_>, depth: usize) -> Result<Object, String> {
        let at = keywords.at;
        let required = keywords.names("required")?;
        let mut fields = Vec::new();
        for (name, schema) in keywords.entries("properties")? {
            let node = self.node(schema, &format!("{at}/properties/{name}"), depth)?;
            fields.push(Field::new(name, required.contains(&name.as_str()), node));
        }
        let lists_properties = !fields.is_empty();
        for name in required {
            if fields.iter().any(|field| field.name == name) {
                continue;
            }
            if lists_properties && self.origin == Origin::HandWritten {
                return Err(keywords.error(&format!("`required` names `{name}`; add it to `properties`")));
            }
            fields.push(Field::new(name, true, Node::new(Kind::Any)));
        }
        let others = keywords.get("additionalProperties").or(keywords.get("unevaluatedProperties"));
        let patterned = keywords.entries("patternProperties")?.first().map(|(_, schema)| *schema);
        // A map keyed by an enum has its keys as optional properties; one keyed by numbers, a pattern.
        let rest = match patterned.or(others) {
            Some(Value::Bool(false)) | None => None,
            Some(schema) => {
                Some(Box::new(self.node(schema, &format!("{at}/additionalProperties"), depth)?))
            }
        };
        let closed = rest.is_none() && others.is_some();
        Ok(Object { fields, rest, closed, size: keywords.length("minProperties", "maxProperties")? })
    }
}

impl Field {
    fn new(name: &str, required: bool, node: Node) -> Self {
        Self { name: name.to_owned(), offered_name: name.to_owned(), required, is_shared_text: false, node }
    }
}
