//! Versions, the bare client, and the mistakes that a deploy or start reports.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::response::IntoResponse;
use conductor_ai::{Agent, Guardrail, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, AgentRuntime, Config, ErrorKind, Health, Outcome, RunInput};
use conductor_ai_tests::web::{Passing, proxy};
use conductor_ai_tests::{Scene, assert_mentions, done, eventually, get, in_time, model, value};
use futures_util::future::{join, join_all};
use serde_json::json;
use tokio::sync::Barrier;

use crate::monitoring::Lines;
use crate::state::show_state;
use crate::tools::echo;

#[tokio::test]
async fn an_unchanged_agent_keeps_its_version_and_each_process_starts_its_own() {
    let scene = Scene::new([done(), done()]);
    let version =
        |instructions: &str| scene.agent().instructions(instructions).tool(echo::tool()).build().unwrap();
    let (old, new) = (version("old"), version("new"));
    let other = AgentRuntime::new(scene.config()).unwrap();
    assert_eq!(scene.runtime.deploy(&old).await.unwrap().version(), 1);
    assert_eq!(other.deploy(&version("old")).await.unwrap().version(), 1);
    assert_eq!(other.deploy(&new).await.unwrap().version(), 2);
    assert_eq!(other.deploy(&old).await.unwrap().version(), 1);

    for (runtime, agent, expected) in [(&scene.runtime, &old, "old"), (&other, &new, "new")] {
        in_time(runtime.run(agent, "go")).await.unwrap();
        assert_eq!(scene.last_request().messages[0].text(), Some(expected));
    }
}

#[tokio::test]
async fn processes_that_deploy_at_once_agree_on_the_versions() {
    let scene = Scene::new([]);
    let deploys = ["a", "b", "a", "b"].map(async |instructions| {
        let agent = scene.agent().instructions(instructions).build().unwrap();
        AgentClient::new(scene.config()).unwrap().deploy(&agent).await.unwrap().version()
    });
    let versions = join_all(deploys).await;
    assert!(
        versions[0] == versions[2] && versions[1] == versions[3] && versions[0] != versions[1],
        "{versions:?}"
    );
}

// On PostgreSQL, the later of two requests for one version can replace the earlier.
#[tokio::test]
async fn a_version_that_is_still_being_created_goes_to_no_other_definition() {
    let (scene, barrier) = (Scene::new([]), Arc::new(Barrier::new(2)));
    let (held, is_first) = (Arc::clone(&barrier), Arc::new(AtomicBool::new(true)));
    let slow = proxy(move |request: Passing| {
        let is_create = request.parts.method == "POST" && request.is_to("/metadata/workflow");
        let barrier = (is_create && is_first.swap(false, Ordering::SeqCst)).then(|| Arc::clone(&held));
        async move {
            if let Some(barrier) = barrier {
                barrier.wait().await;
                barrier.wait().await;
            }
            request.forward().await
        }
    });
    let deploy = async |config: Config, instructions: &str| {
        let agent = scene.agent().instructions(instructions).build().unwrap();
        AgentClient::new(config).unwrap().deploy(&agent).await.unwrap().version()
    };
    let meanwhile = async {
        barrier.wait().await;
        let versions = [deploy(scene.config(), "b").await, deploy(scene.config(), "a").await];
        barrier.wait().await;
        versions
    };
    let versions = in_time(join(deploy(Config::new(slow.await), "a"), meanwhile)).await;
    assert_eq!(versions, (1, [2, 1]));
}

#[tokio::test]
async fn a_hyphen_in_the_name_and_a_lost_definition_do_no_harm() {
    let scene = Scene::new([Reply::call("echo", json!({"text": "a"})), done(), done()]);
    let agent = Agent::builder("my-agent").model(format!(" OpenAI/{} ", scene.name)).tool(echo::tool());
    let agent = agent.on_agent_end(async |answer, _| Ok(Some(answer + "!"))).build().unwrap();
    assert_eq!(in_time(scene.runtime.run(&agent, "go")).await.unwrap().text(), "done!");

    let definition = format!("{}/metadata/workflow/my-agent/1", conductor_ai_tests::server().url());
    conductor_ai_tests::web::client().delete(definition).send().await.unwrap().error_for_status().unwrap();
    assert_eq!(in_time(scene.runtime.run(&agent, "go")).await.unwrap().text(), "done!");
}

#[tokio::test]
async fn p26_the_bare_client_refuses_local_work_and_the_runtime_hosts_it() {
    let scene = Scene::on_server([done(), Reply::call("echo", json!({"text": "served"})), done()]);
    let client = AgentClient::new(scene.config()).unwrap();
    let with_tool = scene.agent().tool(echo::tool()).build().unwrap();
    let with_hook = scene.agent().on_agent_end(async |_, _| Ok(None)).build().unwrap();
    for (agent, task) in [(&with_tool, "`echo`"), (&with_hook, "_after_agent`")] {
        let error = client.run(agent, "go").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotServed);
        assert_mentions(&error, task);
        assert_mentions(&error, "AgentRuntime");
    }

    let without = scene.agent().output_guardrail(Guardrail::deny_pattern("none", "x")).build().unwrap();
    assert_eq!(in_time(client.run(&without, "go")).await.unwrap().text(), "done");

    let use_from_afar = async {
        eventually(async || scene.runtime.health() == Health::Serving).await;
        client.start_deployed(&scene.name, "go").await.unwrap().result().await.unwrap();
    };
    in_time(scene.runtime.serve([&with_tool], use_from_afar)).await.unwrap();
    assert_eq!(scene.results(), [value("served")]);
    assert_eq!(scene.runtime.health(), Health::Idle);
}

#[tokio::test]
async fn an_unreachable_server_is_an_error_that_says_what_to_do() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let runtime = AgentRuntime::new(Config::new(format!("http://{closed}"))).unwrap();
    let error = in_time(runtime.run(&Agent::builder("a").model("openai/m").build().unwrap(), "go"))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unreachable);
    assert_mentions(&error, &closed.to_string());
    assert_mentions(&error, "CONDUCTOR_SERVER_URL");
}

#[tokio::test]
async fn a_task_that_nothing_would_serve_is_an_error() {
    let scene = Scene::new([]);
    let error =
        scene.try_run(scene.agent().tool(ToolDef::external("elsewhere", "Do it.")), "go").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotServed);
    assert_mentions(&error, "external task `elsewhere`");
}

#[tokio::test]
async fn a_run_that_nothing_serves_times_out_with_its_id_and_the_remedy() {
    let scene = Scene::calling_on_server("echo", json!({"text": "a"}));
    let client = scene.runtime.client();
    client.deploy(&scene.agent().tool(echo::tool()).build().unwrap()).await.unwrap();
    let handle = client.start_deployed(&scene.name, "go").await.unwrap();
    let queue = format!("{0}:{0}--run", scene.name);
    eventually(async || get(&format!("tasks/queue/sizes?taskType={queue}")).await[&queue] == 1).await;

    let error = handle.result_within(std::time::Duration::from_millis(100)).await.unwrap_err();
    assert_eq!((error.kind(), error.execution_id()), (ErrorKind::Timeout, Some(handle.execution_id())));
    assert_mentions(&error, &format!("no worker has taken it, so `serve` the agent `{}`", scene.name));
    assert_eq!(client.start_deployed("never_deployed", "go").await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn one_runtime_serves_two_implementations_of_one_name_each_for_its_own_agent() {
    let (scene, other) = (Scene::calling("echo", json!({"text": "a"})), Scene::calling("echo", json!({})));
    let mute = ToolDef::from_blocking_fn("echo", "Return nothing.", |(): (), _| Ok("nothing"));
    let agents =
        [scene.agent().tool(echo::tool()), other.agent().tool(mute)].map(|agent| agent.build().unwrap());
    let running = async {
        eventually(async || scene.runtime.health() == Health::Serving).await;
        for agent in &agents {
            eventually(async || scene.runtime.client().versions(agent.name()).await.is_ok()).await;
            scene.runtime.client().start_deployed(agent.name(), "go").await.unwrap().result().await.unwrap();
        }
    };
    in_time(scene.runtime.serve(&agents, running)).await.unwrap();
    assert_eq!([scene.results(), other.results()], [[value("a")], [value("nothing")]]);
}

#[tokio::test]
async fn a_server_whose_version_is_untested_is_warned_of_once() {
    let lines = Lines::default();
    let _capturing = lines.capture();
    let newer =
        proxy(
            async |request: Passing| {
                if request.is_to("/api/version") { "3.33.0".into_response() } else { request.forward().await }
            },
        );
    for (url, warnings) in [(conductor_ai_tests::server().url(), 0), (newer.await, 1)] {
        let client = AgentClient::new(Config::new(url)).unwrap();
        for _ in 0..2 {
            client.deploy(&Scene::new([]).agent().build().unwrap()).await.unwrap();
        }
        assert_eq!(lines.text().matches("is untested").count(), warnings);
    }
    assert_mentions(&lines.text(), "3.33.0");
}

#[tokio::test]
async fn a_server_without_the_agent_api_is_refused_at_deploy() {
    let url = proxy(async |mut request: Passing| {
        request.parts.uri = request.parts.uri.to_string().replace("/agent/", "/absent/").parse().unwrap();
        request.forward().await
    });
    let agent = Scene::new([]).agent().build().unwrap();
    let error = AgentClient::new(Config::new(url.await)).unwrap().deploy(&agent).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Deploy);
    assert_mentions(&error, "conductor.integrations.ai.enabled");
}

#[tokio::test]
async fn another_sdks_agent_is_started_and_read_and_our_worker_serves_its_tool() {
    let scene = Scene::calling_on_server("show_state", json!({}));
    let agent = scene.agent().tool(show_state::tool()).max_turns(2).build().unwrap();
    conductor_ai_tests::deploy_as_another_sdk(&agent).await;
    let run = async |input: RunInput| {
        scene.runtime.client().start_version(&scene.name, 1, input).await?.result().await
    };
    let runs = async {
        let result = run(RunInput::new("go").state("n", 1)).await.unwrap();
        assert_eq!((result.text(), &result.tool_calls()[0].result), ("done", &value(r#"{"n":1}"#)));
        assert_mentions(&scene.everything_sent(), "[TOOL RESULTS]");

        model().respond_with(&scene.name, |_| Reply::call("show_state", json!({})));
        assert_eq!(run("go".into()).await.unwrap_err().outcome(), Some(&Outcome::TurnLimit));
        assert_mentions(&run(RunInput::new("go").session_id("a")).await.unwrap_err(), "another SDK");
    };
    scene.serving(&agent, runs).await;
}

#[tokio::test]
async fn the_settings_of_an_agent_reach_the_provider_and_the_server() {
    let elsewhere = conductor_ai_runtime::dev::ScriptedModel::start().unwrap();
    let scene = Scene::new([]);
    elsewhere.script(&scene.name, [done()]);
    scene
        .run(
            scene
                .agent()
                .model(format!("openai/{}", scene.name))
                .base_url(format!("{}/v1/", elsewhere.url()))
                .max_tokens(77)
                .description("Says done."),
        )
        .await;
    assert_eq!(elsewhere.requests(&scene.name)[0].body["max_tokens"], 77);
    let agents = get("agent/list").await;
    assert_eq!(
        agents.as_array().unwrap().iter().find(|agent| agent["name"] == scene.name).unwrap()["description"],
        "Says done."
    );
}
