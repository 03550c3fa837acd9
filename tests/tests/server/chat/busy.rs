//! A message that comes while another's run is open.

use conductor_ai::{Agent, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, Busy, ErrorKind, Outcome, RunHandle, RunInput};
use conductor_ai_tests::{Stage, assert_mentions, eventually, in_time};
use futures_util::future::try_join_all;
use serde_json::json;

use super::{chat, read, shouting, stalling, texts};

/// It asks a person if its prompt is "ask".
fn asking(test: &Stage) -> Agent {
    let agent = test.agent("clerk", []).tool(ToolDef::human("person", "Ask a person.")).build().unwrap();
    test.scripted().respond_with("clerk", |request| match request.messages.last().unwrap().text() {
        Some("ask") => Reply::call("person", json!({"question": "Well?"})),
        Some("stall") => stalling("One two "),
        _ => shouting(request),
    });
    agent
}

async fn outcome(run: &RunHandle) -> Option<Outcome> {
    in_time(run.result()).await.err().map(|error| error.outcome().unwrap().clone())
}

#[tokio::test]
async fn an_interruption_ends_the_open_and_the_queued_runs_once_and_a_bad_one_ends_none() {
    let test = Stage::default();
    let (agent, runtime) = (asking(&test), test.runtime());
    let first = runtime.start(&agent, chat("stall").state("first", 1)).await.unwrap();
    read(&first, |shown| shown == "One two ").await;
    let queued = runtime.start(&agent, chat("never").if_busy(Busy::Queue)).await.unwrap();
    for bad in [chat(" "), RunInput::new("alone")] {
        assert_eq!(
            runtime.start(&agent, bad.if_busy(Busy::Interrupt)).await.unwrap_err().kind(),
            ErrorKind::Invalid
        );
    }
    assert_eq!(first.status().await.unwrap(), conductor_ai_runtime::Status::Running);

    let click = || runtime.run(&agent, chat("now").if_busy(Busy::Interrupt).idempotency_key("click"));
    let (result, twin) = tokio::try_join!(click(), click()).unwrap();
    assert_eq!(result.execution_id(), twin.execution_id());
    assert_eq!(texts(result.messages()), ["stall", "One two ", "now", "NOW"]);
    assert_eq!(result.state().get("first").unwrap(), Some(1));
    assert_eq!([outcome(&first).await, outcome(&queued).await], [const { Some(Outcome::Cancelled) }; 2]);
}

#[tokio::test]
async fn a_conversation_is_cancelled_with_its_queue_however_often_that_is_asked() {
    let test = Stage::default();
    let (agent, runtime) = (asking(&test), test.runtime());
    let first = runtime.start(&agent, chat("stall")).await.unwrap();
    read(&first, |shown| shown == "One two ").await;
    let queued = runtime.start(&agent, chat("never").if_busy(Busy::Queue)).await.unwrap();

    let conversation = runtime.client().conversation(agent.name(), "chat");
    tokio::try_join!(conversation.cancel("Stop."), conversation.cancel("Stop.")).unwrap();
    assert_eq!([outcome(&first).await, outcome(&queued).await], [const { Some(Outcome::Cancelled) }; 2]);
    conversation.cancel("Stop.").await.unwrap();
    let next = runtime.run(&agent, chat("now")).await.unwrap();
    assert_eq!(texts(next.messages()), ["stall", "One two ", "now", "NOW"]);
}

#[tokio::test]
async fn queued_messages_are_stored_at_once_and_answered_in_their_order_by_whichever_process_lives() {
    let test = Stage::default();
    let (agent, sender) = (asking(&test), AgentRuntime::new(test.config()).unwrap());
    let first = sender.start(&agent, chat("ask").state("a", 1).state("b", 1)).await.unwrap();
    let mut queued = Vec::new();
    for prompt in ["two", "withdrawn", "three", "four"] {
        queued
            .push(sender.start(&agent, chat(prompt).state("b", prompt).if_busy(Busy::Queue)).await.unwrap());
    }
    queued[1].cancel("Never mind.").await.unwrap();
    let hint = queued[0].result_within(std::time::Duration::from_millis(1)).await.unwrap_err();
    assert_mentions(&hint, &format!("queued behind run {}", first.execution_id()));
    assert_eq!(sender.start(&agent, chat("no")).await.unwrap_err().kind(), ErrorKind::ConversationBusy);
    let wait = first.next_wait().await.unwrap().unwrap();
    in_time(sender.shutdown()).await;

    // The queued runs must leave the only slot to the one that they wait for.
    let worker = AgentRuntime::new(test.config().max_tasks(1)).unwrap();
    let finishing = async {
        eventually(async || worker.health() == conductor_ai_runtime::Health::Serving).await;
        wait.respond("Yes.").await.unwrap();
        queued[3].result().await.unwrap();
    };
    in_time(worker.serve([&agent], finishing)).await.unwrap();
    let result = queued[3].result().await.unwrap();
    assert_eq!(texts(result.messages()), ["ask", "ASK", "two", "TWO", "three", "THREE", "four", "FOUR"]);
    assert_eq!(json!(result.state().to_map()), json!({"a": 1, "b": "four"}));
    assert_eq!(
        worker.client().conversation(agent.name(), "chat").messages().await.unwrap(),
        result.messages()
    );
}

#[tokio::test]
async fn messages_that_are_queued_at_the_same_moment_all_run_and_each_knows_those_before() {
    let test = Stage::default();
    let (agent, prompts) = (asking(&test), ["a", "b", "c", "d", "e", "f"]);
    let runs = prompts.map(|prompt| test.runtime().run(&agent, chat(prompt).if_busy(Busy::Queue)));
    let mut lengths: Vec<_> =
        in_time(try_join_all(runs)).await.unwrap().iter().map(|result| result.messages().len()).collect();
    lengths.sort_unstable();
    assert_eq!(lengths, [2, 4, 6, 8, 10, 12]);
}
