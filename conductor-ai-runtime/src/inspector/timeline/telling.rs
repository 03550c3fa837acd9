//! What each fact adds to the transcript.

use conductor_ai::{Message, ToolResult};
use serde_json::{Value, json};

use super::note::{Note, Role, readable};
use crate::inspector::filter::{OUTCOMES, word_for};
use crate::journal::{
    Answer, Awaited, CallCheck, Changes, End, Entry, Fact, Failure, Imported, ModelUse, Objection, Opening,
    Order, Output, ROOT, Reply, ResultCheck, Task, Verdict,
};
use crate::machine::{AgentRun, Run};

/// The `run` is as it was before the `entry`.
pub(super) fn notes_of(run: &Run, entry: &Entry) -> Vec<Note> {
    if let Fact::Opened(opening) = &entry.fact {
        return of_opening(opening, run.length == ROOT);
    }
    let Some(agent) = run.agents.get(&entry.agent) else { return Vec::new() };
    let name = agent.name();
    let note = match &entry.fact {
        Fact::Began(task) => return of_beginning(task, agent).into_iter().collect(),
        Fact::Finished { step, output } => {
            return run.steps.get(step).map(|step| of_output(&step.task, output, agent)).unwrap_or_default();
        }
        Fact::Imported(imported) => return of_import(imported, agent),
        Fact::Forked(fork) => {
            let earlier = Note::of_history(name, fork.conversation.iter().map(|said| &said.message));
            let kept = fork.kept.iter().filter_map(|(index, kept)| {
                Some(Note::of_result(&fork.reply.tool_calls.get(*index)?.name, &kept.result))
            });
            return earlier.into_iter().chain(Note::of_reply(name, &fork.reply)).chain(kept).collect();
        }
        Fact::Proposed(calls) => return calls.iter().map(|call| Note::of_call(name, call)).collect(),
        Fact::Branched(Some(messages)) => return Note::of_history(name, messages),
        Fact::AttemptFailed { step, failure } => {
            of_failure(failure, run.steps.get(step).map_or(0, |step| step.failures))
        }
        Fact::CallSettled { call, result } => Note::of_result(tool_of(agent, *call), result),
        Fact::MessagesTaken { call, count } => {
            let messages: Vec<&Value> = run.inbox.iter().take(*count).collect();
            Note::of_result(tool_of(agent, *call), &ToolResult::Value(json!({"messages": messages})))
        }
        Fact::Instructed(text) if !text.is_empty() => Note::new(Role::Detail, "instructions", text),
        Fact::Compacted(done) => event(
            format!("compacted from {} to {} tokens", done.tokens_before, done.tokens_after),
            done.summary.as_deref().unwrap_or_default(),
        ),
        Fact::Picked { speaker: Some(speaker), .. } => event(format!("{name} picks {speaker}"), ""),
        Fact::Transferred(transfer) => {
            event(format!("{name} hands over to {}", transfer.to), &transfer.message)
        }
        Fact::Planned(turns) => Note::new(Role::Detail, "plan", readable(&json!(turns))),
        Fact::PlanFailed(reason) => Note::new(Role::Error, "the plan fails", reason),
        Fact::Shown { written: [text, _], .. } if !text.is_empty() => {
            Note::new(Role::Assistant, format!("{name} (interrupted)"), text)
        }
        Fact::Settled { order, result: Err(end) } => {
            of_end(&agent.flow.orders.get(*order).map(Order::name).unwrap_or_default(), end)
        }
        Fact::Ended(Some(end)) if agent.is_call => of_end("the call", end),
        Fact::Ended(None)
            if !agent.is_call
                && agent.said.last().and_then(|said| said.message.text()) != Some(agent.text()) =>
        {
            Note::new(Role::Assistant, format!("{name} answers"), agent.text())
        }
        Fact::Ended(Some(end)) | Fact::Halted(end) => of_end(name, end),
        Fact::Signalled(text) => Note::new(Role::User, "signal", text),
        Fact::MessageSent(message) => Note::new(Role::User, "message", readable(message)),
        Fact::Retried => event("retried", ""),
        Fact::StopAsked => event("asked to stop", ""),
        Fact::Paused => event("paused", ""),
        Fact::Resumed => event("resumed", ""),
        _ => return Vec::new(),
    };
    vec![note]
}

fn event(title: impl Into<String>, text: &str) -> Note {
    Note::new(Role::Event, title, text)
}

fn tool_of(agent: &AgentRun, call: usize) -> &str {
    agent.call(call).map_or("the call", |made| &made.call.name)
}

fn of_opening(opening: &Opening, is_root: bool) -> Vec<Note> {
    let mut notes = Note::of_history(&opening.name, &opening.history);
    // A member of a team, or a tool, is given what the transcript has already.
    let (role, title) = match opening.order {
        _ if is_root => (Role::User, "user".to_owned()),
        Some(_) => (Role::Call, format!("{} is asked", opening.name)),
        None => (Role::Detail, "prompt".to_owned()),
    };
    for note in notes.iter_mut().filter(|_| !is_root) {
        note.role = Role::Detail;
    }
    if !opening.prompt.is_empty() || !opening.media.is_empty() {
        notes.push(Note::new(role, title, &opening.prompt).with_files(&opening.media));
    }
    notes
}

fn of_beginning(task: &Task, agent: &AgentRun) -> Option<Note> {
    let detail = |title, text| Some(Note::new(Role::Detail, title, text));
    match task {
        Task::Call(call) | Task::Wait(Awaited::Question(call) | Awaited::Message(call)) => {
            detail("arguments", readable(&agent.call(*call)?.call.arguments))
        }
        Task::Wait(Awaited::Approval(calls)) => {
            let calls = calls.iter().filter_map(|shown| agent.call(shown.call));
            let lines: Vec<_> =
                calls.map(|made| format!("{} {}", made.call.name, made.call.arguments)).collect();
            detail("calls", lines.join("\n"))
        }
        Task::Wait(Awaited::Input(order)) => {
            Some(Note::new(Role::Assistant, format!("{} asks", agent.name()), agent.question(*order)?.0))
        }
        Task::Judge(_) | Task::Wait(Awaited::Review { .. }) => detail("content", agent.text().to_owned()),
        _ => None,
    }
}

fn of_failure(failure: &Failure, earlier_failures: u32) -> Note {
    let sequel = match &failure.retry {
        Some(retry) => {
            let model = retry.model.as_ref().map(|model| format!(" with {model}")).unwrap_or_default();
            format!(", again in {} ms{model}", retry.pause)
        }
        None => String::new(),
    };
    let title = format!("attempt {} fails{sequel}", earlier_failures.saturating_add(1));
    Note::new(Role::Error, title, &failure.message)
}

fn of_end(agent: &str, end: &End) -> Note {
    let reason = end.model_error.as_ref().map_or_else(|| end.reason.clone(), ToString::to_string);
    Note::new(Role::Error, format!("{agent} ends as {}", word_for(&OUTCOMES, &end.outcome.kind())), reason)
}

fn of_output(task: &Task, output: &Output, agent: &AgentRun) -> Vec<Note> {
    let name = agent.name();
    let note = match (task, output) {
        (Task::Model(purpose), Output::Replied(reply)) => return of_reply(purpose, reply, name),
        (Task::Call(call), Output::Returned(result, changes)) => {
            return of_return(tool_of(agent, *call), result, changes);
        }
        (Task::Step(order), Output::Returned(result, changes)) => {
            return of_return(agent.step_name(*order).unwrap_or_default(), result, changes);
        }
        (Task::CheckCalls(calls), Output::CallsChecked(checks)) => {
            return calls
                .iter()
                .zip(checks)
                .flat_map(|(call, check)| of_call_check(agent, *call, check))
                .collect();
        }
        (Task::CheckResults(calls), Output::ResultsChecked(checks)) => {
            let checked = calls.iter().map(|call| tool_of(agent, *call)).zip(checks);
            return checked.flat_map(|(tool, check)| of_result_check(tool, check)).collect();
        }
        (_, Output::Answered(answer)) => return of_answer(answer, agent),
        (_, Output::Continued(left)) => return Note::of_history(name, &left.messages),
        (_, Output::Rewritten(Some(reply))) => return Note::of_reply("on_model_end", reply),
        (Task::Hook, Output::Text(Some(text))) => event("a hook replaces the text", text),
        (Task::Hook, _) => Note::new(Role::Detail, "no change", ""),
        (_, Output::Text(Some(text))) => Note::new(Role::Detail, "result", text),
        (Task::Judge(guardrail), Output::Judged(verdict, _)) => match verdict {
            Verdict::Passed => event(format!("{guardrail} passes it"), ""),
            Verdict::Replaced(text) => event(format!("{guardrail} replaces it"), text),
            Verdict::Refused(reason) => Note::new(Role::Error, format!("{guardrail} refuses it"), reason),
        },
        (_, Output::Discovered(tools)) => Note::new(
            Role::Detail,
            "tools",
            tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join("\n"),
        ),
        (_, Output::Held(holds)) => Note::new(Role::Detail, "result", holds.to_string()),
        (_, Output::TooLong) => Note::new(Role::Error, "the request is too long for the model", ""),
        (_, Output::Delegated(done)) => match &done.ending {
            Ok(answer) => Note::new(Role::Assistant, name, answer),
            Err(_) => return Vec::new(),
        },
        _ => return Vec::new(),
    };
    vec![note]
}

fn of_reply(purpose: &ModelUse, made: &Reply, agent: &str) -> Vec<Note> {
    let mut notes = match purpose {
        ModelUse::Reply | ModelUse::SumUp => Note::of_reply(agent, &made.reply),
        ModelUse::Summary { .. } | ModelUse::Route => {
            vec![Note::new(Role::Detail, "reply", &made.reply.text)]
        }
    };
    let garbled = made
        .garbled
        .iter()
        .filter_map(|(index, error)| Some(Note::of_result(&made.reply.tool_calls.get(*index)?.name, error)));
    notes.extend(garbled);
    notes.extend(made.cut_off.iter().map(|reason| Note::new(Role::Error, "the reply is cut off", reason)));
    notes.extend(
        made.hooked.iter().map(|_| Note::new(Role::Detail, "on_model_start has changed the request", "")),
    );
    notes
}

fn of_return(tool: &str, result: &ToolResult, Changes { updates, removals }: &Changes) -> Vec<Note> {
    let set = (!updates.is_empty()).then(|| Note::new(Role::Detail, "sets state", readable(&json!(updates))));
    let removed =
        (!removals.is_empty()).then(|| Note::new(Role::Detail, "removes state", removals.join("\n")));
    [Note::of_result(tool, result)].into_iter().chain(set).chain(removed).collect()
}

fn of_objection(tool: &str, objection: &Objection) -> Note {
    Note::new(Role::Error, format!("{} refuses {tool}", objection.guardrail), &objection.reason)
}

fn of_call_check(agent: &AgentRun, index: usize, check: &CallCheck) -> Vec<Note> {
    let tool = tool_of(agent, index);
    let mut notes = Vec::from_iter(check.objection.as_ref().map(|objection| of_objection(tool, objection)));
    notes.extend(
        check.concern.iter().map(|concern| event(format!("a guardrail has doubts about {tool}"), concern)),
    );
    notes.extend(check.result.iter().map(|result| Note::of_result(tool, result)));
    if notes.is_empty() {
        notes.push(Note::new(Role::Detail, format!("{tool} passes"), readable(&check.arguments)));
    }
    notes
}

fn of_result_check(tool: &str, check: &ResultCheck) -> Vec<Note> {
    let mut notes = Vec::from_iter(check.objection.as_ref().map(|objection| of_objection(tool, objection)));
    notes.extend(
        check.replacement.iter().map(|result| Note::of_result(&format!("once checked, {tool}"), result)),
    );
    if notes.is_empty() {
        notes.push(Note::new(Role::Detail, format!("the result of {tool} passes"), ""));
    }
    notes
}

fn of_answer(answer: &Answer, agent: &AgentRun) -> Vec<Note> {
    let said = |title: &str, text: &str| Note::new(Role::User, title, text);
    match answer {
        Answer::Approved(comment) => vec![said("approved", comment)],
        Answer::Rejected(reason) => vec![said("rejected", reason)],
        Answer::Responded(response) => vec![said("answered", &readable(response))],
        Answer::Decided { denials, arguments } if denials.is_empty() && arguments.is_empty() => {
            vec![said("approved", "")]
        }
        Answer::Decided { denials, arguments } => {
            let denied =
                denials.iter().map(|(call, why)| said(&format!("denied {}", tool_of(agent, *call)), why));
            let changed = arguments
                .iter()
                .map(|(call, new)| said(&format!("changed {}", tool_of(agent, *call)), &readable(new)));
            denied.chain(changed).collect()
        }
        Answer::Expired => vec![event("nobody has answered by the deadline", "")],
        Answer::Delivered => Vec::new(),
    }
}

/// Replies and most results have been told with their steps.
fn of_import(imported: &Imported, agent: &AgentRun) -> Vec<Note> {
    let name = agent.name();
    match imported {
        Imported::Opening(said) => {
            let (earlier, own): (Vec<_>, Vec<_>) = said.iter().partition(|said| said.is_history);
            let own = own.into_iter().flat_map(|said| Note::of_message(name, &said.message));
            Note::of_history(name, earlier.into_iter().map(|said| &said.message))
                .into_iter()
                .chain(own)
                .collect()
        }
        Imported::Turn { reply, results } => {
            let untold = results
                .iter()
                .filter(|(call, result)| agent.call(**call).and_then(|made| made.result()) != Some(result));
            untold
                .filter_map(|(call, result)| {
                    Some(Note::of_result(&reply.tool_calls.get(*call)?.name, result))
                })
                .collect()
        }
        Imported::News(said) => {
            let of_people = said.iter().filter(|said| matches!(said.message, Message::User { .. }));
            of_people.flat_map(|said| Note::of_message(name, &said.message)).collect()
        }
        Imported::Place { .. } => Vec::new(),
    }
}
