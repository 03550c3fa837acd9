//! Starting a run from before a call of another.

use conductor_ai::{Compaction, Message, Strategy, ToolContext, ToolDef, ToolError};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, ErrorKind, RunInput};
use conductor_ai_tests::long::{read, reader};
use conductor_ai_tests::{Log, Scene, assert_mentions, done, in_time, model, value};
use serde_json::json;

use super::{Word, note, noting, sorted};
use crate::agent_tools::member;
use crate::teams::team;

fn mended(log: &Log<String>) -> ToolDef {
    let log = log.clone();
    ToolDef::from_blocking_fn("note", "Note any word.", move |Word { word }, ctx: ToolContext| {
        log.push(&word);
        Ok(json!({"word": word, "state": ctx.state().to_map(), "session": ctx.session_id()}))
    })
}

#[tokio::test]
async fn a_fork_makes_the_chosen_call_again_with_the_state_of_that_moment() {
    let original = [noting(&["a"]), noting(&["b", "bad"]), noting(&["c"]), Reply::text("It failed.")];
    let replies = original.into_iter().chain([noting(&["d"]), done()]);
    let (scene, log, seen) = (Scene::new(replies), Log::default(), Log::<String>::default());
    let agent = |tool, instructions| {
        let seen = seen.clone();
        let agent = scene
            .agent()
            .instructions(instructions)
            .tool(tool)
            .on_agent_start(async |prompt, _| Ok(Some(prompt + "!")));
        agent.on_tool_end(move |ended, _| {
            seen.push(ended.call.arguments["word"].as_str().unwrap());
            async { Ok(None) }
        })
    };
    let input = RunInput::new("Pay ${workflow.secrets.TOKEN}")
        .session_id("ann")
        .state("n", u64::MAX)
        .history([Message::user("Hello.")]);
    let first = scene.try_run(agent(note(&log), "Old."), input).await.unwrap();

    let (other, again) = (AgentRuntime::new(scene.config()).unwrap(), Log::default());
    let fork = other
        .fork(
            &agent(mended(&again), "New.").build().unwrap(),
            first.execution_id(),
            &first.tool_calls()[2].call.id,
        )
        .await
        .unwrap();
    let result = in_time(fork.result()).await.unwrap();
    let given = |word, state| value(json!({"word": word, "state": state, "session": "ann"}));
    let results: Vec<_> = result.tool_calls().iter().map(|call| call.result.clone()).collect();
    let state = json!({"a": true, "b": true, "n": u64::MAX});
    assert_eq!(
        results,
        [value("b after [a n]"), given("bad", json!({"a": true, "n": u64::MAX})), given("d", state.clone())]
    );
    assert_eq!(
        (result.text(), json!(result.state().to_map()), sorted(&again)),
        ("done", state, vec!["bad".into(), "d".into()])
    );
    assert_eq!(seen.entries()[4..], ["bad", "d"]);

    let request = &scene.requests()[4];
    let texts: Vec<_> = request.messages.iter().take(3).map(Message::text).collect();
    assert_eq!(texts, ["New.", "Hello.", "Pay ${workflow.secrets.TOKEN}!"].map(Some));
    assert_eq!((request.tool_results().len(), &result.messages()[..6]), (3, &first.messages()[..6]));
    assert_eq!(
        scene.runtime.handle(first.execution_id()).result().await.unwrap().messages(),
        first.messages()
    );
}

#[tokio::test]
async fn a_fork_from_a_turn_that_never_ended_asks_for_approval_again() {
    let (scene, log) = (Scene::new([noting(&["a"]), done()]), Log::default());
    let agent = scene.agent().tool(note(&log).with_approval_required());
    let (handle, wait) =
        scene.run_to_wait(agent.clone().on_tool_end(async |_, _| Err(ToolError::terminal("down")))).await;
    wait.approve("").await.unwrap();
    let error = in_time(handle.result()).await.unwrap_err();

    let call = &error.progress().unwrap().tool_calls()[0].call;
    let fork = scene.runtime.fork(&agent.build().unwrap(), handle.execution_id(), &call.id).await.unwrap();
    in_time(fork.next_wait()).await.unwrap().unwrap().approve("").await.unwrap();
    assert_eq!(in_time(fork.result()).await.unwrap().tool_calls()[0].result, value("a after []"));
}

#[tokio::test]
async fn a_fork_that_was_cut_short_in_its_first_turn_is_forked_whole() {
    let (scene, log) = (Scene::new([noting(&["a", "b"]), done(), done()]), Log::default());
    let agent = scene.agent().tool(note(&log));
    let first = scene.run(agent.clone()).await;
    let call = &first.tool_calls()[0].call.id;
    let failing = agent.clone().on_tool_end(async |_, _| Err(ToolError::terminal("down"))).build().unwrap();
    let fork = scene.runtime.fork(&failing, first.execution_id(), call).await.unwrap();
    in_time(fork.result()).await.unwrap_err();

    let again = scene.runtime.fork(&agent.build().unwrap(), fork.execution_id(), call).await;
    assert_eq!(in_time(again.unwrap().result()).await.unwrap().tool_calls(), first.tool_calls());
    assert_eq!(log.entries().iter().filter(|word| *word == "b").count(), 1);
}

#[tokio::test]
async fn a_garbled_call_that_a_hook_has_mended_is_made_again() {
    let replies = [Reply::call("note", json!(r#"{"word": "ha"#)), done(), done()];
    let (scene, log) = (Scene::hosted("openai/qwen3-32b", replies), Log::default());
    let agent = scene.agent().tool(note(&log)).on_model_end(async |mut reply, _| {
        reply.tool_calls.iter_mut().for_each(|call| call.arguments = json!({"word": "half"}));
        Ok(Some(reply))
    });
    let first = scene.run(agent.clone()).await;
    let (agent, call) = (agent.build().unwrap(), &first.tool_calls()[0].call.id);
    let fork = scene.runtime.fork(&agent, first.execution_id(), call).await.unwrap();
    in_time(fork.result()).await.unwrap();
    assert_eq!(log.entries(), ["half", "half"]);
}

#[tokio::test]
async fn a_long_run_is_forked_as_its_model_then_saw_it() {
    let scene = Scene::new([]);
    model().respond_with(scene.script(), reader(7, 8000));
    let agent = scene.agent().tool(read::tool()).compaction(Compaction::above_tokens(9000));
    let first = scene.run(agent.clone()).await;
    let seen = scene.last_request().messages;
    assert_mentions(&json!(seen), "cleared to save room");

    let fork = scene
        .runtime
        .fork(&agent.build().unwrap(), first.execution_id(), &first.tool_calls()[6].call.id)
        .await
        .unwrap();
    assert_eq!(in_time(fork.result()).await.unwrap().tool_calls(), &first.tool_calls()[6..]);
    assert_eq!(scene.last_request().messages, seen);
}

#[tokio::test]
async fn a_members_call_is_forked_as_a_run_of_that_member() {
    let (scene, log) = (Scene::new([]), Log::default());
    let clerk = member(&scene, "clerk", [noting(&["a"]), Reply::text("Noted."), done()])
        .tool(note(&log))
        .build()
        .unwrap();
    let team = team(&scene, std::slice::from_ref(&clerk), Strategy::sequential());
    let first = scene.run(team.clone()).await;
    let (run, call) = (first.execution_id(), &first.tool_calls()[0].call.id);

    assert_mentions(
        &scene.runtime.fork(&team.build().unwrap(), run, call).await.unwrap_err(),
        "_clerk`, so give that agent",
    );
    assert_eq!(
        scene.runtime.fork(&clerk, run, "no such call").await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    assert_eq!(
        in_time(scene.runtime.fork(&clerk, run, call).await.unwrap().result()).await.unwrap().text(),
        "done"
    );
    assert_eq!(log.entries(), ["a", "a"]);
}
