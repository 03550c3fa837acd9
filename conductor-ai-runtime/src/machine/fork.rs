//! Finds a run as it was before one of its calls.

use conductor_ai::Message;

use super::{Env, Run};
use crate::journal::{Entry, Fact, Fork, Id, Kept, Opening, Said};

/// What a new run begins with, to make that call again.
pub(crate) struct Moment {
    pub opening: Opening,
    pub fork: Fork,
}

impl Run {
    /// Of several calls with this id, it takes the last to end.
    pub fn moment_before(entries: &[Entry], call_id: &str, env: Env<'_>) -> Option<Moment> {
        let (mut run, mut found) = (Self::default(), None);
        for entry in entries {
            if entry.fact.ends_turn() || matches!(entry.fact, Fact::Ended(_)) {
                found = run.moment_of(entry.agent, call_id, env).or(found);
            }
            run.apply(entry);
        }
        // A call that an agent answers ends after that one's own.
        let mut unended = run.agents.iter().filter(|(_, agent)| agent.ending().is_none());
        unended.find_map(|(agent, _)| run.moment_of(*agent, call_id, env)).or(found)
    }

    fn moment_of(&self, id: Id, call_id: &str, env: Env<'_>) -> Option<Moment> {
        let (view, turn) = self.view(id, env).and_then(|view| Some((view, view.agent.turn()?)))?;
        let (agent, chosen) = (view.agent, turn.calls.iter().rposition(|call| call.call.id == call_id)?);
        let kept = turn.calls.iter().enumerate().filter(|(index, call)| *index != chosen || call.is_garbled);
        let kept = kept.filter_map(|(index, call)| {
            let (result, changes) = (call.result()?.clone(), call.changes.clone());
            Some((index, Kept { result, changes, is_checked: !view.awaits_check_of_result(call) }))
        });
        let said = agent
            .conversation()
            .iter()
            .filter(|said| !(said.private && matches!(said.message, Message::System { .. })));
        let conversation = said.map(|said| Said {
            message: said.message.clone(),
            is_private: said.private,
            is_history: said.seeded,
        });
        let opening = Opening {
            name: agent.name().to_owned(),
            prompt: agent.prompt().to_owned(),
            state: agent.state.clone(),
            session: agent.opening.session.clone(),
            scope: self.root()?.opening.scope.clone(),
            ..Opening::default()
        };
        let fork = Fork {
            conversation: conversation.collect(),
            turns: agent.turns,
            reply: turn.reply.clone(),
            kept: kept.collect(),
        };
        Some(Moment { opening, fork })
    }
}

#[cfg(test)]
mod tests {
    use conductor_ai::ToolCall;
    use serde_json::json;

    use super::*;
    use crate::Outcome;
    use crate::journal::End;

    #[test]
    fn an_id_that_an_agent_shares_with_one_that_it_calls_names_the_callers_call() {
        let opened = |name: &str, call| {
            Fact::Opened(Box::new(Opening { name: name.into(), call, ..Opening::default() }))
        };
        let calling = || Fact::Proposed(vec![ToolCall::new("call_1_0", "ask", json!({}))]);
        let failed = Fact::Ended(Some(End::new(Outcome::Failed, "")));
        let facts = [
            (0, opened("boss", None)),
            (0, calling()),
            (0, opened("clerk", Some(0))),
            (2, calling()),
            (2, failed),
            (0, Fact::TurnEnded { signals: 0 }),
        ];
        let entries = facts.map(|(agent, fact)| Entry { time: 0, agent, fact });
        for length in 4..=entries.len() {
            let moment = Run::moment_before(&entries[..length], "call_1_0", Env::unknown());
            assert_eq!(moment.unwrap().opening.name, "boss", "after {length} entries");
        }
    }
}
