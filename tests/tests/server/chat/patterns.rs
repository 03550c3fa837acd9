//! Live text behind a pattern guardrail, and what an interrupted run keeps of it.

use std::time::Duration;

use conductor_ai::{Guardrail, OnFail, Strategy};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, Event, Outcome};
use conductor_ai_tests::{Stage, assert_mentions, done, in_time};
use futures_util::StreamExt;
use serde_json::json;

use super::{chat, read, stalling, texts};

fn cards() -> Guardrail {
    Guardrail::deny_pattern("cards", r"\d{4} \d{4}")
}

#[tokio::test]
async fn a_stop_from_another_process_keeps_the_text_that_was_shown_and_nothing_that_was_held_back() {
    let test = Stage::default();
    let agent = test.agent("clerk", [stalling("Not 1111 2222 but 3333 "), done()]);
    let agent = agent.output_guardrail(cards().replace_with("[card]")).build().unwrap();
    let run = test.runtime().start(&agent, chat("Which card?")).await.unwrap();
    assert_eq!(read(&run, |shown| shown.contains("but ")).await, "Not [card] but ");

    let elsewhere = AgentClient::new(test.config()).unwrap();
    elsewhere.handle(run.execution_id()).cancel("Stop.").await.unwrap();
    assert_eq!(read(&run, |_| false).await, "Not [card] but ");
    test.runtime().run(&agent, chat("Go on.")).await.unwrap();
    let said = ["Which card?", "Not [card] but ", "Go on.", "done"];
    assert_eq!(texts(&test.requests("clerk")[1].messages), said[..3]);
    assert_eq!(texts(&elsewhere.conversation(agent.name(), "chat").messages().await.unwrap()), said);
}

#[tokio::test]
async fn so_does_a_timeout_and_a_retry_begins_the_reply_again() {
    let test = Stage::default();
    let agent = test.agent("clerk", [stalling("One two "), Reply::text("Another.")]).build().unwrap();
    let run = test.runtime().start(&agent, chat("Count.").timeout(Duration::from_secs(8))).await.unwrap();
    let error = run.result().await.unwrap_err();
    assert_eq!(
        (error.outcome(), texts(error.progress().unwrap().messages())),
        (Some(&Outcome::TimedOut), vec!["Count.", "One two "])
    );
    let run = run.retry().await.unwrap();
    assert_eq!(texts(run.result().await.unwrap().messages()), ["Count.", "Another."]);
    assert_eq!(read(&run, |_| false).await, "Another.");
}

#[tokio::test]
async fn a_match_is_in_no_event_and_a_refused_reply_is_taken_back() {
    let (test, pace) = (Stage::default(), Duration::from_millis(60));
    let replies = [
        Reply::text("It is 1111 2222 I think.").reasoning("Is it 1111 2222 then?").paced(pace),
        Reply::text("I cannot say."),
    ];
    let agent = test.agent("clerk", replies).output_guardrail(cards()).build().unwrap();
    let run = test.runtime().start(&agent, "Which card?").await.unwrap();
    let (events, shown) = tokio::join!(in_time(run.events().collect::<Vec<Event>>()), read(&run, |_| false));
    assert!(!json!(events).to_string().replace(run.execution_id(), "").contains("1111"), "{events:?}");
    assert_eq!(shown, "I cannot say.");
}

#[tokio::test]
async fn an_answer_that_a_person_has_reviewed_comes_once_and_whole() {
    let test = Stage::default();
    let agent = test
        .agent("clerk", [Reply::text("It is 1111 2222.")])
        .output_guardrail(cards().on_fail(OnFail::AskHuman));
    let run = test.runtime().start(&agent.build().unwrap(), "Which card?").await.unwrap();
    run.next_wait().await.unwrap().unwrap().respond("The blue one.").await.unwrap();
    assert_eq!(read(&run, |_| false).await, "The blue one.");
}

#[tokio::test]
async fn a_teams_pattern_lets_its_members_text_through_and_a_stop_keeps_that() {
    let test = Stage::default();
    let members = [
        test.agent("first", [Reply::text("Try 1111 2222. "), done()]).build().unwrap(),
        test.agent("second", [stalling("I agree "), done()]).build().unwrap(),
    ];
    let team = test.team("team").agents(members, Strategy::sequential());
    let team = team.output_guardrail(cards().replace_with("[card]")).build().unwrap();
    let run = test.runtime().start(&team, chat("Which card?")).await.unwrap();
    assert_eq!(read(&run, |shown| shown.ends_with("agree ")).await, "Try [card]. I agree ");
    run.cancel("Stop.").await.unwrap();
    test.runtime().run(&team, chat("Go on.")).await.unwrap();
    let prompt = test.requests("first")[1].prompt().to_owned();
    for said in ["Try [card].", "I agree"] {
        assert_mentions(&prompt, said);
    }
}
