//! Teams that plan, and then execute.

use conductor_ai::{
    Agent, AgentBuilder, CallOverride, Guardrail, Plan, Planner, Strategy, ToolCall, ToolError, tool,
};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{ErrorKind, Outcome, RunInput, WaitKind};
use conductor_ai_tests::{Scene, TOKEN, assert_mentions, done, in_time, stored};
use serde_json::{Value, json};

use crate::agent_tools::member;
use crate::guardrails::assert_refused;
use crate::teams::{TEXT, note, noting, prompts, saying, team};
use crate::tools::echo;

/// Look up an order.
#[tool]
async fn order(id: u64) -> Result<Value, ToolError> {
    if id == 0 {
        Err(ToolError::terminal("there is no such order"))
    } else {
        Ok(json!({"id": id, "a/b": [TEXT]}))
    }
}

fn planning(scene: &Scene, planner: &Agent, fallback: Option<&Agent>) -> AgentBuilder {
    let members: Vec<Agent> = [planner].into_iter().chain(fallback).cloned().collect();
    let roles =
        fallback.iter().fold(Planner::new(planner.name()), |roles, fallback| roles.fallback(fallback.name()));
    team(scene, &members, Strategy::plan_execute(roles)).tools([order::tool(), echo::tool(), note::tool()])
}

fn given(plan: Plan) -> RunInput {
    RunInput::new("go").plan(plan)
}

#[tokio::test]
async fn p23_plan_execute_runs_the_planners_steps_with_exact_values() {
    let scene = Scene::new([]);
    let plan = json!({"steps": [
        {"id": "o", "name": "order", "arguments": {"id": u64::MAX}},
        {"id": "n", "name": "note", "arguments": {"key": "k"}, "parallel": true},
        {"id": "again", "name": "order", "arguments": {"id": {"$ref": "o/id"}}},
        {"id": "e", "name": "echo", "arguments": {"text": {"$ref": "again/a~1b/0"}}},
    ]});
    let planner = noting(&scene, "the-planner", "k", &format!("Here it is:\n```json\n{plan}\n```"));
    let fallback = saying(&scene, "fallback", "unasked");
    let result = scene.try_run(planning(&scene, &planner, Some(&fallback)), TEXT).await.unwrap();

    assert_eq!((result.text(), prompts(&fallback).len()), (TEXT, 0));
    assert!(prompts(&planner)[0].starts_with(TEXT));
    assert_mentions(&prompts(&planner)[0], "Look up an order.");
    let calls: Vec<_> = result.tool_calls().iter().skip(1).map(|done| &done.call).collect();
    assert_eq!(calls.iter().map(|call| &call.id).collect::<Vec<_>>(), ["o", "n", "again", "e"]);
    assert_eq!(calls[2].arguments, json!({"id": u64::MAX}));
    assert_eq!(result.state().get::<Vec<Value>>("k").unwrap().unwrap().len(), 2);
    assert!(!stored(result.execution_id()).await.contains(TOKEN));
}

#[tokio::test]
async fn p23_a_static_plan_asks_no_model_and_its_calls_keep_hooks_and_approvals() {
    for approves in [true, false] {
        let scene = Scene::new([]);
        let (planner, fallback) =
            (saying(&scene, "planner", "unasked"), saying(&scene, "fallback", "unasked"));
        let agent = planning(&scene, &planner, Some(&fallback))
            .tool(echo::tool().with_name("shout").with_approval_required())
            .on_tool_start(async |call, _| {
                Ok((call.id == "b").then(|| CallOverride::Arguments(json!({"text": "hooked"}))))
            });
        let plan = Plan::new()
            .then(ToolCall::new("a", "echo", json!({"text": "one"})))
            .then(ToolCall::new("b", "echo", json!({"text": "two"})))
            .alongside(ToolCall::new("c", "shout", json!({"text": Plan::result("a")})));
        let handle = scene.runtime.start(&agent.build().unwrap(), given(plan)).await.unwrap();
        let wait = in_time(handle.next_wait()).await.unwrap().unwrap();
        assert!(
            matches!(wait.kind(), WaitKind::Approval { calls, .. } if calls[1].arguments["text"] == "one"),
            "{wait:?}"
        );
        let refusal = handle.signal("hurry").await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::NotRunning);
        if approves {
            wait.approve("").await.unwrap();
            assert_eq!(
                in_time(handle.result()).await.unwrap().json::<Value>().unwrap(),
                json!({"b": "hooked", "c": "one"})
            );
        } else {
            wait.reject("No.").await.unwrap();
            assert_eq!(in_time(handle.result()).await.unwrap_err().outcome(), Some(&Outcome::Rejected));
        }
        assert!(prompts(&planner).is_empty() && prompts(&fallback).is_empty());
    }
}

#[tokio::test]
async fn p23_a_failed_step_goes_to_the_fallback_and_a_refusal_does_not() {
    let scene = Scene::new([]);
    let (planner, fallback) = (saying(&scene, "planner", "unasked"), noting(&scene, "fallback", "k", TEXT));
    let strict = echo::tool()
        .with_name("strict")
        .with_input_guardrail(Guardrail::deny_pattern("tone", "bad").on_fail(conductor_ai::OnFail::Raise));
    let agent = || planning(&scene, &planner, Some(&fallback)).tool(strict.clone());
    let plan = Plan::new()
        .then(ToolCall::new("n", "note", json!({"key": "k"})))
        .then(ToolCall::new("o", "order", json!({"id": 0})))
        .then(ToolCall::new("unrun", "note", json!({"key": "k"})));
    let result = scene.try_run(agent(), given(plan)).await.unwrap();
    assert_eq!((result.text(), result.state().get::<Vec<Value>>("k").unwrap().unwrap().len()), (TEXT, 2));
    assert_mentions(
        &prompts(&fallback)[0],
        "go\n\nA plan for this did not work: step `o` failed: there is no such order",
    );
    assert_mentions(&prompts(&fallback)[0], r#"n (note): {"value":1}"#);

    let plan = Plan::new().then(ToolCall::new("s", "strict", json!({"text": "bad"})));
    assert_refused(&scene.try_run(agent(), given(plan)).await.unwrap_err(), "tone");
    assert_eq!(prompts(&fallback).len(), 2);
}

#[tokio::test]
async fn an_invalid_plan_runs_nothing_and_says_why() {
    let first = r#"{"id": "a", "name": "echo", "arguments": {"text": "x"}}"#;
    let second = |step: &str| format!(r#"{{"steps": [{first}, {step}]}}"#);
    for (answer, problem, calls) in [
        ("I cannot.".to_owned(), "it is not JSON", 0),
        (r#"{"steps": []}"#.to_owned(), "1 to 200 `steps`", 0),
        (second(first), "an `id` of its own", 0),
        (second("null"), "an `id` of its own", 0),
        (second(r#"{"id": "b", "name": "absent"}"#), "calls absent, and the tools are order, echo, note", 0),
        (second(r#"{"id": "b", "name": "echo", "arguments": 7}"#), "must be an object", 0),
        (
            second(
                r#"{"id": "b", "name": "echo", "arguments": {"text": [{"$ref": "a"}]}, "parallel": true}"#,
            ),
            "has not run by then",
            0,
        ),
        (
            second(r#"{"id": "b", "name": "echo", "arguments": {"text": {"$ref": "a/length"}}}"#),
            "no result has `a/length`",
            1,
        ),
    ] {
        let scene = Scene::new([]);
        let planner = member(&scene, "planner", [Reply::text(answer)]).build().unwrap();
        let error = scene.try_run(planning(&scene, &planner, None), "go").await.unwrap_err();
        assert_mentions(&error, problem);
        assert_eq!(
            (error.outcome(), error.progress().unwrap().tool_calls().len()),
            (Some(&Outcome::Failed), calls)
        );
    }
}

#[tokio::test]
async fn a_planning_team_can_be_a_member_and_what_cannot_take_effect_is_refused() {
    let scene = Scene::new([done()]);
    let planner =
        saying(&scene, "planner", r#"{"steps": [{"id": "n", "name": "note", "arguments": {"key": "k"}}]}"#);
    let roles = |name: &str| Strategy::plan_execute(Planner::new(name));
    let inner =
        Agent::builder(format!("{}-inner", scene.name)).agents([planner.clone()], roles(planner.name()));
    let members = [noting(&scene, "a", "k", "First."), inner.clone().tool(note::tool()).build().unwrap()];
    let result = scene.run(team(&scene, &members, Strategy::sequential())).await;
    assert_eq!((result.text(), result.state().get::<Vec<Value>>("k").unwrap().unwrap().len()), ("2", 2));

    assert_mentions(&scene.try_run(scene.agent(), given(Plan::new())).await.unwrap_err(), "runs no plans");
    for (agent, problem) in [
        (inner, "a plan calls the team's tools"),
        (team(&scene, &members, roles("stranger")), "names `stranger`"),
        (team(&scene, &members, roles(members[0].name())).tool(echo::tool()), "would never run"),
        (planning(&scene, &planner, None).model("openai/m"), "no use for a model"),
    ] {
        assert_mentions(&agent.build().unwrap_err(), problem);
    }
}
