//! Tools that are loaded on demand.

use std::collections::BTreeMap;

use conductor_ai::{
    Agent, AgentBuilder, Api, Budget, Compaction, Guardrail, Mcp, Strategy, ToolChoice, ToolContext, ToolDef,
    Turns,
};
use conductor_ai_runtime::dev::{ModelRequest, Reply};
use conductor_ai_runtime::{AgentRuntime, Event, RunInput};
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{
    Log, Scene, TOKEN, assert_error, assert_mentions, done, in_time, notebook, stored, value,
};
use futures_util::StreamExt;
use serde_json::{Map, Value, json};

use crate::agent_tools::member;
use crate::tools::echo;

/// A thousand operations, of which `createPod` has a schema of 200 KB.
fn cluster(url: &str) -> Vec<ToolDef> {
    let fields = |count, inner: &Value| {
        let described =
            |index| (format!("field{index}"), json!({"allOf": [inner], "description": "Words. ".repeat(25)}));
        json!({"type": "object", "properties": (0..count).map(described).collect::<Map<_, _>>()})
    };
    let pod = fields(10, &fields(10, &fields(10, &json!({"type": "integer"}))));
    let mut paths: Map<_, _> = (0..999)
        .map(|index| {
            let list = json!({"operationId": format!("listKind{index}"), "summary": format!("List objects of kind {index}.")});
            (format!("/kinds/{index}"), json!({"get": list}))
        })
        .collect();
    let body = json!({"content": {"application/json": {"schema": pod}}});
    let summary = "Create a pod. ${workflow.secrets.TOKEN}";
    paths.insert(
        "/pods".to_owned(),
        json!({"post": {"operationId": "createPod", "summary": summary, "requestBody": body}}),
    );
    let api = Api::new(&json!({"paths": paths}).to_string()).base_url(url);
    api.header("X-Key", "${TOKEN}").credentials(["TOKEN"]).tools().unwrap()
}

fn search(query: &str) -> Reply {
    Reply::call("search_tools", json!({"query": query}))
}

fn names(request: &ModelRequest) -> Vec<&str> {
    request.tools.iter().map(|tool| &*tool.name).collect()
}

fn wipe(log: &Log<u32>) -> ToolDef {
    let log = log.clone();
    ToolDef::from_blocking_fn("wipe", "Erase a disk.", move |(), ctx: ToolContext| {
        log.push(1_u32);
        Ok(ctx.optional_credential("TOKEN").is_some())
    })
}

/// One for each kind of model.
fn scenes(replies: &[Reply]) -> [Scene; 2] {
    [Scene::on_server(replies.to_vec()), Scene::hosted("openai/gpt-5", replies.to_vec())]
}

#[tokio::test]
async fn what_a_search_finds_is_offered_from_the_next_turn_and_runs() {
    let (url, received) = endpoint(json!("made")).await;
    let notebook =
        ToolDef::mcp("notebook", Mcp::url(notebook::serve(false).await).header("X-Token", "${TOKEN}"));
    let mut tools = cluster(&url);
    tools.extend([wipe(&Log::default()), notebook.with_credentials(["TOKEN"])]);
    let pod = json!({"field1": {"field2": {"field3": 4}}});
    let calls = Reply::call("createPod", json!({"body": pod}))
        .and_call("wipe", json!({}))
        .and_call("note", json!({"text": "a"}));
    let replies = [
        search("creating pods"),
        search("erase disks").and_call("search_tools", json!({"query": "note"})),
        calls.and_call("shred", json!({})),
        search("weather"),
        done(),
    ];
    for scene in scenes(&replies) {
        let result = scene.run(scene.agent().tool(echo::tool()).tools_on_demand(tools.clone())).await;

        let requests = scene.requests();
        assert_eq!(names(&requests[0]), ["echo", "search_tools"]);
        assert!(requests[0].body.to_string().len() < 2_000);
        assert_eq!(names(&requests[1]), ["echo", "search_tools", "createPod"]);
        assert_eq!(requests[1].tools[2].description, "Create a pod. ${workflow.secrets.TOKEN}");
        assert!(requests[1].body.to_string().len() < 30_000);
        assert_eq!(names(&requests[4]), ["echo", "search_tools", "createPod", "wipe", "note"]);

        let results = scene.results();
        assert_eq!(results[1], value(json!({"tools": [{"name": "wipe", "description": "Erase a disk."}]})));
        assert_eq!(results[3..6], [value(json!({"status": 200, "body": "made"})), value(false), value("a")]);
        assert_error(&results[6], "There is no tool `shred`. Find one with `search_tools`.");
        assert_eq!(results[7], value("No tool matches. Try other words."));
        let request = received.entries().pop().unwrap();
        assert_eq!((&request.body, request.headers["x-key"].to_str().unwrap()), (&pod, TOKEN));
        assert_eq!(result.tool_calls()[3].call.name, "createPod");
        let record = stored(result.execution_id()).await;
        assert!(!record.contains("List objects") && !record.contains(TOKEN));
    }
    assert_eq!(received.entries().len(), 2);
}

#[tokio::test]
async fn the_latest_found_are_kept() {
    let searches = (0..6).map(|group| {
        search(&(0..5).map(|index| format!("listKind{} ", group * 5 + index)).collect::<Vec<_>>().concat())
    });
    let scene = Scene::new(searches.chain([done()]));
    scene.run(scene.agent().tools_on_demand(cluster("http://127.0.0.1:1"))).await;
    let request = scene.last_request();
    let mut kinds: Vec<u32> =
        names(&request)[1..].iter().map(|name| name["listKind".len()..].parse().unwrap()).collect();
    kinds.sort_unstable();
    assert_eq!(kinds, (5..30).collect::<Vec<_>>());
}

#[tokio::test]
async fn approvals_and_guardrails_hold_and_another_process_goes_on() {
    let calls = Reply::call("echo", json!({"text": "rude"})).and_call("wipe", json!({}));
    let (scene, log) = (Scene::new([search("wipe"), calls, done()]), Log::default());
    let polite = echo::tool().with_input_guardrail(Guardrail::deny_pattern("tone", "rude"));
    let agent = scene.agent().tools_on_demand([wipe(&log).with_approval_required(), polite]);
    let (handle, wait) = scene.run_to_wait(agent.clone()).await;
    assert_eq!(log.entries().len(), 0);

    scene.runtime.shutdown().await;
    let other = AgentRuntime::new(scene.config()).unwrap();
    let handle = other.attach(&agent.build().unwrap(), handle.execution_id()).await.unwrap();
    wait.approve("").await.unwrap();
    in_time(handle.result()).await.unwrap();
    assert_error(&scene.results()[1], "refused");
    assert_eq!((log.entries().len(), names(&scene.last_request())), (1, vec!["search_tools", "wipe"]));
}

#[tokio::test]
async fn a_tool_that_is_newer_than_the_run_cannot_pass_by_its_approval() {
    let (scene, log) = (Scene::calling("wipe", json!({})), Log::default());
    let old = scene.agent().tools_on_demand([echo::tool()]);
    let new = old.clone().tools_on_demand([wipe(&log).with_approval_required()]).build().unwrap();
    scene.runtime.deploy(&old.build().unwrap()).await.unwrap();
    let handle = scene.runtime.client().start_deployed(&scene.name, "go").await.unwrap();
    in_time(scene.runtime.attach(&new, handle.execution_id()).await.unwrap().result()).await.unwrap();
    assert_error(&scene.results()[0], "There is no tool `wipe`");
    assert_eq!(log.entries().len(), 0);
}

#[tokio::test]
async fn what_was_found_outlasts_a_compaction_and_a_run_of_a_conversation() {
    let long = || Reply::call("echo", json!({"text": "word ".repeat(2_000)})).usage(9_000, 10);
    let scene = Scene::new([]);
    let turns = Log::<()>::default();
    conductor_ai_tests::model().respond_with(scene.script(), move |request| {
        if request.tools.is_empty() {
            return Reply::text("A summary.");
        }
        turns.push(());
        match turns.entries().len() {
            1 => search("wipe"),
            2..=6 => long(),
            _ => done(),
        }
    });
    let agent = || scene.agent().tool(echo::tool()).tools_on_demand([wipe(&Log::default())]);
    scene.run(agent().compaction(Compaction::above_tokens(2_000))).await;
    assert!(!json!(scene.results()).to_string().contains("wipe"), "the search is still in the conversation");
    assert_eq!(names(&scene.last_request()), ["echo", "search_tools", "wipe"]);

    let scene = Scene::new([search("wipe"), done(), done()]);
    for _ in 0..2 {
        let agent = scene.agent().tools_on_demand([wipe(&Log::default())]);
        scene.try_run(agent, RunInput::new("go").conversation("chat")).await.unwrap();
    }
    assert_eq!(names(&scene.last_request()), ["search_tools", "wipe"]);
}

#[tokio::test]
async fn hooks_events_and_forks_see_the_tools_by_their_own_names_also_under_a_budget() {
    let (stdio, url) = (Mcp::stdio([env!("CARGO_BIN_EXE_notebook")]), notebook::serve(true).await);
    let notes = [stdio, Mcp::url(url).hosted().header("X-Token", "${TOKEN}")];
    let calls = Reply::call("wipe", json!({})).and_call("note", json!({"text": "a"}));
    let replies = [search("wipe note"), calls, done(), done()];
    for (scene, notes) in scenes(&replies).into_iter().zip(notes.iter().cycle()) {
        let (log, seen) = (Log::default(), Log::<String>::default());
        let ended = seen.clone();
        let notes = ToolDef::mcp("notebook", notes.clone().only(["note"])).with_credentials(["TOKEN"]);
        let agent = scene
            .agent()
            .tools_on_demand([wipe(&log), notes])
            .budget(Budget::new().tool_calls(10))
            .on_model_start(async |messages, _| Ok(Some(messages)))
            .on_tool_start(async |_, _| Ok(None))
            .on_tool_end(move |call, _| {
                ended.push(call.call.name);
                async { Ok(None) }
            })
            .build()
            .unwrap();
        let handle = scene.runtime.start(&agent, "go").await.unwrap();
        let told = handle.events().filter_map(async |event| match event {
            Event::ToolResult { call, .. } => Some((call.call.name, call.result)),
            _ => None,
        });
        let told: BTreeMap<_, _> = in_time(told.collect()).await;
        assert_eq!((&told["wipe"], &told["note"]), (&value(false), &value("a")));
        assert_eq!(seen.entries(), ["search_tools", "wipe", "note"]);

        let result = handle.result().await.unwrap();
        let fork = scene.runtime.fork(&agent, result.execution_id(), &result.tool_calls()[1].call.id);
        in_time(fork.await.unwrap().result()).await.unwrap();
        let request = scene.last_request();
        let mut offered = names(&request);
        offered.sort_unstable();
        assert_eq!((offered, log.entries().len()), (vec!["note", "search_tools", "wipe"], 2));
    }
}

#[tokio::test]
async fn a_fallback_is_offered_them_in_a_member_of_a_stateful_swarm_and_in_an_agent_tool() {
    let replies = || [search("wipe"), Reply::call("wipe", json!({})), done()];
    let (scene, spare, log) = (Scene::new([]), Scene::on("anthropic", replies()), Log::default());
    let broken = Scene::new(vec![Reply::error(400, "No."); 3]);
    let helper = member(&scene, "helper", replies()).tools_on_demand([wipe(&log)]).build().unwrap();
    let peer = broken.agent().model(broken.model.clone().fallback(&spare.model));
    let peer = peer.tools_on_demand([wipe(&log)]).build().unwrap();
    let transfer = format!("transfer_to_{}", peer.name());
    let own = [
        Reply::call(helper.name(), json!({"request": "go"})),
        search("echo"),
        Reply::call("echo", json!({"text": "a"})),
        Reply::call(&transfer, json!({})),
        done(),
    ];
    conductor_ai_tests::model().script(&scene.name, own);
    let agent = scene.agent().tool(ToolDef::agent(&helper)).tools_on_demand([echo::tool()]).stateful();
    scene.run(agent.agents([peer], Strategy::swarm(Turns::up_to(2)))).await;

    assert_eq!((log.entries().len(), names(&scene.requests()[2]).last()), (2, Some(&"echo")));
    assert_eq!(names(&spare.last_request()).last(), Some(&"wipe"));
}

#[test]
fn what_cannot_be_loaded_on_demand_is_refused() {
    let agent = || Agent::builder("a").model("openai/gpt-5");
    let refused = |agent: AgentBuilder, problem| assert_mentions(&agent.build().unwrap_err(), problem);
    refused(agent().tools_on_demand([ToolDef::human("ask", "Ask.")]), "only local, HTTP, CLI and MCP tools");
    let with_echo = || agent().tools_on_demand([echo::tool()]);
    refused(with_echo().tool_choice(ToolChoice::Tool("echo".into())), "which is not offered at first");
    refused(
        with_echo().tool(echo::tool().with_name("search_tools")),
        "two different tools are named `search_tools`",
    );
}
