//! Keeps a local server up until its input closes, for the test that kills it.

use conductor_ai_runtime::dev::DevServer;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let server = DevServer::builder().start().await?;
    println!("{} {}", server.url(), server.directory().display());
    std::io::stdin().read_line(&mut String::new())?;
    Ok(())
}
