//! The model of a trial, which does as its instructions say.

use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use anyhow::{Result, anyhow};
use conductor_ai::{Message, ToolResult};
use conductor_ai_runtime::dev::{ModelRequest, Reply, ScriptedModel};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const NAME: &str = "features";
/// A result that ends with this is the last one that the model wants.
pub const THE_END: &str = "The end.";

/// An agent's instructions are this, as JSON.
#[derive(Default, Serialize, Deserialize)]
pub struct Script {
    /// They are made in turn, until there are so many `results`.
    pub calls: Vec<(String, Value)>,
    pub results: usize,
    pub is_at_once: bool,
    /// Of the answer, beyond a sentence.
    pub words: usize,
}

pub struct Model {
    scripted: ScriptedModel,
    asked_at: Arc<Mutex<Vec<SystemTime>>>,
}

/// About 6 bytes a word, with some that need escaping and some that are not ASCII.
pub fn prose(words: usize, seed: usize) -> String {
    const WORDS: [&str; 16] = [
        "the ",
        "order ",
        "was ",
        "shipped ",
        "on ",
        "Tuesday,\n",
        "\"fragile\" ",
        "and ",
        "naïve ",
        "$12.50 ",
        "to ",
        "customer ",
        "東京 ",
        "of ",
        "invoice ",
        "#4711. ",
    ];
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..words).map(|_| WORDS[random.usize(..WORDS.len())]).collect()
}

fn respond(request: &ModelRequest) -> Reply {
    let instructions = request.messages.first().and_then(Message::text).unwrap_or_default();
    let script = serde_json::Deserializer::from_str(instructions).into_iter().next().and_then(Result::ok);
    let (script, results): (Script, _) = (script.unwrap_or_default(), request.tool_results());
    let has_ended =
        matches!(results.last(), Some(ToolResult::Value(Value::String(text))) if text.ends_with(THE_END));
    let mut calls = script.calls.iter().cycle().take(script.results).skip(results.len()).cloned();
    let reply = match calls.next().filter(|_| !has_ended) {
        Some((tool, arguments)) => {
            let others = calls.take_while(|_| script.is_at_once);
            others.fold(Reply::call(tool, arguments), |reply, (tool, arguments)| {
                reply.and_call(tool, arguments)
            })
        }
        None => Reply::text(prose(20 + script.words, request.messages.len())),
    };
    reply.usage(400 * request.messages.len() as u32, 50)
}

impl Model {
    pub fn start() -> Result<Self> {
        let (scripted, asked_at) = (ScriptedModel::start()?, Arc::new(Mutex::new(Vec::new())));
        let log = Arc::clone(&asked_at);
        scripted.respond_with(NAME, move |request| {
            log.lock().into_iter().for_each(|mut log| log.push(SystemTime::now()));
            respond(request)
        });
        Ok(Self { scripted, asked_at })
    }

    pub fn url(&self) -> String {
        self.scripted.url().to_owned()
    }

    /// The milliseconds that the requests `since` that time take, if their JSON is written and that of each reply is checked.
    pub async fn ask_again(&self, since: SystemTime, lanes: usize) -> Result<f64> {
        let asked_at = self.asked_at.lock().map_err(|_| anyhow!("a reply has panicked"))?.clone();
        let (earlier, requests) = (asked_at.partition_point(|at| *at < since), self.scripted.requests(NAME));
        let (http, url) =
            (reqwest::Client::builder().no_proxy().build()?, format!("{}/v1/chat/completions", self.url()));
        let ask = async |request: &ModelRequest| {
            let reply = http.post(&url).json(&request.body).send().await?.error_for_status()?.text().await?;
            let mut events =
                reply.lines().filter_map(|line| line.strip_prefix("data: ")).filter(|data| *data != "[DONE]");
            anyhow::Ok(events.try_for_each(|data| serde_json::from_str::<IgnoredAny>(data).map(drop))?)
        };
        for request in requests.iter().take(1) {
            ask(request).await?;
        }
        let began = Instant::now();
        stream::iter(&requests[earlier..]).map(Ok).try_for_each_concurrent(lanes, &ask).await?;
        Ok(began.elapsed().as_secs_f64() * 1000.0)
    }
}
