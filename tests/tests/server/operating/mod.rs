//! What an operator needs: versions, retries, finding runs, events as data, traces and a check of the server.

mod check;
mod data;
mod forks;
mod listing;
mod positions;
mod retry;
mod rolling;
mod traces;
mod versions;

use conductor_ai::{ToolContext, ToolDef, ToolError};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::Log;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, schemars::JsonSchema)]
struct Word {
    word: String,
}

/// Logs its word, adds it to the state, and returns it with the words that were there. It fails for "bad".
fn note(log: &Log<String>) -> ToolDef {
    let log = log.clone();
    ToolDef::from_blocking_fn("note", "Note a word.", move |Word { word }, ctx: ToolContext| {
        log.push(&word);
        if word == "bad" {
            return Err(ToolError::terminal("not that word"));
        }
        let mut earlier: Vec<String> = ctx.state().to_map().into_iter().map(|(key, _)| key).collect();
        earlier.sort();
        ctx.state().set(&word, true)?;
        Ok(format!("{word} after [{}]", earlier.join(" ")))
    })
}

fn noting(words: &[&str]) -> Reply {
    let first = Reply::call("note", json!({"word": words[0]}));
    words[1..].iter().fold(first, |reply, word| reply.and_call("note", json!({"word": word})))
}

fn sorted(log: &Log<String>) -> Vec<String> {
    let mut words = log.entries();
    words.sort();
    words
}
