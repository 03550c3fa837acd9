//! The request of an HTTP tool, and what `build()` checks of it.

use std::collections::BTreeSet;

use super::layout::Layout;
use crate::headers::Headers;
use crate::schema::Guide;
use crate::url::check_url;

const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

/// The parts of an [`Http`](crate::Http).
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
    pub(crate) fn credentials(&self) -> BTreeSet<String> {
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
