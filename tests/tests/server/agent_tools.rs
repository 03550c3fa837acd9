//! Agents as tools.

use conductor_ai::{Agent, AgentBuilder, Guardrail, OnFail, Secret, ToolContext, ToolDef, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{RunInput, Status, WaitKind};
use conductor_ai_tests::{Scene, TOKEN, as_it_arrives, assert_error, done, in_time, model, scripted, value};
use serde_json::json;

/// An agent with a script of its own.
pub fn member(scene: &Scene, role: &str, replies: impl IntoIterator<Item = Reply>) -> AgentBuilder {
    let name = format!("{}_{role}", scene.name);
    model().script(&name, replies);
    Agent::builder(&name).model(scripted(format!("openai/{name}")))
}

/// Open the vault.
#[tool(approval_required)]
async fn vault(#[credential("TOKEN")] token: Secret, ctx: &ToolContext) -> String {
    format!("{} {:?} {:?}", token.expose() == TOKEN, ctx.session_id(), ctx.state())
}

#[tokio::test]
async fn p22_agents_nest_with_their_tools_hooks_credentials_and_waits() {
    let text = "${workflow.secrets.TOKEN} $${HOME}";
    let scene = Scene::new([]);
    let bottom = member(
        &scene,
        "bottom",
        [Reply::call("vault", json!({})).usage(1, 0), Reply::text(text).usage(2, 0)],
    );
    let bottom =
        bottom.tool(vault::tool()).on_agent_end(async |answer, _| Ok(Some(answer + "!"))).build().unwrap();
    let middle = member(
        &scene,
        "middle",
        [Reply::call(bottom.name(), json!({"request": text})).usage(4, 0), Reply::text(r#"{"a": 1}"#)],
    );
    let middle = middle.description("Knows things.").tool(ToolDef::agent(&bottom)).build().unwrap();
    model()
        .script(&scene.name, [Reply::call("expert", json!({"request": "{\"q\": 1}"})).usage(8, 0), done()]);
    let top = scene.agent().tool(ToolDef::agent(&middle).with_name("expert")).build().unwrap();

    let handle =
        scene.runtime.start(&top, RunInput::new("go").session_id("s").state("private", 1)).await.unwrap();
    let wait = in_time(handle.next_wait()).await.unwrap().unwrap();
    assert!(matches!(wait.kind(), WaitKind::Approval { calls, .. } if calls[0].name == "vault"));
    assert_eq!(handle.status().await.unwrap(), Status::Waiting);
    handle.approve("").await.unwrap();
    let result = in_time(handle.result()).await.unwrap();

    let last = |agent: &Agent| model().requests(agent.name()).pop().unwrap();
    assert_eq!(
        (last(&bottom).prompt(), last(&bottom).tool_results()),
        (text, vec![&value(r#"true Some("s") {}"#)])
    );
    assert_eq!(
        (last(&middle).prompt(), last(&middle).tool_results()),
        (&*as_it_arrives(r#"{"q": 1}"#), vec![&value(format!("{text}!"))])
    );
    assert_eq!(
        (&*scene.last_request().tools[0].description, scene.results()),
        ("Knows things.", vec![value(as_it_arrives(r#"{"a": 1}"#))])
    );
    assert_eq!(result.usage().input, 15);
}

#[tokio::test]
async fn p22_a_childs_failure_is_told_to_the_parents_model_and_a_parent_keeps_its_childs_version() {
    let scene = Scene::new([]);
    let strict = Guardrail::deny_pattern("tone", "bad").message("Be nice.").on_fail(OnFail::Raise);
    let refused = member(&scene, "refused", [Reply::text("bad")]).output_guardrail(strict);
    let broken = member(&scene, "broken", [])
        .on_agent_start(async |_, _| Err(conductor_ai::ToolError::terminal("no database")));
    let children = [refused.clone().build().unwrap(), broken.build().unwrap()];
    let ask = json!({"request": "go"});
    model().script(
        &scene.name,
        [Reply::call(children[0].name(), ask.clone()).and_call(children[1].name(), ask), done()],
    );
    let parent = scene.agent().tools(children.each_ref().map(ToolDef::agent)).build().unwrap();
    scene.runtime.deploy(&parent).await.unwrap();
    scene.runtime.deploy(&refused.instructions("A newer version.").build().unwrap()).await.unwrap();
    in_time(scene.runtime.run(&parent, "go")).await.unwrap();

    assert_error(&scene.results()[0], "The agent gave no answer (refused). Be nice.");
    assert_error(&scene.results()[1], "no database");
    assert_eq!(model().requests(children[0].name())[0].messages.len(), 1);
}
