//! The real server, with a model that answers at once unless it is told to be slow.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use conductor_ai_runtime::dev::{DevServer, ModelRequest, Reply, ScriptedModel};
use serde_json::{Value, json};

use crate::contestant::{Contestant, Running, Tools};

/// What the model says once the tool has given the right result.
pub const ANSWER: &str = "take sunglasses";

pub struct Stage {
    pub server: DevServer,
    pub http: reqwest::Client,
    pub model: ScriptedModel,
}

/// Calls a tool as often as the prompt says.
pub fn respond(request: &ModelRequest) -> Reply {
    let turns =
        request.prompt().rsplit("turns=").next().and_then(|turns| turns.trim().parse().ok()).unwrap_or(1);
    let results = request.tool_results();
    match request.tools.last() {
        Some(tool) if results.len() < turns => Reply::call(&tool.name, json!({"city": "Paris"})),
        _ if turns == 0 || format!("{:?}", results.last()).contains("sunny in Paris") => Reply::text(ANSWER),
        _ => Reply::text("the tool's result is wrong"),
    }
}

impl Stage {
    pub async fn start() -> Result<Self> {
        let model = ScriptedModel::start()?;
        model.respond_with("bench", respond);
        let as_in_stock = DevServer::builder().setting("conductor.app.taskIndexingEnabled", "true");
        let server = as_in_stock.model(&model).start().await?;
        Ok(Self { server, http: reqwest::Client::builder().no_proxy().build()?, model })
    }

    pub async fn enter(&self, who: Contestant, tools: usize) -> Result<Running> {
        self.enter_with(who, Tools { count: tools, ..Tools::default() }).await
    }

    pub async fn enter_with(&self, who: Contestant, tools: Tools) -> Result<Running> {
        who.start(&self.server.url(), self.model.url(), tools).await
    }

    /// The seconds of a run at their least: started by name, and followed on the event stream.
    pub async fn run_by_name(&self, agent: &str) -> Result<f64> {
        let (url, began) = (self.server.url(), Instant::now());
        let start =
            self.http.post(format!("{url}/agent/start")).json(&json!({"name": agent, "prompt": "turns=1"}));
        let started: Value = start.send().await?.error_for_status()?.json().await?;
        let id = started["executionId"].as_str().context("the start gave no id")?;
        let (mut stream, mut events) =
            (self.http.get(format!("{url}/agent/stream/{id}")).send().await?, String::new());
        while let Some(chunk) = stream.chunk().await? {
            events.push_str(&String::from_utf8_lossy(&chunk));
            if events.split_once("event:done").is_some_and(|(_, last)| last.contains(ANSWER)) {
                return Ok(began.elapsed().as_secs_f64());
            }
        }
        bail!("{agent} got a wrong answer: {events}")
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        drop(std::fs::copy(self.server.directory().join("server.log"), "target/server.log"));
    }
}
