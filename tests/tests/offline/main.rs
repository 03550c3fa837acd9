//! Tests of the runtime that need no server.

mod layout;
mod links;
mod mcp_server;
mod workflows;
