//! The files that hold secrets, and the credentials in other files.

use std::os::unix::fs::symlink;

use conductor_ai::{ToolContext, Workspace};
use serde_json::{Value, json};

use super::{Project, assert_refused, call_in};

const CAUSE: &str = "may hold secrets";

fn read(project: &Project, path: &str) -> Result<Value, String> {
    project.call("read_file", json!({"path": path})).map(|mut page| page["text"].take())
}

fn search(project: &Project, path: &str) -> Result<Value, String> {
    project.call("search_files", json!({"path": path, "pattern": "KEY", "include_ignored": true}))
}

#[test]
fn an_env_file_is_listed_but_neither_shown_nor_changed() {
    for path in [".env", ".ENV", ".env.local", "a/b/.Env.Production", ".env.example.bak"] {
        let project = Project::with(&[(path, "KEY=hidden")]);
        assert_refused(read(&project, path), CAUSE);
        assert_refused(read(&project, &format!("./{path}")), CAUSE);
        assert_refused(search(&project, path), CAUSE);
        assert_refused(project.write(path, "KEY=other"), CAUSE);
        assert_refused(project.replace(path, "hidden", "other"), CAUSE);
        assert_eq!(project.replace(path, "KEY=h", ""), project.replace(path, "KEY=x", ""));
        assert_eq!(project.text(path), "KEY=hidden");

        let everywhere = search(&project, ".").unwrap();
        assert_eq!(everywhere["found"], json!([]));
        assert!(everywhere["unread"][0].as_str().unwrap().contains(CAUSE));
        assert_eq!(project.found("list_files", json!({"glob": "*"})), json!([path]));
    }
}

#[test]
fn gits_config_is_not_shown() {
    for path in [".git/config", "vendor/a/.GIT/Config", ".git/modules/a/config"] {
        let project = Project::with(&[(path, "KEY=hidden")]);
        assert_refused(read(&project, path), CAUSE);
        assert_refused(search(&project, path), CAUSE);
        assert_eq!(search(&project, ".").unwrap()["found"], json!([]));
    }
}

#[test]
fn a_link_shows_no_more() {
    let project = Project::with(&[(".env", "KEY=1"), (".git/config", "KEY=2"), ("src/values", "KEY=3")]);
    symlink("../.env", project.path("src/notes")).unwrap();
    symlink(".git", project.path("history")).unwrap();
    symlink("values", project.path("src/.env")).unwrap();
    for path in ["src/notes", "history/config", "src/../.env", "src/.env"] {
        assert_refused(read(&project, path), CAUSE);
        assert_refused(search(&project, path), CAUSE);
        project.write(path, "").unwrap_err();
        project.replace(path, "KEY", "").unwrap_err();
    }
    assert_eq!(search(&project, "history").unwrap()["found"], json!([]));
}

#[test]
fn templates_and_files_of_like_names_are_ordinary() {
    let templates = [".env.example", ".env.sample", "a/.env.template", ".ENV.Dist"];
    for path in templates.into_iter().chain([".envrc", "a.env", ".env/pyvenv.cfg", "config", "git/config"]) {
        let project = Project::with(&[(path, "KEY=")]);
        project.write(path, "KEY=1").unwrap();
        project.replace(path, "1", "2").unwrap();
        assert_eq!(read(&project, path).unwrap(), "KEY=2");
        let top = path.split('/').next().unwrap();
        assert_eq!(search(&project, top).unwrap()["found"], json!([format!("{path}:1:KEY=2")]));
    }
}

#[test]
fn an_env_file_can_be_created_also_by_a_call_that_is_delivered_twice() {
    let (project, ctx) = (Project::with(&[]), ToolContext::default());
    let create = || project.call_in(ctx.clone(), "write_file", json!({"path": ".env", "content": "A=1"}));
    assert_eq!(create().unwrap(), create().unwrap());
    assert_refused(project.write(".env", "A=2"), CAUSE);
    assert_eq!(project.text(".env"), "A=1");
}

#[test]
fn a_workspace_can_allow_them() {
    let project = Project::with(&[(".env", "KEY=1"), (".git/config", "[core]")]);
    let workspace = Workspace::at(project.path("")).allow_secret_files();
    assert_ne!(workspace.reading_tools(), Workspace::at(project.path("")).reading_tools());
    let call = |tool, arguments| call_in(&workspace, ToolContext::default(), tool, arguments);
    call("write_file", json!({"path": ".env", "content": "KEY=2"})).unwrap();
    call("replace_in_file", json!({"path": ".env", "old_text": "2", "new_text": "3"})).unwrap();
    assert_eq!(call("search_files", json!({"pattern": "KEY"})).unwrap()["found"], json!([".env:1:KEY=3"]));
    assert_eq!(call("read_file", json!({"path": ".git/config"})).unwrap()["text"], "[core]");
    assert_refused(call("write_file", json!({"path": ".git/config", "content": ""})), "git runs");
}

fn write_with_token(project: &Project, token: &str, content: &str) -> Result<Value, String> {
    let ctx =
        ToolContext::builder().credential("OTHER", "unused").credential("TOKEN", token).build().unwrap();
    project.call_in(ctx, "write_file", json!({"path": "settings", "content": content}))
}

#[test]
fn a_credential_is_not_overwritten_by_its_mark() {
    for stored in [r#"s3"cr/t"#, r#"s3\"cr/t"#, "s3%22cr%2Ft", "czMiY3IvdA=="] {
        let before = format!("token = {stored}\nport = 1\n");
        let project = Project::with(&[("settings", &before)]);
        let error =
            write_with_token(&project, "s3\"cr/t\n", "[OTHER] token = [TOKEN]\nport = 2\n").unwrap_err();
        assert!(error.contains("`[TOKEN]`") && error.contains("`replace_in_file`"), "{error}");
        assert!(!error.contains("s3") && !error.contains(stored), "{error}");
        assert_eq!(project.text("settings"), before);

        project.replace("settings", "port = 1", "port = 2").unwrap();
        assert_eq!(project.text("settings"), format!("token = {stored}\nport = 2\n"));
    }
}

#[test]
fn a_mark_that_hides_nothing_is_written() {
    write_with_token(&Project::with(&[]), "s3cret", "[TOKEN]").unwrap();
    for (before, token, content) in [
        ("none", "s3cret", "[TOKEN]"),
        ("s3cret", "s3cret", "[OTHER] [UNKNOWN]"),
        ("port = 80", "80", "[TOKEN]"),
        ("any", "", "[TOKEN]"),
    ] {
        let project = Project::with(&[("settings", before)]);
        write_with_token(&project, token, content).unwrap();
        assert_eq!(project.text("settings"), content);
    }
}
