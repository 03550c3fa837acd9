//! Runs with other runs below them.

use conductor_ai::{Agent, AgentBuilder, Plan, Planner, Router, Strategy, ToolCall, ToolDef, Turns};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{ErrorKind, RunInput};
use conductor_ai_tests::{Scene, assert_mentions, done, model};
use serde_json::json;

use super::{difference, record, replay, saved, scenes};
use crate::tools::echo;

/// It has the model of `team`.
fn member(team: &Scene, name: &str) -> AgentBuilder {
    Agent::builder(format!("{}-{name}", team.name)).model(&team.model).instructions(name)
}

#[tokio::test]
async fn a_routed_team_with_a_swarm_in_it_is_replayed_and_a_members_change_is_named() {
    for scene in scenes(&[]) {
        let [swarm, clerk] = ["swarm", "clerk"].map(|name| format!("{}-{name}", scene.name));
        let replies = [
            Reply::text(&swarm),
            Reply::call(format!("transfer_to_{clerk}"), json!({"message": "Yours."})),
            Reply::call("echo", json!({"text": "${a}"})),
            Reply::text("Filed."),
            Reply::text("The clerk has filed it."),
            Reply::text("DONE"),
            done(),
        ];
        model().script(scene.script(), replies);
        let team = |tool: ToolDef| {
            let clerk = member(&scene, "clerk").tool(tool).build().unwrap();
            let swarm =
                member(&scene, "swarm").agents([clerk], Strategy::swarm(Turns::up_to(3))).build().unwrap();
            scene.agent().agents([swarm], Strategy::router(Router::model(&scene.model, "Pick.")))
        };
        let agent = team(echo::tool()).build().unwrap();
        let recording = record(&scene, &agent, "File ${workflow.secrets.TOKEN}").await;
        let result = replay(&scene, &recording, &agent).await;
        assert_eq!((result.text(), &*result.tool_calls().last().unwrap().call.name), ("done", "echo"));

        let shown = difference(&scene, &recording, team(echo::tool().with_description("Repeat."))).await;
        assert_mentions(&shown, &format!("step 3, the request of `{clerk}`"));
        assert_mentions(&shown, "+ tools.echo.description: \"Repeat.\"");
    }
}

#[tokio::test]
async fn runs_side_by_side_each_get_their_own_replies_and_a_random_order_is_kept() {
    for scene in scenes(&[]) {
        let helper = member(&scene, "helper").build().unwrap();
        let name = helper.name().to_owned();
        model().respond_with(scene.script(), move |request| match request.messages[0].text().unwrap() {
            "asker" if request.tool_results().is_empty() => {
                let ask = |reply: Reply, word| reply.and_call(&name, json!({"request": word}));
                ["one", "two", "three"].into_iter().fold(Reply::default(), ask)
            }
            who => Reply::text(format!("{who} has read {} bytes", request.prompt().len())),
        });
        let talkers = ["a", "b", "c"].map(|name| member(&scene, name).build().unwrap());
        let talk =
            Agent::builder(format!("{}-talk", scene.name)).agents(talkers, Strategy::random(Turns::up_to(6)));
        let members =
            [talk, member(&scene, "asker").tool(ToolDef::agent(&helper))].map(|agent| agent.build().unwrap());
        let agent = Agent::builder(&scene.name).agents(members, Strategy::parallel()).build().unwrap();
        let run = scene.runtime.start(&agent, "go").await.unwrap();
        let (recording, _) = saved(&run).await;

        let (then, now) = (run.result().await.unwrap(), replay(&scene, &recording, &agent).await);
        assert_eq!(then.text().matches("has read").count(), 7);
        assert_eq!((now.text(), now.tool_calls()), (then.text(), then.tool_calls()));
    }
}

#[tokio::test]
async fn a_given_plan_is_replayed_and_another_agent_or_an_external_one_is_refused() {
    let scene = Scene::new([]);
    let planner = member(&scene, "planner").build().unwrap();
    let team = |planner: Agent| {
        let strategy = Strategy::plan_execute(Planner::new(planner.name()));
        Agent::builder(&scene.name).tool(echo::tool()).agents([planner], strategy).build().unwrap()
    };
    let plan = Plan::new().then(ToolCall::new("first", "echo", json!({"text": "planned"})));
    let agent = team(planner.clone());
    let recording = record(&scene, &agent, RunInput::new("go").plan(plan)).await;
    assert_eq!(replay(&scene, &recording, &agent).await.text(), "planned");

    let external = team(Agent::builder(planner.name()).external().build().unwrap());
    for (agent, problem) in [(planner, "give that agent"), (external, "the external agent")] {
        let error = recording.replay(&agent, scene.config()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_mentions(&error, problem);
    }
}
