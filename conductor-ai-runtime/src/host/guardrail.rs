//! Pattern and function guardrails, as our worker runs them.

use conductor_ai::__runtime::{Check, GuardrailSpec, Pattern, narrowed};
use conductor_ai::{HookContext, ToolError, Verdict};
use serde_json::{Map, Value};

use super::Harness;
use super::chain::Chain;
use super::harness::blame;
use crate::mask::insert_apart;

pub(crate) enum Judgement {
    Passed,
    Replaced(Value),
    Refused(String),
}

/// Judges a tool's arguments or result.
pub(crate) async fn judge(
    chain: &Chain<'_>,
    guardrail: &GuardrailSpec,
    content: &Value,
) -> Result<Judgement, ToolError> {
    if let Some(judgement) = judge_by_pattern(guardrail, content) {
        return Ok(judgement);
    }
    let text = content.as_str().map_or_else(|| content.to_string(), str::to_owned);
    let ctx = narrowed(&chain.ctx, &format_args!("guardrail:{}", guardrail.name));
    Ok(match ask(chain.harness, ctx, guardrail, text).await? {
        Verdict::Pass => Judgement::Passed,
        Verdict::Fail { replacement: Some(text), .. } if guardrail.fixes() && content.is_string() => {
            Judgement::Replaced(text.into())
        }
        // Text that is no JSON can stand in for a result; as arguments it fails to decode.
        Verdict::Fail { replacement: Some(text), .. } if guardrail.fixes() => {
            Judgement::Replaced(serde_json::from_str(&text).unwrap_or(Value::String(text)))
        }
        Verdict::Fail { reason, .. } => Judgement::Refused(chain.harness.mask().text(&reason)),
        _ => Judgement::Refused(String::new()),
    })
}

/// `None` if the guardrail is no pattern.
pub(crate) fn judge_by_pattern(guardrail: &GuardrailSpec, content: &Value) -> Option<Judgement> {
    let Check::Pattern { pattern: Ok(pattern), must_match } = &guardrail.check else { return None };
    Some(match &guardrail.replacement {
        _ if matches(pattern, content, !must_match) == *must_match => Judgement::Passed,
        Some(replacement) => Judgement::Replaced(replace(pattern, content, replacement)),
        None => Judgement::Refused(guardrail.pattern_reason()),
    })
}

pub(crate) async fn ask(
    harness: &Harness,
    ctx: HookContext,
    guardrail: &GuardrailSpec,
    text: String,
) -> Result<Verdict, ToolError> {
    let verdict = match &guardrail.check {
        Check::Function(check) => harness.run(check.call((text, ctx))).await,
        _ => Err(ToolError::terminal("no worker of ours judges it")),
    };
    verdict.map_err(|error| blame(&format!("the guardrail `{}`", guardrail.name), &error))
}

/// Each string and number is matched by itself, so that JSON's quotes and escapes hide nothing.
fn matches(pattern: &Pattern, value: &Value, in_keys: bool) -> bool {
    match value {
        Value::String(text) => pattern.regex.is_match(text),
        Value::Number(number) => pattern.regex.is_match(&number.to_string()),
        Value::Array(items) => items.iter().any(|item| matches(pattern, item, in_keys)),
        Value::Object(entries) => entries
            .iter()
            .any(|(key, item)| (in_keys && pattern.regex.is_match(key)) || matches(pattern, item, in_keys)),
        Value::Bool(_) | Value::Null => false,
    }
}

fn replace(pattern: &Pattern, value: &Value, replacement: &str) -> Value {
    let mend = |text: &str| pattern.regex.split(text).collect::<Vec<_>>().join(replacement);
    match value {
        Value::String(text) => mend(text).into(),
        Value::Number(number) if matches(pattern, value, false) => mend(&number.to_string()).into(),
        Value::Array(items) => items.iter().map(|item| replace(pattern, item, replacement)).collect(),
        Value::Object(entries) => {
            let mut mended = Map::new();
            for (key, item) in entries {
                insert_apart(&mut mended, &mend(key), replace(pattern, item, replacement));
            }
            mended.into()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use conductor_ai::__runtime::tool_spec;
    use conductor_ai::{Guardrail, ToolDef};

    use super::*;
    use crate::protocol::cases::{list, section, text};

    #[test]
    fn a_pattern_passes_replaces_or_refuses() {
        for case in list(&section("verdicts")) {
            let new =
                if case["mustMatch"] == true { Guardrail::require_pattern } else { Guardrail::deny_pattern };
            let guardrail = case["replacement"]
                .as_str()
                .into_iter()
                .fold(new("g", text(case, "pattern")), Guardrail::replace_with);
            let tool = ToolDef::external("tool", "A tool.").with_output_guardrail(guardrail);
            for sample in list(&case["texts"]) {
                let becomes = match judge_by_pattern(&tool_spec(&tool).output_guardrails[0], &sample["text"])
                    .unwrap()
                {
                    Judgement::Passed => sample["text"].clone(),
                    Judgement::Replaced(text) => text,
                    Judgement::Refused(_) => Value::Null,
                };
                assert_eq!(becomes, sample["becomes"], "{case}");
            }
        }
    }
}
