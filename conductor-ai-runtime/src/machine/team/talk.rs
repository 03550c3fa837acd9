//! Teams whose members take turns, each with the transcript so far.

use regex::RegexBuilder;

use crate::Outcome;
use crate::journal::{Awaited, Fact, ModelUse, Question, Task};
use crate::machine::program::{Handoff, Picker, Shape};
use crate::machine::state::Pick;
use crate::machine::{Facts, Phase, View};
use crate::protocol::limits::OUT_OF_TOKENS;
use crate::protocol::payload::DONE;
use crate::protocol::prompts::{self, ROUTER_MAX_TOKENS};

pub(in crate::machine) fn router_cut_off(reason: &str) -> String {
    if reason != OUT_OF_TOKENS {
        return reason.to_owned();
    }
    format!(
        "the router's reply reached its limit of {ROUTER_MAX_TOKENS} tokens; route with a model that reasons less"
    )
}

impl Picker {
    /// Whether the team's own model sums up what its members have said.
    pub(in crate::machine) fn has_last_word(&self) -> bool {
        matches!(self, Self::Model(_) | Self::Function | Self::Swarm(_))
    }
}

impl View<'_> {
    pub(super) fn next_in_talk(self, picker: &Picker) -> Facts {
        match &self.agent.team.pick {
            Pick::Speaker(name) => self.ask(name, None),
            Pick::Done if picker.has_last_word() => {
                self.unless_stopping(self.begin_if_affordable(Task::Model(ModelUse::SumUp)))
            }
            Pick::Done => self.says([Fact::Answered(self.transcript())]),
            Pick::Open => self.pick(picker),
        }
    }

    fn pick(self, picker: &Picker) -> Facts {
        let heard = self.agent.team.heard;
        match self.agent.held.get(&Question::Until) {
            None if heard > 0 && self.program.questions.contains(&Question::Until) => {
                return self.begin(Task::Test(Question::Until));
            }
            Some(true) => return self.picks(None),
            _ => {}
        }
        let is_at_limit = heard >= self.program.max_turns as usize;
        let names: Vec<String> = self.program.members().iter().map(|member| member.name.clone()).collect();
        let last = self.last_member().and_then(|(_, last)| names.iter().position(|name| name == last.name()));
        match picker {
            Picker::Swarm(_) if heard == 0 => self.picks(names.first()),
            Picker::Swarm(rules) => self.hand_off(rules, is_at_limit),
            Picker::Model(_) | Picker::Function if is_at_limit => self.end_unfinished(),
            _ if is_at_limit => self.picks(None),
            Picker::Model(_) => self.unless_stopping(self.begin_if_affordable(Task::Model(ModelUse::Route))),
            Picker::Function => self.begin(Task::Route),
            Picker::Person => self.unless_stopping(self.begin(Task::Wait(Awaited::Selection(names)))),
            Picker::InTurn(followers) => {
                let allowed = last.and_then(|last| followers.get(last)).unwrap_or(&names);
                let is_later = |name: &&String| names.iter().position(|other| other == *name) > last;
                self.picks(allowed.iter().find(is_later).or(allowed.first()))
            }
            Picker::Random(followers) => {
                let allowed = last.and_then(|last| followers.get(last)).unwrap_or(&names);
                self.picks(allowed.get(self.chance(allowed.len())))
            }
        }
    }

    fn picks(self, speaker: Option<&String>) -> Facts {
        self.says([Fact::Picked { speaker: speaker.cloned(), note: None }])
    }

    fn end_unfinished(self) -> Facts {
        self.end_as(Outcome::TurnLimit, "the members had not finished; allow more turns")
    }

    /// To whoever the speaker has transferred to, or else to the agent of the first rule that holds.
    fn hand_off(self, rules: &[Handoff], is_at_limit: bool) -> Facts {
        let Some((_, speaker)) = self.last_member() else { return self.picks(None) };
        let mut next =
            if let Phase::Transferred(transfer) = &speaker.phase { Some(&transfer.to) } else { None };
        for (index, rule) in rules.iter().enumerate() {
            if next.is_none() && rule.from.iter().any(|from| from == speaker.name()) {
                match self.agent.held.get(&Question::Handoff(index)) {
                    Some(holds) => next = holds.then_some(&rule.to),
                    None => return self.begin(Task::Test(Question::Handoff(index))),
                }
            }
        }
        if next.is_some() && is_at_limit { self.end_unfinished() } else { self.picks(next) }
    }

    pub(in crate::machine) fn routed_to(self, speaker: Option<String>) -> Facts {
        let is_known = |name: &String| self.program.members().iter().any(|member| member.name == *name);
        let speaker = speaker.filter(is_known);
        self.says([Fact::Picked {
            note: speaker.as_ref().map(|name| format!("[coordinator -> {name}]")),
            speaker,
        }])
    }

    /// The first that the `reply` names, unless it ends by saying that the work is done. Any other is for its next reply.
    pub(in crate::machine) fn member_named_in(self, reply: &str) -> Option<String> {
        let mut names: Vec<&String> = self.program.members().iter().map(|member| &member.name).collect();
        // Longest first, so that `tax-law` is not taken for `tax`.
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        let last_word = reply.rsplit(|letter: char| !letter.is_alphanumeric()).find(|word| !word.is_empty());
        if last_word == Some(DONE) && !names.iter().any(|name| name.eq_ignore_ascii_case(DONE)) {
            return None;
        }
        let place_of = |name: &&String| {
            let pattern = format!(r"\b{}\b", regex::escape(name));
            let word = RegexBuilder::new(&pattern).unicode(false).case_insensitive(true).build().ok()?;
            Some(word.find(reply)?.start())
        };
        let found = names.into_iter().filter_map(|name| Some((place_of(&name)?, name)));
        found.min_by_key(|(place, _)| *place).map(|(_, name)| name.clone())
    }

    pub(in crate::machine) fn router_instructions(self) -> Option<String> {
        let Shape::Talk(Picker::Model(own)) = &self.program.team.as_ref()?.shape else { return None };
        let members =
            self.program.members().iter().map(|member| (&*member.name, member.description.as_deref()));
        Some(prompts::router_instructions(own, &self.program.name, members))
    }

    pub(in crate::machine) fn summary_instructions(self) -> String {
        prompts::summary_instructions(&self.program.instructions)
    }
}
