//! What must reach neither a later run nor the model.

use std::time::Duration;

use conductor_ai::{Budget, ToolContext, ToolDef, Workspace};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Event, RunInput};
use conductor_ai_tests::{Log, Scene, assert_error, done, eventually, in_time, model};
use futures_util::StreamExt;
use serde_json::json;

use crate::agent_tools::member;

#[tokio::test]
async fn the_key_of_a_deleted_run_starts_a_new_one() {
    let charging = |text| Reply::text(text).and_call("charge", json!({}));
    let scene = Scene::hosted("openai/gpt-4o-mini", [charging("Old."), charging("New."), done()]);
    let keys = Log::<String>::default();
    let seen = keys.clone();
    let charge = ToolDef::from_fn("charge", "Charge.", move |(): (), ctx: ToolContext| {
        seen.push(ctx.idempotency_key());
        let is_first = seen.entries().len() == 1;
        async move {
            if is_first {
                ctx.progress("Old progress.");
                ctx.cancelled().await;
            }
            Ok(())
        }
    });
    let agent = scene.agent().tool(charge).build().unwrap();
    let input = |prompt| RunInput::new(prompt).idempotency_key("order-7");

    let old = scene.runtime.start(&agent, input("old prompt")).await.unwrap();
    eventually(async || !keys.entries().is_empty()).await;
    old.cancel("").await.unwrap();
    old.delete().await.unwrap();

    let new = scene.runtime.start(&agent, input("new prompt")).await.unwrap();
    let events: Vec<Event> = in_time(new.events().collect()).await;
    assert_eq!(new.execution_id(), old.execution_id());
    assert!(!format!("{events:?}").contains("Old"), "{events:?}");
    assert_eq!(in_time(scene.runtime.run(&agent, input("repeated"))).await.unwrap().text(), "done");
    let prompts: Vec<_> = scene.requests().iter().map(|request| request.prompt().to_owned()).collect();
    assert_eq!(prompts, ["old prompt", "new prompt", "new prompt"]);
    let keys = keys.entries();
    assert!(keys.len() == 2 && keys[0] != keys[1], "{keys:?}");
}

#[tokio::test]
async fn a_budget_does_not_count_what_the_agents_of_a_deleted_run_have_used() {
    let asking = || Reply::call("ask", json!({"request": "Well?"})).usage(1, 0);
    let scene = Scene::new([asking(), asking(), done()]);
    let clerk = member(&scene, "clerk", [done().usage(500, 0), done().usage(1, 0)]).build().unwrap();
    let agent =
        scene.agent().tool(ToolDef::agent(&clerk).with_name("ask")).budget(Budget::new().total_tokens(100));
    let input = RunInput::new("go").idempotency_key("order-7");

    let spent = scene.try_run(agent.clone(), input.clone()).await.unwrap_err();
    scene.runtime.handle(spent.execution_id().unwrap()).delete().await.unwrap();
    assert_eq!(scene.try_run(agent, input).await.unwrap().text(), "done");
}

#[tokio::test]
async fn a_run_with_the_id_of_a_deleted_one_has_an_empty_folder() {
    let write = |path| json!({"path": path, "content": "text"});
    for input in [RunInput::new("go").conversation("chat-7"), RunInput::new("go").idempotency_key("order-7")]
    {
        let scene = Scene::new([Reply::call("write_file", write("old")), done()]);
        let parent = tempfile::tempdir().unwrap();
        let workspace = Workspace::per_run(parent.path(), Duration::from_secs(3600));
        let agent = scene.agent().tools(workspace.clone());
        let old = scene.try_run(agent.clone(), input.clone()).await.unwrap();
        let folder = workspace.path(old.execution_id());
        assert!(folder.join("old").exists());
        scene.runtime.handle(old.execution_id()).delete().await.unwrap();

        let read = || json!({"path": "old"});
        let calls = Reply::call("read_file", read()).and_call("write_file", write("new"));
        model().script(scene.script(), [calls, Reply::call("read_file", read()), done()]);
        let new = scene.try_run(agent, input).await.unwrap();
        assert_eq!(workspace.path(new.execution_id()), folder);
        assert_error(&scene.results()[0], "there is no such file");
        assert_error(&scene.results()[2], "there is no such file");
        assert_eq!(["old", "new"].map(|file| folder.join(file).exists()), [false, true]);
    }
}
