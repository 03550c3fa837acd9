//! Runs the functions of a run's flows. They are only a cache: any can be dropped, and run again over the journal.

mod desk;
mod function;
mod link;
#[cfg(test)]
mod simulation;
mod stride;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as Place;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use conductor_ai::FlowError;

pub(crate) use self::function::Archive;
use self::function::Function;
use self::stride::{Stall, complete, ending_of};
use super::{Body, Code};
use crate::journal::{End, Entry, Id, Output, Stride, Task};
use crate::machine::{Env, Mail, Run, Settlement};
use crate::{Outcome, Result};

/// After so many in a row the run is stored, even if its functions could go on.
const MAX_STRIDES: usize = 1000;

/// A stride that is not stored yet, with the results of the orders that it has seen or dropped.
type Unstored = (Stride, Vec<Option<Settlement>>);

pub(crate) struct Flows {
    code: Arc<Code>,
    /// Whether a run that only sleeps goes on at once.
    skips_sleeps: bool,
    functions: BTreeMap<Id, Function>,
    /// By their flows and their numbers.
    unstored: BTreeMap<(Id, usize), Unstored>,
    /// How many entries the run had when it was last stored.
    stored: usize,
}

impl Flows {
    pub fn new(code: Arc<Code>, skips_sleeps: bool) -> Self {
        Self { code, skips_sleeps, functions: BTreeMap::new(), unstored: BTreeMap::new(), stored: 0 }
    }

    /// Takes the functions as far as they can go, and gives the entries that it has applied.
    pub async fn advance(&mut self, run: &mut Run, env: Env<'_>, archive: Archive<'_>) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for strides in 0.. {
            if self.skips_sleeps {
                entries.extend(run.skip_idle_time(env));
                entries.extend(run.advance(env));
            }
            let due = run.work().find(|(step, _)| matches!(run.steps[step].task, Task::Flow));
            let Some((step, _)) = due.filter(|_| strides < MAX_STRIDES) else { break };
            let flow = run.steps[&step].agent;
            entries.extend(match self.stride(run, flow, env, archive).await? {
                Ok(stride) => run.report(step, Ok(Output::Flowed(Box::new(stride))), env),
                Err(stall) => self.stall(run, flow, stall, env),
            });
            entries.extend(run.advance(env));
        }
        // One that is ahead of its journal has had results which have come to nothing, unless a pause has come between.
        self.functions.retain(|id, function| {
            let strides = run.agents.get(id).filter(|_| run.is_open(*id)).map(|agent| agent.flow.strides);
            strides.is_some_and(|strides| {
                strides == function.strides || (run.is_paused && self.unstored.contains_key(&(*id, strides)))
            })
        });
        let with_bodies =
            run.work().map(|(step, _)| &run.steps[&step]).filter(|step| matches!(step.task, Task::Step(_)));
        let mut flows: Vec<Id> =
            with_bodies.map(|step| step.agent).chain(self.functions.keys().copied()).collect();
        flows.dedup();
        for flow in flows {
            let problem = match self.function(run, flow, archive).await? {
                Ok(function) => function.problem().or_else(|| Some(ended_early(function.returned.as_ref()?))),
                Err(problem) => Some(problem),
            };
            if let Some(problem) = problem {
                entries.extend(self.stall(run, flow, Stall::Broken(problem), env));
            }
        }
        Ok(entries)
    }

    /// For when all that [`advance`](Self::advance) has given is stored.
    pub fn note_stored(&mut self, run: &Run) {
        self.stored = run.length;
        self.unstored.retain(|(id, number), _| {
            run.is_paused && run.is_open(*id) && run.agents[id].flow.strides <= *number
        });
    }

    /// For when it is not. A flow that it has opened may get another id.
    pub fn note_lost(&mut self) {
        self.functions.retain(|id, _| *id < self.stored);
        self.unstored.retain(|(id, _), _| *id < self.stored);
    }

    /// Lets the bodies of steps go on. It ends if a function has a problem, which `advance` then reports.
    pub async fn run_bodies(&mut self) {
        poll_fn(|context| {
            let has_problem = self.functions.values_mut().any(|function| function.run_bodies(context));
            if has_problem { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    pub fn body(&self, flow: Id, order: usize) -> Option<Body> {
        self.functions.get(&flow)?.body(order)
    }

    async fn function(
        &mut self,
        run: &Run,
        id: Id,
        archive: Archive<'_>,
    ) -> Result<Result<&mut Function, String>> {
        let agent = &run.agents[&id];
        Ok(
            match (self.functions.entry(id), self.code.below(&agent.path).and_then(|spec| spec.flow.as_ref()))
            {
                (Place::Occupied(known), _) => Ok(known.into_mut()),
                (Place::Vacant(place), Some(spec)) => {
                    Ok(place.insert(Function::replay(spec, agent.prompt(), &agent.flow, archive).await?))
                }
                (_, None) => {
                    Err("the code that serves it has no such flow; serve the code that has it".to_owned())
                }
            },
        )
    }

    async fn stride(
        &mut self,
        run: &Run,
        id: Id,
        env: Env<'_>,
        archive: Archive<'_>,
    ) -> Result<Result<Stride, Stall>> {
        let (agent, time) = (&run.agents[&id], run.clock(env.now));
        let (flow, key) = (&agent.flow, (id, agent.flow.strides));
        let results_in = |stride: &Stride| {
            stride
                .seen
                .iter()
                .chain(&stride.dropped)
                .map(|order| flow.results.get(order).cloned())
                .collect::<Vec<_>>()
        };
        // Someone else has added to the journal first. If that has changed nothing for the function, its steps run on.
        if let Some((stride, _)) =
            self.unstored.get(&key).filter(|(stride, results)| results_in(stride) == *results)
        {
            return Ok(Ok(stride.clone()));
        }
        self.unstored.retain(|(own, number), _| *own != id || *number < flow.strides);
        self.functions.retain(|own, function| *own != id || function.strides == flow.strides);
        let code = Arc::clone(&self.code);
        let function = match self.function(run, id, archive).await? {
            Ok(function) => function,
            Err(problem) => return Ok(Err(Stall::Broken(problem))),
        };
        let orders = flow.unseen.iter().copied().chain(flow.woken(time)).collect();
        let made = function.stride(flow, orders, time, archive).await;
        let (problem, returned) = (function.problem(), function.returned.clone());
        if made.is_err() || returned.is_some() {
            self.functions.remove(&id);
        }
        let mut stride = made?;
        let completed = match (problem, code.below(&agent.path)) {
            (None, Some(spec)) => {
                complete(&mut stride, agent, spec, env).and_then(|()| ending_of(run, id, returned))
            }
            (problem, _) => Err(Stall::Broken(problem.unwrap_or_default())),
        };
        Ok(completed.map(|ending| {
            stride.ending = ending;
            self.unstored.insert(key, (stride.clone(), results_in(&stride)));
            stride
        }))
    }

    fn stall(&mut self, run: &mut Run, flow: Id, stall: Stall, env: Env<'_>) -> Vec<Entry> {
        self.functions.remove(&flow);
        match stall {
            Stall::Failed(end, unfit) => run.fail_flow(flow, end, unfit, env),
            Stall::Broken(problem) => {
                let reason = format!("the flow `{}` cannot go on: {problem}", run.agents[&flow].name());
                run.receive(Mail::Halt(End::new(Outcome::Failed, reason)), env).unwrap_or_default()
            }
        }
    }
}

fn ended_early(returned: &Result<String, FlowError>) -> String {
    let how = returned.as_ref().err().map(|error| format!(", with the error: {error}")).unwrap_or_default();
    format!("its code no longer matches its journal: it ends while a step is open{how}")
}
