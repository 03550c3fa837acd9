//! A guardrail's pattern, and its matches in a text that is still being written.

use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;
use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::primitives::StateID;
use serde::{Deserialize, Serialize};

/// It is compiled when it is first used.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Pattern {
    source: String,
    #[serde(skip)]
    regex: OnceLock<Option<Regex>>,
    #[serde(skip)]
    nfa: OnceLock<Option<NFA>>,
}

/// What is known of the next match, whatever is written later.
pub(super) enum Next {
    At(Range<usize>),
    NotBefore(usize),
}

/// The states that a search is in at one place, the most preferred first, each with the start of its match.
struct Threads {
    all: Vec<(StateID, usize)>,
    /// For each state, the latest place at which it has been reached.
    reached: Vec<usize>,
}

impl Pattern {
    pub fn new(source: &str) -> Self {
        Self { source: source.to_owned(), regex: OnceLock::new(), nfa: OnceLock::new() }
    }

    pub fn regex(&self) -> Option<&Regex> {
        self.regex.get_or_init(|| Regex::new(&self.source).ok()).as_ref()
    }

    /// No library says whether a text may yet become a match, so this steps through the automaton of `regex` itself.
    pub(super) fn next(&self, text: &str, from: usize) -> Next {
        // Where an empty text matches, any place may.
        let nfa = self.nfa.get_or_init(|| NFA::new(&self.source).ok().filter(|nfa| !nfa.has_empty()));
        let Some(nfa) = nfa else { return Next::NotBefore(from) };
        let (text, mut found) = (text.as_bytes(), None);
        let mut threads = Threads { all: Vec::new(), reached: vec![usize::MAX; nfa.states().len()] };
        for at in from..=text.len() {
            if found.is_none() {
                threads.add(nfa, nfa.start_anchored(), at, text, at);
            }
            let mut open = None;
            for (state, start) in std::mem::take(&mut threads.all) {
                match (nfa.state(state), text.get(at)) {
                    (State::Match { .. }, _) => {
                        found = Some(start..at);
                        break;
                    }
                    (_, None) => open = open.or(Some(start)),
                    (state, Some(byte)) => {
                        if let Some(next) = after(state, *byte) {
                            threads.add(nfa, next, start, text, at + 1);
                        }
                    }
                }
            }
            match (open, &found) {
                (Some(start), _) => return Next::NotBefore(start),
                (None, Some(found)) if threads.all.is_empty() => return Next::At(found.clone()),
                _ => {}
            }
        }
        Next::NotBefore(text.len())
    }
}

fn after(state: &State, byte: u8) -> Option<StateID> {
    match state {
        State::ByteRange { trans } => trans.matches_byte(byte).then_some(trans.next),
        State::Sparse(transitions) => transitions.matches_byte(byte),
        State::Dense(transitions) => transitions.matches_byte(byte),
        _ => None,
    }
}

impl Threads {
    /// Adds all that `state` leads to without reading a byte. What looks past the end of the `text` stays open.
    fn add(&mut self, nfa: &NFA, state: StateID, start: usize, text: &[u8], at: usize) {
        let mut stack = vec![state];
        while let Some(state) = stack.pop() {
            if std::mem::replace(&mut self.reached[state], at) == at {
                continue;
            }
            match nfa.state(state) {
                State::Union { alternates } => stack.extend(alternates.iter().rev()),
                State::BinaryUnion { alt1, alt2 } => stack.extend([alt2, alt1]),
                State::Capture { next, .. } => stack.push(*next),
                State::Look { look, next } if at < text.len() => {
                    stack.extend(nfa.look_matcher().matches(*look, text, at).then_some(*next));
                }
                State::Fail => {}
                _ => self.all.push((state, start)),
            }
        }
    }
}
