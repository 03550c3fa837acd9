//! Whether a budget allows what a run is about to do.

use conductor_ai::__runtime::BudgetSpec;

use super::usage::Used;
use crate::BudgetLimit;

#[derive(Clone, Copy)]
pub(crate) enum Next {
    ModelCall,
    ToolCalls(u64),
}

/// The limit that what is `next` would exceed, and the figures. The error is for a model without a price.
pub(crate) fn excess(
    budget: &BudgetSpec,
    used: &Used,
    next: Next,
) -> Result<Option<(BudgetLimit, String)>, String> {
    let more = if let Next::ToolCalls(count) = next { count } else { 0 };
    let (calls, tokens) = (used.tool_calls.saturating_add(more), used.total().total());
    if let Some(limit) = budget.tool_calls.filter(|limit| calls > *limit) {
        return Ok(Some((
            BudgetLimit::ToolCalls,
            format!("it needs {calls} tool calls, and may make {limit}"),
        )));
    }
    // A reply that has been paid for is worth its calls.
    if more > 0 {
        return Ok(None);
    }
    if let Some(limit) = budget.tokens.filter(|limit| tokens >= *limit) {
        return Ok(Some((BudgetLimit::Tokens, format!("it has used {tokens} tokens of {limit}"))));
    }
    let Some(limit) = budget.cost else { return Ok(None) };
    let cost = budget
        .cost_of(&used.tokens)
        .map_err(|model| format!("the budget has no price for `{model}`; add one with `Budget::price`"))?;
    Ok((cost >= limit).then(|| (BudgetLimit::Cost, format!("it has cost {cost:.4} of {limit}"))))
}
