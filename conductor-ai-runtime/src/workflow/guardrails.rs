//! The guardrails on an agent's prompt and answer. Each is a judge, if it needs one, and a script
//! that acts on the verdict.

use conductor_ai::__runtime::{ANSWER_CHECK, Check, GuardrailSpec, Scope, Tuning};
use conductor_ai::OnFail;
use serde_json::{Value, json};

use super::chain::{Chain, Condition};
use super::expr::StepRef;
use super::js_regex::translate;
use super::model::{Conversation, ModelCall};
use super::script::script;
use super::task::{Kind, Task};
use crate::protocol::FIRST_FORMAT;
use crate::protocol::prompts::{JUDGE_HEADING, JUDGE_INSTRUCTIONS, JUDGE_MAX_TOKENS};
use crate::protocol::step::{Part, Step};

pub(super) fn add(chain: &mut Chain<'_>, scope: Scope) {
    let (step, guardrails): (fn(usize) -> Step<'static>, _) = match scope {
        Scope::AgentInput => (Step::InputGuardrail, &chain.agent.input_guardrails),
        _ => (Step::OutputGuardrail, &chain.agent.output_guardrails),
    };
    for (index, guardrail) in guardrails.iter().enumerate() {
        let name = chain.name(step(index));
        let verdict = add_judge(chain, &name, guardrail, scope);
        let script = script!("verdict", config(&step(index).to_string(), guardrail, scope));
        chain.admit(name.clone(), script, json!({"record": chain.record, "verdict": verdict}));
        if guardrail.otherwise(scope) == OnFail::AskHuman {
            add_review(chain, name.part(Part::Review), guardrail);
        }
    }
}

/// The `Config` of `scripts/steps/verdict.js`.
fn config(key: &str, guardrail: &GuardrailSpec, scope: Scope) -> Value {
    let judge = match &guardrail.check {
        Check::Pattern { pattern: Ok(pattern), must_match } => json!({"pattern": {
            "source": translate(&pattern.source),
            "mustMatch": must_match,
            "reason": guardrail.pattern_reason(),
            "replacement": guardrail.replacement,
        }}),
        Check::Model { .. } => json!("model"),
        _ => json!("worker"),
    };
    let otherwise = match guardrail.otherwise(scope) {
        OnFail::Retry => "retry",
        OnFail::AskHuman => "ask",
        _ => "raise",
    };
    json!({
        "key": key,
        "name": guardrail.name,
        "judge": judge,
        "fixes": guardrail.fixes() && !matches!(guardrail.check, Check::Model { .. }),
        "otherwise": otherwise,
        "maxRetries": guardrail.max_retries(),
        "keepsText": guardrail.name == ANSWER_CHECK,
    })
}

/// Adds the steps that judge, and gives what they say. A pattern needs none.
fn add_judge(
    chain: &mut Chain<'_>,
    name: &StepRef,
    guardrail: &GuardrailSpec,
    scope: Scope,
) -> Option<Value> {
    let mut case = chain.branch();
    let (judge, task) = (name.part(Part::Judge), chain.agent.guardrail_task(guardrail, scope));
    let verdict = match &guardrail.check {
        Check::Pattern { .. } => return None,
        Check::Function(_) => {
            let task = chain.for_worker(judge, Kind::Worker { task }, FIRST_FORMAT);
            json!(case.push(task.with(json!({"record": chain.record}))).output())
        }
        Check::External => {
            let content = show(&mut case, name, guardrail, "").returned("content");
            json!(case.push(Task::new(judge, Kind::Worker { task }, json!({"content": content}))).output())
        }
        Check::Model { model, policy } => {
            let text = show(&mut case, name, guardrail, JUDGE_HEADING).returned("content");
            let call = ModelCall {
                model,
                task,
                max_tokens: JUDGE_MAX_TOKENS,
                tuning: Tuning::default(),
                conversation: Conversation::Question {
                    instructions: format!("{JUDGE_INSTRUCTIONS}{policy}"),
                    text,
                },
                context: None,
            };
            call.steps(chain, judge).add_to(&mut case.tasks)
        }
    };
    chain.when(name.part(Part::Gate), Condition::IsOpen, case.tasks);
    Some(verdict)
}

/// Adds the wait for a person, who may pass, replace or refuse the content.
fn add_review(chain: &mut Chain<'_>, name: StepRef, guardrail: &GuardrailSpec) {
    let mut case = chain.branch();
    let shown = show(&mut case, &name, guardrail, "");
    let inputs = json!({
        "content": shown.returned("content"),
        "wait": shown.returned("wait"),
        "response_schema": {
            "type": "object",
            "required": ["approved"],
            "properties": {"approved": {"type": "boolean"}, "edited_output": {"type": "string"}, "reason": {"type": "string"}},
        },
    });
    let (human, on_deadline) =
        (case.push(chain.for_person(name.part(Part::Human), inputs)), chain.on_deadline());
    chain.when(name.part(Part::Gate), Condition::NeedsReview, case.tasks);
    let script = script!("review", json!({"guardrail": guardrail.name, "onDeadline": on_deadline}));
    let failure = on_deadline.map(|_| human.at("reasonForIncompletion"));
    chain.admit(name, script, json!({"record": chain.record, "answer": human.output(), "failure": failure}));
}

fn show(case: &mut Chain<'_>, name: &StepRef, guardrail: &GuardrailSpec, heading: &str) -> StepRef {
    let script = script!("content", json!({"guardrail": guardrail.name, "heading": heading}));
    case.script(name.part(Part::Content), script, json!({"record": case.record}))
}
