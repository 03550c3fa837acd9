//! The commands that change runs.

use conductor_ai::{AgentBuilder, Strategy, ToolDef, ToolError};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Outcome, RunInput, Status};
use conductor_ai_tests::{
    Log, Scene, Stage, assert_error, assert_mentions, done, eventually, in_time, model, value,
};
use serde_json::json;

use super::{assert_fails, ids_in, json_of, refund, refunding, settled, text_of, typing};

/// Its runs fail in a hook, until `mended` has an entry.
fn with_broken_hook(agent: AgentBuilder, mended: &Log<()>) -> AgentBuilder {
    let mended = mended.clone();
    agent.on_agent_end(move |_, _| {
        let is_mended = !mended.entries().is_empty();
        async move { if is_mended { Ok(None) } else { Err(ToolError::terminal("the audit log is full")) } }
    })
}

#[tokio::test]
async fn each_call_is_approved_denied_or_changed_and_a_wait_is_answered_once() {
    let (scene, paid) =
        (Scene::new([refunding(&[1, 2, 3]), refunding(&[4]), refunding(&[5])]), Log::default());
    let run = settled(&scene, &scene.agent().tool(refund(&paid)).build().unwrap(), "go").await;
    let (id, waits) = (&run.execution_id()[..12], json_of(&["waits", "--agent", &scene.name]).await);
    assert_eq!(ids_in(&waits), [run.execution_id()]);
    let call = |index: usize| waits[0]["calls"][index]["id"].as_str().unwrap();
    let listed = text_of(&["waits", id]).await;
    assert_mentions(&listed, &format!("{}  refund {{\"cents\":2}}", call(1)));
    let target: Vec<&str> = listed.split_whitespace().take(3).collect();

    assert_fails(&["approve", id, "--deny", "absent"], 2, "it has no call \"absent\"").await;
    assert_fails(&["approve", id, "--change", &format!("{}={{", call(0))], 2, "is not JSON").await;
    assert_fails(&["approve", id, "--deny", call(0), "--deny", call(0)], 2, "two decisions").await;
    assert_fails(&["respond", id, "yes"], 2, "an approval takes").await;
    let (denial, change) =
        (format!("{}=Not that=one.", call(1)), format!("{}={{\"cents\": {}}}", call(2), u64::MAX));
    text_of(&[&["approve"], &target[..], &["--deny", &denial, "--change", &change]].concat()).await;

    in_time(run.next_wait()).await.unwrap();
    assert_eq!(
        (&scene.results()[0], &scene.results()[2]),
        (&value("paid 1"), &value(format!("paid {}", u64::MAX)))
    );
    assert_error(&scene.results()[1], "Not that=one.");
    assert_fails(&[&["approve"], &target[..]].concat(), 4, "has no open wait").await;
    text_of(&["approve", id, "--comment", "Just this once."]).await;
    in_time(run.next_wait()).await.unwrap();
    assert_mentions(&scene.everything_sent(), "Just this once.");

    assert_eq!(json_of(&["reject", id, "--reason", "Enough."]).await[0]["done"], "rejected");
    let error = in_time(run.result()).await.unwrap_err();
    assert_eq!(
        (error.outcome(), error.reason(), paid.entries().len()),
        (Some(&Outcome::Rejected), Some("Enough."), 3)
    );
    assert_fails(&["approve", id], 4, "is not waiting").await;
}

#[tokio::test]
async fn of_several_waits_one_must_be_named_and_an_answer_is_text_unless_it_is_said_to_be_json() {
    let stage = Stage::default();
    let members = ["left", "right"].map(|name| {
        let replies = [Reply::call("ask", json!({"question": name})), done()];
        stage.agent(name, replies).tool(ToolDef::human("ask", "Ask.")).build().unwrap()
    });
    let team = stage.team("pair").agents(members, Strategy::parallel()).build().unwrap();
    let run = stage.runtime().start(&team, "go").await.unwrap();
    eventually(async || run.waits().await.unwrap().len() == 2).await;
    let id = run.execution_id();
    assert_fails(&["respond", id, "7"], 2, "name one with --wait").await;

    let waits = json_of(&["waits", id]).await;
    let left = waits.iter().find(|wait| wait["question"] == "left").unwrap()["id"].as_str().unwrap();
    text_of(&["respond", id, "7", "--wait", left]).await;
    text_of(&["respond", id, "[7]", "--as-json"]).await;
    let result = in_time(run.result()).await.unwrap();
    let answers: Vec<_> = result.tool_calls().iter().map(|done| done.result.clone()).collect();
    assert_eq!(answers, [value("7"), value([7].to_vec())]);
}

#[tokio::test]
async fn a_run_is_started_paused_signalled_and_retried_with_none_of_its_code() {
    let (scene, mended) = (Scene::new([refunding(&[1]), done(), refunding(&[2])]), Log::default());
    let agent = with_broken_hook(scene.agent().tool(refund(&Log::default())), &mended).build().unwrap();
    let start = ["start", &scene.name, "go", "--domain", &scene.name];
    let steering = async {
        let options = ["--session", "ann", "--state", "n=7", "--state", "who=ann", "--key", "once"];
        let id = text_of(&[&start[..], &options].concat()).await.trim().to_owned();
        let run = scene.runtime.handle(&id);
        in_time(run.next_wait()).await.unwrap();
        let versions = text_of(&["versions", &scene.name, "--domain", &scene.name]).await;
        assert_eq!(versions, "version 1 (current): 1 open run\n");

        assert_eq!(text_of(&["pause", &id]).await, format!("paused {id}\n"));
        assert_eq!(run.status().await.unwrap(), Status::Paused);
        assert_eq!(json_of(&["waits", "--agent", &scene.name]).await.len(), 1);
        assert_fails(&["retry", &id], 4, "has not ended").await;
        for arguments in [&["signal", &id, "In French."][..], &["resume", &id], &["approve", &id]] {
            text_of(arguments).await;
        }
        assert_fails(&["follow", &id], 1, "the audit log is full").await;
        assert_eq!(scene.last_request().messages.last().unwrap().text(), Some("In French."));
        assert_fails(&["signal", &id, "Late."], 4, "is not running").await;
        let shown = json_of(&["show", &id]).await.remove(0);
        assert_eq!(shown["state"], json!({"n": 7, "who": "ann", "refunded": 1}));
        assert_eq!((&shown["session_id"], &shown["can_retry"]), (&json!("ann"), &json!(true)));

        mended.push(());
        text_of(&["retry", &id]).await;
        let again = text_of(&[&start[..], &["--key", "once", "--follow"]].concat()).await;
        assert!(
            again.starts_with(&id) && again.contains("refund returns: paid 1") && again.contains(": done"),
            "{again}"
        );

        let stopped = scene.runtime.handle(text_of(&start).await);
        in_time(stopped.next_wait()).await.unwrap();
        for verb in ["stop", "approve"] {
            text_of(&[verb, stopped.execution_id()]).await;
        }
        assert_eq!(in_time(stopped.result()).await.unwrap_err().outcome(), Some(&Outcome::Stopped));
    };
    scene.serving(&agent, Box::pin(steering)).await;
    assert_fails(&["start", "nobody_has_this_name", "go"], 3, "nobody_has_this_name").await;
}

#[tokio::test]
async fn delete_and_prune_ask_first_and_leave_what_is_open_or_recent() {
    let scene = Scene::new([]);
    model().respond_with(scene.script(), |request| {
        if request.messages.last().unwrap().text() == Some("wait") { refunding(&[1]) } else { done() }
    });
    let (agent, mut runs) = (scene.agent().tool(refund(&Log::default())).build().unwrap(), Vec::new());
    let chat = |id, prompt| RunInput::new(prompt).conversation(id);
    for input in
        ["go".into(), "go".into(), chat("a", "go"), chat("a", "go"), chat("b", "go"), chat("b", "wait")]
    {
        runs.insert(0, settled(&scene, &agent, input).await.execution_id().to_owned());
    }
    let left = async || ids_in(&json_of(&["runs", "--agent", &scene.name]).await).join(" ");
    let prune = |age| ["prune", "--agent", &scene.name, "--older-than", age];

    for (input, arguments) in
        [("n\n", &["delete", &runs[5]][..]), ("", &["delete", &runs[5]]), ("\n", &prune("0s"))]
    {
        let printed = typing(input, arguments).await;
        assert!(printed.code == 1 && printed.error.contains("for good? [y/N]"), "{printed:?}");
    }
    assert_fails(&["delete", "--yes", &runs[0]], 4, "has not ended").await;
    assert_fails(&prune("30"), 2, "a number and a unit").await;
    assert_eq!(text_of(&[&prune("1h")[..], &["--yes"]].concat()).await, "");
    assert_eq!(left().await, runs.join(" "));

    assert_eq!(typing(" Y\r\n", &["delete", &runs[5]]).await.out, format!("deleted {}\n", runs[5]));
    let pruned = typing("yes\n", &prune("0s")).await;
    assert!(
        pruned.code == 0 && pruned.error.contains("Delete 4 runs") && pruned.error.contains("Kept 1 run"),
        "{pruned:?}"
    );
    assert_eq!(left().await, runs[..2].join(" "));
}
