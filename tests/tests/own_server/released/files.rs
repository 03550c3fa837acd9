//! What the release wrote outside the server. Today's code loads all of it.

use std::path::{Path, PathBuf};
use std::process::Command;

use conductor_ai::Message;
use conductor_ai::testing::check_schemas;
use conductor_ai_runtime::dev::Recording;
use conductor_ai_runtime::dev::evals::Report;
use conductor_ai_runtime::{Error, Event, Outcome, RunResult, TimedEvent, Wait};
use conductor_ai_tests::assert_mentions;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::agents;

/// The agents that have a recording.
pub const RECORDED: [&str; 3] = ["anthropic", "server_approval", "hosted_routed"];

pub fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("released/format-2").join(file)
}

fn read_at(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub fn read(file: &str) -> Value {
    read_at(&path(file))
}

/// The same scripts recur further apart than gzip looks back.
pub fn unpacked(file: &str) -> Vec<u8> {
    let output = Command::new("xz").arg("-dc").arg(path(file)).output().expect("this test needs `xz`");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Where `today` first lacks something of `stored`. An object may have gained fields.
fn first_loss(today: &Value, stored: &Value) -> Option<String> {
    match (today, stored) {
        (Value::Object(today), Value::Object(stored)) => stored.iter().find_map(|(key, stored)| {
            first_loss(today.get(key).unwrap_or(&Value::Null), stored).map(|loss| format!("/{key}{loss}"))
        }),
        (Value::Array(today), Value::Array(stored)) if today.len() == stored.len() => {
            let loss =
                |(index, (today, stored))| first_loss(today, stored).map(|loss| format!("/{index}{loss}"));
            today.iter().zip(stored).enumerate().find_map(loss)
        }
        _ => (today != stored).then(|| format!("\n  today: {today}\n stored: {stored}")),
    }
}

pub fn holds(today: &Value, stored: &Value) -> bool {
    first_loss(today, stored).is_none()
}

#[track_caller]
pub fn assert_holds(today: &Value, stored: &Value, what: &str) {
    if let Some(loss) = first_loss(today, stored) {
        panic!("{what} differs at {loss}");
    }
}

#[track_caller]
fn assert_loads_whole<T: Serialize + DeserializeOwned>(stored: &Value, what: &str) {
    assert!(!stored.as_array().unwrap().is_empty(), "there are no {what}");
    assert_holds(&json!(serde_json::from_value::<Vec<T>>(stored.clone()).unwrap()), stored, what);
}

#[test]
fn results_errors_waits_and_events_load_whole() {
    let stored = read("values.json");
    assert_loads_whole::<RunResult>(&stored["results"], "results");
    assert_loads_whole::<Error>(&stored["errors"], "errors");
    assert_loads_whole::<Outcome>(&stored["outcomes"], "outcomes");
    assert_loads_whole::<Wait>(&stored["waits"], "waits");
    assert_loads_whole::<Event>(&stored["events"], "events");
    assert_loads_whole::<TimedEvent>(&stored["timed_events"], "timed events");
}

#[test]
fn messages_load_with_their_reasoning() {
    let stored = read("messages.json");
    for (name, _) in agents::THINKERS {
        assert_eq!(stored[name][1]["reasoning"]["text"], agents::BEFORE_CALL);
        assert_loads_whole::<Message>(&stored[name], name);
    }
}

#[test]
fn recordings_load_whole() {
    let folder = tempfile::tempdir().unwrap();
    for name in RECORDED {
        let (file, copy) = (format!("recordings/{name}.json"), folder.path().join(name));
        Recording::load(path(&file)).unwrap().save(&copy).unwrap();
        assert_holds(&read_at(&copy), &read(&file), name);
    }
}

#[test]
fn a_report_loads_whole_and_serves_as_a_baseline() {
    let report = Report::load(path("eval-baseline.json")).unwrap();
    assert_holds(&json!(report), &read("eval-baseline.json"), "the report");
    let compared = report.clone().compared_with(&report);
    assert_eq!(compared.cases.iter().map(|case| case.baseline).collect::<Vec<_>>(), [Some(1.0), Some(0.0)]);
}

#[test]
fn a_schema_snapshot_still_matches_and_guards_approvals_and_answers() {
    // `CONDUCTOR_UPDATE_SCHEMAS` must not reach the stored file.
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("tool-schemas.json");
    std::fs::copy(path("tool-schemas.json"), &copy).unwrap();
    check_schemas(&agents::guarded().build().unwrap(), &copy).unwrap();

    let publish = conductor_ai_tests::long::publish::tool();
    let lax = conductor_ai_tests::long::read::tool().with_name(publish.name());
    let error = check_schemas(&agents::unguarded().tool(lax).build().unwrap(), &copy).unwrap_err();
    assert_mentions(&error, "approval");
    assert_mentions(&error, "answer");
}
