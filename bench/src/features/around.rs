//! The features that read, repeat or judge runs. Each gives its floor.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use conductor_ai_runtime::dev::Recording;
use conductor_ai_runtime::dev::evals::{Case, Eval, Evaluator};
use conductor_ai_runtime::{AgentClient, Config, Event, RunQuery};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::floor::Floor;
use super::model::{Script, prose};
use super::trial::{Trial, check, look_up};

const LANES: usize = 8;

pub async fn text(trial: &Trial) -> Result<Floor> {
    let agent = trial.agent("writer", &Script { words: trial.size, ..Script::default() }).build()?;
    trial.runtime.deploy(&agent).await?;
    let shown = trial.time(async {
        let events = trial.runtime.start(&agent, "go").await?.events();
        let pieces =
            events.map(|event| if let Event::Text { text, .. } = event { text } else { String::new() });
        Ok(pieces.collect::<String>().await)
    });
    ensure!(shown.await?.split_whitespace().count() == trial.size + 20, "a word is missing");
    Floor::syncs(2)
}

/// By a client that has not seen the run.
pub async fn events(trial: &Trial) -> Result<Floor> {
    let run = trial.runtime.run(&trial.clerk().build()?, "go").await?;
    let client = AgentClient::new(Config::new(&trial.engine_url))?;
    let count = trial.time(async { Ok(client.handle(run.execution_id()).events().count().await) }).await?;
    ensure!(count > 2 * trial.size, "an event is missing");
    Floor::NONE.reading(&trial.engine_url)
}

pub async fn listing(trial: &Trial) -> Result<Floor> {
    let agent = trial.agent("greeter", &Script::default()).build()?;
    let runs = stream::iter(0..trial.size).map(Ok);
    runs.try_for_each_concurrent(LANES, async |_| trial.runtime.run(&agent, "go").await.map(drop)).await?;
    let runs = trial.runtime.client().runs(RunQuery::agent(agent.name()));
    let listed = trial.time(async { Ok(runs.try_collect::<Vec<_>>().await?) }).await?;
    ensure!(listed.len() == trial.size, "{} runs are listed", listed.len());
    Floor::NONE.querying(
        &trial.engine_url,
        "SELECT json_array(id, agent, version, session, status, started, ended) FROM runs",
    )
}

/// At its last call, and to the fork's answer.
pub async fn fork(trial: &Trial) -> Result<Floor> {
    let agent = trial.clerk().build()?;
    let run = trial.runtime.run(&agent, "go").await?;
    let last = &run.tool_calls().last().context("no call was made")?.call.id;
    trial
        .time(async { Ok(trial.runtime.fork(&agent, run.execution_id(), last).await?.result().await?) })
        .await?;
    Floor::syncs(2)?.storing(1, trial.size, &prose(200, 0))?.reading(&trial.engine_url)
}

pub async fn evals(trial: &Trial) -> Result<Floor> {
    let agent = trial.agent("clerk", &Script::looking_up(1)).tool(look_up()).build()?;
    let cases = (0..trial.size).map(|index| Case::new(index.to_string(), prose(30, index)));
    let eval = Eval::new(cases).expect(Evaluator::contains("e")).expect(Evaluator::max_total_tokens(100_000));
    let report = trial.time(async { Ok(eval.concurrency(LANES).run(&trial.runtime, &agent).await?) }).await?;
    report.assert_pass_rate(1.0);
    Ok(Floor::NONE.storing(4 * trial.size.div_ceil(LANES), LANES, &prose(100, 0))?.in_lanes(LANES))
}

/// A replay has a model of its own, so its floor is the run that it repeats.
pub async fn replay(trial: &Trial) -> Result<Floor> {
    let (agent, began) = (trial.clerk().build()?, std::time::Instant::now());
    let run = trial.runtime.run(&agent, "go").await?;
    let floor = Floor::NONE.plus(began.elapsed());
    let recording = Recording::of(&trial.runtime.client().handle(run.execution_id())).await?;
    let replay = trial.time(async { Ok(recording.replay(&agent, Config::new(&trial.engine_url)).await?) });
    check(&replay.await?, trial.size).map(|()| floor)
}

/// The floor starts the same program for its version.
pub async fn inspector(trial: &Trial) -> Result<Floor> {
    let run = trial.runtime.run(&trial.reader().build()?, "go").await?;
    let program = std::env::current_exe()?.with_file_name("conductor-ai");
    let command = |arguments: &[&str]| {
        let output = Command::new(&program).args(arguments).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    };
    trial.time(async { command(&["show", run.execution_id(), "--url", &trial.engine_url]) }).await?;
    Floor::NONE.reading(&trial.engine_url)?.and(|| command(&["--version"]))
}
