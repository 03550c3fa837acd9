//! What a run gives back, from its state.

use conductor_ai::__runtime::state_of;
use conductor_ai::Message;

use crate::journal::{End, Id, ROOT};
use crate::machine::{AgentRun, Env, Phase, Run};
use crate::protocol::prompts::result_text;
use crate::protocol::record::Entry;
use crate::result::Aside;
use crate::{Error, Result, RunResult};

/// All but its answers.
pub(super) fn progress(id: &str, run: &Run, env: Env<'_>) -> RunResult {
    let result = RunResult { execution_id: id.to_owned(), ..RunResult::default() };
    let Some(root) = run.root() else { return result };
    let (messages, asides) = said_by(run, env, ROOT, root);
    RunResult {
        state: state_of(if env.program.is_unknown { root.state.clone() } else { run.latest_state() }),
        messages,
        asides,
        tool_calls: run.completed_calls(ROOT, env),
        usage: root.reported.tokens.clone(),
        ..result
    }
}

/// The [`progress`] of a run that has ended, with its answer or in the error that says why it has none.
pub(super) fn finished(mut result: RunResult, run: &Run, env: Env<'_>) -> Result<RunResult> {
    match run.ending().transpose() {
        Ok(answer) => {
            answer.unwrap_or_default().clone_into(&mut result.text);
            end_with(&mut result.messages, &result.text);
            result.member_answers.extend(run.member_answers(env));
            Ok(result)
        }
        Err(End { model_error: Some(error), .. }) => Err(Error::of_model(error.clone(), result)),
        Err(End { outcome, reason, .. }) => Err(Error::ended(outcome.clone(), reason.clone(), result)),
    }
}

/// `on_agent_end` may have replaced the `answer`, or a tool have given it.
fn end_with(messages: &mut Vec<Message>, answer: &str) {
    match messages.last_mut() {
        Some(Message::Assistant(reply)) => answer.clone_into(&mut reply.text),
        _ => messages.push(Message::assistant(answer)),
    }
}

/// What the next run of its conversation begins with: all that its model had, with any open turn closed.
pub(super) fn conversation_after(run: &Run, env: Env<'_>) -> Vec<Message> {
    let Some(root) = run.root() else { return Vec::new() };
    let said = shown(run, env, ROOT, root, root.conversation()).into_iter().filter(|said| !said.private);
    let mut messages: Vec<Message> = said.map(|said| said.message).collect();
    // A team that was cut short has no answer to stand for what its members have done.
    match run.ending() {
        Some(Ok(answer)) => end_with(&mut messages, answer),
        _ => messages.extend(work_of_members(run, env, root)),
    }
    messages
}

/// What it has added to its conversation. The first run's history is part of that.
pub(super) fn addition_of(run: &Run, env: Env<'_>, is_first: bool) -> Vec<Message> {
    let (Some(root), Some(ending)) = (run.root(), run.ending()) else { return Vec::new() };
    let own = shown(run, env, ROOT, root, &root.said)
        .into_iter()
        .filter(|said| !said.private && (is_first || !said.seeded));
    let mut messages: Vec<Message> = own.map(|said| said.message).collect();
    match ending {
        Ok(answer) => end_with(&mut messages, answer),
        Err(_) => messages.extend(work_of_members(run, env, root)),
    }
    messages
}

/// A line for each call that they have made, since members are given earlier messages only as text.
fn work_of_members(run: &Run, env: Env<'_>, team: &AgentRun) -> Option<Message> {
    let calls = team.team.members.iter().flat_map(|(member, _)| run.completed_calls(*member, env));
    let lines: Vec<String> = calls
        .map(|done| format!("{}({}) gave {}", done.call.name, done.call.arguments, result_text(&done.result)))
        .collect();
    (!lines.is_empty()).then(|| {
        Message::assistant(format!("(The work was cut short after these calls.)\n{}", lines.join("\n")))
    })
}

/// `said` and then the turn that was cut short, without what the guardrails on its answer would not let through.
fn shown(run: &Run, env: Env<'_>, id: Id, agent: &AgentRun, said: &[Entry]) -> Vec<Entry> {
    // An answer whose checks were interrupted is shown to nobody.
    let is_shown = |said: &Entry| !said.private || matches!(agent.phase, Phase::Unanswered(..));
    // Nor is any turn that unknown guardrails may have yet to see.
    let open = if env.program.is_unknown { Vec::new() } else { run.closed_turn(id, env) };
    let mut all: Vec<Entry> = said.iter().cloned().chain(open.into_iter().filter(is_shown)).collect();
    let (own, above) = (run.screen(Some(id), env), run.screen(agent.parent, env));
    for said in all.iter_mut().filter(|said| !said.seeded && !said.private) {
        if let Message::Assistant(reply) = &mut said.message {
            let is_judged = reply.tool_calls.is_empty();
            reply.text = if is_judged { &above } else { &own }.text(&reply.text);
            own.reasoning(reply);
        }
    }
    all
}

/// Its conversation, and what else was said in it or by its members.
fn said_by(run: &Run, env: Env<'_>, id: Id, agent: &AgentRun) -> (Vec<Message>, Vec<Aside>) {
    let (mut messages, mut asides) = (Vec::new(), Vec::new());
    let (mut members, said) = (agent.team.members.iter().peekable(), shown(run, env, id, agent, &agent.said));
    for (index, said) in said.into_iter().map(Some).chain([None]).enumerate() {
        while let Some((member, _)) = members.next_if(|(_, before)| *before <= index) {
            asides.extend(asides_of(run, env, *member, messages.len()));
        }
        match said {
            Some(Entry { message, private: false, .. }) => messages.push(message),
            Some(Entry { message: Message::System { .. }, .. }) | None => {}
            Some(Entry { message, .. }) => {
                asides.push(Aside { before: messages.len(), member: None, message, is_private: true })
            }
        }
    }
    (messages, asides)
}

fn asides_of(run: &Run, env: Env<'_>, member: Id, before: usize) -> Vec<Aside> {
    let Some(agent) = run.agents.get(&member) else { return Vec::new() };
    let (messages, asides) = said_by(run, env, member, agent);
    // Its prompt only repeats what was said before.
    let said = Aside::merged(&messages, &asides).into_iter();
    let said = said.filter(|said| said.is_private || !matches!(said.message, Message::User { .. }));
    said.map(|said| Aside { before, member: said.member.or(Some(agent.name().to_owned())), ..said }).collect()
}
