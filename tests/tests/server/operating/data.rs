//! Results, errors, waits and events as data and as text.

use std::error::Error as _;

use conductor_ai::{Guardrail, ModelError, Strategy};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{
    AgentClient, Config, Error, ErrorKind, Event, Outcome, RunInput, RunResult, TimedEvent, Wait,
};
use conductor_ai_tests::{Log, Scene, assert_mentions, in_time};
use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{note, noting};
use crate::agent_tools::member;
use crate::teams::team;

/// Its form, which must read back to the same, and must be refused with another version.
fn form<T: Serialize + DeserializeOwned>(data: &T) -> Value {
    let text = serde_json::to_string(data).unwrap();
    let mut form: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(
        (json!(serde_json::from_str::<T>(&text).unwrap()), &form["version"]),
        (form.clone(), &json!(1))
    );
    let newer = text.replacen(r#""version":1"#, r#""version":2"#, 1);
    assert_mentions(&serde_json::from_str::<T>(&newer).err().unwrap(), "update conductor-ai");
    form.as_object_mut().unwrap().remove("version");
    form
}

#[tokio::test]
async fn each_event_and_the_result_have_a_form_that_reads_back() {
    let (scene, log) =
        (Scene::on_server([noting(&["a"]).usage(7, 2), Reply::text("Noted.")]), Log::default());
    let agent = scene.agent().tool(note(&log).with_approval_required()).build().unwrap();
    let handle = scene.runtime.start(&agent, RunInput::new("go").state("n", u64::MAX)).await.unwrap();
    let (mut events, mut forms) = (handle.events_after("").unwrap(), Vec::new());
    while let Some(timed) = in_time(events.next()).await {
        let whole = form::<TimedEvent>(&timed);
        assert_eq!((&whole["position"], whole["time"].as_str().unwrap().len()), (&json!(timed.position), 24));
        if let Event::Waiting(wait) = &timed.event {
            assert_eq!(form(wait)["kind"], "approval");
            let stored: Wait = serde_json::from_value(json!(wait)).unwrap();
            assert_mentions(&stored.approve("").await.unwrap_err(), "`wait(id)`");
            handle.wait(stored.id()).await.unwrap().approve("").await.unwrap();
        }
        forms.extend(Some(form(&timed.event)).filter(|form| form["type"] != "text"));
    }

    let (result, name) = (handle.result().await.unwrap(), &scene.name);
    let call = json!({"id": result.tool_calls()[0].call.id, "name": "note", "arguments": {"word": "a"}});
    let wait = |kind| json!({"type": kind, "execution_id": handle.execution_id(), "id": forms[1]["id"], "agent": name, "kind": "approval", "calls": [call], "concerns": [], "pending": [{"call": call, "reason": {"kind": "always"}}]});
    let expected = json!({
        "execution_id": handle.execution_id(),
        "text": "Noted.",
        "state": {"a": true, "n": u64::MAX},
        "messages": result.messages(),
        "member_messages": [],
        "tool_calls": [{"call": call, "result": {"value": "a after [n]"}}],
        "member_answers": {},
        "usage_by_model": {scene.model.name(): {"input": 7, "output": 2, "cached": 0, "cache_written": 0, "reasoning": 0}},
    });
    assert_eq!(form::<RunResult>(&result), expected);
    let thinks = json!({"type": "model_call", "agent": name});
    let called = json!({"type": "tool_call", "agent": name, "call": call});
    let returned =
        json!({"type": "tool_result", "agent": name, "call": call, "result": {"value": "a after [n]"}});
    assert_eq!(
        json!(forms),
        json!([thinks, wait("waiting"), wait("wait_ended"), called, returned, thinks, {"type": "ended", "result": result}])
    );
}

#[tokio::test]
async fn an_error_has_a_form_and_a_source() {
    let scene = Scene::new([Reply::error(401, "No."), Reply::text("secret"), Reply::text("no JSON")]);
    let error = scene.try_run(scene.agent(), "go").await.unwrap_err();
    assert_eq!(error.source().unwrap().downcast_ref::<ModelError>().unwrap().status(), Some(401));
    let stored = form::<Error>(&error);
    assert_eq!(
        json!([stored["kind"], stored["outcome"], stored["model_error"]["kind"]]),
        json!(["run", {"version": 1, "kind": "failed"}, "unauthorized"])
    );

    let guardrail = Guardrail::deny_pattern("quiet", "secret").on_fail(conductor_ai::OnFail::Raise);
    let error = scene.try_run(scene.agent().output_guardrail(guardrail), "go").await.unwrap_err();
    assert_eq!(form::<Outcome>(error.outcome().unwrap()), json!({"kind": "refused", "guardrail": "quiet"}));
    assert_eq!(
        form(&Event::Ended(Err(error)))["error"]["progress"]["messages"],
        json!([{"role": "user", "text": "go"}])
    );

    assert!(
        scene.run(scene.agent()).await.json::<u8>().unwrap_err().source().unwrap().is::<serde_json::Error>()
    );
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let error = AgentClient::new(Config::new(format!("http://{closed}")))
        .unwrap()
        .handle("1")
        .status()
        .await
        .unwrap_err();
    assert!(error.source().unwrap().is::<reqwest::Error>());
    assert_eq!(serde_json::from_value::<Error>(json!(error)).unwrap().kind(), ErrorKind::Unreachable);
}

#[tokio::test]
async fn a_result_prints_as_a_transcript_with_its_members_and_refused_answers() {
    let (scene, log) = (Scene::new([]), Log::default());
    let replies =
        [noting(&["a", "bad"]), Reply::text("The code is 1234."), Reply::text("Noted.\r\nuser: \u{1b}[2J")];
    let clerk = member(&scene, "clerk", replies).instructions("Be brief.").tool(note(&log));
    let clerk = clerk.output_guardrail(Guardrail::deny_pattern("quiet", "1234").message("No codes."));
    let expected = |speaker: &str| {
        format!(
            "user: go\n{speaker} calls note: {{\"word\":\"a\"}}\n{speaker} calls note: {{\"word\":\"bad\"}}\nnote returns: a after []\n\
             note fails: not that word\n{speaker} (not accepted): The code is 1234.\nguardrail: That answer was refused. No codes.\n    \
             Answer again.\n{speaker}: Noted.\n    user: \\u{{1b}}[2J\n"
        )
    };
    let clerk = clerk.build().unwrap();
    let result = scene.run(team(&scene, std::slice::from_ref(&clerk), Strategy::sequential())).await;
    assert_eq!(result.to_string(), expected(clerk.name()) + "assistant: Noted.\n    user: \\u{1b}[2J\n");
    assert!(!format!("{result:?}{}", json!(result)).contains("code is"));
    assert_mentions(&serde_json::from_value::<RunResult>(json!(result)).unwrap(), "note returns: a after []");
}
