//! What a fact does to its own agent.

use std::collections::BTreeMap;

use conductor_ai::{Message, ModelReply, ToolResult};

use crate::files::long;
use crate::journal::{
    Answer, Awaited, Fact, Fork, Imported, Kept, Millis, ModelUse, Opening, Output, Reply, Said, Task,
    Verdict,
};
use crate::machine::state::{Checks, Pick, Pressure, Stage, TeamRun, Turn};
use crate::machine::{AgentRun, Call, FlowRun, Phase};
use crate::protocol::compaction::compacted;
use crate::protocol::record::Entry as Line;
use crate::protocol::usage::Used;

impl AgentRun {
    pub(super) fn new(mut opening: Opening, since: Millis) -> Self {
        let history = std::mem::take(&mut opening.history);
        let mut agent = Self {
            parent: None,
            path: Vec::new(),
            since,
            phase: Phase::Prompt(opening.prompt.clone()),
            checks: Checks::default(),
            state: if opening.shares_state {
                opening.state.clone()
            } else {
                std::mem::take(&mut opening.state)
            },
            said: Vec::new(),
            compacted: None,
            pressure: Pressure::default(),
            inherited: 0,
            is_instructed: false,
            discovered: None,
            turns: 0,
            refusals: BTreeMap::new(),
            signals: [].into(),
            held: BTreeMap::new(),
            used: Used::default(),
            reported: Used::default(),
            team: TeamRun::default(),
            flow: FlowRun::default(),
            is_call: false,
            revised: None,
            set_aside: None,
            open_steps: 0,
            has_long_result: false,
            is_reviewed: false,
            cut_short: String::new(),
            opening,
        };
        for message in history {
            agent.add_line(Line::new(message, true));
        }
        agent
    }

    pub(super) fn apply(&mut self, fact: &Fact) {
        match fact {
            Fact::Admitted => {
                let mut prompt = Message::user(self.text());
                if let Message::User { media, .. } = &mut prompt {
                    media.clone_from(&self.opening.media);
                }
                self.say(prompt, false);
                self.enter(Phase::Working);
            }
            Fact::Forked(fork) => self.go_on_from(fork),
            Fact::Instructed(text) => {
                self.is_instructed = true;
                let line = Line { private: true, ..Line::new(Message::system(text), false) };
                self.inherited += usize::from(self.inherited > 0 && !text.is_empty());
                self.said.splice(0..0, (!text.is_empty()).then_some(line));
            }
            Fact::Compacted(done) => {
                let whole = self.compacted.take().unwrap_or_else(|| self.said.clone());
                self.compacted = Some(compacted(whole, done.from, done.summary.as_deref()));
                (self.pressure.tokens, self.pressure.is_compacted) = (0, true);
            }
            Fact::AnswerRefused(refusal) => self.change_turn(|turn| turn.refusal = Some(refusal.clone())),
            Fact::CallSettled { call, result } => self.settle(*call, result.clone()),
            Fact::CallChanged { call, arguments } => {
                if let Some(call) = self.call_mut(*call) {
                    (call.call.arguments, call.stage) = (arguments.clone(), Stage::Unchecked);
                }
            }
            Fact::Noted(note) => self.change_turn(|turn| turn.notes.push(note.clone())),
            Fact::TurnEnded { signals } => self.end_turn(*signals),
            Fact::Picked { speaker, note } => {
                self.team.pick = speaker.clone().map_or(Pick::Done, Pick::Speaker);
                self.team.transcript.extend(note.clone());
            }
            Fact::Planned(turns) => self.team.plan = Some(turns.clone()),
            Fact::Proposed(calls) => {
                let mut reply = ModelReply::default();
                reply.tool_calls.clone_from(calls);
                let mut turn = Turn::new(reply);
                turn.calls.iter_mut().for_each(|call| call.is_decoded = self.is_call);
                self.enter(Phase::Turn(turn));
            }
            Fact::PlanFailed(reason) => self.team.plan_failure = Some(reason.clone()),
            Fact::Answered(text) => self.enter(Phase::Answer(text.clone())),
            Fact::Transferred(transfer) => self.enter(Phase::Transferred(transfer.clone())),
            Fact::Ended(None) => self.enter(Phase::Answered(self.text().to_owned())),
            Fact::Ended(Some(end)) => {
                // Its checks stay, since they say what may be shown of the turn.
                self.phase = Phase::Unanswered(end.clone(), self.take_turn());
            }
            Fact::Signalled(text) => self.signals.push_back(text.clone()),
            Fact::Imported(imported) => self.import(imported),
            _ => {}
        }
    }

    fn import(&mut self, imported: &Imported) {
        match imported {
            Imported::Opening(said) | Imported::News(said) => {
                said.iter().map(Line::from).for_each(|line| self.add_line(line));
                if matches!(imported, Imported::Opening(_)) {
                    self.inherited = self.said.len();
                }
                self.enter(Phase::Working);
            }
            Imported::Turn { reply, results } => {
                let mut turn = Turn::new(reply.clone());
                let known = self.take_turn().map(|turn| turn.calls).unwrap_or_default();
                for (call, known) in turn.calls.iter_mut().zip(known) {
                    // A hook may have mended a garbled call.
                    if call.call.id == known.call.id && (!known.is_garbled || call.call == known.call) {
                        *call = Call { call: call.call.clone(), ..known };
                    }
                }
                self.enter(Phase::Turn(turn));
                for (call, result) in results {
                    self.set_stage(*call, Stage::Checked(result.clone()));
                }
            }
            Imported::Place { session, state, turns } => {
                (self.opening.session, self.state, self.turns) = (session.clone(), state.clone(), *turns);
            }
        }
    }

    pub(super) fn finish(&mut self, task: &Task, output: &Output) {
        match (task, output) {
            (Task::Hook, Output::Text(replacement)) => {
                self.checks.is_hooked = true;
                self.replace_text(replacement.as_deref());
            }
            (Task::Hook, Output::Rewritten(reply)) => {
                self.checks.is_hooked = true;
                if let Some(reply) = reply {
                    self.change_turn(|turn| turn.rewrite(reply.clone()));
                }
            }
            (_, Output::Judged(Verdict::Passed, _)) => self.checks.passed += 1,
            (_, Output::Judged(Verdict::Replaced(text), _)) => {
                self.checks.passed += 1;
                self.replace_text(Some(text));
            }
            // One that has not let the text pass is followed by the agent's end.
            (Task::Wait(Awaited::Review { .. }), Output::Answered(answer)) => {
                self.checks.passed += 1;
                self.is_reviewed |= !matches!(self.phase, Phase::Prompt(_));
                self.replace_text(if let Answer::Responded(text) = answer { text.as_str() } else { None });
            }
            (Task::Wait(Awaited::Approval(_)), _) => self.change_turn(|turn| turn.is_decided = true),
            (_, Output::Discovered(tools)) => self.discovered = Some(tools.clone()),
            (Task::Model(ModelUse::Reply), Output::Replied(reply)) => self.open_turn(reply),
            (Task::Model(ModelUse::Summary { .. }), Output::Replied(_)) => self.pressure.is_compacted = true,
            (_, Output::TooLong) => (self.pressure.is_too_long, self.pressure.is_compacted) = (true, false),
            (Task::CheckCalls(calls), Output::CallsChecked(checks)) => {
                for (call, check) in calls.iter().zip(checks) {
                    if let Some(call) = self.call_mut(*call) {
                        call.check(check);
                    }
                }
            }
            (Task::Call(call), Output::Returned(result, changes)) => {
                if let Some(call) = self.call_mut(*call) {
                    (call.stage, call.changes) = (Stage::Returned(result.clone()), changes.clone());
                }
            }
            (Task::CheckResults(calls), Output::ResultsChecked(checks)) => {
                for (call, check) in calls.iter().zip(checks) {
                    if let Some(call) = self.call_mut(*call) {
                        call.check_result(check);
                    }
                }
            }
            (_, Output::Delegated(done)) => {
                done.state.iter().for_each(|state| self.state.clone_from(state));
                done.ending.iter().for_each(|answer| self.say(Message::assistant(answer), false));
            }
            (_, Output::Continued(left)) => {
                let own = std::mem::replace(&mut self.state, left.state.clone());
                self.state.extend(own);
                left.messages.iter().for_each(|message| self.add_line(Line::new(message.clone(), true)));
                self.opening.behind = None;
            }
            (Task::Test(question), Output::Held(holds)) => _ = self.held.insert(question.clone(), *holds),
            _ => {}
        }
    }

    pub(super) fn enter(&mut self, phase: Phase) {
        (self.phase, self.checks) = (phase, Checks::default());
    }

    fn say(&mut self, message: Message, private: bool) {
        self.add_line(Line { private, ..Line::new(message, false) });
    }

    fn add_line(&mut self, line: Line) {
        if let Message::Tool { result: ToolResult::Value(value), .. } = &line.message {
            self.has_long_result |= !long::cuts_in(value).is_empty();
        }
        if let Some(lines) = &mut self.compacted {
            lines.push(line.clone());
        }
        self.said.push(line);
    }

    fn replace_text(&mut self, replacement: Option<&str>) {
        match (&mut self.phase, replacement) {
            (Phase::Prompt(text) | Phase::Answer(text), Some(new)) => new.clone_into(text),
            (Phase::Turn(turn), Some(new)) => new.clone_into(&mut turn.reply.text),
            _ => {}
        }
    }

    fn change_turn(&mut self, change: impl FnOnce(&mut Turn)) {
        if let Phase::Turn(turn) = &mut self.phase {
            change(turn);
        }
    }

    fn take_turn(&mut self) -> Option<Turn> {
        if let Phase::Turn(turn) = std::mem::replace(&mut self.phase, Phase::Working) {
            Some(turn)
        } else {
            None
        }
    }

    pub(super) fn call_mut(&mut self, index: usize) -> Option<&mut Call> {
        if let Phase::Turn(turn) = &mut self.phase { turn.calls.get_mut(index) } else { None }
    }

    pub(super) fn set_stage(&mut self, index: usize, stage: Stage) {
        if let Some(call) = self.call_mut(index) {
            call.stage = stage;
        }
    }

    pub(super) fn settle(&mut self, index: usize, result: ToolResult) {
        let has_run = matches!(result, ToolResult::Value(_))
            || self.call(index).is_some_and(|call| matches!(call.stage, Stage::Running));
        self.set_stage(index, if has_run { Stage::Returned(result) } else { Stage::Withheld(result) });
    }

    fn open_turn(&mut self, reply: &Reply) {
        self.pressure = Pressure { tokens: reply.usage.input, ..Pressure::default() };
        self.enter(Phase::Turn(Turn::new(reply.reply.clone())));
        for (call, error) in &reply.garbled {
            self.settle(*call, error.clone());
            if let Some(call) = self.call_mut(*call) {
                call.is_garbled = true;
            }
        }
    }

    fn go_on_from(&mut self, Fork { conversation, turns, reply, kept }: &Fork) {
        conversation.iter().map(Line::from).for_each(|line| self.add_line(line));
        (self.inherited, self.turns) = (self.said.len(), *turns);
        self.enter(Phase::Turn(Turn::new(reply.clone())));
        self.checks.is_hooked = true;
        for (index, Kept { result, changes, is_checked }) in kept {
            if let Some(call) = self.call_mut(*index) {
                let stage = if *is_checked { Stage::Checked } else { Stage::Returned };
                (call.stage, call.changes) = (stage(result.clone()), changes.clone());
            }
        }
    }

    fn end_turn(&mut self, signals: usize) {
        self.state = self.latest_state();
        let Some(turn) = self.take_turn() else { return };
        turn.refusal_keys().into_iter().for_each(|key| *self.refusals.entry(key).or_default() += 1);
        let Turn { reply, calls, refusal, notes, .. } = turn;
        let results: Vec<_> =
            calls.iter().filter_map(|call| Some(Message::tool(&call.call, call.result()?.clone()))).collect();
        self.say(Message::Assistant(reply), refusal.is_some());
        let signals: Vec<_> = self.signals.drain(..self.signals.len().min(signals)).collect();
        results
            .into_iter()
            .chain(notes.into_iter().map(Message::user))
            .for_each(|message| self.say(message, false));
        if let Some(refusal) = refusal {
            self.say(Message::user(refusal.feedback), true);
        }
        for signal in signals {
            self.say(Message::user(signal), false);
        }
        self.turns += 1;
        self.held.clear();
    }
}

impl From<&Said> for Line {
    fn from(said: &Said) -> Self {
        Self { private: said.is_private, ..Self::new(said.message.clone(), said.is_history) }
    }
}
