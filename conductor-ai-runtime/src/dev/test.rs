//! All that one test needs, apart from every other.

use std::time::Duration;

use conductor_ai::{Agent, AgentBuilder, Model};

use super::{DevServer, ModelRequest, Reply, ScriptedModel};
use crate::machine::{Mail, millis};
use crate::{AgentRuntime, Config, Result, RunHandle, random_id};

const IDLE: Duration = Duration::from_secs(15 * 60);

/// A domain, agent names and a scripted model of one test's own, in memory or on a server that tests share.
///
/// ```no_run
/// use conductor_ai_runtime::dev::{AgentTest, Reply};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let test = AgentTest::start().await?;
/// let agent = test.agent("greeter", [Reply::text("Hello.")]).instructions("Be kind.").build()?;
/// assert_eq!(test.runtime().run(&agent, "Hi").await?.text(), "Hello.");
/// assert_eq!(test.requests("greeter")[0].prompt(), "Hi");
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct AgentTest {
    domain: String,
    runtime: AgentRuntime,
    scripted: ScriptedModel,
    config: Config,
    _server: Option<DevServer>,
}

impl AgentTest {
    /// On the [shared](super::DevServerBuilder::start_shared) server with no settings, which ends after 15 minutes without use.
    pub async fn start() -> Result<Self> {
        Self::on(DevServer::builder().start_shared(IDLE).await?)
    }

    /// On this server, such as a shared one with secrets.
    pub fn on(server: DevServer) -> Result<Self> {
        Self::with(server.config(), Some(server))
    }

    /// On the embedded engine, with a store of its own. It needs no server, and no Java.
    #[expect(clippy::unused_async, reason = "it stands in place of `start`")]
    pub async fn in_memory() -> Result<Self> {
        Self::with(Config::in_memory(), None)
    }

    fn with(config: Config, server: Option<DevServer>) -> Result<Self> {
        let domain = format!("t{}", &random_id()[..10]);
        let mut config = config.domain(&domain);
        config.skips_sleeps = true;
        let runtime = AgentRuntime::new(config.clone())?;
        Ok(Self { domain, runtime, scripted: ScriptedModel::start()?, config, _server: server })
    }

    /// An agent with the test's own [`name`](Self::name), whose hosted model gives these replies.
    pub fn agent(&self, name: &str, replies: impl IntoIterator<Item = Reply>) -> AgentBuilder {
        self.scripted.script(name, replies);
        // This provider needs no key. As the agent's, the URL is that of its judges and its router too.
        Agent::builder(self.name(name)).model(format!("ollama/{name}")).base_url(self.scripted.url())
    }

    /// A hosted model that gives these replies, for an agent that your own code builds. `name` is `provider/model`.
    pub fn hosted(&self, name: &str, replies: impl IntoIterator<Item = Reply>) -> Model {
        self.scripted.script(script_of(name), replies);
        self.scripted.hosted(name)
    }

    /// `name`, with an ending that no other test has.
    pub fn name(&self, name: &str) -> String {
        format!("{name}_{}", self.domain)
    }

    /// What the model has been sent, oldest first. `name` is as it was given to [`agent`](Self::agent) or [`hosted`](Self::hosted).
    ///
    /// # Panics
    ///
    /// If no script has that name, since a test would then find no request whatever had happened.
    #[track_caller]
    pub fn requests(&self, name: &str) -> Vec<ModelRequest> {
        let known = self.scripted.names();
        assert!(
            known.iter().any(|known| known == script_of(name)),
            "no script is named `{name}`; there are {known:?}"
        );
        self.scripted.requests(script_of(name))
    }

    /// Lets so much time pass for the flows of a `run`, such as to reach a timeout around a question.
    pub async fn skip(&self, run: &RunHandle, time: Duration) -> Result<()> {
        run.send(Mail::Skip(millis(time))).await
    }

    /// A runtime in the test's domain. In it, a flow that only sleeps goes on at once.
    pub fn runtime(&self) -> &AgentRuntime {
        &self.runtime
    }

    /// The settings of that, for a runtime with more of them.
    pub fn config(&self) -> Config {
        self.config.clone()
    }

    /// The test's scripted model, such as for [`respond_with`](ScriptedModel::respond_with).
    pub fn scripted(&self) -> &ScriptedModel {
        &self.scripted
    }
}

fn script_of(name: &str) -> &str {
    name.split_once('/').map_or(name, |(_, model)| model)
}
