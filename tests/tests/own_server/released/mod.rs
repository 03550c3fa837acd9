//! A server's database as the release left it, with runs of format 2. Today's code reads those that
//! have ended, and finishes those that are open. `tests/released/README.md` describes the files.

mod agents;
mod files;

use std::collections::BTreeMap;
use std::time::Duration;

use conductor_ai::Agent;
use conductor_ai_runtime::dev::{DevServer, Recording, ScriptedModel};
use conductor_ai_runtime::{
    AgentClient, AgentRuntime, ErrorKind, RunHandle, RunInput, RunQuery, RunResult, Status, Wait, WaitKind,
};
use conductor_ai_tests::{TOKEN, eventually, in_time, web};
use futures_util::{StreamExt, TryStreamExt, future, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use self::agents::{BEFORE_ANSWER, BEFORE_CALL, THINKERS};
use self::files::{assert_holds, holds, path, unpacked};

const DOMAIN: &str = "released";
/// Turns a hang into a failure. All open runs share the server, so the usual limit is too near.
const PATIENCE: Duration = Duration::from_secs(400);

#[derive(Deserialize)]
struct Stored {
    ended: Vec<Run>,
    open: Vec<Run>,
    conversations: Vec<Conversation>,
}

/// What the release said of a run. For an open one, the events are those with which the release
/// went on to finish it, without the times and ids that were not yet settled.
#[derive(Deserialize)]
struct Run {
    case: String,
    agent: String,
    execution_id: String,
    prompt: String,
    status: String,
    waits: Vec<Value>,
    /// All its events, of which the last has its result.
    events: Vec<Value>,
    /// Positions that a reader was given while it ran, each with the events that follow.
    positions: Vec<(String, Vec<Value>)>,
}

/// Its first run has ended, and its second is open.
#[derive(Deserialize)]
struct Conversation {
    agent: String,
    runs: [String; 2],
    messages: Value,
}

impl Stored {
    fn load() -> Self {
        serde_json::from_slice(&unpacked("runs.json.xz")).unwrap()
    }

    fn ended(&self, case: &str) -> &Run {
        self.ended.iter().find(|run| run.case == case).unwrap()
    }
}

impl Run {
    #[track_caller]
    fn assert_has_end_of(&self, other: &RunResult) {
        let own = &self.events.last().unwrap()["result"];
        let expected = json!({"text": own["text"].as_str().unwrap(), "state": own["state"]});
        assert_holds(&json!(other), &expected, &self.case);
    }
}

async fn events_after(handle: &RunHandle, position: &str) -> Vec<Value> {
    in_time(handle.events_after(position).unwrap().map(|timed| json!(timed)).collect()).await
}

/// Members may run side by side, and so may the calls of a turn, so their events have no fixed order.
fn in_order(events: &[Value]) -> Value {
    let mut sorted = BTreeMap::<_, Vec<_>>::new();
    // The release had no such event.
    for event in events.iter().filter(|event| event["type"] != "retrying") {
        sorted.entry(event["agent"].as_str().unwrap_or("the end")).or_default().push(event);
    }
    let is_of_call = |event: &Value| event["type"] == "tool_call" || event["type"] == "tool_result";
    for turn in sorted.values_mut().flat_map(|own| own.chunk_by_mut(|a, b| is_of_call(a) && is_of_call(b))) {
        turn.sort_by_key(|event| (event["type"].as_str(), event["call"]["name"].as_str()));
    }
    json!(sorted.into_iter().collect::<Vec<_>>())
}

async fn assert_reads_whole(client: &AgentClient, run: &Run) {
    let (handle, case) = (client.handle(&run.execution_id), &run.case);
    assert_eq!(handle.prompt().await.unwrap(), run.prompt, "{case}");
    assert_holds(&in_order(&events_after(&handle, "").await), &in_order(&run.events), case);
    for (position, rest) in &run.positions {
        let place = format!("{case}, after {position}");
        assert_holds(&in_order(&events_after(&handle, position).await), &in_order(rest), &place);
    }
}

async fn answer(wait: &Wait) {
    match wait.kind() {
        WaitKind::Approval { .. } => wait.approve("Go on.").await,
        WaitKind::Selection { agents, .. } => wait.respond(agents[1].as_str()).await,
        _ => wait.respond("This.").await,
    }
    .unwrap();
}

async fn assert_stands_as_it_did(client: &AgentClient, run: &Run) {
    let handle = client.handle(&run.execution_id);
    assert_eq!(format!("{:?}", handle.status().await.unwrap()), run.status, "{}", run.case);
    assert_holds(&json!(handle.waits().await.unwrap()), &json!(run.waits), &run.case);
}

async fn finish(client: &AgentClient, run: &Run) {
    let handle = client.handle(&run.execution_id);
    if run.status == "Paused" {
        handle.resume().await.unwrap();
    }
    for wait in &run.waits {
        answer(&handle.wait(wait["id"].as_str().unwrap()).await.unwrap()).await;
    }
    let error = handle.result_within(PATIENCE).await.err();
    assert!(error.as_ref().is_none_or(|error| error.kind() == ErrorKind::Run), "{}: {error:?}", run.case);
}

async fn assert_is_busy(client: &AgentClient, stored: &Conversation) {
    let conversation = client.conversation(&stored.agent, "chat");
    let runs = conversation.runs().await.unwrap();
    assert_eq!(runs.iter().map(RunHandle::execution_id).collect::<Vec<_>>(), stored.runs);
    assert_holds(&json!(conversation.messages().await.unwrap()), &stored.messages, &stored.agent);
    let early = client.start_deployed(&stored.agent, RunInput::new("early").conversation("chat")).await;
    let error = early.unwrap_err();
    assert_eq!((error.kind(), error.execution_id()), (ErrorKind::ConversationBusy, Some(&*stored.runs[1])));
}

async fn assert_goes_on(client: &AgentClient, stored: &Conversation) {
    let conversation = client.conversation(&stored.agent, "chat");
    let before = conversation.messages().await.unwrap();
    let third = client.start_deployed(&stored.agent, RunInput::new("third").conversation("chat")).await;
    let result = third.unwrap().result().await.unwrap();
    let words: Vec<String> = result.state().get("words").unwrap().unwrap();
    assert_eq!((words.len(), conversation.runs().await.unwrap().len()), (6, 3), "{}", stored.agent);
    let after = conversation.messages().await.unwrap();
    assert!(after.starts_with(&before) && after.len() == before.len() / 2 * 3, "{after:?}");
}

/// Whether `part` is anywhere in `whole`.
fn has_part(whole: &Value, part: &Value) -> bool {
    holds(whole, part)
        || whole.as_array().is_some_and(|items| items.iter().any(|item| has_part(item, part)))
        || whole.as_object().is_some_and(|fields| fields.values().any(|field| has_part(field, part)))
}

/// Each request since the upgrade has had the stored reasoning, in the form of its API.
fn assert_reasoning_went_back(model: &ScriptedModel, stored: &Stored) {
    for (name, family) in THINKERS {
        let form = |thought: &str| {
            let signature = format!("signed:{thought}");
            match name {
                "anthropic" => json!({"type": "thinking", "thinking": thought, "signature": signature}),
                "responses" => {
                    json!({"type": "reasoning", "encrypted_content": signature, "summary": [{"text": thought}]})
                }
                "gemini" if thought == BEFORE_CALL => {
                    json!({"functionCall": {"name": "note"}, "thoughtSignature": signature})
                }
                "gemini" => json!({"thoughtSignature": signature}),
                _ => json!({"role": "assistant", "reasoning_content": thought}),
            }
        };
        let requests = model.requests(&agents::script_of(family));
        for (prompt, thoughts) in [("go", &[BEFORE_CALL][..]), ("first", &[BEFORE_CALL, BEFORE_ANSWER])] {
            assert!(requests.iter().any(|request| request.prompt() == prompt), "{name} had no {prompt:?}");
            for request in requests.iter().filter(|request| request.prompt() == prompt) {
                let has_all = thoughts.iter().all(|thought| has_part(&request.body, &form(thought)));
                assert!(has_all, "{name} lacks one of {thoughts:?}: {}", request.body);
            }
        }
        if name == "responses" {
            let chat = stored.conversations.iter().find(|chat| chat.agent == name).unwrap();
            let id = chat.messages[1]["reasoning"]["opaque"][0]["block"]["id"].as_str().unwrap();
            let sent = &requests.last().unwrap().body;
            assert!(has_part(sent, &json!({"type": "reasoning", "id": id})), "{id} is not in {sent}");
        }
    }
}

async fn assert_schedule_fires(client: &AgentClient, name: &str, stored: &Stored) {
    let schedules = client.schedules(name).await.unwrap();
    let shown: Vec<_> = schedules.iter().map(|one| (&*one.name, &*one.cron, one.paused)).collect();
    assert_eq!(shown, [(name, "*/5 * * * * *", true)]);
    let old = stored.open.iter().find(|run| run.agent == name).unwrap();
    let mut fresh = None;
    client.resume_schedule(name).await.unwrap();
    eventually(async || {
        let newest = client.runs(RunQuery::agent(name)).try_next().await.unwrap().unwrap();
        fresh = Some(newest.execution_id).filter(|id| *id != old.execution_id);
        fresh.is_some()
    })
    .await;
    client.delete_schedule(name).await.unwrap();
    old.assert_has_end_of(&client.handle(fresh.unwrap()).result().await.unwrap());
}

async fn assert_retries_and_forks(runtime: &AgentRuntime, agents: &[Agent], kind: &str, stored: &Stored) {
    let cancelled = stored.ended(&format!("{kind}_approval, cancelled"));
    let handle = runtime.handle(&cancelled.execution_id).retry().await.unwrap();
    answer(&handle.next_wait().await.unwrap().unwrap()).await;
    stored.ended(&cancelled.agent).assert_has_end_of(&handle.result().await.unwrap());

    let run = stored.ended(&format!("{kind}_lone"));
    let call = run.events.last().unwrap()["result"]["tool_calls"][1]["call"]["id"].as_str().unwrap();
    let fork = runtime.fork(named(agents, &run.agent), &run.execution_id, call).await.unwrap();
    run.assert_has_end_of(&fork.result().await.unwrap());
}

fn named<'a>(agents: &'a [Agent], name: &str) -> &'a Agent {
    agents.iter().find(|agent| agent.name() == name).unwrap()
}

async fn assert_are_listed(client: &AgentClient, stored: &Stored) {
    let query = RunQuery::agent("hosted_lone").domain(DOMAIN).status(Status::Ended);
    let mut listed: Vec<_> = client.runs(query).map_ok(|run| run.execution_id).try_collect().await.unwrap();
    let of_agent = stored.ended.iter().filter(|run| run.agent == "hosted_lone");
    let mut expected: Vec<_> = of_agent.map(|run| run.execution_id.clone()).collect();
    listed.sort();
    expected.sort();
    assert_eq!(listed, expected);
}

/// The release's start with this key is not made again.
async fn assert_keys_hold(client: &AgentClient, stored: &Stored) {
    for run in stored.ended.iter().filter(|run| run.case.ends_with("_lone")) {
        let again = client.start_deployed(&run.agent, RunInput::new("again").idempotency_key("ended")).await;
        assert_eq!(again.unwrap().execution_id(), run.execution_id);
    }
}

/// So the runs prove the definitions too.
async fn assert_definitions_are_those_of(server: &DevServer) {
    let stored: Value = serde_json::from_slice(&unpacked("definitions.json.xz")).unwrap();
    for (route, key) in [("workflow", "workflows"), ("taskdefs", "tasks")] {
        let reply = web::client().get(format!("{}/metadata/{route}", server.url())).send().await.unwrap();
        let given: Vec<Value> = reply.json().await.unwrap();
        for definition in stored[key].as_array().unwrap() {
            let is_it = |given: &&Value| ["name", "version"].iter().all(|key| given[key] == definition[key]);
            assert_holds(given.iter().find(is_it).unwrap(), definition, &definition["name"].to_string());
        }
    }
}

async fn assert_recordings_replay(server: &DevServer, agents: &[Agent]) {
    for name in files::RECORDED {
        let file = format!("recordings/{name}.json");
        let recording = Recording::load(path(&file)).unwrap();
        let result = in_time(recording.replay(named(agents, name), server.config())).await.unwrap();
        assert_eq!(result.text(), files::read(&file)["end"]["answer"]);
    }
}

/// It is one test, since a server takes long to start.
#[tokio::test(flavor = "multi_thread")]
async fn the_runs_of_the_release_are_read_whole_and_finished() {
    let (folder, model) = (tempfile::tempdir().unwrap(), ScriptedModel::start().unwrap());
    let (agents, stored) = (agents::all(&model), Stored::load());
    let database = folder.path().join("conductor.db");
    std::fs::write(&database, unpacked("conductor.db.xz")).unwrap();
    let url =
        format!("jdbc:sqlite:{}?busy_timeout=15000&journal_mode=WAL&synchronous=OFF", database.display());
    let builder = DevServer::builder().model(&model).secret("TOKEN", TOKEN);
    let server = builder.setting("spring.datasource.url", url).start().await.unwrap();
    let runtime = AgentRuntime::new(server.config().domain(DOMAIN)).unwrap();
    let client = runtime.client();

    assert_definitions_are_those_of(&server).await;
    assert_are_listed(client, &stored).await;
    assert_keys_hold(client, &stored).await;
    stream::iter(&stored.ended).for_each_concurrent(4, |run| assert_reads_whole(client, run)).await;
    stream::iter(&stored.open).for_each_concurrent(4, |run| assert_stands_as_it_did(client, run)).await;
    future::join_all(stored.conversations.iter().map(|stored| assert_is_busy(client, stored))).await;

    let upgraded = async {
        // All at once, since a handle takes some seconds to have the server notice an old lease.
        future::join_all(stored.open.iter().map(|run| finish(client, run))).await;
        let chats =
            future::join_all(stored.conversations.iter().map(|stored| assert_goes_on(client, stored)));
        let schedules =
            ["server_scheduled", "hosted_scheduled"].map(|name| assert_schedule_fires(client, name, &stored));
        let again =
            ["server", "hosted"].map(|kind| assert_retries_and_forks(&runtime, &agents, kind, &stored));
        in_time(future::join3(chats, future::join_all(schedules), future::join_all(again))).await;
    };
    runtime.serve(&agents, Box::pin(upgraded)).await.unwrap();
    stream::iter(&stored.open).for_each_concurrent(4, |run| assert_reads_whole(client, run)).await;
    assert_reasoning_went_back(&model, &stored);
    assert_recordings_replay(&server, &agents).await;
}
