//! Applies a condition to the turn that a member or a lone agent has just finished. It reads only what that looks at.

use conductor_ai::__runtime::Test;
use conductor_ai::{CompletedCall, HookContext, ToolError, ToolResult};
use serde_json::Value;

use super::{Visit, budget, open};
use crate::host::condition::{Turn, text_of};
use crate::journal::ROOT;
use crate::machine::Env;
use crate::protocol::FIRST_FORMAT;
use crate::protocol::limits::stored_size;
use crate::protocol::sealed::{from_inert, seal};
use crate::run::earlier::protocol::outputs::apply_changes;
use crate::run::earlier::protocol::payload::StepInput;
use crate::run::earlier::protocol::record::{Context, LatestTurn, Record};
use crate::run::earlier::record::Earlier;

pub(super) async fn holds_after_member(
    visit: &Visit<'_>,
    test: &Test,
    ctx: HookContext,
    input: &StepInput,
    latest: &LatestTurn,
) -> Result<bool, ToolError> {
    let (api, mut calls) = (&visit.host.desk.api, Vec::new());
    if has_part(test, |part| matches!(part, Test::ToolResult { .. })) {
        let run = Earlier::read(api, &api.execution(&latest.execution).await?).await?.run();
        calls = run.completed_calls(ROOT, Env::unknown());
    }
    let answer = if input.format > FIRST_FORMAT {
        open::<Record>(input.record.as_deref().unwrap_or_default())?.text
    } else {
        let output = api.status(&latest.execution).await?.output;
        from_inert(output["result"].as_str().ok_or("the member's answer is not in its record yet")?)
    };
    let tokens = tokens_for(visit, test, &ctx).await?;
    Turn { harness: &visit.harness, ctx, number: latest.turns, tokens, answer: &answer, calls: &calls }
        .meets(test)
        .await
}

/// Makes a result among those that are `done` the answer, if an agent's `until` holds.
pub(super) async fn stop_if_met(
    visit: &Visit<'_>,
    until: &Test,
    input: &StepInput,
    done: &[CompletedCall],
    record: &mut Record,
) -> Result<(), ToolError> {
    let calls: Vec<_> =
        done.iter().filter(|done| matches!(done.result, ToolResult::Value(_))).cloned().collect();
    let named = calls.iter().rfind(|done| until.tools().contains(&&*done.call.name));
    let Some(answer) = named.or(calls.last()).map(|done| text_of(&done.result)) else { return Ok(()) };

    let mut run: Context = open(&input.context)?;
    let changes = record.rest.get("changes").and_then(Value::as_array);
    apply_changes(&mut run.state, changes.cloned().unwrap_or_default());
    let ctx = visit.context(&run, &input.credentials, None).await?.into();
    let tokens = tokens_for(visit, until, &ctx).await?;
    let turn =
        Turn { harness: &visit.harness, ctx, number: run.turn, tokens, answer: &answer, calls: &calls };
    if !turn.meets(until).await? {
        return Ok(());
    }
    // This task's output has it, and that of the step which ends the turn.
    let bytes = 2 * stored_size(&seal(&answer));
    if record.room.is_some_and(|room| !usize::try_from(room).is_ok_and(|room| bytes <= room)) {
        return Err(ToolError::terminal(
            "the turn has no room for its result as the answer; have the tools return less",
        ));
    }
    record.answer = Some(answer.into_owned());
    Ok(())
}

async fn tokens_for(visit: &Visit<'_>, test: &Test, ctx: &HookContext) -> Result<u64, ToolError> {
    if !has_part(test, |part| matches!(part, Test::Tokens(_))) {
        return Ok(0);
    }
    Ok(budget::read(&visit.host.desk, ctx.execution_id()).await?.total().total())
}

fn has_part(test: &Test, is_wanted: fn(&Test) -> bool) -> bool {
    match test {
        Test::All(parts) | Test::Any(parts) => parts.iter().any(|part| has_part(part, is_wanted)),
        other => is_wanted(other),
    }
}
