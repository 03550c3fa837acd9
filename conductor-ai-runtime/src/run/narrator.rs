//! The events that facts give by themselves. Live text, progress and waits are added by whoever reads them.

use std::collections::BTreeSet;
use std::time::Duration;

use conductor_ai::ToolResult;

use super::{Event, flow_events};
use crate::journal::{Awaited, Entry, Fact, Failure, Id, Imported, Retry, Task};
use crate::machine::{Env, Run};
use crate::protocol::limits::NO_ROOM;

/// Each entry gives every reader the same events, so a position can count them.
#[derive(Default)]
pub(super) struct Narrator {
    /// The agent and the index of the calls in open turns that have been told of, and of those whose results have.
    calls: BTreeSet<(Id, usize)>,
    results: BTreeSet<(Id, usize)>,
}

pub(super) fn name_of(run: &Run, agent: Id) -> String {
    run.agents.get(&agent).map(|agent| agent.name().to_owned()).unwrap_or_default()
}

impl Narrator {
    /// Applies the `entry` to the `run`.
    pub fn tell(&mut self, run: &mut Run, env: Env<'_>, entry: &Entry) -> Vec<Event> {
        let (mut events, concerned) = (self.events_before(run, env, entry), calls_in(run, entry));
        run.apply(entry);
        events.extend(self.events_of_calls(run, env, entry.agent, concerned));
        events
    }

    /// Those that need the run as it was before the `entry`.
    fn events_before(&mut self, run: &Run, env: Env<'_>, entry: &Entry) -> Vec<Event> {
        let agent = name_of(run, entry.agent);
        match &entry.fact {
            Fact::Began(Task::Model(_)) => vec![Event::ModelCall { agent }],
            Fact::AttemptFailed { failure, .. } => match &**failure {
                Failure {
                    model_error: Some(error),
                    spent: Some((model, _)),
                    retry: Some(Retry { pause, model: Some(next), .. }),
                    ..
                } => {
                    let (model, error, next_model) = (model.clone(), error.clone(), next.clone());
                    vec![Event::Retrying {
                        agent,
                        model,
                        error,
                        next_model,
                        pause: Duration::from_millis(*pause),
                    }]
                }
                _ => Vec::new(),
            },
            Fact::Compacted(done) => {
                let (tokens_before, tokens_after) = (done.tokens_before, done.tokens_after);
                vec![Event::Compacted { agent, tokens_before, tokens_after, summary: done.summary.clone() }]
            }
            // The calls that have not run have their results told last.
            fact if fact.ends_turn() => {
                let results = run.final_results(entry.agent, env).into_iter();
                let untold = results.filter(|(index, _)| !self.results.contains(&(entry.agent, *index)));
                let events =
                    untold.map(|(_, call)| Event::ToolResult { agent: agent.clone(), call }).collect();
                for told in [&mut self.calls, &mut self.results] {
                    told.retain(|(owner, _)| *owner != entry.agent);
                }
                events
            }
            Fact::Imported(imported) => {
                self.forget_dropped(run, entry.agent, imported);
                Vec::new()
            }
            _ => flow_events::of(run, entry, agent).unwrap_or_default(),
        }
    }

    /// A result that its turn had no room for is told again, since the model gets that error.
    fn forget_dropped(&mut self, run: &Run, agent: Id, imported: &Imported) {
        let (Imported::Turn { results, .. }, no_room) = (imported, ToolResult::Error(NO_ROOM.to_owned()))
        else {
            return;
        };
        for index in results.iter().filter_map(|(index, result)| (*result == no_room).then_some(*index)) {
            if run.agents.get(&agent).and_then(|agent| agent.call(index)?.result()) != Some(&no_room) {
                self.results.remove(&(agent, index));
            }
        }
    }

    fn events_of_calls(&mut self, run: &Run, env: Env<'_>, agent: Id, concerned: Vec<usize>) -> Vec<Event> {
        let mut events = Vec::new();
        for index in concerned {
            let call = run.agents.get(&agent).and_then(|agent| agent.call(index));
            if let Some(call) = call.filter(|call| call.has_begun())
                && self.calls.insert((agent, index))
            {
                events.push(Event::ToolCall { agent: name_of(run, agent), call: call.call.clone() });
            }
            if self.calls.contains(&(agent, index))
                && let Some(call) = run.final_result(agent, index, env)
                && self.results.insert((agent, index))
            {
                events.push(Event::ToolResult { agent: name_of(run, agent), call });
            }
        }
        events
    }
}

/// The calls of its agent that the `entry` may start or end.
fn calls_in(run: &Run, entry: &Entry) -> Vec<usize> {
    let of_task = |task: &Task| match task {
        Task::Call(call) | Task::Wait(Awaited::Question(call) | Awaited::Message(call)) => vec![*call],
        Task::CheckResults(calls) => calls.clone(),
        _ => Vec::new(),
    };
    match &entry.fact {
        Fact::Began(task) => of_task(task),
        Fact::Finished { step, .. } => {
            run.steps.get(step).map(|step| of_task(&step.task)).unwrap_or_default()
        }
        Fact::Opened(opening) => opening.call.into_iter().collect(),
        Fact::CallSettled { call, .. } | Fact::MessagesTaken { call, .. } => vec![*call],
        _ => Vec::new(),
    }
}
