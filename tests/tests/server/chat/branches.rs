//! Listing a user's conversations, and branching one.

use conductor_ai::{Agent, Compaction, Message};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, Conversations, ErrorKind, RunInput, Status};
use conductor_ai_tests::{Stage, assert_mentions, eventually};
use futures_util::TryStreamExt;

use super::{chat, shouting, texts};

fn shouter(test: &Stage) -> Agent {
    let agent = test.agent("clerk", []).build().unwrap();
    test.scripted().respond_with("clerk", shouting);
    agent
}

async fn ids(conversations: Conversations) -> Vec<String> {
    conversations.map_ok(|found| found.id).try_collect().await.unwrap()
}

#[tokio::test]
async fn a_users_conversations_are_listed_newest_first_and_follow_deletes() {
    let test = Stage::default();
    let (agent, client) = (shouter(&test), test.runtime().client());
    let (odd, mut last) = ("b ${x} \"é\"", String::new());
    for (user, id) in [("ann", "a"), ("ann", odd), ("anna", "c"), ("ann", "d"), ("ann", "a")] {
        let input = RunInput::new("hi").conversation(id).session_id(user);
        last = test.runtime().run(&agent, input).await.unwrap().execution_id().to_owned();
    }
    test.runtime().run(&agent, RunInput::new("alone").session_id("ann")).await.unwrap();
    let elsewhere = AgentRuntime::new(test.config().domain("elsewhere")).unwrap();
    elsewhere.run(&agent, RunInput::new("hi").conversation("e").session_id("ann")).await.unwrap();

    let anns = || client.conversations(agent.name()).session("ann");
    assert_eq!(ids(anns()).await, ["a", "d", odd]);
    let newest = anns().try_next().await.unwrap().unwrap().latest;
    assert_eq!((&newest.execution_id, newest.status), (&last, Status::Ended));
    eventually(async || ids(client.conversations(agent.name())).await == ["a", "d", "c", odd]).await;

    client.handle(last).delete().await.unwrap();
    client.conversation(agent.name(), odd).delete().await.unwrap();
    assert_eq!(ids(anns()).await, ["d", "a"]);
}

#[tokio::test]
async fn a_branch_has_what_came_before_a_run_and_outlasts_its_source() {
    let test = Stage::default();
    let (agent, runtime, mut runs) = (shouter(&test), test.runtime(), Vec::new());
    let first = chat("one").history([Message::user("before")]).attach(b"%PDF", "image/png");
    for (index, input) in [first, chat("two"), chat("three")].into_iter().enumerate() {
        let result = runtime.run(&agent, input.state("n", index).session_id("ann")).await.unwrap();
        runs.push(result.execution_id().to_owned());
    }
    let source = runtime.client().conversation(agent.name(), "chat");
    let (branch, _) =
        tokio::try_join!(source.branch_before(&runs[2], "b"), source.branch_before(&runs[2], "b")).unwrap();
    assert_eq!(texts(&branch.messages().await.unwrap()), ["before", "one", "ONE", "two", "TWO"]);
    assert!(branch.runs().await.unwrap().is_empty());
    assert_eq!(ids(runtime.client().conversations(agent.name()).session("ann")).await, ["b", "chat"]);
    let beginning = source.branch_before(&runs[0], "c").await.unwrap();
    assert_eq!(texts(&beginning.messages().await.unwrap()), ["before"]);
    assert_mentions(&source.branch_before(&runs[1], "b").await.unwrap_err(), "has begun already");
    assert_eq!(branch.branch_before(&runs[1], "d").await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(source.messages().await.unwrap().len(), 7);

    source.delete().await.unwrap();
    let edited = runtime.run(&agent, RunInput::new("3").conversation("b")).await.unwrap();
    assert_eq!(texts(edited.messages()), ["before", "one", "ONE", "two", "TWO", "3", "3"]);
    assert_eq!(edited.state().get("n").unwrap(), Some(1));
    assert_mentions(&test.requests("clerk").pop().unwrap().body, "JVBERg==");
    let again = branch.branch_before(edited.execution_id(), "e").await.unwrap();
    assert_eq!(again.messages().await.unwrap(), edited.messages()[..5]);
}

#[tokio::test]
async fn a_branch_of_a_compacted_conversation_has_all_its_messages_and_sends_the_model_few() {
    let test = Stage::default();
    let agent = test.agent("clerk", []).compaction(Compaction::above_tokens(2000)).build().unwrap();
    test.scripted().respond_with("clerk", |_| Reply::text("Noted."));
    let mut last = String::new();
    for n in 0..8 {
        last = test
            .runtime()
            .run(&agent, chat(&n.to_string().repeat(3000)))
            .await
            .unwrap()
            .execution_id()
            .to_owned();
    }
    let branch =
        test.runtime().client().conversation(agent.name(), "chat").branch_before(last, "b").await.unwrap();
    assert_eq!(branch.messages().await.unwrap().len(), 14);
    let next = test.runtime().run(&agent, RunInput::new("And?").conversation("b")).await.unwrap();
    assert!(next.messages().len() < 10, "{}", next.messages().len());
}

#[tokio::test]
async fn a_run_is_regenerated_or_edited_with_its_files_state_and_session() {
    let test = Stage::default();
    let (agent, runtime) = (shouter(&test), test.runtime());
    let asked = chat("two").attach(b"%PDF", "image/png").state("user", "ann").session_id("ann");
    runtime.run(&agent, chat("one")).await.unwrap();
    let second = runtime.start(&agent, asked).await.unwrap();
    second.result().await.unwrap();
    runtime.run(&agent, chat("three").state("user", "bob")).await.unwrap();

    let (source, again) =
        (runtime.client().conversation(agent.name(), "chat"), RunInput::instead_of(&second).await.unwrap());
    let branch = source.branch_before(second.execution_id(), "b").await.unwrap();
    let inputs =
        [(again.clone(), "two"), (again.clone().prompt("deux"), "deux"), (again.conversation("b"), "two")];
    for (input, prompt) in inputs {
        let result = runtime.run(&agent, input).await.unwrap();
        assert_eq!(texts(result.messages()), ["one", "ONE", prompt, &prompt.to_uppercase()]);
        assert_eq!(result.state().get("user").unwrap(), Some("ann".to_owned()));
        assert_mentions(&test.requests("clerk").pop().unwrap().body, "JVBERg==");
        let newest = runtime.client().conversations(agent.name()).session("ann").try_next().await.unwrap();
        assert_eq!(newest.unwrap().latest.execution_id, result.execution_id());
    }
    assert_eq!(texts(&source.messages().await.unwrap()), ["one", "ONE", "deux", "DEUX"]);
    assert_eq!(texts(&branch.messages().await.unwrap()), ["one", "ONE", "two", "TWO"]);

    let alone =
        runtime.start(&agent, RunInput::new("solo").history([Message::user("before")])).await.unwrap();
    let result = runtime.run(&agent, RunInput::instead_of(&alone).await.unwrap()).await.unwrap();
    assert_eq!(texts(result.messages()), ["before", "solo", "SOLO"]);
}
