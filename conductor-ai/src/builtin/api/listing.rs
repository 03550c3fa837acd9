//! What a user is told of a document's operations.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::operation::{Key, Operation};
use super::tool::{Made, Settings, describe};
use crate::ToolDef;

/// How many names a message lists.
const MAX_LISTED: usize = 8;

/// One operation of an [`Api`](super::Api), as [`operations`](super::Api::operations) lists it.
#[derive(Clone, Debug)]
pub struct ApiOperation {
    name: String,
    method: String,
    path: String,
    description: String,
    tags: Vec<String>,
    is_deprecated: bool,
    problem: Option<String>,
    notes: Vec<String>,
    /// The keys that it asks for, if the user has set none.
    missing_keys: Option<String>,
    /// No setting can mend it, so it is skipped without `skip_unusable`.
    pub(super) is_passed_over: bool,
    pub(super) tool: Option<ToolDef>,
}

impl ApiOperation {
    pub(super) fn new(
        name: String,
        operation: &Operation,
        made: Result<Made, String>,
        settings: &Settings,
    ) -> Self {
        let (tool, problem, notes) = match made {
            Ok(Made { tool, problem, notes }) => (Some(tool), problem, notes),
            Err(obstacle) => (None, Some(obstacle), operation.notes.clone()),
        };
        Self {
            name,
            method: operation.method.clone(),
            path: operation.path.clone(),
            description: describe(operation),
            tags: operation.tags.clone(),
            is_deprecated: operation.is_deprecated,
            problem,
            notes,
            missing_keys: missing_keys(&operation.security, settings),
            is_passed_over: operation.obstacle.is_some(),
            tool,
        }
    }

    /// The name of its tool.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its method, in upper case.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// Its path below the base URL, with `{name}` slots.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its summary and description, as the model is given them.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Its tags, or in a Postman collection its folders.
    pub fn tags(&self) -> &[String] {
        &self.tags
    }

    /// Whether the document says so.
    pub fn is_deprecated(&self) -> bool {
        self.is_deprecated
    }

    /// Whether our worker sends it, which makes it local work.
    pub fn is_hosted(&self) -> bool {
        self.tool.as_ref().is_some_and(|tool| tool.0.is_hosted())
    }

    /// Why it cannot be used, if it cannot.
    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    /// What the document says of it that its tool leaves out.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

fn missing_keys(security: &[Vec<Key>], settings: &Settings) -> Option<String> {
    let is_set = |key: &Key| match key {
        Key::Header(name) => settings.headers.get(name).is_some(),
        Key::Query(name) => settings.parameters.get(name).is_some(),
    };
    let remedy = |key: &Key| match key {
        Key::Header(name) => format!("`.header({name:?}, ..)`"),
        Key::Query(name) => format!("`.parameter({name:?}, ..)`"),
    };
    let ways: BTreeSet<String> =
        security.iter().map(|keys| keys.iter().map(remedy).collect::<Vec<_>>().join(" and ")).collect();
    let is_let_in = security.is_empty() || security.iter().any(|keys| keys.iter().all(is_set));
    (!is_let_in).then(|| Vec::from_iter(ways).join(", or "))
}

/// What a deploy says of the operations that are `used` and `skipped`.
pub(super) fn warnings(used: &[ApiOperation], skipped: &[ApiOperation]) -> Arc<[String]> {
    let keys: BTreeSet<&str> =
        used.iter().filter_map(|operation| operation.missing_keys.as_deref()).collect();
    let keyless = keys.into_iter().map(|remedy| {
        let asking = used.iter().filter(|operation| operation.missing_keys.as_deref() == Some(remedy));
        format!(
            "the API asks for a key that is not set, for {}; add {remedy}",
            some_of(asking.map(ApiOperation::name))
        )
    });
    let notes: BTreeSet<&str> =
        used.iter().flat_map(|operation| &operation.notes).map(String::as_str).collect();
    let partial = (!notes.is_empty()).then(|| {
        let shown: Vec<&str> = notes.iter().copied().take(MAX_LISTED).collect();
        format!(
            "the API's tools leave out parts, which `Api::operations` lists in full: {}",
            shown.join("; ")
        )
    });
    let unusable = (!skipped.is_empty()).then(|| {
        let names = some_of(skipped.iter().map(ApiOperation::name));
        format!("the API has operations that are skipped, and `Api::operations` says why: {names}")
    });
    keyless.chain(partial).chain(unusable).collect()
}

/// The first few of `names`, and how many more there are.
pub(super) fn some_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.collect();
    match names.split_at_checked(MAX_LISTED) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
