//! Applies a condition to the turn that a member or a lone agent has just finished.

use std::borrow::Cow;

use conductor_ai::__runtime::Test;
use conductor_ai::{CompletedCall, HookContext, ToolError, ToolResult};
use serde_json::Value;

use super::harness::blame;
use super::{Harness, Visit, budget, open};
use crate::earlier::Earlier;
use crate::journal::ROOT;
use crate::machine::Env;
use crate::protocol::FIRST_FORMAT;
use crate::protocol::limits::stored_size;
use crate::protocol::outputs::apply_changes;
use crate::protocol::payload::StepInput;
use crate::protocol::record::{Context, Record};
use crate::protocol::sealed::{from_inert, seal};

pub(super) struct Turn<'a> {
    pub harness: &'a Harness,
    pub ctx: HookContext,
    pub number: u32,
    /// Those of the run, unless they are to be read from the server.
    pub tokens: Option<u64>,
    pub said: Said<'a>,
}

pub(super) enum Said<'a> {
    /// It is read only if the condition looks at it.
    ByMember {
        execution: &'a str,
        input: &'a StepInput,
    },
    ByTools {
        answer: &'a str,
        calls: &'a [CompletedCall],
    },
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
    let turn = Turn {
        harness: &visit.harness,
        ctx,
        number: run.turn,
        tokens: None,
        said: Said::ByTools { answer: &answer, calls: &calls },
    };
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

impl Turn<'_> {
    pub async fn meets(&self, test: &Test) -> Result<bool, ToolError> {
        Ok(match test {
            Test::Turns(count) => self.number >= *count,
            Test::Text(words) => self.answer().await?.to_lowercase().contains(words),
            Test::Function(function) => {
                let met = self.harness.run(function.call((self.answer().await?, self.ctx.clone()))).await;
                met.map_err(|error| blame("a condition", &error))?
            }
            Test::Tokens(count) => match self.tokens {
                Some(tokens) => tokens >= *count,
                None => {
                    budget::read(&self.harness.kit, self.ctx.execution_id()).await?.total().total() >= *count
                }
            },
            Test::ToolResult { tool, text: words } => {
                let holds = |done: &CompletedCall| text_of(&done.result).to_lowercase().contains(words);
                self.calls().await?.iter().filter(|done| done.call.name == *tool).any(holds)
            }
            Test::All(parts) => {
                Box::pin(self.meets(&parts[0])).await? && Box::pin(self.meets(&parts[1])).await?
            }
            Test::Any(parts) => {
                Box::pin(self.meets(&parts[0])).await? || Box::pin(self.meets(&parts[1])).await?
            }
        })
    }

    async fn calls(&self) -> Result<Cow<'_, [CompletedCall]>, ToolError> {
        let api = &self.harness.kit.api;
        Ok(match self.said {
            Said::ByTools { calls, .. } => calls.into(),
            Said::ByMember { execution, .. } => {
                let run = Earlier::read(api, &api.execution(execution).await?).await?.run();
                run.completed_calls(ROOT, Env::unknown()).into()
            }
        })
    }

    async fn answer(&self) -> Result<String, ToolError> {
        match self.said {
            Said::ByTools { answer, .. } => Ok(answer.to_owned()),
            Said::ByMember { input, .. } if input.format > FIRST_FORMAT => {
                Ok(open::<Record>(input.record.as_deref().unwrap_or_default())?.text)
            }
            Said::ByMember { execution, .. } => {
                let output = self.harness.kit.api.status(execution).await?.output;
                Ok(from_inert(
                    output["result"].as_str().ok_or("the member's answer is not in its record yet")?,
                ))
            }
        }
    }
}

fn text_of(result: &ToolResult) -> Cow<'_, str> {
    match result {
        ToolResult::Value(Value::String(text)) | ToolResult::Error(text) => text.into(),
        ToolResult::Value(value) => value.to_string().into(),
    }
}
