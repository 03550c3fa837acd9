//! The tests that need a Conductor server with other settings, or that end one.

#![cfg(unix)]

mod long_runs;
mod postgres;
mod providers;
mod released;
#[cfg(unix)]
mod shared;
mod two_nodes;

use std::process::Stdio;
use std::sync::Arc;

use conductor_ai::{Agent, Inbox, ToolDef, ToolResult, VectorStore};
use conductor_ai_runtime::dev::{DevServer, Reply, ScriptedModel};
use conductor_ai_runtime::{AgentRuntime, ErrorKind, Health, RunInput, RunQuery};
use conductor_ai_tests::postgres::Postgres;
use conductor_ai_tests::{Log, assert_error, assert_mentions, done, eventually, in_time, value, web};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

/// The ids that a search found, nearest first.
fn found(result: &ToolResult) -> Value {
    let ToolResult::Value(Value::Array(documents)) = result else { panic!("{result:?}") };
    documents.iter().map(|document| document["docId"].clone()).collect()
}

#[tokio::test]
async fn p20_rag_tools_index_and_search_within_their_namespace() {
    let (postgres, model) = (Postgres::start(), ScriptedModel::start().unwrap());
    let database = postgres.url();
    let settings = [
        ("name", "docs"),
        ("type", "postgres"),
        ("postgres.datasourceURL", &database),
        ("postgres.user", "postgres"),
        ("postgres.dimensions", "64"),
    ];
    let with_store = |builder: conductor_ai_runtime::dev::DevServerBuilder, (name, value)| {
        builder.setting(&format!("conductor.vectordb.instances[0].{name}"), value)
    };
    let server =
        settings.into_iter().fold(DevServer::builder().model(&model), with_store).start().await.unwrap();

    let store = VectorStore::new("docs", "kb", "openai/embedder").dimensions(64);
    let private = store.clone().namespace("private_ns");
    let tools = [
        ToolDef::rag_index("index", "Index.", &store),
        ToolDef::rag_index("hide", "Index.", &private),
        ToolDef::rag_index("misfit", "Index.", &store.clone().dimensions(3)),
        ToolDef::rag_search("search", "Search.", &store, 2),
        ToolDef::rag_search("by_name", "Search.", &store.clone().namespace("default_ns"), 1),
        ToolDef::rag_search("reveal", "Search.", &private, 5),
    ];
    let text = "red apples ${workflow.secrets.TOKEN}";
    let documents = [
        ("index", "apples", text),
        ("index", "pears", "red pears"),
        ("index", "cars", "fast blue cars"),
        ("hide", "secret", "red apples"),
        ("misfit", "lost", "a"),
    ];
    let indexing = documents.map(|(tool, id, text)| Reply::call(tool, json!({"docId": id, "text": text})));
    let escape = json!({"query": text, "namespace": "private_ns", "maxResults": 9, "vectorDB": "other", "index": "other"});
    model.script(
        "librarian",
        indexing.into_iter().chain([
            Reply::call("search", escape)
                .and_call("reveal", json!({"query": "red"}))
                .and_call("by_name", json!({"query": "fast blue cars"})),
            done(),
        ]),
    );
    let agent = Agent::builder("librarian").model("openai/librarian").tools(tools).build().unwrap();
    let result =
        in_time(AgentRuntime::new(server.config()).unwrap().client().run(&agent, "go")).await.unwrap();

    let results: Vec<_> = result.tool_calls().iter().map(|call| &call.result).collect();
    assert_eq!(results[..4], [&value("The document is indexed."); 4]);
    assert_error(results[4], "dimensions");
    assert_eq!([found(results[5]), found(results[6])], [json!(["apples", "pears"]), json!(["secret"])]);
    assert_eq!(found(results[7]), json!(["cars"]), "the default namespace is `default_ns`");
    assert_mentions(&json!(results[5]), text);
}

#[tokio::test]
async fn a_run_and_its_message_survive_a_crash_of_the_server_and_each_unfit_setting_is_named() {
    let model = ScriptedModel::start().unwrap();
    let builder =
        DevServer::builder().model(&model).setting("conductor.workflow-message-queue.enabled", "false");
    let builder = builder
        .setting("conductor.app.taskOutputPayloadSizeThreshold", "1024KB")
        .setting("conductor.indexing.enabled", "false")
        .setting("conductor.indexing.type", "none");
    let mut server = builder.start().await.unwrap();
    let runtime = AgentRuntime::new(server.config()).unwrap();
    let agent = || Agent::builder("survivor").model(conductor_ai::Model::server("openai/survivor"));

    let check = runtime.client().check_server([]).await.unwrap();
    let faults = check.findings().iter().filter(|finding| finding.remedy.is_some());
    assert_eq!(faults.map(|finding| &finding.subject).collect::<Vec<_>>(), ["payloads", "index"], "{check}");
    assert!(!check.is_ready());
    assert_mentions(
        &runtime.client().runs(RunQuery::all()).next().await.unwrap().unwrap_err(),
        "conductor.indexing.enabled=true",
    );

    let (log, crashed) = (Log::<()>::default(), Arc::new(tokio::sync::Semaphore::new(0)));
    let (seen, signal) = (log.clone(), Arc::clone(&crashed));
    let step = ToolDef::from_fn("step", "Step.", move |(): (), _| {
        seen.push(());
        let signal = Arc::clone(&signal);
        async move { Ok(signal.acquire().await.is_err()) }
    });
    model.script("survivor", [Reply::call("step", json!({})), Reply::call("inbox", json!({})), done()]);
    let inbox = ToolDef::wait_for_message("inbox", "Receive.", Inbox::one());
    let handle = runtime.start(&agent().tools([step, inbox]).build().unwrap(), "go").await.unwrap();
    eventually(async || log.entries().len() == 1).await;
    handle.send_message("hello").await.unwrap();

    let finish_in_the_outage = async {
        eventually(async || runtime.health() == Health::Disconnected).await;
        crashed.close();
    };
    let (result, restarted, ()) = tokio::join!(
        handle.result_within(std::time::Duration::from_secs(400)),
        server.restart(),
        finish_in_the_outage
    );
    restarted.unwrap();
    assert_eq!(
        result.unwrap().tool_calls().iter().map(|call| call.result.clone()).collect::<Vec<_>>(),
        [value(true), value(json!({"messages": [{"message": "hello"}]}))]
    );
}

#[tokio::test]
async fn the_largest_file_and_result_survive_a_crash_of_a_stock_server_and_a_delete_leaves_nothing() {
    const SIZE: usize = 32 << 20;
    let model = ScriptedModel::start().unwrap();
    let mut server = DevServer::builder().start().await.unwrap();
    let runtime = AgentRuntime::new(server.config()).unwrap();
    model.script("large", [Reply::call("log", json!({})), done()]);
    let file: Vec<u8> = (0..251).cycle().take(SIZE).collect();
    let log = json!("a line of a log\n".repeat(SIZE / 17));
    let returned = log.clone();
    let tool = conductor_ai_tests::plain_tool("log", move |_| std::future::ready(Ok(returned.clone())));
    let agent = Agent::builder("large").model(model.hosted("anthropic/large")).tool(tool).build().unwrap();
    let input = RunInput::new("Read.").conversation("chat").session_id("ann");
    let result = runtime.run(&agent, input.attach(file.clone(), "application/pdf")).await.unwrap();

    server.restart().await.unwrap();
    let (client, run) = (runtime.client(), runtime.handle(result.execution_id()));
    let conductor_ai::Message::User { media, .. } = &result.messages()[0] else { panic!() };
    assert!(client.file(&media[0]).await.unwrap() == file);
    assert!(run.whole_result(&result.tool_calls()[0].result).await.unwrap() == value(log));

    let executions = async || {
        let url = format!("{}/workflow/search?size=1000&query=startTime>0", server.url());
        let found: Value = web::client().get(url).send().await.unwrap().json().await.unwrap();
        found["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|found| found["workflowType"].clone())
            .collect::<Vec<_>>()
    };
    let kept = executions().await;
    for name in ["conductor_ai_part", "conductor_ai_hold", "conductor_ai_chat"] {
        assert!(kept.contains(&json!(name)), "{kept:?}");
    }
    run.delete().await.unwrap();
    // That one has reserved the agent's version, and holds nothing of the run.
    assert_eq!(executions().await, [json!("conductor_ai_journal")]);
}

#[tokio::test]
async fn a_failed_start_shows_the_end_of_the_log() {
    let error = DevServer::builder().setting("logging.level.root", "LOUD").start().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Dev);
    assert_mentions(&error, "LOUD");
    assert_mentions(
        &DevServer::builder().setting("server.address", "::").start().await.unwrap_err(),
        "stays on loopback",
    );
}

#[tokio::test]
async fn the_server_does_not_outlive_a_parent_that_is_killed() {
    let mut parent = tokio::process::Command::new(env!("CARGO_BIN_EXE_dev_server"));
    let mut parent = parent.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let line = BufReader::new(parent.stdout.take().unwrap())
        .lines()
        .next_line()
        .await
        .unwrap()
        .expect("the server did not start");
    let (url, directory) = line.split_once(' ').unwrap();
    let is_up = async || conductor_ai_tests::web::client().get(format!("{url}/version")).send().await.is_ok();
    assert!(is_up().await);

    parent.kill().await.unwrap();
    eventually(async || !is_up().await && !std::path::Path::new(directory).exists()).await;
}
