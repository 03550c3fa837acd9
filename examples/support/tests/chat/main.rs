//! The page in a browser, with both binaries as separate processes, on both engines with a scripted model.

#![cfg(unix)]

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use conductor_ai_runtime::AgentClient;
use conductor_ai_runtime::dev::{DevServer, Reply, ScriptedModel};
use conductor_ai_tests::browser::Browser;
use rusqlite::Connection;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

const MODEL: &str = "gpt-4o-support";
const FIRST: &str = "Refund 1001, 1002 and 1003 to 4242 4242 4242 4242.";
const ANSWER: &str = "The kettle and the mug are refunded. The shop has declined the toaster.";
const STOPPED: &str = "I am sorry to see that crack. ";
const MARKUP: &str = "<img src=x onerror=\"document.title='run'\"> & <b>not bold</b>";

struct Shop {
    model: ScriptedModel,
    /// Its URL.
    engine: String,
    db: NamedTempFile,
}

impl Shop {
    /// Gives the worker, the web process and its URL. Dropping a process kills it.
    async fn open(&self, port: &str) -> Result<([Child; 2], String)> {
        let spawn = |binary| {
            Command::new(binary)
                .env_clear()
                .env("CONDUCTOR_SERVER_URL", &self.engine)
                .env("CONDUCTOR_SECRET_RECEIPT_KEY", "dummy")
                .env("CONDUCTOR_AGENT_LLM_MODEL", format!("openai/{MODEL}"))
                .envs([
                    ("OPENAI_BASE_URL", self.model.url()),
                    ("OPENAI_API_KEY", "dummy"),
                    ("SUPPORT_PORT", port),
                ])
                .env("SUPPORT_DB", self.db.path())
                .stdout(Stdio::piped())
                .kill_on_drop(true)
                .spawn()
        };
        let (worker, mut web) =
            (spawn(env!("CARGO_BIN_EXE_support_worker"))?, spawn(env!("CARGO_BIN_EXE_support_web"))?);
        let stdout = BufReader::new(web.stdout.take().context("no stdout")?);
        let url = stdout.lines().next_line().await?.context("support_web did not start")?;
        let client = AgentClient::new(conductor_ai_runtime::Config::new(&self.engine))?;
        let deployed = async {
            while client.versions(support::agent::NAME).await.is_err() {
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(100), deployed).await?;
        Ok(([worker, web], url))
    }

    fn refunded(&self) -> rusqlite::Result<Option<String>> {
        let sql = "SELECT group_concat(id) FROM orders WHERE refund_key IS NOT NULL";
        Connection::open(self.db.path())?.query_row(sql, (), |row| row.get(0))
    }
}

async fn send(browser: &Browser, prompt: &str) -> Result<()> {
    browser.type_into("#prompt", prompt).await?;
    browser.click("#send").await
}

fn refunding(reply: Reply, orders: &[u32]) -> Reply {
    orders.iter().fold(reply, |reply, order| reply.and_call("refund_order", json!({"order_id": order})))
}

#[tokio::test]
async fn a_chat_has_live_text_approvals_uploads_stop_and_edits_and_survives_a_restart() -> Result<()> {
    let folder = tempfile::tempdir()?;
    chat(format!("sqlite:{}/runs.db", folder.path().display())).await.context("on the embedded engine")?;
    let server = DevServer::builder().secret("RECEIPT_KEY", "dummy").start().await?;
    chat(server.url()).await.context("on Conductor")
}

async fn chat(engine: String) -> Result<()> {
    let (shop, browser) =
        (Shop { engine, model: ScriptedModel::start()?, db: NamedTempFile::new()? }, Browser::start().await?);
    let replies = [
        refunding(Reply::text("I will refund all three."), &[1001, 1002, 1003]),
        Reply::text(ANSWER).paced(Duration::from_millis(300)),
        refunding(Reply::text("I will ask again."), &[1002]),
        refunding(Reply::text(MARKUP), &[1003; 12]),
    ];
    shop.model.script(MODEL, replies);
    let (processes, url) = shop.open("0").await?;
    browser.open(&url).await?;

    send(&browser, FIRST).await?;
    let asked = browser.wait_for(2, ".approval label").await?;
    assert_eq!(asked, [1001, 1002].map(|order| format!(" Approve refund_order {{\"order_id\":{order}}}")));
    assert_eq!(shop.refunded()?, None);

    for mut process in processes {
        process.kill().await?;
    }
    let _processes = shop.open(url.rsplit(':').next().context("no port")?).await?;
    // The first refund stays at work until the page has shown that.
    let lock = Connection::open(shop.db.path())?;
    lock.execute_batch("BEGIN IMMEDIATE")?;
    browser.click(".approval input").await?;
    browser.click(".approval button").await?;
    assert_eq!(browser.wait_for(1, ".progress").await?[0], "Refunding the Kettle");
    drop(lock);

    let partial = browser.wait_for(2, ".reply").await?.remove(1);
    assert!(ANSWER.starts_with(&partial) && partial != ANSWER, "{partial}");
    browser.wait_for(1, ".ended").await?;
    assert_eq!(browser.texts(".reply").await?, ["I will refund all three.", ANSWER]);
    assert_eq!(browser.texts(".result").await?, ["Done.", "Declined.", "Done."]);
    assert_eq!(shop.refunded()?.as_deref(), Some("1001,1003"));

    send(&browser, "Why not the toaster?").await?;
    browser.wait_for(1, ".approval").await?;
    let seen = shop.model.requests(MODEL)[2].body.to_string();
    assert!(
        seen.contains("and 1003 to [card].") && seen.contains(ANSWER) && !seen.contains("4242 4242"),
        "{seen}"
    );

    browser.reload().await?;
    browser.wait_for(1, ".approval").await?;
    assert_eq!(browser.texts(".prompt").await?, [FIRST, "Why not the toaster?"]);
    browser.click(".approval input").await?;
    browser.click(".approval button").await?;
    assert_eq!(browser.wait_for(1, ".problem").await?, ["No answer: over budget."]);
    assert_eq!(
        browser.texts(".reply").await?,
        ["I will refund all three.", ANSWER, "I will ask again.", MARKUP]
    );
    assert!(browser.texts("main img, main b").await?.is_empty());
    second_chat(&shop, &browser).await
}

/// With an upload, Stop and an edit.
async fn second_chat(shop: &Shop, browser: &Browser) -> Result<()> {
    let replies = [
        Reply::text("I am sorry to see that crack. Which order was it?").stalled_after(7),
        Reply::text("I cannot find that order."),
        refunding(Reply::text("I will refund the toaster."), &[1002]),
    ];
    shop.model.script(MODEL, replies);
    browser.click("#new").await?;
    browser.wait_for(1, "body:has(main:empty) nav a").await?;
    let photo = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/chat/toaster.png");
    browser.upload("#files", photo).await?;
    send(browser, "It came like this.").await?;
    browser.wait_until(".reply", |texts| texts == [STOPPED]).await?;
    browser.click("#stop").await?;
    assert_eq!(browser.wait_for(1, ".ended .problem").await?, ["No answer: stopped."]);
    send(browser, "Refund order 1020.").await?;
    browser.wait_for(2, ".ended").await?;

    browser.reload().await?;
    browser.wait_for(2, ".ended").await?;
    browser.click("section + section .edit").await?;
    send(browser, "Refund order 1002.").await?;
    browser.wait_for(1, ".approval").await?;
    browser.reload().await?;
    browser.wait_for(1, ".approval").await?;
    assert_eq!(browser.texts(".prompt").await?, ["It came like this.", "Refund order 1002."]);
    assert_eq!(browser.texts(".reply").await?, [STOPPED, "I will refund the toaster."]);
    assert_eq!(browser.wait_for(2, "nav a").await?, ["Refund order 1002.", "Why not the toaster?"]);
    let seen = shop.model.requests(MODEL).pop().context("no request")?.body.to_string();
    let has_photo = seen.contains(&BASE64_STANDARD.encode(std::fs::read(photo)?));
    assert!(has_photo && seen.contains(STOPPED) && !seen.contains("order 1020"), "{seen}");
    if let Some(path) = std::env::var_os("SUPPORT_SCREENSHOT") {
        std::fs::write(path, browser.screenshot().await?)?;
    }

    browser.click("#stop").await?;
    browser.wait_for(2, ".ended .problem").await?;
    browser.click("nav a + a").await?;
    assert_eq!(browser.wait_for(4, ".reply").await?[1], ANSWER);
    Ok(())
}
