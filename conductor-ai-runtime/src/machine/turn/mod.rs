//! One turn: asking the model, checking what it says, and deciding whether another follows.

mod calls;
mod closing;

use conductor_ai::__runtime::Position;
use conductor_ai::{CompletedCall, ToolResult};

use super::program::Kind;
use super::state::Turn;
use super::{Facts, View};
use crate::Outcome;
use crate::journal::{Compaction, Fact, ModelUse, Question, Task, Transfer};
use crate::protocol::compacting::Due;

impl View<'_> {
    pub(super) fn ask_model(self) -> Facts {
        let due = self
            .compaction_due(self.agent.pressure.is_too_long)
            .filter(|_| !self.agent.pressure.is_compacted);
        let purpose = match due {
            None => ModelUse::Reply,
            Some(Due { from, summary_limit: Some(limit), .. }) => ModelUse::Summary { from, limit },
            Some(Due { from, .. }) => return self.says([Fact::Compacted(self.compaction(from, None))]),
        };
        self.begin_if_affordable(Task::Model(purpose))
    }

    pub(super) fn compaction_due(self, is_too_long: bool) -> Option<Due> {
        Due::of(
            self.agent.conversation(),
            self.program.compact_above?,
            self.agent.pressure.tokens,
            is_too_long,
        )
    }

    pub(super) fn compaction(self, from: usize, summary: Option<String>) -> Compaction {
        let entries = self.agent.conversation();
        let (_, done) = Due::at(from, entries, self.agent.pressure.tokens).apply(entries.to_vec(), summary);
        Compaction { from, summary: done.summary, tokens_before: done.before, tokens_after: done.after }
    }

    pub(super) fn next_in_turn(self, turn: &Turn) -> Option<Facts> {
        let is_planned = self.program.team.is_some();
        if let Some(hook) = self.next_hook(Position::AfterModel).filter(|_| !is_planned) {
            return (!self.run.is_busy(self.id)).then_some(hook);
        }
        if !turn.calls.is_empty() {
            return self.next_for_calls(turn);
        }
        if turn.refusal.is_some() {
            return Some(self.end_turn(turn, None));
        }
        let checked = self.next_check(Position::AfterModel, &self.program.output_guardrails);
        checked.or_else(|| Some(self.end_turn(turn, Some(turn.reply.text.clone()))))
    }

    /// For when all calls have their results, as the model will see them.
    fn after_calls(self, turn: &Turn) -> Facts {
        if let Some(transfer) = self.transfer_in(turn) {
            return self.says([Fact::TurnEnded { signals: 0 }, Fact::Transferred(transfer)]);
        }
        let answer = self.result_as_answer(turn).filter(|_| self.program.team.is_none());
        match (answer, self.agent.held.get(&Question::Until)) {
            (Some(_), None) => self.begin(Task::Test(Question::Until)),
            (answer, held) => self.end_turn(turn, answer.filter(|_| held == Some(&true))),
        }
    }

    /// Of several, the first counts.
    fn transfer_in(self, turn: &Turn) -> Option<Transfer> {
        turn.calls.iter().filter(|call| matches!(call.result(), Some(ToolResult::Value(_)))).find_map(
            |call| {
                let Kind::Transfer(to) = &self.tool_of(call)?.kind else { return None };
                let message =
                    call.call.arguments.get("message").map(super::text::of_value).unwrap_or_default();
                Some(Transfer { to: to.clone(), message })
            },
        )
    }

    /// What the answer is, if its stop condition holds after this turn.
    pub(super) fn result_as_answer(self, turn: &Turn) -> Option<String> {
        if !self.program.questions.contains(&Question::Until) {
            return None;
        }
        let succeeded = turn.successes();
        let named = succeeded.iter().rfind(|done| self.program.until_tools.contains(&done.call.name));
        named.or(succeeded.last()).map(|done| super::text::of_result(&done.result))
    }

    /// Whether another turn may follow the one that is open, or about to open.
    pub(super) fn may_go_on(self) -> bool {
        self.agent.turns + 1 < self.program.max_turns && !self.is_stopping()
    }

    /// A signal has the model asked again, even if the turn has an `answer`.
    fn end_turn(self, turn: &Turn, answer: Option<String>) -> Facts {
        let signals = if self.may_go_on() { self.agent.signals.len() } else { 0 };
        let ended = self.says([Fact::TurnEnded { signals }]);
        let sequel = match answer {
            Some(answer) if signals == 0 => self.says([Fact::Answered(answer)]),
            _ if self.may_go_on() || !self.program.has_turns() => Vec::new(),
            _ if self.is_stopping() => self.end_as(Outcome::Stopped, ""),
            _ => {
                let advice = turn.refusal.as_ref().map_or_else(
                    || "; raise `max_turns`".to_owned(),
                    |refusal| format!(", and the last answer was refused: {}", refusal.reason),
                );
                let turns = self.agent.turns + 1;
                self.end_as(
                    Outcome::TurnLimit,
                    format!("there was no answer after {turns} model calls{advice}"),
                )
            }
        };
        [ended, sequel].concat()
    }
}

impl Turn {
    pub(super) fn successes(&self) -> Vec<CompletedCall> {
        let done = self
            .calls
            .iter()
            .filter_map(|call| Some(CompletedCall::new(call.call.clone(), call.result()?.clone())));
        done.filter(|done| matches!(done.result, ToolResult::Value(_))).collect()
    }
}
