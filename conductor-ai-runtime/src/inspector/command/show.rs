//! `show`: a run as a transcript.

use std::time::Duration;

use super::lists::print_wait;
use super::session::{Exit, Session};
use super::terminal::{self, BAD, BOLD, BUSY, DIM, GOOD, PLAIN, WARY};
use super::words::{clock, span, style_of, tokens};
use crate::inspector::snapshot::{Snapshot, Watcher};
use crate::inspector::timeline::{Note, Role, Stage, readable};
use crate::{Result, RunHandle};

pub(super) async fn show(session: &Session, run: RunHandle) -> Result<Exit> {
    let snapshot = Watcher::new(run, false).look().await?;
    if session.is_json {
        terminal::json(&snapshot);
        return Ok(Exit::Done);
    }
    print_head(&snapshot);
    terminal::line(&[]);
    snapshot.notes.iter().filter(|note| note.role != Role::Detail).for_each(print_note);
    terminal::line(&[]);
    print_foot(&snapshot);
    Ok(Exit::Done)
}

fn field(name: &str, value: &str) {
    terminal::line(&[(DIM, &format!("{name:<13}")), (PLAIN, value)]);
}

fn print_head(Snapshot { run, .. }: &Snapshot) {
    field("run", &run.execution_id);
    field("agent", &format!("{}, version {}", run.agent, run.agent_version));
    for (name, value) in
        [("domain", &run.domain), ("session", &run.session_id), ("conversation", &run.conversation)]
    {
        if let Some(value) = value {
            field(name, value);
        }
    }
    field("started", &format!("{} UTC", clock(&run.started)));
}

fn print_note(note: &Note) {
    let style = match note.role {
        Role::User => WARY,
        Role::Assistant => GOOD,
        Role::Call | Role::Result => BUSY,
        Role::Error => BAD,
        Role::Reasoning | Role::Event | Role::Detail => BOLD,
    };
    let time = format!("{:>8}  ", format!("+{}", span(Duration::from_millis(note.time_ms))));
    let took = note.took_ms.map(Duration::from_millis).map(span);
    let cost: Vec<String> = took.into_iter().chain(note.usage.map(tokens)).collect();
    let cost = if cost.is_empty() { String::new() } else { format!("  ({})", cost.join(", ")) };
    let files = note.files.iter().map(|file| format!("[{}]", file.media_type.as_ref().unwrap_or(&file.url)));
    let text: Vec<String> = [note.text.trim_end().to_owned()].into_iter().chain(files).collect();
    let text = text.join(" ");
    // A text of several lines begins below its title.
    let (beside, below) = match text.trim() {
        "" => (String::new(), String::new()),
        _ if text.contains('\n') => (":".to_owned(), format!("\n{text}").replace('\n', "\n        ")),
        text => (format!(": {text}"), String::new()),
    };
    terminal::line(&[(DIM, &time), (style, &note.title), (PLAIN, &beside), (DIM, &cost), (PLAIN, &below)]);
}

fn print_foot(snapshot: &Snapshot) {
    let Snapshot { run, reason, usage_by_model, state, steps, waits, .. } = snapshot;
    let took = run.took.map(|took| format!(" after {}", span(took))).unwrap_or_default();
    terminal::line(&[(DIM, "status       "), (style_of(run.standing()), run.standing()), (PLAIN, &took)]);
    if let Some(reason) = reason {
        field("reason", reason);
    }
    let open: Vec<&str> =
        steps.iter().skip(1).filter(|step| step.stage == Stage::Open).map(|step| &*step.name).collect();
    if !open.is_empty() {
        field("open steps", &open.join(", "));
    }
    for (model, usage) in usage_by_model {
        field("usage", &format!("{} ({model})", tokens(*usage)));
    }
    if !state.is_empty() {
        field("state", &readable(&state.clone().into()));
    }
    for wait in waits {
        terminal::line(&[]);
        print_wait(wait);
    }
}
