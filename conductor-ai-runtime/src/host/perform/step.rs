//! One attempt at a step of a flow.

use conductor_ai::__runtime::{Changes, state_changes};
use conductor_ai::{ToolCall, ToolResult};
use serde_json::json;

use super::{Doer, Errand, Scene, Setting, lacks, lasting};
use crate::host::progress::Notes;
use crate::journal::{self, Output};
use crate::lock;
use crate::machine::Report;

pub(super) async fn run(setting: Setting<'_>, name: String) -> Report {
    let (agent, step) = (setting.agent, setting.command.step);
    let body = lock(&setting.place.bodies).remove(&step);
    let body = body.ok_or_else(|| lasting(&lacks(&format!("the step `{name}`")), &name))?;
    // Its name may differ from run to run, so it is no task of that name.
    let scene =
        Scene::enter(setting, Errand::new(agent.flow_task(), Doer::Flow, agent.credentials.clone())).await?;
    let span = scene.span(|tracer, scope| {
        tracer.tool_call(scope, &ToolCall::new(format!("step_{step}"), name, json!({})))
    });
    let running = async {
        let notes = Notes::default();
        let ctx = scene.context(&agent.credentials, Some(notes.clone())).await?;
        let result = scene.harness.mask().value(scene.announcing(&notes, body.run(ctx.clone())).await?);
        let Changes { updates, removals } = state_changes(&ctx);
        let result = scene.shortened(ToolResult::Value(result), None, false).await?;
        Ok(Output::Returned(result, journal::Changes { updates, removals }))
    };
    let done = running.await;
    scene.report_call(done, body.retries, span)
}
