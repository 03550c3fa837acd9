//! Puts the pieces of live text in order. They may be lost or repeated, and the record has the last word.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::Event;
use crate::protocol::model_call::Span;
use crate::run::earlier::protocol::live::Piece;
use crate::run::position::Told;

/// By the id of each call.
#[derive(Default)]
pub(super) struct Replies {
    open: HashMap<String, Reply>,
    finished: HashSet<String>,
}

#[derive(Default)]
struct Reply {
    agent: String,
    /// Whether its `ModelCall` has been told. Until then its pieces are kept back.
    is_announced: bool,
    /// Each attempt that has been heard. Only the last one counts.
    attempts: Vec<String>,
    text: Passage,
    reasoning: Passage,
}

#[derive(Default)]
struct Passage {
    heard: String,
    /// How much of that has been told. An earlier stream may have told more, or another attempt's.
    told: Told,
    is_from_earlier: bool,
}

impl Replies {
    /// For a stream that goes on from one that has told so much of each reply's text and reasoning.
    pub fn after(told: &BTreeMap<String, [Told; 2]>) -> Self {
        let reply = |(call, told): (&String, &[Told; 2])| {
            let [text, reasoning] =
                told.map(|told| Passage { heard: String::new(), told, is_from_earlier: true });
            (call.clone(), Reply { text, reasoning, ..Reply::default() })
        };
        Self { open: told.iter().map(reply).collect(), finished: HashSet::new() }
    }

    pub fn knows(&self, call: &str) -> bool {
        self.open.contains_key(call) || self.has_finished(call)
    }

    pub fn has_finished(&self, call: &str) -> bool {
        self.finished.contains(call)
    }

    pub fn announce(&mut self, call: &str, agent: &str) -> Vec<Event> {
        let reply = self.reply(call, agent);
        reply.is_announced = true;
        reply.tell(call)
    }

    pub fn hear(&mut self, piece: Piece) -> Vec<Event> {
        if self.has_finished(&piece.call) {
            return Vec::new();
        }
        let (reply, mut events) = (self.reply(&piece.call, &piece.agent), Vec::new());
        if !reply.attempts.contains(&piece.attempt) {
            events.extend(reply.begin_again(&piece.call));
            reply.attempts.push(piece.attempt);
        } else if reply.attempts.last() != Some(&piece.attempt) {
            return events;
        }
        reply.text.add(&piece.text);
        reply.reasoning.add(&piece.reasoning);
        events.extend(reply.tell(&piece.call));
        events
    }

    /// Tells what is missing of the whole reply, as the record has it.
    pub fn finish(&mut self, call: &str, agent: &str, text: &str, reasoning: &str) -> Vec<Event> {
        if !self.finished.insert(call.to_owned()) {
            return Vec::new();
        }
        let mut reply = self.open.remove(call).unwrap_or_default();
        (reply.agent, reply.is_announced) = (agent.to_owned(), true);
        let fits = reply.text.told.begins(text) && reply.reasoning.told.begins(reasoning);
        let discard = if fits { None } else { reply.discard(call) };
        (reply.text.heard, reply.reasoning.heard) = (text.to_owned(), reasoning.to_owned());
        discard.into_iter().chain(reply.tell(call)).collect()
    }

    fn reply(&mut self, call: &str, agent: &str) -> &mut Reply {
        let reply = self.open.entry(call.to_owned()).or_default();
        agent.clone_into(&mut reply.agent);
        reply
    }
}

impl Reply {
    fn tell(&mut self, call: &str) -> Vec<Event> {
        if !self.is_announced {
            return Vec::new();
        }
        let discard = if self.text.has_strayed() || self.reasoning.has_strayed() {
            let heard =
                [&mut self.text, &mut self.reasoning].map(|passage| std::mem::take(&mut passage.heard));
            let discard = self.discard(call);
            [self.text.heard, self.reasoning.heard] = heard;
            discard
        } else {
            None
        };
        let (agent, reply_id) = (|| self.agent.clone(), || call.to_owned());
        let reasoning = self.reasoning.untold().map(|text| Event::Reasoning {
            agent: agent(),
            reply_id: reply_id(),
            text,
        });
        let text = self.text.untold().map(|text| Event::Text { agent: agent(), reply_id: reply_id(), text });
        discard.into_iter().chain(reasoning).chain(text).collect()
    }

    /// The server repeats old attempts to a new stream. What an earlier stream has told may be from a later one.
    fn begin_again(&mut self, call: &str) -> Option<Event> {
        if !(self.text.is_from_earlier || self.reasoning.is_from_earlier) {
            return self.discard(call);
        }
        for passage in [&mut self.text, &mut self.reasoning] {
            (passage.heard, passage.is_from_earlier) = (String::new(), true);
        }
        None
    }

    /// Forgets what has been heard, and says so if any of it was told.
    fn discard(&mut self, call: &str) -> Option<Event> {
        let told = [&mut self.text, &mut self.reasoning].map(|passage| std::mem::take(passage).told.len());
        (told != [0, 0]).then(|| Event::Discard { agent: self.agent.clone(), reply_id: call.to_owned() })
    }
}

impl Passage {
    /// A span that would leave a gap is dropped.
    fn add(&mut self, span: &Span) {
        let new = self.heard.len().checked_sub(span.offset).and_then(|known| span.content.get(known..));
        self.heard.push_str(new.unwrap_or_default());
    }

    fn untold(&mut self) -> Option<String> {
        let new = self.heard.get(self.told.len()..).filter(|new| !new.is_empty())?.to_owned();
        self.told = self.told.and(&new);
        Some(new)
    }

    /// Whether it has now been heard as far as an earlier stream had told it, and is not the same.
    fn has_strayed(&mut self) -> bool {
        self.heard.len() >= self.told.len()
            && std::mem::take(&mut self.is_from_earlier)
            && !self.told.begins(&self.heard)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ATTEMPTS: [&str; 3] = ["Il était une", "Once up", "Once upon a time — 終わり"];

    fn pieces(random: &mut fastrand::Rng) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for text in ATTEMPTS {
            let cuts: Vec<usize> = text.char_indices().map(|(index, _)| index).chain([text.len()]).collect();
            for (index, end) in cuts.iter().enumerate() {
                let offset = cuts[index.saturating_sub(random.usize(1..3))];
                let (call, agent, attempt) = ("call".to_owned(), "agent".to_owned(), text.to_owned());
                let text = Span { offset, content: text[offset..*end].to_owned() };
                pieces.push(Piece { call, agent, attempt, text, reasoning: Span::default() });
            }
        }
        pieces
    }

    #[test]
    fn a_stream_that_goes_on_tells_only_the_rest_or_discards_what_was_told() {
        for (earlier, discards) in
            [("Once upon", 0), ("Il était", 1), ("Once upon a time — 終わり, and longer", 1)]
        {
            let told = [("call".to_owned(), [Told::default().and(earlier), Told::default()])].into();
            let mut replies = Replies::after(&told);
            let mut events = replies.announce("call", "agent");
            let last_attempt = pieces(&mut fastrand::Rng::with_seed(1))
                .into_iter()
                .filter(|piece| piece.attempt == ATTEMPTS[2]);
            events.extend(last_attempt.flat_map(|piece| replies.hear(piece)));
            events.extend(replies.finish("call", "agent", ATTEMPTS[2], ""));

            assert_eq!(
                events.iter().filter(|event| matches!(event, Event::Discard { .. })).count(),
                discards
            );
            let show = |shown: String, event| {
                if let Event::Text { text, .. } = event { shown + &text } else { String::new() }
            };
            assert_eq!(events.into_iter().fold(earlier.to_owned(), show), ATTEMPTS[2]);
        }
    }

    #[test]
    fn whatever_is_lost_repeated_or_late_the_pieces_add_up_to_the_reply() {
        for seed in 0..500 {
            let (mut random, mut replies, mut events) =
                (fastrand::Rng::with_seed(seed), Replies::default(), Vec::new());
            let mut heard: Vec<Piece> = (0..2).flat_map(|_| pieces(&mut random)).collect();
            let (one, other) = (random.usize(..heard.len()), random.usize(..heard.len()));
            heard.swap(one, other);
            for (index, piece) in heard.into_iter().enumerate() {
                events
                    .extend((index == one).then(|| replies.announce("call", "agent")).into_iter().flatten());
                events.extend((random.u8(..10) > 0).then(|| replies.hear(piece)).into_iter().flatten());
            }
            events.extend(replies.finish("call", "agent", ATTEMPTS[2], ""));

            let mut shown = String::new();
            for event in events {
                match event {
                    Event::Text { text, .. } => shown.push_str(&text),
                    _ => shown.clear(),
                }
                assert!(ATTEMPTS.iter().any(|attempt| attempt.starts_with(&shown)), "seed {seed}: {shown}");
            }
            assert_eq!(shown, ATTEMPTS[2], "seed {seed}");
        }
    }
}
