//! A team whose members work one after another, with a gate after the first.

use conductor_ai::{Agent, Condition, Gates, Strategy};
use conductor_ai_examples::Setup;
use conductor_ai_runtime::dev::Reply;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setup = Setup::start(|request| {
        let is_second = request.prompt().contains("Previous agent output");
        Reply::text(if is_second { "We are open until five." } else { "A question about opening hours." })
    })
    .await?;

    let screener =
        setup.agent("screener").instructions("Say SPAM for spam, or else sum the message up.").build()?;
    let writer = setup.agent("writer").instructions("Write a reply in one sentence.").build()?;
    let stop_on_spam = Gates::new().stop_after("screener", Condition::text("spam"));
    let inbox = Agent::builder("inbox")
        .agents([screener, writer], Strategy::sequential_with(stop_on_spam))
        .build()?;

    let result = setup.runtime.run(&inbox, "How late are you open today?").await?;
    println!("The screener said: {}", result.member_answer("screener").unwrap_or_default());
    println!("Answer: {}", result.text());
    Ok(())
}
