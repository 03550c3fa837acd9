//! A coding agent for the terminal.

mod agent;
mod terminal;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use conductor_ai_runtime::{AgentRuntime, Busy, Config, RunInput};
use sha2::{Digest, Sha256};

const USAGE: &str =
    "usage: coder REPOSITORY TASK, coder REPOSITORY --resume ID, or coder REPOSITORY --forget";
/// Each repository has one, in its own domain.
const CONVERSATION: &str = "work";
const OWN_SKILLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/skills");

enum Request<'a> {
    Start { task: &'a str },
    Resume { id: &'a str },
    Forget,
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = env::args_os().skip(1).map(|argument| argument.into_string().ok());
    let arguments: Vec<String> = arguments.collect::<Option<_>>().context("an argument is not UTF-8")?;
    let (folder, request) = match &arguments[..] {
        [folder, flag, id] if flag == "--resume" => (folder, Request::Resume { id }),
        [folder, flag] if flag == "--forget" => (folder, Request::Forget),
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
        Request::Start { task } => {
            runtime
                .start(&agent, RunInput::new(task).conversation(CONVERSATION).if_busy(Busy::Interrupt))
                .await?
        }
        Request::Resume { id } => runtime.attach(&agent, id).await?,
        Request::Forget => {
            return Ok(runtime.client().conversation(agent.name(), CONVERSATION).delete().await?);
        }
    };
    println!("Run {}", handle.execution_id());
    tokio::select! {
        ended = terminal::follow(&handle) => return ended,
        _ = tokio::signal::ctrl_c() => handle.cancel("The user has pressed Ctrl-C.").await?,
    }
    println!("\n[Interrupted. The next task knows what has been done.]");
    runtime.shutdown().await;
    // A question may still be reading the input, which would hold up the end of `main`.
    std::process::exit(130)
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
