//! The file tools, on real folders.

#![cfg(unix)]

mod bounds;
mod changing;
mod reading;
mod secrets;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use conductor_ai::{Agent, ToolContext, ToolDef, Tools, Workspace};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A workspace, in a folder that can hold what is outside it.
struct Project(TempDir);

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.path("")).unwrap();
        for (path, text) in files {
            project.put(path, text);
        }
        project
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join("project").join(path)
    }

    fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    fn call(&self, tool: &str, arguments: Value) -> Result<Value, String> {
        self.call_in(ToolContext::default(), tool, arguments)
    }

    fn call_in(&self, ctx: ToolContext, tool: &str, arguments: Value) -> Result<Value, String> {
        call_in(&Workspace::at(self.path("")), ctx, tool, arguments)
    }

    fn write(&self, path: &str, content: &str) -> Result<Value, String> {
        self.call("write_file", json!({"path": path, "content": content}))
    }

    fn replace(&self, path: &str, old: &str, new: &str) -> Result<Value, String> {
        self.call("replace_in_file", json!({"path": path, "old_text": old, "new_text": new}))
    }

    fn found(&self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments).unwrap()["found"].take()
    }
}

fn call_in(workspace: &Workspace, ctx: ToolContext, tool: &str, arguments: Value) -> Result<Value, String> {
    let tool = workspace.clone().into_tools().into_iter().find(|known| known.name() == tool).unwrap();
    let result = pollster::block_on(tool.call(arguments, ctx)).map_err(|error| {
        assert!(error.is_terminal(), "{error}");
        error.to_string()
    })?;
    assert!(result.to_string().len() < 256 << 10);
    Ok(result)
}

#[track_caller]
fn assert_refused(result: Result<Value, String>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn the_reading_tools_can_be_taken_alone_and_equal_workspaces_have_equal_tools() {
    let workspace = Workspace::at("a");
    let names: Vec<_> = workspace.reading_tools().iter().map(ToolDef::name).map(str::to_owned).collect();
    assert_eq!(names, ["read_file", "list_files", "search_files"]);
    assert_eq!(workspace.reading_tools(), Workspace::at("a").into_tools()[..3]);
    assert_ne!(workspace.reading_tools(), Workspace::at("b").reading_tools());
    Agent::builder("coder").model("openai/gpt-5").tools(workspace).build().map(drop).unwrap();
}

#[test]
fn each_run_has_its_own_files_and_is_told_when_its_folder_is_new() {
    let parent = tempfile::tempdir().unwrap();
    let workspace = Workspace::per_run(parent.path(), Duration::from_secs(3600));
    let call = |run: &str, tool, arguments| {
        call_in(&workspace, ToolContext::builder().execution_id(run).build().unwrap(), tool, arguments)
    };
    call("one", "write_file", json!({"path": "a", "content": "1"})).unwrap();
    assert_eq!(call("one", "read_file", json!({"path": "a"})).unwrap()["text"], "1");
    assert_refused(call("two", "read_file", json!({"path": "a"})), "has only just been made");
    assert_refused(call("two", "read_file", json!({"path": "../run-one/a"})), "leads out");
}
