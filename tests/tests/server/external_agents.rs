//! Members and tools that another process has deployed.

use conductor_ai::{Agent, Model, Strategy, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, ErrorKind, Health, Outcome, RunInput};
use conductor_ai_tests::{Scene, TOKEN, assert_mentions, done, eventually, model, value};
use serde_json::{Value, json};

use crate::agent_tools::member;
use crate::teams::{TEXT, noting, prompts, saying, team};

fn external(agent: &Agent) -> Agent {
    Agent::builder(agent.name()).description("Deployed elsewhere.").external().build().unwrap()
}

async fn deploy_as_another_sdk(scene: &Scene, replies: impl IntoIterator<Item = Reply>) -> Agent {
    let on_server = Model::server(format!("openai/{}_foreign", scene.name));
    let foreign = member(scene, "foreign", replies).model(on_server).build().unwrap();
    conductor_ai_tests::deploy_as_another_sdk(&foreign).await;
    foreign
}

fn pipeline() -> Strategy {
    Strategy::sequential()
}

#[tokio::test]
async fn p23_a_deployed_member_shares_the_state_and_is_served_by_its_own_process() {
    let scene = Scene::new([]);
    let remote = noting(&scene, "remote", "k", TEXT);
    let inner = Agent::builder(format!("{}_inner", scene.name)).agents([external(&remote)], pipeline());
    let agent =
        || team(&scene, &[inner.clone().build().unwrap(), saying(&scene, "local", "Last.")], pipeline());
    assert_eq!(scene.try_run(agent(), "go").await.unwrap_err().kind(), ErrorKind::NotFound);
    let other = AgentRuntime::new(scene.config()).unwrap();
    other.deploy(&remote).await.unwrap();
    assert_mentions(
        &scene.try_run(agent(), "go").await.unwrap_err(),
        &format!("no worker has ever polled for the external task `{}--run`", remote.name()),
    );

    let running = async {
        eventually(async || other.health() == Health::Serving).await;
        loop {
            match scene.try_run(agent(), RunInput::new(TEXT).state("k", [0])).await {
                // The server notes a poll a moment after it.
                Err(error) if error.kind() == ErrorKind::NotServed => {}
                ended => break ended.unwrap(),
            }
        }
    };
    let result = tokio::select! {
        result = conductor_ai_tests::in_time(running) => result,
        ended = other.serve([&remote], std::future::pending::<()>()) => panic!("{ended:?}"),
    };
    assert_eq!(
        (result.member_answer(&format!("{}_inner", scene.name)), &*prompts(&remote)[0]),
        (Some(TEXT), TEXT)
    );
    assert_eq!(result.state().get::<Vec<Value>>("k").unwrap().unwrap().len(), 2);
}

#[tokio::test]
async fn the_servers_own_workflow_can_be_a_member_or_a_tool_and_is_given_no_secret() {
    let scene = Scene::new([]);
    let replies = [Reply::text("Hello."), Reply::text("Again."), Reply::text("Cut").cut_off()];
    let foreign = deploy_as_another_sdk(&scene, replies).await;

    let members = [external(&foreign), noting(&scene, "local", "k", "Last.")];
    let result =
        scene.try_run(team(&scene, &members, pipeline()), RunInput::new(TEXT).state("k", [0])).await.unwrap();
    assert_eq!(result.member_answer(foreign.name()), Some("Hello."));
    assert_eq!(result.state().get::<Vec<Value>>("k").unwrap().unwrap().len(), 2);

    model().script(&scene.name, [Reply::call(foreign.name(), json!({"request": TEXT})), done()]);
    scene.run(scene.agent().tool(ToolDef::agent(&members[0]))).await;
    assert_eq!(scene.results(), [value("Again.")]);
    for prompt in prompts(&foreign) {
        assert!(prompt.contains("workflow.secrets.TOKEN") && !prompt.contains(TOKEN), "{prompt}");
    }
    let error = scene.try_run(team(&scene, &members, pipeline()), "go").await.unwrap_err();
    assert_eq!(error.outcome(), Some(&Outcome::CutOff));
}

#[tokio::test]
async fn the_answer_of_another_sdks_agent_as_a_tool_has_no_word_joiners() {
    let scene = Scene::new([]);
    let foreign = deploy_as_another_sdk(&scene, []).await;
    model().respond_with(foreign.name(), |request| Reply::text(request.prompt()));

    model().script(&scene.name, [Reply::call(foreign.name(), json!({"request": "echo ${HOME}"})), done()]);
    scene.run(scene.agent().tool(ToolDef::agent(&external(&foreign)))).await;
    assert_eq!(scene.results(), [value("echo ${HOME}")]);
}

#[tokio::test]
async fn an_external_agent_takes_no_settings_and_is_not_run_by_itself() {
    let scene = Scene::new([]);
    let reference = || Agent::builder("elsewhere").external();
    assert_mentions(&scene.try_run(reference(), "go").await.unwrap_err(), "start_deployed");
    assert_mentions(&reference().model("openai/m").build().unwrap_err(), "only a `description`");
    let stateful = team(&scene, &[reference().build().unwrap()], pipeline()).stateful();
    assert_mentions(&stateful.build().unwrap_err(), "external agent's tasks");
}
