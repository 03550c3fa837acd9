//! The CLI tool, with real programs.

use std::time::Duration;

use conductor_ai::{Cli, ToolDef, ToolResult};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{Scene, assert_error, assert_mentions, done, eventually, model};
use serde_json::{Value, json};

fn turn(tool: &str, commands: &[&str]) -> Reply {
    commands.iter().fold(Reply::text(""), |reply, command| reply.and_call(tool, json!({"command": command})))
}

fn output(result: &ToolResult) -> &Value {
    let ToolResult::Value(output) = result else { panic!("{result:?}") };
    output
}

#[tokio::test]
async fn p18_only_allowed_commands_run_and_there_is_no_shell() {
    let repository = tempfile::tempdir().unwrap();
    assert!(
        std::process::Command::new("git")
            .args(["init", "-q"])
            .arg(repository.path())
            .status()
            .expect("install git")
            .success()
    );
    std::fs::write(repository.path().join("new file"), "").unwrap();
    let cli = Cli::allow(["git status"]).working_dir(repository.path());
    let refused = [
        "git log",
        "git status; touch x",
        "git -c alias.status=!touch status",
        "git statusx",
        "'git status'",
        "./git status",
        "git 'status",
    ];
    let harmless = ["git status $(touch x) `touch x` ; touch x && touch x > x"];

    for as_config in [false, true] {
        let scene = Scene::new([]);
        let name = if as_config { format!("{}_run_command", scene.name) } else { "git".to_owned() };
        let commands = [&[" git  \"status\" --short -- 'new file'"][..], &harmless, &refused].concat();
        model().script(&scene.name, [turn(&name, &commands), done()]);
        let agent = if as_config {
            scene.agent().cli(cli.clone())
        } else {
            scene.agent().tool(ToolDef::cli("git", "Run git.", cli.clone()))
        };
        scene.run(agent).await;

        let results = scene.results();
        assert_eq!(
            *output(&results[0]),
            json!({"exit_code": 0, "stdout": "?? \"new file\"\n", "stderr": ""})
        );
        assert_eq!(output(&results[1])["exit_code"], 0);
        assert_eq!(results.len(), commands.len());
        results[2..].iter().for_each(|result| assert_error(result, "command is"));
        assert!(!repository.path().join("x").exists());
        assert_mentions(&scene.last_request().tools[0].input_schema, "`git status`");
    }
}

#[tokio::test]
async fn p18_the_environment_is_minimal_and_the_output_is_capped() {
    let scene = Scene::new([
        turn("run_signed", &["env", "seq 1000000", "false", "no-such-program", "echo #12 --dry-run"]),
        done(),
    ]);
    let run = ToolDef::cli("run_signed", "Run.", Cli::allow_everything().env("MODE", "test"))
        .with_credentials(["TOKEN"]);
    scene.run(scene.agent().tool(run)).await;

    let results = scene.results();
    let variables: Vec<&str> = output(&results[0])["stdout"]
        .as_str()
        .unwrap()
        .lines()
        .filter(|line| !line.starts_with("PATH="))
        .collect();
    assert_eq!(variables, ["MODE=test", "TOKEN=[TOKEN]"]);
    let long = output(&results[1])["stdout"].as_str().unwrap();
    assert!(long.starts_with("1\n2\n") && long.ends_with("[The rest is cut off.]") && long.len() < 33_000);
    assert_eq!(
        (&output(&results[2])["exit_code"], &output(&results[4])["stdout"]),
        (&json!(1), &json!("#12 --dry-run\n"))
    );
    assert_error(&results[3], "`no-such-program` cannot be run");
}

#[tokio::test]
async fn p18_a_timeout_or_a_cancellation_kills_all_that_the_command_started() {
    for is_cancelled in [false, true] {
        let directory = tempfile::tempdir().unwrap();
        let scene = Scene::new([turn("run", &["sh -c 'sleep 600 & echo $! > pid; wait'"]), done()]);
        let run = ToolDef::cli("run", "Run.", Cli::allow(["sh"]).working_dir(directory.path()));
        let run = run.with_timeout(Duration::from_secs(if is_cancelled { 600 } else { 2 }));
        let handle = scene.runtime.start(&scene.agent().tool(run).build().unwrap(), "go").await.unwrap();

        let pid =
            || std::fs::read_to_string(directory.path().join("pid")).unwrap_or_default().trim().to_owned();
        eventually(async || !pid().is_empty()).await;
        let state = || {
            std::process::Command::new("ps")
                .args(["-o", "stat=", "-p", &pid()])
                .output()
                .expect("install ps")
                .stdout
        };
        let is_gone = || state().trim_ascii().first().is_none_or(|state| *state == b'Z');
        if is_cancelled {
            assert!(!is_gone());
            handle.cancel("enough").await.unwrap();
        } else {
            handle.result().await.unwrap();
            assert_error(&scene.results()[0], "it timed out after 2s");
        }
        eventually(async || is_gone()).await;
    }
}
