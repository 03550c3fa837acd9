//! Removes all that a server has of a run.

use std::sync::Arc;

use super::Conductor;
use super::errand::{STEP, correlation, end_one};
use super::mirror::Role;
use super::numbering::{Numbering, check_is_last};
use super::page::{PART, Page, Pages};
use super::reading::{has_journal, unique_of};
use super::volume::Volumes;
use super::{chats, files, steps};
use crate::client::{Api, Correlated};
use crate::error::{if_found, still_running};
use crate::journal::{Entry, Fact, Task};
use crate::protocol::payload::Starter;
use crate::{ErrorKind, Result};

/// So many correlation ids are asked for at once.
const BATCH: usize = 200;
/// More than any run has on average.
const ENTRIES_IN_A_PAGE: usize = 100;

impl Conductor {
    /// Its execution goes last, so that a delete which breaks off can be made again.
    pub async fn delete(self: &Arc<Self>, id: &str) -> Result<()> {
        let (api, root) = (&self.api, super::reading::read_root(&self.api, id).await?);
        let (place, unique) = (Starter::of(&root.0.input).conversation, unique_of(&root.0));
        let (steps, pages): (Vec<_>, _) = match self.look(id).await {
            Ok((book, _)) if !book.head().0.has_ended() => return Err(still_running(id, "deleted")),
            Ok((book, _)) => {
                let pages = book.mirror(api, Role::Bystander).await?.noted_pages().max(book.head().1);
                let may_be_task = |entry: &Entry| matches!(&entry.fact, Fact::Began(task) if !matches!(task, Task::Wait(_)));
                let state = book.state.borrow();
                ((0..state.entries.len()).filter(|step| may_be_task(&state.entries[*step])).collect(), pages)
            }
            // Part of its journal is gone, and the rest must not stay.
            Err(error) if error.kind() == ErrorKind::Server && !error.is_retryable() && root.has_ended() => {
                let pages = root.noted_pages();
                let last =
                    Pages { api, unique: &unique }.read::<Page>(pages.saturating_sub(1)).await.ok().flatten();
                (
                    (0..last.map_or(pages * ENTRIES_IN_A_PAGE, |page| page.head.standing.length)).collect(),
                    pages,
                )
            }
            Err(error) => return Err(error),
        };
        check_is_last(api, root.0.name(), place.as_ref(), "deleted")
            .await
            .map_err(|error| error.of_run(id))?;

        let correlations: Vec<String> =
            steps.into_iter().map(|step| correlation(&unique, step)).chain([unique.clone()]).collect();
        for batch in correlations.chunks(BATCH) {
            for step in api.correlated(STEP, batch).await? {
                self.remove_step(&step).await?;
            }
        }
        let journal = Pages { api, unique: &unique };
        for id in Volumes(journal)
            .ids(pages)
            .into_iter()
            .chain((0..pages).rev().map(|number| journal.id_of(number)))
        {
            if_found(api.remove(&id).await)?;
        }
        contents(api, &unique).await?;
        if let Some(place) = place.filter(|place| !place.key.is_empty()) {
            chats::forget(api, &root.0, &place).await?;
            Numbering { api, agent: root.0.name(), key: &place.key }.unmark(place.number).await?;
        }
        if_found(api.remove(id).await)?;
        self.shelf.remove(id);
        Ok(())
    }

    async fn remove_step(self: &Arc<Self>, step: &Correlated) -> Result<()> {
        end_one(&self.api, step).await?;
        if step.input[steps::IS_AGENT] == true {
            self.remove_tree(&step.id).await
        } else {
            if_found(self.api.remove(&step.id).await).map(drop)
        }
    }

    /// An execution that has ended, after all that it has started.
    pub async fn remove_tree(self: &Arc<Self>, id: &str) -> Result<()> {
        let Some(record) = if_found(self.api.record(id).await)? else { return Ok(()) };
        if has_journal(&record) {
            return Box::pin(self.delete(id)).await;
        }
        for below in record.tasks.iter().filter_map(|task| task.sub_workflow_id.as_ref()) {
            Box::pin(self.remove_tree(below)).await?;
        }
        if_found(self.api.remove(id).await).map(drop)
    }
}

/// The parts of its large pages, and its files.
pub(super) async fn contents(api: &Api, unique: &str) -> Result<()> {
    files::release(api, unique).await?;
    for part in api.correlated(PART, &[unique.to_owned()]).await? {
        if_found(api.remove(&part.id).await)?;
    }
    Ok(())
}
