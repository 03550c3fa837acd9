//! What our workflows count on the server to do, though it promises none of it. Each test runs a
//! small workflow of its own, so a failure on a new version of the server names what has changed.

use conductor_ai::Message;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{Scene, TOKEN, done, eventually, get, post};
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

fn script(name: &str, code: &str, mut inputs: Value) -> Value {
    inputs["evaluatorType"] = json!("graaljs");
    inputs["expression"] = json!(code);
    step("INLINE", name, inputs)
}

/// A script whose `output.result` is its input `value`, as it sees it.
fn echo(name: &str, value: impl Into<Value>) -> Value {
    script(name, "$.value", json!({"value": value.into()}))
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
async fn a_switch_sees_text_before_secrets_are_filled_in() {
    let mut switch = step("SWITCH", "switch", json!({"text": "${workflow.input.text}"}));
    switch["evaluatorType"] = json!("graaljs");
    switch["expression"] = json!("$.text");
    switch["decisionCases"] = json!({"never": []});
    let steps = [switch, echo("script", "${workflow.input.text}")];
    let seen =
        run(json!({"text": SECRET}), &steps, ["${switch.output.selectedCase}", "${script.output.result}"]);
    assert_eq!(seen.await, json!([SECRET, TOKEN]));
}

#[tokio::test]
async fn secrets_are_filled_in_one_pass() {
    let steps = [echo("script", "${workflow.input.text}")];
    assert_eq!(run(json!({"text": GUARDED_SECRET}), &steps, "${script.output.result}").await, SECRET);
}

#[tokio::test]
async fn secrets_are_not_filled_into_keys() {
    let steps = [echo("script", "${workflow.input.entry}")];
    assert_eq!(
        run(json!({"entry": {SECRET: 1}}), &steps, "${script.output.result}").await,
        json!({SECRET: 1})
    );
}

#[tokio::test]
async fn a_sub_workflows_input_and_inline_definition_get_one_pass_for_secrets() {
    let mut child = workflow(&[echo("script", 0)], &json!("${workflow.input.text}"));
    child["description"] = json!(GUARDED_SECRET);
    let mut member = step("SUB_WORKFLOW", "member", json!({"text": "${workflow.input.text}"}));
    member["subWorkflowParam"] = json!({"name": "quirk", "version": 1, "workflowDefinition": child});
    let output = run(json!({"text": GUARDED_SECRET}), &[member], "${member.output}").await;
    let child = get(&format!("workflow/{}", output["subWorkflowId"].as_str().unwrap())).await;
    assert_eq!([&output["seen"], &child["workflowDefinition"]["description"]], [SECRET; 2]);
}

#[tokio::test]
async fn a_reference_can_be_nested_in_another() {
    let steps = [echo("name", "value"), echo("value", 7)];
    assert_eq!(run(json!({}), &steps, "${${name.output.result}.output.result}").await, 7);
}

#[tokio::test]
async fn a_variable_of_the_servers_environment_goes_before_a_step_of_its_name() {
    for (name, seen) in [("OPENAI_API_KEY", "dummy"), ("ABSENT", "null")] {
        let steps = [step("SET_VARIABLE", name, json!({"seen": format!("is ${{{name}}}")}))];
        assert_eq!(run(json!({}), &steps, "${workflow.variables.seen}").await, format!("is {seen}"));
    }
}

#[tokio::test]
async fn in_a_loop_a_later_step_is_null_at_first_and_then_that_of_the_turn_before() {
    let turn = [echo("early", "[${late.output.result}]"), echo("late", "${early.output.result}")];
    assert_eq!(run(json!({}), &[twice(&turn)], "${late.output.result}").await, "[[null]]");
}

#[tokio::test]
async fn one_path_joins_a_list_in_a_steps_input_to_one_in_its_output() {
    let steps = [script("both", "({ list: [2, 3] })", json!({"result": {"list": [1]}}))];
    assert_eq!(run(json!({}), &steps, "${both.['input','output'].result.list[*]}").await, json!([1, 2, 3]));
}

#[tokio::test]
async fn one_path_joins_the_lists_of_an_opening_step_and_of_a_loops_passes_in_their_order() {
    let open = script("open", "({ first: { result: { list: [0] } } })", json!({}));
    let pass =
        script("pass", "({ list: [$.before.length] })", json!({"before": "${${workflow.input.path}}"}));
    let path = "['open','loop'].['input','output'].['result','1','2','3'].['first','pass'].result.list[*]";
    let seen = run(json!({"path": path}), &[open, twice(&[pass])], "${${workflow.input.path}}").await;
    assert_eq!(seen, json!([0, 1, 2]));
}

#[tokio::test]
async fn several_keys_at_the_end_of_a_path_give_one_object_for_each_step() {
    let steps = [script("a", "({ kept: 1, other: 2 })", json!({})), script("b", "({ other: 3 })", json!({}))];
    let seen = run(json!({}), &steps, "${['b','a'].output.result.['kept','absent']}").await;
    assert_eq!(seen, json!([{}, {"kept": 1}]));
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
async fn one_path_selects_several_steps_and_skips_the_names_that_none_has() {
    let seen = run(json!({}), &[echo("one", 1)], "${['-','--','one'].['referenceTaskName','output']}").await;
    assert_eq!(seen, json!([{"referenceTaskName": "one", "output": {"result": 1}}]));
}

#[tokio::test]
async fn a_script_can_be_read_from_the_input_of_another_step() {
    let steps = [echo("store", "6 * 7"), script("borrower", "${store.input.value}", json!({}))];
    assert_eq!(run(json!({}), &steps, "${borrower.output.result}").await, 42);
}

#[tokio::test]
async fn a_script_reads_and_returns_an_integer_of_64_bits_exactly() {
    let steps = [script("exact", "BigInt(String($.n)) - 1n", json!({"n": "${workflow.input.n}"}))];
    assert_eq!(run(json!({"n": i64::MAX}), &steps, "${exact.output.result}").await, i64::MAX - 1);
}

#[tokio::test]
async fn a_dynamic_fork_expands_the_inputs_of_its_tasks_once_more() {
    let tasks = [echo("forked", json!(["${workflow.input.word}", "$${workflow.input.word}"]))];
    let mut fork =
        step("FORK_JOIN_DYNAMIC", "fork", json!({"tasks": "${workflow.input.tasks}", "inputs": {}}));
    fork["dynamicForkTasksParam"] = json!("tasks");
    fork["dynamicForkTasksInputParamName"] = json!("inputs");
    let steps = [fork, step("JOIN", "join", json!({}))];
    let seen = run(json!({"tasks": tasks, "word": "filled"}), &steps, "${join.output.forked.result}").await;
    assert_eq!(seen, json!(["filled", "${workflow.input.word}"]));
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
async fn prompt_variables_are_filled_in_after_condensing_and_blank_instructions_count_but_are_not_sent() {
    // This model has a window of about 57,000 characters.
    let model = "gpt-3.5-turbo-quirk";
    conductor_ai_tests::model().script(model, [done()]);
    let say = |role, text: &str| json!({"role": role, "message": text});
    let mut messages = vec![say("user", "first"), say("assistant", "hm"), say("user", "${prompt}")];
    messages.extend(vec![say("user", "more"); 5]);
    let prompt = "p".repeat(500);
    let inputs = json!({
        "messages": "${workflow.input.messages}",
        "promptVariables": {"prompt": prompt},
        "instructions": " ".repeat(60_000),
        "maxTokens": 1,
    });
    run(json!({"messages": messages}), &[model_call(model, inputs)], 0).await;

    let sent = conductor_ai_tests::model().requests(model).remove(0);
    let summary = sent.messages[1].text().unwrap();
    assert!(summary.contains("condensed") && summary.contains(&prompt), "{summary}");
    assert!(sent.body.to_string().len() < 60_000);
}

#[tokio::test]
async fn a_retry_reads_its_inputs_afresh_sees_the_failed_attempt_and_gets_no_prompt_variables() {
    let model = "retried-quirk";
    conductor_ai_tests::model().script(model, [Reply::error(400, "Try again."), done()]);
    let say = |text: &str| json!({"role": "user", "message": text});
    let inputs = json!({
        "messages": [say("${llm.status}."), say("$${name}")],
        "promptVariables": {"name": "filled in"},
        "instructions": " ",
    });
    let mut call = model_call(model, inputs);
    call["taskDefinition"] = json!({"name": "llm", "retryCount": 1, "retryDelaySeconds": 0});
    run(json!({}), &[call], 0).await;

    let sent = conductor_ai_tests::model().requests(model);
    let texts: Vec<_> = sent.iter().flat_map(|request| &request.messages).filter_map(Message::text).collect();
    assert_eq!(texts, ["null.", "filled in", "FAILED.", "${name}"]);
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
async fn a_worker_is_given_the_description_of_its_step() {
    let scene = Scene::new([]);
    start_waiting_agent(&scene, json!({"name": "any"})).await;
    let polled = get(&format!("tasks/poll/batch/quirk_unserved?domain={}&timeout=5000", scene.name)).await;
    assert_eq!(polled[0]["workflowTask"]["description"], "a marker");
}

#[tokio::test]
async fn a_signal_and_a_stop_are_variables_of_the_run() {
    let id = start_waiting_agent(&Scene::new([]), json!({"name": "any"})).await;
    // The server writes them without a lock.
    eventually(async || {
        post(&format!("agent/{id}/signal"), &json!({"message": "hurry"})).await;
        post(&format!("agent/{id}/stop"), &json!({})).await;
        get(&format!("workflow/{id}")).await["variables"]
            == json!({"_signal_injection": "hurry", "_stop_requested": true})
    })
    .await;
}
