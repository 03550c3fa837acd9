//! A run as facts. Its scripts have left notes in their tasks, and no journal.

mod adapter;
mod ending;
mod failure;
mod reader;
mod remarks;
mod replies;

pub(crate) use self::adapter::{Adapter, Book};
pub(crate) use self::ending::{check_readable, complete};
pub(crate) use self::failure::FailedStep;
pub(crate) use self::reader::Earlier;
