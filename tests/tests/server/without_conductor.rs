//! Runs this very suite again, on the embedded engine.
//!
//! Its name puts it last, since it takes all the cores, which would starve the server of the other tests.

use std::process::Command;

const OWN_NAME: &str = "without_conductor::the_suite_holds_on_the_embedded_engine";

/// How the name of a test ends that has a twin for hosted models.
const SERVERS_MODEL: &str = "::on_the_server";

/// Each is how the names of some tests begin.
fn left_out() -> Vec<&'static str> {
    let lines = include_str!("needs_conductor.txt").lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).chain([OWN_NAME]).collect()
}

#[test]
fn the_suite_holds_on_the_embedded_engine() {
    let suite = || Command::new(std::env::current_exe().unwrap());
    let listed =
        String::from_utf8(suite().args(["--list", "--format", "terse"]).output().unwrap().stdout).unwrap();
    let all: Vec<&str> = listed.lines().filter_map(|line| line.strip_suffix(": test")).collect();
    let stale: Vec<_> =
        left_out().into_iter().filter(|start| !all.iter().any(|name| name.starts_with(start))).collect();
    assert!(stale.is_empty(), "needs_conductor.txt names tests that are gone: {stale:?}");

    let unwanted = std::env::var("CONDUCTOR_AI_TEST_WITHOUT").unwrap_or_default();
    let chosen: Vec<_> = all
        .iter()
        .filter(|name| !unwanted.split_whitespace().any(|start| name.starts_with(start)))
        .filter(|name| {
            !name.ends_with(SERVERS_MODEL) && !left_out().iter().any(|start| name.starts_with(start))
        })
        .collect();
    let folder = tempfile::tempdir().unwrap();
    let mut again = suite();
    again.env("CONDUCTOR_AI_TEST_ENGINE", "embedded").env("CONDUCTOR_AI_TEST_FOLDER", folder.path());
    let output = again
        .env_remove("CONDUCTOR_AI_TEST_MODELS")
        .args(["--test-threads", "8", "--exact"])
        .args(&chosen)
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && printed.contains(&format!("ok. {} passed", chosen.len())),
        "{printed}"
    );
    println!("{} of {} tests have passed on the embedded engine", chosen.len(), all.len() - 1);
}
