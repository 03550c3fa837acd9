//! Tests of the runtime that need no server.

mod layout;
mod mcp_server;
mod workflows;
