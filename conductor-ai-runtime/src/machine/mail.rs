//! All that comes from outside. It becomes facts, and so takes effect once, or else it is refused.

use serde_json::Value;

use super::program::Shape;
use super::state::Pick;
use super::text::as_message;
use super::{Env, Facts, Phase, Run, View};
use crate::Outcome;
use crate::journal::{Answer, End, Entry, Fact, Id, Millis, Opening, Question, ROOT};

#[derive(Clone)]
pub(crate) enum Mail {
    Signal(String),
    Message(Value),
    /// To the wait with this id.
    Answer(Id, Answer),
    Stop,
    Pause,
    Resume,
    Cancel(String),
    Retry,
    /// From a test: its flows are to take this much time for passed.
    #[cfg_attr(not(any(test, feature = "dev")), expect(dead_code, reason = "only a test sends it"))]
    Skip(Millis),
    /// From an engine that cannot go on with the run.
    Halt(End),
}

/// Why mail has had no effect.
pub(crate) enum Refused {
    HasEnded,
    /// No model of the run has a turn left in which to read a signal.
    TooLate,
    NoSuchWait,
    HasNotEnded,
    /// Its own rules have ended it so, or it has answered.
    NothingToRetry(Option<Outcome>),
}

impl Run {
    /// A new run, and its first entries. A fork has a fact after its opening.
    pub fn begin_with(opening: Opening, fork: Option<Fact>, env: Env<'_>) -> (Self, Vec<Entry>) {
        let (mut run, facts) = (Self::default(), [Fact::Opened(Box::new(opening))].into_iter().chain(fork));
        let mut entries = run.record(facts.map(|fact| (ROOT, fact)).collect(), env.now);
        entries.extend(run.advance(env));
        (run, entries)
    }

    pub fn receive(&mut self, mail: Mail, env: Env<'_>) -> Result<Vec<Entry>, Refused> {
        let of_run = |fact| Ok(vec![(ROOT, fact)]);
        let facts = match (mail, self.ending()) {
            (Mail::Retry, None) => Err(Refused::HasNotEnded),
            (Mail::Retry, Some(_)) if self.halt.is_some() => of_run(Fact::Retried),
            (Mail::Retry, Some(ending)) => {
                Err(Refused::NothingToRetry(ending.err().map(|end| end.outcome.clone())))
            }
            (Mail::Answer(id, answer), _) => {
                let wait = self.waits().find(|(open, _)| *open == id);
                let found = wait.and_then(|(_, step)| Some((self.view(step.agent, env)?, step)));
                found.map(|(view, step)| view.answer(id, step, answer)).ok_or(Refused::NoSuchWait)
            }
            (_, Some(_)) => Err(Refused::HasEnded),
            (Mail::Signal(text), _) => self.signal(&text, env),
            (Mail::Message(message), _) => of_run(Fact::MessageSent(as_message(message))),
            (Mail::Skip(time), _) => of_run(Fact::Skipped(time)),
            (Mail::Stop, _) => of_run(Fact::StopAsked),
            (Mail::Pause, _) if self.is_paused => Ok(Vec::new()),
            (Mail::Pause, _) => of_run(Fact::Paused),
            (Mail::Resume, _) if self.is_paused => of_run(Fact::Resumed),
            (Mail::Resume, _) => Ok(Vec::new()),
            (Mail::Halt(end), _) => of_run(Fact::Halted(end)),
            (Mail::Cancel(reason), _) => of_run(Fact::Halted(End::new(Outcome::Cancelled, reason))),
        };
        Ok(self.record(facts?, env.now))
    }

    /// For a run that has just been cut short: what readers have been shown of the reply at `step`.
    pub fn keep_shown(&mut self, step: Id, written: [String; 2], env: Env<'_>) -> Vec<Entry> {
        let agent = self.steps.get(&step).filter(|open| open.speaks()).map(|open| open.agent);
        self.record(agent.map(|agent| (agent, Fact::Shown { step, written })).into_iter().collect(), env.now)
    }

    /// It goes to each agent that is speaking, or else into the transcript of the innermost team that will pass it on.
    fn signal(&self, text: &str, env: Env<'_>) -> Result<Facts, Refused> {
        let agents = || {
            self.open.iter().filter_map(|id| self.view(*id, env)).filter(|view| !view.agent.is_below_tool())
        };
        let speakers = agents().filter(|view| view.will_read_signal());
        let mut facts: Facts = speakers.map(|view| (view.id, Fact::Signalled(text.to_owned()))).collect();
        if facts.is_empty() {
            let heard = Fact::Heard { members: Vec::new(), lines: vec![super::team::line_of_signal(text)] };
            facts.extend(agents().rfind(|view| view.will_read_transcript()).map(|view| (view.id, heard)));
        }
        Some(facts).filter(|facts| !facts.is_empty()).ok_or(Refused::TooLate)
    }
}

impl View<'_> {
    fn is_before_answer(self) -> bool {
        matches!(self.agent.phase, Phase::Prompt(_) | Phase::Working | Phase::Turn(_))
    }

    fn will_read_signal(self) -> bool {
        self.program.has_turns() && !self.program.is_external && self.is_before_answer() && self.may_go_on()
    }

    /// A condition that has yet to be tested may leave no member to read it.
    fn will_read_transcript(self) -> bool {
        let (own, Some(team)) = (&self.agent.team, &self.program.team) else { return false };
        let may_end = |question: Question| {
            !own.members.is_empty()
                && self.program.questions.contains(&question)
                && self.agent.held.get(&question) != Some(&false)
        };
        let has_reader = match (&team.shape, &own.pick) {
            (Shape::Plan { .. }, _) | (Shape::Talk(_), Pick::Done) => false,
            (Shape::Talk(picker), _) if picker.has_last_word() => true,
            (Shape::Talk(_), _) => {
                own.members.len() < self.program.max_turns as usize && !may_end(Question::Until)
            }
            (Shape::Parallel, _) => own.members.is_empty(),
            (Shape::Sequential, _) => {
                let gate = self.last_member().map(|(_, member)| Question::Gate(member.name().to_owned()));
                own.members.len() < team.members.len() && !gate.is_some_and(may_end)
            }
        };
        has_reader && self.is_before_answer() && !self.is_stopping()
    }
}
