//! Runs of the workflows of formats 1 and 2, as facts. Their scripts have left notes in their tasks, and no journal.

mod adapter;
mod ending;
mod failure;
mod reader;
mod remarks;
mod replies;

pub(crate) use self::adapter::{Adapter, Book};
pub(crate) use self::ending::{check_readable, complete, outcome_of};
pub(crate) use self::failure::FailedStep;
pub(crate) use self::reader::{Earlier, Untraced};
