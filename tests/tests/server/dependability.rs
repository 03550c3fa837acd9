//! The worker under faults, load and shutdown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use conductor_ai::ToolDef;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, AgentRuntime, Config, Health};
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{Log, Scene, done, eventually, get, in_time, value};
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::steering::Gate;
use crate::tools::echo;

pub fn behind(url: String, scene: &Scene) -> Config {
    Config::new(url).domain(&scene.name)
}

#[tokio::test]
async fn a_task_that_is_handed_out_twice_runs_once() {
    hand_out_twice(false).await;
}

#[tokio::test]
async fn a_task_that_is_handed_out_twice_runs_once_though_its_copy_has_undone_its_result() {
    hand_out_twice(true).await;
}

async fn hand_out_twice(loses_first_result: bool) {
    let ended = Log::<Value>::default();
    let url = proxy(move |request: Passing| {
        let update: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let is_first = update["status"] == "COMPLETED" && !ended.entries().contains(&update["taskId"]);
        if is_first {
            ended.push(update["taskId"].clone());
        }
        async move {
            if is_first && loses_first_result {
                return StatusCode::OK.into_response();
            }
            if !request.is_to("/poll/") {
                return request.forward().await;
            }
            let tasks: Vec<Value> = serde_json::from_value(request.forward_json().await).unwrap();
            Json([tasks.clone(), tasks].concat()).into_response()
        }
    })
    .await;
    let (scene, log) = (Scene::calling("counted", json!({})), Log::<()>::default());
    let runs = log.clone();
    let counted = ToolDef::from_blocking_fn("counted", "Count.", move |(): (), _| {
        runs.push(());
        Ok(())
    });
    let runtime = AgentRuntime::new(behind(url, &scene)).unwrap();
    in_time(runtime.run(&scene.agent().tool(counted).build().unwrap(), "go")).await.unwrap();
    in_time(runtime.shutdown()).await;
    assert_eq!((log.entries().len(), scene.requests().len()), (1, 2));
}

#[tokio::test]
async fn a_run_that_answers_before_the_server_has_opened_its_shift_ends_that_by_name() {
    let endings = Log::<()>::default();
    let log = endings.clone();
    let url = proxy(move |request: Passing| {
        let is_ending = request.is_to("/COMPLETED");
        let is_early = is_ending && log.entries().is_empty();
        if is_ending {
            log.push(());
        }
        async move { if is_early { StatusCode::OK.into_response() } else { request.forward().await } }
    })
    .await;
    let scene = Scene::new([done()]);
    let runtime = AgentRuntime::new(behind(url, &scene)).unwrap();
    let result = in_time(runtime.run(&scene.agent().build().unwrap(), "go")).await.unwrap();
    assert_eq!(endings.entries().len(), 2);
    assert_eq!(get(&format!("workflow/{}", result.execution_id())).await["status"], "COMPLETED");
}

#[tokio::test]
async fn many_handles_take_turns_to_look_at_a_quiet_run() {
    const HANDLES: usize = 100;
    let looks = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&looks);
    let url = proxy(move |request: Passing| {
        count.fetch_add(
            usize::from(request.is_to("/api/workflow/") && request.parts.uri.query().is_none()),
            SeqCst,
        );
        request.forward()
    })
    .await;
    let (scene, gate) = (Scene::calling("watched_gate", json!({})), Gate::new());
    let agent = scene.agent().tool(gate.tool("watched_gate")).build().unwrap();
    let id = scene.runtime.start(&agent, "go").await.unwrap().execution_id().to_owned();
    gate.entered(1).await;

    let handle = AgentClient::new(behind(url, &scene)).unwrap().handle(id);
    let watching = async {
        // Each looks a few times when it begins. Left to their own timers, all would go on with a look a second.
        eventually(async || {
            let before = looks.load(SeqCst);
            tokio::time::sleep(Duration::from_secs(3)).await;
            before >= HANDLES && looks.load(SeqCst) - before < HANDLES
        })
        .await;
        gate.open();
    };
    let ((), results) = tokio::join!(watching, in_time(try_join_all((0..HANDLES).map(|_| handle.result()))));
    assert_eq!(results.unwrap().len(), HANDLES);
}

#[tokio::test]
async fn an_event_stream_that_is_slow_to_open_is_asked_for_once() {
    let (asked, opened) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counts = (Arc::clone(&asked), Arc::clone(&opened));
    let url = proxy(move |request: Passing| {
        let (asked, opened) = counts.clone();
        async move {
            if request.is_to("/stream/") {
                asked.fetch_add(1, SeqCst);
                tokio::time::sleep(Duration::from_secs(4)).await;
                opened.fetch_add(1, SeqCst);
            }
            request.forward().await
        }
    })
    .await;
    let (scene, gate) = (Scene::calling("slowly_watched_gate", json!({})), Gate::new());
    let agent = scene.agent().tool(gate.tool("slowly_watched_gate")).build().unwrap();
    let id = scene.runtime.start(&agent, "go").await.unwrap().execution_id().to_owned();
    let handle = AgentClient::new(behind(url, &scene)).unwrap().handle(id);
    let release = async {
        gate.entered(1).await;
        eventually(async || opened.load(SeqCst) > 0).await;
        gate.open();
    };
    tokio::join!(in_time(handle.result()), release).0.unwrap();
    assert_eq!(asked.load(SeqCst), 1);
}

#[tokio::test]
async fn a_server_that_cannot_hand_out_a_large_batch_is_asked_for_less() {
    let refused = Log::<()>::default();
    let seen = refused.clone();
    let url =
        proxy(move |request: Passing| {
            let mut parameters = request.parts.uri.query().unwrap_or_default().split('&');
            let count =
                parameters.find_map(|parameter| parameter.strip_prefix("count=")?.parse::<u32>().ok());
            let is_large = request.is_to("--run") && count > Some(4);
            is_large.then(|| seen.push(()));
            async move {
                if is_large { StatusCode::GATEWAY_TIMEOUT.into_response() } else { request.forward().await }
            }
        })
        .await;
    let scene = Scene::calling("echo", json!({"text": "a"}));
    let agent = scene.agent().tool(echo::tool()).build().unwrap();
    scene.runtime.deploy(&agent).await.unwrap();
    let handle = scene.runtime.client().start_deployed(&scene.name, "go").await.unwrap();
    in_time(AgentRuntime::new(behind(url, &scene)).unwrap().serve([&agent], handle.result())).await.unwrap();
    assert_eq!(scene.results(), [value("a")]);
    assert!(!refused.entries().is_empty());
}

#[tokio::test]
async fn a_slow_tool_cannot_starve_another() {
    let calls = (0..3)
        .fold(Reply::text(""), |reply, _| reply.and_call("slow_gate", json!({})))
        .and_call("quick_gate", json!({}));
    let scene = Scene::new([calls, done()]).configured(|config| config.max_tasks(3).max_tasks_per_tool(2));
    let (slow, quick) = (Gate::new(), Gate::new());
    let handle = scene
        .runtime
        .start(
            &scene.agent().tools([slow.tool("slow_gate"), quick.tool("quick_gate")]).build().unwrap(),
            "go",
        )
        .await
        .unwrap();
    tokio::join!(slow.entered(2), quick.entered(1));
    quick.open();
    tokio::time::sleep(Duration::from_millis(500)).await;
    assert_eq!(slow.log.entries().len(), 2);
    (0..3).for_each(|_| slow.open());
    assert_eq!(in_time(handle.result()).await.unwrap().tool_calls().len(), 4);
}

#[tokio::test]
async fn shutdown_posts_what_finishes_in_time_and_hands_back_the_rest() {
    let calls = Reply::call("finishing", json!({})).and_call("stuck_gate", json!({}));
    let scene =
        Scene::new([calls, done()]).configured(|config| config.shutdown_grace(Duration::from_secs(2)));
    let (finishing, stuck) = (Gate::new(), Gate::new());
    let agent = scene.agent().tools([finishing.tool("finishing"), stuck.tool("stuck_gate")]).build().unwrap();
    scene.runtime.deploy(&agent).await.unwrap();
    let handle = scene.runtime.client().start_deployed(&scene.name, "go").await.unwrap();

    let stop = async {
        tokio::join!(finishing.entered(1), stuck.entered(1));
        let finishing = finishing.clone();
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(300)).await;
            finishing.open();
        });
    };
    in_time(scene.runtime.serve([&agent], stop)).await.unwrap();

    eventually(async || stuck.log.entries() == ["began", "cancelled"]).await;
    stuck.open();
    in_time(AgentRuntime::new(scene.config()).unwrap().serve([&agent], handle.result())).await.unwrap();
    assert_eq!((scene.results(), finishing.log.entries()), (vec![value("through"); 2], vec!["began"]));
}

#[tokio::test]
async fn a_dropped_run_is_served_to_its_end_and_then_nothing_is_left() {
    let (scene, gate) = (Scene::calling("dropped_gate", json!({})), Gate::new());
    tokio::select! {
        _ = scene.run(scene.agent().tool(gate.tool("dropped_gate"))) => panic!("the gate is shut"),
        () = gate.entered(1) => gate.open(),
    }
    eventually(async || scene.runtime.health() == Health::Idle).await;
    assert_eq!(scene.results(), [value("through")]);
}

#[tokio::test]
async fn a_poll_that_is_never_answered_and_refused_updates_lose_nothing() {
    let (polls, updates) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counts = [Arc::clone(&polls), Arc::clone(&updates)];
    let url = proxy(move |request: Passing| {
        let stalls = request.is_to("/poll/") && polls.fetch_add(1, SeqCst) == 0;
        let refusal = (request.parts.uri.path() == "/api/tasks")
            .then(|| [503, 429, 500].get(updates.fetch_add(1, SeqCst)))
            .flatten();
        async move {
            match refusal {
                _ if stalls => std::future::pending().await,
                Some(status) => StatusCode::from_u16(*status).unwrap().into_response(),
                None => request.forward().await,
            }
        }
    });
    let (scene, gate, url) = (Scene::calling("faulty_gate", json!({})), Gate::new(), url.await);
    let config = behind(url, &scene);
    let scene = scene.configured(|_| config);
    gate.open();
    scene.run(scene.agent().tool(gate.tool("faulty_gate"))).await;
    assert_eq!((scene.results(), gate.log.entries()), (vec![value("through")], vec!["began"]));
    assert!(counts[0].load(SeqCst) > 1 && counts[1].load(SeqCst) > 3, "not every fault was met: {counts:?}");
}

#[tokio::test]
async fn more_tasks_than_were_asked_for_all_run_within_the_limit() {
    let batches = Log::<usize>::default();
    let seen = batches.clone();
    let url = proxy(move |mut request: Passing| {
        let seen = seen.clone();
        async move {
            if !request.is_to("/poll/") {
                return request.forward().await;
            }
            request.parts.uri =
                request.parts.uri.to_string().replace("count=1&", "count=3&").parse().unwrap();
            let tasks = request.forward_json().await;
            seen.push(tasks.as_array().map_or(0, Vec::len));
            Json(tasks).into_response()
        }
    });
    let (scene, gate) = (Scene::new([]), Gate::new());
    conductor_ai_tests::model().respond_with(scene.script(), |request| {
        if request.tool_results().is_empty() { Reply::call("crowded_gate", json!({})) } else { done() }
    });
    let agent = scene.agent().tool(gate.tool("crowded_gate")).build().unwrap();
    scene.runtime.deploy(&agent).await.unwrap();
    let starts = (0..3).map(|_| scene.runtime.client().start_deployed(&scene.name, "go"));
    let (handles, queue) = (try_join_all(starts).await.unwrap(), format!("{0}:{0}--run", scene.name));
    eventually(async || get(&format!("tasks/queue/sizes?taskType={queue}")).await[&queue] == 3).await;

    let opening = async {
        for running in 1..=3 {
            gate.entered(running).await;
            tokio::time::sleep(Duration::from_millis(100)).await;
            assert_eq!(gate.log.entries().len(), running);
            gate.open();
        }
        try_join_all(handles.iter().map(conductor_ai_runtime::RunHandle::result)).await.unwrap();
    };
    let runtime = AgentRuntime::new(behind(url.await, &scene).max_tasks(1)).unwrap();
    in_time(runtime.serve([&agent], opening)).await.unwrap();
    assert!(batches.entries().iter().any(|tasks| *tasks > 1), "{batches:?}");
}

#[tokio::test]
async fn a_server_that_hides_its_queues_and_events_is_polled() {
    let url = proxy(async |request: Passing| {
        let is_hidden = request.is_to("/tasks/queue/") || request.is_to("/stream/");
        if is_hidden {
            (StatusCode::FORBIDDEN, Json(json!({}))).into_response()
        } else {
            request.forward().await
        }
    });
    let scene = Scene::calling("echo", json!({"text": "a"}));
    let config = behind(url.await, &scene);
    let scene = scene.configured(|_| config);
    scene.run(scene.agent().tool(echo::tool())).await;
    assert_eq!(scene.results(), [value("a")]);
}

#[tokio::test]
async fn two_hundred_idle_tools_are_watched_in_one_request_and_health_follows_an_outage() {
    let (paths, is_down) = (Log::<String>::default(), Arc::new(AtomicBool::new(false)));
    let (seen, down) = (paths.clone(), Arc::clone(&is_down));
    let is_idle_poll = |path: &str| path.contains("/poll/batch/many_") && !path.ends_with("_199");
    let url = proxy(move |request: Passing| {
        seen.push(request.parts.uri.path());
        let is_down = down.load(SeqCst);
        async move {
            if is_down {
                StatusCode::BAD_GATEWAY.into_response()
            } else if is_idle_poll(request.parts.uri.path()) {
                // The shared server may take longer over so many than a worker waits, which then asks again.
                Json(json!([])).into_response()
            } else {
                request.forward().await
            }
        }
    });
    let scene = Scene::calling_on_server("many_199", json!({"text": "a"}));
    let tools: Vec<_> = (0..200).map(|index| echo::tool().with_name(format!("many_{index}"))).collect();
    let (agent, runtime) =
        (scene.agent().tools(tools).build().unwrap(), AgentRuntime::new(behind(url.await, &scene)).unwrap());
    let idle_polls = || paths.entries().iter().filter(|path| is_idle_poll(path)).count();
    let observe = async {
        eventually(async || idle_polls() >= 199).await;
        scene.runtime.client().start_deployed(&scene.name, "go").await.unwrap().result().await.unwrap();
        assert_eq!(idle_polls(), 199, "an idle queue is polled once, to announce it");
        for (down, health) in [(true, Health::Disconnected), (false, Health::Serving)] {
            is_down.store(down, SeqCst);
            eventually(async || runtime.health() == health).await;
        }
    };
    in_time(runtime.serve([&agent], observe)).await.unwrap();
    assert_eq!(scene.results(), [value("a")]);
}
