//! A function's parameters, as one schema and as values.

use std::fmt;

use schemars::generate::SchemaGenerator;
use schemars::{JsonSchema, Schema};
use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor, value};
use serde_json::{Map, Value, json};

use super::summary;
use crate::ToolError;
use crate::decode::deserialize;
use crate::schema::{Input, Origin, generator};
use crate::spec::Needs;

/// A type that a model can send.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's parameter",
    label = "needs `Deserialize` and `JsonSchema`",
    note = "add `#[derive(serde::Deserialize, schemars::JsonSchema)]` to the type, or take a type that has both"
)]
pub trait ToolParam: Sized {
    /// Its schema, or a reference to it.
    fn schema(generator: &mut SchemaGenerator) -> Schema;
    /// Its value when the argument is left out, if it may be.
    fn absent() -> Option<Self>;
    /// Its value from conforming JSON.
    fn decode(value: &Value, name: Option<&str>) -> Result<Self, ToolError>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> ToolParam for T {
    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }

    fn absent() -> Option<Self> {
        T::deserialize(Absent).ok()
    }

    fn decode(value: &Value, name: Option<&str>) -> Result<Self, ToolError> {
        deserialize(value, name)
    }
}

/// A missing field, as serde sees one: an option under any alias takes it, and nothing else does.
pub(super) struct Absent;

impl<'de> Deserializer<'de> for Absent {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(value::Error::custom("missing"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_none()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// Collects the schema of each parameter.
#[derive(Debug)]
pub struct Params {
    generator: SchemaGenerator,
    properties: Map<String, Value>,
    required: Vec<&'static str>,
    structs: Vec<Value>,
    pub(super) needs: Needs,
}

impl Default for Params {
    fn default() -> Self {
        let (properties, required, structs, needs) = Default::default();
        Self { generator: generator(), properties, required, structs, needs }
    }
}

impl Params {
    /// Adds a parameter. Only this call has the bound, so a type that lacks it is reported once.
    pub fn add<T: ToolParam>(&mut self, name: &'static str, docs: &[&str]) -> Param<T> {
        let mut schema = T::schema(&mut self.generator);
        if !docs.is_empty() {
            schema.insert("description".to_owned(), summary(docs).into());
        }
        self.properties.insert(name.to_owned(), schema.to_value());
        self.required.extend(T::absent().is_none().then_some(name));
        Param { name: Some(name), absent: T::absent, decode: T::decode }
    }

    /// Adds the fields of a struct.
    pub fn add_fields<T: ToolParam>(&mut self) -> Param<T> {
        self.structs.push(T::schema(&mut self.generator).to_value());
        Param { name: None, absent: T::absent, decode: T::decode }
    }

    pub(super) fn into_input(mut self) -> Input {
        let mut schema = json!({"type": "object", "properties": self.properties, "required": self.required});
        // A unit struct has the schema of null, and no fields to add.
        let definitions = self.generator.take_definitions(true);
        let is_unit = |schema: &Value| {
            let name = schema["$ref"].as_str().and_then(|reference| reference.rsplit('/').next());
            name.and_then(|name| definitions.get(name)).is_some_and(|target| target["type"] == "null")
        };
        self.structs.retain(|schema| !is_unit(schema));
        if !self.structs.is_empty() {
            schema["allOf"] = self.structs.into();
        }
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        Input::new(schema, Origin::RustType)
    }
}

/// Reads one parameter from the arguments.
pub struct Param<T> {
    name: Option<&'static str>,
    absent: fn() -> Option<T>,
    decode: fn(&Value, Option<&str>) -> Result<T, ToolError>,
}

impl<T> Param<T> {
    /// The parameter's value.
    pub fn take(self, arguments: &Value) -> Result<T, ToolError> {
        let Some(name) = self.name else {
            return (self.decode)(arguments, None);
        };
        match arguments.get(name) {
            Some(value) => (self.decode)(value, Some(name)),
            None => (self.absent)().map_or_else(|| (self.decode)(&Value::Null, Some(name)), Ok),
        }
    }
}

impl<T> Clone for Param<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Param<T> {}

impl<T> fmt::Debug for Param<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Param").field(&self.name).finish()
    }
}
