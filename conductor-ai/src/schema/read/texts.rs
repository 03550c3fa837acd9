//! The constraints on strings.

use serde_json::Value;

use super::{Keywords, Reader};
use crate::schema::matcher::Matcher;
use crate::schema::shape::{Origin, Text};

impl Reader<'_> {
    pub(super) fn text(&mut self, keywords: &Keywords<'_>) -> Result<Text, String> {
        let pattern = keywords.text("pattern")?.map(|source| self.pattern(source, keywords)).transpose()?;
        Ok(Text {
            length: keywords.length("minLength", "maxLength")?,
            patterns: pattern.flatten().into_iter().collect(),
            format: keywords.text("format")?.map(str::to_owned),
        })
    }

    /// `None` for a pattern that is passed over.
    pub(super) fn pattern(
        &mut self,
        source: &str,
        keywords: &Keywords<'_>,
    ) -> Result<Option<Matcher>, String> {
        match self.compile(source) {
            Ok(matcher) => Ok(Some(matcher)),
            Err(_) if self.origin == Origin::Derived => Ok(None),
            Err(error) => {
                Err(keywords.error(&format!("the pattern cannot be enforced; rewrite it: {error}")))
            }
        }
    }

    /// Also those that the shape has no use for, such as one beside an `enum`.
    pub(super) fn compile_every_pattern(&mut self, schema: &Value) {
        if let Some(source) = schema.get("pattern").and_then(Value::as_str) {
            // This may be an example's field, and no keyword.
            drop(self.compile(source));
        }
        let entries = schema.as_object().into_iter().flat_map(serde_json::Map::values);
        entries
            .chain(schema.as_array().into_iter().flatten())
            .for_each(|child| self.compile_every_pattern(child));
    }

    fn compile(&mut self, source: &str) -> Result<Matcher, String> {
        if let Some(known) = self.matchers.get(source) {
            return Ok(known.clone());
        }
        let matcher = Matcher::new(source)?;
        self.matchers.insert(source.to_owned(), matcher.clone());
        Ok(matcher)
    }
}
