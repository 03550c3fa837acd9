//! The operations of an API document, as HTTP tools.
//!
//! The server's own reader follows no `$ref`, drops the types of list items and forgets where each
//! parameter goes. Read here, an operation is an HTTP tool like any other, and is checked by `build()`.

mod openapi;
mod postman;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Headers, Http};
use crate::ToolDef;
use crate::error::bullets;
use crate::schema::{Input, Origin};

const MAX_BYTES: usize = 32 * 1024 * 1024;
const MAX_NAME_LENGTH: usize = 64;
/// The parameter that holds a request's body.
const BODY: &str = "body";

/// An OpenAPI 3, Swagger 2 or Postman document in JSON, of up to 32 MiB, whose operations become tools.
///
/// ```
/// use conductor_ai::Api;
///
/// let document = r#"{"openapi": "3.0.0", "paths": {"/pets": {"get": {"operationId": "list_pets"}}}}"#;
/// let tools = Api::new(document)
///     .base_url("https://pets.example")
///     .header("Authorization", "Bearer ${PETS_TOKEN}")
///     .credentials(["PETS_TOKEN"])
///     .tools()?;
/// assert_eq!(tools[0].name(), "list_pets");
/// # Ok::<(), conductor_ai::ApiError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Api {
    document: Result<Arc<Value>, String>,
    base_url: Option<String>,
    headers: Headers,
    credentials: Vec<String>,
    only: Option<BTreeSet<String>>,
    hosted: bool,
}

/// Why an [`Api`] gives no tools.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the API document cannot be used:{}", bullets(.0))]
pub struct ApiError(Vec<String>);

/// What the formats have in common.
#[derive(Default)]
struct Operation {
    name: String,
    description: String,
    method: String,
    /// Empty where the document gives none that can be used.
    base_url: String,
    /// With `{name}` slots.
    path: String,
    query: BTreeSet<String>,
    properties: Map<String, Value>,
    required: Vec<String>,
    needed_headers: Vec<String>,
    /// What keeps it from being a tool.
    obstacle: Option<String>,
}

impl Api {
    /// Reads the text of a document.
    pub fn new(document: &str) -> Self {
        let document = match document.len() {
            ..=MAX_BYTES => serde_json::from_str(document.trim_start_matches('\u{feff}'))
                .map_err(|error| format!("it is not JSON ({error}); convert a YAML document first")),
            _ => Err(format!("it is over {MAX_BYTES} bytes; cut it down to the operations that you need")),
        };
        Self {
            document: document.map(Arc::new),
            base_url: None,
            headers: Headers::default(),
            credentials: Vec::new(),
            only: None,
            hosted: false,
        }
    }

    /// Where the API is, in place of the document's own server and base path.
    pub fn base_url(mut self, url: impl AsRef<str>) -> Self {
        self.base_url = Some(url.as_ref().trim().to_owned());
        self
    }

    /// Sets a header of every request. `${NAME}` in the value stands for a declared credential.
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.headers.insert(name.as_ref(), value.as_ref());
        self
    }

    /// Declares credentials for every tool.
    pub fn credentials(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.credentials.extend(names.into_iter().map(Into::into));
        self
    }

    /// Keeps the tools of these names, and no others.
    pub fn only(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.only.get_or_insert_default().extend(tools.into_iter().map(Into::into));
        self
    }

    /// See [`Http::hosted`].
    pub fn hosted(self) -> Self {
        Self { hosted: true, ..self }
    }

    /// One [`ToolDef::http`] for each operation, named by its id. A request's body is the parameter `body`.
    pub fn tools(self) -> Result<Vec<ToolDef>, ApiError> {
        let document = self.document.as_ref().map_err(|problem| ApiError(vec![problem.clone()]))?;
        let mut operations = if document["item"].is_array() {
            postman::operations(document)
        } else {
            openapi::operations(document)
        };
        for operation in &mut operations {
            operation.name = tool_name(&operation.name);
        }
        let names: Vec<String> = operations.iter().map(|operation| operation.name.clone()).collect();
        let unknown = self.only.iter().flatten().filter(|name| !names.contains(name));
        let mut problems: Vec<String> =
            unknown.map(|name| format!("it has no `{name}`; it has {}", names.join(", "))).collect();
        operations.retain(|operation| self.only.as_ref().is_none_or(|only| only.contains(&operation.name)));
        if operations.is_empty() && problems.is_empty() {
            problems
                .push("it gives no operations; pass an OpenAPI 3, Swagger 2 or Postman document".to_owned());
        }
        let mut tools = Vec::new();
        for operation in operations {
            match self.tool(&operation, document) {
                Ok(tool) => tools.push(tool),
                Err(problem) => problems.push(format!("`{}` {problem}", operation.name)),
            }
        }
        if problems.is_empty() { Ok(tools) } else { Err(ApiError(problems)) }
    }

    fn tool(&self, operation: &Operation, document: &Value) -> Result<ToolDef, String> {
        if let Some(obstacle) = &operation.obstacle {
            return Err(format!("{obstacle}; leave it out with `only`"));
        }
        if let Some(header) =
            operation.needed_headers.iter().find(|header| self.headers.get(header).is_none())
        {
            return Err(format!("needs the header `{header}`; set it with `header`"));
        }
        let base_url = self.base_url.as_ref().unwrap_or(&operation.base_url).trim_end_matches('/');
        if !base_url.contains("://") {
            return Err("has no server with a full URL; set `base_url`".to_owned());
        }
        let mut request =
            Http::new(&operation.method, format!("{base_url}{}", operation.path)).query(&operation.query);
        request.0.headers = self.headers.clone();
        request.0.hosted = self.hosted;
        request.0.body = Some(BODY.to_owned());
        let mut schema =
            json!({"type": "object", "properties": operation.properties, "required": operation.required});
        openapi::inline_references(&mut schema, document);
        let description = match operation.description.trim() {
            "" => format!("{} {}", operation.method.to_uppercase(), operation.path),
            description => description.to_owned(),
        };
        let tool = ToolDef::http(&operation.name, description, request).with_credentials(&self.credentials);
        Ok(tool.edit(|tool| tool.input = Arc::new(Input::new(schema, Origin::Derived))))
    }
}

impl Operation {
    fn add(&mut self, name: &str, schema: Value, is_required: bool) {
        if self.properties.insert(name.to_owned(), schema).is_some() {
            self.obstacle = Some(format!("has two parameters named `{name}`"));
        }
        self.required.extend(is_required.then(|| name.to_owned()));
    }

    fn add_body(&mut self, schema: Value, is_required: bool) {
        if !["post", "put", "patch"].contains(&self.method.to_ascii_lowercase().as_str()) {
            self.obstacle = Some("has a body, which its method cannot send".to_owned());
        }
        self.add(BODY, schema, is_required);
    }
}

fn tool_name(written: &str) -> String {
    let words: Vec<&str> = written
        .split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    let prefix = if words
        .first()
        .is_some_and(|word| word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'))
    {
        ""
    } else {
        "_"
    };
    format!("{prefix}{}", words.join("_")).chars().take(MAX_NAME_LENGTH).collect()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Leaves out the document and the URL, which may hold keys.
impl std::fmt::Debug for Api {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Api").field("only", &self.only).finish_non_exhaustive()
    }
}
