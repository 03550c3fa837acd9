//! The agents whose definitions are in `tests/released`, as the program of that release built them.

use conductor_ai::{
    Agent, AgentBuilder, CallOverride, Condition, Gates, Guardrail, Handoffs, Mcp, OnFail, Planner, Router,
    Secret, Strategy, ToolContext, ToolDef, ToolError, ToolResult, Turns, Verdict, tool,
};
use conductor_ai_tests::TOKEN;

/// Add a word to the list in the state, and return the list.
#[tool]
pub async fn old_note(
    word: &str,
    #[credential("TOKEN")] token: Secret,
    ctx: &ToolContext,
) -> Result<Vec<String>, ToolError> {
    assert_eq!(token.expose(), TOKEN);
    let mut words: Vec<String> = ctx.state().get("words")?.unwrap_or_default();
    words.push(word.to_owned());
    ctx.state().set("words", &words)?;
    Ok(words)
}

/// Its model's script has its name.
fn agent(name: &str) -> AgentBuilder {
    Agent::builder(name).model(format!("openai/{name}"))
}

fn noting(name: &str) -> AgentBuilder {
    agent(name).tool(old_note::tool())
}

/// Its members are `{name}_a` and `{name}_b`.
fn team(builder: fn(&str) -> AgentBuilder, name: &str, strategy: Strategy) -> Agent {
    let members = ["a", "b"].map(|role| noting(&format!("{name}_{role}")).build().unwrap());
    builder(name).agents(members, strategy).build().unwrap()
}

fn without_model(name: &str) -> AgentBuilder {
    Agent::builder(name)
}

pub fn lone() -> Agent {
    noting("old_lone").instructions("Be brief.").build().unwrap()
}

pub fn steered() -> Agent {
    noting("old_steered").tool(ToolDef::human("old_ask", "Ask a person.")).build().unwrap()
}

pub fn hooks() -> Agent {
    noting("old_hooks")
        .on_agent_start(async |prompt, _| Ok(Some(prompt + " started")))
        .on_model_start(async |mut messages, _| {
            messages[0].text_mut().unwrap().push_str(" asked");
            Ok(Some(messages))
        })
        .on_model_end(async |mut reply, _| {
            reply.text = reply.text.replace("done", "replied");
            Ok(Some(reply))
        })
        .on_tool_start(async |_, _| Ok(Some(CallOverride::Arguments(serde_json::json!({"word": "swapped"})))))
        .on_tool_end(async |call, _| Ok(Some(ToolResult::Value(serde_json::json!([call.result])))))
        .on_agent_end(async |answer, _| Ok(Some(answer + " ended")))
        .build()
        .unwrap()
}

pub fn guardrails() -> Agent {
    let sure = |text: String, _| Ok(if text == "maybe" { Verdict::fail("Be sure.") } else { Verdict::Pass });
    agent("old_guardrails")
        .tool(
            old_note::tool()
                .with_name("old_guarded")
                .with_input_guardrail(Guardrail::deny_pattern("rude", "rude")),
        )
        .input_guardrail(Guardrail::deny_pattern("cards", "4111").replace_with("[card]"))
        .output_guardrail(Guardrail::from_blocking_fn("sure", sure))
        .output_guardrail(Guardrail::model("judge", "openai/old_judge", "Be kind.").on_fail(OnFail::AskHuman))
        .build()
        .unwrap()
}

pub fn approval() -> Agent {
    agent("old_approval")
        .tool(old_note::tool().with_name("old_risky").with_approval_required())
        .build()
        .unwrap()
}

pub fn agent_tool() -> Agent {
    agent("old_agent_tool").tool(ToolDef::agent(&noting("old_child").build().unwrap())).build().unwrap()
}

pub fn hosted_mcp() -> Agent {
    let notebook = ToolDef::mcp("old_notebook", Mcp::stdio([env!("CARGO_BIN_EXE_notebook")]));
    agent("old_hosted_mcp").tool(notebook).build().unwrap()
}

pub fn computed_instructions() -> Agent {
    agent("old_computed")
        .instructions("Be brief.")
        .instructions_from(async |prompt, _| Ok(format!("The task is {prompt}")))
        .build()
        .unwrap()
}

pub fn plan() -> Agent {
    let strategy = Strategy::plan_execute(Planner::new("old_plan_a").fallback("old_plan_b"));
    team(|name| Agent::builder(name).tool(old_note::tool()), "old_plan", strategy)
}

pub fn sequential() -> Agent {
    let gates = Gates::new().stop_after("old_sequential_a", Condition::text("enough"));
    team(without_model, "old_sequential", Strategy::sequential_with(gates))
}

pub fn parallel() -> Agent {
    team(without_model, "old_parallel", Strategy::parallel())
}

pub fn handoff() -> Agent {
    team(agent, "old_handoff", Strategy::handoff())
}

pub fn router() -> Agent {
    let route = Router::from_fn(async |transcript, _| {
        Ok(transcript.ends_with(crate::teams::TEXT).then(|| "old_router_b".to_owned()))
    });
    team(agent, "old_router", Strategy::router(route))
}

pub fn round_robin() -> Agent {
    let says_text = Condition::from_fn(async |answer, _| Ok(answer == crate::teams::TEXT));
    team(without_model, "old_round_robin", Strategy::round_robin(Turns::up_to(9).until(says_text)))
}

pub fn manual() -> Agent {
    team(without_model, "old_manual", Strategy::manual(Turns::up_to(1)))
}

pub fn swarm() -> Agent {
    let rules = Handoffs::new().pass_to("old_swarm_b", Condition::tool_result("old_note", "escalate"));
    team(agent, "old_swarm", Strategy::swarm_with(Turns::up_to(5), rules))
}

/// The pipeline `old_with_member` has it as an external member, and then `old_foreign`, which is
/// the server's own workflow.
pub fn deployed_member() -> Agent {
    noting("old_member").build().unwrap()
}

/// A member that only a team of a later release calls.
pub fn veteran() -> Agent {
    noting("old_veteran").build().unwrap()
}

/// A member that is deployed again by a later release, under the round robin `old_with_upgraded`.
pub fn upgraded_member() -> Agent {
    // The team routes only the tasks that its member had when the team was deployed.
    noting("old_upgraded").model(conductor_ai::Model::server("openai/old_upgraded")).build().unwrap()
}
