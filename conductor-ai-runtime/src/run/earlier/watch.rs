//! Keeps up with an execution and those below it. A look reads only the tasks that are new or were open.

use std::collections::HashSet;

use futures_util::future::BoxFuture;

use super::waits::wait_of;
use crate::client::patiently;
use crate::client::{Api, Counts, Execution, TaskRecord, TaskStatus};
use crate::run::earlier::protocol::leg;
use crate::{Result, Wait};

/// Is shown all that a run has done, in its order.
pub(super) trait Listener: Send {
    /// Without them, what has ended is read in a shorter form.
    fn needs_times(&self) -> bool;

    /// Whether the executions below the task at `path` are worth reading.
    fn wants(&mut self, path: &[usize]) -> bool;

    /// A task is shown again for as long as it, or one before it, is open.
    fn task(&mut self, shown: &Shown<'_>) -> Result<()>;

    /// `end` may lack its tasks.
    fn ended(&mut self, execution: &str, end: &Execution);
}

pub(super) struct Shown<'a> {
    /// The same as the execution, unless that is a leg.
    pub run: &'a str,
    pub execution: &'a str,
    pub workflow: &'a str,
    /// The index of the task, after those of the tasks that have started the executions above it.
    pub path: &'a [usize],
    pub task: &'a TaskRecord,
}

pub(super) struct Watch {
    api: Api,
    is_patient: bool,
    id: String,
    /// The same, unless this is an execution in which that run has gone on.
    run: String,
    workflow: String,
    /// That of the task that has started it.
    path: Vec<usize>,
    /// The index of the first task that may still change. A loop holds up none, since it only repeats its steps.
    cursor: Option<usize>,
    counts: Option<Counts>,
    waits: Vec<Wait>,
    /// The ids of the tasks that wait only for the server to take them up.
    due: Vec<String>,
    below: Vec<Self>,
    /// The executions below that have ended, of the tasks past the cursor.
    finished: HashSet<String>,
    has_moved: bool,
    has_ended: bool,
    end_time: Option<u64>,
}

impl Watch {
    /// For one look, which an outage fails.
    pub fn new(api: &Api, id: &str) -> Self {
        let (workflow, cursor, counts, waits, due, below, finished) = Default::default();
        let (id, run) = (id.to_owned(), id.to_owned());
        let (is_patient, has_moved, has_ended) = (false, false, false);
        Self {
            api: api.clone(),
            is_patient,
            id,
            run,
            workflow,
            path: Vec::new(),
            end_time: None,
            cursor,
            counts,
            waits,
            due,
            below,
            finished,
            has_moved,
            has_ended,
        }
    }

    /// Rides out an outage.
    pub fn patient(self) -> Self {
        Self { is_patient: true, ..self }
    }

    pub fn is_new(&self) -> bool {
        self.cursor.is_none()
    }

    /// Whether the latest look has found anything new.
    pub fn has_moved(&self) -> bool {
        self.has_moved
    }

    /// Only a look with a listener finds that out.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Only a listener that needs times makes it read that.
    pub fn end_time(&self) -> Option<u64> {
        self.end_time
    }

    pub fn is_in_leg(&self) -> bool {
        self.below.iter().any(|below| below.is_leg() || below.is_in_leg())
    }

    /// Those that are open, at any depth.
    pub fn waits(&self) -> Vec<Wait> {
        self.waits.iter().cloned().chain(self.below.iter().flat_map(Self::waits)).collect()
    }

    /// The ids of the tasks that wait only for the server to take them up, at any depth.
    pub fn due(&self) -> Vec<String> {
        self.due.iter().cloned().chain(self.below.iter().flat_map(Self::due)).collect()
    }

    /// The open executions below it that wait for no other.
    pub fn innermost(&self) -> Vec<String> {
        let of =
            |below: &Self| if below.below.is_empty() { vec![below.id.clone()] } else { below.innermost() };
        self.below.iter().flat_map(of).collect()
    }

    /// Without a listener, it begins at the tasks that are open. Every look must have one, or none.
    pub fn look<'a>(
        &'a mut self,
        mut listener: Option<&'a mut (dyn Listener + 'static)>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.has_moved = false;
            // Nothing happens here while the run goes on below.
            if let [leg] = &mut self.below[..]
                && leg.is_leg()
            {
                leg.look(listener.as_deref_mut()).await?;
                self.has_moved = leg.has_moved;
                if !leg.has_ended {
                    return Ok(());
                }
            }
            let is_first = self.is_new() && listener.as_ref().is_some_and(|listener| listener.needs_times());
            if self.has_ended || (self.is_new() && !is_first && self.begin(listener.as_deref_mut()).await?) {
                return Ok(());
            }
            self.read_on(listener.as_deref_mut()).await?;
            // The server can leave a task open in an execution that has ended.
            let is_busy = !is_first
                && self.has_moved
                && self.counts.iter().flat_map(Counts::keys).any(|status| is_open(status));
            if !is_busy && (self.is_leg() || listener.is_some()) {
                let mut end = self.ask(|| self.api.standing(&self.id)).await?;
                if end.status.has_ended() {
                    self.read_on(listener.as_deref_mut()).await?;
                    if listener.as_ref().is_some_and(|listener| listener.needs_times()) {
                        end.end_time = self.ask(|| self.api.status(&self.id)).await?.end_time;
                    }
                    self.end(&end, listener);
                }
            }
            Ok(())
        })
    }

    fn is_leg(&self) -> bool {
        self.id != self.run
    }

    /// Makes the first request, and says whether that is all for this look.
    async fn begin(&mut self, mut listener: Option<&mut (dyn Listener + 'static)>) -> Result<bool> {
        self.has_moved = true;
        if listener.is_none() {
            let mut open = self.ask(|| self.api.open_tasks(&self.id)).await?;
            self.restore(&mut open, false).await?;
            self.take_in(&open, 0, None).await?;
            let first = open.iter().find(|task| may_change(task)).or(open.last());
            self.cursor = Some(first.map_or(0, |task| index_of(task) + usize::from(!may_change(task))));
            return Ok(true);
        }
        // This has no inputs, which are most of a record.
        let execution = self.ask(|| self.api.execution(&self.id)).await?;
        let has_ended = execution.status.has_ended();
        let settled = execution.tasks.iter().take_while(|task| has_ended || !may_change(task)).count();
        self.workflow.clone_from(&execution.agent_name);
        self.take_in(&execution.tasks[..settled], 0, listener.as_deref_mut()).await?;
        self.cursor = Some(settled);
        if has_ended {
            self.end(&execution, listener);
        }
        Ok(has_ended)
    }

    async fn read_on(&mut self, mut listener: Option<&mut (dyn Listener + 'static)>) -> Result<()> {
        if let Some(counts) = &self.counts
            && *counts == self.ask(|| self.api.tasks_from(&self.id, 0, 0)).await?.summary
        {
            for below in &mut self.below {
                below.look(listener.as_deref_mut()).await?;
                self.has_moved |= below.has_moved;
            }
            return Ok(());
        }
        let mut start = self.cursor.unwrap_or(0);
        let (mut tasks, mut counts) = self.tasks_from(start).await?;
        // A workflow that is not ours may have deleted earlier tasks.
        if counts.values().sum::<usize>() < start || tasks.first().is_some_and(|task| index_of(task) != start)
        {
            (start, (tasks, counts)) = (0, self.tasks_from(0).await?);
        }
        self.restore(&mut tasks, listener.is_some()).await?;
        self.take_in(&tasks, start, listener).await?;
        self.cursor = Some(start + tasks.iter().take_while(|task| !may_change(task)).count());
        (self.counts, self.has_moved) = (Some(counts), true);
        Ok(())
    }

    async fn tasks_from(&self, start: usize) -> Result<(Vec<TaskRecord>, Counts)> {
        let page = self.ask(|| self.api.all_tasks_from(&self.id, start)).await?;
        Ok((page.results, page.summary))
    }

    /// Fetches what the server has moved. Only a listener needs outputs.
    async fn restore(&self, tasks: &mut [TaskRecord], is_told: bool) -> Result<()> {
        for task in tasks {
            if let Some(input) = self.ask(|| self.api.moved_question(task)).await? {
                task.input_data = input;
            }
            if is_told && let Some(output) = self.ask(|| self.api.moved_output(task, index_of(task))).await? {
                task.output_data = output;
            }
        }
        Ok(())
    }

    /// `tasks` must hold all that are open. For a listener, they are those from the index `start`.
    async fn take_in(
        &mut self,
        tasks: &[TaskRecord],
        start: usize,
        mut listener: Option<&mut (dyn Listener + 'static)>,
    ) -> Result<()> {
        if let Some(task) = tasks.first().filter(|_| self.workflow.is_empty()) {
            self.workflow.clone_from(&task.workflow_type);
        }
        for (index, task) in (start..).zip(tasks) {
            let path = [&self.path[..], &[index]].concat();
            if let Some(id) = task.sub_workflow_id.as_ref().filter(|id| !self.finished.contains(*id))
                && listener.as_mut().is_none_or(|listener| listener.wants(&path))
            {
                self.look_below(task, id, &path, listener.as_deref_mut()).await?;
            }
            if let Some(listener) = &mut listener {
                listener.task(&Shown {
                    run: &self.run,
                    execution: &self.id,
                    workflow: &self.workflow,
                    path: &path,
                    task,
                })?;
            }
        }
        let open: Vec<_> = tasks.iter().filter(|task| may_change(task)).collect();
        let is_due = |task: &&&TaskRecord| match &*task.task_type {
            "SUB_WORKFLOW" => task.status == TaskStatus::Scheduled,
            "PULL_WORKFLOW_MESSAGES" => task.input_data["blocking"] == false,
            kind => kind == "JOIN" && open.len() == 1,
        };
        self.due = open.iter().filter(is_due).map(|task| task.task_id.clone()).collect();
        let waiting = tasks.iter().filter(|task| task.status == TaskStatus::InProgress);
        self.waits = waiting.filter_map(|task| wait_of(&self.api, &self.run, &self.id, task)).collect();
        Ok(())
    }

    async fn look_below(
        &mut self,
        task: &TaskRecord,
        id: &str,
        path: &[usize],
        listener: Option<&mut (dyn Listener + 'static)>,
    ) -> Result<()> {
        let index = self.below.iter().position(|below| below.id == id).unwrap_or_else(|| {
            let run = if leg::goes_on(task, &self.workflow) { &self.run } else { id }.to_owned();
            self.below.push(Self {
                run,
                path: path.to_vec(),
                is_patient: self.is_patient,
                ..Self::new(&self.api, id)
            });
            self.below.len() - 1
        });
        if task.status.is_open() || listener.is_some() {
            self.below[index].look(listener).await?;
        }
        if !task.status.is_open() {
            self.finished.insert(self.below.remove(index).id);
        }
        Ok(())
    }

    fn end(&mut self, end: &Execution, listener: Option<&mut (dyn Listener + 'static)>) {
        (self.has_ended, self.end_time) = (true, end.end_time);
        (self.waits, self.due, self.below) = Default::default();
        if let Some(listener) = listener {
            listener.ended(&self.id, end);
        }
    }

    async fn ask<T, Fut: Future<Output = Result<T>>>(&self, mut request: impl FnMut() -> Fut) -> Result<T> {
        if self.is_patient { patiently(request).await } else { request().await }
    }
}

fn is_open(status: &str) -> bool {
    ["SCHEDULED", "IN_PROGRESS"].contains(&status)
}

fn may_change(task: &TaskRecord) -> bool {
    task.status.is_open() && task.task_type != "DO_WHILE"
}

fn index_of(task: &TaskRecord) -> usize {
    usize::try_from(task.seq).unwrap_or(usize::MAX).saturating_sub(1)
}
