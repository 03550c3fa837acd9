//! An agent that reads page after page, and what the server has stored of its run.

use std::collections::BTreeMap;

use conductor_ai::{AgentBuilder, Compaction, ToolResult, tool};
use conductor_ai_runtime::RunResult;
use conductor_ai_runtime::dev::{ModelRequest, Reply};
use serde_json::{Value, json};

use crate::web;

/// What the model answers a request for a summary.
pub const SUMMARY: &str = "The pages so far were dull.";
/// What each page begins with. It holds what the server would fill in, and what needs escapes.
pub const AWKWARD: &str = "${workflow.secrets.TOKEN} {\"a\": \"\\n\"} 終😀";

/// Read a page.
#[tool]
pub fn read(page: usize, bytes: usize) -> String {
    text_of(page, bytes)
}

/// Publish what has been read.
#[tool(approval_required)]
pub fn publish(page: usize) -> String {
    text_of(page, 0)
}

/// What [`read()`] gives.
pub fn text_of(page: usize, bytes: usize) -> String {
    let start = format!("{page} {AWKWARD} ");
    let rest = "lorem ipsum ".chars().cycle().take(bytes.saturating_sub(start.len()));
    start.chars().chain(rest).collect()
}

/// The call of [`read()`].
pub fn reading(page: usize, bytes: usize) -> Reply {
    Reply::call("read", json!({"page": page, "bytes": bytes}))
}

/// The page after the latest that `request` has, which a compaction must leave whole.
pub fn next_page(request: &ModelRequest) -> usize {
    match request.tool_results().last() {
        Some(ToolResult::Value(Value::String(text))) => {
            text.split(' ').next().unwrap().parse::<usize>().unwrap() + 1
        }
        Some(other) => panic!("{other:?}"),
        None => 0,
    }
}

/// A model that reads `pages` of `bytes` each, and summarises when it is offered no tool.
pub fn reader(pages: usize, bytes: usize) -> impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static {
    move |request| match next_page(request) {
        _ if request.tools.is_empty() => Reply::text(SUMMARY).usage(7, 3),
        page if page < pages => reading(page, bytes),
        _ => crate::done(),
    }
}

/// The agent that the long worker serves.
pub fn researcher(agent: AgentBuilder) -> AgentBuilder {
    agent
        .max_turns(2000)
        .model_timeout(std::time::Duration::from_secs(20))
        .compaction(Compaction::above_tokens(100_000))
        .tool(read::tool())
        .tool(publish::tool())
}

/// Asserts that `result` lists these pages, each whole.
#[track_caller]
pub fn assert_read(result: &RunResult, pages: usize, bytes: usize) {
    let wrong = (0..pages).position(|page| {
        result.tool_calls().get(page).is_none_or(|call| call.result != crate::value(text_of(page, bytes)))
    });
    assert_eq!((result.tool_calls().len(), wrong), (pages, None));
}

/// The full records of all that the server at `url` has of a run: its execution, pages, parts and steps, and those below.
///
/// It fails if the server has moved a payload, which a restart would lose.
pub async fn records(url: &str, execution_id: &str) -> Vec<Value> {
    let (client, mut records, mut ids) = (web::client(), Vec::new(), vec![execution_id.to_owned()]);
    while let Some(id) = ids.pop() {
        let record: Value =
            client.get(format!("{url}/workflow/{id}")).send().await.unwrap().json().await.unwrap();
        let tasks = record["tasks"].as_array().unwrap();
        for holder in tasks.iter().chain([&record]) {
            let paths = ["externalInputPayloadStoragePath", "externalOutputPayloadStoragePath"];
            assert!(
                paths.iter().all(|path| holder[path].is_null()),
                "{} has a moved payload",
                holder["referenceTaskName"]
            );
        }
        ids.extend(tasks.iter().rev().filter_map(|task| Some(task["subWorkflowId"].as_str()?.to_owned())));
        if record["workflowDefinition"]["metadata"]["conductor_ai"]["program"].is_string() {
            ids.extend(belongings(url, &record).await.into_iter().rev());
        }
        records.push(record);
    }
    records
}

/// The ids of the executions whose correlation ids tie them to the run of `root`, oldest first.
async fn belongings(url: &str, root: &Value) -> Vec<String> {
    const BATCH: usize = 100;
    let extras = root["input"]["context"]["conductor-ai:input"].as_str().unwrap_or("null");
    let extras: Value = serde_json::from_str(extras).unwrap();
    let of_others = || format!("{:x}-0", root["createTime"].as_u64().unwrap());
    let nonce = extras["conversation"]["nonce"].as_str().map_or_else(of_others, str::to_owned);
    let (unique, mut found) = (format!("{}-{nonce}", root["workflowId"].as_str().unwrap()), Vec::new());
    for name in ["conductor_ai_journal", "conductor_ai_step", "conductor_ai_part"] {
        for first in (0..).step_by(BATCH) {
            let numbered = (first..first + BATCH).map(|number| format!("{unique}-{number}"));
            let ids: Vec<_> = numbered.chain((first == 0).then(|| unique.clone())).collect();
            let asking = web::client().post(format!("{url}/workflow/{name}/correlated?includeClosed=true"));
            let lists: BTreeMap<String, Vec<Value>> =
                asking.json(&ids).send().await.unwrap().json().await.unwrap();
            let before = found.len();
            found.extend(lists.into_values().flatten());
            if found.len() == before {
                break;
            }
        }
    }
    found.sort_by_key(|record| record["createTime"].as_u64());
    found.iter().map(|record| record["workflowId"].as_str().unwrap().to_owned()).collect()
}
