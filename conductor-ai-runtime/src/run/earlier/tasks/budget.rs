//! Checks budgets against the server's record, so that parallel members count for each other.

use conductor_ai::__runtime::BudgetSpec;
use conductor_ai::{RunUsage, ToolError};
use serde_json::{Map, Value, json};

use super::{Desk, Output, Visit, entry, of_server, open, unreadable};
use crate::protocol::budget::{Next, excess};
use crate::protocol::usage::Used;
use crate::run::earlier::protocol::payload::{StepInput, output};
use crate::run::earlier::protocol::record::{Context, Origin, Progress, Record, RunBudget};
use crate::worker::Report;

/// The task before the server calls a model, or with a record before that turn's calls.
pub(super) async fn serve(visit: &Visit<'_>, input: Map<String, Value>) -> Result<Report, ToolError> {
    let input: StepInput = serde_json::from_value(input.into()).map_err(|_| unreadable())?;
    let is_counted = |call: &&Progress| call.result.is_none() && !input.uncounted.contains(&call.call.name);
    let next = match input.record.as_deref().map(open::<Record>).transpose()? {
        Some(record) => Next::ToolCalls(record.calls.iter().filter(is_counted).count() as u64),
        None => Next::ModelCall,
    };
    let refusal = check(&visit.host.desk, open::<Context>(&input.context)?.origin.as_ref(), next).await?;
    Ok(refusal.unwrap_or_else(|| Report::Done(Output::new())))
}

/// The report that fails the task, if a budget does not allow what is `next`.
pub(super) async fn check(
    desk: &Desk,
    origin: Option<&Origin>,
    next: Next,
) -> Result<Option<Report>, ToolError> {
    for RunBudget { run, limits } in origin.iter().flat_map(|origin| &origin.budgets) {
        let budget: BudgetSpec = open(limits)?;
        let is_limited = match next {
            Next::ModelCall => {
                budget.tokens.is_some() || budget.cost.is_some() || budget.tool_calls.is_some()
            }
            Next::ToolCalls(count) => count > 0 && budget.tool_calls.is_some(),
        };
        if is_limited
            && let Some((limit, reason)) =
                excess(&budget, &read(desk, run).await?, next).map_err(ToolError::terminal)?
        {
            let mut output = entry("error", &*reason);
            output.insert(output::OVER_BUDGET.to_owned(), json!(limit));
            return Ok(Some(Report::Failed { output, reason }));
        }
    }
    Ok(None)
}

pub(super) async fn usage(desk: &Desk, root: &str, budgets: &[RunBudget]) -> Result<RunUsage, ToolError> {
    let (used, mut usage) = (read(desk, root).await?, RunUsage::default());
    let cost = |budget: &RunBudget| open::<BudgetSpec>(&budget.limits).ok()?.cost_of(&used.tokens).ok();
    (usage.tokens, usage.tool_calls, usage.cost) =
        (used.total(), used.tool_calls, budgets.iter().find_map(cost));
    Ok(usage)
}

pub(super) async fn read(desk: &Desk, run: &str) -> Result<Used, ToolError> {
    desk.meter.read(&desk.api, run).await.map_err(|error| of_server(&error))
}
