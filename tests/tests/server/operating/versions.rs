//! Rollbacks, domains and pinned versions.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use conductor_ai::{Agent, AgentBuilder, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, AgentRuntime, Config, ErrorKind, RunInput, Status};
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{Log, Scene, assert_mentions, done, engine, get, in_time, model, post, server};
use serde_json::json;

use crate::tools::echo;

/// Its model answers with its instructions.
fn scene() -> Scene {
    let scene = Scene::on_server([]);
    model().respond_with(&scene.name, |request| Reply::text(request.messages[0].text().unwrap()));
    scene
}

fn saying(scene: &Scene, word: &str) -> Agent {
    scene.agent().instructions(word).build().unwrap()
}

fn client_in(domain: &str) -> AgentClient {
    AgentClient::new(engine().domain(domain)).unwrap()
}

async fn answer(client: &AgentClient, agent: &str) -> String {
    in_time(client.start_deployed(agent, "go").await.unwrap().result()).await.unwrap().text().to_owned()
}

#[tokio::test]
async fn deploying_or_serving_the_old_code_is_a_rollback_and_a_run_of_other_code_is_none() {
    let scene = scene();
    let client = scene.runtime.client();
    for word in ["A", "B", "A"] {
        client.deploy(&saying(&scene, word)).await.unwrap();
        assert_eq!(answer(client, &scene.name).await, word);
    }
    assert_eq!(in_time(scene.runtime.run(&saying(&scene, "C"), "go")).await.unwrap().text(), "C");
    assert_eq!(answer(client, &scene.name).await, "A");

    let served = scene.agent().instructions("D").tool(echo::tool()).build().unwrap();
    assert_eq!(scene.serving(&served, answer(client, &scene.name)).await, "D");
}

#[tokio::test]
async fn each_domain_starts_its_own_version_and_one_that_has_none_starts_the_highest() {
    let scene = scene();
    let [prod, none, staging, other] = ["prod", "", "Prod", "other"].map(client_in);
    for (client, word) in [(&prod, "A"), (&none, "B"), (&staging, "C")] {
        client.deploy(&saying(&scene, word)).await.unwrap();
    }
    for (client, word) in [(&prod, "A"), (&none, "B"), (&staging, "C")] {
        assert_eq!(answer(client, &scene.name).await, word);
    }
    let started = async |client: &AgentClient| {
        let handle = client.start_deployed(&scene.name, "go").await.unwrap();
        handle.cancel("").await.unwrap();
        get(&format!("workflow/{}", handle.execution_id())).await["workflowVersion"].clone()
    };
    assert_eq!(started(&other).await, 3);

    let external = Agent::builder(&scene.name).external().build().unwrap();
    let team = crate::teams::team(&Scene::new([]), &[external], conductor_ai::Strategy::sequential());
    let (worker, mut said) = (AgentRuntime::new(engine().domain("prod")).unwrap(), String::new());
    let running = async {
        // By then the worker has polled.
        answer(worker.client(), &scene.name).await;
        prod.run(&team.build().unwrap(), "go").await.unwrap().text().clone_into(&mut said)
    };
    in_time(worker.serve([&saying(&scene, "A")], running)).await.unwrap();
    assert_eq!(said, "A");

    let first = format!("{}/metadata/workflow/{}/1", server().url(), scene.name);
    conductor_ai_tests::web::client().delete(first).send().await.unwrap().error_for_status().unwrap();
    assert_eq!(started(&prod).await, 3);
}

#[tokio::test]
async fn a_version_can_be_pinned_and_is_listed_with_its_open_runs() {
    let scene = Scene::on_server([Reply::call("ask", json!({"question": "Well?"})), done()]);
    let client = scene.runtime.client();
    let version =
        |word| scene.agent().instructions(word).tool(ToolDef::human("ask", "Ask.")).build().unwrap();
    for word in ["A", "B", "C", "B"] {
        client.deploy(&version(word)).await.unwrap();
    }
    let handle = client.start_version(&scene.name, 1, "go").await.unwrap();
    let wait = in_time(handle.next_wait()).await.unwrap().unwrap();
    assert_eq!(scene.last_request().messages[0].text(), Some("A"));

    let versions = client.versions(&scene.name).await.unwrap();
    let found: Vec<_> =
        versions.iter().map(|one| (one.version, one.is_current, one.open_runs.len())).collect();
    assert_eq!(found, [(3, false, 0), (2, true, 0), (1, false, 1)]);
    assert_eq!(
        (&*versions[2].open_runs[0].execution_id, versions[2].open_runs[0].status),
        (handle.execution_id(), Status::Waiting)
    );
    wait.respond("Yes.").await.unwrap();
    in_time(handle.result()).await.unwrap();
    assert_eq!(client.versions(&scene.name).await.unwrap()[2].open_runs, []);

    for version in [0, 4, u32::MAX] {
        let error = client.start_version(&scene.name, version, "go").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert_mentions(&error, &format!("no version {version}"));
    }
    assert_eq!(client.versions("never_deployed").await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn one_key_is_one_run_in_each_domain() {
    let kinds: [fn(AgentBuilder) -> AgentBuilder; 3] =
        [|agent| agent, |agent| agent.tool(echo::tool()), |agent| agent.tool(echo::tool()).stateful()];
    for kind in kinds {
        let scene = scene();
        let agent = kind(scene.agent().instructions("A")).build().unwrap();
        let runtimes = ["one", "two", ""].map(|domain| AgentRuntime::new(engine().domain(domain)).unwrap());
        let run = async |runtime: &AgentRuntime| {
            let result =
                in_time(runtime.run(&agent, RunInput::new("go").idempotency_key("order/7 é"))).await.unwrap();
            result.execution_id().to_owned()
        };
        let all = async || futures_util::future::join_all(runtimes.iter().map(run)).await;
        let ids = all().await;
        assert_eq!(
            (std::collections::BTreeSet::from_iter(&ids).len(), &all().await, scene.requests().len()),
            (3, &ids, 3)
        );

        // Whichever had the key as it is, the others are still found once it is gone.
        for (runtime, id) in runtimes.iter().zip(&ids).take(2) {
            runtime.handle(id).delete().await.unwrap();
        }
        assert_eq!(run(&runtimes[2]).await, ids[2]);
    }
}

#[tokio::test]
async fn a_start_that_an_older_release_made_is_found_in_its_own_domain_only() {
    let scene = scene();
    let client = scene.runtime.client();
    client.deploy(&scene.agent().instructions("A").tool(echo::tool()).build().unwrap()).await.unwrap();
    let request = json!({"name": scene.name, "version": 1, "prompt": "go", "idempotencyKey": "key", "runId": scene.name});
    let older: serde_json::Value = serde_json::from_str(&post("agent/start", &request).await).unwrap();
    for (client, is_same) in [(client, true), (&client_in("other"), false)] {
        let handle =
            client.start_deployed(&scene.name, RunInput::new("go").idempotency_key("key")).await.unwrap();
        assert_eq!(older["executionId"] == handle.execution_id(), is_same);
    }
}

#[tokio::test]
async fn a_deploy_outlasts_a_node_that_has_cached_a_tasks_definition() {
    let (scene, reads) = (scene(), Log::<()>::default());
    let seen = reads.clone();
    let url = proxy(move |request: Passing| {
        let is_stale = request.is_to("/taskdefs/") && seen.entries().len() < 10;
        if is_stale {
            seen.push(());
        }
        async move { if is_stale { StatusCode::NOT_FOUND.into_response() } else { request.forward().await } }
    });
    let tool = ToolDef::external("cached", "Be cached.").with_credentials(["TOKEN"]);
    let client = AgentClient::new(Config::new(url.await)).unwrap();
    in_time(client.deploy(&scene.agent().tool(tool).build().unwrap())).await.unwrap();
    assert_eq!(reads.entries().len(), 10);
}
