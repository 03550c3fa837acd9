//! What the tools do not reach.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Project, assert_refused};

#[test]
fn no_path_leaves_the_root() {
    let project = Project::with(&[("src/a", "inside"), ("../outside/secret", "hidden")]);
    let outside = project.0.path().join("outside");
    symlink("../outside", project.path("relative")).unwrap();
    symlink(&outside, project.path("absolute")).unwrap();
    symlink("../outside/secret", project.path("file")).unwrap();
    symlink("../outside/new", project.path("dangling")).unwrap();

    for folder in ["../outside", "src/../../outside", outside.to_str().unwrap(), "relative", "absolute"] {
        let path = format!("{folder}/secret");
        assert_refused(project.call("read_file", json!({"path": path})), "leads out");
        assert_refused(project.call("list_files", json!({"path": folder})), "leads out");
        assert_refused(project.call("search_files", json!({"path": folder, "pattern": "."})), "leads out");
        project.write(&path, "changed").unwrap_err();
        project.write(&format!("{folder}/new/file"), "").unwrap_err();
        project.replace(&path, "hidden", "changed").unwrap_err();
    }
    assert_refused(project.call("read_file", json!({"path": "file"})), "leads out");
    assert_refused(project.write("dangling", ""), "is a link");
    assert_eq!(project.found("search_files", json!({"pattern": "."})), json!(["src/a:1:inside"]));
    assert_eq!(project.found("list_files", json!({"glob": "secret"})), json!([]));
    assert_eq!(
        (project.text("../outside/secret"), fs::read_dir(outside).unwrap().count()),
        ("hidden".into(), 1)
    );
}

#[test]
fn a_write_goes_to_the_file_that_its_path_spells_and_to_no_other() {
    let project = Project::with(&[("src/a", ""), ("build.rs", "kept")]);
    symlink("..", project.path("src/up")).unwrap();
    symlink("../build.rs", project.path("src/link")).unwrap();
    for (path, cause) in [
        ("src/../build.rs", "no `..`"),
        ("src/up/build.rs", "`up` is a link"),
        ("src/link", "`link` is a link"),
        ("./build.rs", "as `build.rs`"),
        ("src//a", "as `src/a`"),
        (" src/a ", "as `src/a`"),
        ("src/ ../build.rs", "path"),
        ("src/a\n", "control character"),
        ("src/", "names no file"),
        ("", "names no file"),
        ("src", "is a folder"),
    ] {
        assert_refused(project.write(path, "changed"), cause);
        assert_refused(project.replace(path, "kept", "changed"), cause);
    }
    fs::hard_link(project.path("build.rs"), project.path("src/hard")).unwrap();
    project.replace("src/hard", "kept", "changed").unwrap();
    assert_eq!(project.call("read_file", json!({"path": "./src/link"})).unwrap()["text"], "kept");
}

#[test]
fn nothing_is_written_into_git_or_the_journal() {
    let project = Project::with(&[(".git/config", "[core]")]);
    for path in [
        ".git/config",
        ".git/hooks/pre-commit",
        ".GIT/config",
        "src/.git",
        ".git./config",
        ".g\u{200C}it/config",
    ] {
        assert_refused(project.write(path, ""), "git runs");
    }
    assert_refused(project.replace(".git/config", "core", "alias"), "git runs");
    assert_refused(project.write(".conductor-ai/lock", ""), "tools' own");
    project.write(".gitignore", "").unwrap();
    project.write(".github/CODEOWNERS", "").unwrap();
}

#[test]
fn a_pipe_blocks_no_tool() {
    let project = Project::with(&[("a", "text")]);
    let made = std::process::Command::new("mkfifo")
        .args([project.path("pipe"), project.path(".gitignore")])
        .status();
    assert!(made.unwrap().success());
    assert_refused(project.call("read_file", json!({"path": "pipe"})), "is a pipe");
    assert_refused(project.write("pipe", ""), "is a pipe");
    assert_refused(project.replace("pipe", "a", "b"), "is a pipe");
    project.call("list_files", json!({"path": "pipe"})).unwrap_err();
    assert_eq!(project.found("search_files", json!({"pattern": "."})), json!(["a:1:text"]));
    assert_eq!(project.found("list_files", json!({"glob": "p*"})), json!(["pipe (no regular file)"]));
}
