//! A hook's task.

use conductor_ai::__runtime::{ComputedInstructions, Hooks, Position};
use conductor_ai::{Message, ModelReply, ToolCall, ToolDef, ToolError};
use serde_json::{Map, Value};

use super::chain::{Chain, blame};
use super::{Output, Visit, calls, entry, open};
use crate::payload::{Entry, Record};
use crate::sealed::seal;

pub(super) async fn serve(
    visit: &Visit<'_>,
    position: Position,
    hooks: &Hooks,
    tools: &[ToolDef],
    input: Map<String, Value>,
) -> Result<Output, ToolError> {
    let (input, ctx) = visit.step(input)?;
    let chain = Chain { visit, ctx: ctx.into(), position };
    if position == Position::BeforeModel {
        let parts: Vec<Vec<Entry>> = input.log.iter().map(|part| open(part)).collect::<Result<_, _>>()?;
        let messages: Vec<Message> = parts.into_iter().flatten().map(|entry| entry.message).collect();
        let replacement = chain.first_override(&hooks.before_model, &messages).await?;
        return Ok(entry("messages", replacement.map(|messages| seal(&messages)).unwrap_or_default()));
    }
    let mut record: Record = open(input.record.as_deref().unwrap_or_default())?;
    match position {
        // A member that transfers has given no answer.
        Position::AfterAgent if record.rest.contains_key("transfer") => {}
        Position::BeforeAgent | Position::AfterAgent => {
            let hooks =
                if position == Position::BeforeAgent { &hooks.before_agent } else { &hooks.after_agent };
            record.text = chain.first_override(hooks, &record.text).await?.unwrap_or(record.text);
        }
        Position::AfterModel => {
            let mut reply = ModelReply::new(&record.text);
            reply.tool_calls = record.calls.iter().map(|call| call.call.clone()).collect();
            if let Some(reply) = chain.first_override(&hooks.after_model, &reply).await? {
                record.text = reply.text;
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
        _ => calls::serve(&chain, hooks, tools, &input, &mut record).await?,
    }
    Ok(entry("record", seal(&record)))
}

pub(super) async fn instructions(
    visit: &Visit<'_>,
    compute: &ComputedInstructions,
    input: Map<String, Value>,
) -> Result<Output, ToolError> {
    let (input, ctx) = visit.step(input)?;
    let mut record: Record = open(input.record.as_deref().unwrap_or_default())?;
    let made = visit.attempt.run(compute.call((record.text.clone(), ctx.into()))).await;
    let made = made.map_err(|error| blame("`instructions_from`", &error))?;
    let fixed = record.rest.get("instructions").and_then(Value::as_str).unwrap_or_default();
    let both = [&made, fixed].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
    record.rest.insert("instructions".to_owned(), both.into());
    Ok(entry("record", seal(&record)))
}
