//! Teams. The nine strategies are three shapes: stages, talk, and a plan, which reuses the turn.

mod plan;
mod stages;
mod talk;

use std::collections::BTreeMap;

use conductor_ai::{CompletedCall, Message};

pub(super) use self::talk::router_cut_off;
use super::program::{Shape, Team};
use super::{AgentRun, Env, Facts, Phase, Run, View};
use crate::Outcome;
use crate::journal::{Fact, Id, Opening, ROOT};
use crate::protocol::record::completed_calls;

pub(super) fn line_of_signal(text: &str) -> String {
    format!("[user]: {text}")
}

impl Run {
    /// What the members of `team` have said so far, as far as its guardrails let it be shown.
    pub fn transcript(&self, team: Id, env: Env<'_>) -> String {
        let screen = self.screen(Some(team), env);
        self.view(team, env).map(|view| view.transcript_with(|line| screen.text(line))).unwrap_or_default()
    }

    /// Those of a sequential or parallel team, by their names, as far as its guardrails let them be shown.
    pub fn member_answers(&self, env: Env<'_>) -> BTreeMap<String, String> {
        let has_stages = |view: &View<'_>| {
            view.program
                .team
                .as_ref()
                .is_some_and(|team| matches!(team.shape, Shape::Sequential | Shape::Parallel))
        };
        let (team, screen) = (self.view(ROOT, env).filter(has_stages), self.screen(Some(ROOT), env));
        let shown = |(_, member): (Id, &AgentRun)| {
            let answer = member.ending()?.ok()?;
            Some((member.name().to_owned(), screen.text(answer)))
                .filter(|(_, shown)| shown.is_empty() == answer.is_empty())
        };
        team.into_iter().flat_map(View::members).filter_map(shown).collect()
    }

    /// The calls of `agent` and of its members that have ended, in their order. An agent that is a tool is one call.
    pub fn completed_calls(&self, id: Id, env: Env<'_>) -> Vec<CompletedCall> {
        let Some(agent) = self.agents.get(&id) else { return Vec::new() };
        let (mut calls, mut read) = (
            Vec::new(),
            agent.said.iter().rposition(|said| said.seeded).map_or(0, |last| last + 1).max(agent.inherited),
        );
        for (member, before) in &agent.team.members {
            calls.extend(completed_calls(agent.said.get(read..*before).unwrap_or_default()));
            calls.extend(self.completed_calls(*member, env));
            read = read.max(*before);
        }
        calls.extend(completed_calls(&agent.said[read..]));
        let is_over = |(index, _): &(usize, CompletedCall)| {
            agent.call(*index).is_some_and(|call| call.result().is_some())
        };
        let cut_short =
            completed_calls(&self.closed_turn(id, env)).enumerate().filter(is_over).collect::<Vec<_>>();
        calls.extend(cut_short.into_iter().map(|(_, call)| call));
        calls
    }
}

impl<'a> View<'a> {
    pub(super) fn next_for_team(self, team: &Team) -> Option<Facts> {
        let unheard = || self.members().skip(self.agent.team.heard);
        if let Some(end) = unheard().find_map(|(_, member)| member.ending()?.err()) {
            let mut end = end.clone();
            if let Outcome::InvalidAnswer { text } = &mut end.outcome {
                *text = self.screen().text(text);
            }
            return Some(self.end(Some(end)));
        }
        if unheard().any(|(_, member)| member.ending().is_none()) {
            return None;
        }
        if unheard().next().is_some() {
            let talks = matches!(team.shape, Shape::Talk(_));
            let lines = unheard().filter(|_| talks).flat_map(|(_, member)| {
                // A member that transfers has had no turn in which to read its signals.
                [line_of(member)].into_iter().chain(member.signals.iter().map(|text| line_of_signal(text)))
            });
            return Some(self.says([Fact::Heard {
                members: unheard().map(|(id, _)| id).collect(),
                lines: lines.collect(),
            }]));
        }
        Some(match &team.shape {
            Shape::Sequential => self.next_in_sequence(team),
            Shape::Parallel => self.next_in_parallel(team),
            Shape::Talk(picker) => self.next_in_talk(picker),
            Shape::Plan { planner, fallback } => self.next_in_plan(planner, fallback.as_deref()),
        })
    }

    /// Those that have been asked, in that order.
    fn members(self) -> impl DoubleEndedIterator<Item = (Id, &'a AgentRun)> {
        self.agent.team.members.iter().filter_map(move |(id, _)| Some((*id, self.run.agents.get(id)?)))
    }

    pub(super) fn last_member(self) -> Option<(Id, &'a AgentRun)> {
        self.members().next_back()
    }

    /// The prompt after any history, and then what has been said on it.
    pub(super) fn transcript(self) -> String {
        self.transcript_with(str::to_owned)
    }

    fn transcript_with(self, shown: impl Fn(&str) -> String) -> String {
        let history = self.agent.said.iter().filter(|said| said.seeded).filter_map(|said| {
            let role = match said.message {
                Message::System { .. } => "system",
                Message::Assistant(_) => "assistant",
                _ => "user",
            };
            said.message.text().filter(|text| !text.is_empty()).map(|text| format!("[{role}]: {text}"))
        });
        let mut lines: Vec<String> = history.collect();
        lines.push(if lines.is_empty() {
            self.agent.prompt().to_owned()
        } else {
            line_of_signal(self.agent.prompt())
        });
        lines.extend(
            self.agent.team.transcript.iter().map(|line| shown(line)).filter(|line| !line.is_empty()),
        );
        lines.join("\n\n")
    }

    /// Gives `member` the transcript, and then `more`.
    fn ask(self, member: &str, more: Option<String>) -> Facts {
        self.unless_stopping(self.says([Fact::Opened(Box::new(Opening {
            name: member.to_owned(),
            prompt: [self.transcript()].into_iter().chain(more).collect::<Vec<_>>().join("\n\n"),
            media: self.agent.opening.media.clone(),
            state: self.agent.state.clone(),
            session: self.agent.opening.session.clone(),
            ..Opening::default()
        }))]))
    }

    /// For `facts` that begin more work.
    fn unless_stopping(self, facts: Facts) -> Facts {
        if self.is_stopping() { self.end_as(Outcome::Stopped, "") } else { facts }
    }

    fn last_answer(self) -> &'a str {
        self.last_member().and_then(|(_, member)| member.ending()?.ok()).unwrap_or_default()
    }
}

fn line_of(member: &AgentRun) -> String {
    match &member.phase {
        Phase::Transferred(transfer) if transfer.message.is_empty() => {
            format!("[{} -> {}]", member.name(), transfer.to)
        }
        Phase::Transferred(transfer) => {
            format!("[{} -> {}]: {}", member.name(), transfer.to, transfer.message)
        }
        _ => format!("[{}]: {}", member.name(), member.ending().and_then(Result::ok).unwrap_or_default()),
    }
}
