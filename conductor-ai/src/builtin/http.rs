//! A tool that is one HTTP request.

use std::collections::BTreeSet;

use crate::ToolDef;
use crate::headers::Headers;
use crate::schema::Input;
use crate::spec::{HttpSpec, ToolKind};

/// The request that a [`ToolDef::http`] makes.
///
/// Each `{name}` in the URL's path is filled from the argument of that name. The other arguments
/// are a JSON body for POST, PUT and PATCH, and the query for the other methods.
///
/// ```
/// use conductor_ai::{Http, ToolDef};
///
/// #[derive(schemars::JsonSchema)]
/// struct Comment {
///     issue: u32,
///     body: String,
/// }
///
/// let request = Http::post("https://tracker.example/issues/{issue}/comments")
///     .header("Authorization", "Bearer ${TRACKER_TOKEN}");
/// let tool = ToolDef::http("comment", "Comment on an issue.", request)
///     .with_arguments::<Comment>()
///     .with_credentials(["TRACKER_TOKEN"]);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Http(pub(super) HttpSpec);

impl Http {
    /// A request with any of GET, POST, PUT, PATCH, DELETE, HEAD and OPTIONS.
    pub fn new(method: impl AsRef<str>, url: impl AsRef<str>) -> Self {
        Self(HttpSpec {
            method: method.as_ref().trim().to_ascii_uppercase(),
            url: url.as_ref().trim().to_owned(),
            headers: Headers::default(),
            query: BTreeSet::new(),
            hosted: false,
            body: None,
            layout: Box::default(),
        })
    }

    /// A GET request.
    pub fn get(url: impl AsRef<str>) -> Self {
        Self::new("GET", url)
    }

    /// A POST request.
    pub fn post(url: impl AsRef<str>) -> Self {
        Self::new("POST", url)
    }

    /// Sets a header. `${NAME}` in the value stands for a declared credential.
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.0.headers.insert(name.as_ref(), value.as_ref());
        self
    }

    /// Has our worker make the request, in place of the Conductor server. On the embedded engine it always does.
    ///
    /// Then any value can go in the URL, the arguments are checked against the whole schema, and
    /// the endpoint may be on the worker's own network. It has a timeout of 30 s and no retries,
    /// unless you set others.
    pub fn hosted(mut self) -> Self {
        self.0.hosted = true;
        self
    }

    /// Sends these arguments in the query, even if the request has a body.
    pub fn query(mut self, parameters: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.query.extend(parameters.into_iter().map(Into::into));
        self
    }
}

impl ToolDef {
    /// A tool that makes an HTTP request. The model gets the status and body.
    pub fn http(name: impl Into<String>, description: impl Into<String>, request: Http) -> Self {
        Self::new(name, description, Input::none(), ToolKind::Http(request.0)).with_hosted_defaults()
    }
}
