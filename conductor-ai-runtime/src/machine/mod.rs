//! The agent's loop. It has no I/O, clock or randomness of its own, and runs no code of the user's.
//!
//! A [`Run`] is a fold over its journal, and [`Run::apply`] alone changes it. All else only proposes facts:
//! [`advance`](Run::advance) by itself, [`report`](Run::report) for a step that a host has done, and
//! [`receive`](Run::receive) for mail. What is to be done is never a message that could be lost: it is the
//! [steps](Run::steps) that have begun and not finished. So a crash, a takeover and a retry are all the same case.
//!
//! Members and agents that are tools are parts of their run, in its one journal.

mod budget;
mod command;
mod conversation;
mod flow;
mod fold;
mod fork;
mod lifecycle;
mod mail;
mod orders;
mod pattern;
mod program;
mod reports;
mod screen;
#[cfg(test)]
mod simulation;
mod state;
mod team;
mod text;
mod turn;
mod waits;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

pub(crate) use self::command::{Command, ModelChoice, ModelWork, Subject, Work};
pub(crate) use self::conversation::end_with;
pub(crate) use self::flow::fitted;
pub(crate) use self::fork::Moment;
pub(crate) use self::mail::{Mail, Refused};
pub(crate) use self::orders::{FlowRun, Settlement};
pub(crate) use self::program::{Link, Program, conditions, millis};
pub(crate) use self::reports::Report;
pub(crate) use self::screen::{Screen, Sieve};
pub(crate) use self::state::{AgentRun, Call, Phase, Run, Step};
pub(crate) use self::text::of_value as text_of;
use crate::journal::{Entry, Fact, Id, Millis};

/// What a decision may know beside the run.
#[derive(Clone, Copy)]
pub(crate) struct Env<'a> {
    pub program: &'a Program,
    pub now: Millis,
    /// Differs from run to run.
    pub seed: &'a str,
}

impl Env<'static> {
    /// For reading a run whose program is unknown.
    pub fn unknown() -> Self {
        static PROGRAM: LazyLock<Program> = LazyLock::new(Program::unknown);
        Self { program: &PROGRAM, now: 0, seed: "" }
    }
}

/// Facts that hold together, each with the agent that it is about.
type Facts = Vec<(Id, Fact)>;

/// One agent of a run, as a decision about it sees it.
#[derive(Clone, Copy)]
struct View<'a> {
    run: &'a Run,
    id: Id,
    agent: &'a AgentRun,
    /// Its own.
    program: &'a Program,
    env: Env<'a>,
}

impl Run {
    /// Decides all that can be decided now, and gives the entries that say so, which it has applied.
    pub fn advance(&mut self, env: Env<'_>) -> Vec<Entry> {
        let (mut entries, mut latest) = (Vec::new(), None);
        while let Some(facts) = latest.and_then(|agent| self.next_near(agent, env)).or_else(|| self.next(env))
        {
            latest = facts.first().map(|(agent, _)| *agent);
            entries.extend(self.record(facts, env.now));
        }
        entries
    }

    fn record(&mut self, facts: Facts, time: Millis) -> Vec<Entry> {
        let entries: Vec<Entry> =
            facts.into_iter().map(|(agent, fact)| Entry { time, agent, fact }).collect();
        for entry in &entries {
            self.apply(entry);
        }
        entries
    }

    fn view<'a>(&'a self, id: Id, env: Env<'a>) -> Option<View<'a>> {
        let agent = self.agents.get(&id)?;
        Some(View { run: self, id, agent, program: agent.program(env.program)?, env })
    }
}

impl View<'_> {
    fn says(self, facts: impl IntoIterator<Item = Fact>) -> Facts {
        facts.into_iter().map(|fact| (self.id, fact)).collect()
    }

    /// Itself, and then those above it. One that stands for a flow's call is left out, since the flow follows it.
    fn upwards(self) -> impl Iterator<Item = Self> {
        self.lineage().filter(|view| !view.agent.is_call)
    }

    fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |view| view.run.view(view.agent.parent?, view.env))
    }

    /// A number below `count` that nothing before has settled.
    fn chance(self, count: usize) -> usize {
        let mut hasher = DefaultHasher::new();
        (self.env.seed, self.run.length).hash(&mut hasher);
        usize::try_from(hasher.finish() % count.max(1) as u64).unwrap_or(0)
    }
}
