//! HTTP headers whose values may name secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::names::check_credential;

/// Headers by name. In a value, `${NAME}` stands for the credential `NAME`.
#[derive(Clone, Default, PartialEq)]
pub struct Headers(BTreeMap<String, String>);

impl Headers {
    pub(crate) fn insert(&mut self, name: &str, value: &str) {
        self.0.retain(|known, _| !known.eq_ignore_ascii_case(name.trim()));
        self.0.insert(name.trim().to_owned(), value.trim().to_owned());
    }

    /// The value of the header `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Their names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Those that the values name.
    pub fn credentials(&self) -> impl Iterator<Item = &str> {
        self.0.values().flat_map(|value| placeholders(value)).flatten()
    }

    /// Each header, with what `lookup` gives in place of each `${NAME}`.
    pub fn filled<'a>(
        &'a self,
        lookup: impl Fn(&str) -> String + 'a,
    ) -> impl Iterator<Item = (&'a str, String)> {
        self.0.iter().map(move |(name, value)| {
            let mut parts = value.split("${");
            let start = parts.next().unwrap_or_default().to_owned();
            let rest = parts.filter_map(|part| part.split_once('}'));
            (name.as_str(), rest.fold(start, |text, (credential, after)| text + &lookup(credential) + after))
        })
    }

    pub(crate) fn problems(&self, declared: &BTreeSet<String>) -> Vec<String> {
        let mut problems = Vec::new();
        for (name, value) in &self.0 {
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
                problems.push(format!("`{name}` is not a header's name; use letters, digits and `-`"));
            }
            // The server also reads `#{NAME}` as a secret, without any declaration.
            if value.contains("#{") || value.chars().any(|c| !c.is_ascii() || c.is_ascii_control()) {
                problems.push(format!("the header `{name}` must be printable ASCII, without `#{{`"));
            }
        }
        [problems, self.credential_problems("header", declared)].concat()
    }

    /// For values that go in a `place`, such as a header.
    pub(crate) fn credential_problems(&self, place: &str, declared: &BTreeSet<String>) -> Vec<String> {
        let used = self.0.iter().flat_map(|(name, value)| placeholders(value).map(move |used| (name, used)));
        let problem = |(name, credential): (&String, Option<&str>)| match credential {
            None => Some(format!("in the {place} `{name}`, write a secret as `${{NAME}}`")),
            Some(credential) if !declared.contains(credential) => {
                Some(format!("the {place} `{name}` uses `{credential}`; declare it with `with_credentials`"))
            }
            Some(_) => None,
        };
        used.filter_map(problem).collect()
    }
}

/// The name in each `${..}`, or `None` where there is no valid one.
fn placeholders(value: &str) -> impl Iterator<Item = Option<&str>> {
    let name =
        |rest| str::split_once(rest, '}').map(|(name, _)| name).filter(|name| check_credential(name).is_ok());
    value.split("${").skip(1).map(name)
}

/// Shows the names alone, since a value may be a secret that was written out.
impl fmt::Debug for Headers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.0.keys()).finish()
    }
}
