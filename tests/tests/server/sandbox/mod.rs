//! A model's code, in a sandbox.

mod guards;
mod lifetime;
mod limits;

use std::fs;
use std::time::Duration;

use conductor_ai::executor::{self, Executor, Job, Limit, Output};
use conductor_ai::{Agent, Cli, Sandbox, ToolDef, ToolError, ToolResult, Workspace};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::bubblewrap::BUBBLEWRAP;
use conductor_ai_tests::{Log, Scene, TOKEN, assert_error, assert_mentions, done};
use serde_json::{Value, json};

fn python() -> Sandbox {
    Sandbox::python().bubblewrap(&*BUBBLEWRAP)
}

fn shell() -> Sandbox {
    Sandbox::shell().bubblewrap(&*BUBBLEWRAP)
}

fn tool(sandbox: Sandbox) -> ToolDef {
    ToolDef::code("code", "Run it.", sandbox)
}

fn running(programs: &[&str]) -> Reply {
    programs.iter().fold(Reply::text(""), |reply, code| reply.and_call("code", json!({"code": code})))
}

fn outputs(scene: &Scene) -> Vec<Value> {
    let output = |result| match result {
        ToolResult::Value(output) => output,
        ToolResult::Error(error) => panic!("{error}"),
    };
    scene.results().into_iter().map(output).collect()
}

/// Has a model run the programs in one turn.
async fn run(tool: ToolDef, programs: &[&str]) -> Vec<Value> {
    let scene = Scene::hosted("openai/gpt-4o-mini", []);
    // The secrets of one name are in one definition, which tests that begin together would overwrite.
    let name = format!("{}_code", scene.name);
    let turn =
        programs.iter().fold(Reply::text(""), |reply, code| reply.and_call(&name, json!({"code": code})));
    conductor_ai_tests::model().script(scene.script(), [turn, done()]);
    scene.run(scene.agent().credentials(["OTHER"]).tool(tool.with_name(name))).await;
    outputs(&scene)
}

#[tokio::test]
async fn the_model_gets_the_exit_code_the_output_and_the_files() {
    let code = r#"
import os, sys
os.makedirs('out/deep')
open('out/deep/a.json', 'w').write('{ "b": 1,\r\n "a": "${HOME}" }')
open('raw.bin', 'wb').write(bytes(range(256)))
open('plot.png', 'wb').write(b'\x89PNG\r\n\x1a\n' + bytes(100))
open('poster.png', 'wb').write(b'\x89PNG\r\n\x1a\n' + bytes(4_000_000))
print('héllo', os.getcwd()); sys.stdout.buffer.write(b'\xff')
1 / 0
"#;
    let scene = Scene::hosted(
        "anthropic/claude-sonnet-4-6",
        [running(&[code, "import os; print(os.listdir())"]), done()],
    );
    scene.run(scene.agent().tool(tool(python()))).await;

    let [first, second] = outputs(&scene).try_into().unwrap();
    assert_eq!((&first["exit_code"], &first["stdout"]), (&json!(1), &json!("héllo /workspace\n\u{fffd}")));
    assert_mentions(&first["stderr"], "1 / 0");
    assert_eq!(
        first["files"],
        json!([
            {"path": "out/deep/a.json", "bytes": 28, "text": "{ \"b\": 1,\r\n \"a\": \"${HOME}\" }"},
            {"path": "plot.png", "bytes": 108, "image": "[image 1, shown below]"},
            {"path": "poster.png", "bytes": 4_000_008, "note": "Too large to show. Save images of under 3 MB, and 6 MB in all."},
            {"path": "raw.bin", "bytes": 256},
        ])
    );
    assert_eq!(second, json!({"exit_code": 0, "stdout": "[]\n", "stderr": ""}));
    assert_mentions(&scene.last_request().body, r#""source":{"data":"iVBORw0KGg"#);
}

#[tokio::test]
async fn any_interpreter_and_the_cli_tool_run_there() {
    let node = Sandbox::interpreter(["node", "--no-warnings"]).file_name("main.mjs").bubblewrap(&*BUBBLEWRAP);
    let cli = Cli::allow(["hostname", "printenv", "absent"]).env("MODE", "test").sandbox(shell());
    let commands = ["hostname", "printenv MODE", "absent", "rm x"];
    let turn = Reply::call("node", json!({"code": "console.log(await 6 * 7)"}))
        .and_call("code", json!({"code": "echo {a,b}; exit 3"}));
    let turn = commands.iter().fold(turn, |turn, command| turn.and_call("cli", json!({"command": command})));
    let scene = Scene::new([turn, done()]);
    scene
        .run(scene.agent().tools([
            ToolDef::code("node", "Run it.", node),
            tool(shell()),
            ToolDef::cli("cli", "Run it.", cli),
        ]))
        .await;

    let results = scene.results();
    let ended =
        |result: &ToolResult| json!([json!(result)["value"]["exit_code"], json!(result)["value"]["stdout"]]);
    assert_eq!(
        results[..5].iter().map(ended).collect::<Value>(),
        json!([[0, "42\n"], [3, "a b\n"], [0, "sandbox\n"], [0, "test\n"], [127, ""]])
    );
    assert_error(&results[5], "That command is not allowed");
}

#[tokio::test]
async fn a_workspace_lasts_for_its_run_and_an_unused_one_is_removed() {
    let parent = tempfile::tempdir().unwrap();
    fs::create_dir(parent.path().join("run-of-yours")).unwrap();
    let mut ids = Vec::new();
    for kept_for in [Duration::from_secs(3600), Duration::from_secs(3600), Duration::ZERO] {
        let workspace = Workspace::per_run(parent.path(), kept_for);
        let scene = Scene::new([running(&["echo a >> log", "echo b >> log"]), running(&["cat log"]), done()]);
        let result = scene.run(scene.agent().tool(tool(shell().workspace(workspace.clone())))).await;

        let outputs = outputs(&scene);
        assert_eq!(outputs[0]["note"], "The workspace was new and empty.");
        assert_eq!(outputs[2], json!({"exit_code": 0, "stdout": "a\nb\n", "stderr": ""}));
        ids.push(result.execution_id().to_owned());
        let kept: Vec<bool> = ids.iter().map(|id| workspace.path(id).join("log").exists()).collect();
        assert_eq!(kept, if kept_for.is_zero() { vec![false, false, true] } else { vec![true; ids.len()] });
    }
    assert!(parent.path().join("run-of-yours").exists());
}

#[tokio::test]
async fn a_sandbox_of_the_users_own_gets_the_whole_job() {
    struct Remote(Log<Job>);

    impl Executor for Remote {
        async fn run(&self, job: Job) -> Result<Output, ToolError> {
            let mut output = Output::new(None, job.env["TOKEN"].expose(), "");
            (output.exceeded, output.files) = (Some(Limit::Memory), vec![executor::File::new("a.txt", "a")]);
            self.0.push(job);
            Ok(output)
        }
    }
    let jobs = Log::default();
    let sandbox =
        Sandbox::interpreter(["julia"]).mount("data", "in").memory_limit(5).executor(Remote(jobs.clone()));
    let output = run(tool(sandbox).with_credentials(["TOKEN"]), &["1 + 1"]).await.remove(0);

    assert_eq!((&output["stdout"], &output["files"][0]["text"]), (&json!("[TOKEN]"), &json!("a")));
    assert_mentions(&output["limit"], "memory limit of 5 bytes");
    let job = jobs.entries().remove(0);
    assert!(!format!("{job:?}").contains(TOKEN));
    assert_eq!(
        (job.command, job.code.unwrap().content.unwrap()),
        (vec!["julia".to_owned(), "/tmp/main".to_owned()], b"1 + 1".to_vec())
    );
    assert_eq!(
        (job.mounts[0].at.to_str(), job.mounts[0].is_writable, job.has_network),
        (Some("/workspace/in"), false, false)
    );
}

#[tokio::test]
async fn unconfined_code_sees_the_machine_and_is_still_stopped() {
    let outside = tempfile::NamedTempFile::new().unwrap();
    let sandbox = Sandbox::shell().dangerously_unconfined().time_limit(Duration::from_secs(3));
    let writing = format!("echo a > {}; echo b > b.txt", outside.path().display());
    let outputs = run(tool(sandbox), &[&writing, "echo began; sleep 600", "yes"]).await;
    assert_eq!(
        (fs::read_to_string(outside.path()).unwrap(), &outputs[0]["files"][0]["text"]),
        ("a\n".to_owned(), &json!("b\n"))
    );
    assert_eq!(outputs[1]["stdout"], "began\n");
    assert_mentions(&outputs[1]["limit"], "time limit of 3s");
    assert_mentions(&outputs[2]["limit"], "Print less");
}

#[tokio::test]
async fn where_no_sandbox_can_be_made_serving_fails_with_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    // The real one, inside a sandbox that allows it no namespace, as many containers do.
    let (barred, real) = (folder.path().join("bwrap"), BUBBLEWRAP.display());
    let script =
        format!("#!/bin/sh\nexec {real} --unshare-user --disable-userns --dev-bind / / {real} \"$@\"\n");
    let mut writing = std::process::Command::new("sh");
    // A file that this process has open for writing could not be run while another test starts a process.
    assert!(
        writing
            .args(["-c", "printf %s \"$1\" > \"$0\"; chmod +x \"$0\""])
            .arg(&barred)
            .arg(script)
            .status()
            .unwrap()
            .success()
    );
    let inside = Sandbox::interpreter([barred.to_str().unwrap()]).bubblewrap(&*BUBBLEWRAP);
    for (sandbox, remedy) in [
        (python().bubblewrap(&barred), "It needs user namespaces"),
        (python().bubblewrap("no-bwrap"), "install bubblewrap"),
        (
            Sandbox::interpreter(["no-such"]).bubblewrap(&*BUBBLEWRAP),
            "the interpreter `no-such` is not found",
        ),
        (python().mount("absent.csv", "a.csv"), "the mount `absent.csv` does not exist"),
        (inside.workspace(Workspace::at(folder.path())), "where the code could replace it"),
    ] {
        let scene = Scene::new([]);
        let agent = scene.agent().tool(tool(sandbox)).build().unwrap();
        assert_mentions(
            &scene.runtime.serve([&agent], std::future::pending::<()>()).await.unwrap_err(),
            remedy,
        );
        assert_mentions(&scene.runtime.start(&agent, "go").await.unwrap_err(), remedy);
    }
}

#[test]
fn what_cannot_take_effect_is_refused() {
    let in_folder = Cli::allow(["ls"]).working_dir("a").sandbox(Sandbox::shell());
    for (tool, problem) in [
        (tool(Sandbox::python().dangerously_unconfined().memory_limit(5)), "unconfined code has no mounts"),
        (tool(Sandbox::python().mount("a", ".").workspace(Workspace::at("b"))), "are at one place"),
        (tool(Sandbox::python().mount("a", "../..")), "a mount cannot be at `/`"),
        (tool(Sandbox::python().file_name("../a.py")), "and no path"),
        (tool(Sandbox::python().time_limit(Duration::MAX)), "at most a week"),
        (tool(Sandbox::python().shown_output(1 << 20)), "`shown_output`"),
        (tool(Sandbox::interpreter([""; 0])), "name a program"),
        (ToolDef::cli("ls", "List.", in_folder), "no `working_dir`"),
    ] {
        assert_mentions(&Agent::builder("a").model("openai/m").tool(tool).build().unwrap_err(), problem);
    }
    assert!(!format!("{:?}", Sandbox::python().env("KEY", "hunter2")).contains("hunter2"));
}
