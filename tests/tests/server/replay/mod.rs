//! Recording a run of either kind of model, and replaying it.

mod files;
mod outside;
mod teams;

use conductor_ai::{
    Agent, AgentBuilder, Budget, Compaction, Guardrail, Mcp, Message, ToolDef, ToolResult, Verdict, tool,
};
use conductor_ai_runtime::dev::{Recording, Reply};
use conductor_ai_runtime::{ErrorKind, RunHandle, RunInput, RunResult, Status};
use conductor_ai_tests::long::{read, reader};
use conductor_ai_tests::{Log, Scene, assert_mentions, done, in_time, model, servers_own};
use serde_json::{Value, json};

use crate::tools::echo;

const PACKAGE: &str = "{\n  \"name\": \"${workflow.secrets.TOKEN}\",\r\n  \"size\": 9007199254740993\n}\n";

/// A scene with each kind of model.
fn scenes(replies: &[Reply]) -> [Scene; 2] {
    let on_server =
        Scene::with(|name| servers_own(format!("anthropic/claude-sonnet-4-6-{name}")), replies.to_vec());
    [on_server, Scene::hosted("anthropic/claude-sonnet-4-6", replies.to_vec())]
}

/// By way of a file, whose text it gives too.
async fn saved(run: &RunHandle) -> (Recording, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs/run.json");
    in_time(Recording::of(run)).await.unwrap().save(&path).unwrap();
    (Recording::load(&path).unwrap(), std::fs::read_to_string(path).unwrap())
}

async fn record(scene: &Scene, agent: &Agent, input: impl Into<RunInput>) -> Recording {
    saved(&scene.runtime.start(agent, input).await.unwrap()).await.0
}

/// No model may be asked.
async fn replay(scene: &Scene, recording: &Recording, agent: &Agent) -> RunResult {
    let paid = scene.requests().len();
    let result = in_time(recording.replay(agent, scene.config())).await.unwrap();
    assert_eq!(scene.requests().len(), paid);
    result
}

async fn difference(scene: &Scene, recording: &Recording, agent: AgentBuilder) -> String {
    let error = in_time(recording.replay(&agent.build().unwrap(), scene.config())).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Dev, "{error}");
    assert_eq!(scene.runtime.handle(error.execution_id().unwrap()).status().await.unwrap(), Status::Ended);
    error.to_string()
}

/// Write a file.
#[tool]
fn write(path: String, content: String, mode: Option<f64>) -> Value {
    json!({"path": path, "content": content, "mode": mode})
}

fn price(cents: u32, calls: &Log<()>) -> ToolDef {
    let calls = calls.clone();
    ToolDef::from_blocking_fn("price", "Give the price.", move |(): (), ctx| {
        calls.push(());
        let customer: Option<String> = ctx.state().get("customer")?;
        Ok(json!({"cents": cents, "customer": customer, "session": ctx.session_id(), "file": PACKAGE}))
    })
}

#[tokio::test]
async fn the_recorded_replies_drive_todays_tools_and_the_first_difference_is_a_diff() {
    let turn = Reply::call("write", json!({"path": "package.json", "content": PACKAGE, "mode": 0.5}));
    let replies = [
        Reply::call("price", json!({})).reasoning("Let me see.").usage(100, 10),
        turn.clone(),
        turn.and_call("price", json!({})).and_call("missing", json!({})),
        Reply::text("It is ${5}."),
    ];
    for scene in scenes(&replies) {
        let calls = Log::default();
        let agent = |cents| {
            let agent = scene.agent().instructions("Be brief.\nQuote ${prices}.\nBe kind.").temperature(1.0);
            agent.tools([price(cents, &calls), write::tool()])
        };
        let input = RunInput::new(PACKAGE).session_id("chat-7").state("customer", "c-42");
        let input = input.history([Message::user("Hi"), Message::assistant("Hello")]);
        let run = scene.runtime.start(&agent(5).build().unwrap(), input).await.unwrap();
        let (recording, _) = saved(&run).await;

        let (then, now) =
            (run.result().await.unwrap(), replay(&scene, &recording, &agent(5).build().unwrap()).await);
        assert_eq!((now.text(), now.tool_calls()), ("It is ${5}.", then.tool_calls()));
        assert!(now.usage_by_model().eq(then.usage_by_model()) && now.usage().total() == 110);
        assert_eq!(calls.entries().len(), 4);

        let shown = difference(&scene, &recording, agent(6)).await;
        assert_mentions(&shown, &format!("step 2, the request of `{}` at `llm`, differs", scene.name));
        assert_mentions(&shown, "- messages[5].result.value.cents: 5\n+ messages[5].result.value.cents: 6\n");
        assert_eq!(calls.entries().len(), 5, "nothing runs after the difference");

        let changed = agent(5).instructions("Be brief.\nQuote ${prices}.\nBe firm.").temperature(0.5);
        let changed = changed.model("anthropic/claude-haiku-4-5").tool(echo::tool());
        let shown = difference(&scene, &recording, changed).await;
        for line in [
            "step 1,",
            "- messages[0].text: \"Be kind.\"\n+ messages[0].text: \"Be firm.\"\n",
            "+ model: \"anthropic/claude-haiku-4-5\"\n",
            "+ settings.temperature: 0.5\n",
            "+ tools.echo.description: ",
        ] {
            assert_mentions(&shown, line);
        }
    }
}

fn masking(agent: AgentBuilder, mask: &'static str) -> AgentBuilder {
    agent.on_model_start(move |mut messages: Vec<Message>, _| async move {
        messages.iter_mut().filter_map(Message::text_mut).for_each(|text| *text = text.replace("4111", mask));
        Ok(Some(messages))
    })
}

#[tokio::test]
async fn todays_hooks_and_guardrails_run_and_a_judge_is_replayed() {
    let verdict = |passed| Reply::text(json!({"passed": passed, "reason": "It is rude."}).to_string());
    let replies = [
        Reply::call("echo", json!({"text": "a"})),
        Reply::text("Go away."),
        verdict(false),
        done(),
        verdict(true),
    ];
    for scene in scenes(&replies) {
        let judged = |policy| {
            scene.agent().tool(echo::tool()).output_guardrail(Guardrail::model(
                "polite",
                &scene.model,
                policy,
            ))
        };
        let agent = masking(judged("Be polite."), "[card]");
        let built = agent.clone().build().unwrap();
        let recording = record(&scene, &built, "I paid with 4111, ${workflow.secrets.TOKEN}").await;
        assert_eq!(replay(&scene, &recording, &built).await.text(), "done");
        assert_eq!(replay(&scene, &recording.clone().redact("4111").unwrap(), &built).await.text(), "done");

        let brief = Guardrail::from_blocking_fn("brief", |_, _| Ok(Verdict::fail("Say less.")));
        let shouting = agent.clone().on_tool_end(async |_, _| Ok(Some(ToolResult::Value("A".into()))));
        let changes = [
            (masking(judged("Be polite."), "****"), "+ messages[0].text: \"I paid with ****"),
            (judged("Be polite."), "Today it leaves them as they are"),
            (masking(judged("Be formal."), "[card]"), "+ messages[0].text: \"Be formal.\""),
            (shouting, "+ messages[2].result.value: \"A\""),
            (agent.clone().output_guardrail(brief), "Say less."),
            (
                agent.on_agent_end(async |_, _| Ok(Some("Bye".to_owned()))),
                "- answer: \"done\"\n+ answer: \"Bye\"",
            ),
        ];
        for (changed, line) in changes {
            assert_mentions(&difference(&scene, &recording, changed).await, line);
        }
    }
}

#[tokio::test]
async fn a_run_without_an_answer_must_end_in_the_same_way() {
    let call = Reply::call("echo", json!({"text": "a"})).usage(60, 0);
    for scene in scenes(&[call.clone(), call, Reply::text("And so").cut_off()]) {
        let agent = |tokens| scene.agent().tool(echo::tool()).budget(Budget::new().total_tokens(tokens));
        let recording = record(&scene, &agent(100).build().unwrap(), "go").await;
        assert_eq!(replay(&scene, &recording, &agent(100).build().unwrap()).await.usage().input, 120);
        assert_mentions(&difference(&scene, &recording, agent(50)).await, "the run has ended, and step 2,");
        assert_mentions(
            &difference(&scene, &recording, agent(500)).await,
            "the recording has no further request",
        );

        let plain = scene.agent().build().unwrap();
        let (cut_off, file) = saved(&scene.runtime.start(&plain, "go").await.unwrap()).await;
        assert_eq!(
            serde_json::from_str::<Value>(&file).unwrap()["end"],
            json!({"outcome": {"kind": "cut_off"}})
        );
        assert_eq!(replay(&scene, &cut_off, &plain).await.text(), "");
    }
}

#[tokio::test]
async fn a_long_run_with_compactions_is_replayed_from_a_file_that_holds_each_result_once() {
    for scene in scenes(&[]) {
        let turn = reader(7, 2000);
        model().respond_with(scene.script(), move |request| match request.body.to_string().len() {
            9000.. if !request.tools.is_empty() => {
                Reply::error(400, "prompt is too long: 9000 tokens > 8000 maximum")
            }
            _ => turn(request),
        });
        let history = (0..2).flat_map(|_| [Message::user("old ".repeat(2000)), Message::assistant("Yes.")]);
        let input = RunInput::new("go").history(history.collect::<Vec<_>>());
        let agent =
            scene.agent().tool(read::tool()).compaction(Compaction::above_tokens(3000)).build().unwrap();
        let run = scene.runtime.start(&agent, input).await.unwrap();
        let (recording, file) = saved(&run).await;

        for part in [r#""name": "summarise""#, r#""too_long": true"#, "cleared to save room", r#""after": "#]
        {
            assert_mentions(&file, part);
        }
        assert!(file.len() < scene.everything_sent().len(), "{}", file.len());
        let then = run.result().await.unwrap();
        assert_eq!((then.text(), then.tool_calls().len()), ("done", 7));
        assert_eq!(replay(&scene, &recording, &agent).await.tool_calls(), then.tool_calls());
    }
}

#[tokio::test]
async fn tools_that_are_discovered_or_loaded_on_demand_are_replayed() {
    let replies = [
        Reply::call("search_tools", json!({"query": "echo"})),
        Reply::call("echo", json!({"text": "a"})).and_call("note", json!({"text": "b"})),
        done(),
    ];
    for scene in scenes(&replies) {
        let notebook = ToolDef::mcp("notebook", Mcp::stdio([env!("CARGO_BIN_EXE_notebook")]));
        let agent = scene.agent().tool(notebook).tools_on_demand([echo::tool()]).build().unwrap();
        let result = replay(&scene, &record(&scene, &agent, "go").await, &agent).await;
        let results: Vec<_> = result.tool_calls()[1..].iter().map(|call| json!(call.result)).collect();
        assert_eq!(results, [json!({"value": "a"}), json!({"value": "b"})]);
    }
}

#[tokio::test]
async fn files_a_fallback_and_garbled_arguments_are_replayed() {
    let scene = Scene::hosted("openai/gpt-5", [Reply::call("echo", json!("{\"text\": ")), done()]);
    let broken = model().hosted(format!("anthropic/unscripted-{}", scene.name)).fallback(&scene.model);
    let agent = scene.agent().model(broken).tool(echo::tool()).build().unwrap();
    let recording =
        record(&scene, &agent, RunInput::new("What is this?").attach(b"%PDF-1.7", "application/pdf")).await;

    let result = replay(&scene, &recording, &agent).await;
    assert_mentions(&json!(result.messages()), "data:application/pdf;base64,JVBERi0xLjc=");
    assert_mentions(&json!(result.tool_calls()[0].result), "they are not JSON");
    assert_eq!(result.usage_by_model().next().unwrap().0, scene.model.name());
}

#[tokio::test]
async fn a_fallback_of_the_servers_model_is_replayed_and_a_new_first_choice_is_a_difference() {
    let scene = Scene::on_server([done(), done()]);
    let after = |first: &str| {
        scene.agent().model(servers_own(format!("ollama/{first}-{}", scene.name)).fallback(&scene.model))
    };
    let fallen_back = record(&scene, &after("unscripted").build().unwrap(), "go").await;
    assert_eq!(replay(&scene, &fallen_back, &after("unscripted").build().unwrap()).await.text(), "done");

    let direct = record(&scene, &scene.agent().build().unwrap(), "go").await;
    assert_mentions(&difference(&scene, &direct, after("newer")).await, "+ model: \"ollama/newer-");
}
