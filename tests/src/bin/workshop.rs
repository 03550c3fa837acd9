//! The workshop, as an MCP server on standard input and output.

#[tokio::main]
async fn main() -> conductor_ai_runtime::Result<()> {
    conductor_ai_tests::workshop::server().serve_stdio().await
}
