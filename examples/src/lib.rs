//! The set-up that the examples share: an engine, and a model.
//!
//! With no settings, an example runs on the embedded engine if it can, and follows a script in place of a model.
//! `CONDUCTOR_AGENT_LLM_MODEL` chooses a real model, and `CONDUCTOR_SERVER_URL` a file or a server of yours.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use conductor_ai::{Agent, AgentBuilder, ToolResult};
use conductor_ai_runtime::dev::{DevServer, DevServerBuilder, ModelRequest, Reply, ScriptedModel};
use conductor_ai_runtime::{AgentRuntime, Config, RunResult};

const SCRIPTED: &str = "scripted";
const IDLE: Duration = Duration::from_secs(15 * 60);

/// A runtime and a model, and what must stay up for them to work.
#[derive(Debug)]
pub struct Setup {
    /// On the engine.
    pub runtime: AgentRuntime,
    model: String,
    scripted: Option<ScriptedModel>,
    _server: Option<DevServer>,
}

/// What an example runs on, unless `CONDUCTOR_SERVER_URL` is set.
enum Engine {
    InMemory(Box<Config>),
    SharedServer,
    OwnServer(DevServerBuilder),
}

impl Setup {
    /// On the embedded engine. `script` stands in if no model is chosen.
    pub async fn start(script: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static) -> Result<Self> {
        Self::start_with(script, |config| config).await
    }

    /// The same, where that needs secrets.
    pub async fn start_with(
        script: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static,
        configure: impl FnOnce(Config) -> Config,
    ) -> Result<Self> {
        Self::start_on(script, Engine::InMemory(Box::new(configure(Config::in_memory())))).await
    }

    /// On a local Conductor, which stays up for the next example.
    pub async fn start_server(
        script: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::start_on(script, Engine::SharedServer).await
    }

    /// On a server of its own, which can also ask the scripted model for media and embeddings.
    pub async fn start_apart(
        script: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static,
        configure: impl FnOnce(DevServerBuilder) -> DevServerBuilder,
    ) -> Result<Self> {
        Self::start_on(script, Engine::OwnServer(configure(DevServer::builder()))).await
    }

    async fn start_on(
        script: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static,
        engine: Engine,
    ) -> Result<Self> {
        let (model, scripted) = if let Some(model) = variable("CONDUCTOR_AGENT_LLM_MODEL") {
            (model, None)
        } else {
            println!("Using a scripted model. For a real one, set CONDUCTOR_AGENT_LLM_MODEL=provider/model.");
            let scripted = ScriptedModel::start()?;
            scripted.respond_with(SCRIPTED, script);
            // Of the providers, only this one needs no key.
            (format!("ollama/{SCRIPTED}"), Some(scripted))
        };
        Agent::builder("setup").model(&model).build().context("CONDUCTOR_AGENT_LLM_MODEL is not valid")?;

        let (config, server) = match engine {
            _ if variable("CONDUCTOR_SERVER_URL").is_some() => (Config::from_env()?, None),
            Engine::InMemory(config) => (*config, None),
            Engine::SharedServer => local(DevServer::builder().start_shared(IDLE)).await?,
            Engine::OwnServer(server) => {
                local(with_model(server, &model, scripted.as_ref())?.start()).await?
            }
        };
        Ok(Self { runtime: AgentRuntime::new(config)?, model, scripted, _server: server })
    }

    /// The name of the chosen model, as `provider/model`.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// An agent with that model, which this process calls.
    pub fn agent(&self, name: &str) -> AgentBuilder {
        self.or_scripted(Agent::builder(name).model(self.model()))
    }

    /// Points `agent` at the script, if no model is chosen.
    pub fn or_scripted(&self, agent: AgentBuilder) -> AgentBuilder {
        self.scripted.iter().fold(agent, |agent, scripted| agent.base_url(scripted.url()))
    }
}

async fn local(
    starting: impl Future<Output = conductor_ai_runtime::Result<DevServer>>,
) -> Result<(Config, Option<DevServer>)> {
    println!("Using a local Conductor server. It takes up to a minute to start.");
    let server = starting.await?;
    println!("It is at {}", server.url());
    Ok((server.config(), Some(server)))
}

/// The server makes the media and the embeddings itself.
fn with_model(
    mut server: DevServerBuilder,
    model: &str,
    scripted: Option<&ScriptedModel>,
) -> Result<DevServerBuilder> {
    if let Some(scripted) = scripted {
        server = server.model(scripted);
    } else {
        let provider = model.split('/').next().unwrap_or_default().trim().to_ascii_uppercase();
        let key = format!("{provider}_API_KEY");
        if provider != "OLLAMA" && variable(&key).is_none() {
            bail!("the model `{model}` needs a key; set {key}");
        }
        for name in [key, format!("{provider}_BASE_URL")] {
            server = variable(&name).into_iter().fold(server, |server, value| server.env(&name, value));
        }
    }
    Ok(server)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A script that makes these calls, one in each turn, and then answers with the last result.
pub fn calls_then_report<const N: usize>(
    calls: [(&'static str, serde_json::Value); N],
) -> impl Fn(&ModelRequest) -> Reply {
    move |request| {
        let results = request.tool_results();
        match calls.get(results.len()) {
            Some((tool, arguments)) => Reply::call(*tool, arguments.clone()),
            None => Reply::text(format!(
                "The tool says: {}",
                results.last().map(|last| describe(last)).unwrap_or_default()
            )),
        }
    }
}

/// Prints the tool calls and the answer.
pub fn print(result: &RunResult) {
    for done in result.tool_calls() {
        println!("Tool call: {}({}) -> {}", done.call.name, done.call.arguments, describe(&done.result));
    }
    println!("Answer: {}", result.text());
}

fn describe(result: &ToolResult) -> String {
    match result {
        ToolResult::Value(value) => value.as_str().map_or_else(|| value.to_string(), str::to_owned),
        ToolResult::Error(message) => format!("error: {message}"),
    }
}
