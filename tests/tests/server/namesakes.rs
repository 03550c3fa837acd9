//! The server finds a task's definition by its name, which any worker's tool may have too.

use std::time::Duration;

use conductor_ai::{Inbox, Strategy, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::long::records;
use conductor_ai_tests::{Scene, decide, done, in_time, model, post, server};
use serde_json::json;

use crate::agent_tools::member;
use crate::teams::team;
use crate::tools::echo;

const LEASE: Duration = Duration::from_secs(1);

/// Has the server look at a run and at those below it, which is when it ends a lease.
async fn look_at(id: &str) {
    for record in records(&server().url(), id).await {
        assert!(decide(record["workflowId"].as_str().unwrap()).await);
    }
    for record in records(&server().url(), id).await {
        for task in record["tasks"].as_array().unwrap() {
            assert_eq!(task["reasonForIncompletion"], json!(null), "{}", task["referenceTaskName"]);
        }
    }
}

#[tokio::test]
async fn no_wait_member_or_loop_gets_the_lease_of_a_tool_with_its_name() {
    let scene = Scene::new([]);
    let [ask, inbox] = ["ask", "inbox"].map(|tool| format!("{}_{tool}", scene.name));
    let replies = [
        Reply::call("echo", json!({"text": "a"})),
        Reply::call(&ask, json!({"question": "?"})),
        Reply::call(&inbox, json!({})),
        done(),
    ];
    let tools = [
        echo::tool().with_approval_required(),
        ToolDef::human(&ask, "Ask."),
        ToolDef::wait_for_message(&inbox, "Receive.", Inbox::one()),
    ];
    let child = member(&scene, "child", replies).tools(tools).build().unwrap();
    let caller = member(&scene, "caller", []).tool(ToolDef::agent(&child)).build().unwrap();
    model().script(caller.name(), [Reply::call(child.name(), json!({"request": "go"})), done()]);

    let names = ["loop", "wait", "route", child.name(), caller.name(), &ask, &inbox];
    let tools = names.map(|name| json!({"name": name, "responseTimeoutSeconds": LEASE.as_secs()}));
    post("metadata/taskdefs", &json!(tools)).await;

    let (handle, mut wait) = scene.run_to_wait(team(&scene, &[caller], Strategy::parallel())).await;
    for answer in [None, Some("yes"), Some("a message")] {
        tokio::time::sleep(2 * LEASE).await;
        look_at(handle.execution_id()).await;
        match answer {
            None => wait.approve("").await.unwrap(),
            Some(answer) => wait.respond(answer).await.unwrap(),
        }
        wait = in_time(handle.next_wait()).await.unwrap().unwrap_or(wait);
    }
    assert!(in_time(handle.result()).await.unwrap().text().contains("done"));
}
