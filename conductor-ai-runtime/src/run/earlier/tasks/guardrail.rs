//! The task of one of an agent's own guardrails. The workflow acts on the verdict.

use conductor_ai::__runtime::GuardrailSpec;
use conductor_ai::{ToolError, Verdict};
use serde_json::{Map, Value};

use super::{Output, Visit, entry, open};
use crate::host::guardrail::ask;
use crate::run::earlier::protocol::record::Record;

pub(super) async fn serve(
    visit: &Visit<'_>,
    guardrail: &GuardrailSpec,
    input: Map<String, Value>,
) -> Result<Output, ToolError> {
    let (input, ctx) = visit.step(input).await?;
    let record: Record = open(input.record.as_deref().unwrap_or_default())?;
    let verdict = ask(&visit.harness, ctx.into(), guardrail, record.text).await?;
    let mut output = entry("passed", verdict == Verdict::Pass);
    if let Verdict::Fail { reason, replacement, .. } = verdict {
        let mask = visit.harness.mask();
        let (reason, replacement) = (mask.text(&reason), replacement.map(|text| mask.text(&text)));
        output
            .extend([("message".to_owned(), reason.into()), ("fixed_output".to_owned(), replacement.into())]);
    }
    Ok(output)
}
