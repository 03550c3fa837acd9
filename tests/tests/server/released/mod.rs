//! Runs of the workflows that the release deployed, in format 1. Today's worker finishes them, and
//! today's handles steer and read them. `tests/released/README.md` says where the files come from.

mod agents;

use std::path::Path;

use conductor_ai::testing::check_schemas;
use conductor_ai::{Agent, Condition, Message, Plan, Strategy, ToolCall, Turns};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Outcome, RunHandle, RunInput, RunQuery, RunResult, Wait, WaitKind};
use conductor_ai_tests::{
    Scene, assert_error, assert_mentions, done, eventually, get, in_time, model, post, value,
};
use futures_util::TryStreamExt;
use serde_json::{Value, json};

use crate::events::outline;
use crate::teams::TEXT;

fn released(file: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("released").join(file)
}

fn read(file: &str) -> Value {
    serde_json::from_slice(&std::fs::read(released(file)).unwrap()).unwrap()
}

fn stored_workflow(name: &str) -> Value {
    read(&format!("workflows/{name}.json"))
}

/// Leaves the server as the release's deploy of this workflow did.
async fn register(workflow: &Value) {
    let tasks = read("task-definitions.json");
    for task in workflow["metadata"]["conductor_ai"]["tasks"].as_array().unwrap() {
        let name = task.as_str().unwrap();
        if get(&format!("metadata/taskdefs/{name}")).await["name"] != name {
            post("metadata/taskdefs", &json!([tasks[name]])).await;
        }
    }
    post("metadata/workflow", workflow).await;
}

/// Starts a run of the release's workflow for `agent` for each input, and then serves them from
/// today's code for as long as `follow` lasts.
async fn after_upgrade<const N: usize>(
    agent: &Agent,
    inputs: [RunInput; N],
    follow: impl AsyncFnOnce(&Scene, [RunHandle; N]),
) {
    let scene = Scene::new([]);
    register(&stored_workflow(agent.name())).await;
    let mut handles = Vec::new();
    for input in inputs {
        let handle = scene.runtime.client().start_deployed(agent.name(), input).await.unwrap();
        let run = get(&format!("workflow/{}?includeTasks=false", handle.execution_id())).await;
        assert_eq!(run["workflowDefinition"]["metadata"]["conductor_ai"]["format"], 1);
        handles.push(handle);
    }
    let following = Box::pin(follow(&scene, handles.try_into().unwrap()));
    in_time(scene.runtime.serve([agent], following)).await.unwrap();
}

async fn finish(agent: &Agent, input: impl Into<RunInput>) -> RunResult {
    let mut result = None;
    after_upgrade(agent, [input.into()], async |_, [handle]| result = Some(handle.result().await.unwrap()))
        .await;
    result.unwrap()
}

async fn next_wait(handle: &RunHandle) -> Wait {
    handle.next_wait().await.unwrap().unwrap()
}

fn note(word: &str) -> Reply {
    Reply::call("old_note", json!({"word": word})).usage(10, 1)
}

/// Has each of these models note its own name, and then give the answer.
fn script_members(answers: &[(&str, &str)]) {
    for (name, answer) in answers {
        model().script(name, [note(name), Reply::text(*answer)]);
    }
}

fn words(result: &RunResult) -> Vec<String> {
    result.state().get("words").unwrap().unwrap()
}

fn last_prompt(model_name: &str) -> String {
    model().requests(model_name).pop().unwrap().prompt().to_owned()
}

#[test]
fn a_schema_snapshot_of_the_release_still_matches() {
    let tools = [agents::lone(), agents::steered(), agents::agent_tool()].map(|agent| agent.tools().to_vec());
    assert!(released("tool-schemas.json").exists());
    check_schemas(tools.concat(), released("tool-schemas.json")).unwrap();
}

#[tokio::test]
async fn a_lone_agent_with_history_state_and_both_kinds_of_turn() {
    model().script("old_lone", [note("one"), note(TEXT).and_call("absent", json!({})), Reply::text(TEXT)]);
    let input = RunInput::new("go")
        .state("words", ["seed"])
        .history([Message::user("Hi."), Message::assistant("Hello.")]);
    let result = finish(&agents::lone(), input).await;

    assert_eq!((result.text(), words(&result)), (TEXT, ["seed", "one", TEXT].map(String::from).to_vec()));
    assert_eq!((result.messages().len(), result.usage().total()), (9, 22));
    assert_eq!(result.tool_calls()[0].result, value(["seed", "one"].to_vec()));
    assert_error(&result.tool_calls()[2].result, "There is no tool `absent`");

    model().script("old_lone", [done()]);
    let (runtime, call) = (Scene::new([]).runtime, &result.tool_calls()[1].call);
    let fork = runtime.fork(&agents::lone(), result.execution_id(), &call.id).await.unwrap();
    let forked = in_time(fork.result()).await.unwrap();
    assert_eq!((forked.text(), words(&forked)), ("done", words(&result)));
    assert_eq!(forked.messages()[..8], result.messages()[..8]);
}

#[tokio::test]
async fn a_run_takes_a_retry_an_answer_a_signal_and_a_stop() {
    model().respond_with("old_steered", |_| Reply::call("old_ask", json!({"question": "Which?"})));
    after_upgrade(&agents::steered(), ["go".into(), "go".into()], async |scene, [handle, other]| {
        retry_after_a_failed_join(other).await;
        next_wait(&handle).await;
        handle.cancel("").await.unwrap();
        let query = RunQuery::agent("old_steered").domain(&scene.name).outcome(Outcome::Cancelled);
        let listed = scene.runtime.client().runs(query).try_next().await.unwrap().unwrap();
        let handle = scene.runtime.handle(listed.execution_id).retry().await.unwrap();

        let wait = next_wait(&handle).await;
        assert!(
            matches!(wait.kind(), WaitKind::Question { question, .. } if question == "Which?"),
            "{wait:?}"
        );
        handle.signal(TEXT).await.unwrap();
        wait.respond("This.").await.unwrap();
        let wait = next_wait(&handle).await;
        assert_eq!(
            model().requests("old_steered").last().unwrap().messages.last().unwrap().text(),
            Some(TEXT)
        );
        handle.stop().await.unwrap();
        wait.respond("That.").await.unwrap();

        let error = handle.result().await.unwrap_err();
        assert_eq!(error.outcome(), Some(&Outcome::Stopped));
        let results: Vec<_> =
            error.progress().unwrap().tool_calls().iter().map(|call| &call.result).collect();
        assert_eq!(results, [&value("This."), &value("That.")]);
    })
    .await;
}

async fn retry_after_a_failed_join(handle: RunHandle) {
    next_wait(&handle).await;
    // What the server stores when the join looks during a cancel, which no test can time.
    // A look that had begun undoes this update, so it is sent until the run has ended.
    let id = handle.execution_id();
    eventually(async || {
        let run = get(&format!("workflow/{id}")).await;
        let is_open_join = |task: &&Value| task["taskType"] == "JOIN" && task["status"] == "IN_PROGRESS";
        if run["status"] == "RUNNING"
            && let Some(join) = run["tasks"].as_array().unwrap().iter().find(is_open_join)
        {
            post("tasks", &json!({"workflowInstanceId": id, "taskId": join["taskId"], "status": "FAILED"}))
                .await;
        }
        run["status"] != "RUNNING"
    })
    .await;
    handle.result().await.unwrap_err();

    let handle = handle.retry().await.unwrap();
    let wait = next_wait(&handle).await;
    handle.stop().await.unwrap();
    wait.respond("This.").await.unwrap();
    let error = handle.result().await.unwrap_err();
    assert_eq!(error.outcome(), Some(&Outcome::Stopped));
    let results: Vec<_> = error.progress().unwrap().tool_calls().iter().map(|call| &call.result).collect();
    assert_eq!(results, [&value("This.")]);
}

#[tokio::test]
async fn all_six_hooks() {
    model().script("old_hooks", [note("one"), done()]);
    let result = finish(&agents::hooks(), "go").await;
    assert_eq!((result.text(), &*last_prompt("old_hooks")), ("replied ended", "go started asked"));
    assert_eq!(result.tool_calls()[0].result, value(json!([{"value": ["swapped"]}])));
}

#[tokio::test]
async fn guardrails_of_each_kind_and_a_review() {
    let rude = Reply::call("old_guarded", json!({"word": "rude"}));
    model().script("old_guardrails", [rude, Reply::text("maybe"), Reply::text("No!")]);
    model().script("old_judge", [Reply::text(r#"{"passed": false, "reason": "Unkind."}"#)]);
    after_upgrade(&agents::guardrails(), ["Pay 4111".into()], async |_, [handle]| {
        let wait = next_wait(&handle).await;
        assert!(
            matches!(wait.kind(), WaitKind::Review { reason, content, .. } if reason == "Unkind." && content == "No!"),
            "{wait:?}"
        );
        wait.respond("No, sorry.").await.unwrap();
        let result = handle.result().await.unwrap();
        assert_eq!((result.text(), &*last_prompt("old_guardrails")), ("No, sorry.", "Pay [card]"));
        assert_error(&result.tool_calls()[0].result, "The call was refused.");
    })
    .await;
}

#[tokio::test]
async fn an_approval_with_its_events_and_a_rejection() {
    model().respond_with("old_approval", |request| match request.tool_results().len() {
        0 => Reply::call("old_risky", json!({"word": "one"})),
        _ => done(),
    });
    let inputs = ["yes", "no", "Note it."].map(RunInput::from);
    after_upgrade(&agents::approval(), inputs, async |scene, [approved, rejected, inspected]| {
        next_wait(&inspected).await;
        crate::inspector::shows_and_answers_a_run_without_a_journal(inspected.execution_id()).await;
        let expected = [
            "old_approval thinks",
            "the wait for approval of `old_risky`",
            r#"old_approval calls old_risky {"word":"one"}"#,
            r#"old_approval gets {"value":["one"]}"#,
            "old_approval thinks",
            r#"ended Ok("done")"#,
        ];
        assert_eq!(outline(&approved, scene).await, expected);
        next_wait(&rejected).await.reject("No.").await.unwrap();
        let error = rejected.result().await.unwrap_err();
        assert_eq!((error.outcome(), error.reason()), (Some(&Outcome::Rejected), Some("No.")));
    })
    .await;
}

#[tokio::test]
async fn an_agent_as_a_tool() {
    register(&stored_workflow("old_child")).await;
    model().script("old_agent_tool", [Reply::call("old_child", json!({"request": TEXT})), done()]);
    script_members(&[("old_child", TEXT)]);
    let result = finish(&agents::agent_tool(), "go").await;
    assert_eq!(result.tool_calls().iter().map(|call| &call.result).collect::<Vec<_>>(), [&value(TEXT)]);
    assert_eq!((&*last_prompt("old_child"), result.usage().total()), (TEXT, 11));
}

#[tokio::test]
async fn a_hosted_mcp_server() {
    model().script("old_hosted_mcp", [Reply::call("note", json!({"text": TEXT})), done()]);
    assert_eq!(finish(&agents::hosted_mcp(), "go").await.tool_calls()[0].result, value(TEXT));
}

#[tokio::test]
async fn computed_instructions() {
    model().script("old_computed", [done()]);
    finish(&agents::computed_instructions(), TEXT).await;
    let sent = model().requests("old_computed").pop().unwrap();
    assert_eq!(sent.messages[0].text().unwrap(), format!("The task is {TEXT}\n\nBe brief."));
}

#[tokio::test]
async fn a_given_plan_and_a_planner_whose_plan_goes_to_the_fallback() {
    script_members(&[("old_plan_a", "No plan."), ("old_plan_b", TEXT)]);
    let plan = Plan::new().then(ToolCall::new("n", "old_note", json!({"word": "planned"})));
    after_upgrade(
        &agents::plan(),
        [RunInput::new("go").plan(plan), "go".into()],
        async |_, [given, asked]| {
            assert_eq!(given.result().await.unwrap().text(), r#"["planned"]"#);
            let result = asked.result().await.unwrap();
            assert_eq!((result.text(), words(&result).join(" ")), (TEXT, "old_plan_a old_plan_b".to_owned()));
        },
    )
    .await;
}

#[tokio::test]
async fn a_pipeline_whose_gate_lets_it_go_on() {
    script_members(&[("old_sequential_a", TEXT), ("old_sequential_b", "Last.")]);
    let result = finish(&agents::sequential(), "go").await;
    assert_eq!((result.text(), result.member_answer("old_sequential_a")), ("Last.", Some(TEXT)));
    assert_eq!((words(&result).len(), result.tool_calls().len(), result.usage().total()), (2, 2, 22));
}

#[tokio::test]
async fn a_parallel_team() {
    script_members(&[("old_parallel_a", TEXT), ("old_parallel_b", "Other.")]);
    let result = finish(&agents::parallel(), "go").await;
    assert_eq!(result.text(), format!("[old_parallel_a]: {TEXT}\n\n[old_parallel_b]: Other."));
    assert_eq!(result.member_answer("old_parallel_b"), Some("Other."));
}

#[tokio::test]
async fn a_handoff_with_its_events() {
    script_members(&[("old_handoff_b", "Mended.")]);
    model().script("old_handoff", ["old_handoff_b", "DONE", "Summary."].map(Reply::text));
    after_upgrade(&agents::handoff(), ["go".into()], async |scene, [handle]| {
        let expected = [
            "old_handoff thinks",
            "old_handoff_b thinks",
            r#"old_handoff_b calls old_note {"word":"old_handoff_b"}"#,
            r#"old_handoff_b gets {"value":["old_handoff_b"]}"#,
            "old_handoff_b thinks",
            "old_handoff thinks",
            "old_handoff thinks",
            r#"ended Ok("Summary.")"#,
        ];
        assert_eq!(outline(&handle, scene).await, expected);
    })
    .await;
}

#[tokio::test]
async fn a_router_function_is_given_the_true_transcript() {
    script_members(&[("old_router_b", "Mended.")]);
    model().script("old_router", [done()]);
    assert_eq!(words(&finish(&agents::router(), TEXT).await), ["old_router_b"]);
}

#[tokio::test]
async fn a_round_robin_whose_condition_is_given_the_true_answer() {
    script_members(&[("old_round_robin_a", "First."), ("old_round_robin_b", TEXT)]);
    let result = finish(&agents::round_robin(), "go").await;
    assert_eq!(result.text(), format!("go\n\n[old_round_robin_a]: First.\n\n[old_round_robin_b]: {TEXT}"));
}

#[tokio::test]
async fn a_manual_team() {
    script_members(&[("old_manual_b", "Picked.")]);
    after_upgrade(&agents::manual(), [TEXT.into()], async |_, [handle]| {
        let wait = next_wait(&handle).await;
        assert!(
            matches!(wait.kind(), WaitKind::Selection { transcript, .. } if transcript == TEXT),
            "{wait:?}"
        );
        assert_mentions(&handle.stop().await.unwrap_err(), "takes no `signal` or `stop`");
        wait.respond("old_manual_b").await.unwrap();
        assert_eq!(handle.result().await.unwrap().text(), format!("{TEXT}\n\n[old_manual_b]: Picked."));
    })
    .await;
}

#[tokio::test]
async fn a_swarm_with_a_transfer_and_a_rule() {
    model().script("old_swarm", [Reply::call("transfer_to_old_swarm_a", json!({"message": TEXT})), done()]);
    model().script("old_swarm_a", [note("escalate"), Reply::text("Not mine.")]);
    model().script("old_swarm_b", [Reply::text("Solved.")]);
    assert_eq!(finish(&agents::swarm(), "go").await.text(), "done");
    assert_eq!(
        last_prompt("old_swarm_b"),
        format!("go\n\n[old_swarm -> old_swarm_a]: {TEXT}\n\n[old_swarm_a]: Not mine.")
    );
}

#[tokio::test]
async fn a_team_whose_members_were_deployed_by_themselves() {
    for name in ["old_member", "old_foreign", "old_with_member"] {
        register(&stored_workflow(name)).await;
    }
    script_members(&[("old_member", TEXT)]);
    model().script("old_foreign", [done()]);
    let (scene, member) = (Scene::new([]), agents::deployed_member());
    let following = async {
        let handle = scene.runtime.client().start_deployed("old_with_member", TEXT).await.unwrap();
        let result = handle.result().await.unwrap();
        assert_eq!((result.text(), result.member_answer("old_member")), ("done", Some(TEXT)));
        assert_eq!(words(&result), ["old_member"]);
    };
    in_time(scene.runtime.serve([&member], following)).await.unwrap();
}

#[tokio::test]
async fn a_team_of_today_has_a_member_of_the_release() {
    register(&stored_workflow("old_veteran")).await;
    model().script("old_veteran", [note("one"), Reply::text("More."), note("two"), Reply::text(TEXT)]);
    let scene = Scene::new([]);
    let veteran = Agent::builder("old_veteran").external().build().unwrap();
    let says_text = Condition::from_fn(async |answer, _| Ok(answer == TEXT));
    let team = Agent::builder(&scene.name)
        .agents([veteran], Strategy::round_robin(Turns::up_to(5).until(says_text)));
    let (team, member) = (team.build().unwrap(), agents::veteran());
    scene.runtime.deploy(&team).await.unwrap();
    // Starting it by name keeps the version of the member that the deploy found.
    let handle = scene.runtime.client().start_deployed(&scene.name, RunInput::new(TEXT).state("n", u64::MAX));
    let handle = handle.await.unwrap();
    let following = async {
        let result = handle.result().await.unwrap();
        assert_eq!(result.text(), format!("{TEXT}\n\n[old_veteran]: More.\n\n[old_veteran]: {TEXT}"));
        assert_eq!(
            (words(&result).join(" "), result.state().get("n").unwrap()),
            ("one two".to_owned(), Some(u64::MAX))
        );
    };
    in_time(scene.runtime.serve([&team, &member], following)).await.unwrap();
    assert_eq!(last_prompt("old_veteran"), format!("{TEXT}\n\n[old_veteran]: More."));
}

#[tokio::test]
async fn a_team_of_the_release_has_a_member_of_today() {
    let (scene, member) = (Scene::new([]), agents::upgraded_member());
    assert_eq!(scene.runtime.deploy(&member).await.unwrap().version(), 1);
    register(&stored_workflow("old_with_upgraded")).await;
    model().script("old_upgraded", [note("one"), Reply::text(TEXT), note("two"), Reply::text(TEXT)]);
    let following = async {
        let handle = scene.runtime.client().start_deployed("old_with_upgraded", TEXT).await.unwrap();
        let result = handle.result().await.unwrap();
        assert_eq!(result.text(), format!("{TEXT}\n\n[old_upgraded]: {TEXT}\n\n[old_upgraded]: {TEXT}"));
        assert_eq!(words(&result), ["one", "two"]);
    };
    in_time(scene.runtime.serve([&member], following)).await.unwrap();
    assert_eq!(last_prompt("old_upgraded"), format!("{TEXT}\n\n[old_upgraded]: {TEXT}"));
}
