//! Reads a whole run, with its legs and the runs below it.

use std::collections::BTreeMap;

use conductor_ai::Message;

use super::adapter::{Adapter, Book, time_begun};
use super::remarks::Remarks;
use super::replies::sent_by_server;
use crate::client::{Api, Execution, TaskRecord, TaskStatus};
use crate::journal::{End, Entry, Fact, Id, Millis, Opening, ROOT};
use crate::machine::{Run, text_of};
use crate::protocol::history::{start_of, unreadable};
use crate::protocol::leg::{agent_of, goes_on};
use crate::protocol::meter::{ModelNames, server_models};
use crate::protocol::payload::output;
use crate::{Outcome, Result};

/// A run so far. Its facts do not say that it has ended, unless it was [read as ended](Self::ended).
pub(crate) struct Earlier {
    pub entries: Vec<Entry>,
    /// Only one that was [read with times](Self::timed) has them.
    pub untraced: BTreeMap<Id, Untraced>,
    pub(super) remarks: Remarks,
}

/// A call to a model or a tool that no traced worker has served.
pub(crate) struct Untraced {
    pub began: Millis,
    pub sent: Vec<Message>,
}

struct Reader<'a> {
    api: &'a Api,
    detail: Detail,
    book: Book,
    untraced: BTreeMap<Id, Untraced>,
}

#[derive(Clone, Copy)]
enum Detail {
    Outputs,
    Times { has_content: bool, is_retried: bool },
}

impl Earlier {
    pub async fn read(api: &Api, execution: &Execution) -> Result<Self> {
        Self::read_in(Detail::Outputs, api, execution).await
    }

    /// That takes the tasks' inputs, which are most of a record.
    pub async fn timed(
        api: &Api,
        execution: &Execution,
        has_content: bool,
        is_retried: bool,
    ) -> Result<Self> {
        Self::read_in(Detail::Times { has_content, is_retried }, api, execution).await
    }

    pub fn run(&self) -> Run {
        Run::of(&self.entries)
    }

    /// Whether it has failed, which its status may hide.
    #[cfg(feature = "replay")]
    pub fn has_failed(&self) -> bool {
        self.remarks.has_failed
    }

    async fn read_in(detail: Detail, api: &Api, execution: &Execution) -> Result<Self> {
        let mut reader = Reader { api, detail, book: Book::default(), untraced: BTreeMap::new() };
        let (_, remarks) = reader.add_run(execution, (ROOT, None), 0).await?;
        Ok(Self { entries: reader.book.entries, untraced: reader.untraced, remarks })
    }
}

impl Reader<'_> {
    /// It is a member of the agent `above`, or else answers that one's `call`.
    async fn add_run(
        &mut self,
        execution: &Execution,
        (above, call): (Id, Option<usize>),
        time: Millis,
    ) -> Result<(Id, Remarks)> {
        let state = start_of(execution).map(|start| start.state).unwrap_or_default();
        let opening = Opening { name: execution.agent_name.clone(), call, state, ..Opening::default() };
        let agent = self.book.add(above, time, Fact::Opened(Box::new(opening)));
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
        let timed = match self.detail {
            Detail::Outputs => None,
            Detail::Times { .. } => Some(self.api.whole_tasks(execution).await?),
        };
        for task in timed.as_ref().unwrap_or(&execution.tasks) {
            adapter.begin(task, &mut self.book);
            if let Some(id) = &task.sub_workflow_id {
                let below = self.api.execution(id).await?;
                if goes_on(task, &execution.agent_name) {
                    Box::pin(self.add_execution(agent, &below, models, remarks)).await?;
                } else {
                    let caller = (agent, adapter.call_of(task));
                    let (member, theirs) = Box::pin(self.add_run(&below, caller, time_begun(task))).await?;
                    self.end_run(member, task, &below).await?;
                    remarks.add_below(task, theirs);
                }
            }
            let step = adapter
                .end(task, models, &mut self.book)
                .map_err(|error| unreadable(&execution.id, &error))?;
            self.note_untraced(step, task);
        }
        remarks.after_tasks(execution, has_failed);
        Ok(has_failed)
    }

    /// As the `task` that has started it has seen its end.
    async fn end_run(&mut self, agent: Id, task: &TaskRecord, execution: &Execution) -> Result<()> {
        let time = match self.detail {
            // A task that a retry has revived keeps the time of its first end.
            Detail::Times { is_retried: true, .. } => {
                self.api.status(&execution.id).await?.end_time.unwrap_or(0)
            }
            _ => task.end_time,
        };
        if task.status == TaskStatus::Completed {
            self.book.add(agent, time, Fact::Answered(text_of(&execution.output["result"])));
            self.book.add(agent, time, Fact::Ended(None));
        } else if !task.status.is_open() {
            let reason = task.reason_for_incompletion.clone().unwrap_or_default();
            self.book.add(agent, time, Fact::Ended(Some(End::new(Outcome::Failed, reason))));
        }
        Ok(())
    }

    /// An agent that is a tool has the span of its call.
    fn note_untraced(&mut self, step: Option<Id>, task: &TaskRecord) {
        if let (Some(step), Detail::Times { has_content, .. }) = (step, self.detail)
            && task.output_data[output::TRACED] != true
            && task.sub_workflow_id.is_none()
        {
            let sent = if has_content { sent_by_server(&task.input_data) } else { Vec::new() };
            self.untraced.insert(step, Untraced { began: time_begun(task), sent });
        }
    }
}
