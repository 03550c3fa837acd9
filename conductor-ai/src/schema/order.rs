//! Finds the order in which a type declares its fields.
//!
//! A schema has them sorted, but serde lists them in order when it asks for a struct. So a stand-in for the
//! input leads `Deserialize` to the struct at a path, and stops there.

use std::cell::Cell;

use serde::de::value::{Error, MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::{Map, Value};

type Names = &'static [&'static str];

/// Gives each `required` of the `strict` schema of `T` the order in which a model is to write the fields.
/// `whole` is the type's own schema.
pub(crate) fn put_in_order<T: DeserializeOwned>(strict: &mut Value, whole: &Value) {
    order_from(strict, &[], whole, fields_at::<T>);
}

fn order_from(schema: &mut Value, path: &[&str], whole: &Value, declared: fn(&[&str]) -> Names) {
    if let Some(fields) = schema["properties"].as_object() {
        let (listed, required) = (declared(path), required_among(fields, whole).unwrap_or_default());
        let is_tag = |name: &str| fields[name]["enum"].as_array().is_some_and(|words| words.len() == 1);
        let mut names: Vec<String> = fields.keys().cloned().collect();
        names.sort_by_key(|name| {
            let place = required.iter().position(|field| field == name).unwrap_or(usize::MAX);
            (listed.iter().position(|field| field == name), !is_tag(name), place)
        });
        schema["required"] = names.into();
    }
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => {
                for (name, field) in fields {
                    order_from(field, &[path, &[name]].concat(), whole, declared);
                }
            }
            ("anyOf", Value::Array(variants)) => {
                for variant in variants {
                    order_from(variant, path, whole, declared);
                }
            }
            ("items", item) => order_from(item, path, whole, declared),
            _ => {}
        }
    }
}

/// Serde lists no fields of a flattened struct, or of an enum that has its tag inside. The schema has the order
/// of those that are required.
fn required_among<'a>(fields: &Map<String, Value>, schema: &'a Value) -> Option<&'a [Value]> {
    let is_same = |own: &Map<String, Value>| {
        own.len() == fields.len() && own.keys().all(|name| fields.contains_key(name))
    };
    match schema {
        _ if schema["properties"].as_object().is_some_and(is_same) => Some(schema["required"].as_array()?),
        Value::Object(keywords) => keywords.values().find_map(|inner| required_among(fields, inner)),
        Value::Array(items) => items.iter().find_map(|inner| required_among(fields, inner)),
        _ => None,
    }
}

/// `path` has the name of each field and variant on the way.
fn fields_at<T: DeserializeOwned>(path: &[&str]) -> Names {
    let found = Cell::new(Names::default());
    drop(T::deserialize(Probe { path, found: &found }));
    found.get()
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [&'a str],
    found: &'a Cell<Names>,
}

impl<'a> Probe<'a> {
    /// An object with only the next key of the path.
    fn object<'de>(self) -> MapDeserializer<'de, impl Iterator<Item = (&'a str, Self)>, Error> {
        let entry = self.path.split_first().map(|(key, path)| (*key, Self { path, ..self }));
        MapDeserializer::new(entry.into_iter())
    }
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("it is no struct"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.path.is_empty() {
            self.found.set(fields);
            return Err(Error::custom("it has been found"));
        }
        visitor.visit_map(self.object())
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: Names, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_enum(MapAccessDeserializer::new(self.object()))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new([self].into_iter()))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
