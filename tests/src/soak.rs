//! The agents of the soak on two nodes. Each doubles its prompt and the next number.

use std::time::Duration;

use conductor_ai::{Agent, AgentBuilder, Model, Strategy, ToolContext, ToolDef, tool};
use conductor_ai_runtime::dev::{ModelRequest, Reply};
use serde_json::json;

/// The scripts of their models. The last is that of `long`.
pub const SCRIPTS: [&str; 3] = ["gpt-4o-soak", "server", "gpt-4o-long"];
/// How many calls the long agent makes.
pub const LONG_TURNS: usize = 30;

/// Double a number.
#[tool]
async fn work(n: u64, ctx: &ToolContext) -> u64 {
    println!("{}", ctx.idempotency_key());
    tokio::time::sleep(Duration::from_millis(50)).await;
    n * 2
}

fn doubler(name: &str, tool: ToolDef) -> AgentBuilder {
    Agent::builder(name).model(Model::hosted("openai/gpt-4o-soak")).tool(tool)
}

/// `plain`, `hooked`, `approved`, `team`, `server` and `long`.
pub fn agents() -> [Agent; 6] {
    let hooked = doubler("hooked", work::tool())
        .on_model_start(async |_, _| Ok(None))
        .on_tool_start(async |_, _| Ok(None))
        .on_tool_end(async |_, _| Ok(None));
    let approved = || work::tool().with_approval_required();
    let members = [doubler("ann", work::tool()), doubler("bob", approved().with_name("asked_work"))];
    let team =
        Agent::builder("team").agents(members.map(|member| member.build().unwrap()), Strategy::parallel());
    // A call that dies with its node is made again only after this time.
    let server = doubler("server", work::tool()).model(Model::server("openai/server"));
    let server = server.model_timeout(Duration::from_secs(10));
    let long = doubler("long", work::tool()).model(Model::hosted("openai/gpt-4o-long")).max_turns(100);
    [doubler("plain", work::tool()), hooked, doubler("approved", approved()), team, server, long]
        .map(|agent| agent.build().unwrap())
}

/// What the model with this `script` replies.
pub fn reply(script: &str, request: &ModelRequest) -> Reply {
    let (n, results): (u64, _) = (request.prompt().parse().unwrap(), request.tool_results());
    let work = &request.tools[0].name;
    match results.len() {
        0 => Reply::call(work, json!({"n": n})).and_call(work, json!({"n": n + 1})),
        ..LONG_TURNS if script == SCRIPTS[2] => Reply::call(work, json!({"n": n})),
        _ => Reply::text(json!(results[..2]).to_string()),
    }
}
