//! The real Conductor, on SQLite, as a child process.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use conductor_ai::Secret;
use tempfile::TempDir;

use super::cache::Cache;
use super::process::{Process, command};
#[cfg(unix)]
use super::shared::{Seat, Turn};
use super::{ScriptedModel, failure, jar, java};
use crate::client::http_client;
use crate::protocol::SCRIPTED_MODEL;
use crate::{Config, Result};

const START_TIMEOUT: Duration = Duration::from_secs(300);
/// What a program needs to start at all. Text from a model can read the server's environment.
const INHERITED: [&str; 3] = ["PATH", "SystemRoot", "TEMP"];

/// A Conductor server that listens on loopback, at a free port, and whose data lasts as long as it does.
///
/// It takes up to a minute to start, so tests are quickest on a [shared](DevServerBuilder::start_shared) one. It needs
/// no async runtime once it is up, and can live in a `static`.
pub struct DevServer {
    // Dropped before the directory that it works in.
    process: Option<Process>,
    home: Home,
    launch: Launch,
    port: u16,
}

enum Home {
    Own(TempDir),
    #[cfg(unix)]
    Shared(Seat),
}

/// All that decides what a server is.
struct Launch {
    builder: DevServerBuilder,
    java: PathBuf,
    jar: PathBuf,
}

/// The settings of a [`DevServer`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DevServerBuilder {
    environment: BTreeMap<String, Secret>,
    settings: BTreeMap<String, Secret>,
    has_model: bool,
}

impl DevServerBuilder {
    /// Has a scripted model answer for every model that is named by a plain string, in any process that uses this
    /// server, and for the server's own providers `openai`, `anthropic` and `ollama`.
    pub fn model(self, model: &ScriptedModel) -> Self {
        Self { has_model: true, ..self }
            .secret(SCRIPTED_MODEL, model.url())
            .env("OPENAI_API_KEY", "dummy")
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

    /// Starts a server of its own, after fetching what is missing, and waits until it answers. It ends when it is
    /// dropped and, on Unix, when this process dies in any way.
    ///
    /// | Variable | Effect |
    /// |---|---|
    /// | `CONDUCTOR_SERVER_VERSION` | `3.32.3`, the default, or `3.32.1` |
    /// | `CONDUCTOR_SERVER_JAR` | The path of a jar to run in place of those |
    /// | `CONDUCTOR_AI_CACHE_DIR` | Where downloads are kept, in place of the user's cache directory |
    pub async fn start(self) -> Result<DevServer> {
        let launch = self.launch().await?;
        let directory = tempfile::Builder::new().prefix("conductor-ai-").tempdir();
        let directory =
            directory.map_err(|error| failure(format!("cannot get a directory for the server: {error}")))?;
        let mut server = DevServer { process: None, home: Home::Own(directory), launch, port: free_port()? };
        server.restart().await?;
        super::lookup::add_index(server.directory()).await;
        Ok(server)
    }

    /// Joins the server that this user has with the same settings, or else starts it.
    ///
    /// It outlives this process, and ends by itself when no process has held it for `idle`. It has the runs of others,
    /// so take a domain of your own, as [`AgentTest`](super::AgentTest) does. Outside Unix this is [`start`](Self::start).
    pub async fn start_shared(self, idle: Duration) -> Result<DevServer> {
        if self.has_model {
            return Err(failure(
                "a shared server outlives the scripted model of this process; drop `model`, and use `AgentTest`",
            ));
        }
        #[cfg(unix)]
        return DevServer::shared(self.launch().await?, idle).await;
        #[cfg(not(unix))]
        return (idle, self.start().await).1;
    }

    async fn launch(self) -> Result<Launch> {
        if let Some(name) =
            self.settings.keys().find(|name| ["server.address", "server.port"].contains(&name.as_str()))
        {
            return Err(failure(format!(
                "`{name}` cannot be set: the server has no authentication, so it stays on loopback"
            )));
        }
        blocking(|| {
            let cache = Cache::open()?;
            let java = java::java(&cache)?;
            Ok(Launch { jar: jar::jar(&cache, &java)?, java, builder: self })
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(failure(error.to_string())))
}

fn free_port() -> Result<u16> {
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|free| free.local_addr());
    Ok(free.map_err(|error| failure(format!("cannot get a port for the server: {error}")))?.port())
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
        match &self.home {
            Home::Own(directory) => directory.path(),
            #[cfg(unix)]
            Home::Shared(seat) => &seat.directory,
        }
    }

    /// Kills it, as a crash would, and starts it again with the same port and data.
    pub async fn restart(&mut self) -> Result<()> {
        if !matches!(self.home, Home::Own(_)) {
            return Err(failure(
                "others may be using a shared server; to restart one, begin it with `start`",
            ));
        }
        self.process = None;
        let mut process = self.spawn(command(&self.launch.java, Some(self.directory())))?;
        self.await_health(&mut process).await?;
        self.process = Some(process);
        Ok(())
    }

    #[cfg(unix)]
    async fn shared(launch: Launch, idle: Duration) -> Result<Self> {
        let fingerprint = launch.fingerprint();
        let turn = blocking(move || Turn::take(&Cache::open()?, fingerprint)).await?;
        if let Some((seat, port)) = turn.join() {
            return Ok(Self { process: None, home: Home::Shared(seat), launch, port });
        }
        let seat = turn.found()?;
        let keeper = seat.keeper(&launch.java, idle)?;
        let server = Self { process: None, home: Home::Shared(seat), launch, port: free_port()? };
        server.await_health(&mut server.spawn(keeper)?).await?;
        super::lookup::add_index(server.directory()).await;
        turn.announce(server.directory(), server.port)?;
        Ok(server)
    }

    fn spawn(&self, mut java: Command) -> Result<Process> {
        self.launch.apply(&mut java, self.directory(), self.port);
        Process::spawn(&mut java, self.directory().join("server.log"))
    }

    async fn await_health(&self, process: &mut Process) -> Result<()> {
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
        Ok(())
    }
}

impl Launch {
    /// The same for two that would start the same server.
    #[cfg(unix)]
    fn fingerprint(&self) -> String {
        use sha2::{Digest, Sha256};

        let mut java = Command::new(&self.java);
        self.apply(&mut java, Path::new("."), 0);
        let own: Vec<_> =
            java.get_envs().filter(|(name, _)| INHERITED.iter().all(|other| name != other)).collect();
        let jar = self.jar.metadata().and_then(|jar| jar.modified()).ok();
        crate::hex(&Sha256::digest(format!("{:?}", (java.get_program(), java.get_args(), own, jar)))[..8])
    }

    /// Completes a command that runs `java`.
    fn apply(&self, java: &mut Command, directory: &Path, port: u16) {
        java.current_dir(directory).env_clear().env("HOME", directory);
        java.envs(INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        // Earlier formats and other SDKs have scripts. The first loads their engine, which can outlast the usual 4 s.
        java.env("CONDUCTOR_SCRIPT_MAX_EXECUTION_SECONDS", "60");
        java.envs(self.builder.environment.iter().map(|(name, value)| (name, value.expose())));
        // It does little work, so the optimising compiler would cost more than it saves.
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms768m", "-Xmx2g"]);
        // Its start would otherwise collect garbage in full several times, and verify classes whose checksum is known.
        java.args(["-XX:MetaspaceSize=256m", "-XX:+IgnoreUnrecognizedVMOptions"]);
        java.args(["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]);
        java.args(
            ["user.home", "java.io.tmpdir"].map(|property| format!("-D{property}={}", directory.display())),
        );
        java.arg("-jar").arg(&self.jar);
        let port = port.to_string();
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
        settings.extend(self.builder.settings.iter().map(|(name, value)| (name.as_str(), value.expose())));
        java.args(settings.into_iter().map(|(name, value)| format!("--{name}={value}")));
    }
}

impl fmt::Debug for DevServer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("DevServer").field("url", &self.url()).finish_non_exhaustive()
    }
}
