//! A flow's values as JSON and as text. A problem is worded to follow the name of its thing.

use std::any::{TypeId, type_name};

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::FlowError;
use crate::decode::{Form, Unlisted, conform_counting};
use crate::schema::{Input, Origin, generator};

pub(super) fn to_value(value: &impl Serialize) -> Result<Value, String> {
    serde_json::to_value(value).map_err(|error| format!("cannot be written as JSON: {error}"))
}

/// A text as it is, and anything else as JSON.
pub fn text_of_input(input: &impl Serialize) -> Result<String, String> {
    Ok(match to_value(input)? {
        Value::String(text) => text,
        mut other => {
            // The order of a hash map's keys differs each time that a flow's function is run.
            other.sort_all_objects();
            other.to_string()
        }
    })
}

/// Only a text goes without quotes, so that `RunResult::json` reads any other answer.
pub(super) fn text_of_answer<T: Serialize + 'static>(answer: &T) -> Result<String, String> {
    if [TypeId::of::<String>(), TypeId::of::<&str>()].contains(&TypeId::of::<T>()) {
        return text_of_input(answer);
    }
    to_value(answer).map(|value| value.to_string())
}

fn read<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| format!("is not a `{}`: {error}", type_name::<T>()))
}

pub(super) fn from_value<T: DeserializeOwned>(value: &Value, what: &str) -> Result<T, FlowError> {
    Ok(read(value).map_err(|problem| format!("{what} {problem}"))?)
}

/// Undoes [`text_of_answer`]. A model may leave a value's quotes out.
pub(super) fn from_answer<T: DeserializeOwned + 'static>(text: &str) -> Result<T, String> {
    let exact = (TypeId::of::<T>() != TypeId::of::<String>()).then(|| serde_json::from_str(text).ok());
    exact.flatten().map_or_else(|| from_text(text), Ok)
}

/// Undoes [`text_of_input`]. A type without data takes any text.
pub(super) fn from_text<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    if let (0, Ok(unit)) = (size_of::<T>(), read(&Value::Null)) {
        return Ok(unit);
    }
    let plain = text.into();
    match serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')) {
        Ok(quoted @ Value::String(_)) => read(&plain).or_else(|_| read(&quoted)),
        Ok(parsed) => read(&parsed).or_else(|problem| read(&plain).map_err(|_| problem)),
        Err(error) => read(&plain).map_err(|_| format!("is not a `{}` in JSON: {error}", type_name::<T>())),
    }
}

/// It refers to nothing but its `$defs`, so it can be put inside another.
pub(super) fn schema_of<T: JsonSchema>() -> Value {
    let mut generator = generator();
    let mut schema = T::json_schema(&mut generator);
    let definitions = generator.take_definitions(true);
    if !definitions.is_empty() {
        schema.insert("$defs".to_owned(), definitions.into());
    }
    let mut schema = schema.to_value();
    schema.sort_all_objects();
    schema
}

/// The parameters of which the one of this `name` has such a `schema`.
pub(super) fn holding(name: &str, mut schema: Value) -> Input {
    let definitions = schema.as_object_mut().and_then(|schema| schema.remove("$defs")).unwrap_or(json!({}));
    let holder =
        json!({"type": "object", "properties": {name: schema}, "required": [name], "$defs": definitions});
    Input::new(holder, Origin::RustType)
}

/// The `answer` to a flow's question in the form that its type is read from, or why it does not fit the `schema`.
pub fn conform_to(schema: &Value, answer: Value) -> Result<Value, String> {
    let input = holding("answer", schema.clone());
    let Ok(shape) = input.shape() else { return Ok(answer) };
    match conform_counting(shape, json!({"answer": answer}), Form::Decoded, Unlisted::Refused) {
        Ok((mut holder, _)) => Ok(holder["answer"].take()),
        Err(error) => Err(error.to_string().replacen("Invalid arguments: ", "", 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, serde::Deserialize)]
    enum Colour {
        Red,
    }

    #[test]
    fn a_text_stays_text_whatever_it_looks_like_and_any_other_value_comes_back() {
        for text in ["123", "\"quoted\"", "{\"a\": 1}", "null", " spaced\r\n", ""] {
            assert_eq!(from_text::<String>(&text_of_input(&text).unwrap()).unwrap(), text);
            assert_eq!(from_answer::<String>(&text_of_answer(&text.to_owned()).unwrap()).unwrap(), text);
            let wrapped = Some(text.to_owned());
            assert_eq!(from_answer(&text_of_answer(&wrapped).unwrap()), Ok(wrapped));
        }
        assert_eq!(from_text::<Vec<u8>>("\u{feff} [1, 2]\r\n").unwrap(), [1, 2]);
        assert_eq!(from_text::<Value>("[1]").unwrap(), json!([1]));
        assert_eq!(from_text::<()>("anything"), Ok(()));
        assert_eq!(text_of_answer(&Colour::Red).unwrap(), "\"Red\"");
        assert_eq!(["Red", "\"Red\""].map(from_text), [Ok(Colour::Red), Ok(Colour::Red)]);
        assert!(from_text::<Option<u8>>("many").unwrap_err().contains("Option<u8>"));
    }
}
