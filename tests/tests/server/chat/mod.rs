//! What a chat product and a coding agent need: large results and files, Stop, edits, live text, and front ends.

mod branches;
mod busy;
mod files;
mod front_ends;
mod long_results;
mod patterns;

use conductor_ai::Message;
use conductor_ai_runtime::dev::{ModelRequest, Reply};
use conductor_ai_runtime::{Event, RunHandle, RunInput};
use conductor_ai_tests::in_time;
use futures_util::StreamExt;

fn chat(prompt: &str) -> RunInput {
    RunInput::new(prompt).conversation("chat")
}

fn texts(messages: &[Message]) -> Vec<&str> {
    messages.iter().filter_map(Message::text).filter(|text| !text.is_empty()).collect()
}

/// Answers with the last prompt, in capitals.
fn shouting(request: &ModelRequest) -> Reply {
    Reply::text(texts(&request.messages).last().unwrap().to_uppercase())
}

/// What a reader has of a run's text, once that `is_enough` or the run has ended.
async fn read(run: &RunHandle, is_enough: impl Fn(&str) -> bool) -> String {
    let (mut events, mut shown) = (run.events(), String::new());
    while let Some(event) = in_time(events.next()).await {
        match event {
            Event::Text { text, .. } => shown.push_str(&text),
            Event::Discard { .. } => shown.clear(),
            _ => {}
        }
        if is_enough(&shown) {
            break;
        }
    }
    shown
}

/// A reply of which the `start` comes, and then nothing.
fn stalling(start: &str) -> Reply {
    Reply::text(format!("{start}never")).stalled_after(start.split_inclusive(' ').count())
}
