//! Runs a real function through crashes and lost writes, with its steps ending in any order. A seed repeats a whole run.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use conductor_ai::__runtime::agent_spec;
use conductor_ai::{Agent, Flow, FlowError, ToolResult};
use fastrand::Rng;
use serde_json::json;

use super::{Archive, Code, Flows};
use crate::Outcome;
use crate::files::File;
use crate::host::Indexes;
use crate::journal::{Answer, Changes, Entry, Fact, Failure, Id, Opening, Output, Task};
use crate::machine::{Env, Mail, Program, Report, Run};

const ITEMS: usize = 6;
const MESSAGES: usize = 3;

/// Its result is its name and its branch, so it sees if it gets another's.
async fn step(flow: &Flow, name: &str, branch: &[usize]) -> Result<(), FlowError> {
    let result: String = flow.step(name, async |_| Ok(String::new())).await?;
    assert_eq!(result, format!("{name}{branch:?}"));
    Ok(())
}

async fn item(flow: Flow, index: usize) -> Result<(), FlowError> {
    let (branch, number) = ([index], flow.random());
    // It polls its branches in a random order.
    let winner = tokio::select! {
        done = step(&flow, "left", &branch) => done.map(|()| "left")?,
        done = step(&flow, "right", &branch) => done.map(|()| "right")?,
    };
    let pause = tokio::select! {
        done = flow.sleep(Duration::from_secs(1)) => done.map(|()| "short")?,
        done = flow.sleep(Duration::from_secs(3600)) => done.map(|()| "long")?,
    };
    assert_eq!(pause, "short");
    // What it has seen decides its next step, so a replay that saw anything else would stray.
    step(&flow, &format!("{winner} {number} {:?}", flow.now()), &branch).await
}

async fn function(flow: Flow, (): ()) -> Result<Vec<usize>, FlowError> {
    let listening = async {
        let mut heard = Vec::new();
        while heard.len() < MESSAGES {
            heard.extend(flow.timeout(Duration::from_secs(20), flow.message::<usize>()).await.ok());
        }
        Ok(heard)
    };
    Ok(tokio::try_join!(flow.map(0..ITEMS, 3, item), listening)?.1)
}

struct World<'a> {
    rng: Rng,
    code: Arc<Code>,
    env: Env<'a>,
    journal: Vec<Entry>,
    run: Run,
    flows: Flows,
    sent: usize,
    /// The orders whose results are stored.
    finished: BTreeSet<usize>,
}

impl World<'_> {
    fn store(&mut self, entries: &[Entry]) {
        self.journal.extend(entries.iter().map(|entry| serde_json::from_value(json!(entry)).unwrap()));
        self.run = Run::of(&self.journal);
        let results = self.run.root().unwrap().flow.results.iter();
        self.finished.extend(results.filter(|(_, result)| result.is_ok()).map(|(order, _)| *order));
    }

    /// As another process does, which has none of the code.
    fn send(&mut self) {
        let mail = match self.rng.u8(..8) {
            _ if self.run.halt.is_some() => Mail::Retry,
            0 => Mail::Cancel(String::new()),
            1 => Mail::Pause,
            2 if self.sent < MESSAGES => Mail::Message(self.sent.into()),
            _ => Mail::Resume,
        };
        let (mut run, is_message) = (Run::of(&self.journal), matches!(mail, Mail::Message(_)));
        let mut entries = run.advance(self.env);
        let taken = run.receive(mail, self.env).map(|more| entries.extend(more));
        self.sent += usize::from(is_message && taken.is_ok());
        entries.extend(run.advance(self.env));
        self.store(&entries);
    }

    fn reports(&mut self) -> Vec<(Id, Report)> {
        let mut reports = Vec::new();
        for (step, _) in self.run.work() {
            let (Task::Step(number), true) = (&self.run.steps[&step].task, self.rng.bool()) else { continue };
            assert!(!self.finished.contains(number), "order {number} is done again");
            let flow = self.run.root().unwrap();
            let result =
                format!("{}{:?}", flow.step_name(*number).unwrap(), flow.flow.orders[*number].branch);
            let output = Output::Returned(ToolResult::Value(result.into()), Changes::default());
            let failure = || Box::new(Failure { message: "planned".to_owned(), ..Failure::default() });
            reports.push((step, Some(output).filter(|_| self.rng.u8(..12) > 0).ok_or_else(failure)));
        }
        self.rng.shuffle(&mut reports);
        reports
    }

    /// As a driver does.
    async fn settle(&mut self) {
        let (reports, files) = (self.reports(), Vec::<File>::new());
        loop {
            let report = |(step, report): &(Id, Report)| self.run.report(*step, report.clone(), self.env);
            let mut entries: Vec<Entry> = reports.iter().flat_map(report).collect();
            entries.extend(self.run.advance(self.env));
            let archive = Archive { scope: "", source: &files };
            entries.extend(self.flows.advance(&mut self.run, self.env, archive).await.unwrap());
            if self.rng.u8(..4) > 0 {
                self.store(&entries);
                return self.flows.note_stored(&self.run);
            }
            self.flows.note_lost();
            self.send();
        }
    }

    async fn play(&mut self) -> String {
        for _ in 0..5000 {
            match self.rng.u8(..10) {
                0 => self.flows = Flows::new(Arc::clone(&self.code), false),
                1 => self.env.now += self.rng.u64(..30_000),
                2..=5 => self.send(),
                _ => self.settle().await,
            }
            for entry in &self.journal {
                let Fact::Halted(end) = &entry.fact else { continue };
                assert!(
                    end.outcome == Outcome::Cancelled || end.reason.ends_with("planned"),
                    "{}",
                    end.reason
                );
            }
            if let Some(Ok(answer)) = self.run.ending() {
                return answer.to_owned();
            }
        }
        panic!("the run has not ended");
    }
}

#[tokio::test]
async fn no_order_of_results_mail_lost_writes_and_crashes_makes_a_function_stray() {
    let runs: u64 = std::env::var("SIMULATION_RUNS").map_or(800, |runs| runs.trim().parse().unwrap());
    let agent = Agent::builder("flow").flow(function).build().unwrap();
    let (program, code) = (Program::of(agent_spec(&agent)), Arc::new(Code::new(agent, Indexes::default())));
    for seed in 0..runs / 8 {
        let env = Env { program: &program, now: 0, seed: "" };
        let (run, journal) = Run::begin_with(Opening::default(), None, env);
        let (rng, code, flows) =
            (Rng::with_seed(seed), Arc::clone(&code), Flows::new(Arc::clone(&code), false));
        let mut world = World { rng, code, env, journal, run, flows, sent: 0, finished: BTreeSet::new() };
        let played = futures_util::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(world.play())).await;
        assert_eq!(played.ok().as_deref(), Some("[0,1,2]"), "with the seed {seed}");
    }
}

#[tokio::test]
async fn an_answer_that_is_stored_just_before_its_timeout_would_have_been_wins() {
    let asking =
        async |flow: Flow, (): ()| flow.timeout(Duration::from_secs(1), flow.ask::<bool>("Well?")).await;
    let agent = Agent::builder("flow").flow(asking).build().unwrap();
    let (program, files) = (Program::of(agent_spec(&agent)), Vec::<File>::new());
    let (env, archive) = (Env { program: &program, now: 0, seed: "" }, Archive { scope: "", source: &files });
    let ((mut run, mut journal), mut flows) = (
        Run::begin_with(Opening::default(), None, env),
        Flows::new(Arc::new(Code::new(agent, Indexes::default())), false),
    );
    journal.extend(flows.advance(&mut run, env, archive).await.unwrap());
    flows.note_stored(&run);

    let env = Env { now: 1000, ..env };
    run.advance(env);
    flows.advance(&mut run, env, archive).await.unwrap();
    assert!(run.ending().unwrap().is_err());
    flows.note_lost();
    let mut run = Run::of(&journal);
    let wait = run.waits().next().unwrap().0;
    assert!(run.receive(Mail::Answer(wait, Answer::Approved(String::new())), env).is_ok());
    run.advance(env);
    flows.advance(&mut run, env, archive).await.unwrap();
    assert_eq!(run.ending().unwrap().ok(), Some("true"));
}
