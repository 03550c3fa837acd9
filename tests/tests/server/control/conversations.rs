//! Runs that go on from each other.

use std::time::Duration;

use conductor_ai::{Compaction, Message, ToolContext, ToolDef, ToolError, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, AgentRuntime, ErrorKind, Event, RunInput};
use conductor_ai_tests::{Scene, assert_mentions, by_engine, done, engine, in_time, model, value};
use futures_util::StreamExt;
use futures_util::future::join_all;
use serde_json::json;

use super::{answer, pipeline, results};
use crate::agent_tools::member;
use crate::literal_text::texts;
use crate::steering::Gate;

/// Count, and return so many bytes.
#[tool]
fn count(bytes: usize, ctx: &ToolContext) -> Result<String, ToolError> {
    let count = ctx.state().get::<u64>("count")?.unwrap_or(0) + 1;
    ctx.state().set("count", count)?;
    Ok(format!("{count}{}", "x".repeat(bytes)))
}

fn counting(bytes: usize) -> Reply {
    Reply::call("count", json!({"bytes": bytes}))
}

fn say(prompt: &str) -> RunInput {
    RunInput::new(prompt).conversation("chat/7 ${é}")
}

fn said(messages: &[Message]) -> Vec<&str> {
    messages.iter().filter_map(Message::text).filter(|text| !["", "Continue."].contains(text)).collect()
}

#[tokio::test]
async fn any_process_goes_on_past_a_failed_run_and_reads_and_deletes_it() {
    let text = texts()[2];
    let replies =
        [counting(0), Reply::text(text), counting(0), Reply::error(400, "No."), counting(0), done(), done()];
    let scene = Scene::new(replies);
    let agent = scene.agent().instructions("Be brief.").tool(count::tool()).build().unwrap();
    let run = async |input| in_time(AgentRuntime::new(scene.config()).unwrap().run(&agent, input)).await;
    run(say("one").state("count", u64::MAX - 5).history([Message::user("zero")])).await.unwrap();
    run(say("two")).await.unwrap_err();
    let result = run(say("three").state("new", true)).await.unwrap();

    let kept = ["Be brief.", "zero", "one", text, "two", "three"];
    assert_eq!(said(&scene.last_request().messages), kept);
    let count = u64::MAX - 2;
    assert_eq!(json!(result.state().to_map()), json!({"count": count, "new": true}));
    assert_eq!(results(&result), [value(count.to_string())]);
    let conversation = scene.runtime.client().conversation(&scene.name, "chat/7 ${é}");
    assert_eq!(conversation.messages().await.unwrap(), result.messages());
    let runs = conversation.runs().await.unwrap();
    assert_eq!((runs.len(), runs[1].prompt().await.unwrap()), (3, "two".to_owned()));
    assert_mentions(&runs[1].retry().await.unwrap_err(), "its conversation has gone on");
    assert_mentions(&runs[0].delete().await.unwrap_err(), "its conversation has gone on");
    assert_mentions(
        &run(say("four").history([Message::user("a")])).await.unwrap_err(),
        "only with its first",
    );
    let elsewhere = AgentClient::new(engine().domain("elsewhere")).unwrap();
    assert!(elsewhere.conversation(&scene.name, "chat/7 ${é}").messages().await.unwrap().is_empty());

    conversation.delete().await.unwrap();
    assert_eq!(runs[0].status().await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(said(run(say("anew")).await.unwrap().messages()), ["anew", "done"]);
}

#[tokio::test]
async fn of_messages_at_once_one_runs_and_the_others_are_told_and_one_that_is_sent_again_is_the_same_run() {
    let (scene, gate) = (Scene::new([]), Gate::new());
    model().respond_with(scene.script(), |request| {
        let is_new = request.tool_results().len()
            < request.messages.iter().filter_map(Message::text).filter(|text| text.starts_with('m')).count();
        if is_new { Reply::call("gate", json!({})) } else { done() }
    });
    let agent = scene.agent().tool(gate.tool("gate")).build().unwrap();
    let (mut expected, mut first) = (Vec::new(), None);
    for round in 0..3 {
        let starts = (0..6).map(async |sender| {
            let prompt = format!("m{round}{sender}");
            let started = AgentRuntime::new(scene.config())
                .unwrap()
                .start(&agent, say(&prompt).idempotency_key(&prompt))
                .await;
            started.map(|handle| (prompt, handle))
        });
        let (mut won, lost): (Vec<_>, Vec<_>) = join_all(starts).await.into_iter().partition(Result::is_ok);
        assert_eq!(won.len(), 1, "{won:?} {lost:?}");
        let (prompt, handle) = won.remove(0).unwrap();
        for error in lost.into_iter().filter_map(Result::err) {
            assert_eq!(
                (error.kind(), error.execution_id()),
                (ErrorKind::ConversationBusy, Some(handle.execution_id())),
                "{error}"
            );
        }
        let conversation = scene.runtime.client().conversation(&scene.name, "chat/7 ${é}");
        assert_eq!(conversation.delete().await.unwrap_err().kind(), ErrorKind::StillRunning);
        gate.open();
        answer(&handle).await;
        expected.extend([prompt.clone(), "done".to_owned()]);
        assert_eq!(said(&conversation.messages().await.unwrap()), expected);
        first.get_or_insert((prompt, handle));
    }
    let (key, handle) = first.unwrap();
    let again = scene.runtime.start(&agent, say("again").idempotency_key(key)).await.unwrap();
    assert_eq!(again.execution_id(), handle.execution_id());
}

#[tokio::test]
async fn the_last_run_can_be_retried_and_a_team_has_a_conversation_too() {
    let scene = Scene::new([]);
    let clerk = member(
        &scene,
        "clerk",
        [counting(0), Reply::error(400, "No."), Reply::text("Hello."), counting(0), done()],
    );
    let agent = pipeline(&scene, [clerk.tool(count::tool())]).build().unwrap();
    let handle = scene.runtime.start(&agent, say("I am Ann.")).await.unwrap();
    in_time(handle.result()).await.unwrap_err();
    answer(&handle.retry().await.unwrap()).await;

    let result = in_time(scene.runtime.run(&agent, say("Who am I?"))).await.unwrap();
    assert_eq!(
        (said(result.messages()), results(&result)),
        (vec!["I am Ann.", "Hello.", "Who am I?", "done"], vec![value("2")])
    );
    assert_mentions(&model().requests(&format!("{}_clerk", scene.name))[3].prompt(), "I am Ann.");
}

#[tokio::test]
async fn with_compaction_a_start_does_not_grow_with_the_conversation_which_can_still_be_read_whole() {
    let scene = Scene::new([]);
    model().respond_with(scene.script(), |request| match request.messages[0].text() {
        Some(text) if text.contains("summary") => Reply::text("Much was said."),
        _ => Reply::text("y".repeat(2000)),
    });
    let agent =
        scene.agent().instructions("Talk.").compaction(Compaction::above_tokens(2500)).build().unwrap();
    let mut seeded = Vec::new();
    for number in 0..12 {
        seeded.push(
            in_time(scene.runtime.run(&agent, say(&format!("m{number}")))).await.unwrap().messages().len()
                - 2,
        );
    }
    assert!(seeded.iter().all(|count| *count <= 12), "{seeded:?}");
    assert_mentions(&scene.last_request().body, "Much was said.");
    let messages = scene.runtime.client().conversation(&scene.name, "chat/7 ${é}").messages().await.unwrap();
    let prompts: Vec<String> = (0..12).map(|number| format!("m{number}")).collect();
    assert_eq!(
        (said(&messages).into_iter().step_by(2).collect::<Vec<_>>(), messages.len()),
        (prompts.iter().map(String::as_str).collect(), 24)
    );
}

#[tokio::test]
async fn results_that_would_not_fit_the_next_start_are_cleared_oldest_first() {
    let large = (0..4).fold(counting(250_000), |reply, _| reply.and_call("count", json!({"bytes": 250_000})));
    let scene = Scene::new([large, done(), done()]);
    let tool: ToolDef = count::tool();
    for prompt in ["one", "two"] {
        scene.try_run(scene.agent().tool(tool.clone()), say(prompt)).await.unwrap();
    }
    let cleared: Vec<bool> =
        scene.results().iter().map(|result| json!(result).to_string().contains("cleared")).collect();
    assert_eq!(cleared, [true, false, false, false, false]);
}

#[tokio::test]
async fn nothing_of_a_deleted_run_reaches_the_one_that_gets_its_id() {
    let broken_off = Reply::text("Old words here.").paced(Duration::from_millis(100)).cut_off();
    let call = || Reply::call("charge", json!({}));
    let scene = Scene::hosted(
        "openai/gpt-4o",
        [broken_off, Reply::text("New.").and_call("charge", json!({})), done(), call(), done()],
    );
    let charge = ToolDef::from_blocking_fn("charge", "Charge.", |(): (), ctx: ToolContext| {
        Ok(ctx.idempotency_key().to_owned())
    });
    let agent = scene.agent().tool(charge).build().unwrap();
    let conversation = scene.runtime.client().conversation(&scene.name, "chat/7 ${é}");
    let (mut seen, mut ids) = (Vec::new(), Vec::new());
    for prompt in ["A", "B", "C"] {
        let handle = scene.runtime.start(&agent, say(prompt)).await.unwrap();
        ids.push(handle.execution_id().to_owned());
        let events: Vec<Event> = in_time(handle.events().collect()).await;
        let text =
            |event: &Event| if let Event::Text { text, .. } = event { text.clone() } else { String::new() };
        let keys = handle.result().await.map(|result| results(&result)).unwrap_or_default();
        seen.push((
            scene.last_request().prompt().to_owned(),
            events.iter().map(text).collect::<String>(),
            keys,
        ));
        conversation.delete().await.unwrap();
    }
    assert_eq!([(&*seen[1].0, &*seen[1].1), (&*seen[2].0, &*seen[2].1)], [("B", "New.done"), ("C", "done")]);

    model().script(scene.script(), [call(), done()]);
    let again = in_time(scene.runtime.run(&agent, say("C"))).await.unwrap();
    assert_eq!(ids == [again.execution_id(); 3], by_engine(true, false));
    assert_ne!(results(&again)[0], seen[2].2[0]);
}
