//! Schedules.

use std::time::Duration;

use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{ErrorKind, RunInput, RunQuery};
use conductor_ai_tests::{Scene, assert_mentions, done, eventually, in_time, model, value};
use futures_util::TryStreamExt;
use serde_json::json;

use crate::state::show_state;

#[tokio::test]
async fn a_schedule_fires_and_is_listed_paused_resumed_and_deleted() {
    let scene = Scene::new([]);
    model().respond_with(&scene.name, |request| {
        if request.tool_results().is_empty() { Reply::call("show_state", json!({})) } else { done() }
    });
    let (client, name, agent) =
        (scene.runtime.client(), &scene.name, scene.agent().tool(show_state::tool()).build().unwrap());
    let prompt = "${workflow.secrets.TOKEN} ${HOME}";
    let schedule = async || {
        client.schedule(name, "*/2 * * * * *", &agent, RunInput::new(prompt).state("n", 1)).await.unwrap()
    };
    let requests =
        |results| scene.requests().into_iter().filter(move |request| request.tool_results().len() == results);

    // On a busy server, a run may reach its model long after it has been started.
    let started = async || client.runs(RunQuery::agent(name)).try_collect::<Vec<_>>().await.unwrap().len();

    let steer = async {
        let created = schedule().await;
        assert_eq!(client.schedules(name).await.unwrap(), [created]);
        eventually(async || requests(1).count() > 0).await;
        client.pause_schedule(name).await.unwrap();
        assert!(schedule().await.paused);
        tokio::time::sleep(Duration::from_secs(4)).await;
        let fired = started().await;
        tokio::time::sleep(Duration::from_secs(4)).await;
        assert_eq!((started().await, fired > 0), (fired, true));

        client.resume_schedule(name).await.unwrap();
        client.resume_schedule(name).await.unwrap();
        eventually(async || started().await > fired).await;
        client.delete_schedule(name).await.unwrap();
    };
    in_time(scene.runtime.serve([&agent], steer)).await.unwrap();

    let served = requests(1).next().unwrap();
    assert_eq!((served.prompt(), served.tool_results()), (prompt, vec![&value(r#"{"n":1}"#)]));
    assert_eq!(client.schedules(name).await.unwrap(), []);
    assert_eq!(client.delete_schedule(name).await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn the_name_and_the_expression_are_checked() {
    let scene = Scene::new([]);
    let (client, agent) = (scene.runtime.client(), scene.agent().build().unwrap());
    for (name, cron, problem) in [
        ("a/b", "0 9 * * *", "a schedule's name"),
        ("a", "0 9 1 * MON", "make two schedules"),
        ("a", "daily", "not a cron"),
        ("a", "0 9 31 2 *", "ever matches"),
    ] {
        assert_mentions(&client.schedule(name, cron, &agent, "go").await.unwrap_err(), problem);
    }
    assert_eq!(
        client.schedule(&scene.name, " 30  9 29 2 *\n", &agent, "go").await.unwrap().cron,
        "0 30 9 29 2 *"
    );
    client.delete_schedule(&scene.name).await.unwrap();
}
