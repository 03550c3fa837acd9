//! What each fact does to a run. Nothing here decides, or asks the program, so a stored run always folds to the same state.
//!
//! A fact that does not fit the state changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use conductor_ai::__runtime::FlowRequest;
use conductor_ai::{Message, ModelReply, TokenUsage, ToolCall, ToolResult};
use serde_json::json;

use super::state::{Checks, Closed, Pick, Pressure, Stage, Turn};
use super::{AgentRun, Call, Link, Phase, Run, Step};
use crate::files::long;
use crate::journal::{
    Answer, Awaited, CallCheck, Changes, Entry, Fact, Failure, Fork, Id, Imported, Kept, Millis, ModelUse,
    Opening, Output, Reply, ResultCheck, Said, Task, Verdict,
};
use crate::protocol::compaction::compacted;
use crate::protocol::record::Entry as Line;

/// What the refusals of an answer are counted under.
pub(super) fn answer_key(guardrail: &str) -> String {
    format!("answer/{guardrail}")
}

impl Run {
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut run = Self::default();
        for entry in entries {
            run.apply(entry);
        }
        run
    }

    pub fn apply(&mut self, Entry { time, agent, fact }: &Entry) {
        let (id, time, agent) = (self.length, *time, *agent);
        let since_last = time.saturating_sub(self.changed);
        (self.length, self.changed) = (id + 1, time);
        match fact {
            Fact::Opened(opening) => self.open(id, agent, opening, time),
            Fact::Began(task) => self.begin(id, agent, task, time),
            Fact::AttemptFailed { step, failure } => self.note_failure(*step, failure, time),
            Fact::Finished { step, output } => self.finish(*step, output),
            Fact::MessagesTaken { call, count } => {
                let has_waited =
                    self.agents.get(&agent).and_then(|agent| agent.call(*call)).is_some_and(Call::has_begun);
                self.change_upwards(agent, |agent| agent.used.tool_calls += u64::from(!has_waited));
                let messages: Vec<_> = self.inbox.drain(..self.inbox.len().min(*count)).collect();
                let result = ToolResult::Value(json!({"messages": messages}));
                self.change(agent, |agent| agent.settle(*call, result));
            }
            Fact::Heard { members, lines } => self.hear(agent, members, lines),
            Fact::Halted(end) => self.halt = Some(end.clone()),
            Fact::Shown { written: [text, _], .. } => {
                self.change(agent, |agent| agent.cut_short.clone_from(text))
            }
            Fact::Branched(all) => {
                let history = || {
                    self.root().iter().flat_map(|root| &root.said).map(|said| said.message.clone()).collect()
                };
                self.branched = Some(all.clone().unwrap_or_else(history));
                self.change(agent, |agent| agent.enter(Phase::Answered(String::new())));
            }
            Fact::Settled { order, result } => self.settle_order(agent, *order, result.clone()),
            Fact::Skipped(time) => self.skipped = self.skipped.saturating_add(*time),
            Fact::Retried => self.revive(time, since_last),
            Fact::MessageSent(message) => self.inbox.push_back(message.clone()),
            Fact::StopAsked => self.is_stopping = true,
            Fact::Paused => self.is_paused = true,
            Fact::Resumed => self.is_paused = false,
            _ => self.change(agent, |agent| agent.apply(fact)),
        }
        if matches!(fact, Fact::Ended(_) | Fact::Transferred(_) | Fact::Branched(_)) {
            self.hand_up_changes(agent);
            self.close(agent);
            self.report_to_flow(agent);
        }
    }

    pub(super) fn hand_up_changes(&mut self, id: Id) {
        let Some((changes, agent)) = self.shared_changes(id).zip(self.agents.get(&id)) else { return };
        let (call, Some(parent)) = (agent.opening.call, agent.parent) else { return };
        self.change(parent, |parent| match call.and_then(|index| parent.call_mut(index)) {
            Some(call) => call.changes = changes,
            None => changes.apply(&mut parent.state),
        });
    }

    pub(super) fn change(&mut self, id: Id, change: impl FnOnce(&mut AgentRun)) {
        if let Some(agent) = self.agents.get_mut(&id) {
            change(agent);
        }
    }

    /// Changes the agent and all above it.
    fn change_upwards(&mut self, id: Id, change: impl Fn(&mut AgentRun)) {
        let mut next = Some(id);
        while let Some(agent) = next.and_then(|id| self.agents.get_mut(&id)) {
            change(agent);
            next = agent.parent;
        }
    }

    fn open(&mut self, id: Id, above: Id, opening: &Opening, time: Millis) {
        let mut agent = AgentRun::new(opening.clone(), time);
        if let Some(parent) = self.agents.get_mut(&above) {
            let link = if let Some(call) = opening.call.and_then(|call| parent.call_mut(call)) {
                call.stage = Stage::Running;
                Link::Tool(call.call.name.clone())
            } else {
                parent.team.members.push((id, parent.said.len()));
                Link::Member(opening.name.clone())
            };
            if let Some(order) = opening.order {
                parent.flow.begin(order, id);
                agent.is_call = matches!(parent.flow.request(order), Some(FlowRequest::Call { .. }));
                agent.discovered = parent.discovered.as_ref().filter(|_| agent.is_call).cloned();
                (agent.opening.shares_state, agent.opening.state) = (true, parent.state.clone());
                agent.state.clone_from(&parent.state);
            }
            let path = parent.path.iter().cloned().chain((!agent.is_call).then_some(link));
            (agent.parent, agent.path, agent.revised) = (Some(above), path.collect(), parent.revised.clone());
        }
        if opening.call.is_some() {
            self.change_upwards(above, |agent| agent.used.tool_calls += 1);
        }
        self.agents.insert(id, agent);
        self.open.insert(id);
    }

    /// With all that is open below it.
    pub(super) fn close(&mut self, id: Id) -> Closed {
        let mut closed = BTreeSet::from([id]);
        for below in self.open.range(id..) {
            if self.agents[below].parent.is_some_and(|parent| closed.contains(&parent)) {
                closed.insert(*below);
            }
        }
        let open = self.steps.range(id..).filter(|(_, step)| closed.contains(&step.agent));
        let steps: Vec<Id> = open.map(|(step, _)| *step).collect();
        closed.retain(|agent| self.open.remove(agent));
        (
            closed.into_iter().collect(),
            steps.iter().filter_map(|step| self.steps.remove_entry(step)).collect(),
        )
    }

    fn begin(&mut self, id: Id, agent: Id, task: &Task, since: Millis) {
        if let Task::Call(index) | Task::Wait(Awaited::Question(index) | Awaited::Message(index)) = task {
            self.change(agent, |agent| agent.set_stage(*index, Stage::Running));
            self.change_upwards(agent, |agent| agent.used.tool_calls += 1);
        }
        self.change(agent, |agent| {
            agent.open_steps += 1;
            agent.flow.is_due |= matches!(task, Task::Flow);
            if let Task::Step(order) | Task::Wait(Awaited::Input(order) | Awaited::Mail(order)) = task {
                agent.flow.begin(*order, id);
            }
        });
        self.steps.insert(
            id,
            Step { agent, task: task.clone(), since, failures: 0, failure: None, attempt_from: id },
        );
    }

    pub(super) fn remove_step(&mut self, id: Id) -> Option<Step> {
        let step = self.steps.remove(&id)?;
        self.change(step.agent, |agent| agent.open_steps -= 1);
        Some(step)
    }

    fn note_failure(&mut self, step: Id, failure: &Failure, time: Millis) {
        let Some(step) = self.steps.get_mut(&step) else { return };
        (step.failures, step.attempt_from) = (step.failures.saturating_add(1), self.length);
        step.failure =
            failure.retry.as_ref().map(|retry| (Box::new(failure.clone()), time.saturating_add(retry.pause)));
        let agent = step.agent;
        if let Some((model, usage)) = failure.spent.as_ref().filter(|(_, usage)| usage.total() > 0) {
            self.spend(agent, model, *usage, None);
        }
    }

    fn spend(&mut self, agent: Id, model: &str, usage: TokenUsage, estimate: Option<TokenUsage>) {
        self.change_upwards(agent, |agent| {
            *agent.reported.tokens.entry(model.to_owned()).or_default() += usage;
            *agent.used.tokens.entry(model.to_owned()).or_default() += estimate.unwrap_or(usage);
        });
    }

    fn finish(&mut self, step: Id, output: &Output) {
        let Some(Step { agent, task, .. }) = self.remove_step(step) else { return };
        if let Output::Replied(reply) | Output::Judged(_, Some(reply)) = output {
            self.spend(agent, &reply.model, reply.usage, reply.estimate);
        }
        if let Output::Delegated(done) = output {
            done.usage.iter().for_each(|(model, usage)| self.spend(agent, model, *usage, None));
        }
        self.change(agent, |agent| agent.finish(&task, output));
        self.finish_in_flow(agent, &task, output);
    }

    fn hear(&mut self, team: Id, members: &[Id], lines: &[String]) {
        let Some(before) = self.agents.get(&team).map(|team| &team.state) else { return };
        let left = members.iter().filter_map(|member| self.agents.get(member));
        let changes: Vec<_> = left.map(|member| Changes::between(before, &member.state)).collect();
        self.change(team, |team| {
            for changes in &changes {
                changes.apply(&mut team.state);
            }
            team.team.heard += members.len();
            team.team.transcript.extend_from_slice(lines);
            if !members.is_empty() {
                (team.team.pick, team.held) = Default::default();
            }
        });
    }

    /// Its attempts and its time begin afresh.
    fn revive(&mut self, time: Millis, halted_for: Millis) {
        (self.halt, self.is_paused) = (None, false);
        self.reopen_failed_orders(halted_for);
        self.agents.values_mut().for_each(|agent| (agent.since, agent.cut_short) = (time, String::new()));
        for step in self.steps.values_mut() {
            (step.since, step.failures, step.failure, step.attempt_from) = (time, 0, None, self.length);
        }
    }
}

impl AgentRun {
    fn new(mut opening: Opening, since: Millis) -> Self {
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
            used: crate::protocol::usage::Used::default(),
            reported: crate::protocol::usage::Used::default(),
            team: super::state::TeamRun::default(),
            flow: super::FlowRun::default(),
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

    fn apply(&mut self, fact: &Fact) {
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

    fn finish(&mut self, task: &Task, output: &Output) {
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

    fn enter(&mut self, phase: Phase) {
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

    fn call_mut(&mut self, index: usize) -> Option<&mut Call> {
        if let Phase::Turn(turn) = &mut self.phase { turn.calls.get_mut(index) } else { None }
    }

    fn set_stage(&mut self, index: usize, stage: Stage) {
        if let Some(call) = self.call_mut(index) {
            call.stage = stage;
        }
    }

    fn settle(&mut self, index: usize, result: ToolResult) {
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

impl Turn {
    fn new(reply: ModelReply) -> Self {
        let calls = reply.tool_calls.iter().map(Call::new).collect();
        Self { reply, calls, refusal: None, is_decided: false, notes: Vec::new() }
    }

    /// A call that a hook has left as it was keeps what is known of it.
    fn rewrite(&mut self, reply: ModelReply) {
        let mut earlier = std::mem::take(&mut self.calls);
        let kept = |new: &ToolCall| {
            let index = earlier.iter().position(|old| old.call == *new);
            index.map_or_else(|| Call::new(new), |index| earlier.remove(index))
        };
        self.calls = reply.tool_calls.iter().map(kept).collect();
        self.reply = reply;
    }

    /// A guardrail that refuses several calls of one turn has used one retry.
    fn refusal_keys(&self) -> BTreeSet<String> {
        let of_calls = self.calls.iter().filter_map(|call| Some(call.objection.as_ref()?.key.clone()));
        of_calls.chain(self.refusal.as_ref().map(|refusal| answer_key(&refusal.guardrail))).collect()
    }
}

impl Call {
    fn new(call: &ToolCall) -> Self {
        Self {
            call: call.clone(),
            is_decoded: false,
            is_garbled: false,
            stage: Stage::Unchecked,
            concern: None,
            needs_approval: false,
            objection: None,
            changes: Changes::default(),
        }
    }

    fn check(&mut self, check: &CallCheck) {
        let CallCheck { arguments, is_decoded, result, objection, concern, needs_approval } = check.clone();
        (self.call.arguments, self.is_decoded) = (arguments, is_decoded);
        (self.objection, self.concern, self.needs_approval) = (objection, concern, needs_approval);
        self.stage = result.map_or(Stage::Ready, Stage::Withheld);
    }

    fn check_result(&mut self, ResultCheck { replacement, objection }: &ResultCheck) {
        self.objection = objection.clone().or(self.objection.take());
        if let Some(result) = replacement.as_ref().or(self.result()) {
            self.stage = Stage::Checked(result.clone());
        }
    }
}
