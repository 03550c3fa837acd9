//! A hook's task.

use conductor_ai::__runtime::{ComputedInstructions, Hooks, Position, Test};
use conductor_ai::{Message, ModelReply, ToolCall, ToolDef, ToolError};
use serde_json::{Map, Value};

use super::{Output, Visit, calls, condition, entry, open};
use crate::host::chain::Chain;
use crate::host::harness::blame;
use crate::protocol::limits::{MAX_INPUT_BYTES, MAX_PAYLOAD_BYTES, stored_size};
use crate::protocol::sealed::seal;
use crate::run::earlier::protocol::limits::MAX_HOOK_BYTES;
use crate::run::earlier::protocol::payload::{StepInput, output};
use crate::run::earlier::protocol::record::{Entry, Record};

pub(super) async fn serve(
    visit: &Visit<'_>,
    position: Position,
    hooks: &Hooks,
    tools: &[ToolDef],
    until: Option<&Test>,
    input: Map<String, Value>,
) -> Result<Output, ToolError> {
    let (input, ctx) = visit.step(input).await?;
    let chain = Chain { harness: &visit.harness, ctx: ctx.into(), position };
    if position == Position::BeforeModel {
        return before_model(&chain, hooks, &input).await;
    }
    let mut record: Record = open(input.record.as_deref().unwrap_or_default())?;
    match position {
        // A member that transfers has given no answer.
        Position::AfterAgent if record.transfer.is_some() => {}
        Position::BeforeAgent | Position::AfterAgent => {
            let hooks =
                if position == Position::BeforeAgent { &hooks.before_agent } else { &hooks.after_agent };
            if let Some(text) = chain.first_override(hooks, &record.text).await? {
                record.text = text;
                // Before the loop, the record has the history too.
                let limit = if position == Position::BeforeAgent { MAX_INPUT_BYTES } else { MAX_HOOK_BYTES };
                check_size(position, &seal(&record), limit, "return less")?;
            }
        }
        Position::AfterModel => {
            let mut reply = ModelReply::new(&record.text);
            reply.tool_calls = record.calls.iter().map(|call| call.call.clone()).collect();
            reply.reasoning.clone_from(&record.reasoning);
            if let Some(reply) = chain.first_override(&hooks.after_model, &reply).await? {
                let reply = crate::model::without_changed_arguments(reply);
                check_size(position, &seal(&reply), MAX_HOOK_BYTES, "return less")?;
                (record.text, record.reasoning) = (reply.text, reply.reasoning);
                // A call that the hook has left as it was keeps what is known of it.
                let mut earlier = std::mem::take(&mut record.calls);
                let kept = |call: ToolCall| {
                    earlier
                        .iter()
                        .position(|old| old.call == call)
                        .map_or_else(|| call.into(), |index| earlier.remove(index))
                };
                record.calls = reply.tool_calls.into_iter().map(kept).collect();
            }
        }
        _ => {
            let done = calls::serve(visit, &chain, hooks, tools, &input, &mut record).await?;
            if let Some(until) = until.filter(|_| record.end.is_none()) {
                Box::pin(condition::stop_if_met(visit, until, &input, &done, &mut record)).await?;
            }
        }
    }
    Ok(entry(output::RECORD, seal(&record)))
}

async fn before_model(chain: &Chain<'_>, hooks: &Hooks, input: &StepInput) -> Result<Output, ToolError> {
    let parts: Vec<Vec<Entry>> = input.log.iter().map(|part| open(part)).collect::<Result<_, _>>()?;
    let messages: Vec<Message> = parts.iter().flatten().map(|entry| entry.message.clone()).collect();
    let Some(replacement) = chain.first_override(&hooks.before_model, &messages).await? else {
        return Ok(entry(output::MESSAGES, ""));
    };
    // The workflow keeps the server from condensing this run's own prompt, so it must know which that is.
    let log = || parts.iter().flatten();
    let marked = |message: Message| {
        let seeded = log().rfind(|entry| entry.message == message).is_some_and(|entry| entry.seeded);
        Entry::new(message, seeded)
    };
    let is_addition = input.takes_addition && replacement.starts_with(&messages);
    let kept = if is_addition { messages.len() } else { 0 };
    let sealed = seal(&replacement.into_iter().skip(kept).map(marked).collect::<Vec<_>>());
    // A workflow of format 1 has no such limit.
    if input.takes_addition {
        // The next step is given them beside the conversation.
        let room = MAX_PAYLOAD_BYTES
            .saturating_sub(input.log.iter().map(|part| stored_size(part)).sum::<usize>() * 11 / 10);
        check_size(
            chain.position,
            &sealed,
            MAX_HOOK_BYTES.min(room),
            "add a `compaction`, or use `Model::hosted`",
        )?;
    }
    let mut output = entry(output::MESSAGES, sealed);
    output.extend(input.takes_addition.then(|| (output::IS_ADDITION.to_owned(), is_addition.into())));
    Ok(output)
}

fn check_size(position: Position, sealed: &str, limit: usize, remedy: &str) -> Result<(), ToolError> {
    match stored_size(sealed) {
        bytes if bytes <= limit => Ok(()),
        bytes => Err(ToolError::terminal(format!(
            "the hook `{}` has returned {bytes} bytes, and a step can hold {limit}; {remedy}",
            position.hook_name()
        ))),
    }
}

pub(super) async fn instructions(
    visit: &Visit<'_>,
    compute: &ComputedInstructions,
    input: Map<String, Value>,
) -> Result<Output, ToolError> {
    let (input, ctx) = visit.step(input).await?;
    let mut record: Record = open(input.record.as_deref().unwrap_or_default())?;
    let made = visit.harness.run(compute.call((record.text.clone(), ctx.into()))).await;
    let made = made.map_err(|error| blame("`instructions_from`", &error))?;
    let fixed = record.instructions.as_deref().unwrap_or_default();
    let both = [&made, fixed].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
    record.instructions = Some(both);
    Ok(entry(output::RECORD, seal(&record)))
}
