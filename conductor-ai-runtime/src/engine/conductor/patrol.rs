//! Gets runs going that have stalled: the server has dropped a decision, or a process has died between two requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::Conductor;
use super::book::Book;
use super::keys::domain_of;
use super::mirror::{Role, is_in_line};
use super::page::{Page, Pages};
use super::reading::{has_journal, read_root, unique_of};
use super::root::{Note, Root, is_shift};
use crate::client::{Api, TaskStatus};
use crate::engine::Served;
use crate::journal::{Millis, now};
use crate::workflow::root::shift_task;
use crate::{Result, Status};

const BETWEEN_ROUNDS: Duration = Duration::from_secs(3);
/// However many runs are open, a process costs the server little.
const BETWEEN_VISITS: Duration = Duration::from_millis(20);
/// A poll takes a shift out of its queue, and its worker puts it back within this.
const OUT_OF_QUEUE: Millis = 5000;
/// A shift that is still due after this may be in no queue. If it is only behind others, it loses its place.
const OVERDUE: Millis = 15_000;
/// One of an earlier format has the server look at all of its tasks.
const BETWEEN_PRODS: Duration = Duration::from_secs(10);

/// What a patrol remembers of an open execution.
enum Known {
    /// It is of another domain, or is driven here to its end.
    SeenTo,
    VisitAt(Instant),
}

pub(super) async fn patrol(engine: &Arc<Conductor>, agents: &[Served]) {
    let mut known = HashMap::new();
    loop {
        let (next, mut open) = (Instant::now() + BETWEEN_ROUNDS, HashMap::new());
        for served in agents {
            let listed =
                engine.api.open_executions(&served.version.program.name, served.version.number()).await;
            open.extend(listed.unwrap_or_default().into_iter().map(|id| (id, served)));
        }
        known.retain(|id, _| open.contains_key(id));
        for (id, served) in open {
            let is_driven_here = engine.shelf.get(&id).is_some_and(|book| book.state.borrow().claims > 0);
            // Most runs have ended by the next round.
            let entry = known.entry(id.clone()).or_insert(Known::VisitAt(next));
            if !is_driven_here && matches!(entry, Known::VisitAt(time) if *time <= Instant::now()) {
                *entry = Box::pin(engine.visit(&id, served)).await.unwrap_or(Known::VisitAt(next));
                sleep(BETWEEN_VISITS).await;
            }
        }
        sleep_until(next).await;
    }
}

impl Conductor {
    /// It reads only the end of a journal, unless there is something to do.
    async fn visit(self: &Arc<Self>, id: &str, served: &Served) -> Result<Known> {
        let root = read_root(&self.api, id).await?;
        if domain_of(&root.0) != self.site.config.domain {
            return Ok(Known::SeenTo);
        }
        if !has_journal(&root.0) {
            for id in root
                .0
                .tasks
                .iter()
                .filter(|task| task.status.is_open())
                .filter_map(|task| task.sub_workflow_id.as_deref())
                .chain([id])
            {
                self.api.prod(id).await;
            }
            return Ok(Known::VisitAt(Instant::now() + BETWEEN_PRODS));
        }
        // A team that was deployed before its member sends only the tasks that it knows to its domain.
        if self.site.config.domain.is_some()
            && !root.0.task_to_domain.contains_key(&shift_task(root.0.name()))
        {
            let book = self.book_of(&root.0).await?;
            if !book.row.is_stateful && served.lack_for(&book.program).is_none() {
                self.take_over(&book.row, served);
            }
            return Ok(Known::SeenTo);
        }
        let (pages, mut count, mut last) =
            (Pages { api: &self.api, unique: &unique_of(&root.0) }, root.noted_pages(), None);
        let is_parked = root.open_tasks().next_back().is_some_and(|task| !is_shift(task));
        while is_parked && let Some(page) = pages.read::<Page>(count).await? {
            (count, last) = (count + 1, Some(page.head));
        }
        if root.open_tasks().count() != 1 || last.is_some_and(|head| !is_in_line(&root, &head, count)) {
            self.book_of(&root.0).await?.visit(&self.api).await?;
        } else {
            requeue_if_lost(&self.api, &root, true).await?;
        }
        Ok(Known::VisitAt(Instant::now()))
    }
}

impl Book {
    /// For a process that follows the run, and may serve none.
    pub async fn visit(&self, api: &Api) -> Result<()> {
        let root = self.mirror(api, Role::Bystander).await?;
        if self.row().standing.status == Status::Running {
            requeue_if_lost(api, &root, false).await?;
        }
        Ok(())
    }
}

/// Only a worker knows that someone `is_polling`.
async fn requeue_if_lost(api: &Api, root: &Root, is_polling: bool) -> Result<()> {
    let Some(shift) = root.open_shift() else { return Ok(()) };
    let idle = now().saturating_sub(shift.update_time.max(shift.scheduled_time));
    if shift.status == TaskStatus::InProgress && idle > OUT_OF_QUEUE {
        // The server then finds that its worker has not responded.
        api.prod(&root.0.id).await;
    } else if is_polling && idle > OVERDUE + shift.callback_after_seconds * 1000 {
        api.update_task(&root.postponing(shift, &Note::of(&shift.output_data), 0)).await?;
    }
    Ok(())
}
