//! The features that are part of a run. Each gives its floor.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use conductor_ai::{
    Agent, Api, Flow, Guardrail, Mcp, Plan, Planner, Sandbox, Strategy, ToolCall, ToolDef, Turns, Verdict,
};
use conductor_ai_runtime::{McpServer, RunInput};
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;

use super::floor::Floor;
use super::model::{Script, prose};
use super::trial::{Trial, check, look_up};

pub async fn turns(trial: &Trial) -> Result<Floor> {
    trial.run(trial.clerk(), "go", trial.size).await?;
    Floor::syncs(2 + 2 * trial.size)
}

pub async fn calls(trial: &Trial) -> Result<Floor> {
    let script = Script { is_at_once: true, ..Script::looking_up(trial.size) };
    trial.run(trial.agent("clerk", &script).tool(look_up()), "go", trial.size).await?;
    Floor::syncs(3)?.storing(1, trial.size, &prose(160, 0))
}

pub async fn hooks(trial: &Trial) -> Result<Floor> {
    let agent = trial
        .clerk()
        .on_agent_start(async |_, _| Ok(None))
        .on_model_start(async |_, _| Ok(None))
        .on_model_end(async |_, _| Ok(None))
        .on_tool_start(async |_, _| Ok(None))
        .on_tool_end(async |_, _| Ok(None))
        .on_agent_end(async |answer, _| Ok(Some(answer + " Regards.")));
    trial.run(agent, "go", trial.size).await?;
    Floor::syncs(6 + 6 * trial.size)
}

pub async fn guardrails(trial: &Trial) -> Result<Floor> {
    let prices = |name| Guardrail::deny_pattern(name, r"\$\d+\.\d\d").replace_with("[price]");
    let brief = |name| {
        Guardrail::from_fn(name, async |text: String, _| {
            Ok(if text.len() < 500 { Verdict::Pass } else { Verdict::fail("Too long.") })
        })
    };
    let tool = look_up().with_input_guardrail(brief("arguments")).with_output_guardrail(prices("result"));
    let agent = trial.agent("clerk", &Script::looking_up(trial.size)).tool(tool);
    let result = trial
        .run(agent.input_guardrail(brief("prompt")).output_guardrail(prices("answer")), "go", trial.size)
        .await?;
    ensure!(!json!(result.messages()).to_string().contains("$12"), "a price is left");
    Floor::syncs(3 + 3 * trial.size)
}

pub async fn approvals(trial: &Trial) -> Result<Floor> {
    let agent = trial
        .agent("clerk", &Script::looking_up(trial.size))
        .tool(look_up().with_approval_required())
        .build()?;
    trial.runtime.deploy(&agent).await?;
    let run = trial.time(async {
        let handle = trial.runtime.start(&agent, "go").await?;
        while let Some(wait) = handle.next_wait().await? {
            wait.approve("").await?;
        }
        Ok(handle.result().await?)
    });
    check(&run.await?, trial.size)?;
    Floor::syncs(2 + 3 * trial.size)
}

fn members(trial: &Trial, count: usize) -> Result<Vec<Agent>> {
    let script = Script { words: 100, ..Script::default() };
    Ok((0..count)
        .map(|index| trial.agent(&format!("member_{index}"), &script).build())
        .collect::<Result<_, _>>()?)
}

pub async fn sequential(trial: &Trial) -> Result<Floor> {
    trial
        .run(trial.named("team").agents(members(trial, trial.size)?, Strategy::sequential()), "go", 0)
        .await?;
    Floor::syncs(1 + trial.size)
}

pub async fn parallel(trial: &Trial) -> Result<Floor> {
    trial.run(trial.named("team").agents(members(trial, trial.size)?, Strategy::parallel()), "go", 0).await?;
    Ok(Floor::syncs(1)?.storing(1, trial.size, &prose(120, 0))?.in_lanes(trial.size))
}

pub async fn talk(trial: &Trial) -> Result<Floor> {
    let strategy = Strategy::round_robin(Turns::up_to(trial.size as u32));
    trial.run(trial.named("team").agents(members(trial, 3)?, strategy), "go", 0).await?;
    Floor::syncs(1 + trial.size)
}

pub async fn plan(trial: &Trial) -> Result<Floor> {
    let planner = members(trial, 1)?;
    let strategy = Strategy::plan_execute(Planner::new(planner[0].name()));
    let step = |index| ToolCall::new(format!("step{index}"), "look_up", json!({"order": "A-4711"}));
    let input = RunInput::new("go").plan((0..trial.size).map(step).fold(Plan::new(), Plan::then));
    trial.run(trial.named("team").agents(planner, strategy).tool(look_up()), input, trial.size).await?;
    Floor::syncs(1 + trial.size)
}

pub async fn conversation(trial: &Trial) -> Result<Floor> {
    let agent = members(trial, 1)?.remove(0);
    trial.runtime.deploy(&agent).await?;
    trial
        .time(async {
            for number in 0..trial.size {
                trial.runtime.run(&agent, RunInput::new(prose(40, number)).conversation("chat")).await?;
            }
            Ok(())
        })
        .await?;
    Floor::syncs(2 * trial.size)
}

pub async fn compaction(trial: &Trial) -> Result<Floor> {
    trial.run(trial.reader(), "go", trial.size).await?;
    Floor::syncs(2 + 2 * trial.size)
}

pub async fn large(trial: &Trial) -> Result<Floor> {
    let log = || prose(1500, 0).repeat(trial.size * 100);
    let ready = std::sync::Mutex::new(log());
    let tool = ToolDef::from_blocking_fn("log", "Give the log.", move |(): (), _| {
        Ok(ready.lock().map(|mut log| std::mem::take(&mut *log)).unwrap_or_default())
    });
    trial.run(trial.agent("reader", &Script::calling("log", json!({}), 1)).tool(tool), "go", 1).await?;
    Floor::syncs(3)?.storing(1, 1, &log())
}

pub async fn flow(trial: &Trial, at_once: usize) -> Result<Floor> {
    let agent = trial.named("flow").flow(async move |flow: Flow, steps: usize| {
        let notes = flow.map(0..steps, at_once, async |flow, number| {
            flow.step("note", async |_| Ok(prose(100, number))).await
        });
        Ok(notes.await?.len())
    });
    ensure!(
        trial.run(agent, RunInput::json(trial.size), 0).await?.json::<usize>()? == trial.size,
        "a step is missing"
    );
    let at_once = at_once.min(trial.size);
    Floor::syncs(1)?.storing(trial.size / at_once, at_once, &prose(100, 0))
}

/// Its operations share schemas, which refer to others.
fn document(operations: usize) -> String {
    let schema = |index: usize| {
        let field = |number| {
            (format!("field_{number}"), json!({"type": "string", "description": prose(12, index + number)}))
        };
        let mut properties: Map<String, Value> = (0..8).map(field).collect();
        properties.extend(
            (!index.is_multiple_of(3)).then(|| {
                ("part".to_owned(), json!({"$ref": format!("#/components/schemas/S{}", index - 1)}))
            }),
        );
        (format!("S{index}"), json!({"type": "object", "properties": properties}))
    };
    let path = |index: usize| {
        let content =
            json!({"application/json": {"schema": {"$ref": format!("#/components/schemas/S{}", index / 2)}}});
        let operation = json!({
            "operationId": format!("update_thing_{index}"), "summary": prose(20, index),
            "parameters": [{"name": "id", "in": "path", "required": true, "schema": {"type": "string"}}],
            "requestBody": {"content": content}, "responses": {"200": {"description": "Done", "content": content}},
        });
        (format!("/things{index}/{{id}}"), json!({"put": operation}))
    };
    let (paths, schemas): (Map<_, _>, Map<_, _>) =
        ((0..operations).map(path).collect(), (0..operations).map(schema).collect());
    json!({"openapi": "3.0.3", "info": {"title": "Things", "version": "1"}, "paths": paths, "components": {"schemas": schemas}}).to_string()
}

/// From the document's text to its tools. The floor parses it, and copies each tool's schema.
pub async fn api(trial: &Trial) -> Result<Floor> {
    let text = document(trial.size);
    let tools = trial.time(async { Ok(Api::new(&text).base_url("http://127.0.0.1:9").tools()?) }).await?;
    ensure!(tools.len() == trial.size, "an operation is missing");
    Floor::NONE.and(|| {
        let schemas: Vec<Value> = tools.iter().map(|tool| tool.input_schema().clone()).collect();
        drop(std::hint::black_box((serde_json::from_str::<Value>(&text)?, schemas)));
        Ok(())
    })
}

/// A search and a call, by an agent that has run before.
pub async fn demand(trial: &Trial) -> Result<Floor> {
    let tool = |index| look_up().with_name(format!("look_up_kind{index}")).with_description(prose(30, index));
    let calls =
        [("search_tools", json!({"query": "look up kind1"})), ("look_up_kind1", json!({"order": "A-4711"}))];
    let script = Script {
        calls: calls.map(|(tool, arguments)| (tool.to_owned(), arguments)).into(),
        results: 2,
        ..Script::default()
    };
    let agent = trial
        .agent("clerk", &script)
        .tools_on_demand((0..trial.size).map(tool).collect::<Vec<_>>())
        .build()?;
    trial.runtime.run(&agent, "go").await?;
    check(&trial.time(async { Ok(trial.runtime.run(&agent, "go").await?) }).await?, 2)?;
    Floor::syncs(6)
}

/// Through our own server, over HTTP. The floor posts the same calls to it.
pub async fn mcp(trial: &Trial) -> Result<Floor> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    tokio::spawn(McpServer::new("orders", [look_up()]).serve_http(listener, std::future::pending::<()>()));
    let agent = trial
        .agent("clerk", &Script::looking_up(trial.size))
        .tool(ToolDef::mcp("orders", Mcp::url(&url).hosted()));
    trial.run(agent, "go", trial.size).await?;

    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "look_up", "arguments": {}}});
    let (http, began) = (reqwest::Client::builder().no_proxy().build()?, Instant::now());
    for _ in 0..trial.size {
        let request = http.post(&url).header("accept", "application/json, text/event-stream").json(&call);
        request.send().await?.error_for_status()?.bytes().await?;
    }
    let calls = began.elapsed();
    Ok(Floor::syncs(3 + 2 * trial.size)?.plus(calls))
}

/// The floor starts as many shells in bubblewrap.
pub async fn sandbox(trial: &Trial) -> Result<Floor> {
    const CODE: &str = "seq 1000 | sort -r | head -100";
    let tool = ToolDef::code("shell", "Run a command.", Sandbox::shell());
    trial
        .run(
            trial.agent("coder", &Script::calling("shell", json!({"code": CODE}), trial.size)).tool(tool),
            "go",
            trial.size,
        )
        .await?;
    Floor::syncs(2 + 2 * trial.size)?.and(|| {
        for _ in 0..trial.size {
            let mut shell = Command::new("bwrap");
            shell.args([
                "--unshare-all",
                "--ro-bind",
                "/",
                "/",
                "--proc",
                "/proc",
                "--dev",
                "/dev",
                "--tmpfs",
                "/tmp",
            ]);
            ensure!(shell.args(["sh", "-c", CODE]).output()?.status.success(), "bubblewrap has failed");
        }
        Ok(())
    })
}
