//! The check of the server, and of credentials before anyone is asked.

use conductor_ai::{Http, Strategy, ToolDef};
use conductor_ai_runtime::Severity;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{Log, Scene, TOKEN, assert_error, assert_mentions, done, in_time};
use serde_json::json;

use super::note;
use crate::agent_tools::member;
use crate::teams::team;

async fn fetch(secret: &str) -> ToolDef {
    ToolDef::http(
        "get",
        "Get.",
        Http::get(endpoint(json!(1)).await.0).header("x-key", format!("${{{secret}}}")),
    )
    .with_credentials([secret])
}

#[tokio::test]
async fn a_fit_server_passes_and_each_secret_of_an_agent_or_below_it_is_looked_for() {
    let (scene, log) = (Scene::new([]), Log::default());
    let clerk = member(&scene, "clerk", [])
        .tools([note(&log).with_credentials(["TOKEN", "ABSENT"]), fetch("UNSET").await]);
    let team = team(&scene, &[clerk.build().unwrap()], Strategy::parallel()).build().unwrap();
    let check = in_time(scene.runtime.client().check_server([&team])).await.unwrap();

    let found: Vec<_> = check
        .findings()
        .iter()
        .map(|finding| (&*finding.subject, finding.severity == Severity::Fine))
        .collect();
    let fine = ["version", "agent API", "payloads", "index"].map(|subject| (subject, true));
    assert_eq!(
        found,
        [
            &fine[..],
            &[("secret ABSENT", false), ("secret TOKEN", true), ("secret UNSET", false), ("deleting", true)]
        ]
        .concat(),
        "{check}"
    );
    assert_mentions(
        &check,
        "Problem  secret ABSENT: it is missing; add it to the server's secrets, such as by `CONDUCTOR_SECRET_ABSENT`",
    );
    assert!(!check.is_ready() && !check.to_string().contains(TOKEN));
}

#[tokio::test]
async fn nobody_is_asked_to_approve_a_call_whose_credential_is_missing() {
    let calls = |word| Reply::call("signed_note", json!({"word": word})).and_call("get", json!({}));
    let (scene, log) = (Scene::new([calls("a"), done()]), Log::default());
    let signed_note = || note(&log).with_name("signed_note");
    let tools = [signed_note().with_credentials(["TOKEN", "ABSENT"]), fetch("UNSET").await];
    scene.run(scene.agent().tools(tools.map(ToolDef::with_approval_required))).await;
    assert_error(&scene.results()[0], "the credential `ABSENT` is missing");
    assert_error(&scene.results()[1], "the credential `UNSET` is missing");

    let scene = Scene::new([calls("b"), done()]);
    let tools = [signed_note().with_credentials(["TOKEN"]), fetch("UNSET").await];
    let (handle, wait) =
        scene.run_to_wait(scene.agent().tools(tools.map(ToolDef::with_approval_required))).await;
    assert_eq!(wait.to_string(), "the wait for approval of `signed_note`");
    wait.approve("").await.unwrap();
    assert_error(&in_time(handle.result()).await.unwrap().tool_calls()[1].result, "`UNSET` is missing");
    assert_eq!(log.entries(), ["b"]);
}
