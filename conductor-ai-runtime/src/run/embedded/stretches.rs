//! The spans that no process sees whole, from a run's entries: sub-agents, and calls that wait.

use std::collections::BTreeMap;

use conductor_ai::{ToolCall, ToolResult};

use crate::client::time_at;
use crate::journal::{Awaited, End, Entry, Fact, Id, Millis, ROOT, Task};
use crate::machine::{AgentRun, Run};
use crate::trace::{Scope, Span, Tracer, kind_of};

struct Stretch {
    /// The agent that it is part of.
    within: Id,
    /// A member has no call, and a call that waits has no agent.
    call: Option<ToolCall>,
    agent: Option<String>,
    began: Millis,
    ended: Option<(Millis, Option<End>)>,
}

/// By the entries that began them.
fn stretches(entries: &[Entry], run: &mut Run) -> BTreeMap<Id, Stretch> {
    let mut all = BTreeMap::<Id, Stretch>::new();
    for (id, entry) in entries.iter().enumerate() {
        let mut begin = |call: Option<usize>, agent| {
            let call = call.and_then(|index| Some(run.agents.get(&entry.agent)?.call(index)?.call.clone()));
            all.insert(id, Stretch { within: entry.agent, call, agent, began: entry.time, ended: None });
        };
        match &entry.fact {
            Fact::Opened(opening) if id != ROOT => begin(opening.call, Some(opening.name.clone())),
            Fact::Began(Task::Wait(Awaited::Question(call) | Awaited::Message(call))) => {
                begin(Some(*call), None)
            }
            Fact::Finished { step, .. } => end(all.get_mut(step), entry.time, None),
            Fact::Ended(how) => end(all.get_mut(&entry.agent), entry.time, how.as_ref()),
            _ => {}
        }
        run.apply(entry);
    }
    all
}

fn end(stretch: Option<&mut Stretch>, time: Millis, how: Option<&End>) {
    if let Some(stretch) = stretch {
        stretch.ended = Some((time, how.cloned()));
    }
}

/// Those of a run that has ended, as far as they lie after `since`. `scope` is that of the run's own span.
pub(super) fn report(tracer: &Tracer, id: &str, entries: &[Entry], scope: Scope<'_>, since: Millis) {
    let (mut run, last) = (Run::default(), entries.last().map_or(0, |entry| entry.time));
    let mut parents = BTreeMap::<Id, String>::new();
    for (own, Stretch { within, call, agent, began, ended }) in stretches(entries, &mut run) {
        let (ended, end) = ended.unwrap_or_else(|| (last, run.ending().and_then(|end| end.err().cloned())));
        let Some(above) = run.agents.get(&within).filter(|_| ended >= since) else { continue };
        let parent = parents.get(&within).map(String::as_str).or(scope.parent);
        let scope = Scope { parent, agent: above.name(), began: time_at(began.max(since)), ..scope };
        let mut of_call = call.and_then(|call| tracer.tool_call(scope, &call));
        if let Some((span, Ok(answer))) =
            of_call.as_mut().zip(run.agents.get(&own).and_then(AgentRun::ending))
        {
            span.set_result(&ToolResult::Value(answer.into()));
        }
        let caller = of_call.as_ref().map(Span::traceparent);
        let of_agent = agent.and_then(|name| {
            tracer.agent(Scope { parent: caller.as_deref().or(parent), agent: &name, ..scope })
        });
        parents.extend(of_agent.as_ref().map(|span| (own, span.traceparent())));
        for mut span in of_agent.into_iter().chain(of_call) {
            span.set_run(id);
            if let Some(end) = &end {
                span.fail(&kind_of(&end.outcome), &end.reason);
            }
            span.end(time_at(ended));
        }
    }
}
