//! Text that reaches a handle while it is being written.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use conductor_ai::{Agent, AgentBuilder, Guardrail, Strategy, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, AgentRuntime, Config, Event};
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{HOSTED_MODELS, Log, Scene, eventually, in_time, model};
use futures_util::{Stream, StreamExt};
use serde_json::json;
use tokio::io::AsyncReadExt;

use super::{ANTHROPIC, OPENAI, all_events, shown, start, worker_process};
use crate::dependability::behind;
use crate::tools::echo;

const ANSWER: &str = "Once upon a ${workflow.secrets.TOKEN} \n\ndata: 終わり ";
const MASKED: &str = "Pay with [card] today.";
const PACE: Duration = Duration::from_millis(60);

/// Reads until the screen shows `text`.
async fn read_up_to(events: &mut (impl Stream<Item = Event> + Unpin), text: &str) -> Vec<Event> {
    let mut read = Vec::new();
    while shown(&read).last().is_none_or(|(_, so_far)| so_far != text) {
        read.push(in_time(events.next()).await.unwrap_or_else(|| panic!("{read:?}")));
    }
    read
}

fn hosted_member(scene: &Scene, role: &str, replies: impl IntoIterator<Item = Reply>) -> AgentBuilder {
    let name = format!("{}_{role}", scene.name);
    model().script(&name, replies);
    Agent::builder(&name).model(model().hosted(format!("openai/{name}")))
}

#[tokio::test]
async fn text_and_reasoning_reach_another_client_before_the_reply_is_whole() {
    for family in HOSTED_MODELS {
        let scene = Scene::hosted(family, [Reply::text(ANSWER).reasoning("Let me see.").stalled_after(7)]);
        let started = start(&scene, scene.agent()).await;
        let handle = AgentClient::new(scene.config()).unwrap().handle(started.execution_id());
        let events = read_up_to(&mut handle.events(), "Once upon a ${workflow.secrets.TOKEN} ").await;

        let thought = |event: &Event| {
            if let Event::Reasoning { text, .. } = event { text.clone() } else { String::new() }
        };
        assert_eq!(events.iter().map(thought).collect::<String>(), "Let me see.", "{family}");
        assert!(matches!(events[0], Event::ModelCall { .. }), "{events:?}");
        handle.cancel("seen").await.unwrap();
    }
}

#[tokio::test]
async fn the_pieces_add_up_whichever_are_lost_and_for_a_reader_who_comes_after_the_end() {
    for every in [1, 3] {
        let pushes = Log::<()>::default();
        let sent = pushes.clone();
        let lossy = proxy(move |request: Passing| {
            let is_piece = request.parts.method == "POST" && request.is_to("/events/");
            is_piece.then(|| pushes.push(()));
            let is_lost = is_piece && pushes.entries().len() % every == 0;
            async move { if is_lost { StatusCode::OK.into_response() } else { request.forward().await } }
        });
        let first = Reply::text("I will look.").and_call("echo", json!({"text": "a"}));
        let scene = Scene::hosted(ANTHROPIC, [first.paced(PACE), Reply::text(ANSWER).paced(PACE)]);
        let runtime = AgentRuntime::new(behind(lossy.await, &scene)).unwrap();
        let handle = runtime.start(&scene.agent().tool(echo::tool()).build().unwrap(), "go").await.unwrap();
        let expected = ["I will look.", ANSWER].map(|text| (&*scene.name, text.to_owned()));
        assert_eq!(shown(&all_events(&handle).await), expected);
        assert_eq!(shown(&all_events(&handle).await), expected);
        assert!(!sent.entries().is_empty(), "no piece has passed the proxy");
    }
}

#[tokio::test]
async fn a_call_that_breaks_off_is_discarded_before_it_is_made_again() {
    for family in HOSTED_MODELS {
        let broken = Reply::text("A false start that ends").paced(PACE * 5).broken_after(4);
        let scene = Scene::hosted(family, [broken, Reply::text(ANSWER)]);
        let events = all_events(&start(&scene, scene.agent()).await).await;
        assert!(events.iter().any(|event| matches!(event, Event::Discard { .. })), "{family}: {events:?}");
        assert_eq!(shown(&events), [(&*scene.name, ANSWER.to_owned())], "{family}");
    }
}

#[tokio::test]
async fn p32_a_worker_that_is_killed_in_mid_call_costs_one_repeated_call() {
    let replies = [
        Reply::call("work", json!({"n": 4})),
        Reply::text("It is nine.").stalled_after(2),
        Reply::text("Eight."),
    ];
    let scene = Scene::hosted(ANTHROPIC, replies);
    let mut first = worker_process(&scene, Some(" dummy\r"));
    let mut started = None;
    eventually(async || {
        started = scene.runtime.client().start_deployed(&scene.name, "go").await.ok();
        started.is_some()
    })
    .await;
    let mut stream = started.unwrap().events();
    let mut events = read_up_to(&mut stream, "It is ").await;
    first.kill().await.unwrap();
    let killed = std::time::Instant::now();

    let _second = worker_process(&scene, Some("dummy"));
    events.extend(in_time(stream.collect::<Vec<_>>()).await);
    println!("the run ended {:?} after the kill", killed.elapsed());
    assert_eq!(shown(&events), [(&*scene.name, "Eight.".to_owned())]);
    let sent = scene.requests();
    assert_eq!((sent.len(), &sent[2].body), (3, &sent[1].body));
}

#[tokio::test]
async fn text_that_may_still_change_is_not_sent_early() {
    let cards = || Guardrail::deny_pattern("cards", "4111").replace_with("[card]");
    let reply = || [Reply::text("Pay with 4111 today.").reasoning("It is 4111.").paced(PACE)];

    for way in ["guardrail", "model hook", "agent hook", "team"] {
        let scene = Scene::hosted(ANTHROPIC, reply());
        let agent = match way {
            "guardrail" => scene.agent().output_guardrail(cards()),
            "model hook" => {
                scene.agent().on_model_end(async |_, _| Ok(Some(conductor_ai::ModelReply::new(MASKED))))
            }
            "agent hook" => scene.agent().on_agent_end(async |_, _| Ok(Some(MASKED.to_owned()))),
            _ => {
                let member = hosted_member(&scene, "a", reply()).build().unwrap();
                Agent::builder(&scene.name).agents([member], Strategy::sequential()).output_guardrail(cards())
            }
        };
        let mut events = all_events(&start(&scene, agent).await).await;
        events.pop();
        assert!(!format!("{events:?}").contains("4111"), "{way}: {events:?}");
        let speaker = if way == "team" { format!("{}_a", scene.name) } else { scene.name.clone() };
        assert_eq!(shown(&events), [(&*speaker, MASKED.to_owned())], "{way}");
    }
}

#[tokio::test]
async fn members_and_agent_tools_are_heard_at_the_top_each_under_its_own_name() {
    let scene = Scene::new([]);
    let child =
        hosted_member(&scene, "child", [Reply::text("From below. More").stalled_after(2)]).build().unwrap();
    let parent = hosted_member(&scene, "parent", [Reply::call(child.name(), json!({"request": "go"}))]);
    let beside = hosted_member(&scene, "beside", [Reply::text("From the side. More").stalled_after(3)]);
    let members = [parent.tool(ToolDef::agent(&child)), beside].map(|member| member.build().unwrap());
    let handle =
        start(&scene, Agent::builder(&scene.name).agents(members.clone(), Strategy::parallel())).await;

    let expected =
        [(child.name(), "From below. ".to_owned()), (members[1].name(), "From the side. ".to_owned())];
    let (mut stream, mut events) = (handle.events(), Vec::new());
    while !expected.iter().all(|reply| shown(&events).contains(reply)) {
        events.push(in_time(stream.next()).await.unwrap());
    }
    handle.cancel("seen").await.unwrap();
}

#[tokio::test]
async fn a_piece_causes_no_read_of_the_record() {
    let reads = Log::<()>::default();
    let seen = reads.clone();
    let counting = proxy(move |request: Passing| {
        (!request.is_to("/stream/")).then(|| seen.push(()));
        request.forward()
    });
    let scene = Scene::hosted(OPENAI, [Reply::text("word ".repeat(1000)).paced(PACE).stalled_after(999)]);
    let started = start(&scene, scene.agent()).await;
    let handle = AgentClient::new(Config::new(counting.await)).unwrap().handle(started.execution_id());
    let mut pieces = handle.events().filter(|event| std::future::ready(matches!(event, Event::Text { .. })));
    in_time(pieces.next()).await;
    let before = reads.entries().len();
    assert_eq!(in_time(pieces.take(30).count()).await, 30);
    let during = reads.entries().len() - before;
    assert!(during < 10, "30 pieces took {during} requests");
    handle.cancel("seen").await.unwrap();
}

#[tokio::test]
async fn cancelling_a_run_drops_the_providers_request() {
    let provider = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", provider.local_addr().unwrap());
    let scene = Scene::with(|_| model().hosted(OPENAI).base_url(url), []);
    let started = start(&scene, scene.agent()).await;
    let (mut connection, _) = in_time(provider.accept()).await.unwrap();
    AgentClient::new(scene.config()).unwrap().handle(started.execution_id()).cancel("enough").await.unwrap();
    let mut request = String::new();
    in_time(connection.read_to_string(&mut request)).await.unwrap();
    assert!(request.starts_with("POST /v1/chat/completions"), "{request}");
}
