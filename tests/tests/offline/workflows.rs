//! The generated workflows, as snapshots in which a change can be reviewed.

use std::path::Path;
use std::time::Duration;

use conductor_ai::{
    Agent, AgentBuilder, Condition, Gates, Guardrail, Handoffs, Http, Mcp, Model, OnFail, Planner, Router,
    Strategy, ToolDef, Turns, Verdict, tool,
};
use conductor_ai_runtime::{ErrorKind, Workflow};
use conductor_ai_tests::assert_mentions;
use serde_json::json;

/// Get the forecast for a city.
#[tool]
fn forecast(city: &str) -> String {
    format!("Sunny in {city}")
}

fn agent(name: &str) -> AgentBuilder {
    Agent::builder(name).model(Model::server("anthropic/claude-sonnet-4-6"))
}

/// Most members are external, so that a team's snapshot holds the team's own steps.
fn members() -> [Agent; 2] {
    ["billing", "repairs"]
        .map(|name| Agent::builder(name).description(format!("Handles {name}.")).external().build().unwrap())
}

fn with_inline_member() -> [Agent; 2] {
    let [billing, _] = members();
    [billing, agent("writer").instructions("Write a reply.").build().unwrap()]
}

/// With each bundled script replaced by the name of its file.
fn readable_json(workflow: &Workflow) -> String {
    let bundle =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../conductor-ai-runtime/src/workflow/scripts/bundle");
    bundle.read_dir().unwrap().map(Result::unwrap).fold(workflow.to_json(), |text, file| {
        let quoted = json!(std::fs::read_to_string(file.path()).unwrap().trim_end()).to_string();
        text.replace(
            &format!("{}(", &quoted[..quoted.len() - 1]),
            &format!("\"<{}>(", file.file_name().display()),
        )
    })
}

#[track_caller]
fn assert_snapshot(name: &str, agent: AgentBuilder) {
    let workflow = Workflow::of(&agent.build().unwrap()).unwrap();
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, readable_json(&workflow));
        insta::assert_snapshot!(format!("{name}-diagram"), workflow.to_mermaid());
    });
}

#[test]
fn an_agent_with_one_tool() {
    assert_snapshot(
        "one_tool",
        agent("weather").instructions("Be brief. ${HOME} is text.").tool(forecast::tool()),
    );
}

#[test]
fn an_agent_with_a_hosted_model() {
    let model = Model::hosted("anthropic/claude-sonnet-4-6").api_key("dummy").base_url("https://example.com");
    assert_snapshot("hosted", agent("weather").model(model).instructions("Be brief.").tool(forecast::tool()));
}

#[test]
fn an_agent_whose_model_on_the_server_has_a_fallback() {
    let model = Model::server("anthropic/claude-sonnet-4-6").fallback("openai/gpt-5");
    assert_snapshot("fallback", agent("weather").model(model));
}

#[test]
fn an_agent_with_every_hook() {
    let hooked = agent("hooked")
        .tool(forecast::tool())
        .instructions_from(async |prompt, _| Ok(prompt))
        .on_agent_start(async |_, _| Ok(None))
        .on_model_start(async |_, _| Ok(None))
        .on_model_end(async |_, _| Ok(None))
        .on_tool_start(async |_, _| Ok(None))
        .on_tool_end(async |_, _| Ok(None))
        .on_agent_end(async |_, _| Ok(None));
    assert_snapshot("hooks", hooked);
}

#[test]
fn an_agent_with_every_kind_of_guardrail() {
    let guarded = agent("guarded")
        .input_guardrail(Guardrail::deny_pattern("cards", "4111").replace_with("[card]"))
        .input_guardrail(Guardrail::external("scanner"))
        .output_guardrail(Guardrail::from_blocking_fn("sure", |_, _| Ok(Verdict::Pass)))
        .output_guardrail(
            Guardrail::model("kind", Model::server("openai/gpt-4o-mini"), "Be kind.")
                .on_fail(OnFail::AskHuman),
        );
    assert_snapshot("guardrails", guarded);
}

#[test]
fn an_agent_with_an_approval_and_tools_that_the_server_runs() {
    let [billing, _] = members();
    let status = Http::get("https://example.com/status").header("Authorization", "Bearer ${TOKEN}");
    let tools = [
        forecast::tool().with_approval_required(),
        ToolDef::http("status", "Get the status.", status).with_credentials(["TOKEN"]),
        ToolDef::mcp("notes", Mcp::url("https://example.com/mcp")),
        ToolDef::human("ask", "Ask a person."),
        ToolDef::agent(&billing),
    ];
    assert_snapshot("server_tools", agent("clerk").tools(tools).timeout(Duration::from_secs(3600)));
}

#[test]
fn a_sequential_team() {
    let gates = Gates::new().stop_after("billing", Condition::text("spam"));
    assert_snapshot(
        "sequential",
        Agent::builder("team").agents(with_inline_member(), Strategy::Sequential(gates)),
    );
}

#[test]
fn a_parallel_team() {
    assert_snapshot("parallel", Agent::builder("team").agents(members(), Strategy::Parallel));
}

#[test]
fn a_handoff_team() {
    assert_snapshot("handoff", agent("team").agents(members(), Strategy::Handoff));
}

#[test]
fn a_router_team() {
    let router = Router::from_fn(async |_, _| Ok(None));
    assert_snapshot("router", agent("team").agents(members(), Strategy::Router(router)));
}

#[test]
fn a_round_robin_team() {
    let turns = Turns::up_to(4).until(Condition::text("agreed"));
    assert_snapshot("round_robin", Agent::builder("team").agents(members(), Strategy::RoundRobin(turns)));
}

#[test]
fn a_random_team() {
    let turns = Turns::up_to(4).allow("billing", ["repairs"]);
    assert_snapshot("random", Agent::builder("team").agents(members(), Strategy::Random(turns)));
}

#[test]
fn a_manual_team() {
    assert_snapshot("manual", Agent::builder("team").agents(members(), Strategy::Manual(Turns::up_to(2))));
}

#[test]
fn a_swarm() {
    let rules = Handoffs::new().pass_to("billing", Condition::text("refund"));
    assert_snapshot("swarm", agent("team").agents(members(), Strategy::Swarm(Turns::up_to(6), rules)));
}

#[test]
fn a_team_that_runs_plans() {
    let strategy = Strategy::PlanExecute(Planner::new("billing").fallback("repairs"));
    assert_snapshot("plan", Agent::builder("team").agents(members(), strategy).tool(forecast::tool()));
}

#[test]
fn an_external_agent_has_no_workflow_to_print() {
    let error = Workflow::of(&members()[0]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_mentions(&error, "`billing` is external");
}
