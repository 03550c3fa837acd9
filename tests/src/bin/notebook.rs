//! The notebook, as an MCP server on standard input and output.

use conductor_ai_tests::notebook::Notebook;
use rmcp::ServiceExt;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    Notebook::default().serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
