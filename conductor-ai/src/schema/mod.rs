//! A tool's input: what it accepts, and how that is offered to a model.
//!
//! A JSON Schema, derived or hand-written, is read into a [`Shape`]. The portable schema is
//! rendered from the shape and arguments are decoded against it, so the two cannot disagree.
//! A shape may allow more than its schema, so a hand-written one is also kept, to check the result.

mod combine;
mod describe;
mod guide;
pub(crate) mod matcher;
pub(crate) mod order;
mod portable;
pub(crate) mod read;
pub(crate) mod rules;
pub(crate) mod shape;
pub(crate) mod source;
pub(crate) mod strict;
pub(crate) mod values;

use schemars::JsonSchema;
use schemars::generate::{SchemaGenerator, SchemaSettings};
use serde_json::{Value, json};

pub(crate) use self::describe::expectation;
pub use self::guide::Guide;
pub(crate) use self::portable::is_json_text;
use self::rules::Provider;
pub(crate) use self::shape::Origin;
use self::shape::Shape;

/// The parameters of a tool.
#[derive(Debug)]
pub(crate) struct Input {
    source: Value,
    shape: Result<Shape, String>,
    portable: Value,
}

impl Input {
    pub(crate) fn new(source: Value, origin: Origin) -> Self {
        let shape = read::read(&source, origin);
        let portable = match &shape {
            Ok(shape) => portable::render(shape),
            Err(_) => json!({"type": "object", "properties": {}}),
        };
        Self { source, shape, portable }
    }

    pub(crate) fn of<T: JsonSchema>() -> Self {
        Self::new(generator().into_root_schema_for::<T>().to_value(), Origin::RustType)
    }

    pub(crate) fn none() -> Self {
        Self::of::<()>()
    }

    /// The schema that the shape was read from.
    pub(crate) fn source(&self) -> &Value {
        &self.source
    }

    /// The shape, or why the schema has none.
    pub(crate) fn shape(&self) -> Result<&Shape, &str> {
        self.shape.as_ref().map_err(String::as_str)
    }

    pub(crate) fn portable(&self) -> &Value {
        &self.portable
    }

    pub(crate) fn for_provider(&self, provider: Provider) -> Value {
        provider.adapt(self.portable.clone())
    }
}

impl PartialEq for Input {
    fn eq(&self, other: &Self) -> bool {
        // Most comparisons are of an agent with itself, and it may have a thousand tools.
        std::ptr::eq(self, other) || self.source == other.source
    }
}

pub(crate) fn generator() -> SchemaGenerator {
    SchemaSettings::draft2020_12().for_deserialize().into_generator()
}
