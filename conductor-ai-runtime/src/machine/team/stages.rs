//! Teams in which each member speaks once: one after another, or all at once.

use super::line_of;
use crate::Outcome;
use crate::journal::{Fact, Question, Task};
use crate::machine::program::Team;
use crate::machine::{Facts, View};

impl View<'_> {
    pub(super) fn next_in_sequence(self, team: &Team) -> Facts {
        let gate = self.last_member().map(|(_, member)| Question::Gate(member.name().to_owned()));
        let is_closed = match gate.filter(|gate| self.program.questions.contains(gate)) {
            Some(gate) if !self.agent.held.contains_key(&gate) => return self.begin(Task::Test(gate)),
            gate => gate.is_some_and(|gate| self.agent.held[&gate]),
        };
        match team.members.get(self.agent.team.heard).filter(|_| !is_closed) {
            Some(next) => {
                let previous =
                    self.last_member().map(|_| format!("Previous agent output:\n{}", self.last_answer()));
                self.ask(&next.name, previous)
            }
            None => self.says([Fact::Answered(self.last_answer().to_owned())]),
        }
    }

    pub(super) fn next_in_parallel(self, team: &Team) -> Facts {
        if self.agent.team.heard > 0 {
            let lines: Vec<String> = self.members().map(|(_, member)| line_of(member)).collect();
            return self.says([Fact::Answered(lines.join("\n\n"))]);
        }
        if self.is_stopping() {
            return self.end_as(Outcome::Stopped, "");
        }
        team.members.iter().flat_map(|member| self.ask(&member.name, None)).collect()
    }
}
