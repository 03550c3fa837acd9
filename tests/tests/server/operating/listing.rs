//! Finding and deleting runs.

use std::time::Duration;

use conductor_ai::{Strategy, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, ErrorKind, Outcome, RunInput, RunQuery, RunSummary, Status};
use conductor_ai_tests::{Scene, done, engine, in_time, model};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use crate::agent_tools::member;
use crate::steering::Gate;
use crate::teams::team;

async fn list(scene: &Scene, query: RunQuery) -> Vec<RunSummary> {
    in_time(scene.runtime.client().runs(query).try_collect()).await.unwrap()
}

async fn ids(scene: &Scene, query: RunQuery) -> Vec<String> {
    list(scene, query).await.into_iter().map(|run| run.execution_id).collect()
}

#[tokio::test]
async fn a_session_a_domain_and_a_name_match_exactly_whatever_they_hold() {
    let scene = Scene::on_server([]);
    model().respond_with(&scene.name, |_| done());
    let (agent, of_agent) = (scene.agent().build().unwrap(), || RunQuery::agent(&scene.name));
    let sessions = ["ann", "Ann", "anna", "a%", "x' AND status=\"FAILED\", (é)*", "ann, cwd=."];
    let mut runs = Vec::new();
    for session in sessions {
        let result =
            in_time(scene.runtime.run(&agent, RunInput::new("session_id=ann,").session_id(session))).await;
        runs.push(result.unwrap().execution_id().to_owned());
    }
    let bare = in_time(AgentClient::new(engine()).unwrap().run(&agent, "go")).await.unwrap();

    for (session, run) in sessions.into_iter().zip(&runs) {
        assert_eq!(ids(&scene, of_agent().session(session)).await, std::slice::from_ref(run), "{session}");
    }
    runs.reverse();
    assert_eq!(ids(&scene, of_agent().domain(&scene.name)).await, runs);
    assert_eq!(ids(&scene, of_agent().domain("")).await, [bare.execution_id()]);
    let all = list(&scene, of_agent()).await;
    let first = &all[6];
    assert_eq!(
        (first.version, first.session_id.as_deref(), first.domain.as_ref(), first.status),
        (1, Some("ann"), Some(&scene.name), Status::Ended)
    );
    assert!(first.ended > Some(first.started) && first.outcome.is_none());

    assert_eq!(ids(&scene, of_agent().since(all[4].started).before(all[2].started)).await, runs[2..4]);
    let recent =
        |query: RunQuery| query.since(first.started).before(first.started + Duration::from_millis(1));
    assert_eq!(ids(&scene, recent(RunQuery::all().domain(&scene.name))).await, runs[5..]);
    for name in ["scene*", "x\" AND status=\"COMPLETED", &scene.name.to_uppercase(), ""] {
        assert_eq!(ids(&scene, recent(RunQuery::agent(name))).await, [""; 0], "{name}");
    }
}

#[tokio::test]
async fn each_status_and_outcome_is_found_at_any_depth() {
    let (scene, gate) = (Scene::new([]), Gate::new());
    let clerk = member(&scene, "clerk", [])
        .tools([gate.tool("gate"), ToolDef::human("ask", "Ask.")])
        .build()
        .unwrap();
    model().respond_with(clerk.name(), |request| match request.prompt() {
        "fail" => Reply::error(401, "No."),
        "ramble" => Reply::text("And").cut_off(),
        "wait" => Reply::call("ask", json!({"question": "Well?"})),
        _ => Reply::call("gate", json!({})),
    });
    let team = team(&scene, std::slice::from_ref(&clerk), Strategy::sequential()).build().unwrap();
    let start = async |prompt: &str| scene.runtime.start(&team, prompt).await.unwrap();
    let (failed, cut_off, waiting, running, paused) = (
        start("fail").await,
        start("ramble").await,
        start("wait").await,
        start("run").await,
        start("run").await,
    );
    drop(
        in_time(async {
            tokio::join!(failed.result(), cut_off.result(), waiting.next_wait(), gate.entered(2))
        })
        .await,
    );
    paused.pause().await.unwrap();

    let of_team = || RunQuery::agent(&scene.name);
    for (query, expected) in [
        (of_team().status(Status::Waiting), vec![&waiting]),
        (of_team().status(Status::Running).status(Status::Paused), vec![&paused, &running]),
        (of_team().status(Status::Ended), vec![&cut_off, &failed]),
        (of_team().outcome(Outcome::Failed), vec![&failed]),
        (of_team().outcome(conductor_ai_runtime::OutcomeKind::CutOff), vec![&cut_off]),
        (RunQuery::agent(clerk.name()), vec![]),
    ] {
        let expected: Vec<&str> =
            expected.into_iter().map(conductor_ai_runtime::RunHandle::execution_id).collect();
        assert_eq!(ids(&scene, query.clone()).await, expected, "{query:?}");
    }
    assert_eq!(running.delete().await.unwrap_err().kind(), ErrorKind::StillRunning);
    for handle in [waiting, running, paused] {
        handle.cancel("seen").await.unwrap();
    }
}

#[tokio::test]
async fn every_run_is_listed_once_across_pages_while_those_before_are_deleted() {
    let scene = Scene::new([]);
    let (client, agent) =
        (scene.runtime.client(), scene.agent().on_agent_start(async |_, _| Ok(None)).build().unwrap());
    client.deploy(&agent).await.unwrap();
    let start = async |_| {
        let handle = client.start_deployed(&scene.name, "go").await.unwrap();
        handle.cancel("unserved").await.unwrap();
        handle.execution_id().to_owned()
    };
    let mut started: Vec<String> = stream::iter(0..60).map(start).buffer_unordered(4).collect().await;

    let delete =
        async |run: RunSummary| client.handle(&run.execution_id).delete().await.map(|()| run.execution_id);
    let mut listed: Vec<String> =
        client.runs(RunQuery::agent(&scene.name)).and_then(delete).try_collect().await.unwrap();
    listed.sort();
    started.sort();
    assert_eq!((listed, ids(&scene, RunQuery::agent(&scene.name)).await.len()), (started, 0));
}
