//! Mail takes effect once, or is refused.

use std::time::Duration;

use conductor_ai::{Inbox, OnDeadline, Plan, Planner, Strategy, ToolCall, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, ErrorKind, Event, Outcome, RunInput, Status};
use conductor_ai_tests::{Log, Stage, by_engine, done, in_time, value};
use futures_util::StreamExt;
use serde_json::json;

use super::{Gate, logging};

fn call(tool: &str) -> Reply {
    Reply::call(tool, json!({}))
}

/// The texts of the latest request of `agent`.
fn texts(test: &Stage, agent: &str) -> Vec<String> {
    test.requests(agent)
        .pop()
        .unwrap()
        .messages
        .iter()
        .filter_map(|message| Some(message.text()?.to_owned()))
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_at_any_moment_and_a_retry_run_no_call_under_a_new_key() {
    let test = Stage::default();
    let keys = Log::default();
    let agent = test.agent("worker", []).tool(logging("work", &keys)).build().unwrap();
    test.scripted().respond_with("worker", |request| {
        if request.tool_results().len() < 6 { call("work").and_call("work", json!({})) } else { done() }
    });
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..by_engine(12, 40) {
        let mut handle = test.runtime().start(&agent, "go").await.unwrap();
        for _ in 0..3 {
            tokio::time::sleep(Duration::from_micros(rng.u64(..by_engine(150_000, 4000)))).await;
            if rng.bool() {
                drop(handle.pause().await);
            }
            if handle.cancel("now").await.is_ok() {
                handle = handle.retry().await.unwrap();
            }
        }
        let result = in_time(handle.result()).await.unwrap();
        let own: std::collections::BTreeSet<_> =
            keys.entries().into_iter().filter(|key| key.starts_with(handle.execution_id())).collect();
        assert_eq!((own.len(), result.tool_calls().len()), (6, 6));
        assert!(result.tool_calls().iter().all(|done| done.result == value("work is done")));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_two_retries_or_two_answers_at_once_one_is_refused() {
    let test = Stage::default();
    let replies = [call("listen"), call("listen"), done()];
    let agent = test
        .agent("listener", replies)
        .tool(ToolDef::wait_for_message("listen", "Listen.", Inbox::one()))
        .build()
        .unwrap();
    let handle = test.runtime().start(&agent, "go").await.unwrap();
    in_time(handle.next_wait()).await.unwrap();
    handle.cancel("").await.unwrap();
    let retries = <[_; 2]>::from(tokio::join!(handle.retry(), handle.retry()));
    assert_eq!(
        retries.iter().filter_map(|retry| Some(retry.as_ref().err()?.kind())).collect::<Vec<_>>(),
        [ErrorKind::StillRunning]
    );

    let wait = handle.next_wait().await.unwrap().unwrap();
    let answers = <[_; 2]>::from(tokio::join!(wait.respond("one"), wait.respond("one")));
    assert_eq!(
        answers.iter().filter_map(|answer| Some(answer.as_ref().err()?.kind())).collect::<Vec<_>>(),
        [ErrorKind::NothingWaiting]
    );
    assert_ne!(in_time(handle.next_wait()).await.unwrap().unwrap().id(), wait.id());
}

#[tokio::test]
async fn a_signal_is_shown_or_refused_and_two_equal_ones_both_arrive() {
    let (test, turn, end) = (Stage::default(), Gate::default(), Gate::default());
    let hook = end.clone();
    let agent =
        test.agent("reader", [call("wait"), done()]).tool(turn.tool("wait")).on_agent_end(move |_, _| {
            let hook = hook.clone();
            async move {
                hook.pass("").await;
                Ok(None)
            }
        });
    let handle = test.runtime().start(&agent.build().unwrap(), "go").await.unwrap();
    turn.reached(1).await;
    for _ in 0..2 {
        handle.signal("Hurry.").await.unwrap();
    }
    turn.open();
    end.reached(1).await;
    assert_eq!(handle.signal("Too late.").await.unwrap_err().kind(), ErrorKind::NotRunning);
    end.open();
    in_time(handle.result()).await.unwrap();
    assert_eq!(texts(&test, "reader"), ["go", "", "Hurry.", "Hurry."]);
}

#[tokio::test]
async fn a_signal_a_pause_and_a_stop_reach_the_member_that_is_speaking() {
    let (test, gate, second) = (Stage::default(), Gate::default(), Gate::default());
    let first = test
        .agent("first", [call("wait"), call("again"), done()])
        .tools([gate.tool("wait"), second.tool("again")]);
    let members = [first.build().unwrap(), test.agent("last", []).build().unwrap()];
    let team = test.team("team").agents(members, Strategy::sequential()).build().unwrap();
    let handle = test.runtime().start(&team, "go").await.unwrap();
    gate.reached(1).await;
    handle.signal("In French.").await.unwrap();
    handle.pause().await.unwrap();
    gate.open();
    in_time(handle.events().any(async |event| matches!(event, Event::ToolResult { .. }))).await;
    assert_eq!((handle.status().await.unwrap(), test.requests("first").len()), (Status::Paused, 1));

    handle.resume().await.unwrap();
    second.reached(1).await;
    assert_eq!(texts(&test, "first").last().unwrap(), "In French.");
    handle.stop().await.unwrap();
    second.open();
    assert_eq!(in_time(handle.result()).await.unwrap_err().outcome(), Some(&Outcome::Stopped));
    assert_eq!((test.requests("first").len(), test.requests("last").len()), (2, 0));
}

#[tokio::test]
async fn a_message_is_kept_with_no_process_serving_the_run() {
    let test = Stage::default();
    let listen = ToolDef::wait_for_message("listen", "Listen.", Inbox::one());
    let agent = test
        .agent("listener", [call("listen"), done()])
        .tool(listen)
        .on_agent_end(async |_, _| Ok(None))
        .build()
        .unwrap();
    test.runtime().deploy(&agent).await.unwrap();
    let handle = test.runtime().client().start_deployed(agent.name(), "go").await.unwrap();
    handle.send_message("␀ and \u{fdd0} and \0").await.unwrap();
    let result =
        in_time(test.runtime().attach(&agent, handle.execution_id()).await.unwrap().result()).await.unwrap();
    assert_eq!(
        result.tool_calls()[0].result,
        value(json!({"messages": [{"message": "␀ and \u{fdd0} and \0"}]}))
    );
}

#[tokio::test]
async fn a_deadline_holds_with_no_process_serving_the_run() {
    let (test, keys) = (Stage::default(), Log::default());
    let agent = test.agent("payer", [call("pay")]).tool(logging("pay", &keys).with_approval_required());
    let agent = agent.wait_deadline(Duration::from_secs(5), OnDeadline::End).build().unwrap();
    let runtime = AgentRuntime::new(test.config()).unwrap();
    let handle = runtime.start(&agent, "go").await.unwrap();
    let wait = in_time(handle.next_wait()).await.unwrap().unwrap();
    runtime.shutdown().await;
    assert_eq!(in_time(handle.result()).await.unwrap_err().outcome(), Some(&Outcome::TimedOut));
    assert_eq!(
        (wait.approve("").await.unwrap_err().kind(), keys.entries().len()),
        (ErrorKind::NothingWaiting, 0)
    );
}

#[tokio::test]
async fn a_reader_who_goes_on_after_an_open_wait_is_told_of_it_again() {
    let test = Stage::default();
    let agent =
        test.agent("payer", [call("pay")]).tool(logging("pay", &Log::default()).with_approval_required());
    let handle = test.runtime().start(&agent.build().unwrap(), "go").await.unwrap();
    let mut waits = handle
        .events_after("")
        .unwrap()
        .filter(|timed| std::future::ready(matches!(timed.event, Event::Waiting(_))));
    let told = in_time(waits.next()).await.unwrap();
    let again = in_time(handle.events_after(&told.position).unwrap().next()).await.unwrap();
    assert_eq!(json!(again.event), json!(told.event));
}

#[tokio::test]
async fn a_no_to_a_question_in_a_plan_runs_no_later_step() {
    let (test, keys) = (Stage::default(), Log::default());
    let planner = test.agent("planner", []).build().unwrap();
    let team =
        test.team("team").agents([planner.clone()], Strategy::plan_execute(Planner::new(planner.name())));
    let team = team.tools([ToolDef::human("ask", "Ask."), logging("pay", &keys)]).build().unwrap();
    let plan = Plan::new().then(ToolCall::new("a", "ask", json!({"question": "Pay?"}))).then(ToolCall::new(
        "b",
        "pay",
        json!({}),
    ));
    let handle = test.runtime().start(&team, RunInput::new("go").plan(plan)).await.unwrap();
    in_time(handle.next_wait()).await.unwrap().unwrap().reject("No.").await.unwrap();
    let error = in_time(handle.result()).await.unwrap_err();
    assert_eq!(
        (error.outcome(), error.reason(), keys.entries().len()),
        (Some(&Outcome::Rejected), Some("No."), 0)
    );
}

#[tokio::test]
async fn a_member_that_fails_ends_its_siblings_calls_and_a_retry_repeats_none_that_has_finished() {
    let (test, gate, keys) = (Stage::default(), Gate::default(), Log::default());
    let slow = test
        .agent("slow", [call("note"), call("wait"), done()])
        .tools([logging("note", &keys), gate.tool("wait")]);
    let broken =
        test.agent("broken", [Reply::error(401, "No.").paced(Duration::ZERO), done()]).on_agent_start({
            let gate = gate.clone();
            move |_, _| {
                let gate = gate.clone();
                async move {
                    gate.reached(1).await;
                    Ok(None)
                }
            }
        });
    let team =
        test.team("team").agents([slow.build().unwrap(), broken.build().unwrap()], Strategy::parallel());
    let handle = test.runtime().start(&team.build().unwrap(), "go").await.unwrap();
    assert!(in_time(handle.result()).await.unwrap_err().model_error().is_some());

    gate.open();
    in_time(handle.retry().await.unwrap().result()).await.unwrap();
    let waited = gate.keys.entries();
    assert_eq!((keys.entries().len(), waited.len(), &waited[0]), (1, 2, &waited[1]));
}

#[tokio::test]
async fn a_signal_between_two_members_reaches_the_next_and_is_refused_if_there_is_none() {
    let strategies = [Strategy::sequential(), Strategy::round_robin(conductor_ai::Turns::up_to(2))];
    for strategy in strategies {
        let (test, gates) = (Stage::default(), [Gate::default(), Gate::default()]);
        let member = |name, gate: &Gate| {
            let gate = gate.clone();
            let hold = move |_, _| {
                let gate = gate.clone();
                async move {
                    gate.pass("").await;
                    Ok(None)
                }
            };
            test.agent(name, [done()]).on_agent_end(hold).build().unwrap()
        };
        let team =
            test.team("team").agents([member("first", &gates[0]), member("last", &gates[1])], strategy);
        let handle = test.runtime().start(&team.build().unwrap(), "go").await.unwrap();
        gates[0].reached(1).await;
        handle.signal("In French.").await.unwrap();
        gates[0].open();
        gates[1].reached(1).await;
        assert!(texts(&test, "last").concat().contains("In French."));
        assert_eq!(handle.signal("In Dutch.").await.unwrap_err().kind(), ErrorKind::NotRunning);
    }
}

#[tokio::test]
async fn an_answer_or_a_message_that_is_larger_than_a_result_arrives_whole() {
    let (test, long) = (Stage::default(), "x".repeat(300_000));
    let tools = [ToolDef::human("ask", "Ask."), ToolDef::wait_for_message("listen", "Listen.", Inbox::one())];
    let replies = [Reply::call("ask", json!({"question": "Well?"})), call("listen"), done()];
    let agent = test.agent("clerk", replies).tools(tools).on_tool_end(async |_, _| Ok(None));
    let handle = test.runtime().start(&agent.build().unwrap(), "go").await.unwrap();
    while let Some(wait) = in_time(handle.next_wait()).await.unwrap() {
        wait.respond(long.clone()).await.unwrap();
    }
    assert_eq!(json!(test.requests("clerk")[2].tool_results()).to_string().matches(&long).count(), 2);
}

#[tokio::test]
async fn a_fork_repeats_no_call_whose_result_had_yet_to_be_checked() {
    let (test, gate, keys) = (Stage::default(), Gate::default(), Log::default());
    let agent = test
        .agent("clerk", [call("pay").and_call("wait", json!({})), done()])
        .tools([logging("pay", &keys).with_sequential(), gate.tool("wait").with_sequential()])
        .on_tool_end(async |_, _| Ok(Some(value("checked"))))
        .build()
        .unwrap();
    let handle = test.runtime().start(&agent, "go").await.unwrap();
    gate.reached(1).await;
    handle.cancel("").await.unwrap();
    gate.open();
    let calls = handle.events().filter_map(async |event| match event {
        Event::ToolCall { call, .. } => Some(call.id),
        _ => None,
    });
    let ids: Vec<String> = in_time(calls.collect()).await;
    let fork = test.runtime().fork(&agent, handle.execution_id(), &ids[1]).await.unwrap();
    in_time(fork.result()).await.unwrap();
    assert_eq!(
        (keys.entries().len(), test.requests("clerk")[1].tool_results()),
        (1, vec![&value("checked"); 2])
    );
}
