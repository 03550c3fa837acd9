//! What may be shown of a turn that is still open, or that the end of its run has cut short.

use conductor_ai::{CompletedCall, Message, ToolResult};

use crate::journal::Id;
use crate::machine::state::{Stage, Turn};
use crate::machine::{Call, Env, Run, View};
use crate::protocol::limits::{NOT_RUN, UNCHECKED};
use crate::protocol::record::Entry;

const INTERRUPTED: &str = "The call had begun when the run ended, so it may or may not have taken effect.";

impl Run {
    /// The results in the open turn of `agent` that nothing will change, by the index of their calls.
    pub fn final_results(&self, agent: Id, env: Env<'_>) -> Vec<(usize, CompletedCall)> {
        let count = self.agents.get(&agent).and_then(|agent| agent.turn()).map_or(0, |turn| turn.calls.len());
        (0..count).filter_map(|index| Some((index, self.final_result(agent, index, env)?))).collect()
    }

    /// One of those, with its call as the model made it.
    pub fn final_result(&self, agent: Id, index: usize, env: Env<'_>) -> Option<CompletedCall> {
        let view = self.view(agent, env)?;
        let (turn, call) = (view.agent.turn()?, view.agent.call(index)?);
        let result = call.result().filter(|_| !view.awaits_check_of_result(call))?;
        Some(CompletedCall::new(turn.reply.tool_calls.get(index)?.clone(), result.clone()))
    }

    /// That turn as messages, with a result for every call, so that a later run knows what has been done.
    pub fn closed_turn(&self, agent: Id, env: Env<'_>) -> Vec<Entry> {
        self.view(agent, env).map(View::closed_turn).unwrap_or_default()
    }
}

impl View<'_> {
    /// Whether the run was cut short between an answer that readers have had and the verdicts of its patterns.
    fn is_shown_unjudged(self, turn: &Turn) -> bool {
        let is_open = self.agent.ending().is_none() && turn.calls.is_empty() && turn.refusal.is_none();
        is_open && self.run.halt.is_some() && self.run.is_live(self.id, self.env)
    }

    fn closed_turn(self) -> Vec<Entry> {
        let said = |text: &str| {
            Vec::from_iter((!text.trim().is_empty()).then(|| Entry::new(Message::assistant(text), false)))
        };
        let Some(turn) = self.agent.turn() else { return said(&self.agent.cut_short) };
        if self.is_shown_unjudged(turn) {
            return said(&self.screen().text(&turn.reply.text));
        }
        let result = |call: &Call| match (&call.stage, call.result()) {
            (Stage::Returned(_), _) if self.awaits_check_of_result(call) => {
                ToolResult::Error(UNCHECKED.to_owned())
            }
            (Stage::Running, _) => ToolResult::Error(INTERRUPTED.to_owned()),
            (_, Some(result)) if !self.awaits_check_of_result(call) => result.clone(),
            _ => ToolResult::Error(NOT_RUN.to_owned()),
        };
        // An answer in such a turn has not passed its checks, and neither has a reply that its hook has yet to see.
        let private =
            turn.calls.is_empty() || self.next_hook(conductor_ai::__runtime::Position::AfterModel).is_some();
        let results =
            turn.calls.iter().filter(|_| !private).map(|call| Message::tool(&call.call, result(call)));
        let said = [Message::Assistant(turn.reply.clone())].into_iter().chain(results);
        said.map(|message| Entry { private, ..Entry::new(message, false) }).collect()
    }
}
