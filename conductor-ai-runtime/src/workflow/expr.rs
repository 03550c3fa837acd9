//! References from one step to another, which the server resolves when it schedules a step.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::protocol::step::Part;

/// The name by which a step is referred to.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct StepRef(String);

/// A path to a value of the run. It is written `${path}`, also inside another path.
///
/// One to a step that has not run gives null. In a loop, it gives the latest run of that step,
/// which may be that of an earlier turn.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Expr(String);

impl StepRef {
    pub fn new(reference: String) -> Self {
        Self(reference)
    }

    /// The step whose name is the value of `name`.
    pub fn named_by(name: &Expr) -> Self {
        Self(name.to_string())
    }

    pub fn part(&self, part: Part) -> Self {
        Self(format!("{self}_{}", part.name()))
    }

    pub fn at(&self, path: &str) -> Expr {
        Expr(format!("{self}.{path}"))
    }

    pub fn input(&self, key: &str) -> Expr {
        self.at("input").field(key)
    }

    pub fn output(&self) -> Expr {
        self.at("output")
    }

    /// A field of the object that an INLINE script has returned.
    pub fn returned(&self, key: &str) -> Expr {
        self.output().field("result").field(key)
    }

    /// The text that the expression of a SWITCH has returned.
    pub fn selected_case(&self) -> Expr {
        self.output().field("selectedCase")
    }
}

impl Expr {
    /// A value of the run itself, such as its `input`.
    pub fn of_run(path: &str) -> Self {
        Self(format!("workflow.{path}"))
    }

    /// A field of the `Carry` that a leg is given.
    pub fn carried(key: &str) -> Self {
        Self::of_run("input.carry").field(key)
    }

    /// It is filled in only when a task of the server runs, so the record keeps the reference.
    pub fn secret(name: &str) -> Self {
        Self::of_run("secrets").field(name)
    }

    /// As text that the server leaves alone, until it is [followed](Self::followed).
    pub fn path(&self) -> &str {
        &self.0
    }

    /// The value at the path that is the value of this.
    pub fn followed(&self) -> Self {
        Self(self.to_string())
    }

    pub fn field(&self, key: impl fmt::Display) -> Self {
        Self(format!("{}.{key}", self.0))
    }

    pub fn index(&self, index: usize) -> Self {
        Self(format!("{}[{index}]", self.0))
    }

    /// As [`field`](Self::field), for a key with punctuation.
    pub fn entry(&self, key: &str) -> Self {
        Self(format!("{}['{key}']", self.0))
    }
}

impl fmt::Display for StepRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "${{{}}}", self.0)
    }
}

impl Serialize for Expr {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
