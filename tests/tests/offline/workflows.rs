//! What a deploy would register.

use conductor_ai::{Agent, AgentBuilder, Model, Strategy, tool};
use conductor_ai_runtime::{ErrorKind, Workflow};
use conductor_ai_tests::assert_mentions;
use serde_json::Value;

/// Get the forecast for a city.
#[tool]
fn forecast(city: &str) -> String {
    format!("Sunny in {city}")
}

fn agent(name: &str) -> AgentBuilder {
    Agent::builder(name).model(Model::hosted("anthropic/claude-sonnet-4-6").api_key("dummy-key"))
}

fn workflow(agent: AgentBuilder) -> Workflow {
    Workflow::of(&agent.build().unwrap()).unwrap()
}

fn team() -> AgentBuilder {
    let writer = agent("writer").instructions("${HOME} is text.").tool(forecast::tool());
    let members = [writer.on_tool_end(async |_, _| Ok(None)), agent("editor")];
    Agent::builder("desk").agents(members.map(|member| member.build().unwrap()), Strategy::sequential())
}

#[test]
fn a_team_has_the_steps_of_a_plain_agent_and_neither_a_script_nor_a_key() {
    let [plain, team] = [agent("desk"), team()].map(|agent| workflow(agent).to_json());
    let steps = |text: &str| serde_json::from_str::<Value>(text).unwrap()["tasks"].take();
    assert_eq!(steps(&plain), steps(&team));
    assert!(!["graaljs", "INLINE", "dummy-key", "${HOME}"].iter().any(|part| team.contains(part)), "{team}");
}

#[test]
fn a_diagram_has_each_member_and_tool() {
    let diagram = workflow(team()).to_mermaid();
    for name in ["flowchart", "desk", "writer", "editor", "forecast"] {
        assert_mentions(&diagram, name);
    }
}

#[test]
fn an_external_agent_has_no_workflow_to_print() {
    let error = Workflow::of(&Agent::builder("billing").external().build().unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_mentions(&error, "`billing` is external");
}
