//! The operations of an API document, as HTTP tools.
//!
//! The server's own reader follows no `$ref`, drops the types of list items and forgets where each
//! parameter goes. Read here, an operation is an HTTP tool like any other, and is checked by `build()`.

mod choice;
mod listing;
mod loosen;
mod names;
mod openapi;
mod operation;
mod postman;
mod schema;
mod source;
#[cfg(feature = "yaml")]
mod spelling;
mod tool;

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use self::choice::Choice;
pub use self::listing::ApiOperation;
use self::operation::Operation;
use self::tool::Settings;
use crate::ToolDef;
use crate::error::bullets;

/// How many problems an error lists.
const MAX_PROBLEMS: usize = 20;

/// An OpenAPI 3, Swagger 2 or Postman document of up to 32 MiB, whose operations become tools.
///
/// It is JSON, or with the feature `yaml` YAML.
///
/// ```
/// use conductor_ai::Api;
///
/// let document = r#"{"openapi": "3.0.0", "paths": {"/pets": {"get": {"operationId": "list_pets"}}}}"#;
/// let tools = Api::new(document)
///     .base_url("https://pets.example")
///     .header("Authorization", "Bearer ${PETS_TOKEN}")
///     .credentials(["PETS_TOKEN"])
///     .filter(|operation| operation.method() == "GET")
///     .tools()?;
/// assert_eq!(tools[0].name(), "list_pets");
/// # Ok::<(), conductor_ai::ApiError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Api {
    document: Result<Arc<Value>, String>,
    settings: Settings,
    choice: Choice,
    skips_unusable: bool,
}

/// Why an [`Api`] gives no tools.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the API document cannot be used:{}", bullets(.0))]
pub struct ApiError(Vec<String>);

impl Api {
    /// Reads the text of a document.
    pub fn new(document: &str) -> Self {
        Self::of(source::from_text(document))
    }

    /// Reads a document from a file, and the files that it refers to by a relative path. No URL is fetched.
    pub fn from_file(path: impl AsRef<Path>) -> Self {
        Self::of(source::from_file(path.as_ref()))
    }

    fn of(document: Result<Value, String>) -> Self {
        let (settings, choice) = Default::default();
        Self { document: document.map(Arc::new), settings, choice, skips_unusable: false }
    }

    /// Where the API is, in place of the document's own server and base path.
    pub fn base_url(mut self, url: impl AsRef<str>) -> Self {
        self.settings.base_url = Some(url.as_ref().trim().to_owned());
        self
    }

    /// Sets a header of every request. `${NAME}` in the value stands for a declared credential.
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.settings.headers.insert(name.as_ref(), value.as_ref());
        self
    }

    /// The same for a parameter in a path, a query or a form, which the model is then not offered.
    ///
    /// Each operation that has it is hosted.
    pub fn parameter(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.settings.parameters.insert(name.as_ref(), value.as_ref());
        self
    }

    /// Lets the model give these headers, such as `If-Match`. Each operation that has one is hosted.
    pub fn offer_headers(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.settings
            .offered_headers
            .extend(names.into_iter().map(|name| name.as_ref().trim().to_ascii_lowercase()));
        self
    }

    /// Declares credentials for every tool.
    pub fn credentials(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.credentials.extend(names.into_iter().map(Into::into));
        self
    }

    /// Keeps the tools of these names, and no others.
    pub fn only(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.choice.names.get_or_insert_default().extend(tools.into_iter().map(Into::into));
        self
    }

    /// Keeps the operations that have any of these tags, or are in such a folder, and no others.
    pub fn tagged(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.choice.tags.get_or_insert_default().extend(tags.into_iter().map(Into::into));
        self
    }

    /// Keeps the operations for which `keep` is true, and no others.
    pub fn filter(mut self, keep: impl Fn(&ApiOperation) -> bool + Send + Sync + 'static) -> Self {
        // So that an `Api` stays unwind safe.
        let keep = AssertUnwindSafe(keep);
        self.choice.predicates.push(Arc::new(move |operation| (*keep)(operation)));
        self
    }

    /// Leaves out each operation that has a [problem](ApiOperation::problem). A deploy logs their names.
    pub fn skip_unusable(self) -> Self {
        Self { skips_unusable: true, ..self }
    }

    /// See [`Http::hosted`](super::Http::hosted). An operation that only our worker can send is hosted anyway.
    pub fn hosted(mut self) -> Self {
        self.settings.hosted = true;
        self
    }

    /// The operations that have been chosen, those that cannot be used included.
    pub fn operations(&self) -> Result<Vec<ApiOperation>, ApiError> {
        let document = self.document.as_deref().map_err(|problem| ApiError(vec![problem.clone()]))?;
        // Postman's own API wraps a collection.
        let operations =
            match [document, &document["collection"]].into_iter().find(|one| one["item"].is_array()) {
                Some(collection) => postman::operations(collection),
                None => openapi::operations(document),
            };
        if operations.is_empty() {
            let problem = "it gives no operations; pass an OpenAPI 3, Swagger 2 or Postman document";
            return Err(ApiError(vec![problem.to_owned()]));
        }
        let names = names::distinct(&operations);
        let problems = [self.choice.problems(&names, &operations), self.idle_settings(&operations)].concat();
        if !problems.is_empty() {
            return Err(ApiError(problems));
        }
        let chosen = names.into_iter().zip(&operations).filter(|(name, one)| self.choice.includes(name, one));
        let listed = chosen.map(|(name, operation)| {
            let made = tool::make(&name, operation, document, &self.settings);
            ApiOperation::new(name, operation, made, &self.settings)
        });
        Ok(listed.filter(|operation| self.choice.predicates.iter().all(|keep| keep(operation))).collect())
    }

    /// One [`ToolDef::http`] for each operation, named by its id. A request's body is the parameter `body`.
    pub fn tools(self) -> Result<Vec<ToolDef>, ApiError> {
        // A tool that `build()` would refuse can still be mended by its setters.
        let is_used = |operation: &ApiOperation| {
            if self.skips_unusable { operation.problem().is_none() } else { operation.tool.is_some() }
        };
        let (used, unusable): (Vec<_>, Vec<_>) = self.operations()?.into_iter().partition(is_used);
        let may_skip = self.skips_unusable || unusable.iter().all(|operation| operation.is_passed_over);
        if used.is_empty() || !may_skip {
            return Err(ApiError::of_unusable(&unusable, !used.is_empty()));
        }
        let warnings = listing::warnings(&used, &unusable);
        let tools = used.into_iter().filter_map(|operation| operation.tool);
        Ok(tools.map(|tool| tool.edit(|tool| tool.warnings = Arc::clone(&warnings))).collect())
    }

    /// For each `parameter` and offered header that no operation has.
    fn idle_settings(&self, operations: &[Operation]) -> Vec<String> {
        let has = |name: &str, is_header: bool| {
            operations
                .iter()
                .any(|operation| operation.names(is_header).any(|own| own.eq_ignore_ascii_case(name)))
        };
        let parameters = self.settings.parameters.names().filter(|name| !has(name, false));
        let headers = self.settings.offered_headers.iter().filter(|name| !has(name, true));
        parameters
            .map(|name| {
                format!("no operation has `{name}` in its path, query or form; drop that `parameter`")
            })
            .chain(
                headers.map(|name| {
                    format!("no operation has the header `{name}`; drop it from `offer_headers`")
                }),
            )
            .collect()
    }
}

impl ApiError {
    fn of_unusable(unusable: &[ApiOperation], has_others: bool) -> Self {
        let line = |operation: &ApiOperation| {
            format!("`{}` {}", operation.name(), operation.problem().unwrap_or_default())
        };
        let mut lines: Vec<String> = unusable.iter().take(MAX_PROBLEMS).map(line).collect();
        let more = unusable.len() - lines.len();
        lines.extend((more > 0).then(|| format!("and {more} more, which `operations` lists")));
        lines.extend(has_others.then(|| "to go on without them, add `skip_unusable`".to_owned()));
        lines.extend(
            unusable.is_empty().then(|| "`only`, `tagged` and `filter` leave no operation".to_owned()),
        );
        Self(lines)
    }
}

/// Leaves out the document and the URL, which may hold keys.
impl std::fmt::Debug for Api {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Api").field("only", &self.choice.names).finish_non_exhaustive()
    }
}
