//! What the server has of a run, and what becomes of the run when some of that is removed.

use conductor_ai::{Http, Inbox, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, Config, ErrorKind, RunInput};
use conductor_ai_tests::long::{read, reading, records};
use conductor_ai_tests::{Log, Scene, assert_mentions, done, get, in_time, model, server, web};
use serde_json::{Value, json};

use crate::agent_tools::member;
use crate::tools::echo;

/// As the server's retention does.
async fn expire(id: &str) {
    let removal =
        web::client().delete(format!("{}/workflow/{id}/remove?archiveWorkflow=false", server().url()));
    removal.send().await.unwrap().error_for_status().unwrap();
}

fn id_of(record: &Value) -> &str {
    record["workflowId"].as_str().unwrap()
}

#[tokio::test]
async fn a_deleted_run_leaves_no_page_part_step_or_mail() {
    let scene = Scene::new([]);
    let reads = reading(0, 200_000).and_call("read", json!({"page": 1, "bytes": 200_000}));
    let clerk = member(&scene, "clerk", [reads, done()]).tool(read::tool()).build().unwrap();
    let calls =
        [Reply::call("inbox", json!({})), Reply::call(clerk.name(), json!({"request": "go"})), done()];
    model().script(&scene.name, calls);
    let tools = [ToolDef::agent(&clerk), ToolDef::wait_for_message("inbox", "Receive.", Inbox::one())];
    let agent = scene.agent().tools(tools).build().unwrap();
    let handle = scene.runtime.start(&agent, "p".repeat(300_000)).await.unwrap();
    handle.send_message("private").await.unwrap();
    in_time(handle.result()).await.unwrap();

    let before = records(&server().url(), handle.execution_id()).await;
    for name in ["conductor_ai_journal", "conductor_ai_part", "conductor_ai_step"] {
        assert!(before.iter().any(|record| record["workflowName"] == name), "{name}");
    }
    handle.delete().await.unwrap();
    for record in before {
        assert_eq!(get(&format!("workflow/{}", id_of(&record))).await["status"], 404);
        for task in record["tasks"].as_array().unwrap() {
            assert_eq!(get(&format!("tasks/{}", task["taskId"].as_str().unwrap())).await["status"], 404);
        }
    }
    assert_eq!(handle.delete().await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_long_journal_is_read_in_few_requests_and_deleted_with_its_volumes() {
    const TURNS: u32 = 100;
    let scene = Scene::hosted("openai/gpt-6-luna", []);
    let calls = (0..TURNS).map(|turn| Reply::call("echo", json!({"text": turn.to_string()})));
    model().script(scene.script(), calls.chain([done()]));
    let result = scene.run(scene.agent().tool(echo::tool()).max_turns(TURNS + 1)).await;

    let asked = Log::<String>::default();
    let log = asked.clone();
    let url = web::proxy(move |request| {
        if let Some(id) = request.parts.uri.path().strip_prefix("/api/workflow/") {
            log.push(id);
        }
        request.forward()
    });
    let handle = AgentClient::new(Config::new(url.await)).unwrap().handle(result.execution_id());
    assert_eq!(json!(in_time(handle.result()).await.unwrap()), json!(result));
    let asked = asked.entries();
    assert!((10..TURNS as usize / 2).contains(&asked.len()), "{asked:?}");

    handle.delete().await.unwrap();
    for id in asked {
        assert_eq!(get(&format!("workflow/{id}")).await["status"], 404);
    }
}

#[tokio::test]
async fn a_run_that_has_lost_a_page_is_an_error_that_says_so_and_can_be_deleted() {
    let scene = Scene::calling("echo", json!({"text": "a"}));
    let result = scene.run(scene.agent().tool(echo::tool())).await;
    let before = records(&server().url(), result.execution_id()).await;
    let pages: Vec<_> =
        before.iter().filter(|record| record["workflowName"] == "conductor_ai_journal").collect();
    expire(id_of(pages[1])).await;

    let handle = AgentClient::new(scene.config()).unwrap().handle(result.execution_id());
    assert_mentions(&in_time(handle.result()).await.unwrap_err(), "has removed part of the run's journal");
    handle.delete().await.unwrap();
    for record in &before {
        assert_eq!(
            get(&format!("workflow/{}", id_of(record))).await["status"],
            404,
            "{}",
            record["workflowName"]
        );
    }
}

#[tokio::test]
async fn a_conversation_outlasts_its_first_run() {
    let scene = Scene::new(vec![done(); 7]);
    let say = async |n: usize| {
        scene.try_run(scene.agent(), RunInput::new(n.to_string()).conversation("chat")).await.unwrap()
    };
    let mut ids = Vec::new();
    for n in 0..6 {
        ids.push(say(n).await.execution_id().to_owned());
    }
    expire(&ids[0]).await;

    let conversation = AgentClient::new(scene.config()).unwrap().conversation(&scene.name, "chat");
    assert_eq!(conversation.messages().await.unwrap().len(), 12);
    let last = say(6).await;
    assert_eq!((last.messages().len(), scene.last_request().prompt()), (14, "0"));
    conversation.delete().await.unwrap();
    for id in ids.iter().map(String::as_str).chain([last.execution_id()]) {
        assert_eq!(get(&format!("workflow/{id}")).await["status"], 404);
    }
}

#[tokio::test]
async fn each_post_that_the_server_sends_has_its_own_idempotency_key() {
    let (url, received) = web::endpoint(json!({})).await;
    let scene = Scene::new([Reply::call("pay", json!({})).and_call("pay", json!({})), done()]);
    scene.run(scene.agent().tool(ToolDef::http("pay", "Pay.", Http::post(url)))).await;
    let keys: Vec<_> =
        received.entries().iter().map(|request| request.headers["idempotency-key"].clone()).collect();
    assert!(keys.len() == 2 && keys[0] != keys[1], "{keys:?}");
}

#[test]
fn the_local_server_finds_a_correlation_id_by_its_index() {
    if conductor_ai_tests::tests_postgres() {
        return assert!(!conductor_ai_tests::server().directory().join("conductor.db").exists());
    }
    let database =
        rusqlite::Connection::open(conductor_ai_tests::server().directory().join("conductor.db")).unwrap();
    let lookup = "EXPLAIN QUERY PLAN SELECT json_data FROM workflow LEFT JOIN workflow_def_to_workflow USING (workflow_id)
                  WHERE correlation_id = 'a' AND workflow_def = 'b'";
    let mut lookup = database.prepare(lookup).unwrap();
    let plan: Vec<String> = lookup.query_map([], |row| row.get(3)).unwrap().map(Result::unwrap).collect();
    assert!(plan[0].contains("(correlation_id=?)") && plan[1].contains("workflow_id=?"), "{plan:?}");
}
