//! Lists, tuples, structs and maps.

use serde_json::Value;

use super::{Keywords, Reader};
use crate::schema::combine::{array, intersection, union};
use crate::schema::shape::{Field, Kind, List, Node, Object, Origin, Text};
use crate::schema::source::item_keywords;

impl Reader<'_> {
    pub(super) fn array(&mut self, keywords: &Keywords<'_>, depth: usize) -> Result<Kind, String> {
        let (leading, others) = item_keywords(keywords.get("items"));
        let members = self.each(keywords.members(leading)?, keywords, leading, depth)?;
        let list = List {
            item: Box::new(self.child(keywords, others, depth)?.unwrap_or(Node::new(Kind::Any))),
            length: keywords.length("minItems", "maxItems")?,
            unique: keywords.flag("uniqueItems")?,
        };
        Ok(array(members, list))
    }

    pub(super) fn object(&mut self, keywords: &Keywords<'_>, depth: usize) -> Result<Kind, String> {
        let required = keywords.names("required")?;
        let mut fields = Vec::new();
        for (name, schema) in keywords.entries("properties")? {
            let node = self.node(schema, &format!("{}/properties/{name}", keywords.at), depth)?;
            match (&node.kind, required.contains(&name.as_str())) {
                (Kind::Never, true) => return Ok(Kind::Never),
                (Kind::Never, false) => {}
                (_, is_required) => fields.push(Field::new(name, is_required, node)),
            }
        }
        let rest = self.rest(keywords, depth)?;
        let closed = rest.as_ref().is_some_and(|rest| rest.kind == Kind::Never);
        let rest = rest.filter(|_| !closed);
        let lists_every_field = !fields.is_empty() && rest.is_none();
        for name in required {
            if fields.iter().any(|field| field.name == name) {
                continue;
            }
            if lists_every_field && self.origin == Origin::HandWritten {
                return Err(keywords.error(&format!("`required` names `{name}`; add it to `properties`")));
            }
            // What is "unevaluated" does not hold for a field that another part lists.
            let node = rest.clone().filter(|_| keywords.get("additionalProperties").is_some());
            fields.push(Field::new(name, true, node.unwrap_or(Node::new(Kind::Any))));
        }
        let keys = self.keys(keywords, depth)?.map(Box::new);
        // Saying only what the keys are like makes a map too.
        let rest = rest.or((keys.is_some() && !closed && fields.is_empty()).then(|| Node::new(Kind::Any)));
        let size = keywords.length("minProperties", "maxProperties")?;
        let rest_binds_others = self.origin == Origin::HandWritten
            && keywords.get("additionalProperties").is_some()
            && keywords.get("patternProperties").is_none();
        Ok(Kind::Object(Object { fields, rest: rest.map(Box::new), rest_binds_others, keys, closed, size }))
    }

    /// What the keys beyond `properties` hold, if the schema says.
    fn rest(&mut self, keywords: &Keywords<'_>, depth: usize) -> Result<Option<Node>, String> {
        let others = match self.child(keywords, "additionalProperties", depth)? {
            None => self.child(keywords, "unevaluatedProperties", depth)?,
            others => others,
        };
        // A Rust map keyed by an enum has its keys as optional properties; one keyed by numbers, a pattern.
        let mut patterned = Vec::new();
        for (pattern, schema) in keywords.entries("patternProperties")? {
            patterned.push(self.node(
                schema,
                &format!("{}/patternProperties/{pattern}", keywords.at),
                depth,
            )?);
        }
        if patterned.is_empty() {
            return Ok(others);
        }
        patterned.extend(others.or((self.origin != Origin::RustType).then(|| Node::new(Kind::Any))));
        Ok(Some(union(patterned, false)))
    }

    /// What a map's keys are like, unless any string will do.
    fn keys(&mut self, keywords: &Keywords<'_>, depth: usize) -> Result<Option<Node>, String> {
        if self.origin == Origin::RustType {
            return Ok(None);
        }
        let mut patterns = Vec::new();
        for (source, _) in keywords.entries("patternProperties")? {
            patterns.extend(self.pattern(source, keywords)?);
        }
        // A key has to match only one of several.
        if patterns.len() > 1 {
            patterns.clear();
        }
        let format =
            keywords.get("propertyNames").and_then(|names| names.get("format")).and_then(Value::as_str);
        let text =
            Node::new(Kind::Text(Text { patterns, format: format.map(str::to_owned), ..Text::default() }));
        let names = self.child(keywords, "propertyNames", depth)?.unwrap_or(Node::new(Kind::Any));
        Ok(intersection(text, names).filter(|keys| keys.kind != Kind::Text(Text::default())))
    }

    fn child(
        &mut self,
        keywords: &Keywords<'_>,
        keyword: &str,
        depth: usize,
    ) -> Result<Option<Node>, String> {
        keywords
            .get(keyword)
            .map(|schema| self.node(schema, &format!("{}/{keyword}", keywords.at), depth))
            .transpose()
    }
}

impl Field {
    fn new(name: &str, required: bool, node: Node) -> Self {
        Self { name: name.to_owned(), offered_name: name.to_owned(), required, is_shared_text: false, node }
    }
}
