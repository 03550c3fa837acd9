//! What each feature is tried with.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use conductor_ai::{Agent, AgentBuilder, Compaction, Model, ToolDef, ToolResult};
use conductor_ai_runtime::{AgentRuntime, Config, RunInput, RunResult};
use serde_json::{Value, json};

use super::Measured;
use super::floor::Floor;
use super::model::{NAME, Script, THE_END, prose};

pub struct Trial {
    pub runtime: AgentRuntime,
    pub engine_url: String,
    pub size: usize,
    model_url: String,
    /// Of its agents.
    prefix: String,
    measured: Cell<Option<Measured>>,
}

/// Gives about 1 KB.
pub fn look_up() -> ToolDef {
    ToolDef::from_fn("look_up", "Look an order up.", async |_: Value, _| Ok(prose(160, 7)))
        .with_input_schema(json!({"type": "object", "properties": {"order": {"type": "string"}}}))
}

impl Script {
    pub fn calling(tool: &str, arguments: Value, results: usize) -> Self {
        Self { calls: vec![(tool.to_owned(), arguments)], results, ..Self::default() }
    }

    pub fn looking_up(results: usize) -> Self {
        Self::calling("look_up", json!({"order": "A-4711"}), results)
    }
}

impl Trial {
    pub fn new(engine_url: String, model_url: String) -> Result<Self> {
        let runtime = AgentRuntime::new(Config::new(&engine_url))?;
        Ok(Self { runtime, engine_url, size: 0, model_url, prefix: String::new(), measured: Cell::default() })
    }

    pub fn begin(&mut self, size: usize) {
        (self.size, self.prefix) = (size, format!("a{:x}", fastrand::u32(..)));
    }

    /// Without a model.
    pub fn named(&self, name: &str) -> AgentBuilder {
        Agent::builder(format!("{}_{name}", self.prefix))
    }

    pub fn agent(&self, name: &str, script: &Script) -> AgentBuilder {
        let model = Model::hosted(format!("openai/{NAME}")).base_url(&self.model_url).api_key("dummy");
        self.named(name).model(model).instructions(json!(script).to_string()).max_turns(10_000)
    }

    /// One that looks up as many orders as the trial's size.
    pub fn clerk(&self) -> AgentBuilder {
        self.agent("clerk", &Script::looking_up(self.size)).tool(look_up())
    }

    /// One that reads as many pages of 2 KB, with a compaction.
    pub fn reader(&self) -> AgentBuilder {
        let (read, pages) = (AtomicUsize::new(0), self.size);
        let tool = ToolDef::from_fn("read", "Read the next page.", move |(): (), _| {
            let page = read.fetch_add(1, Ordering::Relaxed) + 1;
            async move { Ok(prose(320, page) + if page == pages { THE_END } else { "" }) }
        });
        let agent = self.agent("reader", &Script::calling("read", json!({}), usize::MAX));
        agent.tool(tool).compaction(Compaction::above_tokens(10_000))
    }

    pub async fn time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (began, clock) = (SystemTime::now(), Instant::now());
        let outcome = work.await?;
        let milliseconds = clock.elapsed().as_secs_f64() * 1000.0;
        let peak = procfs::process::Process::myself()?.status()?.vmhwm.context("the kernel gives no peak")?;
        let peak_mib = peak as f64 / 1024.0;
        self.measured.set(Some(Measured {
            began,
            milliseconds,
            peak_mib,
            floor_milliseconds: 0.0,
            lanes: 1,
        }));
        Ok(outcome)
    }

    /// Times a run of an agent that is deployed already, in which so many `calls` must succeed.
    pub async fn run(
        &self,
        agent: AgentBuilder,
        input: impl Into<RunInput>,
        calls: usize,
    ) -> Result<RunResult> {
        let agent = agent.build()?;
        self.runtime.deploy(&agent).await?;
        let result = self.time(async { Ok(self.runtime.run(&agent, input).await?) }).await?;
        check(&result, calls).map(|()| result)
    }

    pub fn measured(&self, floor: Floor) -> Result<Measured> {
        let measured = self.measured.take().context("nothing was timed")?;
        Ok(Measured { floor_milliseconds: floor.time.as_secs_f64() * 1000.0, lanes: floor.lanes, ..measured })
    }
}

pub fn check(result: &RunResult, calls: usize) -> Result<()> {
    let failed = result.tool_calls().iter().find(|call| !matches!(call.result, ToolResult::Value(_)));
    ensure!(failed.is_none(), "a call has failed: {failed:?}");
    ensure!(result.tool_calls().len() == calls, "{} calls were made, not {calls}", result.tool_calls().len());
    Ok(())
}
