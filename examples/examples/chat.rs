//! A chat: each line that you type is a run, seeded with the messages of the one before.

use conductor_ai_examples::Setup;
use conductor_ai_runtime::RunInput;
use conductor_ai_runtime::dev::Reply;
use tokio::io::{AsyncBufReadExt, BufReader};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setup = Setup::start(|request| Reply::text(format!("You began with: {}", request.prompt()))).await?;
    let agent = setup.agent("chat").instructions("Be friendly and brief.").build()?;

    println!("Say something. An empty line ends the chat.");
    let (mut lines, mut history) = (BufReader::new(tokio::io::stdin()).lines(), Vec::new());
    while let Some(line) = lines.next_line().await?.filter(|line| !line.trim().is_empty()) {
        let result = setup.runtime.run(&agent, RunInput::new(line).history(history)).await?;
        history = result.messages().to_vec();
        println!("{} ({} messages so far)", result.text(), history.len());
    }
    Ok(())
}
