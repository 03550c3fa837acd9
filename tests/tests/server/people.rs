//! Tools that wait for a person or a message.

use conductor_ai::{Inbox, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, AgentRuntime, WaitKind};
use conductor_ai_tests::{Scene, TOKEN, done, in_time, value};
use serde_json::json;

#[tokio::test]
async fn p14_a_question_is_shown_and_answered_from_another_process() {
    let text = "Is ${workflow.secrets.TOKEN} in ${HOME}?";
    let ask = || Reply::call("ask", json!({"question": text}));
    let scene = Scene::new([ask(), ask(), ask(), ask(), done()]);
    let agent = scene.agent().tool(ToolDef::human("ask", "Ask."));
    let (handle, _) = scene.run_to_wait(agent.clone()).await;
    let id = handle.execution_id().to_owned();
    drop(handle);
    scene.runtime.shutdown().await;
    let (successor, agent) = (AgentRuntime::new(scene.config()).unwrap(), agent.build().unwrap());
    tokio::spawn(async move { successor.serve([&agent], std::future::pending::<()>()).await });

    let handle = AgentClient::new(scene.config()).unwrap().handle(format!(" {id}\n"));
    for turn in 0..4 {
        let wait = in_time(handle.next_wait()).await.unwrap().unwrap();
        assert!(matches!(wait.kind(), WaitKind::Question { question, .. } if question == text), "{wait:?}");
        match turn {
            0 => handle.respond(text).await,
            1 => wait.respond(json!({"choice": 2})).await,
            2 => wait.approve("Yes.").await,
            _ => handle.reject("No.").await,
        }
        .unwrap();
    }
    assert_eq!(in_time(handle.result()).await.unwrap().text(), "done");
    let answers = [
        json!(text),
        json!({"choice": 2}),
        json!({"approved": true, "reason": "Yes."}),
        json!({"approved": false, "reason": "No."}),
    ];
    assert_eq!(scene.results(), answers.map(value));
    assert!(!scene.everything_sent().contains(TOKEN));
}

#[tokio::test]
async fn p21_messages_come_singly_in_batches_or_not_at_all() {
    let call = |tool| Reply::call(tool, json!({}));
    let scene = Scene::new([
        call("peek"),
        call("one"),
        Reply::call("ask", json!({"question": "?"})),
        call("all"),
        call("one"),
        done(),
    ]);
    let inboxes = [("peek", Inbox::one().non_blocking()), ("one", Inbox::one()), ("all", Inbox::batch(100))];
    let tools = inboxes.map(|(name, inbox)| ToolDef::wait_for_message(name, "Receive.", inbox));
    let (handle, wait) =
        scene.run_to_wait(scene.agent().tools(tools).tool(ToolDef::human("ask", "Ask."))).await;

    assert!(matches!(wait.kind(), WaitKind::Message { tool, .. } if tool == "one"), "{wait:?}");
    wait.respond("${workflow.secrets.TOKEN}").await.unwrap();
    let question = in_time(handle.next_wait()).await.unwrap().unwrap();
    for n in 0..101 {
        handle.send_message(json!({"n": n})).await.unwrap();
    }
    question.respond("go on").await.unwrap();
    in_time(handle.result()).await.unwrap();

    let batch: Vec<_> = (0..100).map(|n| json!({"n": n})).collect();
    let expected =
        [json!([]), json!([{"message": "${workflow.secrets.TOKEN}"}]), json!(batch), json!([{"n": 100}])];
    let mut results = scene.results();
    results.remove(2);
    assert_eq!(results, expected.map(|messages| value(json!({"messages": messages}))));
}
