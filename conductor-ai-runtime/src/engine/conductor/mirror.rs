//! Has a run's execution show what its journal says: that it has work, waits, or has ended.
//!
//! The journal always comes first, and the server takes no lock for any of these changes. So whoever has made one looks
//! again, and whoever dies between the two leaves something that any other process can finish.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::book::{Book, State};
use super::dialect::{self, explanation, preview};
use super::errand;
use super::page::Head;
use super::reading::pages_shown;
use super::root::{Note, Root, WOKEN, is_shift, object, seconds_until, signed};
use crate::client::{Api, TaskRecord, TaskStatus, TaskUpdate, WorkflowStatus};
use crate::journal::End;
use crate::workflow::root::SHIFT;
use crate::{Error, ErrorKind, Outcome, Result, Status};

const MAX_MOVES: u32 = 12;
/// For each move that has been made, after the first few.
const PAUSE: Duration = Duration::from_millis(25);
const USUAL_MOVES: u32 = 4;

/// Who is looking.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Bystander,
    /// With the token of its claim.
    Holder(&'a str),
    /// It has been handed the shift, and will not drive the run, or no longer.
    Leaver,
}

enum Move<'a> {
    Prod,
    Rerun,
    Resume,
    Cancel,
    /// Ends a wait, or a task that should not be open.
    Close(&'a TaskRecord),
    Park(&'a TaskRecord),
    Requeue(&'a TaskRecord),
    Finish(&'a TaskRecord),
}

impl Book {
    /// Gives the execution as it is afterwards.
    pub async fn mirror(&self, api: &Api, mut role: Role<'_>) -> Result<Root> {
        let _turn = self.turn.lock().await;
        for moves in 0..MAX_MOVES {
            let root = self.look(api).await?;
            let (head, pages) = self.head();
            let Some(next) = next_move(&root, &head, pages, role) else {
                if head.has_ended() && moves > 0 {
                    errand::end_all(api, self).await?;
                }
                return Ok(root);
            };
            if matches!(next, Move::Requeue(_)) {
                // A worker may have it by the next look.
                role = Role::Bystander;
            }
            match self.make(api, &root, next).await {
                // Someone else has just done it.
                Err(error) if error.status() == Some(409) || error.kind() == ErrorKind::NotFound => {}
                made => made?,
            }
            tokio::time::sleep(PAUSE * moves.saturating_sub(USUAL_MOVES)).await;
        }
        Err(Error::new(ErrorKind::Unreachable, "the server does not go on with the run's execution")
            .of_run(&self.row.id))
    }

    /// Whether a driver here is about to end the execution. Only an answer counts, since no retry can follow that.
    pub fn is_being_finished(&self) -> bool {
        let State { claims, head, .. } = &*self.state.borrow();
        *claims > 0 && head.has_ended() && head.standing.outcome.is_none()
    }

    /// For a run that has answered within its first shift, with nothing else open: that takes no look. Says whether it has worked.
    pub async fn finish_at_once(&self, api: &Api) -> bool {
        let (_turn, (journal, head, pages)) = (self.turn.lock().await, self.journal());
        if head.standing.outcome.is_some() || self.state.borrow().has_company {
            return false;
        }
        let (id, shift) = (&self.row.id, format!("{SHIFT}__1"));
        let output = last_shift(dialect::output(&journal, self.team.as_ref(), pages), pages);
        let complete = async || api.complete(id, &shift, &output).await;
        let mut completed = complete().await;
        if matches!(completed, Ok(false)) {
            // The server's sweeper opens the first shift, and a short run is over before that.
            api.prod(id).await;
            completed = complete().await;
        }
        let is_done = matches!(completed, Ok(true))
            && api.standing(id).await.is_ok_and(|root| root.status == WorkflowStatus::Completed);
        self.state.send_modify(|state| state.settled = if is_done { pages } else { state.settled });
        is_done
    }

    async fn make(&self, api: &Api, root: &Root, next: Move<'_>) -> Result<()> {
        let id = &self.row.id;
        match next {
            Move::Prod => {
                api.prod(id).await;
                Ok(())
            }
            Move::Rerun => api.rerun(id).await,
            Move::Resume => api.resume(id).await,
            Move::Close(task) => {
                api.update_task(&root.update(task, TaskStatus::Completed, object(json!({WOKEN: true})))).await
            }
            Move::Requeue(shift) => {
                let (head, pages) = self.head();
                api.update_task(&root.postponing(
                    shift,
                    &Note::at(pages),
                    head.standing.wake.map_or(0, seconds_until),
                ))
                .await
            }
            Move::Park(shift) => self.park(api, root, shift).await,
            Move::Cancel => {
                let (journal, _, pages) = self.journal();
                let Some(Err(end)) = journal.run.ending() else { return Ok(()) };
                api.cancel(id, &signed(&preview(&end.reason).chars().take(500).collect::<String>(), pages))
                    .await
            }
            Move::Finish(shift) => self.finish(api, root, shift).await,
        }
    }

    async fn park(&self, api: &Api, root: &Root, shift: &TaskRecord) -> Result<()> {
        let (journal, head, pages) = self.journal();
        self.note_company();
        if let Some(deadline) = head.standing.deadline {
            errand::set_alarm(api, self, deadline).await?;
        }
        let mut output = head.shown.and_then(|step| dialect::question(&journal, step)).unwrap_or_default();
        // The loop goes on while this list is longer than its passes.
        let passes = vec![0; shift.iteration + 1];
        output.extend(object(json!({"to": "wait", "passes": passes, "step": head.shown, "deadline": head.standing.deadline, "pages": pages})));
        api.update_task(&root.update(shift, TaskStatus::Completed, output)).await
    }

    async fn finish(&self, api: &Api, root: &Root, shift: &TaskRecord) -> Result<()> {
        let (journal, _, pages) = self.journal();
        let Some(ending) = journal.run.ending() else { return Ok(()) };
        let failing = |end: &End, output| TaskUpdate {
            reason_for_incompletion: Some(signed(&explanation(end), pages)),
            ..root.update(shift, TaskStatus::FailedWithTerminalError, output)
        };
        let output = last_shift(dialect::output(&journal, self.team.as_ref(), pages), pages);
        let update = match ending {
            Ok(_) => root.update(shift, TaskStatus::Completed, output),
            Err(end) => failing(end, output),
        };
        match api.update_task(&update).await {
            Err(error) if error.kind() == ErrorKind::Invalid || error.status() == Some(413) => {
                let reason = format!("the run has ended, but only conductor-ai can read how: {error}");
                api.update_task(&failing(&End::new(Outcome::Failed, reason), last_shift(Map::new(), pages)))
                    .await
            }
            updated => updated,
        }
    }
}

fn last_shift(mut output: Map<String, Value>, pages: usize) -> Map<String, Value> {
    output.extend(object(json!({"to": "end", "passes": [], "pages": pages})));
    output
}

/// Whether a bystander would leave the `root` as it is.
pub(super) fn is_in_line(root: &Root, head: &Head, pages: usize) -> bool {
    next_move(root, head, pages, Role::Bystander).is_none()
}

fn next_move<'a>(root: &'a Root, head: &Head, pages: usize, role: Role<'_>) -> Option<Move<'a>> {
    if root.has_ended() {
        return (pages_shown(root, head)? < pages).then_some(Move::Rerun);
    }
    if head.standing.outcome == Some(Outcome::Cancelled) {
        return Some(Move::Cancel);
    }
    if root.0.status == WorkflowStatus::Paused {
        return (head.standing.status != Status::Paused).then_some(Move::Resume);
    }
    let mut open = root.open_tasks().rev();
    let Some(task) = open.next() else { return Some(Move::Prod) };
    if let Some(stray) = open.next() {
        return Some(Move::Close(stray));
    }
    if !is_shift(task) {
        // Another deadline needs another alarm.
        let is_another = task.input_data["step"] != json!(head.shown)
            || task.input_data["deadline"] != json!(head.standing.deadline);
        let is_over = head.has_ended() || head.due.is_some() || is_another;
        return is_over.then_some(Move::Close(task));
    }
    let is_stale = task.callback_after_seconds > 0 && Note::of(&task.output_data).pages < pages;
    match (&head.holder, role) {
        _ if head.has_ended() => Some(Move::Finish(task)),
        (Some(holder), Role::Holder(token)) if holder.token == token => {
            head.due.is_none().then_some(Move::Park(task))
        }
        (Some(_), _) => None,
        (None, _) if head.due.is_none() => Some(Move::Park(task)),
        (None, Role::Leaver) => Some(Move::Requeue(task)),
        (None, _) => is_stale.then_some(Move::Requeue(task)),
    }
}
