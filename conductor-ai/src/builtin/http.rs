//! A tool that is one HTTP request.

use std::collections::BTreeSet;

use super::Headers;
use super::layout::Layout;
use crate::ToolDef;
use crate::schema::{Guide, Input};
use crate::tool::ToolKind;

const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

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

/// The parts of an [`Http`].
#[derive(Clone, PartialEq)]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct HttpSpec {
    pub method: String,
    pub url: String,
    pub headers: Headers,
    pub query: BTreeSet<String>,
    pub hosted: bool,
    /// The one parameter that is the whole body, in place of an object of all that are left.
    pub body: Option<String>,
    pub layout: Box<Layout>,
}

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

    /// Has our worker make the request, in place of the server.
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

impl HttpSpec {
    /// Whether it sends a body.
    pub fn has_body(&self) -> bool {
        self.layout.body.is_some() || ["POST", "PUT", "PATCH"].contains(&self.method.as_str())
    }

    /// The names of the URL's `{name}` slots.
    pub fn slots(&self) -> impl Iterator<Item = &str> {
        self.url.split('{').skip(1).map(|rest| rest.split_once('}').map_or("", |(name, _)| name))
    }

    /// Those that it names.
    pub(super) fn credentials(&self) -> BTreeSet<String> {
        let values = [&self.headers, &self.layout.fixed, &self.layout.fixed_fields];
        values.into_iter().flat_map(Headers::credentials).map(str::to_owned).collect()
    }

    pub(crate) fn problems(&self, guide: &Guide, credentials: &BTreeSet<String>) -> Vec<String> {
        let mut problems = self.headers.problems(credentials);
        for fixed in [&self.layout.fixed, &self.layout.fixed_fields] {
            problems.extend(fixed.credential_problems("parameter", credentials));
        }
        if let Err(problem) = check_url(&self.url) {
            return [problems, vec![problem]].concat();
        }
        // The server encodes a URL itself, and leaves these characters as they are.
        let reserved = [
            "%23", "%24", "%26", "%2B", "%2C", "%2F", "%3A", "%3B", "%3D", "%3F", "%40", "%25", "%7B", "%7D",
        ];
        if let Some(escape) =
            reserved.iter().find(|escape| !self.hosted && self.url.to_ascii_uppercase().contains(*escape))
        {
            problems.push(format!(
                "the server cannot send `{escape}` in a URL; write the character itself, or add `.hosted()`"
            ));
        }
        if self
            .url
            .split('%')
            .skip(1)
            .any(|rest| rest.get(..2).is_none_or(|digits| u8::from_str_radix(digits, 16).is_err()))
        {
            problems.push("the URL has a `%` without two hexadecimal digits; write `%25`".to_owned());
        }
        if !METHODS.contains(&self.method.as_str()) {
            problems.push(format!("`{}` is not a method; write one of {}", self.method, METHODS.join(", ")));
        }
        if self.url.split_once('?').is_some_and(|(_, query)| query.contains('{')) {
            problems.push(
                "the URL's query has a `{slot}`; leave it out, and name the argument in `.query([..])`"
                    .to_owned(),
            );
        }
        let field = |name: &str| guide.fields().iter().find(|field| field.name == name);
        let is_open = |name: &str| self.layout.fixed.get(name).is_none();
        let unfilled =
            self.slots().filter(|slot| is_open(slot) && field(slot).is_none_or(|field| !field.needed));
        problems.extend(
            unfilled.map(|slot| format!("the URL's `{{{slot}}}` needs a required parameter of that name")),
        );
        let unknown = self.query.iter().filter(|name| is_open(name) && field(name).is_none());
        problems.extend(unknown.map(|name| format!("`.query` names `{name}`, which is not a parameter")));
        problems
    }
}

/// The URL is not repeated, since it may hold a key.
pub(crate) fn check_url(url: &str) -> Result<(), String> {
    let rest = url
        .split_once("://")
        .filter(|(scheme, _)| ["http", "https"].contains(&&*scheme.to_ascii_lowercase()));
    let host = rest.and_then(|(_, rest)| rest.split(['/', '?']).next()).unwrap_or_default();
    if host.is_empty() || host.contains(['{', ' ']) {
        return Err("the URL must start with `http://` or `https://` and a fixed host".to_owned());
    }
    if url.contains("${") || url.contains('#') {
        return Err("the URL must not hold `${` or `#`; a secret goes in a header".to_owned());
    }
    Ok(())
}

/// Leaves out the URL, which may hold a key.
impl std::fmt::Debug for HttpSpec {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Http")
            .field("method", &self.method)
            .field("headers", &self.headers)
            .finish_non_exhaustive()
    }
}
