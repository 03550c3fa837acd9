//! What a run gives back, from its state.

use conductor_ai::__runtime::state_of;
use conductor_ai::Message;

use crate::journal::{End, Id, ROOT};
use crate::machine::{AgentRun, Env, Run, end_with};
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

/// Its conversation, and what else was said in it or by its members.
fn said_by(run: &Run, env: Env<'_>, id: Id, agent: &AgentRun) -> (Vec<Message>, Vec<Aside>) {
    let (mut messages, mut asides) = (Vec::new(), Vec::new());
    let (mut members, said) = (agent.team.members.iter().peekable(), run.shown(id, agent, &agent.said, env));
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
