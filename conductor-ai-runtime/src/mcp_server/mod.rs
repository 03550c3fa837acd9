//! Serves tools to the clients of the Model Context Protocol. No Conductor server takes part.

mod call;
mod check;
mod handler;
mod http;

use std::collections::BTreeMap;
use std::sync::Arc;

use conductor_ai::__runtime::Values;
use conductor_ai::{Secret, ToolDef, Tools};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::net::TcpListener;

use self::call::Caller;
use self::handler::Handler;
use self::http::Access;
use crate::{Error, Result};

/// Tools, served as an MCP server. It needs the feature `mcp-server`, and no Conductor server.
///
/// Their schemas, decoding, timeouts, retries and `sequential` hold as in an agent. What needs a run,
/// such as an approval or a guardrail, is refused by name before anything is served.
///
/// ```no_run
/// use conductor_ai::tool;
/// use conductor_ai_runtime::McpServer;
///
/// /// Add two numbers.
/// #[tool]
/// fn add(a: f64, b: f64) -> f64 {
///     a + b
/// }
///
/// # async fn example() -> conductor_ai_runtime::Result<()> {
/// McpServer::new("calculator", [add::tool()]).serve_stdio().await
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct McpServer {
    name: String,
    tools: Vec<ToolDef>,
    credentials: BTreeMap<String, Secret>,
    values: Values,
    access: Access,
}

impl McpServer {
    /// A server of this name, with a [`#[tools]`](macro@conductor_ai::tools) instance or a list of tools.
    pub fn new(name: impl Into<String>, tools: impl Tools) -> Self {
        let (credentials, values, access) = Default::default();
        Self { name: name.into(), tools: Vec::new(), credentials, values, access }.tools(tools)
    }

    /// Adds more tools.
    pub fn tools(mut self, tools: impl Tools) -> Self {
        for tool in tools.into_tools() {
            if !self.tools.contains(&tool) {
                self.tools.push(tool);
            }
        }
        self
    }

    /// Supplies a credential to the tools that declare it. It is masked in their results, errors and progress.
    pub fn credential(mut self, name: impl AsRef<str>, value: impl Into<String>) -> Self {
        self.credentials.insert(name.as_ref().trim().to_owned(), Secret::new(value));
        self
    }

    /// Gives the tools a value, which they get by its type from a `#[provided]` parameter or
    /// [`ToolContext::value`](conductor_ai::ToolContext::value).
    pub fn provide<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.values.insert(value);
        self
    }

    /// On HTTP, refuses a request without `Authorization: Bearer` and this token.
    pub fn bearer_token(mut self, token: impl AsRef<str>) -> Self {
        self.access.token = Some(Secret::new(token.as_ref().trim()));
        self
    }

    /// On HTTP, also answers requests for this host, such as `tools.example` or `10.0.0.7:8000`.
    ///
    /// Otherwise only those for loopback are answered, so that no web page can reach the tools by
    /// pointing a name of its own at this machine.
    pub fn allow_host(mut self, host: impl AsRef<str>) -> Self {
        self.access.hosts.push(host.as_ref().trim().to_owned());
        self
    }

    /// Serves the client that has started this process, until that closes the standard input.
    ///
    /// The standard output carries the protocol, so print and log to the standard error.
    pub async fn serve_stdio(self) -> Result<()> {
        let http_only = self.access.is_set().then(|| {
            "`bearer_token` and `allow_host` have no effect on stdio; drop them, or use `serve_http`"
                .to_owned()
        });
        let broken =
            |error: &dyn std::fmt::Display| Error::invalid(format!("cannot serve MCP on stdio: {error}"));
        match self.into_handler(http_only)?.serve(rmcp::transport::stdio()).await {
            Ok(service) => service.waiting().await.map(drop).map_err(|error| broken(&error)),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            // Its own text would repeat the message, with any arguments.
            Err(ServerInitializeError::ExpectedInitializeRequest(_)) => {
                Err(broken(&"the client did not begin with `initialize`"))
            }
            Err(error) => Err(broken(&error)),
        }
    }

    /// Serves streamable HTTP at the path `/mcp`, until `shutdown` is ready.
    ///
    /// Then the calls that are running get 25 s to finish, and the rest are cancelled. No request
    /// depends on an earlier one, so any replica can answer it.
    ///
    /// ```no_run
    /// # async fn example(server: conductor_ai_runtime::McpServer) -> Result<(), Box<dyn std::error::Error>> {
    /// let listener = tokio::net::TcpListener::bind("127.0.0.1:8000").await?;
    /// server.serve_http(listener, tokio::signal::ctrl_c()).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn serve_http(self, listener: TcpListener, shutdown: impl Future) -> Result<()> {
        let access = self.access.clone();
        let handler = self.into_handler(access.problems())?;
        http::serve(handler, access, listener, shutdown).await
    }

    fn into_handler(self, transport_problems: impl IntoIterator<Item = String>) -> Result<Handler> {
        let Self { name, tools, credentials, values, .. } = self;
        let mut problems = check::problems(&name, &tools, &credentials, &values);
        problems.extend(transport_problems);
        if !problems.is_empty() {
            return Err(Error::invalid(format!(
                "the MCP server `{name}` cannot be served:\n- {}",
                problems.join("\n- ")
            )));
        }
        Ok(Handler { name, tools: tools.into(), caller: Arc::new(Caller::new(credentials, values)) })
    }
}
