//! What a run has said, as callers and the next run of its conversation get it.

use conductor_ai::Message;

use super::{AgentRun, Env, Phase, Run};
use crate::journal::{Id, Left, ROOT};
use crate::protocol::prompts::result_text;
use crate::protocol::record::Entry;

/// `on_agent_end` may have replaced the `answer`, or a tool have given it.
pub(crate) fn end_with(messages: &mut Vec<Message>, answer: &str) {
    match messages.last_mut() {
        Some(Message::Assistant(reply)) => answer.clone_into(&mut reply.text),
        _ => messages.push(Message::assistant(answer)),
    }
}

impl Run {
    /// What the next run begins with: all that its model had, with any open turn closed.
    pub fn left(&self, env: Env<'_>) -> Left {
        let Some(root) = self.root() else { return Left::default() };
        let messages = self.messages_of(root, root.conversation(), true, env);
        Left { messages, state: self.latest_state() }
    }

    /// What it has added to its conversation, once it has ended. The first run's history is part of that.
    pub fn addition(&self, env: Env<'_>, is_first: bool) -> Vec<Message> {
        let root = self.root().filter(|_| self.ending().is_some());
        let own = || root.map(|root| self.messages_of(root, &root.said, is_first, env));
        self.branched.clone().or_else(own).unwrap_or_default()
    }

    fn messages_of(&self, root: &AgentRun, said: &[Entry], has_history: bool, env: Env<'_>) -> Vec<Message> {
        let said = self.shown(ROOT, root, said, env).into_iter();
        let mut messages: Vec<Message> = said
            .filter(|said| !said.private && (has_history || !said.seeded))
            .map(|said| said.message)
            .collect();
        match self.ending() {
            _ if self.branched.is_some() => {}
            Some(Ok(answer)) => end_with(&mut messages, answer),
            // A team that was cut short has no answer to stand for what its members have done.
            _ => messages.extend(self.work_of_members(root, env)),
        }
        messages
    }

    /// As lines, since members are given earlier messages only as text.
    fn work_of_members(&self, team: &AgentRun, env: Env<'_>) -> Option<Message> {
        let calls = team.team.members.iter().flat_map(|(member, _)| self.completed_calls(*member, env));
        let calls = calls.map(|done| {
            format!("{}({}) gave {}", done.call.name, done.call.arguments, result_text(&done.result))
        });
        let lines: Vec<String> = calls.chain(self.words_of_members(team, env)).collect();
        (!lines.is_empty()).then(|| {
            Message::assistant(format!("(The work was cut short after this.)\n{}", lines.join("\n")))
        })
    }

    /// Those that readers have been shown.
    fn words_of_members(&self, team: &AgentRun, env: Env<'_>) -> Vec<String> {
        let mut lines = Vec::new();
        for (id, member) in team.team.members.iter().filter_map(|(id, _)| Some((*id, self.agents.get(id)?))) {
            lines.extend(self.words_of_members(member, env));
            let said = self.shown(id, member, &member.said, env).into_iter();
            lines.extend(said.filter(|said| !said.private && self.is_live(id, env)).filter_map(|said| {
                match said.message {
                    Message::Assistant(reply) if !reply.text.is_empty() => {
                        Some(format!("[{}]: {}", member.name(), reply.text))
                    }
                    _ => None,
                }
            }));
        }
        lines
    }

    /// `said` and then the turn that was cut short, without what the guardrails on its answer would not let through.
    pub fn shown(&self, id: Id, agent: &AgentRun, said: &[Entry], env: Env<'_>) -> Vec<Entry> {
        // An answer whose checks were interrupted is shown to nobody.
        let is_shown = |said: &Entry| !said.private || matches!(agent.phase, Phase::Unanswered(..));
        // Nor is any turn that unknown guardrails may have yet to see.
        let open = if env.program.is_unknown { Vec::new() } else { self.closed_turn(id, env) };
        let mut all: Vec<Entry> = said.iter().cloned().chain(open.into_iter().filter(is_shown)).collect();
        let (own, above) = (self.screen(Some(id), env), self.screen(agent.parent, env));
        for said in all.iter_mut().filter(|said| !said.seeded && !said.private) {
            if let Message::Assistant(reply) = &mut said.message {
                let is_judged = reply.tool_calls.is_empty();
                reply.text = if is_judged { &above } else { &own }.text(&reply.text);
                own.reasoning(reply);
            }
        }
        all
    }
}
