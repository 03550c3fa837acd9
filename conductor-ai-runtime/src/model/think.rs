//! Tells reasoning from text, where a model begins its text with `<think>`.

use conductor_ai::provider::Live;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// The reasoning with which `text` begins, and where the rest begins.
pub(super) fn leading(text: &str) -> Option<(&str, usize)> {
    let (thought, rest) = text.trim_start().strip_prefix(OPEN)?.split_once(CLOSE)?;
    Some((thought, text.len() - rest.trim_start().len()))
}

/// Does the same for the pieces of a text. It holds back only what may still become a tag.
#[derive(Default)]
pub(super) struct Splitter {
    stage: Stage,
    held: String,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Start,
    Thinking,
    /// In the space after the reasoning.
    Gap,
    Text,
}

impl Splitter {
    pub fn add(&mut self, piece: &str, live: &Live) {
        if self.stage == Stage::Text {
            return live.text(piece);
        }
        self.held.push_str(piece);
        if self.stage == Stage::Start {
            match self.held.trim_start() {
                start if start.starts_with(OPEN) => {
                    (self.held, self.stage) = (start[OPEN.len()..].to_owned(), Stage::Thinking)
                }
                start if OPEN.starts_with(start) => return,
                _ => self.stage = Stage::Text,
            }
        }
        if self.stage == Stage::Thinking {
            let Some((thought, rest)) = self.held.split_once(CLOSE) else {
                let begun =
                    (1..CLOSE.len()).rfind(|&length| self.held.ends_with(&CLOSE[..length])).unwrap_or(0);
                return live.reasoning(self.held.drain(..self.held.len() - begun).as_str());
            };
            live.reasoning(thought);
            (self.held, self.stage) = (rest.to_owned(), Stage::Gap);
        }
        let held = std::mem::take(&mut self.held);
        let text = if self.stage == Stage::Gap { held.trim_start() } else { &held };
        if !text.is_empty() {
            self.stage = Stage::Text;
            live.text(text);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use conductor_ai::__runtime::live_to;

    use super::*;

    #[test]
    fn however_a_text_is_cut_its_pieces_add_up_to_its_two_parts() {
        for text in [
            "\n<think>é </th <b></think>\n\nSo </think> é.",
            " <thin k> a",
            "A <think>b</think>",
            "<think></think>x",
        ] {
            let expected = leading(text).map_or(("", text), |(thought, start)| (thought, &text[start..]));
            for seed in 0..100 {
                let heard = Arc::new(Mutex::new((String::new(), String::new())));
                let hearing = Arc::clone(&heard);
                let live = live_to(move |text, thought| {
                    let mut heard = hearing.lock().unwrap();
                    heard.0.push_str(thought);
                    heard.1.push_str(text);
                });
                let (mut random, mut splitter) = (fastrand::Rng::with_seed(seed), Splitter::default());
                text.split_inclusive(|_| random.u8(..4) == 0).for_each(|piece| splitter.add(piece, &live));
                let heard = heard.lock().unwrap();
                assert_eq!((&*heard.0, &*heard.1), expected, "seed {seed}");
            }
        }
    }
}
