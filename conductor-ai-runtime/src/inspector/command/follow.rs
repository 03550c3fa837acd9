//! `follow`: a run's events as they come.

use clap::builder::styling::Style;
use conductor_ai::ToolResult;
use futures_util::StreamExt;
use serde_json::json;

use super::lists::print_wait;
use super::session::{Exit, Session, report};
use super::terminal::{self, BAD, BUSY, DIM, GOOD, PLAIN};
use super::words::{span, tokens};
use crate::machine::text_of;
use crate::protocol::images;
use crate::protocol::reference::describe;
use crate::{Error, ErrorKind, Event, Result, RunHandle};

#[derive(Default)]
struct Printer {
    /// The reply whose line is open, and whether that is its reasoning.
    open: Option<(String, bool)>,
    /// All that has been printed of the latest reply.
    said: String,
}

pub(super) async fn follow(session: &Session, run: &RunHandle) -> Result<Exit> {
    let (mut events, mut printer) = (run.events_after("")?, Printer::default());
    while let Some(timed) = events.next().await {
        if session.is_json {
            let mut line = json!(timed);
            line["execution_id"] = run.execution_id().into();
            terminal::json(&line);
        } else {
            printer.print(&timed.event);
        }
        if let Event::Ended(result) = timed.event {
            return Ok(result.map_or_else(|error| report(&error), |_| Exit::Done));
        }
    }
    Err(Error::new(ErrorKind::Unreachable, "the run's events have broken off; follow it again"))
}

impl Printer {
    fn print(&mut self, event: &Event) {
        let (style, title, text) = match event {
            Event::Text { agent, reply_id, text } => {
                return self.write(agent, (reply_id.clone(), false), text);
            }
            Event::Reasoning { agent, reply_id, text } => {
                return self.write(agent, (reply_id.clone(), true), text);
            }
            Event::Waiting(wait) => {
                self.end_line();
                return print_wait(wait);
            }
            Event::Discard { agent, .. } => (DIM, format!("{agent} takes that back"), String::new()),
            Event::Retrying { model, error, next_model, .. } => {
                (BAD, format!("{model} fails, and {next_model} is asked"), error.to_string())
            }
            Event::ToolCall { agent, call } => {
                (BUSY, format!("{agent} calls {}", call.name), call.arguments.to_string())
            }
            Event::Progress { text, .. } => (DIM, "progress".to_owned(), text.clone()),
            Event::ToolResult { call: done, .. } => of_result(&done.call.name, &done.result),
            Event::StepBegan { agent, name, .. } => (BUSY, format!("{agent} begins {name}"), String::new()),
            Event::StepEnded { name, result, .. } => of_result(name, result),
            Event::Sleeping { agent, duration } => {
                (DIM, format!("{agent} sleeps for up to {}", span(*duration)), String::new())
            }
            Event::Compacted { agent, tokens_before, tokens_after, .. } => {
                (DIM, format!("{agent} compacts {tokens_before} tokens to {tokens_after}"), String::new())
            }
            Event::WaitEnded { wait } => (DIM, format!("{wait} is over"), String::new()),
            Event::Ended(Ok(result)) => {
                // The server's model has no live text, and a team or a hook may give another answer.
                let answer = if self.said == result.text() { "" } else { result.text() };
                (GOOD, format!("answered ({})", tokens(result.usage())), answer.to_owned())
            }
            Event::Ended(Err(_)) => return self.end_line(),
            _ => return,
        };
        self.end_line();
        terminal::line(&[(style, &title), (PLAIN, if text.is_empty() { "" } else { ": " }), (PLAIN, &text)]);
    }

    fn write(&mut self, agent: &str, line: (String, bool), text: &str) {
        let is_reasoning = line.1;
        if self.open.as_ref() != Some(&line) {
            self.end_line();
            terminal::print(&[(GOOD, agent), (PLAIN, if is_reasoning { " thinks: " } else { ": " })]);
            (self.open, self.said) = (Some(line), String::new());
        }
        self.said.push_str(text);
        terminal::print(&[(if is_reasoning { DIM } else { PLAIN }, text)]);
    }

    fn end_line(&mut self) {
        if self.open.take().is_some() {
            terminal::line(&[]);
        }
    }
}

fn of_result(name: &str, result: &ToolResult) -> (Style, String, String) {
    match result {
        ToolResult::Value(value) => (BUSY, format!("{name} returns"), without_images(value)),
        ToolResult::Error(error) => (BAD, format!("{name} fails"), error.clone()),
    }
}

fn without_images(result: &serde_json::Value) -> String {
    let mut result = result.clone();
    for url in images::urls_in(&mut result) {
        *url = describe(url).map(|(media_type, _)| format!("[{media_type}]")).unwrap_or_default();
    }
    text_of(&result)
}
