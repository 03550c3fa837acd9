//! Both binaries as separate processes, on a real Conductor server with a scripted model.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use conductor_ai_runtime::dev::{DevServer, Reply, ScriptedModel};
use reqwest::{Client, Response, StatusCode};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

#[tokio::test]
async fn a_refund_runs_only_if_approved_and_the_model_sees_no_card_or_email() -> Result<()> {
    let model = ScriptedModel::start()?;
    let server = DevServer::builder().model(&model).secret("RECEIPT_KEY", "dummy").start().await?;
    let db = NamedTempFile::new()?;
    let spawn = |binary| {
        Command::new(binary)
            .env_clear()
            .env("CONDUCTOR_SERVER_URL", server.url())
            .env("CONDUCTOR_AGENT_LLM_MODEL", "openai/support")
            .env("SUPPORT_DB", db.path())
            .env("SUPPORT_PORT", "0")
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
    };
    let _worker = spawn(env!("CARGO_BIN_EXE_support_worker"))?;
    let mut web = spawn(env!("CARGO_BIN_EXE_support_web"))?;
    let stdout = BufReader::new(web.stdout.take().context("no stdout")?);
    let url = stdout.lines().next_line().await?.context("support_web did not start")?;
    let web = Web { url, http: Client::builder().no_proxy().timeout(Duration::from_secs(100)).build()? };
    let refunded = || -> rusqlite::Result<Option<String>> {
        let sql = "SELECT group_concat(id) FROM orders WHERE refund_key IS NOT NULL";
        rusqlite::Connection::open(db.path())?.query_row(sql, (), |row| row.get(0))
    };

    let answer = json!({"reply": "The kettle is refunded.", "escalate": false});
    let call = |tool, order_id: u32| Reply::call(tool, json!({"order_id": order_id}));
    let (look_up, refund) = (call("look_up_order", 1001), call("refund_order", 1001));
    model.script("support", [look_up, refund, Reply::text(answer.to_string()), call("refund_order", 1002)]);

    let ticket = web.start("Refund 1001 to 4242 4242 4242 4242 and tell customer@example.org.").await?;
    let waiting = web.show(&ticket).await?;
    assert_eq!(waiting["calls"][0]["name"], "refund_order");
    assert_eq!(waiting["calls"][0]["arguments"], json!({"order_id": 1001}));
    assert_eq!(refunded()?, None);
    assert_eq!(web.decide(&ticket, &waiting, json!("approve")).await?, StatusCode::NO_CONTENT);
    assert_eq!(web.show(&ticket).await?, json!({"answer": answer}));
    assert_eq!(refunded()?.as_deref(), Some("1001"));

    let seen = format!("{:?}", model.requests("support"));
    assert!(seen.contains("Refund 1001 to [card] and tell [email]."), "{seen}");
    assert!(!seen.contains("4242 4242") && !seen.contains("customer@example.org"), "{seen}");

    let ticket = web.start("Refund 1002 too.").await?;
    let (stale, waiting) = (waiting, web.show(&ticket).await?);
    assert_eq!(web.decide(&ticket, &stale, json!("approve")).await?, StatusCode::CONFLICT);
    assert_eq!(web.decide(&ticket, &waiting, json!({"reject": "Too late."})).await?, StatusCode::NO_CONTENT);
    assert_eq!(web.show(&ticket).await?, json!({"rejected": "Too late."}));
    assert_eq!(refunded()?.as_deref(), Some("1001"));
    Ok(())
}

/// A client of `support_web`.
struct Web {
    url: String,
    http: Client,
}

impl Web {
    async fn start(&self, message: &str) -> Result<String> {
        // A start fails until the worker has deployed the agent.
        for _ in 0..240 {
            let response = self.post("/tickets", json!({"customer_id": 1, "message": message})).await?;
            if response.status().is_success() {
                return Ok(format!(
                    "/tickets/{}",
                    response.json::<Value>().await?["id"].as_str().context("no id")?
                ));
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        anyhow::bail!("the agent was never deployed")
    }

    async fn show(&self, ticket: &str) -> Result<Value> {
        Ok(self.http.get(format!("{}{ticket}", self.url)).send().await?.error_for_status()?.json().await?)
    }

    async fn decide(&self, ticket: &str, waiting: &Value, decision: Value) -> Result<StatusCode> {
        let wait_id = waiting["wait_id"].as_str().context("not waiting")?;
        Ok(self.post(&format!("{ticket}/waits/{wait_id}"), decision).await?.status())
    }

    async fn post(&self, path: &str, body: Value) -> Result<Response> {
        Ok(self.http.post(format!("{}{path}", self.url)).json(&body).send().await?)
    }
}
