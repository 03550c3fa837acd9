//! Traces, as OpenTelemetry's own SDK exports them. Each runtime stands for a process, with a provider of its own.

use conductor_ai::{Agent, Http, Strategy, ToolContext, ToolDef, ToolError};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, Config, Health, RunInput};
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{Log, Scene, TOKEN, assert_mentions, done, eventually, in_time, model};
use opentelemetry::context::FutureExt;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracer, SdkTracerProvider, SpanData};
use serde_json::{Value, json};

use super::{note, noting};
use crate::agent_tools::member;
use crate::teams::team;

struct Process {
    runtime: AgentRuntime,
    tracer: SdkTracer,
    exporter: InMemorySpanExporter,
}

impl Process {
    fn new(config: Config) -> Self {
        let exporter = InMemorySpanExporter::default();
        let tracer =
            SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build().tracer("test");
        Self { runtime: AgentRuntime::new(config.tracer(tracer.clone())).unwrap(), tracer, exporter }
    }

    fn spans(&self) -> Vec<SpanData> {
        self.exporter.get_finished_spans().unwrap()
    }
}

fn attribute(span: &SpanData, name: &str) -> Option<String> {
    span.attributes.iter().find(|pair| pair.key.as_str() == name).map(|pair| pair.value.to_string())
}

fn named<'a>(spans: &'a [SpanData], name: &str) -> &'a SpanData {
    spans
        .iter()
        .filter(|span| span.name.starts_with(name))
        .min_by_key(|span| span.start_time)
        .unwrap_or_else(|| panic!("no {name}"))
}

/// A line for each span with its parent, which must all be in one trace.
fn tree(spans: &[SpanData], scene: &Scene) -> Vec<String> {
    assert!(spans.iter().all(|span| span.span_context.trace_id() == spans[0].span_context.trace_id()));
    let line = |span: &SpanData| {
        let parent = spans.iter().find(|parent| parent.span_context.span_id() == span.parent_span_id);
        format!("{} > {}", parent.map_or("", |parent| &parent.name), span.name).replace(&scene.name, "a")
    };
    let mut lines: Vec<String> = spans.iter().map(line).collect();
    lines.sort();
    lines
}

#[tokio::test]
async fn one_trace_covers_a_run_across_processes_and_holds_no_content() {
    let scene = Scene::new([
        noting(&["private", "bad"]).and_call("get", json!({})).usage(7, 2),
        Reply::call("query", json!({})),
        Reply::text("private"),
    ]);
    let (web, worker, log) = (Process::new(scene.config()), Process::new(scene.config()), Log::default());
    let tracer = worker.tracer.clone();
    let query =
        ToolDef::from_blocking_fn("query", "Query.", move |(): (), _| Ok(tracer.in_span("SELECT", |_| 1)));
    let get = ToolDef::http("get", "Get.", Http::get(endpoint(json!("private")).await.0));
    let agent = scene.agent().instructions("private").tools([note(&log), query, get]).build().unwrap();
    let request = opentelemetry::Context::current_with_span(web.tracer.start("POST /chat"));
    let handling = async {
        eventually(async || worker.runtime.health() == Health::Serving).await;
        let handle = web
            .runtime
            .client()
            .start_deployed(&scene.name, RunInput::new("private").session_id("ann"))
            .await
            .unwrap();
        handle.result().await.unwrap();
    };
    in_time(worker.runtime.serve([&agent], handling.with_context(request.clone()))).await.unwrap();
    request.span().end();

    let spans = [web.spans(), worker.spans()].concat();
    let below = [
        "chat a",
        "chat a",
        "chat a",
        "execute_tool get",
        "execute_tool note",
        "execute_tool note",
        "execute_tool query",
    ];
    let above =
        [" > POST /chat", "POST /chat > invoke_agent a", "execute_tool query > SELECT"].map(String::from);
    assert_eq!(
        tree(&spans, &scene),
        [&above[..], &below.map(|name| format!("invoke_agent a > {name}"))].concat()
    );
    assert_eq!(worker.spans().len(), 8);

    let (run, chat, query) =
        (named(&spans, "invoke_agent"), named(&spans, "chat"), named(&spans, "execute_tool query"));
    let attributes = |span, names: &[&str]| {
        names
            .iter()
            .map(|name| attribute(span, &format!("gen_ai.{name}")).unwrap_or_default())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        attributes(run, &["operation.name", "agent.name", "conversation.id", "usage.input_tokens"]),
        ["invoke_agent", &scene.name, "ann", "7"]
    );
    assert_eq!(
        attributes(
            chat,
            &[
                "operation.name",
                "provider.name",
                "request.model",
                "usage.output_tokens",
                "response.finish_reasons"
            ]
        ),
        ["chat", "openai", &scene.name, "2", r#"["tool_call"]"#]
    );
    assert_eq!(
        attributes(query, &["operation.name", "tool.name", "conversation.id"]),
        ["execute_tool", "query", "ann"]
    );
    assert!(
        chat.span_kind == SpanKind::Client
            && run.start_time < chat.start_time
            && chat.end_time <= query.start_time
            && query.end_time < run.end_time
    );
    assert!(
        spans.iter().filter(|span| span.name.starts_with("execute_tool")).all(|span| attribute(
            span,
            "gen_ai.tool.call.id"
        )
        .is_some())
    );
    let failed: Vec<_> = spans
        .iter()
        .filter(|span| matches!(span.status, Status::Error { .. }))
        .map(|span| attribute(span, "error.type"))
        .collect();
    assert_eq!(failed, [Some("tool_error".to_owned())]);
    assert!(!["private", "not that word"].iter().any(|content| format!("{spans:?}").contains(content)));
}

#[tokio::test]
async fn content_is_there_when_asked_for_without_secrets() {
    let call = |word| Reply::call("traced_leak", json!({"word": word}));
    let scene = Scene::new([call("a"), call("bad"), done()]);
    let process = Process::new(scene.config().trace_content(true));
    let leak = ToolDef::from_blocking_fn("traced_leak", "Leak.", |given: super::Word, ctx: ToolContext| {
        let secret = ctx.credential("TOKEN")?;
        let token = secret.expose();
        if given.word == "bad" {
            Err(ToolError::terminal(format!("{token} is refused")))
        } else {
            Ok(token.len())
        }
    });
    let agent =
        scene.agent().instructions("Be brief.").tool(leak.with_credentials(["TOKEN"])).build().unwrap();
    in_time(process.runtime.run(&agent, "go")).await.unwrap();

    let spans = process.spans();
    let content =
        |span, name| serde_json::from_str::<Value>(&attribute(named(&spans, span), name).unwrap()).unwrap();
    let said = |role, text| json!({"role": role, "parts": [{"type": "text", "content": text}]});
    assert_eq!(
        content("chat", "gen_ai.input.messages"),
        json!([said("system", "Be brief."), said("user", "go")])
    );
    assert_eq!(content("chat", "gen_ai.output.messages")[0]["parts"][0]["arguments"], json!({"word": "a"}));
    assert_eq!(
        [
            content("execute_tool", "gen_ai.tool.call.arguments"),
            content("execute_tool", "gen_ai.tool.call.result")
        ],
        [json!({"word": "a"}), json!(TOKEN.len())]
    );
    assert_mentions(&content("invoke_agent", "gen_ai.output.messages"), "done");
    assert_mentions(&format!("{spans:?}"), "[TOKEN] is refused");
    assert!(!format!("{spans:?}").contains(TOKEN));
}

#[tokio::test]
async fn members_and_a_retry_stay_in_the_trace_of_a_run_whose_handle_is_dropped() {
    let (scene, log) = (Scene::new([]), Log::default());
    let process = Process::new(scene.config());
    let helper: Agent = member(&scene, "helper", [noting(&["a"]), done()]).tool(note(&log)).build().unwrap();
    let clerk = member(&scene, "clerk", [])
        .tool(ToolDef::agent(&helper))
        .on_tool_end(async |_, _| Ok(None))
        .build()
        .unwrap();
    model().script(
        clerk.name(),
        [Reply::call(helper.name(), json!({"request": "go"})), Reply::error(401, "No."), done()],
    );
    let team = team(&scene, &[clerk], Strategy::sequential()).build().unwrap();
    let id = process.runtime.start(&team, "go").await.unwrap().execution_id().to_owned();
    let own_spans = || {
        process
            .spans()
            .into_iter()
            .filter(|span| span.name == format!("invoke_agent {}", scene.name))
            .collect::<Vec<_>>()
    };
    eventually(async || own_spans().len() == 1).await;
    assert_eq!(attribute(&own_spans()[0], "error.type").unwrap(), "Failed");
    in_time(process.runtime.attach(&team, &id).await.unwrap().retry().await.unwrap().result()).await.unwrap();

    let (spans, lines) = (process.spans(), tree(&process.spans(), &scene));
    for line in [
        "invoke_agent a > invoke_agent a_clerk",
        "invoke_agent a_clerk > execute_tool a_helper",
        "execute_tool a_helper > invoke_agent a_helper",
        "invoke_agent a > invoke_agent a",
    ] {
        assert!(lines.contains(&line.to_owned()), "{line} is not in {lines:#?}");
    }
    let count = |name| spans.iter().filter(|span| span.name.starts_with(name)).count();
    assert_eq!((count("chat"), count("execute_tool note")), (5, 1), "{lines:#?}");
    assert!(spans.iter().all(|span| attribute(span, "conductor_ai.execution_id") == Some(id.clone())));
}

#[tokio::test]
async fn usage_and_the_provider_have_the_conventions_names() {
    let scene = Scene::hosted("xai/grok", [done().usage(20, 9).cached_tokens(5).reasoning_tokens(4)]);
    let process = Process::new(scene.config());
    in_time(process.runtime.run(&scene.agent().build().unwrap(), "go")).await.unwrap();
    let spans = process.spans();
    let chat = named(&spans, "chat");
    let usage = chat.attributes.iter().filter_map(|pair| {
        Some(format!("{} {}", pair.key.as_str().strip_prefix("gen_ai.usage.")?, pair.value))
    });
    let expected = [
        "input_tokens 20",
        "output_tokens 9",
        "cache_read.input_tokens 5",
        "cache_write.input_tokens 0",
        "reasoning.output_tokens 4",
    ];
    assert_eq!(usage.collect::<Vec<_>>(), expected);
    assert_eq!(attribute(chat, "gen_ai.provider.name").unwrap(), "x_ai");
}

#[tokio::test]
async fn a_flows_steps_calls_and_agents_are_spans_of_its_run() {
    let scene = Scene::new([]);
    let (process, helper) =
        (Process::new(scene.config()), member(&scene, "helper", [done()]).build().unwrap());
    let (name, look) =
        (helper.name().to_owned(), conductor_ai_tests::plain_tool("look", async |_| Ok(json!(1))));
    let flow = Agent::builder(&scene.name).uses([&helper]).tool(look).flow(
        async move |flow: conductor_ai::Flow, (): ()| {
            flow.step("fetch", async |_| Ok(())).await?;
            flow.call::<u8>("look", ()).await?;
            flow.agent(&name, "Help.").await
        },
    );
    process.runtime.run(&flow.build().unwrap(), "go").await.unwrap();
    eventually(async || process.spans().len() == 5).await;
    let spans = process.spans();
    let root = spans.iter().find(|span| span.name == format!("invoke_agent {}", scene.name)).unwrap();
    for name in ["execute_tool fetch", "execute_tool look", &format!("invoke_agent {}", helper.name())] {
        assert_eq!(named(&spans, name).parent_span_id, root.span_context.span_id(), "{name}");
    }
}
