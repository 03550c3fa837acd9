//! What a run gives back, from its state.

use conductor_ai::__runtime::state_of;
use conductor_ai::Message;

use crate::embedded::Journal;
use crate::journal::{End, Id, ROOT};
use crate::machine::{AgentRun, Phase};
use crate::protocol::record::Entry;
use crate::result::Aside;
use crate::run::reading::end_with;
use crate::{Error, Result, RunResult};

/// `None` while it is open.
pub(super) fn conclude(journal: &Journal) -> Option<Result<RunResult>> {
    let (run, env) = (&journal.run, journal.env());
    let (ending, root) = (run.ending()?, run.root()?);
    let (messages, asides) = said_by(journal, ROOT, root);
    let mut result = RunResult {
        execution_id: journal.row.id.clone(),
        state: state_of(run.latest_state()),
        messages,
        asides,
        tool_calls: run.completed_calls(ROOT, env),
        usage: root.reported.tokens.clone(),
        ..RunResult::default()
    };
    Some(match ending {
        Ok(answer) => {
            answer.clone_into(&mut result.text);
            end_with(&mut result.messages, answer);
            result.member_answers = run.member_answers(env);
            Ok(result)
        }
        Err(End { model_error: Some(error), .. }) => Err(Error::of_model(error.clone(), result)),
        Err(End { outcome, reason, .. }) => Err(Error::ended(outcome.clone(), reason.clone(), result)),
    })
}

/// What the next run of its conversation begins with: all that its model had, with any open turn closed.
pub(super) fn conversation_after(journal: &Journal) -> Vec<Message> {
    let Some(root) = journal.run.root() else { return Vec::new() };
    let said = shown(journal, ROOT, root, root.conversation()).into_iter().filter(|said| !said.private);
    let mut messages: Vec<Message> = said.map(|said| said.message).collect();
    // A team that was cut short has no answer to stand for what its members have done.
    match journal.run.ending() {
        Some(Ok(answer)) => end_with(&mut messages, answer),
        _ => messages.extend(work_of_members(journal, root)),
    }
    messages
}

/// What it has added to its conversation. The first run's history is part of that.
pub(super) fn addition_of(journal: &Journal, is_first: bool) -> Vec<Message> {
    let (Some(root), Some(ending)) = (journal.run.root(), journal.run.ending()) else { return Vec::new() };
    let own = shown(journal, ROOT, root, &root.said)
        .into_iter()
        .filter(|said| !said.private && (is_first || !said.seeded));
    let mut messages: Vec<Message> = own.map(|said| said.message).collect();
    match ending {
        Ok(answer) => end_with(&mut messages, answer),
        Err(_) => messages.extend(work_of_members(journal, root)),
    }
    messages
}

/// A line for each call that they have made, since members are given earlier messages only as text.
fn work_of_members(journal: &Journal, team: &AgentRun) -> Option<Message> {
    let calls =
        team.team.members.iter().flat_map(|(member, _)| journal.run.completed_calls(*member, journal.env()));
    let lines: Vec<String> = calls
        .map(|done| {
            format!(
                "{}({}) gave {}",
                done.call.name,
                done.call.arguments,
                crate::model::result_text(&done.result)
            )
        })
        .collect();
    (!lines.is_empty()).then(|| {
        Message::assistant(format!("(The work was cut short after these calls.)\n{}", lines.join("\n")))
    })
}

/// `said` and then the turn that was cut short, without what the guardrails on its answer would not let through.
fn shown(journal: &Journal, id: Id, agent: &AgentRun, said: &[Entry]) -> Vec<Entry> {
    let (run, env) = (&journal.run, journal.env());
    // An answer whose checks were interrupted is shown to nobody.
    let is_shown = |said: &Entry| !said.private || matches!(agent.phase, Phase::Unanswered(..));
    let mut all: Vec<Entry> =
        said.iter().cloned().chain(run.closed_turn(id, env).into_iter().filter(is_shown)).collect();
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
fn said_by(journal: &Journal, id: Id, agent: &AgentRun) -> (Vec<Message>, Vec<Aside>) {
    let (mut messages, mut asides) = (Vec::new(), Vec::new());
    let (mut members, said) = (agent.team.members.iter().peekable(), shown(journal, id, agent, &agent.said));
    for (index, said) in said.into_iter().map(Some).chain([None]).enumerate() {
        while let Some((member, _)) = members.next_if(|(_, before)| *before <= index) {
            asides.extend(asides_of(journal, *member, messages.len()));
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

fn asides_of(journal: &Journal, member: Id, before: usize) -> Vec<Aside> {
    let Some(agent) = journal.run.agents.get(&member) else { return Vec::new() };
    let (messages, asides) = said_by(journal, member, agent);
    // Its prompt only repeats what was said before.
    let said = Aside::merged(&messages, &asides).into_iter();
    let said = said.filter(|said| said.is_private || !matches!(said.message, Message::User { .. }));
    said.map(|said| Aside { before, member: said.member.or(Some(agent.name().to_owned())), ..said }).collect()
}
