//! What follows next for each agent: the checks of its prompt, its work, the checks of its answer, and its end.

use conductor_ai::__runtime::Position;
use conductor_ai::ToolResult;

use super::program::{Guardrail, Judge, Kind};
use super::{Env, Facts, Phase, Run, View};
use crate::Outcome;
use crate::journal::{End, Fact, Id, Millis, ROOT, Task};

impl Run {
    pub(super) fn next(&self, env: Env<'_>) -> Option<Facts> {
        if self.ending().is_some() {
            return None;
        }
        let agents = || self.open.iter().filter_map(|id| self.view(*id, env));
        agents()
            .find_map(View::after_timeout)
            .or_else(|| self.end_of_wait(env))
            .or_else(|| agents().filter(|_| !self.is_paused).find_map(View::next))
    }

    /// The same after a decision about `agent`, without a look at all the agents and waits that came before it.
    pub(super) fn next_near(&self, agent: Id, env: Env<'_>) -> Option<Facts> {
        let is_held = self.ending().is_some() || self.is_paused || !self.inbox.is_empty();
        let above: Vec<Id> =
            self.view(agent, env).filter(|_| !is_held)?.lineage().skip(1).map(|view| view.id).collect();
        let near = above.iter().rev().filter(|id| self.open.contains(id)).chain(self.open.range(agent..));
        near.filter_map(|id| self.view(*id, env))
            .find_map(|view| view.after_timeout().or_else(|| view.next()))
    }

    /// When the mere passing of time next changes it.
    pub fn deadline(&self, env: Env<'_>) -> Option<Millis> {
        let timeouts = self.open.iter().filter_map(|id| self.view(*id, env)?.deadline());
        let waits = self.waits().filter_map(|(_, step)| self.view(step.agent, env)?.deadline_of(step));
        let sleeps = self.open.iter().filter_map(|id| self.view(*id, env)?.waking());
        timeouts.chain(waits).chain(sleeps).min().filter(|_| self.ending().is_none())
    }

    pub(super) fn is_busy(&self, agent: Id) -> bool {
        self.agents.get(&agent).is_some_and(|agent| agent.open_steps > 0)
    }
}

impl<'a> View<'a> {
    fn deadline(self) -> Option<Millis> {
        Some(self.agent.since.saturating_add(self.timeout()?))
    }

    fn timeout(self) -> Option<Millis> {
        self.agent.opening.timeout.or(self.program.timeout).filter(|_| !self.agent.is_call)
    }

    fn after_timeout(self) -> Option<Facts> {
        self.deadline().filter(|deadline| *deadline <= self.env.now)?;
        let limit = std::time::Duration::from_millis(self.timeout()?);
        Some(
            self.cut_short(End::new(
                Outcome::TimedOut,
                format!("`{}` has had its {limit:?}", self.agent.name()),
            )),
        )
    }

    fn next(self) -> Option<Facts> {
        let has_calls = self.agent.turn().is_some_and(|turn| !turn.calls.is_empty());
        let is_flowing = self.program.flow.is_some() && matches!(self.agent.phase, Phase::Working);
        if self.run.is_busy(self.id) && !has_calls && !is_flowing {
            return None;
        }
        match &self.agent.phase {
            Phase::Prompt(_) if self.agent.opening.behind.is_some() => Some(self.begin(Task::Queue)),
            Phase::Prompt(_) => self
                .next_check(Position::BeforeAgent, &self.program.input_guardrails)
                .or_else(|| Some(self.says([Fact::Admitted]))),
            Phase::Working | Phase::Turn(_) if !self.is_prepared() => {
                (!self.run.is_busy(self.id)).then(|| self.prepare())
            }
            Phase::Working if self.agent.is_call => Some(self.end_of_call()),
            Phase::Working if is_flowing => self.next_in_flow(),
            Phase::Working if self.program.is_external => Some(self.begin_if_affordable(Task::Delegate)),
            Phase::Working => match &self.program.team {
                Some(team) => self.next_for_team(team),
                None => Some(self.ask_model()),
            },
            Phase::Turn(turn) => self.next_in_turn(turn),
            // A lone agent's guardrails have judged within the turn, so that its model could answer again.
            Phase::Answer(_) => {
                let guardrails =
                    if self.program.has_turns() { &[][..] } else { &self.program.output_guardrails };
                let checked =
                    self.next_guardrail(guardrails).or_else(|| self.next_hook(Position::AfterAgent));
                checked.or_else(|| Some(self.end(None)))
            }
            _ => None,
        }
    }

    fn lacks_instructions(self) -> bool {
        let has_any = self.program.computes_instructions || !self.program.instructions.is_empty();
        has_any && !self.agent.is_instructed && self.program.team.is_none()
    }

    fn is_prepared(self) -> bool {
        let has_servers = || self.program.tools.iter().any(|tool| matches!(tool.kind, Kind::Mcp));
        let is_too_late = self.agent.is_call || self.agent.flow.strides > 0;
        !self.lacks_instructions() && (self.agent.discovered.is_some() || is_too_late || !has_servers())
    }

    fn prepare(self) -> Facts {
        self.says([match self.lacks_instructions() {
            true if self.program.computes_instructions => Fact::Began(Task::Instruct),
            true => Fact::Instructed(self.program.instructions.clone()),
            false => Fact::Began(Task::Discover),
        }])
    }

    pub(super) fn next_check(self, position: Position, guardrails: &[Guardrail]) -> Option<Facts> {
        self.next_hook(position).or_else(|| self.next_guardrail(guardrails))
    }

    pub(super) fn next_hook(self, position: Position) -> Option<Facts> {
        (!self.agent.checks.is_hooked && self.program.has_hook(position)).then(|| self.begin(Task::Hook))
    }

    fn next_guardrail(self, guardrails: &[Guardrail]) -> Option<Facts> {
        let guardrail = guardrails.get(self.agent.checks.passed)?;
        let task = Task::Judge(guardrail.name.clone());
        Some(if matches!(guardrail.judge, Judge::Model(_)) {
            self.begin_if_affordable(task)
        } else {
            self.begin(task)
        })
    }

    /// The guardrail with this name, of those that look at its text now.
    pub(super) fn guardrail(self, name: &str) -> Option<&'a Guardrail> {
        let is_prompt = matches!(self.agent.phase, Phase::Prompt(_));
        let all = if is_prompt { &self.program.input_guardrails } else { &self.program.output_guardrails };
        all.iter().find(|guardrail| guardrail.name == name)
    }

    pub(super) fn begin(self, task: Task) -> Facts {
        self.says([Fact::Began(task)])
    }

    /// Whether the caller has asked it to stop. An agent that is a tool is one call, which is let finish.
    pub(super) fn is_stopping(self) -> bool {
        self.run.is_stopping && !self.agent.is_below_tool()
    }

    pub(super) fn end_as(self, outcome: Outcome, reason: impl Into<String>) -> Facts {
        self.end(Some(End::new(outcome, reason)))
    }

    /// If it is a tool, its end is the result of its call.
    pub(super) fn end(self, end: Option<End>) -> Facts {
        let result = match &end {
            None => ToolResult::Value(self.agent.text().into()),
            Some(End { outcome, reason, .. }) => {
                ToolResult::Error(format!("The agent gave no answer ({}). {reason}", in_words(outcome)))
            }
        };
        let call = self.agent.parent.zip(self.agent.opening.call);
        let settled = call.map(|(parent, call)| (parent, Fact::CallSettled { call, result }));
        [(self.id, Fact::Ended(end))].into_iter().chain(settled).collect()
    }

    /// For an end that a retry may undo. Below a tool there is a model to tell, and below a flow a function.
    pub(super) fn cut_short(self, end: End) -> Facts {
        let is_asked = |view: &Self| view.agent.opening.call.is_some() || view.agent.opening.order.is_some();
        match self.lineage().find(is_asked).map(|asked| asked.agent.parent.zip(asked.agent.opening.order)) {
            Some(Some((flow, order))) => vec![(flow, Fact::Settled { order, result: Err(end) })],
            Some(None) => self.end(Some(end)),
            None => vec![(ROOT, Fact::Halted(end))],
        }
    }
}

fn in_words(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Failed => "failed",
        Outcome::Rejected => "rejected",
        Outcome::Refused { .. } | Outcome::InvalidAnswer { .. } => "refused",
        Outcome::TurnLimit => "turn limit",
        Outcome::CutOff => "cut off",
        Outcome::Stopped => "stopped",
        Outcome::Cancelled => "cancelled",
        Outcome::TimedOut => "timed out",
        Outcome::OverBudget { .. } => "over budget",
    }
}
