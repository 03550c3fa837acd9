//! Compaction for the server's model. An execution ends when one is due, and the next leg begins with it.

use conductor_ai::__runtime::{Position, Tuning};
use conductor_ai::Model;
use serde_json::json;

use super::conversation::hooked;
use crate::protocol::compaction::INSTRUCTIONS;
use crate::protocol::limits::MAX_HOOK_BYTES;
use crate::protocol::step::{Part, Step};
use crate::workflow::chain::Chain;
use crate::workflow::expr::Expr;
use crate::workflow::model::{Conversation, ModelCall};
use crate::workflow::script::script;

/// Adds its steps to the start of a leg, if the agent needs them. Gives the log to go on with.
pub(super) fn add(leg: &mut Chain<'_>, model: &Model) -> Expr {
    let (agent, log) = (leg.agent, Expr::carried("log"));
    let Some(tokens) = agent.compacts_above().filter(|_| !agent.has_hosted_model()) else { return log };
    let max_hook_bytes = agent.has_task_at(Position::BeforeModel).then_some(MAX_HOOK_BYTES);
    let script = script!(
        "weigh",
        json!({"tokens": tokens, "instructions": INSTRUCTIONS, "maxHookBytes": max_hook_bytes})
    );
    let weighed = leg.script(leg.name(Step::Weigh), script, json!({"context": leg.context, "log": log}));

    let mut case = leg.branch();
    let own = ["messages", "variables", "padding"].map(|key| weighed.returned(key));
    // A hook that keeps something from the provider must see this request too.
    let [messages, variables, padding] =
        hooked(&mut case, [Step::SummaryHook, Step::SummaryRequest], &weighed.returned("log"), own);
    let conversation = Conversation::Rendered { messages, variables, padding, tools: Vec::new() };
    let call =
        ModelCall { tuning: Tuning::default(), ..ModelCall::of(agent, model, conversation, &leg.context) };
    let said = call.steps(leg, leg.name(Step::SummaryModel)).add_to(&mut case.tasks);
    let summary = case.seal(leg.name(Step::Summary), script!("summarised"), json!({"said": said}));
    leg.when_equal(weighed.part(Part::Gate), &weighed.returned("summarises"), &true, case.tasks);

    let inputs =
        json!({"context": leg.context, "log": log, "from": weighed.returned("from"), "summary": summary});
    let compacted =
        leg.script(leg.name(Step::Compact), script!("compact", json!({"tokens": tokens})), inputs);
    leg.context = compacted.returned("context");
    compacted.returned("log")
}
