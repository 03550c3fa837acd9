//! Runs the machine through crashes, with outcomes, mail, cancels and retries in any order. A seed repeats a whole run.
//!
//! `SIMULATION_RUNS` says how many there are.

mod agents;
mod host;

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::{Message, ToolResult};
use fastrand::Rng;
use serde_json::{Value, json};

use self::agents::{GUARDED, PAY, SEQUENTIAL};
use self::host::{CHECKED, Host, RAW};
use super::{AgentRun, Env, Mail, Program, Report, Run, Work};
use crate::journal::{Answer, Awaited, Entry, Fact, Id, Millis, Opening, ROOT, Task};
use crate::{Outcome, OutcomeKind};

/// Mail stops after so many moves, and a run must then end within as many again.
const NOISY_MOVES: usize = 300;
const MAX_MOVES: usize = 3000;

struct World<'a> {
    program: &'a Program,
    seed: String,
    host: Host,
    now: Millis,
    run: Run,
    /// All that outlasts a crash.
    journal: Vec<String>,
    /// Of attempts that have ended, and have yet to be taken in. Some are from before a crash or a cancel.
    reports: Vec<(Id, Report)>,
    /// The step of each call that has been run, by the call's id.
    steps_of_calls: BTreeMap<String, Id>,
    finished: BTreeSet<Id>,
    approved: BTreeSet<String>,
    signals: Vec<String>,
    messages: usize,
}

impl<'a> World<'a> {
    fn new(program: &'a Program, seed: u64) -> Self {
        let (journal, reports, steps_of_calls, finished, approved, signals) = Default::default();
        let (host, seed) = (Host { rng: Rng::with_seed(seed), calls: 0 }, seed.to_string());
        let opening = Opening { name: program.name.clone(), prompt: "Go.".to_owned(), ..Opening::default() };
        let (run, entries) = Run::begin_with(opening, None, Env { program, now: 0, seed: &seed });
        let mut world = Self {
            program,
            seed,
            host,
            now: 0,
            run,
            journal,
            reports,
            steps_of_calls,
            finished,
            approved,
            signals,
            messages: 0,
        };
        world.store(&entries);
        world
    }

    fn env(&self) -> Env<'_> {
        Env { program: self.program, now: self.now, seed: &self.seed }
    }

    fn store(&mut self, entries: &[Entry]) {
        for entry in entries {
            if let Fact::Finished { step, .. } = entry.fact {
                assert!(self.finished.insert(step), "step {step} has finished twice");
            }
            self.journal.push(json!(entry).to_string());
        }
    }

    fn stored(&self) -> Vec<Entry> {
        self.journal.iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn crash(&mut self) {
        self.run = Run::of(&self.stored());
        self.reports.retain(|_| self.host.rng.bool());
    }

    /// Says whether what `decide` has recorded was stored, as it is unless the process dies first.
    fn commit(&mut self, decide: impl FnOnce(&mut Run, Env<'_>) -> Option<Vec<Entry>>) -> bool {
        let entries = decide(&mut self.run, Env { program: self.program, now: self.now, seed: &self.seed });
        if self.host.one_in(25) {
            self.crash();
            return false;
        }
        self.store(entries.as_deref().unwrap_or_default());
        if self.host.one_in(25) {
            self.crash();
        }
        entries.is_some()
    }

    /// One decision at a time, so that a crash may come between any two.
    fn decide(&mut self) {
        self.commit(|run, env| Some(run.record(run.next(env)?, env.now)));
    }

    fn attempt(&mut self) {
        let due: Vec<Id> =
            self.run.work().filter(|(_, due)| *due <= self.now).map(|(step, _)| step).collect();
        let Some(step) = self.host.rng.choice(due) else { return };
        assert!(!self.finished.contains(&step), "step {step} is done again");
        let work = self.run.command(step, self.env()).expect("a step has no command").work;
        match &work {
            // A driver stores a stride before it takes in anything else.
            Work::Flow => {
                let flow = &self.run.agents[&self.run.steps[&step].agent];
                let stride = self.host.stride(&flow.flow, flow.program(self.program).unwrap(), self.now);
                self.commit(|run, env| Some(run.report(step, stride, env)));
                return;
            }
            Work::Call(subject, _) => self.check_call(step, &subject.call),
            Work::Model(work) => {
                assert!(!json!(work.messages).to_string().contains(RAW), "a model reads an unchecked result")
            }
            _ => {}
        }
        let report = self.host.report(work);
        self.reports.push((step, report));
    }

    fn check_call(&mut self, step: Id, call: &conductor_ai::ToolCall) {
        assert_eq!(
            *self.steps_of_calls.entry(call.id.clone()).or_insert(step),
            step,
            "{call:?} runs under a new key"
        );
        let agent = &self.run.agents[&self.run.steps[&step].agent];
        let is_hooked =
            self.program.below(&agent.path).unwrap().has_hook(conductor_ai::__runtime::Position::BeforeTool);
        if is_hooked || [PAY, GUARDED].contains(&&*call.name) {
            assert_eq!(call.arguments[CHECKED], true, "{call:?} runs unchecked");
        }
        assert!(call.name != PAY || self.approved.contains(&call.id), "{call:?} runs unapproved");
        let writing = agent.turn().unwrap().calls.iter().filter(|other| other.call.name == SEQUENTIAL);
        let beside = self
            .run
            .open
            .iter()
            .map(|id| &self.run.agents[id])
            .filter(|other| other.is_call && other.parent == agent.parent);
        let of_flow =
            beside.filter(|other| other.call(0).is_some_and(|own| own.call.name == SEQUENTIAL)).count();
        assert!(
            writing.filter(|other| other.has_begun() && other.result().is_none()).count().max(of_flow) <= 1,
            "sequential calls overlap"
        );
    }

    fn take_report(&mut self) {
        if !self.reports.is_empty() {
            let (step, report) = self.reports.swap_remove(self.host.rng.usize(..self.reports.len()));
            self.commit(|run, env| Some(run.report(step, report, env)));
        }
    }

    fn send(&mut self, mail: Mail) -> bool {
        self.commit(|run, env| run.receive(mail, env).ok())
    }

    fn answer(&mut self) {
        let waits: Vec<_> = self.run.waits().map(|(id, step)| (id, step.agent, step.task.clone())).collect();
        let Some((id, agent, Task::Wait(awaited))) = self.host.rng.choice(waits) else { return };
        let answer = self.host.answer(&awaited);
        let is_approved = |call: &usize| match &answer {
            Answer::Approved(_) => true,
            Answer::Decided { denials, .. } => !denials.contains_key(call),
            _ => false,
        };
        let shown = if let Awaited::Approval(calls) = &awaited { &calls[..] } else { &[] };
        let approved = shown.iter().map(|shown| shown.call).filter(is_approved);
        let approved: Vec<String> =
            approved.map(|call| self.run.agents[&agent].call(call).unwrap().call.id.clone()).collect();
        if self.send(Mail::Answer(id, answer.clone())) {
            self.approved.extend(approved);
            assert!(!self.send(Mail::Answer(id, answer)), "a wait takes two answers");
        }
    }

    fn disturb(&mut self) {
        let signal = format!("<signal {}>", self.journal.len());
        match self.host.rng.u8(..12) {
            0..=3 if self.send(Mail::Signal(signal.clone())) => self.signals.push(signal),
            4..=6 if self.send(Mail::Message(json!({"number": self.messages}))) => self.messages += 1,
            7 | 8 => _ = self.send(Mail::Pause),
            9 | 10 => _ = self.send(Mail::Cancel(String::new())),
            11 if self.host.one_in(3) => _ = self.send(Mail::Stop),
            _ => {}
        }
    }

    fn play(&mut self) {
        for moves in 0..MAX_MOVES {
            if self.run.halt.is_some() && !self.host.one_in(10) {
                self.check_readable();
                if self.send(Mail::Retry) {
                    assert!(!self.send(Mail::Retry), "two retries both count");
                }
            } else if self.run.ending().is_some() {
                return;
            }
            match self.host.rng.u8(..40) {
                0 if moves < NOISY_MOVES => self.disturb(),
                1..=2 => self.now += self.host.rng.u64(..30_000),
                3..=5 => _ = self.send(Mail::Resume),
                6..=9 => self.answer(),
                10..=17 => self.attempt(),
                18..=27 => self.take_report(),
                _ => self.decide(),
            }
        }
        panic!("the run has not ended");
    }

    /// Each call has a result in what a caller is given, and none that a check has yet to see.
    fn check_readable(&self) {
        for (id, agent) in &self.run.agents {
            let said = agent
                .said
                .iter()
                .cloned()
                .chain(self.run.closed_turn(*id, self.env()))
                .filter(|said| !said.private);
            let open = said.map(|said| match said.message {
                Message::Assistant(reply) => isize::try_from(reply.tool_calls.len()).unwrap(),
                Message::Tool { result, .. } => {
                    assert_ne!(result, ToolResult::Value(RAW.into()));
                    -1
                }
                _ => 0,
            });
            assert_eq!(open.sum::<isize>(), 0, "a call lacks its result");
        }
    }

    fn check_mail(&self) {
        let own: Vec<Vec<&Message>> = self
            .run
            .agents
            .values()
            .map(|agent| agent.said.iter().map(|said| &said.message).collect())
            .collect();
        let transcripts: Vec<&String> =
            self.run.agents.values().flat_map(|agent| &agent.team.transcript).collect();
        for signal in &self.signals {
            let counts =
                own.iter().map(|said| said.iter().filter(|message| message.text() == Some(signal)).count());
            let counts: Vec<usize> =
                counts.chain([transcripts.iter().filter(|line| line.ends_with(signal)).count()]).collect();
            assert!(counts.iter().all(|count| *count <= 1), "{signal} is shown twice");
            // A stop that comes later takes away the turn in which it would have been read.
            let is_due = matches!(self.run.ending(), Some(Ok(_))) && !self.run.is_stopping;
            // So does a flow that goes on without its agent.
            let is_abandoned =
                |agent: &AgentRun| agent.signals.contains(signal) && !matches!(agent.ending(), Some(Ok(_)));
            let is_due = is_due && !self.run.agents.values().any(is_abandoned);
            assert!(!is_due || counts.contains(&1), "{signal} was accepted and never shown");
        }
        let taken = self
            .stored()
            .into_iter()
            .map(|entry| if let Fact::MessagesTaken { count, .. } = entry.fact { count } else { 0 });
        let of_flows = self.run.agents.values().flat_map(|agent| {
            let given = agent.flow.seen.iter().map(|(order, _)| order).chain(&agent.flow.unseen);
            given.filter(|order| {
                agent.flow.results[*order].as_ref().is_ok_and(|result| result.get("number").is_some())
            })
        });
        assert_eq!(
            taken.sum::<usize>() + of_flows.count() + self.run.inbox.len(),
            self.messages,
            "a message is lost or taken twice"
        );
    }

    /// What a process that has followed it all along holds is what a new one would.
    fn check_fold(&self) {
        let describe = |run: &Run| -> Value {
            let agents = run
                .agents
                .values()
                .map(|agent| json!([agent.said, agent.conversation(), agent.latest_state()]));
            json!([
                agents.collect::<Value>(),
                run.completed_calls(ROOT, self.env()),
                run.steps.keys().collect::<Vec<_>>()
            ])
        };
        assert_eq!(describe(&self.run), describe(&Run::of(&self.stored())));
    }
}

#[test]
fn no_order_of_outcomes_mail_and_crashes_breaks_a_promise() {
    let runs: u64 = std::env::var("SIMULATION_RUNS").map_or(800, |runs| runs.trim().parse().unwrap());
    let (programs, mut endings) = (agents::programs(), BTreeMap::<String, u64>::new());
    for (seed, program) in (0..runs).zip(programs.iter().cycle()) {
        let played = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let mut world = World::new(program, seed);
            world.play();
            world.check_readable();
            world.check_mail();
            world.check_fold();
            world.run.ending().unwrap().err().map(|end| Outcome::kind(&end.outcome))
        }));
        let kind: Option<OutcomeKind> = played.unwrap_or_else(|_| panic!("with the seed {seed}"));
        *endings
            .entry(kind.map_or_else(|| "Answered".to_owned(), |kind| format!("{kind:?}")))
            .or_default() += 1;
    }
    println!("{endings:?}");
    // All but an invalid answer, which no program here can give.
    assert_eq!(endings.len(), 10, "some ends are never tried: {endings:?}");
}
