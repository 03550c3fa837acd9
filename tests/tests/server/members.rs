//! An agent behaves in a team as it does alone, whatever the size of what it is given.

use conductor_ai::{Agent, Guardrail, Http, Message, ReasoningEffort, Strategy, ToolDef, Turns};
use conductor_ai_runtime::RunInput;
use conductor_ai_runtime::dev::{ModelRequest, Reply};
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{Scene, TOKEN, done, model, scripted, stored};
use serde_json::{Value, json};

use crate::agent_tools::member;
use crate::teams::{TEXT, noting, prompts, saying, team};

/// The records of a run and of all the runs below it.
#[tokio::test]
async fn a_members_secrets_are_sent_and_not_stored_and_its_text_stays_text() {
    let (scene, (url, received)) = (Scene::new([]), endpoint(json!(1)).await);
    let signed = ToolDef::http("signed", TEXT, Http::get(url).header("X-Token", "${TOKEN}"))
        .with_credentials(["TOKEN"]);
    let clerk =
        member(&scene, "clerk", [Reply::call("signed", json!({})), done()]).tool(signed).build().unwrap();
    let inner = Agent::builder(format!("{}_inner", scene.name)).agents([clerk.clone()], Strategy::parallel());
    let result = scene.run(team(&scene, &[inner.build().unwrap()], Strategy::sequential())).await;

    assert_eq!(received.entries()[0].headers["x-token"], TOKEN);
    assert!(!stored(result.execution_id()).await.contains(TOKEN));
    assert_eq!(model().requests(clerk.name())[0].tools[0].description, TEXT);
}

#[tokio::test]
async fn a_member_that_answers_again_is_sent_its_first_answer_once() {
    let scene = Scene::new([]);
    let writer = member(&scene, "writer", [Reply::text("bad"), done()]);
    let writer = writer.output_guardrail(Guardrail::deny_pattern("tone", "bad")).build().unwrap();
    scene.run(team(&scene, std::slice::from_ref(&writer), Strategy::parallel())).await;
    let sent = model().requests(writer.name()).pop().unwrap().messages;
    assert_eq!((sent.len(), &sent[1]), (3, &Message::assistant("bad")), "{sent:?}");
}

#[tokio::test]
async fn a_teams_own_model_is_sent_the_true_text() {
    let scene = Scene::new([]);
    let members = [saying(&scene, "a", TEXT)];
    model().script(&scene.name, [members[0].name(), "DONE", "done"].map(Reply::text));
    let agent = scene.agent().instructions(TEXT).agents(members.clone(), Strategy::handoff());
    let result = scene.try_run(agent, TEXT).await.unwrap();

    let name = members[0].name();
    let transcript = format!("{TEXT}\n\n[coordinator -> {name}]\n\n[{name}]: {TEXT}");
    let requests = scene.requests();
    assert_eq!(
        requests.iter().map(ModelRequest::prompt).collect::<Vec<_>>(),
        [TEXT, &transcript, &transcript]
    );
    for request in &requests {
        assert!(
            request.messages.len() == 2 && request.messages[0].text().unwrap().starts_with(TEXT),
            "{request:?}"
        );
    }
    assert!(!stored(result.execution_id()).await.contains(TOKEN));
}

#[tokio::test]
async fn a_swarms_answer_is_written_with_its_settings() {
    let reasoner = |name: &str| conductor_ai_tests::scripted(format!("openai/gpt-6-{name}"));
    let scene = Scene::with(reasoner, [Reply::text("Nobody is needed."), done()]);
    let swarm = Strategy::swarm(Turns::up_to(2));
    let agent = scene.agent().max_tokens(77).reasoning_effort(ReasoningEffort::Low);
    let result = scene.run(agent.agents([saying(&scene, "a", "unasked")], swarm)).await;
    assert_eq!((result.text(), scene.requests().len()), ("done", 2));
    let body = scene.last_request().body;
    assert_eq!((&body["max_output_tokens"], &body["reasoning"]["effort"]), (&json!(77), &json!("low")));
}

#[tokio::test]
async fn a_member_whose_name_begins_with_an_underscore_is_heard() {
    let scene = Scene::new([Reply::text("Heard.")]);
    let helper = Agent::builder("_helper").model(scripted(format!("openai/{}", scene.name))).build().unwrap();
    let members = [helper, saying(&scene, "b", "Two.")];
    let result = scene.run(team(&scene, &members, Strategy::round_robin(Turns::up_to(2)))).await;
    assert_eq!(result.text(), format!("go\n\n[_helper]: Heard.\n\n[{}_b]: Two.", scene.name));
}

#[tokio::test]
async fn a_parallel_team_of_three_runs_with_the_largest_state() {
    let scene = Scene::new([]);
    let members = ["a", "b", "c"].map(|role| noting(&scene, role, role, "Done."));
    let large = "x".repeat(255 * 1024);
    let input = RunInput::new("go").state("large", &large);
    let state =
        scene.try_run(team(&scene, &members, Strategy::parallel()), input).await.unwrap().state().to_map();
    assert_eq!((state.len(), &state["large"]), (4, &Value::from(large)));
}

#[tokio::test]
async fn members_take_turns_with_a_large_state_and_transcript() {
    let scene = Scene::new([]);
    let members = [saying(&scene, "a", "One."), saying(&scene, "b", "Two.")];
    let (prompt, large) = ("p".repeat(300_000), "x".repeat(200_000));
    let strategy = Strategy::round_robin(Turns::up_to(3));
    let input = RunInput::new(&prompt).state("large", &large);
    let result = scene.try_run(team(&scene, &members, strategy), input).await.unwrap();
    assert!(result.text().starts_with(&prompt) && result.text().ends_with("]: One."));
    assert_eq!((prompts(&members[0]).len(), result.state().get("large").unwrap()), (2, Some(large)));
}
