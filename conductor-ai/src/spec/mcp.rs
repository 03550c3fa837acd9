//! The server of an MCP tool, and what `build()` checks of it.

use std::collections::BTreeSet;

use crate::headers::Headers;
use crate::names::check_name;
use crate::url::check_url;

/// It leaves as much again for the name of a tool.
const MAX_PREFIX_LENGTH: usize = 32;

/// The parts of an [`Mcp`](crate::Mcp).
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct McpSpec {
    pub server: McpServer,
    pub headers: Headers,
    pub only: Option<BTreeSet<String>>,
    pub prefix: Option<String>,
    pub hosted: bool,
}

/// Where an MCP server is.
#[derive(Clone, PartialEq)]
pub enum McpServer {
    /// Its endpoint.
    Url(String),
    /// A program and its arguments.
    Command(Vec<String>),
}

impl McpSpec {
    pub(crate) fn problems(&self, credentials: &BTreeSet<String>) -> Vec<String> {
        let mut problems = self.headers.problems(credentials);
        problems.extend(match &self.server {
            McpServer::Url(url) => check_url(url).err(),
            McpServer::Command(words) if words.is_empty() => {
                Some("the command is empty; name a program".to_owned())
            }
            McpServer::Command(_) => {
                (self.headers != Headers::default()).then(|| "a stdio server takes no headers".to_owned())
            }
        });
        problems.extend(
            self.only.as_ref().filter(|only| only.is_empty()).map(|_| "`only` names no tool".to_owned()),
        );
        if self
            .prefix
            .as_ref()
            .is_some_and(|prefix| check_name(prefix).is_err() || prefix.len() > MAX_PREFIX_LENGTH)
        {
            problems.push(format!(
                "the prefix must be 1 to {MAX_PREFIX_LENGTH} letters, digits, `_` or `-`, and start with a letter or `_`"
            ));
        }
        problems
    }
}

/// Leaves out the URL and the arguments, which may hold a key.
impl std::fmt::Debug for McpServer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(if matches!(self, Self::Url(_)) { "Url(..)" } else { "Command(..)" })
    }
}
