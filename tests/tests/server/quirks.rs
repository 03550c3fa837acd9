//! What our runs count on the server to do, though it promises none of it. Each test runs a
//! small workflow of its own, so a failure on a new version of the server names what has changed.

use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{Scene, TOKEN, done, eventually, get, post, server, web};
use serde_json::{Value, json};

const SECRET: &str = "${workflow.secrets.TOKEN}";
const GUARDED_SECRET: &str = "${workflow.${workflow.secrets.NOTHING}secrets.TOKEN}";

fn workflow(steps: &[Value], output: &Value) -> Value {
    json!({"name": "quirk", "version": 1, "schemaVersion": 2, "tasks": steps, "outputParameters": {"seen": output}})
}

/// Runs the steps, and gives the value of the expression `output`.
async fn run(input: Value, steps: &[Value], output: impl Into<Value>) -> Value {
    let start = json!({"name": "quirk", "input": input, "workflowDef": workflow(steps, &output.into())});
    let record = format!("workflow/{}", post("workflow", &start).await);
    eventually(async || get(&record).await["status"] != "RUNNING").await;
    let mut run = get(&record).await;
    assert_eq!(run["status"], "COMPLETED", "{}", run["reasonForIncompletion"]);
    run["output"]["seen"].take()
}

fn step(kind: &str, name: &str, inputs: Value) -> Value {
    let mut step = json!({"type": kind, "name": name, "taskReferenceName": name});
    step["inputParameters"] = inputs;
    step
}

/// A step whose `output.result` is its input `value`, as it sees it.
fn echo(name: &str, value: impl Into<Value>) -> Value {
    step("JSON_JQ_TRANSFORM", name, json!({"value": value.into(), "queryExpression": ".value"}))
}

fn twice(steps: &[Value]) -> Value {
    let mut repeated = step("DO_WHILE", "loop", json!({}));
    repeated["loopCondition"] = json!("$.loop.iteration < 2");
    repeated["loopOver"] = json!(steps);
    repeated
}

fn model_call(model: &str, mut inputs: Value) -> Value {
    inputs["llmProvider"] = json!("openai");
    inputs["model"] = json!(model);
    step("LLM_CHAT_COMPLETE", "llm", inputs)
}

#[tokio::test]
async fn secrets_are_filled_in_one_pass() {
    let steps = [echo("echo", "${workflow.input.text}")];
    assert_eq!(run(json!({"text": GUARDED_SECRET}), &steps, "${echo.output.result}").await, SECRET);
}

#[tokio::test]
async fn secrets_are_not_filled_into_keys() {
    let steps = [echo("echo", "${workflow.input.entry}")];
    assert_eq!(run(json!({"entry": {SECRET: 1}}), &steps, "${echo.output.result}").await, json!({SECRET: 1}));
}

#[tokio::test]
async fn a_sub_workflows_input_and_inline_definition_get_one_pass_for_secrets() {
    let mut child = workflow(&[echo("echo", 0)], &json!("${workflow.input.text}"));
    child["description"] = json!(GUARDED_SECRET);
    let mut member = step("SUB_WORKFLOW", "member", json!({"text": "${workflow.input.text}"}));
    member["subWorkflowParam"] = json!({"name": "quirk", "version": 1, "workflowDefinition": child});
    let output = run(json!({"text": GUARDED_SECRET}), &[member], "${member.output}").await;
    let child = get(&format!("workflow/{}", output["subWorkflowId"].as_str().unwrap())).await;
    assert_eq!([&output["seen"], &child["workflowDefinition"]["description"]], [SECRET; 2]);
}

#[tokio::test]
async fn a_secret_in_a_models_name_keeps_the_server_from_condensing() {
    let model = "gpt-3.5-turbo-whole";
    conductor_ai_tests::model().script(model, [done()]);
    let say = |role| json!({"role": role, "message": "x".repeat(10_000)});
    let messages: Vec<_> = ["user", "assistant"].into_iter().cycle().take(11).map(say).collect();
    let call = model_call(
        &format!("${{workflow.secrets.NOTHING}}{model}"),
        json!({"messages": "${workflow.input.messages}"}),
    );
    run(json!({"messages": messages}), &[call], 0).await;
    assert_eq!(conductor_ai_tests::model().requests(model)[0].messages.len(), 11);
}

#[tokio::test]
async fn an_update_in_the_name_of_an_ended_workflow_has_a_task_queued_afresh() {
    let start = async |steps: &[Value]| {
        post("workflow", &json!({"name": "quirk", "workflowDef": workflow(steps, &json!(0))})).await
    };
    let (waiting, ended) =
        (start(&[step("SIMPLE", "requeued", json!({}))]).await, start(&[echo("only", 1)]).await);
    let task = async || get(&format!("workflow/{waiting}")).await["tasks"][0].take();
    let queued = async || get("tasks/queue/size?taskType=requeued").await;
    assert_eq!(queued().await, 1);
    post(
        "tasks",
        &json!({"workflowInstanceId": ended, "taskId": task().await["taskId"], "status": "IN_PROGRESS"}),
    )
    .await;
    assert_eq!((queued().await, task().await["status"].take()), (json!(0), json!("SCHEDULED")));
    eventually(async || queued().await == 1).await;
}

#[tokio::test]
async fn the_http_task_encodes_its_url_once() {
    let (url, received) = endpoint(json!(1)).await;
    let request = json!({"http_request": {"uri": format!("{url}/a b?q=é 5%"), "method": "GET"}});
    run(json!({}), &[step("HTTP", "http", request)], 0).await;
    let request = &received.entries()[0];
    assert_eq!((&*request.path, &*request.query[0].1), ("/a%20b", "é 5%"));
}

#[tokio::test]
async fn a_previous_response_id_keeps_the_servers_own_history_out_of_a_model_call() {
    for (id, messages_in_second_call) in [(json!("${workflow.secrets.NOTHING}"), 1), (Value::Null, 3)] {
        let scene = Scene::new([done(), done()]);
        let inputs = json!({"messages": [{"role": "user", "message": "go"}], "previousResponseId": id});
        run(json!({}), &[twice(&[model_call(&scene.name, inputs)])], 0).await;
        let sent = scene.last_request();
        assert_eq!(
            (sent.messages.len(), sent.body.get("previous_response_id")),
            (messages_in_second_call, None)
        );
    }
}

#[tokio::test]
async fn the_model_task_parses_json_in_string_arguments_and_adds_the_tools_name() {
    let scene = Scene::new([Reply::call("tool", json!({"text": "[1] and see [2]"}))]);
    let steps = [model_call(&scene.name, json!({"messages": [{"role": "user", "message": "go"}]}))];
    let seen = run(json!({}), &steps, "${llm.output.toolCalls[0].inputParameters}").await;
    assert_eq!(seen, json!({"text": [1], "method": "tool"}));
}

/// Starts an agent that waits for a worker, with `entry` as the one tool in its metadata.
async fn start_waiting_agent(scene: &Scene, entry: Value) -> String {
    let mut waiting = step("SIMPLE", "quirk_unserved", json!({}));
    waiting["description"] = json!("a marker");
    let mut agent = workflow(&[waiting], &Value::Null);
    agent["name"] = json!(scene.name);
    agent["metadata"] = json!({"classifier": "agent", "agentDef": {"name": scene.name, "tools": [entry]}});
    post("metadata/workflow", &agent).await;
    let started =
        post("agent/start", &json!({"name": scene.name, "prompt": "go", "runId": scene.name})).await;
    serde_json::from_str::<Value>(&started).unwrap()["executionId"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn an_agent_tool_in_the_metadata_sends_any_tasks_to_the_runs_domain() {
    let scene = Scene::new([]);
    let entry = json!({"name": "any", "toolType": "agent_tool", "config": {"workerNames": ["further"]}});
    let id = start_waiting_agent(&scene, entry).await;
    assert_eq!(get(&format!("workflow/{id}")).await["taskToDomain"]["further"], scene.name);
}

#[tokio::test]
async fn a_value_that_has_been_put_in_is_not_expanded_again() {
    let (input, steps) = (
        json!({"text": "${workflow.input.word}", "word": "filled"}),
        [echo("echo", "${workflow.input.text}")],
    );
    assert_eq!(run(input, &steps, "${echo.output.result}").await, "${workflow.input.word}");
}

#[tokio::test]
async fn a_keyed_start_has_an_id_that_is_made_of_its_key_and_keeps_its_first_input() {
    let scene = Scene::new([]);
    start_waiting_agent(&scene, json!({"name": "any"})).await;
    let start = async |prompt: usize| {
        let request = json!({"name": scene.name, "prompt": prompt.to_string(), "idempotencyKey": "k"});
        let (url, mut started) = (format!("{}/agent/start", server().url()), Value::Null);
        // It refuses one that has waited too long for another's lock.
        eventually(async || {
            started = web::client().post(&url).json(&request).send().await.unwrap().json().await.unwrap();
            started["retryable"] != true
        })
        .await;
        let id = started["executionId"].as_str().unwrap().to_owned();
        (get(&format!("workflow/{id}")).await["input"]["prompt"].take(), id)
    };
    let seen = futures_util::future::join_all((0..8).map(start)).await;
    assert!(seen.iter().all(|one| *one == seen[0]) && start(9).await == seen[0], "{seen:?}");
    assert_eq!(seen[0].1.chars().nth(14), Some('3'), "a UUID of version 3 is a hash");
}

#[tokio::test]
async fn a_loop_without_a_condition_goes_on_while_its_list_is_longer_than_its_passes() {
    let mut repeated = step("DO_WHILE", "loop", json!({"_items": [0]}));
    (repeated["loopCondition"], repeated["items"]) = (json!(""), json!("${pass.output.result}"));
    repeated["loopOver"] = json!([echo("pass", [0, 0, 0])]);
    assert_eq!(run(json!({}), &[repeated], "${loop.output.iteration}").await, 3);
}

/// Starts a workflow of one `step`, with `correlationId` set to the step's name.
async fn start_step(step: &Value) -> String {
    let definition = workflow(std::slice::from_ref(step), &json!(0));
    post("workflow", &json!({"name": "quirk", "correlationId": step["name"], "workflowDef": definition}))
        .await
}

async fn polled(queue: &str) -> Value {
    let mut task = Value::Null;
    eventually(async || {
        task = get(&format!("tasks/poll/batch/{queue}")).await[0].clone();
        !task.is_null()
    })
    .await;
    task
}

#[tokio::test]
async fn a_task_that_was_never_polled_can_be_put_off_and_is_then_handed_out_with_its_output() {
    let id = start_step(&step("SIMPLE", "quirk_put_off", json!({}))).await;
    let task = get(&format!("workflow/{id}")).await["tasks"][0]["taskId"].take();
    let update = json!({"workflowInstanceId": id, "taskId": task, "status": "IN_PROGRESS", "callbackAfterSeconds": 3, "outputData": {"n": 1}});
    let began = std::time::Instant::now();
    post("tasks", &update).await;
    assert_eq!(polled("quirk_put_off").await["outputData"]["n"], 1);
    assert!(began.elapsed().as_secs() >= 2);
}

#[tokio::test]
async fn an_update_by_reference_gives_no_id_if_the_task_is_not_open() {
    let id = start_step(&step("SIMPLE", "quirk_by_reference", json!({}))).await;
    let task = get(&format!("workflow/{id}")).await["tasks"][0]["taskId"].take();
    assert_eq!(post(&format!("tasks/{id}/later/COMPLETED"), &json!({})).await, "");
    assert_eq!(post(&format!("tasks/{id}/quirk_by_reference/COMPLETED"), &json!({})).await, task);
}

#[tokio::test]
async fn a_definition_in_a_step_brings_its_secrets_and_a_correlation_id_finds_it() {
    let mut task = step("SIMPLE", "quirk_inline", json!({}));
    task["taskDefinition"] = json!({"name": "quirk_inline", "runtimeMetadata": ["TOKEN"]});
    let id = start_step(&task).await;
    assert_eq!(polled("quirk_inline").await["runtimeMetadata"]["TOKEN"], TOKEN);
    assert!(
        post("workflow/quirk/correlated?includeClosed=true", &json!(["quirk_inline"])).await.contains(&id)
    );
}

#[tokio::test]
async fn a_dynamic_task_is_a_wait_and_a_rerun_opens_an_execution_that_has_ended() {
    let mut wait = step("DYNAMIC", "quirk_wait", json!({"type": "HUMAN"}));
    wait["dynamicTaskNameParam"] = json!("type");
    let id = start_step(&wait).await;
    for _ in 0..2 {
        let task = crate::routes::shown_wait(&id).await["taskId"].take();
        post("tasks", &json!({"workflowInstanceId": id, "taskId": task, "status": "COMPLETED"})).await;
        conductor_ai_tests::until_shown(&id, "COMPLETED").await;
        post(&format!("workflow/{id}/rerun"), &json!({})).await;
    }
}
