//! Headless Chromium, driven through `chromedriver`.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::PATIENCE;

const PACKAGES: &str = "chromium chromium-driver";
/// Its input closes however the test ends, and then the driver and the browser end too.
const WATCHDOG: &str = "chromedriver --port=0 & read -r _; kill 0";

/// It ends when this is dropped.
#[derive(Debug)]
pub struct Browser {
    session: String,
    http: reqwest::Client,
    _driver: Child,
    _profile: TempDir,
}

impl Browser {
    /// Installs it first if it is missing and we may.
    pub async fn start() -> Result<Self> {
        let profile = tempfile::tempdir()?;
        let is_root = profile.path().metadata()?.uid() == 0;
        if Command::new("chromedriver").arg("--version").output().await.is_err() {
            let install =
                format!("apt-get update && apt-get install --yes --no-install-recommends {PACKAGES}");
            // Several tests may get here at once, and apt would refuse all but one.
            let mut in_turn = Command::new("flock");
            in_turn.arg(std::env::temp_dir().join("conductor-ai-chromium.lock")).args(["-c", &install]);
            let is_installed = is_root && in_turn.output().await?.status.success();
            ensure!(
                is_installed,
                "this test needs Chromium and its driver, such as by `sudo apt install {PACKAGES}`"
            );
        }
        let mut driver = Command::new("sh");
        let mut driver = driver
            .args(["-c", WATCHDOG])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut lines = BufReader::new(driver.stdout.take().context("no stdout")?).lines();
        let port = loop {
            let line = lines.next_line().await?.context("chromedriver did not start")?;
            if let Some((_, port)) = line.split_once("successfully on port ") {
                break port.trim_end_matches('.').to_owned();
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });

        let flags = "--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=900,860";
        let mut flags: Vec<String> = flags.split_whitespace().map(str::to_owned).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // It does not start as root otherwise.
        flags.extend(is_root.then(|| "--no-sandbox".to_owned()));
        let (session, http) =
            (format!("http://127.0.0.1:{port}/session"), reqwest::Client::builder().no_proxy().build()?);
        let mut browser = Self { session, http, _driver: driver, _profile: profile };
        let options = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}});
        let id = browser.post("", options).await?["sessionId"].take();
        browser.session = format!("{}/{}", browser.session, id.as_str().context("no session")?);
        Ok(browser)
    }

    /// Goes to this `url`.
    pub async fn open(&self, url: &str) -> Result<()> {
        self.post("/url", json!({"url": url})).await.map(drop)
    }

    /// Loads the page again.
    pub async fn reload(&self) -> Result<()> {
        self.post("/refresh", json!({})).await.map(drop)
    }

    /// Clicks the first element that matches.
    pub async fn click(&self, selector: &str) -> Result<()> {
        self.post(&format!("{}/click", self.element(selector).await?), json!({})).await.map(drop)
    }

    /// Replaces the text of a field.
    pub async fn type_into(&self, selector: &str, text: &str) -> Result<()> {
        let element = self.element(selector).await?;
        self.post(&format!("{element}/clear"), json!({})).await?;
        self.post(&format!("{element}/value"), json!({"text": text})).await.map(drop)
    }

    /// Chooses a file in a field.
    pub async fn upload(&self, selector: &str, path: &str) -> Result<()> {
        self.post(&format!("{}/value", self.element(selector).await?), json!({"text": path})).await.map(drop)
    }

    /// Presses and releases each key, wherever the focus is.
    pub async fn press(&self, keys: &str) -> Result<()> {
        let stroke = |key: char| ["keyDown", "keyUp"].map(|action| json!({"type": action, "value": key}));
        let actions: Vec<Value> = keys.chars().flat_map(stroke).collect();
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": actions}]}))
            .await
            .map(drop)
    }

    /// Gives the page this size.
    pub async fn resize(&self, width: u32, height: u32) -> Result<()> {
        let params = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let order = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params});
        self.post("/goog/cdp/execute", order).await.map(drop)
    }

    /// What the body of a function returns in the page.
    pub async fn execute(&self, script: &str, arguments: Value) -> Result<Value> {
        self.post("/execute/sync", json!({"script": script, "args": arguments})).await
    }

    /// The text of each element that matches.
    pub async fn texts(&self, selector: &str) -> Result<Vec<String>> {
        let script =
            "return Array.from(document.querySelectorAll(arguments[0]), (element) => element.textContent)";
        Ok(serde_json::from_value(self.execute(script, json!([selector])).await?)?)
    }

    /// The same, once there are at least `count`.
    pub async fn wait_for(&self, count: usize, selector: &str) -> Result<Vec<String>> {
        self.wait_until(selector, |texts| texts.len() >= count).await
    }

    /// The same, once they are as wanted.
    pub async fn wait_until(
        &self,
        selector: &str,
        is_wanted: impl Fn(&[String]) -> bool,
    ) -> Result<Vec<String>> {
        let began = std::time::Instant::now();
        while began.elapsed() < PATIENCE {
            let texts = self.texts(selector).await?;
            if is_wanted(&texts) {
                return Ok(texts);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        bail!("the page lacks some `{selector}`: {:?}", self.texts("body").await?)
    }

    /// As PNG.
    pub async fn screenshot(&self) -> Result<Vec<u8>> {
        let reply: Value = self.http.get(format!("{}/screenshot", self.session)).send().await?.json().await?;
        Ok(BASE64_STANDARD.decode(reply["value"].as_str().context("no screenshot")?)?)
    }

    async fn element(&self, selector: &str) -> Result<String> {
        let found = self.post("/element", json!({"using": "css selector", "value": selector})).await?;
        let id = found.as_object().and_then(|found| found.values().next()?.as_str()).context("no element")?;
        Ok(format!("/element/{id}"))
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let reply = self.http.post(format!("{}{path}", self.session)).json(&body).send().await?;
        let (status, mut reply) = (reply.status(), reply.json::<Value>().await?);
        ensure!(status.is_success(), "{path} with {body}: {}", reply["value"]["message"]);
        Ok(reply["value"].take())
    }
}
