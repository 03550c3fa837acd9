//! Reads a whole run, with its legs and the runs below it.

use super::adapter::{Adapter, Book};
use super::remarks::Remarks;
use crate::client::{Api, Execution, TaskRecord, TaskStatus};
use crate::journal::{End, Entry, Fact, Id, Opening, ROOT};
use crate::machine::{Run, text_of};
use crate::run::earlier::protocol::history::{start_of, unreadable};
use crate::run::earlier::protocol::leg::{agent_of, goes_on};
use crate::run::earlier::protocol::meter::{ModelNames, server_models};
use crate::{Outcome, Result};

/// A run so far. Its facts do not say that it has ended, unless it was [read as ended](Self::ended).
pub(crate) struct Earlier {
    pub entries: Vec<Entry>,
    pub(super) remarks: Remarks,
}

struct Reader<'a> {
    api: &'a Api,
    book: Book,
}

impl Earlier {
    pub async fn read(api: &Api, execution: &Execution) -> Result<Self> {
        let mut reader = Reader { api, book: Book::default() };
        let (_, remarks) = reader.add_run(execution, (ROOT, None)).await?;
        Ok(Self { entries: reader.book.entries, remarks })
    }

    pub fn run(&self) -> Run {
        Run::of(&self.entries)
    }
}

impl Reader<'_> {
    /// It is a member of the agent `above`, or else answers that one's `call`.
    async fn add_run(
        &mut self,
        execution: &Execution,
        (above, call): (Id, Option<usize>),
    ) -> Result<(Id, Remarks)> {
        let state = start_of(execution).map(|start| start.state).unwrap_or_default();
        let opening = Opening { name: execution.agent_name.clone(), call, state, ..Opening::default() };
        let agent = self.book.add(above, 0, Fact::Opened(Box::new(opening)));
        let mut remarks = Remarks::of(execution);
        let models = server_models(self.api, execution).await?;
        let has_failed = self.add_execution(agent, execution, &models, &mut remarks).await?;
        remarks.conclude(self.api, execution, has_failed).await?;
        Ok((agent, remarks))
    }

    /// Adds the run's own execution, or one in which it has gone on, and says whether that has failed.
    async fn add_execution(
        &mut self,
        agent: Id,
        execution: &Execution,
        models: &ModelNames,
        remarks: &mut Remarks,
    ) -> Result<bool> {
        let has_failed = remarks.before_tasks(self.api, execution).await?;
        let mut adapter = Adapter::new(agent, agent_of(&execution.agent_name));
        for task in &execution.tasks {
            adapter.begin(task, &mut self.book);
            if let Some(id) = &task.sub_workflow_id {
                let below = self.api.execution(id).await?;
                if goes_on(task, &execution.agent_name) {
                    Box::pin(self.add_execution(agent, &below, models, remarks)).await?;
                } else {
                    let caller = (agent, adapter.call_of(task));
                    let (member, theirs) = Box::pin(self.add_run(&below, caller)).await?;
                    self.end_run(member, task, &below);
                    remarks.add_below(task, theirs);
                }
            }
            adapter.end(task, models, &mut self.book).map_err(|error| unreadable(&execution.id, &error))?;
        }
        remarks.after_tasks(execution, has_failed);
        Ok(has_failed)
    }

    /// As the `task` that has started it has seen its end.
    fn end_run(&mut self, agent: Id, task: &TaskRecord, execution: &Execution) {
        let time = task.end_time;
        if task.status == TaskStatus::Completed {
            self.book.add(agent, time, Fact::Answered(text_of(&execution.output["result"])));
            self.book.add(agent, time, Fact::Ended(None));
        } else if !task.status.is_open() {
            let reason = task.reason_for_incompletion.clone().unwrap_or_default();
            self.book.add(agent, time, Fact::Ended(Some(End::new(Outcome::Failed, reason))));
        }
    }
}
