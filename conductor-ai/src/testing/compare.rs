//! Which differences between two snapshots can fail a call that is already on its way.

use std::cmp::Ordering;

use serde_json::Value;

use super::snapshot::{Approval, Entry, Snapshot};
use crate::decode::{Form, conform};
use crate::schema::shape::{Bound, Kind, Length, List, Node, Numeric, Object, Shape};
use crate::schema::values::{compare as order, is_multiple};
use crate::schema::{Input, Origin, expectation};

pub(super) struct Change {
    pub breaking: bool,
    pub what: String,
}

pub(super) fn compare(saved: &Snapshot, current: &Snapshot) -> Vec<Change> {
    let mut changes = Vec::new();
    for (name, old) in &saved.tools {
        let found = match current.tools.get(name) {
            Some(new) => tool_changes(old, new),
            None => (vec!["it was removed".to_owned()], Vec::new()),
        };
        changes.extend(about(&format!("tool `{name}`"), found));
    }
    let added = current.tools.keys().filter(|name| !saved.tools.contains_key(*name));
    changes.extend(added.map(|name| Change { breaking: false, what: format!("tool `{name}`: it is new") }));
    if let (Some(old), Some(new)) = (&saved.answers, &current.answers) {
        for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
            changes.extend(about(&format!("agent `{name}`"), answer_changes(old.get(name), new.get(name))));
        }
    }
    changes
}

/// The breaking changes, and the safe ones.
type Found = (Vec<String>, Vec<String>);

fn about(subject: &str, (breaking, safe): Found) -> impl Iterator<Item = Change> {
    let marked =
        breaking.into_iter().map(|what| (true, what)).chain(safe.into_iter().map(|what| (false, what)));
    marked.map(move |(breaking, what)| Change { breaking, what: format!("{subject}: {what}") })
}

fn schema_changes(old: &Value, new: &Value) -> Found {
    let [old, new] = [old, new].map(|schema| Input::new(schema.clone(), Origin::Derived));
    match (old.shape(), new.shape()) {
        (Ok(old), Ok(new)) => {
            let mut walk = Walk { old, new, open: Vec::new(), breaking: Vec::new(), safe: Vec::new() };
            walk.node(&old.root, &new.root, "");
            (walk.breaking, walk.safe)
        }
        (Err(problem), _) | (_, Err(problem)) => {
            (vec![format!("its saved schema cannot be read: {problem}")], Vec::new())
        }
    }
}

fn answer_changes(old: Option<&Value>, new: Option<&Value>) -> Found {
    match (old, new) {
        (Some(old), Some(new)) => match schema_changes(old, new) {
            (breaking, safe) if breaking.is_empty() && safe.is_empty() => {
                (breaking, first_difference(old, new, "#").into_iter().collect())
            }
            found => found,
        },
        (Some(_), None) => (vec!["its answer no longer has a type".to_owned()], Vec::new()),
        (None, _) => (Vec::new(), vec!["its answer now has a type".to_owned()]),
    }
}

fn tool_changes(old: &Entry, new: &Entry) -> Found {
    let (mut breaking, mut safe) = schema_changes(&old.accepts, &new.accepts);
    if breaking.is_empty() && safe.is_empty() {
        let edit = first_difference(&old.offered, &new.offered, "#")
            .or_else(|| first_difference(&old.accepts, &new.accepts, "#"));
        safe.extend(edit);
    }
    if let Some((was, is)) = old.approval.zip(new.approval).filter(|(was, is)| was != is) {
        let calls = |approval| match approval {
            Approval::Never => "none",
            Approval::Sometimes => "some",
            Approval::Always => "all",
        };
        let change = format!("{} of its calls needed approval, and now {} do", calls(was), calls(is));
        if is < was { &mut breaking } else { &mut safe }.push(change);
    }
    breaking.extend(
        new.credentials
            .difference(&old.credentials)
            .map(|name| format!("it needs the new credential `{name}`")),
    );
    safe.extend(
        old.credentials.difference(&new.credentials).map(|name| format!("it no longer needs `{name}`")),
    );
    if old.description != new.description {
        safe.push(format!("its description was {:?} and is now {:?}", old.description, new.description));
    }
    (breaking, safe)
}

fn first_difference(old: &Value, new: &Value, at: &str) -> Option<String> {
    match (old, new) {
        _ if old == new => None,
        (Value::Object(left), Value::Object(right)) => left
            .keys()
            .chain(right.keys())
            .find_map(|key| first_difference(&old[key], &new[key], &format!("{at}/{key}"))),
        _ => Some(format!("`{at}` was {old} and is now {new}")),
    }
}

/// Asks at each place whether the new shape takes every value that the old one took.
struct Walk<'a> {
    old: &'a Shape,
    new: &'a Shape,
    /// The pairs of nodes being compared: meeting one again means that recursion changed nothing.
    open: Vec<(&'a Node, &'a Node)>,
    breaking: Vec<String>,
    safe: Vec<String>,
}

impl<'a> Walk<'a> {
    fn node(&mut self, old: &'a Node, new: &'a Node, at: &str) {
        if old.nullable && !new.accepts_null() {
            self.breaking.push(format!("{} no longer takes null", place(at)));
        }
        let (old, new) = (self.old.resolved(old), self.new.resolved(new));
        if self.open.iter().any(|open| std::ptr::eq(open.0, old) && std::ptr::eq(open.1, new)) {
            return;
        }
        self.open.push((old, new));
        let is_kept = match (&old.kind, &new.kind) {
            (_, Kind::Any) | (Kind::Never, _) | (Kind::Boolean, Kind::Boolean) | (Kind::Null, Kind::Null) => {
                true
            }
            (Kind::Union(_), _) | (_, Kind::Union(_)) => self.variants(old, new, at),
            (Kind::Object(old), Kind::Object(new)) => self.object(old, new, at),
            (Kind::List(old), Kind::List(new)) => {
                self.node(&old.item, &new.item, &format!("{at}[]"));
                holds_lists(new, old)
            }
            (Kind::Tuple(old, old_list), Kind::Tuple(new, new_list)) if old.len() == new.len() => {
                old.iter()
                    .zip(new)
                    .enumerate()
                    .for_each(|(index, (old, new))| self.node(old, new, &format!("{at}[{index}]")));
                self.node(&old_list.item, &new_list.item, &format!("{at}[]"));
                holds_lists(new_list, old_list)
            }
            (Kind::Choice(choices), _) => {
                let alone = Shape {
                    root: new.clone(),
                    recursive: self.new.recursive.clone(),
                    origin: self.new.origin,
                    source: None,
                };
                choices.iter().all(|choice| conform(&alone, choice.value.clone(), Form::Decoded).is_ok())
            }
            (Kind::Number(old), Kind::Number(new)) => holds_numbers(new, old),
            (Kind::Text(old), Kind::Text(new)) => {
                holds(new.length, old.length)
                    && new.patterns.iter().all(|pattern| old.patterns.contains(pattern))
                    && (new.format.is_none() || new.format == old.format)
            }
            _ => false,
        };
        self.open.pop();
        let is_leaf = matches!(old.kind, Kind::Boolean | Kind::Number(_) | Kind::Text(_) | Kind::Choice(_));
        let (was, is) = (expectation(old), expectation(new));
        match (is_kept, was == is) {
            (false, true) => self.breaking.push(format!("{} has a type with a smaller range", place(at))),
            (false, false) => self.breaking.push(format!("{} took {was} and now takes {is}", place(at))),
            (true, false) if is_leaf => {
                self.safe.push(format!("{} took {was} and now takes {is}", place(at)))
            }
            (true, _) => {}
        }
    }

    fn variants(&mut self, old: &'a Node, new: &'a Node, at: &str) -> bool {
        let kept = (self.breaking.len(), self.safe.len());
        old.variants().iter().all(|old| {
            new.variants().iter().any(|new| {
                self.node(old, new, at);
                let fits = self.breaking.len() == kept.0;
                self.breaking.truncate(kept.0);
                self.safe.truncate(kept.1);
                fits
            })
        })
    }

    fn object(&mut self, old: &'a Object, new: &'a Object, at: &str) -> bool {
        let path = |name: &str| if at.is_empty() { name.to_owned() } else { format!("{at}.{name}") };
        for field in &new.fields {
            let at = path(&field.name);
            match old.field(&field.name) {
                Some(was) if field.is_needed() && !was.is_needed() => {
                    self.breaking.push(format!("`{at}` is now required"))
                }
                Some(was) => self.node(&was.node, &field.node, &at),
                None if field.is_needed() => self.breaking.push(format!("`{at}` is new and required")),
                None => self.safe.push(format!("`{at}` is new and optional")),
            }
        }
        for field in old.fields.iter().filter(|field| new.field(&field.name).is_none()) {
            match &new.rest {
                Some(rest) => self.node(&field.node, rest, &path(&field.name)),
                None => self
                    .breaking
                    .push(format!("`{}` was removed, so its value would be lost", path(&field.name))),
            }
        }
        if let (Some(old), Some(new)) = (&old.rest, &new.rest) {
            self.node(old, new, &path("*"));
        }
        if let (Some(old), Some(new)) = (&old.keys, &new.keys) {
            self.node(old, new, &path("<key>"));
        }
        (old.keys.is_some() || new.keys.is_none())
            && holds(new.size, old.size)
            && (old.rest.is_none() || new.rest.is_some())
    }
}

fn place(at: &str) -> String {
    if at.is_empty() { "it".to_owned() } else { format!("`{at}`") }
}

fn holds(outer: Length, inner: Length) -> bool {
    outer.min.unwrap_or(0) <= inner.min.unwrap_or(0)
        && outer.max.unwrap_or(u64::MAX) >= inner.max.unwrap_or(u64::MAX)
}

fn holds_lists(outer: &List, inner: &List) -> bool {
    holds(outer.length, inner.length) && (inner.unique || !outer.unique)
}

fn holds_numbers(outer: &Numeric, inner: &Numeric) -> bool {
    let ends = |numeric: &Numeric| {
        let capacity = numeric
            .capacity
            .clone()
            .map(|(min, max)| [min, max].map(|value| Bound { value, exclusive: false }));
        let [low, high] = capacity.map_or([None, None], |ends| ends.map(Some));
        (numeric.min.clone().or(low), numeric.max.clone().or(high))
    };
    let covers = |outer: Option<Bound>, inner: Option<Bound>, inside: Ordering| match (outer, inner) {
        (Some(outer), Some(inner)) => {
            outer.allows(&inner.value, inside)
                || (inner.exclusive && order(&outer.value, &inner.value).is_eq())
        }
        (outer, _) => outer.is_none(),
    };
    let (outer_ends, inner_ends) = (ends(outer), ends(inner));
    (inner.integer || !outer.integer)
        && outer.multiple_of.iter().all(|step| inner.multiple_of.iter().any(|known| is_multiple(known, step)))
        && covers(outer_ends.0, inner_ends.0, Ordering::Greater)
        && covers(outer_ends.1, inner_ends.1, Ordering::Less)
}
