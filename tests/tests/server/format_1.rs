//! The task names and payloads of format 1, written out. Every later worker must serve them so.

use conductor_ai::{Agent, CallOverride, Guardrail, ToolContext, ToolError, Verdict, tool};
use conductor_ai_tests::web::client;
use conductor_ai_tests::{Scene, eventually, get, in_time, server};
use serde_json::{Value, json};

/// Count.
#[tool]
async fn frozen_count(by: u8, ctx: &ToolContext) -> Result<String, ToolError> {
    ctx.state().set("n", ctx.state().get::<f64>("n")?.unwrap_or_default() + f64::from(by))?;
    ctx.state().remove("old");
    Ok(ctx.session_id().unwrap_or_default().to_owned())
}

/// Each task's name, its input, and the output that the workflow counts on.
fn exchanges() -> [(&'static str, Value, Value); 5] {
    let step = |more: Value| {
        let mut input = json!({"format": 1, "credentials": [], "context": r#"{"session":"s","state":{}}"#});
        input.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        input
    };
    let call = r#"{"format":1,"session":"s","state":{"n":{"conductor-ai:number":"1.0"},"old":1},"credentials":[],"decoded":false}"#;
    [
        (
            "frozen_count",
            json!({"by": 2, "_agent_call": call}),
            json!({"result": "s", "_state_updates": {"n": {"conductor-ai:number": "3.0"}}, "_state_removals": ["old"]}),
        ),
        (
            "frozen_count",
            step(json!({"arguments": {"by": 4, "method": "frozen_count"}})),
            json!({
                "result": "s",
                "_state_updates": {"n": {"conductor-ai:number": "4.0"}},
                "_state_removals": ["old"],
                "_agent_outcome": r#"{"changes":[{"removals":["old"],"updates":{"n":{"conductor-ai:number":"4.0"}}}],"result":{"value":"s"}}"#,
            }),
        ),
        (
            "frozen_before_tool",
            step(
                json!({"record": r#"{"text":"","calls":[{"id":"c","name":"frozen_count","arguments":{"by":"1"}}],"other":7}"#}),
            ),
            json!({"record": r#"{"calls":[{"arguments":{"by":5},"decoded":true,"id":"c","name":"frozen_count","withheld":false}],"other":7,"text":""}"#}),
        ),
        (
            "frozen_before_model",
            step(json!({"log": [r#"[{"role":"user","text":"\u0024","media":[]}]"#]})),
            json!({"messages": r#"[{"role":"user","text":"\u0024"}]"#}),
        ),
        (
            "frozen_output_guardrail_g",
            step(json!({"record": r#"{"text":"a","calls":[]}"#})),
            json!({"passed": false, "message": "why", "fixed_output": "a!"}),
        ),
    ]
}

#[tokio::test]
async fn a_worker_serves_the_tasks_of_format_1() {
    let scene = Scene::new([]);
    let agent = Agent::builder("frozen")
        .model(conductor_ai::Model::server("openai/unused"))
        .tool(frozen_count::tool())
        .on_tool_start(async |_, _| Ok(Some(CallOverride::Arguments(json!({"by": 5})))))
        .on_model_start(async |messages, _| Ok(Some(messages)))
        .output_guardrail(Guardrail::from_blocking_fn("g", |text, _| Ok(Verdict::fix("why", text + "!"))))
        .build()
        .unwrap();
    scene.runtime.deploy(&agent).await.unwrap();
    let mut steps = 0..;
    let tasks = exchanges().map(|(name, input, _)| {
        let description = if input["arguments"].is_null() { "conductor-ai call" } else { "conductor-ai lone call" };
        json!({"name": name, "taskReferenceName": format!("step_{}", steps.next().unwrap()), "type": "SIMPLE", "description": description, "inputParameters": input})
    });
    let start = json!({"name": "format_1", "workflowDef": {"name": "format_1", "schemaVersion": 2, "tasks": tasks}, "taskToDomain": {"*": scene.name}});
    let id = client()
        .post(format!("{}/workflow", server().url()))
        .json(&start)
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    let record = format!("workflow/{id}");
    in_time(scene.runtime.serve([&agent], eventually(async || get(&record).await["status"] != "RUNNING")))
        .await
        .unwrap();

    let run = get(&record).await;
    for (index, (name, _, output)) in exchanges().into_iter().enumerate() {
        assert_eq!(with_sorted_keys(&run["tasks"][index]["outputData"]), with_sorted_keys(&output), "{name}");
    }
}

/// The order of the keys in sealed text is no part of the format, and depends on the features of `serde_json`.
fn with_sorted_keys(output: &Value) -> Value {
    let sorted = |value: &Value| {
        let sealed = value.as_str()?;
        let mut parsed: Value = serde_json::from_str(sealed).ok()?;
        assert!(!sealed.contains('$'), "{sealed}");
        parsed.sort_all_objects();
        Some(json!(parsed.to_string()))
    };
    output
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| (key, sorted(value).unwrap_or(value.clone())))
        .collect()
}
