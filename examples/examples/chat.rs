//! A chat: each line that you type is a run in one conversation, which the server keeps.

use conductor_ai_examples::Setup;
use conductor_ai_runtime::RunInput;
use conductor_ai_runtime::dev::Reply;
use tokio::io::{AsyncBufReadExt, BufReader};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setup = Setup::start(|request| Reply::text(format!("You began with: {}", request.prompt()))).await?;
    let agent = setup.agent("chat").instructions("Be friendly and brief.").build()?;

    println!("Say something. An empty line ends the chat.");
    let (mut lines, id) =
        (BufReader::new(tokio::io::stdin()).lines(), format!("chat-{}", std::process::id()));
    while let Some(line) = lines.next_line().await?.filter(|line| !line.trim().is_empty()) {
        let result = setup.runtime.run(&agent, RunInput::new(line).conversation(&id)).await?;
        println!("{} ({} messages so far)", result.text(), result.messages().len());
    }
    Ok(setup.runtime.client().conversation(agent.name(), &id).delete().await?)
}
