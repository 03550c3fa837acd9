//! In a replay, a model's task hands its request to whoever stands in for the provider.

use conductor_ai::__runtime::{ModelSpec, model_chain};
use conductor_ai::{Message, Model, ToolError};
use tokio::sync::{mpsc, oneshot};

use super::call::{Call, Purpose};
use super::output_of;
use crate::client::Task;
use crate::host::{Visit, entry};
use crate::protocol::asked::place;
use crate::protocol::leg::run_of;
use crate::protocol::model_call::{Answered, OfferedTool, Settings, TOO_LONG};
use crate::protocol::payload::output;
use crate::protocol::record::Record;
use crate::worker::Report;

pub(crate) type StandIn = mpsc::UnboundedSender<(Asked, oneshot::Sender<Said>)>;

/// A call, before it is fitted to a provider.
pub(crate) struct Asked {
    /// The run of the agent that asks, and the execution in which it does.
    pub run: String,
    pub execution: String,
    /// Tells it from the other calls of that.
    pub reference: String,
    /// The agent, and the name of the step.
    pub place: (String, String),
    /// The name of the model, and those of its fallbacks.
    pub models: Vec<String>,
    pub settings: Settings,
    pub is_summary: bool,
    pub tools: Vec<OfferedTool>,
    pub conversation: Vec<Message>,
    /// What `on_model_start` has made of that.
    pub sent: Vec<Message>,
}

pub(crate) enum Said {
    Reply(Box<Record>, Answered),
    TooLong,
}

pub(super) async fn serve(
    stand_in: &StandIn,
    visit: &Visit<'_>,
    model: &Model,
    call: &Call,
) -> Result<Report, ToolError> {
    let execution = &visit.task.workflow_instance_id;
    let (Task { workflow_type, reference_task_name: reference, .. }, run) =
        (visit.task, run_of(call.place.leg.as_ref(), execution));
    let place = place(workflow_type, reference, matches!(call.purpose, Purpose::Summary(_)));
    let asked =
        Asked::of(call, model_chain(model), [run.to_owned(), execution.clone(), reference.clone()], place);
    Ok(Report::Done(match ask(stand_in, asked).await? {
        Said::Reply(record, answered) => output_of(call, visit, *record, &answered)?,
        Said::TooLong => entry(output::ROUTE, TOO_LONG),
    }))
}

pub(super) async fn ask(stand_in: &StandIn, asked: Asked) -> Result<Said, ToolError> {
    let (answer, said) = oneshot::channel();
    drop(stand_in.send((asked, answer)));
    said.await.map_err(|_| ToolError::terminal("the replay has ended"))
}

impl Asked {
    pub(super) fn of(
        call: &Call,
        chain: &[ModelSpec],
        [run, execution, reference]: [String; 3],
        place: (String, String),
    ) -> Self {
        Self {
            run,
            execution,
            reference,
            place,
            models: chain.iter().map(|model| model.name.clone()).collect(),
            settings: call.settings.clone(),
            is_summary: matches!(call.purpose, Purpose::Summary(_)),
            tools: call.tools.clone(),
            conversation: call.replaced.as_ref().unwrap_or(&call.messages).clone(),
            sent: call.messages.clone(),
        }
    }
}
