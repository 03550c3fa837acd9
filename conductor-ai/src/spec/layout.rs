//! How the arguments of an API's operation are written into its request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::headers::Headers;

/// The keys of an argument that stands for a file.
pub mod file {
    /// Text, or else base64.
    pub const CONTENT: &str = "file_content";
    /// Which of the two.
    pub const IS_BASE64: &str = "is_base64";
    /// For a part of a form.
    pub const NAME: &str = "file_name";
    /// Such as `image/png`.
    pub const MEDIA_TYPE: &str = "media_type";
}

/// What an [`Http`](crate::Http) cannot be told. Each key is an argument's name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The name in the query, of an argument that has another.
    pub names: BTreeMap<String, String>,
    /// Without one, a list repeats its name and an object is JSON.
    pub styles: BTreeMap<String, Style>,
    /// What is sent in the query if the model gives nothing.
    pub defaults: BTreeMap<String, String>,
    /// The header that an argument goes in.
    pub headers: BTreeMap<String, String>,
    /// The arguments that the model does not give. They may name credentials.
    pub fixed: Headers,
    /// The same for the fields of a form.
    pub fixed_fields: Headers,
    /// It is sent whatever the method is.
    pub body: Option<BodyFormat>,
    /// Whether null for an optional field of the body is sent.
    pub sends_null: bool,
}

/// How a list or an object is written in a query or a form.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// `name=a&name=b`, and `key=value` for each entry.
    Exploded,
    /// `name[0]=a`, and `name[key]=value`, to any depth.
    Deep,
    /// As JSON, whatever it is.
    Json,
    /// `name=a,b`, and `name=key,value`, with this separator.
    #[serde(untagged)]
    Joined(char),
}

/// How a body is written. Its media type is among the headers.
#[derive(Clone, Debug, PartialEq)]
pub enum BodyFormat {
    /// As JSON.
    Json,
    /// URL-encoded, with the styles of its fields.
    Form(BTreeMap<String, Style>),
    /// As parts, with the same.
    Multipart(BTreeMap<String, Style>),
    /// It is a string, sent as it is.
    Text,
    /// It is a [`file`](mod@file).
    Bytes,
}

impl Layout {
    /// The name under which `argument` is sent.
    pub fn name_in_query<'a>(&'a self, argument: &'a str) -> &'a str {
        self.names.get(argument).map_or(argument, String::as_str)
    }
}

impl BodyFormat {
    /// Whether it has fields.
    pub fn is_form(&self) -> bool {
        matches!(self, Self::Form(_) | Self::Multipart(_))
    }
}
