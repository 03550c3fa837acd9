//! A hand-written loop on Restate, with a stored step for each model call and each tool call.
//! It starts a server of its own. `bench/src/contestant.rs` says how it is driven.

use std::env::var;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use restate_sdk::prelude::{Context, ContextSideEffects, Endpoint, HandlerError, HttpServer, Json, service};
use serde_json::{Value, json};
use tokio::task::JoinSet;

struct Forecaster {
    http: reqwest::Client,
    model: String,
    result_bytes: usize,
}

#[service]
impl Forecaster {
    #[handler]
    async fn answer(&self, ctx: Context<'_>, prompt: String) -> Result<String, HandlerError> {
        let mut messages = vec![json!({"role": "user", "content": prompt})];
        loop {
            let Json(reply) = ctx.run(|| self.ask(&messages)).await?;
            let calls = reply["tool_calls"].as_array().cloned().unwrap_or_default();
            if calls.is_empty() {
                return Ok(reply["content"].as_str().unwrap_or_default().to_owned());
            }
            messages.push(reply);
            for call in calls {
                let result = ctx.run(|| std::future::ready(self.weather(&call))).await?;
                messages.push(json!({"role": "tool", "tool_call_id": call["id"], "content": result}));
            }
        }
    }
}

impl Forecaster {
    async fn ask(&self, messages: &[Value]) -> Result<Json<Value>, HandlerError> {
        let parameters = json!({"type": "object", "properties": {"city": {"type": "string"}}});
        let tool = json!({"type": "function", "function": {"name": "weather", "parameters": parameters}});
        let request = json!({"model": "bench", "messages": messages, "tools": [tool]});
        let sent = self.http.post(&self.model).json(&request).send().await?;
        let mut reply: Value = sent.error_for_status()?.json().await?;
        Ok(Json(reply["choices"][0]["message"].take()))
    }

    fn weather(&self, call: &Value) -> Result<String, HandlerError> {
        let arguments: Value = serde_json::from_str(call["function"]["arguments"].as_str().unwrap_or("{}"))?;
        let city = arguments["city"].as_str().unwrap_or_default();
        Ok(format!("{:.<width$}", format!("sunny in {city}"), width = self.result_bytes))
    }
}

/// Gives the addresses of its ingress and of its admin API. It is killed with this process's group.
fn start_server() -> Result<[String; 2]> {
    // Its check for updates cannot be turned off.
    let interfaces = std::fs::read_to_string("/proc/net/dev")?;
    let mut names = interfaces.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
    ensure!(names.all(|name| name == "lo"), "Restate must have no network but loopback; use bench/run");

    let free = || std::net::TcpListener::bind("127.0.0.1:0");
    let [node, ingress, admin] = [free()?, free()?, free()?].map(|port| port.local_addr());
    let [node, ingress, admin] = [node?, ingress?, admin?].map(|address| address.to_string());
    let folder = format!("{}.restate", var("CONDUCTOR_SERVER_URL")?.trim_start_matches("sqlite:"));
    Command::new("target/restate/package/bin/restate-server")
        .envs([
            ("RESTATE_BASE_DIR", &*folder),
            ("RESTATE_LISTEN_MODE", "tcp"),
            ("RESTATE_BIND_ADDRESS", &node),
            ("RESTATE_ADVERTISED_ADDRESS", &format!("http://{node}")),
            ("RESTATE_INGRESS__BIND_ADDRESS", &ingress),
            ("RESTATE_ADMIN__BIND_ADDRESS", &admin),
            ("RESTATE_DISABLE_TELEMETRY", "true"),
            ("RESTATE_LOG_FILTER", "warn"),
        ])
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .spawn()?;
    Ok([ingress, admin])
}

/// The server refuses requests until its partitions are up.
async fn post_patiently(http: &reqwest::Client, url: &str, body: &Value) -> Result<()> {
    for _ in 0..600 {
        if http.post(url).json(body).send().await.is_ok_and(|reply| reply.status().is_success()) {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    bail!("Restate does not answer at {url}")
}

#[tokio::main]
async fn main() -> Result<()> {
    let ([ingress, admin], http) = (start_server()?, reqwest::Client::builder().no_proxy().build()?);
    let socket = tokio::net::TcpSocket::new_v4()?;
    // Without it, each step waits for a delayed acknowledgement.
    socket.set_nodelay(true)?;
    socket.bind("127.0.0.1:0".parse()?)?;
    let deployment = json!({"uri": format!("http://{}", socket.local_addr()?)});
    let forecaster = Forecaster {
        http: http.clone(),
        model: format!("{}/v1/chat/completions", var("OPENAI_BASE_URL")?),
        result_bytes: var("BENCH_RESULT_BYTES")?.parse()?,
    };
    tokio::spawn(HttpServer::new(Endpoint::builder().bind(forecaster).build()).serve(socket.listen(1024)?));
    let url = format!("http://{ingress}/Forecaster/answer");
    post_patiently(&http, &format!("http://{admin}/deployments"), &deployment).await?;
    // Runs are spread over partitions, which come up one by one.
    for _ in 0..100 {
        post_patiently(&http, &url, &json!("turns=0")).await?;
    }
    println!("ready");

    for order in std::io::stdin().lines() {
        let order: Vec<usize> = order?.split(' ').map(str::parse).collect::<Result<_, _>>()?;
        let [lanes, runs, turns] = order[..] else { bail!("an order is three numbers") };
        let mut running = JoinSet::new();
        for _ in 0..lanes {
            let (http, url) = (http.clone(), url.clone());
            running.spawn(async move {
                for _ in 0..runs {
                    let began = Instant::now();
                    let answer = http.post(&url).json(&format!("turns={turns}")).send().await?.text().await?;
                    println!("ran {} {answer}", began.elapsed().as_secs_f64());
                }
                anyhow::Ok(())
            });
        }
        running.join_all().await.into_iter().collect::<Result<()>>()?;
    }
    Ok(())
}
