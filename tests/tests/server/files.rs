//! The file tools and skills, in runs.

use std::fs;

use conductor_ai::{Sandbox, Skills, ToolDef, Workspace};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Decision, WaitKind};
use conductor_ai_tests::bubblewrap::BUBBLEWRAP;
use conductor_ai_tests::{Scene, assert_error, assert_mentions, done, in_time, value};
use serde_json::json;

#[derive(serde::Deserialize)]
struct Change {
    path: String,
}

#[tokio::test]
async fn a_turns_changes_are_exact_and_in_order_and_a_rule_sees_their_paths() {
    const JSON: &str = "{ \"b\": 1.10,\r\n  \"a\": \"${workflow.secrets.TOKEN}\" }";
    let write = |path| json!({"path": path, "content": JSON});
    let replace = |old, new| json!({"path": "src/a.json", "old_text": old, "new_text": new});
    let changes = Reply::call("write_file", write("src/a.json"))
        .and_call("replace_in_file", replace("1.10", "[1, 2]"))
        .and_call("replace_in_file", replace("[1, 2]", "[1,  2.0]"))
        .and_call("write_file", write("src/../b.json"))
        .and_call("write_file", write("b.json"));
    let scene = Scene::hosted(
        "openai/gpt-4o-mini",
        [changes, Reply::call("read_file", json!({"path": "src/a.json"})), done()],
    );
    let folder = tempfile::tempdir().unwrap();
    let workspace = Workspace::at(folder.path());
    let careful = |tool: ToolDef| {
        tool.with_approval_when(async |change: Change, _| Ok(!change.path.starts_with("src/")))
    };
    let writing: Vec<_> = workspace.writing_tools().into_iter().map(careful).collect();

    let (handle, wait) =
        scene.run_to_wait(scene.agent().tools(workspace.reading_tools()).tools(writing)).await;
    let WaitKind::Approval { pending, .. } = wait.kind() else { panic!("{wait:?}") };
    assert_eq!(pending.iter().map(|pending| &pending.call.arguments["path"]).collect::<Vec<_>>(), ["b.json"]);
    wait.decide([(&pending[0].call.id, Decision::deny("No."))]).await.unwrap();
    in_time(handle.result()).await.unwrap();

    let expected = JSON.replace("1.10", "[1,  2.0]");
    assert_eq!(fs::read_to_string(folder.path().join("src/a.json")).unwrap(), expected);
    assert!(!folder.path().join("b.json").exists());
    assert_error(&scene.results()[3], "no `..`");
    assert_eq!(scene.results()[5], value(json!({"text": expected})));
}

#[tokio::test]
async fn the_largest_page_reaches_the_model() {
    let (folder, text) = (tempfile::tempdir().unwrap(), "\u{1}$".repeat(20_000));
    fs::write(folder.path().join("a"), &text).unwrap();
    let scene = Scene::calling("read_file", json!({"path": "a"}));
    scene.run(scene.agent().tools(Workspace::at(folder.path()))).await;
    let page = json!({"text": text[..32_768], "next": {"start_line": 1, "skip_bytes": 32_768}});
    assert!(scene.results() == [value(page)]);
}

#[tokio::test]
async fn a_skills_instructions_and_files_reach_the_model_only_when_it_loads_them() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = "---\nname: tides\ndescription: Work out tides.\n---\nUse the table of harbours.";
    fs::write(folder.path().join("SKILL.md"), manifest).unwrap();
    fs::write(folder.path().join("table.csv"), "Brest,6.1").unwrap();
    let scene = Scene::new([
        Reply::call("load_skill", json!({"skill": "tides"})),
        Reply::call("read_skill_file", json!({"skill": "tides", "path": "table.csv"})),
        done(),
    ]);
    scene.run(scene.agent().tools(Skills::from_dir(folder.path()).unwrap())).await;

    let sent: Vec<_> = scene.requests().iter().map(|request| request.body.to_string()).collect();
    let first_with = |text| sent.iter().position(|body| body.contains(text));
    assert_eq!(
        ["tides: Work out tides.", "harbours", "table.csv", "Brest"].map(first_with),
        [0, 1, 1, 2].map(Some)
    );
    assert_mentions(&sent[1], "cannot run this skill's scripts");
}

#[tokio::test]
async fn a_skills_script_works_in_the_workspace_and_cannot_change_its_skill() {
    const SCRIPT: &str =
        "import sys\nopen('words.txt', 'w').write('|'.join(sys.argv[1:]))\nopen(__file__, 'w')";
    let [skill, work] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    fs::write(skill.path().join("SKILL.md"), "---\nname: words\ndescription: Save words.\n---\n").unwrap();
    fs::write(skill.path().join("save.py"), SCRIPT).unwrap();
    let run = |script| json!({"skill": "words", "script": script, "arguments": ["a b", "$(c)"]});
    let calls =
        Reply::call("run_skill_script", run("save.py")).and_call("run_skill_script", run("../save.py"));
    let scene = Scene::new([calls, done()]);
    let sandbox = Sandbox::python().bubblewrap(&*BUBBLEWRAP).workspace(Workspace::at(work.path()));
    scene.run(scene.agent().tools(Skills::from_dir(skill.path()).unwrap().sandbox(sandbox))).await;

    assert_eq!(fs::read_to_string(work.path().join("words.txt")).unwrap(), "a b|$(c)");
    assert_mentions(&json!(scene.results()[0]), "Read-only file system");
    assert_error(&scene.results()[1], "has no script");
}
