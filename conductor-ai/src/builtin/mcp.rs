//! The tools of a Model Context Protocol server.

use crate::ToolDef;
use crate::headers::Headers;
use crate::schema::Input;
use crate::spec::{McpServer, McpSpec, ToolKind};

/// The server behind a [`ToolDef::mcp`].
///
/// ```
/// use conductor_ai::{Mcp, ToolDef};
///
/// let server = Mcp::url("https://tracker.example/mcp").header("Authorization", "Bearer ${TRACKER_KEY}");
/// let tracker = ToolDef::mcp("tracker", server.only(["find_issue"])).with_credentials(["TRACKER_KEY"]);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Mcp(McpSpec);

impl Mcp {
    /// A server at this URL, which usually ends in `/mcp`.
    ///
    /// On the embedded engine our worker calls it. Conductor calls it without a session, which only a stateless server accepts. It passes on only
    /// text and images, and sends a call again after a failure. So prefer [`hosted`](Self::hosted).
    pub fn url(url: impl AsRef<str>) -> Self {
        Self::new(McpServer::Url(url.as_ref().trim().to_owned()), false)
    }

    /// A server that our worker starts, and speaks to on its standard input and output.
    ///
    /// Its environment is `PATH`, `HOME` and the declared credentials by name.
    pub fn stdio(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(McpServer::Command(command.into_iter().map(Into::into).collect()), true)
    }

    /// Has our worker make the calls, in one session. The runtime needs its `mcp` feature.
    pub fn hosted(mut self) -> Self {
        self.0.hosted = true;
        self
    }

    /// Sets a header. `${NAME}` in the value stands for a declared credential.
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.0.headers.insert(name.as_ref(), value.as_ref());
        self
    }

    /// Offers the model these of its tools, and no others.
    pub fn only(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.only.get_or_insert_default().extend(tools.into_iter().map(Into::into));
        self
    }

    /// Puts this before the name of each of its tools, to tell them from another server's.
    ///
    /// The model, hooks and approvers see the whole name. [`only`](Self::only) takes the server's own.
    pub fn prefix(mut self, prefix: impl AsRef<str>) -> Self {
        self.0.prefix = Some(prefix.as_ref().trim().to_owned());
        self
    }

    fn new(server: McpServer, hosted: bool) -> Self {
        Self(McpSpec { server, headers: Headers::default(), only: None, prefix: None, hosted })
    }
}

impl ToolDef {
    /// All the tools of an MCP server, which are listed afresh at the start of each run.
    ///
    /// The model sees their names and not this one. Approval, guardrails and credentials that are
    /// set here apply to each of them. A hosted one has a timeout of 30 s and no retries, unless
    /// you set others.
    pub fn mcp(name: impl Into<String>, server: Mcp) -> Self {
        Self::new(name, "The tools of an MCP server.", Input::none(), ToolKind::Mcp(server.0))
            .with_hosted_defaults()
    }
}
