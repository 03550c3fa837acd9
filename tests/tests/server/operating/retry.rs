//! Taking a run on from where it stopped, and from another process.

use std::error::Error as _;
use std::time::Duration;

use conductor_ai::{Agent, Strategy, ToolError, Turns};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, ErrorKind, Event, Outcome, RunHandle, RunInput, RunResult};
use conductor_ai_tests::{
    Log, Scene, assert_error, assert_mentions, done, engine, eventually, in_time, model, value,
};
use futures_util::StreamExt;
use serde_json::json;

use super::{note, noting, sorted};
use crate::agent_tools::member;
use crate::steering::Gate;
use crate::teams::team;

fn outage() -> Reply {
    Reply::error(401, "The key has expired.")
}

/// Sees the run end with `outcome`, and gives the handle of its retry.
async fn retried(handle: &RunHandle, outcome: &Outcome) -> RunHandle {
    let error = in_time(handle.result()).await.unwrap_err();
    assert_eq!(error.outcome(), Some(outcome), "{error}");
    handle.retry().await.unwrap()
}

async fn answer(handle: &RunHandle) -> RunResult {
    in_time(handle.result()).await.unwrap()
}

#[tokio::test]
async fn a_run_goes_on_after_each_failure_of_its_model_and_repeats_no_call() {
    let replies = [noting(&["a", "bad"]), noting(&["bad"]), outage(), noting(&["b"]), outage(), done()];
    let (scene, log) = (Scene::new(replies), Log::default());
    let first = scene.runtime.start(&scene.agent().tool(note(&log)).build().unwrap(), "go").await.unwrap();
    let handle = retried(&retried(&first, &Outcome::Failed).await, &Outcome::Failed).await;

    let result = answer(&handle).await;
    assert_eq!(
        (result.execution_id(), result.text(), result.tool_calls().len()),
        (first.execution_id(), "done", 4)
    );
    assert_eq!(
        (sorted(&log), &scene.results()[3]),
        (["a", "b", "bad", "bad"].map(String::from).into(), &value("b after [a]"))
    );
}

#[tokio::test]
async fn a_hooks_failure_is_given_plainly_with_the_call_that_ran_and_a_mended_hook_takes_the_run_on() {
    let scene = Scene::new([noting(&["a"]), noting(&["secret"]), done()]);
    let log = Log::default();
    let broken = scene.agent().tool(note(&log)).on_tool_end(async |ended, _| {
        if ended.call.arguments["word"] == "secret" {
            Err(ToolError::terminal("the masker is down"))
        } else {
            Ok(None)
        }
    });
    let error = scene.try_run(broken, "go").await.unwrap_err();
    assert_eq!(error.reason(), Some("the hook `on_tool_end` failed: the masker is down"));
    assert_eq!(error.source().unwrap().to_string(), error.reason().unwrap());
    let calls = error.progress().unwrap().tool_calls();
    assert_eq!((calls.len(), &calls[1].call.arguments), (2, &json!({"word": "secret"})));
    assert_error(&calls[1].result, "has run");
    assert!(!json!(error).to_string().contains("secret after"));

    let mended =
        scene.agent().tool(note(&log)).on_tool_end(async |_, _| Ok(Some(value("masked")))).build().unwrap();
    let other = AgentRuntime::new(scene.config()).unwrap();
    answer(&other.attach(&mended, error.execution_id().unwrap()).await.unwrap().retry().await.unwrap()).await;
    assert_eq!(
        (scene.results(), sorted(&log)),
        (vec![value("a after []"), value("masked")], vec!["a".into(), "secret".into()])
    );
}

#[tokio::test]
async fn a_team_goes_on_in_the_member_that_failed() {
    let strategies = [Strategy::sequential(), Strategy::parallel(), Strategy::round_robin(Turns::up_to(2))];
    for strategy in strategies {
        let (scene, log) = (Scene::new([]), Log::default());
        let tool = note(&log);
        // Beside each other, the first is cancelled in its model's call, when the second fails.
        let is_parallel = strategy == Strategy::parallel();
        let pause = Duration::from_secs(if is_parallel { 60 } else { 0 });
        let replies = [noting(&["a"]), Reply::text("First.").paced(pause), Reply::text("First.")];
        let (first, name) =
            (member(&scene, "first", replies).tool(tool.clone()), format!("{}_first", scene.name));
        let second = member(&scene, "second", [noting(&["b"]), outage(), Reply::text("Second.")]).tool(tool);
        let second = second.on_agent_start(move |_, _| {
            let name = name.clone();
            async move {
                while model().requests(&name).len() < 2 {
                    tokio::time::sleep(Duration::from_millis(25)).await;
                }
                Ok(None)
            }
        });
        let team =
            team(&scene, &[first, second].map(|member| member.build().unwrap()), strategy).build().unwrap();
        let result =
            answer(&retried(&scene.runtime.start(&team, "go").await.unwrap(), &Outcome::Failed).await).await;
        assert_mentions(&result.text(), "Second.");
        assert_eq!((sorted(&log), result.tool_calls().len()), (vec!["a".into(), "b".into()], 2));
    }
}

#[tokio::test]
async fn a_run_that_was_cancelled_or_timed_out_makes_only_its_unfinished_call_again() {
    for outcome in [Outcome::Cancelled, Outcome::TimedOut] {
        let replies = [noting(&["a"]), noting(&["b"]).and_call("gate", json!({})), done()];
        let (scene, log, gate) = (Scene::new(replies), Log::default(), Gate::new());
        let agent = scene.agent().tools([note(&log), gate.tool("gate")]).build().unwrap();
        let input = if outcome == Outcome::TimedOut {
            RunInput::new("go").timeout(Duration::from_secs(10))
        } else {
            "go".into()
        };
        let handle = scene.runtime.start(&agent, input).await.unwrap();
        let mut events = handle
            .events()
            .filter(|event| std::future::ready(matches!(event, Event::ToolResult { .. })))
            .skip(1);
        in_time(events.next()).await.unwrap();
        gate.entered(1).await;
        assert_eq!(handle.retry().await.unwrap_err().kind(), ErrorKind::StillRunning);
        if outcome == Outcome::Cancelled {
            handle.cancel("by mistake").await.unwrap();
        }
        gate.entered(2).await;
        let error = in_time(handle.result()).await.unwrap_err();
        assert_eq!(error.progress().unwrap().tool_calls()[1].result, value("b after [a]"));

        gate.open();
        answer(&retried(&handle, &outcome).await).await;
        assert_eq!((sorted(&log), &scene.results()[2]), (vec!["a".into(), "b".into()], &value("through")));
    }
}

#[tokio::test]
async fn a_judge_that_gave_no_verdict_is_asked_again() {
    let (scene, judge) =
        (Scene::new([done(), done()]), Scene::new([Reply::text("Hm."), Reply::text(r#"{"passed": true}"#)]));
    let agent =
        scene.agent().output_guardrail(conductor_ai::Guardrail::model("kind", &judge.model, "Be kind."));
    let handle = scene.runtime.start(&agent.build().unwrap(), "go").await.unwrap();
    assert_eq!(
        in_time(handle.result()).await.unwrap_err().reason(),
        Some("the guardrail `kind` gave no verdict")
    );
    assert_eq!(answer(&handle.retry().await.unwrap()).await.messages().len(), 2);
    assert_eq!(judge.requests().len(), 2);
}

#[tokio::test]
async fn a_run_that_its_own_rules_have_ended_is_not_retried() {
    let (scene, log) = (Scene::new([noting(&["a"]), done()]), Log::default());
    let agent = scene.agent().tool(note(&log)).max_turns(1).build().unwrap();
    for problem in ["`TurnLimit`", "it has finished"] {
        let handle = scene.runtime.start(&agent, "go").await.unwrap();
        drop(in_time(handle.result()).await);
        let error = handle.retry().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_mentions(&error, problem);
    }
    assert_eq!(scene.runtime.handle("0-0").retry().await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn another_process_attaches_to_a_run_even_a_stateful_one_but_not_across_domains() {
    for is_stateful in [false, true] {
        let (scene, log) = (Scene::new([noting(&["a"]), done()]), Log::default());
        let agent = scene.agent().tool(note(&log).with_approval_required());
        let agent = if is_stateful { agent.stateful() } else { agent };
        let (begun, _) = scene.run_to_wait(agent.clone()).await;
        scene.runtime.shutdown().await;

        let (agent, other) = (agent.build().unwrap(), AgentRuntime::new(scene.config()).unwrap());
        let stranger = Agent::builder("stranger").model(&scene.model).build().unwrap();
        assert_mentions(
            &other.attach(&stranger, begun.execution_id()).await.unwrap_err(),
            "and not of `stranger`",
        );
        if !is_stateful {
            let staging = AgentRuntime::new(engine().domain("staging")).unwrap();
            assert_mentions(
                &staging.attach(&agent, begun.execution_id()).await.unwrap_err(),
                "`Config::domain`",
            );
        }
        let handle = other.attach(&agent, begun.execution_id()).await.unwrap();
        handle.approve("").await.unwrap();
        assert_eq!(answer(&handle).await.tool_calls()[0].result, value("a after []"));
        eventually(async || other.health() == conductor_ai_runtime::Health::Idle).await;
    }
}
