//! When events come, and going on from a position.

use std::time::Duration;

use conductor_ai::{Guardrail, Http, Strategy, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, ErrorKind, Event, RunHandle, TimedEvent};
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{Log, Scene, done, in_time, model, value};
use futures_util::StreamExt;
use serde_json::json;

use super::{note, noting};
use crate::agent_tools::member;
use crate::steering::Gate;
use crate::teams::team;

async fn all_after(handle: &RunHandle, position: &str) -> Vec<TimedEvent> {
    in_time(handle.events_after(position).unwrap().collect()).await
}

/// Reads each event through a connection of its own, and says yes to every wait.
async fn one_by_one(scene: &Scene, run: &str, mut position: String) -> Vec<TimedEvent> {
    let mut events = Vec::new();
    loop {
        let handle = AgentClient::new(scene.config()).unwrap().handle(run);
        let timed = in_time(handle.events_after(&position).unwrap().next()).await.unwrap();
        position.clone_from(&timed.position);
        if let Event::Waiting(wait) = &timed.event {
            wait.approve("").await.unwrap();
        }
        events.push(timed);
        if matches!(events[events.len() - 1].event, Event::Ended(_)) {
            return events;
        }
    }
}

/// Without what depends on when they were read, and without their order.
fn facts(events: &[TimedEvent]) -> Vec<String> {
    let lasting =
        events.iter().filter(|timed| !matches!(timed.event, Event::Waiting(_) | Event::Text { .. }));
    let mut facts: Vec<String> =
        lasting.map(|timed| json!([json!(timed)["time"], timed.event]).to_string()).collect();
    facts.sort();
    facts
}

#[tokio::test]
async fn a_reader_who_reconnects_after_each_event_misses_and_repeats_none() {
    let (scene, log) = (Scene::new([]), Log::default());
    let tools = [note(&log), crate::tools::echo::tool().with_approval_required()];
    let replies = [
        vec![noting(&["a", "bad"]), noting(&["b"]), done()],
        vec![Reply::call("echo", json!({"text": "c"})), done()],
    ];
    let members = ["left", "right"]
        .into_iter()
        .zip(replies)
        .map(|(role, replies)| member(&scene, role, replies).tools(tools.clone()).build().unwrap());
    let handle = scene
        .runtime
        .start(&team(&scene, &members.collect::<Vec<_>>(), Strategy::parallel()).build().unwrap(), "go")
        .await
        .unwrap();

    let live = one_by_one(&scene, handle.execution_id(), String::new()).await;
    let whole = all_after(&handle, " ").await;
    assert_eq!((facts(&live), facts(&whole).len()), (facts(&whole), 15));
    for (index, timed) in live.iter().enumerate().step_by(4) {
        let rest = all_after(&handle, &timed.position).await;
        assert_eq!(facts(&rest), facts(&live[(index + 1).min(live.len() - 1)..]), "after {timed:?}");
        // Live text has the time at which it arrived.
        let is_live = matches!(timed.event, Event::Text { .. });
        assert!(timed.position.len() < 300 && (is_live || timed.time <= whole[whole.len() - 1].time));
    }

    for (run, position) in [
        ("0-0", &*live[3].position),
        (handle.execution_id(), "17"),
        (handle.execution_id(), &"W".repeat(100_000)),
    ] {
        assert_eq!(
            scene.runtime.handle(run).events_after(position).err().unwrap().kind(),
            ErrorKind::Invalid
        );
    }
}

#[tokio::test]
async fn text_goes_on_in_the_middle_of_a_reply_and_events_go_on_after_a_retry() {
    let answer = "Once upon a time, 終わり and so on";
    let scene = Scene::hosted(
        "openai/gpt-4o-mini",
        [Reply::error(401, "No."), Reply::text(answer).paced(Duration::from_millis(150))],
    );
    let first = scene.runtime.start(&scene.agent().build().unwrap(), "go").await.unwrap();
    let failed = all_after(&first, "").await;
    assert!(matches!(&failed[..], [_, TimedEvent { event: Event::Ended(Err(_)), .. }]), "{failed:?}");

    let handle = first.retry().await.unwrap();
    let events = one_by_one(&scene, handle.execution_id(), failed[1].position.clone()).await;
    let text = |events: &[TimedEvent]| {
        events.iter().filter_map(|timed| json!(timed)["text"].as_str().map(str::to_owned)).collect::<String>()
    };
    assert_eq!((&*text(&events), facts(&events).len()), (answer, 1));
    assert_eq!(text(&events[..1]) + &text(&all_after(&handle, &events[0].position).await), answer);
}

#[tokio::test]
async fn a_result_comes_when_its_own_call_ends_unless_something_may_change_it() {
    let (scene, log, gate) = (Scene::new([]), Log::default(), Gate::new());
    let clerk = member(&scene, "clerk", [Reply::text("Filed.")]).build().unwrap();
    let large = "x".repeat(2000);
    let others = [
        ("get", json!({})),
        (clerk.name(), json!({"request": "go"})),
        ("echo", json!({"text": "1234"})),
        ("gate", json!({})),
    ];
    model().script(
        &scene.name,
        [
            others
                .into_iter()
                .fold(noting(&[&large, "bad"]), |reply, (tool, given)| reply.and_call(tool, given)),
            done(),
        ],
    );
    let masked = crate::tools::echo::tool()
        .with_output_guardrail(Guardrail::deny_pattern("code", "1234").replace_with("[code]"));
    let get = ToolDef::http("get", "Get.", Http::get(endpoint(json!({"a": 1})).await.0));
    let agent = scene
        .agent()
        .tools([note(&log), get, ToolDef::agent(&clerk), masked, gate.tool("gate")])
        .build()
        .unwrap();
    let handle = scene.runtime.start(&agent, "go").await.unwrap();

    let mut results = handle.events().filter_map(|event| {
        std::future::ready(if let Event::ToolResult { call, .. } = event { Some(call) } else { None })
    });
    let mut told: Vec<_> = in_time(results.by_ref().take(4).collect()).await;
    assert!(told.iter().all(|ended| ended.call.name != "echo"));
    gate.open();
    told.extend(in_time(results.collect::<Vec<_>>()).await);
    let calls = handle.result().await.unwrap().tool_calls().to_vec();
    told.sort_by_key(|ended| calls.iter().position(|call| call == ended));
    assert_eq!((&told, &calls[4].result), (&calls, &value("[code]")));
}
