//! What `build()` refuses.

use std::time::Duration;

use conductor_ai::{Agent, AgentBuilder, Api, Guardrail, Http, Mcp, OnFail, ToolDef, Verdict, tool};
use serde_json::{Value, json};

/// Do nothing.
#[tool]
fn idle() {}

pub fn agent() -> AgentBuilder {
    Agent::builder("a").model("openai/m")
}

#[track_caller]
pub fn assert_refused(agent: AgentBuilder, problem: &str) {
    let error = agent.build().unwrap_err();
    assert!(
        matches!(error.problems(), [only] if only.contains(problem)),
        "expected only {problem:?}: {error}"
    );
}

#[test]
fn an_agents_settings_are_checked() {
    for (agent, problem) in [
        (Agent::builder("a"), "it has no model"),
        (agent().model("gpt-4o"), "must be written `provider/model`"),
        (agent().model("openai/"), "must be written `provider/model`"),
        (Agent::builder("my agent").model("openai/m"), "letters, digits"),
        (Agent::builder("a__b").model("openai/m"), "two of them in a row"),
        (Agent::builder("list").model("openai/m"), "clashes"),
        (agent().max_turns(0), "`max_turns` must be from 1"),
        (agent().base_url("localhost:1"), "`base_url`"),
        (agent().credentials(["sk-123"]), "by its name, such as"),
        (agent().on_tool_end(async |_, _| Ok(None)), "`on_tool_end` cannot fire on an agent without tools"),
    ] {
        assert_refused(agent, problem);
    }
}

#[test]
fn all_problems_come_at_once_and_a_pasted_secret_is_not_repeated() {
    let error = Agent::builder("").credentials(["sk-123"]).build().unwrap_err();
    assert_eq!(error.problems().len(), 3);
    assert!(!format!("{error:?}").contains("sk-123"));
}

#[test]
fn one_name_is_one_tool() {
    assert_eq!(agent().tool(idle::tool()).tool(idle::tool()).build().unwrap().tools().len(), 1);
    let other = ToolDef::from_blocking_fn("idle", "Do nothing.", |(): (), _| Ok(()));
    assert_refused(agent().tools([idle::tool(), other]), "two different tools are named `idle`");
    let hooked = agent().tool(idle::tool().with_name("a_after_agent")).on_agent_end(async |_, _| Ok(None));
    assert_refused(hooked, "two different things would be the task `a_after_agent`");
}

#[test]
fn a_tools_options_are_checked() {
    let untyped = ToolDef::from_blocking_fn("t", "Do.", |_: Value, _| Ok(()));
    for (tool, problem) in [
        (idle::tool().with_name("a b"), "letters, digits"),
        (idle::tool().with_name("HTTP"), "the server has a task of this name"),
        (idle::tool().with_description(" "), "the description is empty"),
        (idle::tool().with_timeout(Duration::ZERO), "the timeout is 0"),
        (idle::tool().with_retry_delay(Duration::from_millis(1500)), "whole seconds"),
        (ToolDef::external("t", "Do.").with_retry_count(1), "only our worker can enforce"),
        (ToolDef::mcp("t", Mcp::stdio(["server"]).prefix("git.")), "the prefix must be 1 to 32 letters"),
        (untyped, "add `.with_input_schema(..)`"),
    ] {
        assert_refused(agent().tool(tool), problem);
    }
}

#[test]
fn a_hand_written_schema_is_checked() {
    let with = |property: Value| json!({"type": "object", "properties": {"p": property}});
    for (schema, problem) in [
        (json!({"type": "string"}), "the schema's root must have"),
        (with(json!({"type": "text"})), "at `#/properties/p`: `text` is not a type"),
        (with(json!({"type": "string", "maxlength": 1})), "did you mean `maxLength`?"),
        (with(json!({"not": {"const": 1}})), "say it in the description and check it in the tool"),
        (with(json!({"type": "string", "pattern": "("})), "the pattern cannot be enforced"),
        (with(json!({"$ref": "https://schemas.example/s.json"})), "is not in this schema"),
        (with(json!({"type": "integer", "minimum": 2, "maximum": 1})), "swap them"),
        (json!({"type": "object", "properties": {"_agent_state": {}}}), "the server reserves"),
        (json!({"type": "object", "properties": {"a": {}}, "required": ["b"]}), "`required` names `b`"),
    ] {
        assert_refused(agent().tool(idle::tool().with_input_schema(schema)), problem);
    }
}

#[test]
fn a_guardrail_that_cannot_take_effect_is_refused() {
    let deny = || Guardrail::deny_pattern("g", "x");
    let function = || Guardrail::from_blocking_fn("g", |_, _| Ok(Verdict::Pass));
    let on_input = |guardrail| agent().tool(idle::tool().with_input_guardrail(guardrail));
    for (agent, problem) in [
        (agent().output_guardrail(Guardrail::deny_pattern("g", "(")), "the pattern is invalid"),
        (agent().input_guardrail(deny().on_fail(OnFail::Retry)), "cannot retry a prompt"),
        (agent().output_guardrail(deny().on_fail(OnFail::Fix)), "no replacement to fix with"),
        (
            agent().output_guardrail(deny().replace_with("y").on_fail(OnFail::Raise)),
            "`replace_with` has no effect",
        ),
        (
            agent().output_guardrail(deny().on_fail(OnFail::Raise).max_retries(1)),
            "`max_retries` has no effect",
        ),
        (agent().output_guardrail(function().message("m")), "only a pattern takes `message`"),
        (agent().output_guardrail(Guardrail::model("g", "gpt", "Be kind.")), "`provider/model`"),
        (agent().output_guardrail(deny()).output_guardrail(deny()), "two guardrails are named `g`"),
        (on_input(Guardrail::external("g")), "a tool takes only pattern and function guardrails"),
        (
            on_input(Guardrail::model("g", "openai/m", "Be kind.")),
            "a tool takes only pattern and function guardrails",
        ),
        (
            agent().tool(idle::tool().with_output_guardrail(deny().on_fail(OnFail::AskHuman))),
            "cannot review a tool's result",
        ),
    ] {
        assert_refused(agent, problem);
    }
}

#[test]
fn an_http_request_is_checked() {
    let get = || Http::get("https://api.example/items");
    for (request, problem) in [
        (Http::get("api.example"), "must start with `http://`"),
        (Http::get("https://api.example/{id}"), "`{id}` needs a required parameter"),
        (Http::get("https://api.example/?key=${KEY}"), "a secret goes in a header"),
        (Http::new("FETCH", "https://api.example"), "`FETCH` is not a method"),
        (get().header("Authorization", "Bearer ${KEY}"), "uses `KEY`; declare it"),
        (get().header("Authorization", "${workflow.secrets.KEY}"), "write a secret as `${NAME}`"),
        (get().header("X", "a\r\nY: b"), "printable ASCII"),
        (get().query(["q"]), "`.query` names `q`"),
    ] {
        assert_refused(agent().tool(ToolDef::http("t", "Get.", request)), problem);
    }
    assert!(!format!("{:?}", get().header("Authorization", "hunter2")).contains("hunter2"));
}

#[test]
fn debug_shows_no_url_or_argument() {
    let url = "https://user:hunter2@api.example/?key=hunter2";
    let tools = [
        ToolDef::http("a", "Get.", Http::get(url)),
        ToolDef::mcp("b", Mcp::url(url)),
        ToolDef::mcp("c", Mcp::stdio(["server", "hunter2"])),
    ];
    let shown = format!(
        "{:?} {:?}",
        agent().base_url(url).tools(tools).build().unwrap(),
        Api::new("\"hunter2\"").base_url(url)
    );
    assert!(!shown.contains("hunter2"), "{shown}");
}
