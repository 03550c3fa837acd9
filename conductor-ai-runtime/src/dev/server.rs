//! The real Conductor, on SQLite, as a child process.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use conductor_ai::Secret;
use tempfile::TempDir;

use super::cache::Cache;
use super::process::{Process, command};
use super::{ScriptedModel, failure, jar, java};
use crate::client::http_client;
use crate::{Config, Result};

const START_TIMEOUT: Duration = Duration::from_secs(300);
/// What a program needs to start at all. Text from a model can read the server's environment.
const INHERITED: [&str; 3] = ["PATH", "SystemRoot", "TEMP"];

/// A Conductor server that listens on loopback, at a free port, and keeps its data in a temporary
/// directory. It ends when this is dropped and, on Unix, when this process dies in any way.
///
/// It takes up to a minute to start, so share one among the tests of a binary. It needs no async
/// runtime once it is up, and can live in a `static`.
pub struct DevServer {
    // Dropped before the directory that it works in.
    process: Option<Process>,
    directory: TempDir,
    launch: DevServerBuilder,
    java: PathBuf,
    jar: PathBuf,
    port: u16,
}

/// The settings of a [`DevServer`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DevServerBuilder {
    environment: BTreeMap<String, Secret>,
    settings: BTreeMap<String, Secret>,
}

impl DevServerBuilder {
    /// Points the providers `openai`, `anthropic` and `ollama` at a scripted model.
    pub fn model(self, model: &ScriptedModel) -> Self {
        self.env("OPENAI_API_KEY", "dummy")
            .env("OPENAI_BASE_URL", format!("{}/v1", model.url()))
            .env("ANTHROPIC_API_KEY", "dummy")
            .env("ANTHROPIC_BASE_URL", model.url())
            .env("OLLAMA_BASE_URL", model.url())
    }

    /// Adds a secret, which tools declare as the credential `name`.
    pub fn secret(self, name: &str, value: impl Into<String>) -> Self {
        self.env(format!("CONDUCTOR_SECRET_{name}"), value)
    }

    /// Adds a variable to the server's environment, such as a provider's key. It inherits none.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.environment.insert(name.into(), Secret::new(value));
        self
    }

    /// Sets one of the server's properties, such as `conductor.app.sweeperThreadCount`.
    pub fn setting(mut self, name: &str, value: impl Into<String>) -> Self {
        self.settings.insert(name.trim().trim_start_matches("--").to_owned(), Secret::new(value));
        self
    }

    /// Starts the server, after fetching what is missing, and waits until it answers.
    ///
    /// | Variable | Effect |
    /// |---|---|
    /// | `CONDUCTOR_SERVER_VERSION` | `3.32.3`, the default, or `3.32.1` |
    /// | `CONDUCTOR_SERVER_JAR` | The path of a jar to run in place of those |
    /// | `CONDUCTOR_AI_CACHE_DIR` | Where downloads are kept, in place of the user's cache directory |
    pub async fn start(self) -> Result<DevServer> {
        if let Some(name) =
            self.settings.keys().find(|name| ["server.address", "server.port"].contains(&name.as_str()))
        {
            return Err(failure(format!(
                "`{name}` cannot be set: the server has no authentication, so it stays on loopback"
            )));
        }
        let programs = tokio::task::spawn_blocking(|| {
            let cache = Cache::open()?;
            let java = java::java(&cache)?;
            Ok((jar::jar(&cache, &java)?, java))
        });
        let (jar, java) = programs.await.unwrap_or_else(|error| Err(failure(error.to_string())))?;
        let unavailable =
            |error| failure(format!("cannot get a directory and a port for the server: {error}"));
        let directory = tempfile::Builder::new().prefix("conductor-ai-").tempdir().map_err(unavailable)?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|free| free.local_addr())
            .map_err(unavailable)?
            .port();
        let mut server = DevServer { process: None, directory, launch: self, java, jar, port };
        server.restart().await?;
        Ok(server)
    }
}

impl DevServer {
    /// Starts its settings.
    pub fn builder() -> DevServerBuilder {
        DevServerBuilder::default()
    }

    /// The URL of its API.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/api", self.port)
    }

    /// The default settings of a client or runtime for it.
    pub fn config(&self) -> Config {
        Config::new(self.url())
    }

    /// Where it keeps its database, its `server.log`, and under `worker-payload` the files of runs.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Kills it, as a crash would, and starts it again with the same port and data.
    pub async fn restart(&mut self) -> Result<()> {
        self.process = None;
        let log = self.directory().join("server.log");
        let mut process = Process::spawn(&mut self.command(), log)?;
        let health = format!("http://127.0.0.1:{}/health", self.port);
        let (http, began) = (http_client(&self.config().api_url()?)?, Instant::now());
        while !http
            .get(&health)
            .timeout(Duration::from_secs(5))
            .send()
            .await
            .is_ok_and(|reply| reply.status().is_success())
        {
            let problem = match process.exit_status() {
                Ok(None) if began.elapsed() < START_TIMEOUT => None,
                Ok(None) => Some(format!("did not answer within {START_TIMEOUT:?}")),
                _ => Some("ended while it was starting".to_owned()),
            };
            if let Some(problem) = problem {
                return Err(failure(format!(
                    "the Conductor server {problem}. The end of its log:\n{}",
                    process.log_tail()
                )));
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        self.process = Some(process);
        Ok(())
    }

    fn command(&self) -> std::process::Command {
        let directory = self.directory();
        let mut java = command(&self.java, Some(directory));
        java.current_dir(directory).env_clear().env("HOME", directory);
        java.envs(INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        // The first script also loads the engine, which on a busy machine outlasts the usual 4 s.
        java.env("CONDUCTOR_SCRIPT_MAX_EXECUTION_SECONDS", "60");
        java.envs(self.launch.environment.iter().map(|(name, value)| (name, value.expose())));
        // It lives for minutes, so the optimising compiler would cost more than it saves.
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx2g"]);
        java.args(
            ["user.home", "java.io.tmpdir"].map(|property| format!("-D{property}={}", directory.display())),
        );
        java.arg("-jar").arg(&self.jar);
        let port = self.port.to_string();
        let mut settings = BTreeMap::from([
            ("server.address", "127.0.0.1"),
            ("server.port", &port),
            ("spring.datasource.url", "jdbc:sqlite:conductor.db?busy_timeout=15000&journal_mode=WAL"),
            // With more, SQLite refuses a write that races another, and after ten tries the run fails.
            ("spring.datasource.hikari.maximum-pool-size", "1"),
            // To remove a task from that index, the server would wait for a second connection.
            ("conductor.app.taskIndexingEnabled", "false"),
            ("conductor.workflow-message-queue.enabled", "true"),
        ]);
        settings.extend(self.launch.settings.iter().map(|(name, value)| (name.as_str(), value.expose())));
        java.args(settings.into_iter().map(|(name, value)| format!("--{name}={value}")));
        java
    }
}

impl fmt::Debug for DevServer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("DevServer").field("url", &self.url()).finish_non_exhaustive()
    }
}
