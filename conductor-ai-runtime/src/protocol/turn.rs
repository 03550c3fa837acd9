//! Follows the calls of a turn through its tasks, for a reader who cannot wait for the turn's news.

use conductor_ai::__runtime::Position;
use conductor_ai::ToolCall;

use super::history::{hosted_reply, requested_calls};
use super::note::Note;
use super::record::{Planned, Record};
use super::sealed::unseal;
use super::step::{self, MODEL_TASK, Step};
use crate::client::{TaskRecord, TaskStatus};

/// It must be shown the tasks of an execution in their order, and be made afresh after the news.
#[derive(Default)]
pub(crate) struct Turn {
    /// The latest reply, with its calls as the model made them.
    pub reply: Record,
    running: Vec<Running>,
}

/// A call that has a task of its own.
pub(crate) struct Running {
    /// Among the calls of its turn.
    pub index: usize,
    /// As the model made it.
    pub call: ToolCall,
    /// As in [`Planned`].
    pub kind: String,
    pub is_final: bool,
    reference: String,
}

impl Turn {
    /// Takes in a task that has completed. Gives the calls that it sets running, with the arguments that they get.
    pub fn note(&mut self, task: &TaskRecord) -> Vec<ToolCall> {
        if let Some(reply) = reply_in(task) {
            self.reply = reply;
        }
        let plan: Vec<Option<Planned>> = Note::Plan.read(task).and_then(Result::ok).unwrap_or_default();
        let mut started = Vec::new();
        for (index, planned) in plan.into_iter().enumerate() {
            let Some(Planned { call: Some(call), reference, kind, is_final, .. }) = planned else { continue };
            if let Some(reference) = reference {
                let made =
                    self.reply.calls.get(index).map(|made| &made.call).filter(|made| made.id == call.id);
                self.running.push(Running {
                    index,
                    call: made.unwrap_or(&call).clone(),
                    kind,
                    is_final,
                    reference,
                });
            }
            started.push(call);
        }
        started
    }

    /// Takes in a task that has begun. Gives its call, if that is a lone one and new.
    pub fn note_lone_call(&mut self, task: &TaskRecord) -> Option<ToolCall> {
        let reference = step::without_turn(&task.reference_task_name).to_owned();
        let is_new = step::is_lone_call(&reference) && self.running.is_empty();
        let call = self.reply.calls.first().filter(|_| is_new)?.call.clone();
        self.running.push(Running {
            index: 0,
            call: call.clone(),
            kind: "local".to_owned(),
            is_final: true,
            reference,
        });
        Some(call)
    }

    /// The call that has ended in `task`, the first time that it is shown so.
    pub fn take_ended(&mut self, task: &TaskRecord) -> Option<Running> {
        let reference = step::without_turn(&task.reference_task_name);
        let index = self.running.iter().position(|running| running.reference == reference);
        index.filter(|_| task.status.is_final()).map(|index| self.running.remove(index))
    }

    /// All three, for a reader who is shown each task once.
    pub fn follow(&mut self, task: &TaskRecord) -> Option<Running> {
        self.note_lone_call(task);
        if task.status == TaskStatus::Completed {
            self.note(task);
        }
        self.take_ended(task)
    }
}

fn reply_in(task: &TaskRecord) -> Option<Record> {
    let is_any = |steps: [Step<'_>; 2]| steps.iter().any(|step| step.is(&task.reference_task_name));
    if task.task_type == MODEL_TASK && Step::Model.is(&task.reference_task_name) {
        Some(Record { calls: requested_calls(task).map(Into::into).collect(), ..Record::default() })
    } else if is_any([Step::Reply, Step::NextSteps]) {
        unseal(task.output_data["selectedCase"].as_str()?).ok()
    } else {
        is_any([Step::Model, Step::Hook(Position::AfterModel)]).then(|| hosted_reply(task))?
    }
}
