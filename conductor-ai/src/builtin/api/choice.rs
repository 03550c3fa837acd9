//! Which of a document's operations the user has chosen.

use std::collections::BTreeSet;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::listing::{ApiOperation, some_of};
use super::names::plain;
use super::operation::Operation;

pub(super) type Predicate = Arc<dyn Fn(&ApiOperation) -> bool + Send + Sync + UnwindSafe + RefUnwindSafe>;

#[derive(Clone, Default)]
pub(super) struct Choice {
    pub names: Option<BTreeSet<String>>,
    pub tags: Option<BTreeSet<String>>,
    pub predicates: Vec<Predicate>,
}

impl Choice {
    /// By its names and tags. The name that several operations share in the document means them all.
    pub fn includes(&self, name: &str, operation: &Operation) -> bool {
        let is_named =
            |names: &BTreeSet<String>| names.contains(name) || names.contains(&plain(&operation.id));
        let is_tagged = |tags: &BTreeSet<String>| tags.iter().any(|tag| has_tag(operation, tag));
        self.names.as_ref().is_none_or(is_named) && self.tags.as_ref().is_none_or(is_tagged)
    }

    /// For each name or tag that no operation has.
    pub fn problems(&self, names: &[String], operations: &[Operation]) -> Vec<String> {
        let is_known =
            |name: &String| names.contains(name) || operations.iter().any(|one| plain(&one.id) == *name);
        let unknown_names = self.names.iter().flatten().filter(|name| !is_known(name));
        let unknown_tags =
            self.tags.iter().flatten().filter(|tag| !operations.iter().any(|one| has_tag(one, tag)));
        let tags: BTreeSet<&String> = operations.iter().flat_map(|operation| &operation.tags).collect();
        unknown_names
            .map(|name| format!("it has no `{name}`; it has {}", nearest(name, names)))
            .chain(
                unknown_tags.map(|tag| {
                    format!("it has no tag `{tag}`; it has {}", nearest(tag, tags.iter().copied()))
                }),
            )
            .collect()
    }
}

fn has_tag(operation: &Operation, wanted: &str) -> bool {
    operation.tags.iter().any(|tag| tag.trim().eq_ignore_ascii_case(wanted.trim()))
}

fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a String>) -> String {
    let mut names: Vec<&str> = names.into_iter().map(String::as_str).collect();
    names.sort_by_cached_key(|name| strsim::osa_distance(wanted, name));
    if names.is_empty() { "none".to_owned() } else { some_of(names.into_iter()) }
}
