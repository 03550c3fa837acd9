//! A coding agent for the terminal.

mod agent;
mod terminal;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use conductor_ai_runtime::{AgentRuntime, Config};
use sha2::{Digest, Sha256};

const USAGE: &str = "usage: coder REPOSITORY TASK, or coder REPOSITORY --resume ID";
const OWN_SKILLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/skills");

enum Request<'a> {
    Start { task: &'a str },
    Resume { id: &'a str },
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = env::args_os().skip(1).map(|argument| argument.into_string().ok());
    let arguments: Vec<String> = arguments.collect::<Option<_>>().context("an argument is not UTF-8")?;
    let (folder, request) = match &arguments[..] {
        [folder, flag, id] if flag == "--resume" => (folder, Request::Resume { id }),
        [folder, task] if !task.starts_with("--") => (folder, Request::Start { task }),
        _ => bail!(USAGE),
    };
    let repository =
        Path::new(folder).canonicalize().with_context(|| format!("`{folder}` cannot be opened"))?;
    ensure!(repository.join(".git").exists(), "`{folder}` is not the top folder of a git repository");

    let model = env::var("CONDUCTOR_AGENT_LLM_MODEL").context("set CONDUCTOR_AGENT_LLM_MODEL")?;
    let skills = env::var_os("CODER_SKILLS").map_or(OWN_SKILLS.into(), PathBuf::from);
    let agent = agent::build(&model, &repository, &skills)?;
    let runtime = AgentRuntime::new(Config::from_env()?.domain(domain(&repository)))?;
    let handle = match request {
        Request::Start { task } => runtime.start(&agent, task).await?,
        Request::Resume { id } => runtime.attach(&agent, id).await?,
    };
    println!("Run {}", handle.execution_id());
    terminal::follow(&handle).await
}

/// Workers of one domain take each other's calls, so each repository on each machine has its own.
fn domain(repository: &Path) -> String {
    let machine = std::fs::read("/etc/machine-id").unwrap_or_default();
    let digest = Sha256::new()
        .chain_update(machine)
        .chain_update(repository.as_os_str().as_encoded_bytes())
        .finalize();
    format!("coder-{}", hex::encode(&digest[..8]))
}
