//! Tools that are served as an MCP server.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use conductor_ai::{Image, ToolContext, ToolError, tools};
use conductor_ai_runtime::McpServer;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::TOKEN;

/// The server, with all that its tools need.
pub fn server() -> McpServer {
    let workshop = Workshop {
        keys: Mutex::default(),
        is_busy: AtomicBool::new(false),
        cancellations: Semaphore::new(0),
    };
    McpServer::new("workshop", workshop).credential("TOKEN", TOKEN).provide(Unit("cm"))
}

/// Serves it over HTTP to whoever has the token, until the test ends, and gives its URL.
pub async fn serve() -> String {
    let (listener, url) = listen().await;
    let server = server().bearer_token(TOKEN).allow_host("tools.example");
    tokio::spawn(server.serve_http(listener, std::future::pending::<()>()));
    url
}

/// A free port of loopback, and the URL of a server on it.
pub async fn listen() -> (tokio::net::TcpListener, String) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    (listener, url)
}

struct Unit(&'static str);

struct Workshop {
    keys: Mutex<Vec<String>>,
    is_busy: AtomicBool,
    cancellations: Semaphore,
}

#[tools]
#[expect(clippy::unused_self, reason = "a set's tools are methods")]
impl Workshop {
    /// Measure a board.
    #[tool]
    fn measure(&self, length: u32, label: Option<&str>, ctx: &ToolContext) -> Result<Value, ToolError> {
        let has_token = ctx.optional_credential("TOKEN").is_some();
        Ok(json!({"length": length, "unit": ctx.value::<Unit>()?.0, "label": label, "has_token": has_token}))
    }

    /// Draw it.
    #[tool]
    fn draw(&self) -> Image {
        Image::new(b"sketch", "image/png")
    }

    /// Fail with the token in the error.
    #[tool(credentials = ["TOKEN"], retry_count = 0)]
    fn order(&self, ctx: &ToolContext) -> Result<(), ToolError> {
        Err(format!("{} was refused", ctx.credential("TOKEN")?.expose()).into())
    }

    /// Panic.
    #[tool(retry_count = 0)]
    fn slip(&self) {
        panic!("the saw slipped");
    }

    /// Fail once, and then say whether both attempts had one key.
    #[tool(retry_delay_seconds = 0)]
    fn glue(&self, ctx: &ToolContext) -> Result<bool, ToolError> {
        let mut keys = self.keys.lock().unwrap();
        keys.push(ctx.idempotency_key().to_owned());
        if ctx.attempt() == 1 { Err("too wet".into()) } else { Ok(keys[0] == keys[1]) }
    }

    /// Write to the state.
    #[tool]
    fn remember(&self, ctx: &ToolContext) -> Result<(), ToolError> {
        Ok(ctx.state().set("board", 1)?)
    }

    /// Say whether another call is using the saw.
    #[tool(sequential)]
    async fn saw(&self) -> bool {
        let was_busy = self.is_busy.swap(true, Ordering::SeqCst);
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        self.is_busy.store(false, Ordering::SeqCst);
        was_busy
    }

    /// Wait to be cancelled.
    #[tool]
    async fn wait(&self, ctx: &ToolContext) {
        ctx.progress("waiting");
        ctx.cancelled().await;
        self.cancellations.add_permits(1);
    }

    /// Wait to time out.
    #[tool(timeout_seconds = 1, retry_count = 0)]
    async fn dry(&self, ctx: &ToolContext) {
        self.wait(ctx).await;
    }

    /// Answer once so many calls have seen their cancellation.
    #[tool]
    async fn await_cancellations(&self, count: u32) -> Result<&'static str, ToolError> {
        self.cancellations.acquire_many(count).await?.forget();
        Ok("seen")
    }
}
