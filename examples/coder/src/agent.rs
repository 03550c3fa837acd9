//! The agent, and what it may do in a repository.

use std::path::Path;
use std::time::Duration;

use conductor_ai::{Agent, Compaction, Sandbox, Skills, ToolDef, Workspace};

const INSTRUCTIONS: &str = "You work on the git repository that is your workspace. Read before you edit, keep changes small, \
    and run the tests after them. Say in a sentence what you do next. The user must approve each write outside src/.";
const SHELL: &str = "Run a bash script in the repository, such as its tests. The repository is read-only here, so have a build write to /tmp.";

#[derive(serde::Deserialize)]
struct Change {
    path: String,
}

/// Builds the agent for a `provider/model`.
pub fn build(model: &str, repository: &Path, skills: &Path) -> anyhow::Result<Agent> {
    let files = Workspace::at(repository);
    // These tools take no `..` and no link, so the path's text says where the file is.
    let asking = |tool: ToolDef| {
        tool.with_approval_when(async |change: Change, _| Ok(!change.path.starts_with("src/")))
    };
    // Read-only, so that every change passes that rule.
    let sandbox = Sandbox::shell().mount(repository, ".").time_limit(Duration::from_secs(300));

    Ok(Agent::builder("coder")
        .model(model)
        .instructions(INSTRUCTIONS)
        .tools(files.reading_tools())
        .tools(files.writing_tools().into_iter().map(asking).collect::<Vec<_>>())
        .tool(ToolDef::code("shell", SHELL, sandbox.clone()))
        .tools(Skills::from_dir(skills)?.sandbox(sandbox))
        .max_turns(500)
        .compaction(Compaction::above_tokens(60_000))
        .build()?)
}
