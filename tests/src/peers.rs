//! The official MCP servers and client, and the front ends' own clients, at the versions that `tests/mcp` and
//! `tests/front_ends` pin.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use conductor_ai::Mcp;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::{in_time, run};

const NODE_FILES: [(&str, &str); 4] = [
    ("client.js", include_str!("../mcp/client.js")),
    ("package.json", include_str!("../mcp/package.json")),
    ("package-lock.json", include_str!("../mcp/package-lock.json")),
    ("loopback.js", include_str!("../mcp/loopback.js")),
];
const PYTHON_FILES: [(&str, &str); 1] = [("requirements.txt", include_str!("../mcp/requirements.txt"))];
const FRONT_END_FILES: [(&str, &str); 5] = [
    ("ag_ui.js", include_str!("../front_ends/ag_ui.js")),
    ("package.json", include_str!("../front_ends/package.json")),
    ("package-lock.json", include_str!("../front_ends/package-lock.json")),
    ("shared.js", include_str!("../front_ends/shared.js")),
    ("use_chat.js", include_str!("../front_ends/use_chat.js")),
];

static NODE: LazyLock<PathBuf> = LazyLock::new(|| install_with_npm(&NODE_FILES));
static FRONT_ENDS: LazyLock<PathBuf> = LazyLock::new(|| install_with_npm(&FRONT_END_FILES));
static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    install("python3", &PYTHON_FILES, |directory| {
        run(Command::new("python3").args(["-m", "venv"]).arg(directory));
        let options = ["install", "--no-deps", "--requirement", "requirements.txt"];
        run(Command::new(directory.join("bin/pip")).args(options).current_dir(directory));
    })
});

fn install_with_npm(files: &[(&str, &str)]) -> PathBuf {
    install("npm", files, |directory| {
        run(Command::new("npm").args(["ci", "--ignore-scripts", "--no-audit"]).current_dir(directory));
    })
}

/// Fails the test unless this `script` of `tests/front_ends` succeeds with the application at `url`.
pub async fn front_end(script: &str, url: &str) {
    let mut command = tokio::process::Command::new("node");
    command.arg(FRONT_ENDS.join(script)).arg(url).kill_on_drop(true);
    let output = in_time(command.output()).await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// The filesystem server, on stdio, which may use `directory`.
pub fn filesystem(directory: &Path) -> Mcp {
    Mcp::stdio(["node", &program_of("filesystem"), directory.to_str().unwrap()])
}

/// The git server, on stdio, which may use `repository`.
pub fn git(repository: &Path) -> Mcp {
    let program = PYTHON.join("bin/mcp-server-git");
    Mcp::stdio([program.to_str().unwrap(), "--repository", repository.to_str().unwrap()])
}

/// Has the TypeScript client do what `orders` say, as `tests/mcp/client.js` describes, and gives what it saw.
pub async fn client(orders: &Value) -> Value {
    let mut command = tokio::process::Command::new("node");
    command.arg(NODE.join("client.js")).arg(orders.to_string()).kill_on_drop(true);
    let output = in_time(command.output()).await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The everything server, on HTTP. It ends when this is dropped.
#[derive(Debug)]
pub struct Everything {
    port: u16,
    process: Child,
}

impl Everything {
    /// On a free port of loopback.
    pub async fn start() -> Self {
        Self::on(0).await
    }

    /// Starts it again on the same port, which loses its sessions.
    pub async fn restart(&mut self) {
        self.process.kill().await.unwrap();
        *self = Self::on(self.port).await;
    }

    /// Its endpoint.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.port)
    }

    async fn on(port: u16) -> Self {
        let mut command = tokio::process::Command::new("node");
        command.args(["--import", "./loopback.js", &program_of("everything"), "streamableHttp"]);
        command
            .env_clear()
            .envs(std::env::var("PATH").map(|path| ("PATH", path)))
            .env("PORT", port.to_string());
        command.current_dir(&*NODE).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        loop {
            let line = lines.next_line().await.unwrap().expect("the everything server has ended");
            if let Some(port) = line.strip_prefix("port ") {
                // It would die of a closed pipe.
                tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
                return Self { port: port.parse().unwrap(), process };
            }
        }
    }
}

fn program_of(server: &str) -> String {
    format!("{}/node_modules/@modelcontextprotocol/server-{server}/dist/index.js", NODE.display())
}

/// Gives a directory with `files`, which `fill` has completed. Other files make another directory.
fn install(needed: &str, files: &[(&str, &str)], fill: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    files.hash(&mut hasher);
    let directory = std::env::temp_dir().join(format!("conductor-ai-mcp-{:x}", hasher.finish()));
    if !directory.join("complete").exists() {
        let is_there = Command::new(needed).arg("--version").output().is_ok();
        assert!(is_there, "the tests install the official MCP servers with `{needed}`; install that");
        drop(std::fs::remove_dir_all(&directory));
        std::fs::create_dir(&directory).unwrap();
        for (name, content) in files {
            std::fs::write(directory.join(name), content).unwrap();
        }
        fill(&directory);
        std::fs::write(directory.join("complete"), "").unwrap();
    }
    directory
}
