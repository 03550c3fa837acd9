//! The commands that only read.

use std::time::Duration;

use conductor_ai::{Flow, Guardrail, Strategy, ToolDef, ToolError};
use conductor_ai_runtime::RunInput;
use conductor_ai_runtime::dev::{Recording, Reply};
use conductor_ai_tests::{
    Log, Scene, Stage, assert_mentions, by_engine, done, engine_url, in_time, model, plain_tool,
    tests_hosted_models,
};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::{PROGRAM, assert_fails, ids_in, json_of, refund, refunding, settled, spawn, text_of, typing};

/// It would clear the screen, set the title, and turn the line round.
const ESCAPES: &str = "\u{1b}[2J\u{1b}]0;owned\u{7}\u{9b}31m\r\u{8}\u{7f}\u{202e}";

/// Each step of a run that is `shown`, after its parent and before its stage.
fn outline(shown: &Value) -> String {
    let steps = shown["steps"].as_array().unwrap();
    let name = |step: &Value| step["name"].as_str().unwrap().split("_stage").next().unwrap().to_owned();
    let line = |step: &Value| {
        let above = steps.iter().find(|above| above["id"] == step["parent"]).map(name).unwrap_or_default();
        format!("{above}/{} {}", name(step), step["stage"].as_str().unwrap())
    };
    steps.iter().map(line).collect::<Vec<_>>().join(", ")
}

#[tokio::test]
async fn runs_are_listed_by_each_filter_and_found_by_a_prefix() {
    let scene = Scene::new([]);
    model().respond_with(scene.script(), |request| match request.prompt() {
        "Refund me." => refunding(&[5]),
        "Fail." => Reply::error(400, "no"),
        _ => done(),
    });
    let (agent, mut runs) = (scene.agent().tool(refund(&Log::default())).build().unwrap(), Vec::new());
    for (prompt, session) in [("Hello,\n  there.", "ann"), ("Fail.", "ann"), ("Refund me.", "bob")] {
        let run = settled(&scene, &agent, RunInput::new(prompt).session_id(session)).await;
        runs.insert(0, run.execution_id().to_owned());
    }
    let [waiting, failed, answered] = [&*runs[0], &runs[1], &runs[2]];
    let listed = async |filter: &[&str]| json_of(&[&["runs", "--agent", &scene.name], filter].concat()).await;

    let all = listed(&[]).await;
    assert_eq!(ids_in(&all), runs);
    let fields = ["agent", "status", "outcome", "session_id", "domain"].map(|key| all[1][key].clone());
    assert_eq!(fields, [&*scene.name, "ended", "failed", "ann", &scene.name]);
    let started = all[1]["started"].as_str().unwrap();
    for (filter, expected) in [
        (&["--session", "ann"][..], &[failed, answered][..]),
        (&["--status", "Waiting,paused"], &[waiting]),
        (&["--outcome", "timed-out", "--outcome", "failed"], &[failed]),
        (&["--since", started], &[waiting, failed]),
        (&["--before", started, "--since", "2h"], &[answered]),
        (&["--before", "2020-01-31"], &[]),
        (&["--domain", "elsewhere"], &[]),
        (&["--limit", "1"], &[waiting]),
    ] {
        assert_eq!(ids_in(&listed(filter).await), expected, "{filter:?}");
    }
    let table = text_of(&["runs", "--agent", &scene.name]).await;
    let last: Vec<&str> = table.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(last[..3], [&answered[..13], "answered", &scene.name]);
    assert!(table.ends_with("  Hello, there.\n"), "{table}");

    for typed in [answered, &answered[..10], &format!(" {} ", answered[..12].to_uppercase())] {
        assert_eq!(ids_in(&json_of(&["show", typed]).await), [answered]);
    }
    for typed in ["zzz", "", "%", "../metadata", &"0".repeat(32)] {
        assert_fails(&["show", typed], 3, "no run's id begins with").await;
    }
    assert_fails(&["runs", "--status", "asleep"], 2, "running, waiting, paused, ended").await;
    assert_fails(&["runs", "--since", "lately"], 2, "an age such as 2h").await;
}

#[tokio::test]
async fn a_prefix_that_several_ids_have_acts_on_none() {
    let scene = Scene::new([]);
    model().respond_with(scene.script(), |_| done());
    let (agent, mut runs) = (scene.agent().build().unwrap(), Vec::<String>::new());
    let shared = loop {
        let id = settled(&scene, &agent, "go").await.execution_id().to_owned();
        if runs.iter().any(|other| other[..1] == id[..1]) {
            break id;
        }
        runs.push(id);
    };
    assert_fails(&["delete", "--yes", &shared, &shared[..1]], 2, "type more of it").await;
    assert_eq!(json_of(&["runs", "--agent", &scene.name]).await.len(), runs.len() + 1);
}

#[tokio::test]
async fn a_transcript_has_members_attempts_verdicts_times_and_tokens() {
    let (stage, tries) = (Stage::default(), Log::<()>::default());
    let flaky = plain_tool("flaky", move |ctx| {
        tries.push(());
        let is_first = tries.entries().len() == 1;
        async move {
            ctx.state().set("big", u64::MAX)?;
            if is_first {
                Err(ToolError::from(std::io::Error::other("the line is busy")))
            } else {
                Ok(json!("through"))
            }
        }
    });
    let helper = stage.agent("helper", [Reply::text("helped").usage(1, 1)]).build().unwrap();
    let calls = Reply::call("flaky", json!({})).and_call(helper.name(), json!({"request": "Help."}));
    let replies =
        [calls.and_call("absent", json!({})).usage(10, 2), Reply::text("rude"), Reply::text("kind")];
    let first = stage
        .agent("first", replies.map(|reply| reply.usage(10, 2)))
        .tool(flaky.with_retry_count(1).with_retry_delay(Duration::ZERO))
        .tool(ToolDef::agent(&helper))
        .output_guardrail(Guardrail::deny_pattern("manners", "rude").message("Be kind.").max_retries(1));
    let second = stage.agent("second", [done().usage(5, 5)]).on_agent_start(async |_, _| Ok(None));
    let members = [first, second].map(|member| member.build().unwrap());
    let team = stage.team("team").agents(members, Strategy::sequential()).build().unwrap();
    let result = in_time(stage.runtime().run(&team, "Begin.")).await.unwrap();

    let shown = json_of(&["show", result.execution_id()]).await.remove(0);
    let steps = shown["steps"].as_array().unwrap();
    let expected = "/team done, team/first done, first/model done, first/check calls done, first/flaky done, \
                    first/helper done, first/absent failed, helper/model done, first/model done, first/manners failed, \
                    first/model done, first/manners done, team/second done, second/on_agent_start done, second/model done";
    assert_eq!(outline(&shown), expected);
    assert!(steps.iter().all(|step| step["began_ms"].as_u64() <= step["ended_ms"].as_u64()));
    assert_eq!((&steps[0]["usage"], &steps[4]["failed_attempts"]), (&json!(result.usage()), &json!(1)));
    assert_eq!((&shown["answer"], &shown["state"]), (&json!("done"), &json!({"big": u64::MAX})));

    let transcript = text_of(&["show", result.execution_id()]).await;
    let mut rest = transcript.as_str();
    for part in [
        "+0ms  user: Begin.",
        "calls flaky: {}  (",
        "s, 10 tokens in, 2 out)",
        "attempt 1 fails",
        "the line is busy",
        "flaky returns: through",
        ": rude",
        "manners refuses it: Be kind.",
        "manners passes it",
        "answered after ",
        "30 tokens in, 6 out (ollama/first)",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in\n{transcript}")).1;
    }
}

#[tokio::test]
async fn a_flows_steps_are_below_it_through_a_failure_and_a_retry() {
    let stage = Stage::default();
    let writer = stage.agent("writer", [Reply::error(400, "no"), done()]).build().unwrap();
    let (name, tool) = (writer.name().to_owned(), plain_tool("look", async |_| Ok(json!("seen"))));
    let flow = stage.team("flow").uses([&writer]).tool(tool).flow(move |flow: Flow, (): ()| {
        let name = name.clone();
        async move {
            flow.map([1, 2], 1, async |flow, n| flow.step("double", async move |_| Ok(2 * n)).await).await?;
            flow.call::<String>("look", json!({})).await?;
            flow.sleep(Duration::from_millis(1)).await?;
            let count = flow.timeout(Duration::from_secs(3600), flow.ask::<u8>("How many?")).await;
            Ok((count.ok(), flow.agent(&name, "Write.").await?))
        }
    });
    let run = stage.runtime().start(&flow.build().unwrap(), "go").await.unwrap();
    let (id, _) = (run.execution_id(), in_time(run.next_wait()).await.unwrap());
    let steps = async || outline(&json_of(&["show", id]).await[0]);
    let first = "flow/double done, flow/double done, flow/look done, flow/sleep done";
    assert_eq!(steps().await, format!("/flow open, {first}, flow/sleep open, flow/question open"));
    assert_mentions(&text_of(&["waits", id]).await, "How many?\n    {");

    text_of(&["respond", id, "7", "--as-json"]).await;
    in_time(run.result()).await.unwrap_err();
    let first = format!("{first}, flow/sleep interrupted, flow/question done");
    assert_eq!(steps().await, format!("/flow failed, {first}, flow/writer failed, writer/model failed"));
    run.retry().await.unwrap();
    let followed = text_of(&["follow", id]).await;
    assert_eq!(steps().await, format!("/flow done, {first}, flow/writer done, writer/model done"));
    for text in [followed, text_of(&["show", id]).await] {
        assert!(
            ["double returns: 4", "calls look: {}", r#"[7,"done"]"#].iter().all(|part| text.contains(part)),
            "{text}"
        );
    }
}

#[tokio::test]
async fn follow_prints_text_as_it_is_written_and_its_exit_code_says_how_the_run_ended() {
    let scene =
        Scene::hosted("openai/gpt-6-luna", [Reply::text("So far and no further").stalled_after(2), done()]);
    let run = scene.runtime.start(&scene.agent().build().unwrap(), "go").await.unwrap();
    let (mut follower, mut printed) = (spawn(&["follow", run.execution_id()]).await, Vec::new());
    while !String::from_utf8_lossy(&printed).contains("So far") {
        assert_ne!(in_time(follower.stdout.as_mut().unwrap().read_buf(&mut printed)).await.unwrap(), 0);
    }
    text_of(&["cancel", run.execution_id(), "--reason", "too slow"]).await;
    let output = in_time(follower.wait_with_output()).await.unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(&String::from_utf8_lossy(&output.stderr), "was cancelled: too slow");

    run.retry().await.unwrap();
    let events = json_of(&["follow", run.execution_id()]).await;
    assert!(ids_in(&events).iter().all(|id| *id == run.execution_id()));
    assert_eq!(
        (&events[0]["type"], &events.last().unwrap()["result"]["text"]),
        (&json!("model_call"), &json!("done"))
    );
}

#[tokio::test]
async fn stored_text_cannot_steer_a_terminal_and_only_a_terminal_gets_colour() {
    let said = format!("before{ESCAPES}\nstatus       answered");
    let scene = Scene::new([Reply::text(&said).and_call("ask", json!({"question": said}))]);
    let agent = scene.agent().tool(ToolDef::human("ask", "Ask.")).build().unwrap();
    let run = settled(&scene, &agent, RunInput::new(&said).session_id(ESCAPES)).await;
    let id = run.execution_id();
    let on_terminal = async |variable: &str, arguments: &[&str]| {
        let mut python = tokio::process::Command::new("python3");
        python.args([
            "-c",
            "import pty, sys; pty.spawn(sys.argv[1:])",
            "env",
            "-i",
            "TERM=xterm",
            variable,
            PROGRAM,
        ]);
        let output =
            python.args(["--url", &engine_url()]).args(arguments).stdin(std::process::Stdio::null()).output();
        String::from_utf8(in_time(output).await.unwrap().stdout).unwrap().replace("\r\n", "\n")
    };
    let assert_harmless = |text: &str| {
        assert!(
            text.contains("before") && !text.contains(|c| ESCAPES.contains(c) && !char::is_ascii_graphic(&c)),
            "{text:?}"
        );
        assert!(!text.contains("\nstatus       answered"), "{text}");
    };

    for arguments in [&["show", id][..], &["waits", id], &["runs", "--agent", &scene.name]] {
        assert_harmless(&text_of(arguments).await);
    }
    let coloured = on_terminal("LANG=C", &["show", id]).await;
    let styles = ["\u{1b}[0m", "\u{1b}[1m", "\u{1b}[2m", "\u{1b}[32m", "\u{1b}[33m", "\u{1b}[36m"];
    assert_mentions(&coloured, "\u{1b}[33mwaiting");
    assert_harmless(&styles.iter().fold(coloured, |text, style| text.replace(style, "")));
    assert_harmless(&on_terminal("NO_COLOR=1", &["show", id]).await);
    assert_harmless(&text_of(&["show", id, "--json"]).await);
    if tests_hosted_models() {
        assert_eq!(json_of(&["waits", id]).await[0]["question"], said);
    }

    run.cancel(&said).await.unwrap();
    let followed = typing("", &["follow", id]).await;
    assert_harmless(&followed.out);
    assert_harmless(&followed.error);
}

#[tokio::test]
async fn a_recording_replays_without_what_was_redacted() {
    let (scene, folder) = (Scene::new([Reply::text("Hello, ann-1234.")]), tempfile::tempdir().unwrap());
    let (agent, file) = (scene.agent().build().unwrap(), folder.path().join("runs/greeting.json"));
    let run = settled(&scene, &agent, "Greet.").await;
    let arguments = ["record", run.execution_id(), file.to_str().unwrap(), "--redact"];
    assert_fails(&[&arguments[..], &["("]].concat(), 2, "regular expression").await;
    text_of(&[&arguments[..], &[r"ann-\d+"]].concat()).await;

    let replayed = in_time(Recording::load(&file).unwrap().replay(&agent, scene.config())).await.unwrap();
    assert_eq!((replayed.text(), scene.requests().len()), ("Hello, [[any]].", 1));
}

#[tokio::test]
async fn a_check_names_what_is_missing_and_a_bad_place_is_an_error_without_its_password() {
    let printed = typing("", &["check", "--secret", "ABSENT"]).await;
    assert_eq!(printed.code, 1, "{printed:?}");
    assert_mentions(&printed.out, by_engine("Fine     index: it finds runs", "Fine     database: it is `"));
    assert_mentions(&printed.out, "Problem  secret ABSENT: it is missing; set `CONDUCTOR_SECRET_ABSENT`");

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("slip.db");
    let url = format!("sqlite:{}", file.display());
    assert_fails(&["runs", "--url", &url], 3, "there is no database at").await;
    assert!(!file.exists());
    std::fs::write(&file, "a text, and no database at all").unwrap();
    assert_fails(&["runs", "--url", &url], 2, "cannot be used").await;

    let down = conductor_ai_tests::web::serve(
        axum::Router::new().fallback(async || axum::http::StatusCode::BAD_GATEWAY),
    );
    let url = down.await.replace("://", "://ann:hunter2@");
    for (url, code) in [(&*url, 5), ("ftp://ann:hunter2@127.0.0.1", 2)] {
        let printed = typing("", &["runs", "--url", url]).await;
        assert!(printed.code == code && !printed.error.contains("hunter2"), "{printed:?}");
    }
}

/// It is one of the release's `old_approval`, and waits.
pub async fn shows_and_answers_a_run_without_a_journal(id: &str) {
    assert_mentions(&text_of(&["show", &id[..13]]).await, "old_approval needs approval");
    text_of(&["approve", id]).await;
    assert_mentions(&text_of(&["follow", id]).await, r#"old_risky returns: ["one"]"#);

    let shown = json_of(&["show", id]).await.remove(0);
    let all = |list: &str, key: &str| -> Vec<Value> {
        let items = shown[list].as_array().unwrap().iter();
        items.filter(|item| item["role"] != "detail").map(|item| item[key].clone()).collect()
    };
    assert_eq!(all("steps", "name"), ["old_approval", "model", "old_risky", "model"]);
    assert_eq!(all("steps", "stage"), ["done"; 4]);
    assert_eq!(all("notes", "text"), ["Note it.", r#"{"word":"one"}"#, r#"["one"]"#, "done"]);
}
