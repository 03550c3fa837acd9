//! The spans that no process has seen whole, from a run's entries: those of sub-agents, and of calls that wait.

use std::collections::BTreeMap;

use conductor_ai::{ToolCall, ToolResult};

use crate::client::time_at;
use crate::journal::{Awaited, End, Entry, Fact, Id, Millis, Output, ROOT, Task};
use crate::machine::{AgentRun, Run};
use crate::trace::{Scope, Span, Tracer, kind_of};

struct Stretch<'a> {
    /// The agent that it is part of.
    within: Id,
    /// A member has no call, and a call that waits has no agent.
    call: Option<ToolCall>,
    agent: Option<&'a str>,
    began: Millis,
    end: Option<&'a Entry>,
}

/// By the entries that began them.
fn stretches<'a>(entries: &'a [Entry], run: &mut Run) -> BTreeMap<Id, Stretch<'a>> {
    let mut all = BTreeMap::<Id, Stretch<'a>>::new();
    for (id, entry) in entries.iter().enumerate() {
        let mut begin = |call: Option<usize>, agent| {
            let call = call.and_then(|index| Some(run.agents.get(&entry.agent)?.call(index)?.call.clone()));
            all.insert(id, Stretch { within: entry.agent, call, agent, began: entry.time, end: None });
        };
        match &entry.fact {
            // One that stands for a flow's call has the span of that call.
            Fact::Opened(_) if matches!(entries.get(id + 1).map(|next| (next.agent, &next.fact)), Some((agent, Fact::Proposed(_))) if agent == id) =>
                {}
            Fact::Opened(opening) if id != ROOT => begin(opening.call, Some(&*opening.name)),
            Fact::Began(Task::Wait(Awaited::Question(call) | Awaited::Message(call))) => {
                begin(Some(*call), None)
            }
            Fact::Finished { step, .. } | Fact::AttemptFailed { step, .. } => end(all.get_mut(step), entry),
            Fact::Ended(_) => end(all.get_mut(&entry.agent), entry),
            _ => {}
        }
        run.apply(entry);
    }
    all
}

fn end<'a>(stretch: Option<&mut Stretch<'a>>, entry: &'a Entry) {
    if let Some(stretch) = stretch {
        stretch.end = Some(entry);
    }
}

/// As far as they lie after `since`. `scope` is that of the run's own span.
pub(super) fn report(tracer: &Tracer, id: &str, entries: &[Entry], scope: Scope<'_>, since: Millis) {
    let (mut run, mut parents) = (Run::default(), BTreeMap::<Id, String>::new());
    let last = entries.iter().map(|entry| entry.time).max().unwrap_or(0);
    for (own, Stretch { within, call, agent, began, end }) in stretches(entries, &mut run) {
        let (ended, fact) = (end.map_or(last, |entry| entry.time), end.map(|entry| &entry.fact));
        let Some(above) = run.agents.get(&within).filter(|_| ended >= since) else { continue };
        let span_above = parents.get(&within).cloned();
        let parent = span_above.as_deref().or(scope.parent);
        let scope = Scope { parent, agent: above.name(), began: time_at(began.max(since)), ..scope };
        let mut of_call = call.and_then(|call| tracer.tool_call(scope, &call));
        if let Some((span, result)) = of_call.as_mut().zip(result_of(run.agents.get(&own), fact)) {
            span.set_result(&result);
        }
        let caller = of_call.as_ref().map(Span::traceparent);
        let of_agent = agent
            .and_then(|agent| tracer.agent(Scope { parent: caller.as_deref().or(parent), agent, ..scope }));
        parents.extend(of_agent.as_ref().map(|span| (own, span.traceparent())));
        for mut span in [of_agent, of_call].into_iter().flatten() {
            span.set_run(id);
            if let Some(end) = failure_of(&run, fact) {
                span.fail(&kind_of(&end.outcome), &end.reason);
            }
            span.end(time_at(ended));
        }
    }
}

/// What has no `end` of its own was cut short by that of the run.
fn failure_of<'a>(run: &'a Run, end: Option<&'a Fact>) -> Option<&'a End> {
    match end {
        Some(Fact::Ended(end)) => end.as_ref(),
        Some(_) => None,
        None => run.ending()?.err(),
    }
}

/// Of a call, which `agent` may have answered. A null stands for a result that its task does not show.
fn result_of(agent: Option<&AgentRun>, end: Option<&Fact>) -> Option<ToolResult> {
    match end? {
        Fact::Finished { output: Output::Returned(result, _), .. } => Some(result.clone())
            .filter(|result| !matches!(result, ToolResult::Value(value) if value.is_null())),
        _ => Some(ToolResult::Value(agent?.ending()?.ok()?.into())),
    }
}
