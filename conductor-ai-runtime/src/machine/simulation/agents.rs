//! The agents that the simulation runs. Only their programs are used, so their code is never called.

use std::time::Duration;

use conductor_ai::__runtime::agent_spec;
use conductor_ai::{
    Agent, AgentBuilder, Budget, Compaction, Condition, Gates, Guardrail, Handoffs, Inbox, OnDeadline,
    OnFail, Planner, Router, Strategy, ToolDef, Turns, Verdict,
};
use serde_json::Value;

use crate::machine::Program;

/// Always needs approval.
pub const PAY: &str = "pay";
/// Has guardrails on its arguments and on its result.
pub const GUARDED: &str = "guarded";
pub const SEQUENTIAL: &str = "write";

fn tool(name: &str) -> ToolDef {
    ToolDef::from_blocking_fn(name, "A tool.", |_: Value, _| Ok(()))
        .with_input_schema(serde_json::json!({"type": "object", "properties": {}}))
}

fn guardrail(name: &str, action: OnFail) -> Guardrail {
    Guardrail::from_blocking_fn(name, |_, _| Ok(Verdict::Pass)).on_fail(action)
}

fn tools() -> Vec<ToolDef> {
    vec![
        tool("read"),
        tool(SEQUENTIAL).with_sequential(),
        tool(PAY).with_approval_required(),
        tool(GUARDED)
            .with_input_guardrail(guardrail("in", OnFail::Retry))
            .with_output_guardrail(guardrail("out", OnFail::Retry)),
        ToolDef::human("ask", "Ask."),
        ToolDef::wait_for_message("listen", "Listen.", Inbox::batch(2)),
    ]
}

fn speaker(name: &str) -> AgentBuilder {
    Agent::builder(name).model("openai/model").max_turns(6)
}

fn member(name: &str) -> Agent {
    speaker(name).tools(tools()).build().unwrap()
}

fn hooked(name: &str) -> AgentBuilder {
    let hooked = speaker(name).tools(tools()).instructions_from(async |_, _| Ok(String::new()));
    hooked
        .on_agent_start(async |_, _| Ok(None))
        .on_model_end(async |_, _| Ok(None))
        .on_tool_start(async |_, _| Ok(None))
        .on_tool_end(async |_, _| Ok(None))
        .on_agent_end(async |_, _| Ok(None))
        .input_guardrail(guardrail("prompt", OnFail::AskHuman))
        .output_guardrail(guardrail("answer", OnFail::Retry))
        .output_guardrail(Guardrail::model("judge", "openai/model", "Be kind."))
}

fn flow(name: &str, used: &[Agent; 2]) -> AgentBuilder {
    Agent::builder(name).uses(used).tools(tools()).flow(async |_, _: String| Ok(()))
}

pub fn programs() -> Vec<Program> {
    let (pair, done) = (|| [member("a"), hooked("b").build().unwrap()], || Condition::text("done"));
    let team = |strategy| Agent::builder("team").agents(pair(), strategy);
    let minute = Duration::from_secs(60);
    let inner =
        Agent::builder("inner").agents([member("c"), member("d")], Strategy::parallel()).build().unwrap();
    let all = vec![
        speaker("lone").tools(tools()),
        hooked("hooked").wait_deadline(minute, OnDeadline::Deny),
        speaker("hurried").tools(tools()).timeout(minute).wait_deadline(minute / 4, OnDeadline::End),
        speaker("frugal").tools(tools()).budget(Budget::new().total_tokens(400).tool_calls(5)).until(done()),
        speaker("long").tools(tools()).max_turns(20).compaction(Compaction::above_tokens(1000)),
        speaker("caller")
            .tools(tools())
            .tool(ToolDef::agent(&hooked("helper").timeout(minute).build().unwrap())),
        team(Strategy::sequential_with(Gates::new().stop_after("a", done()))),
        team(Strategy::parallel()).output_guardrail(guardrail("answer", OnFail::AskHuman)),
        team(Strategy::handoff()).model("openai/model").max_turns(4),
        team(Strategy::router(Router::from_fn(async |_, _| Ok(None)))).model("openai/model").max_turns(4),
        team(Strategy::round_robin(Turns::up_to(3).until(done()))),
        team(Strategy::random(Turns::up_to(3))),
        team(Strategy::manual(Turns::up_to(2))),
        team(Strategy::swarm_with(Turns::up_to(4), Handoffs::new().pass_to("b", done())))
            .model("openai/model")
            .max_turns(6),
        team(Strategy::plan_execute(Planner::new("a").fallback("b"))).tools(tools()),
        Agent::builder("outer").agents([member("a"), inner], Strategy::sequential()),
        flow("flow", &pair()),
        flow("hooked_flow", &[member("a"), flow("inner", &pair()).timeout(minute).build().unwrap()])
            .on_tool_start(async |_, _| Ok(None))
            .output_guardrail(guardrail("answer", OnFail::AskHuman))
            .wait_deadline(minute, OnDeadline::Deny)
            .budget(Budget::new().tool_calls(9)),
        speaker("flows_caller").tool(ToolDef::agent(&flow("flow", &pair()).build().unwrap())),
        Agent::builder("flows_team")
            .agents([flow("flow", &pair()).build().unwrap(), member("c")], Strategy::parallel()),
    ];
    all.into_iter().map(|agent| Program::of(agent_spec(&agent.build().unwrap()))).collect()
}
