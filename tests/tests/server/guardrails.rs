//! Guardrails on an agent's prompt and answer.

use std::time::Duration;

use conductor_ai::{Guardrail, OnFail, ToolError, Verdict};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Error, Outcome, WaitKind};
use conductor_ai_tests::web::client;
use conductor_ai_tests::{
    PROVIDERS, Scene, assert_mentions, done, get, in_time, model, scripted, server, tests_embedded,
};
use serde_json::{Value, json};

use crate::tools::echo;

#[track_caller]
pub fn assert_refused(error: &Error, name: &str) {
    assert!(
        matches!(error.outcome(), Some(Outcome::Refused { guardrail, .. }) if guardrail == name),
        "{error}"
    );
}

fn no_bad() -> Guardrail {
    Guardrail::deny_pattern("no-bad", "(?i)bad").message("Be nice.")
}

/// Serves a task as another SDK would, through the server's plain API. It gives the inputs to `answer`.
pub async fn serve_elsewhere(task: &str, domain: &str, answer: impl Fn(&Value) -> Value + Send + 'static) {
    let domain = if domain.is_empty() { String::new() } else { format!("&domain={domain}") };
    let poll = format!("tasks/poll/batch/{task}?timeout=100{domain}");
    get(&poll).await;
    tokio::spawn(async move {
        loop {
            for task in get(&poll).await.as_array().unwrap() {
                let mut update = json!({"taskId": task["taskId"], "workflowInstanceId": task["workflowInstanceId"], "status": "COMPLETED"});
                update["outputData"] = answer(task);
                client().post(format!("{}/tasks", server().url())).json(&update).send().await.unwrap();
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    });
}

#[tokio::test]
async fn a_retry_gives_the_model_the_reason_and_tool_turns_use_up_none() {
    for provider in PROVIDERS {
        let call = || Reply::call("echo", json!({"text": "bad"}));
        let scene =
            Scene::on(provider, [call(), call(), Reply::text("BAD words"), Reply::text("kind words")]);
        let result =
            scene.run(scene.agent().tool(echo::tool()).output_guardrail(no_bad().max_retries(1))).await;

        let sent = scene.last_request().messages;
        let ending: Vec<_> = sent[sent.len() - 2..].iter().map(|message| message.text().unwrap()).collect();
        assert_eq!(ending, ["BAD words", "That answer was refused. Be nice.\nAnswer again."], "{provider}");
        assert_eq!(result.text(), "kind words");
        assert!(!json!(result.messages()).to_string().contains("BAD"));
    }
}

#[tokio::test]
async fn refused_text_is_never_a_success() {
    for (guardrail, max_turns, calls) in
        [(no_bad().max_retries(2), 9, 3), (no_bad().on_fail(OnFail::Raise), 9, 1), (no_bad(), 2, 2)]
    {
        let scene = Scene::new([]);
        model().respond_with(&scene.name, |_| Reply::text("bad"));
        let error = scene
            .try_run(scene.agent().max_turns(max_turns).output_guardrail(guardrail), "go")
            .await
            .unwrap_err();
        match max_turns {
            2 => assert_eq!(error.outcome(), Some(&Outcome::TurnLimit)),
            _ => assert_refused(&error, "no-bad"),
        }
        assert_mentions(&error, "Be nice.");
        assert_eq!(scene.requests().len(), calls);
        if !tests_embedded() {
            let run = get(&format!("agent/{}/status", error.execution_id().unwrap())).await;
            assert_eq!((&run["status"], &run["output"]["result"]), (&json!("FAILED"), &Value::Null));
        }
    }
}

#[tokio::test]
async fn a_refused_prompt_never_reaches_the_model() {
    let scene = Scene::new([done()]);
    let agent = scene
        .agent()
        .input_guardrail(Guardrail::require_pattern("polite", "^please"))
        .input_guardrail(no_bad());
    assert_refused(&scene.try_run(agent.clone(), "do it").await.unwrap_err(), "polite");
    assert_refused(&scene.try_run(agent.clone(), "please be bad").await.unwrap_err(), "no-bad");
    assert_eq!(scene.requests().len(), 0);
    assert_eq!(scene.try_run(agent, "please").await.unwrap().text(), "done");
}

#[tokio::test]
async fn a_pattern_means_on_the_server_what_it_means_in_rust() {
    let cases = [
        (r"(?i)straße|\bcat\b", "STRAßE écat cat, cats", "_ écat _, cats"),
        (r"\d+", "a12 ٣٤", "a_ _"),
        (r"(?m)^x$", "x\nxx\nx", "_\nxx\n_"),
        (r"a.c|[[:upper:]&&[^Z]]", "a\nc a🦀c a\rc YZ", "a\nc _ _ _Z"),
        (r"\$\{.*?\}|(?-u:\w)/", "${a} ${b} q/", "_ _ _"),
    ];
    for (pattern, prompt, mended) in cases {
        let scene = Scene::new([Reply::call("echo", json!({"text": prompt})), done()]);
        let guardrail = Guardrail::deny_pattern("p", pattern).replace_with("_");
        let agent = scene
            .agent()
            .input_guardrail(guardrail.clone())
            .tool(echo::tool().with_input_guardrail(guardrail));
        scene.try_run(agent, prompt).await.unwrap();
        assert_eq!(
            (scene.last_request().prompt(), scene.results()),
            (mended, vec![conductor_ai_tests::value(mended)]),
            "{pattern}"
        );
    }
}

#[tokio::test]
async fn functions_fix_in_order_and_fail_closed() {
    let shout = Guardrail::from_fn("shout", async |text: String, _| {
        Ok(Verdict::fix("too quiet", text.to_uppercase()))
    });
    let mark = Guardrail::from_blocking_fn("mark", |text, _| Ok(Verdict::fix("unmarked", text + "!")));
    let scene = Scene::new([done(), done(), done()]);
    let result = scene
        .run(scene.agent().input_guardrail(mark.clone()).output_guardrail(shout).output_guardrail(mark))
        .await;
    assert_eq!((scene.last_request().prompt(), result.text()), ("go!", "DONE!"));

    let no_fix =
        Guardrail::from_blocking_fn("no_fix", |_, _| Ok(Verdict::fail("beyond repair"))).on_fail(OnFail::Fix);
    assert_refused(&scene.try_run(scene.agent().output_guardrail(no_fix), "go").await.unwrap_err(), "no_fix");

    let broken = Guardrail::from_blocking_fn("broken", |_, _| Err(ToolError::terminal("no verdict")));
    let error = scene.try_run(scene.agent().output_guardrail(broken), "go").await.unwrap_err();
    assert_mentions(&error, "the guardrail `broken` failed: no verdict");
}

#[tokio::test]
async fn a_model_judges_answers_only_and_a_garbled_verdict_fails_closed() {
    for provider in PROVIDERS {
        let scene = Scene::new([
            Reply::call("echo", json!({"text": "a"})),
            Reply::text("rude"),
            Reply::text("kind"),
            done(),
        ]);
        let judge = format!("{}_judge", scene.name);
        let verdicts = [
            r#"{"passed": false, "reason": "It is rude."}"#,
            "```json\n{\"passed\": true}\n```",
            "Looks fine!",
        ];
        model().script(&judge, verdicts.map(Reply::text));
        let agent = scene.agent().tool(echo::tool()).output_guardrail(Guardrail::model(
            "tone",
            scripted(format!("{provider}/{judge}")),
            "No rudeness.",
        ));
        assert_eq!(scene.run(agent.clone()).await.text(), "kind");

        assert_mentions(&scene.everything_sent(), "It is rude.");
        let asked = &model().requests(&judge)[1].messages;
        assert_eq!((asked.len(), asked[1].text()), (2, Some("Text:\nkind")), "{provider}");
        assert_mentions(&asked[0].text().unwrap(), "No rudeness.");
        assert_mentions(
            &scene.try_run(agent, "go").await.unwrap_err(),
            "the guardrail `tone` gave no verdict",
        );
    }
}

#[tokio::test]
async fn another_process_judges() {
    let scene = Scene::new(["bad", "fixable", "odd"].map(Reply::text));
    serve_elsewhere("moderator", &scene.name, |task| match task["inputData"]["content"].as_str().unwrap() {
        "go" => json!({"result": {"passed": true}}),
        "bad" => json!({"passed": false, "message": "Try again."}),
        "fixable" => json!({"passed": false, "fixed_output": "fixed"}),
        _ => json!({"unknown": "shape"}),
    })
    .await;
    let agent = scene
        .agent()
        .input_guardrail(Guardrail::external("moderator"))
        .output_guardrail(Guardrail::external("moderator"));
    assert_eq!(scene.run(agent.clone()).await.text(), "fixed");
    assert_mentions(&scene.everything_sent(), "Try again.");
    assert_mentions(&scene.try_run(agent, "go").await.unwrap_err(), "gave no verdict");
}

#[tokio::test]
async fn a_person_passes_replaces_or_refuses() {
    let scene = Scene::new(["bad 1", "bad 2", "bad 3", "fine"].map(Reply::text));
    let agent = scene.agent().output_guardrail(no_bad().on_fail(OnFail::AskHuman));

    let (handle, wait) = scene.run_to_wait(agent.clone()).await;
    let WaitKind::Review { guardrail, reason, content, .. } = wait.kind() else { panic!("{wait:?}") };
    assert_eq!([guardrail, reason, content], ["no-bad", "Be nice.", "bad 1"]);
    wait.approve("").await.unwrap();
    assert_eq!(in_time(handle.result()).await.unwrap().text(), "bad 1");

    let (handle, wait) = scene.run_to_wait(agent.clone()).await;
    wait.respond("better").await.unwrap();
    assert_eq!(in_time(handle.result()).await.unwrap().text(), "better");

    let (handle, wait) = scene.run_to_wait(agent.clone()).await;
    wait.reject("No.").await.unwrap();
    assert_refused(&in_time(handle.result()).await.unwrap_err(), "no-bad");

    assert_eq!(scene.run(agent).await.text(), "fine");
}
