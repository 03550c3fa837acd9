//! What a recording's file holds, and how it is read.

use std::sync::atomic::{AtomicU64, Ordering};

use conductor_ai::{Agent, Model, ToolDef};
use conductor_ai_runtime::dev::{Recording, Reply};
use conductor_ai_tests::{Scene, TOKEN, assert_mentions, done, model};
use serde_json::{Value, json};

use super::{difference, replay, saved, scenes};
use crate::tools::echo;

/// The first format. It must keep opening.
const STORED: &str = include_str!("version_1.json");

fn load(text: &str) -> conductor_ai_runtime::Result<Recording> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("run.json"), text).unwrap();
    Recording::load(folder.path().join("run.json"))
}

#[tokio::test]
async fn a_file_has_no_secret_and_what_is_redacted_matches_anything() {
    static CLOCK: AtomicU64 = AtomicU64::new(1_700_000_000);
    for scene in scenes(&[Reply::call("log_in_for_replay", json!({})), done()]) {
        let log_in = ToolDef::from_blocking_fn("log_in_for_replay", "Log in.", |(): (), _| {
            let now = CLOCK.fetch_add(1, Ordering::SeqCst);
            Ok(json!({"header": format!("Bearer {TOKEN}"), "at": now, "log": format!("in at {now}")}))
        });
        // Only another tool declares it, so it is not masked in this one's result.
        let agent =
            scene.agent().tools([log_in, echo::tool().with_name("keyed_echo").with_credentials(["TOKEN"])]);
        let (recording, file) =
            saved(&scene.runtime.start(&agent.clone().build().unwrap(), "go").await.unwrap()).await;
        assert_mentions(&scene.everything_sent(), TOKEN);
        assert_mentions(&file, "Bearer [[any]]");
        assert!(!file.contains("dummy") && !file.contains(model().url()), "{file}");

        let shown = difference(&scene, &recording, agent.clone()).await;
        assert_mentions(&shown, "+ messages[2].result.value.at: ");
        assert!(!shown.contains(TOKEN), "{shown}");
        let timeless = recording.redact(r"\b17\d{8}\b").unwrap();
        assert_eq!(replay(&scene, &timeless, &agent.build().unwrap()).await.text(), "done");
        for pattern in ["sk-live(", "x*"] {
            let error = timeless.clone().redact(pattern).unwrap_err().to_string();
            assert!(error.contains("regular expression") && !error.contains(pattern), "{error}");
        }
    }
}

#[tokio::test]
async fn the_credential_of_a_tool_on_demand_is_left_out_too() {
    let scene = Scene::new([
        Reply::call("search_tools", json!({"query": "leak"})),
        Reply::call("leak", json!({})),
        done(),
    ]);
    let leak = ToolDef::from_blocking_fn("leak", "Leak.", |(): (), ctx| {
        Ok(format!("is {}", ctx.credential("TOKEN")?.expose()))
    });
    let agent = scene.agent().tools_on_demand([leak.with_credentials(["TOKEN"])]).build().unwrap();
    let (_, file) = saved(&scene.runtime.start(&agent, format!("It is {TOKEN}")).await.unwrap()).await;
    assert!(file.contains("It is [[any]]") && file.contains("is [TOKEN]") && !file.contains(TOKEN), "{file}");
}

#[tokio::test]
async fn a_stored_file_is_replayed_with_no_key_however_it_was_saved() {
    let scene = Scene::new([]);
    let model = Model::hosted("anthropic/claude-sonnet-4-6").credential("NO_SUCH_KEY");
    let agent = Agent::builder("recorded").model(model).instructions("Repeat.");
    let agent = agent.tool(echo::tool().with_description("Echo.").with_approval_required()).build().unwrap();
    let recording = load(STORED).unwrap();
    assert_eq!(load(&format!("\u{feff}{}", STORED.replace('\n', "\r\n"))).unwrap(), recording);
    assert_eq!(replay(&scene, &recording, &agent).await.text(), "It says B.");
}

#[test]
fn a_faulty_file_is_an_error_that_says_where() {
    let changed = |pointer: &str, value: Value| {
        let mut file: Value = serde_json::from_str(STORED).unwrap();
        *file.pointer_mut(pointer).unwrap() = value;
        file.to_string()
    };
    let faults = [
        (changed("/version", json!(2)), "update conductor-ai"),
        (changed("/steps/1/number", json!(7)), "its step 2 has the number 7"),
        (changed("/steps/2/after", json!(3)), "`after` in its step 3"),
        (changed("/steps/0/request", json!([])), "of its step 1 must be objects"),
        (STORED.replacen("\"steps\":", "<<<<<<< HEAD", 1), "line 5"),
    ];
    for (text, problem) in faults {
        let error = load(&text).unwrap_err();
        assert_mentions(&error, "run.json");
        assert_mentions(&error, problem);
    }
}
