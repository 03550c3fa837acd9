//! Models that our worker calls.

mod files;
mod history;
mod hosts;
mod keys;
mod live;
mod outages;
mod own_provider;
mod plain;
mod requests;
mod stand_in;
mod streams;
mod text;

use std::process::Stdio;

use conductor_ai::Agent;
use conductor_ai_runtime::{Event, RunHandle};
use conductor_ai_tests::{Scene, in_time, model, server};
use futures_util::StreamExt;
use tokio::process::{Child, Command};

pub const OPENAI: &str = conductor_ai_tests::HOSTED_MODELS[0];
const REASONER: &str = conductor_ai_tests::HOSTED_MODELS[1];
const GEMINI: &str = conductor_ai_tests::HOSTED_MODELS[3];
pub const ANTHROPIC: &str = conductor_ai_tests::HOSTED_MODELS[2];

/// Another process, which serves the scene's agent with the provider's usual variables.
fn worker_process(scene: &Scene, key: Option<&str>) -> Child {
    let provider = scene.model.name().split('/').next().unwrap().to_uppercase();
    Command::new(env!("CARGO_BIN_EXE_worker"))
        .args([&scene.name, scene.model.name()])
        .env_clear()
        .env("CONDUCTOR_SERVER_URL", server().url())
        .env(format!("{provider}_BASE_URL"), model().url())
        .envs(key.map(|key| (format!("{provider}_API_KEY"), key)))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

async fn start(scene: &Scene, agent: conductor_ai::AgentBuilder) -> RunHandle {
    let agent: Agent = agent.build().unwrap();
    scene.runtime.start(&agent, "go").await.unwrap()
}

async fn all_events(handle: &RunHandle) -> Vec<Event> {
    in_time(handle.events().collect()).await
}

/// What a reader of these events would have on the screen: each reply's agent and text.
fn shown(events: &[Event]) -> Vec<(&str, String)> {
    let mut replies: Vec<(&str, &str, String)> = Vec::new();
    for event in events {
        match event {
            Event::Text { agent, reply_id, text, .. } => {
                match replies.iter_mut().find(|(id, ..)| id == reply_id) {
                    Some((.., so_far)) => so_far.push_str(text),
                    None => replies.push((reply_id, agent, text.clone())),
                }
            }
            Event::Discard { reply_id, .. } => replies.retain(|(id, ..)| id != reply_id),
            _ => {}
        }
    }
    replies.into_iter().map(|(_, agent, text)| (agent, text)).collect()
}
