//! A chat as a browser shows it after a reload.

use conductor_ai::{Message, ToolResult};

use super::piece::{Call, Ending, Piece, Words};

/// A user's message, with what has come of it.
pub(super) struct Turn {
    pub prompt: Prompt,
    /// That of the assistant's message.
    pub id: String,
    /// `None` while its run is open.
    pub transcript: Option<Transcript>,
}

#[derive(Clone)]
pub(super) struct Prompt {
    pub id: String,
    pub text: String,
    /// The type and the URL of each.
    pub files: Vec<(String, String)>,
}

#[derive(Clone, Default)]
pub(super) struct Transcript {
    pub parts: Vec<Part>,
    pub ending: Option<Ending>,
}

#[derive(Clone)]
pub(super) enum Part {
    Step,
    Text(Words),
    Call(Call, Option<ToolResult>),
}

impl Transcript {
    pub fn add(&mut self, piece: &Piece) {
        match piece {
            Piece::Step => self.parts.push(Part::Step),
            Piece::Text(new) => {
                let begun = self.parts.iter_mut().rev().find_map(|part| match part {
                    Part::Text(words)
                        if words.reply == new.reply && words.is_reasoning == new.is_reasoning =>
                    {
                        Some(words)
                    }
                    _ => None,
                });
                match begun {
                    Some(words) => words.text.push_str(&new.text),
                    None => self.parts.push(Part::Text(new.clone())),
                }
            }
            Piece::Discard(reply) => {
                self.parts.retain(|part| !matches!(part, Part::Text(words) if words.reply == *reply))
            }
            Piece::Call(call) => self.parts.push(Part::Call(call.clone(), None)),
            Piece::Result { call: id, result } => {
                if let Some(Part::Call(_, own)) =
                    self.parts.iter_mut().rfind(|part| matches!(part, Part::Call(call, _) if call.id == *id))
                {
                    *own = Some(result.clone());
                }
            }
            Piece::End(ending) => self.ending = Some(ending.clone()),
            Piece::Progress { .. } | Piece::Asks(_) => {}
        }
    }
}

/// The texts of the `messages` that a branch has inherited in the run with this id.
pub(super) fn inherited(run: &str, messages: &[Message]) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let (id, last) =
            (format!("{run}-{index}"), turns.last_mut().and_then(|turn| turn.transcript.as_mut()));
        match (message, last) {
            (Message::User { text, .. }, _) => {
                let prompt = Prompt { id: id.clone(), text: text.clone(), files: Vec::new() };
                turns.push(Turn {
                    prompt,
                    id: format!("{id}-answer"),
                    transcript: Some(Transcript::default()),
                });
            }
            (Message::Assistant(reply), Some(transcript)) if !reply.text.is_empty() => {
                let words =
                    Words { reply: id, agent: String::new(), is_reasoning: false, text: reply.text.clone() };
                transcript.parts.push(Part::Text(words));
            }
            _ => {}
        }
    }
    turns
}
