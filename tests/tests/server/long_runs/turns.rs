//! Runs of many turns, members and steps.

use std::collections::BTreeSet;

use conductor_ai::{
    Agent, Message, ModelErrorKind, Plan, Planner, Strategy, ToolCall, ToolContext, ToolDef, Turns,
};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, Event, Outcome, RunInput};
use conductor_ai_tests::long::{assert_read, next_page, read, reader, reading, text_of};
use conductor_ai_tests::{Log, TOKEN, assert_mentions, done, in_time, stored, value};
use futures_util::StreamExt;
use serde_json::json;

use super::{Kind, respond};

for_both_kinds!(
    a_run_of_many_turns_has_one_id_one_result_and_each_event_once,
    the_limit_of_turns_keeps_what_was_read,
    a_late_failure_keeps_what_was_read,
    members_and_agents_that_are_tools_work_in_a_stateful_run,
);

async fn a_run_of_many_turns_has_one_id_one_result_and_each_event_once(kind: Kind) {
    const PAGES: usize = 14;
    let (scene, seen) = (kind.plain_scene([]), Log::<(String, String)>::default());
    respond(&scene, |request| match next_page(request) {
        PAGES => Reply::text("done ${workflow.secrets.TOKEN}").usage(10, 1),
        page => reading(page, 3000).usage(10, 1),
    });
    let log = seen.clone();
    let counting =
        ToolDef::from_fn("read", "Read.", move |arguments: serde_json::Map<_, _>, ctx: ToolContext| {
            log.push((ctx.execution_id().to_owned(), ctx.idempotency_key().to_owned()));
            let page = usize::try_from(arguments["page"].as_u64().unwrap()).unwrap();
            async move {
                ctx.state().set("sum", ctx.state().get::<usize>("sum")?.unwrap() + page)?;
                Ok(format!("{}{}", text_of(page, 3000), ctx.session_id().unwrap().trim_start_matches("ann")))
            }
        });
    let counting = counting.with_input_schema(read::tool().input_schema().clone());
    let agent = scene.agent().instructions("Read on.").tool(counting).build().unwrap();
    let input = RunInput::new("go")
        .session_id("ann")
        .state("sum", 0)
        .history([Message::user("hi"), Message::assistant("hello")]);
    let handle = scene.runtime.start(&agent, input).await.unwrap();
    let mut events: Vec<Event> = in_time(handle.events().collect()).await;

    let Some(Event::Ended(Ok(result))) = events.pop() else { panic!("{events:?}") };
    assert_read(&result, PAGES, 3000);
    assert_eq!(
        (result.text(), result.execution_id()),
        ("done ${workflow.secrets.TOKEN}", handle.execution_id())
    );
    assert_eq!((result.messages().len(), result.state().get("sum").unwrap()), (4 + 2 * PAGES, Some(91)));
    assert_eq!(
        result.usage_by_model().map(|(name, used)| (name, used.input)).collect::<Vec<_>>(),
        [(scene.model.name(), 150)]
    );

    let id = handle.execution_id();
    assert!(seen.entries().iter().all(|(run, key)| run == id && key.starts_with(id)));
    assert_eq!([seen.entries().len(), BTreeSet::from_iter(seen.entries()).len()], [PAGES; 2]);
    let told = events.iter().filter_map(|event| match event {
        Event::ModelCall { agent, .. } => Some((agent, "model")),
        Event::ToolCall { agent, .. } => Some((agent, "call")),
        Event::ToolResult { agent, .. } => Some((agent, "result")),
        _ => None,
    });
    assert!(told.eq(
        ["model", "call", "result"].into_iter().cycle().take(3 * PAGES + 1).map(|what| (&scene.name, what))
    ));

    let requests = scene.requests();
    assert!(requests.windows(2).all(|pair| pair[1].messages.starts_with(&pair[0].messages)));
    assert_eq!(
        scene.results(),
        result.tool_calls().iter().map(|call| call.result.clone()).collect::<Vec<_>>()
    );
    assert!(!scene.everything_sent().contains(TOKEN));
    assert!(!stored(id).await.contains(TOKEN));
}

async fn the_limit_of_turns_keeps_what_was_read(kind: Kind) {
    let scene = kind.plain_scene([]);
    respond(&scene, reader(9, 50));
    let error = scene.try_run(scene.agent().tool(read::tool()).max_turns(5), "go").await.unwrap_err();
    assert_eq!((error.outcome(), scene.requests().len()), (Some(&Outcome::TurnLimit), 5));
    assert_read(error.progress().unwrap(), 5, 50);
}

async fn a_late_failure_keeps_what_was_read(kind: Kind) {
    let scene = kind.plain_scene([]);
    respond(&scene, |request| match next_page(request) {
        2 => Reply::error(401, "No such key."),
        page => reading(page, 50),
    });
    let error = scene.try_run(scene.agent().tool(read::tool()), "go").await.unwrap_err();
    assert_eq!(error.model_error().map(conductor_ai::ModelError::kind), Some(ModelErrorKind::Unauthorized));
    assert_read(error.progress().unwrap(), 2, 50);

    let scene = kind.plain_scene([reading(0, 50), done()]);
    let hook = async |reply: conductor_ai::ModelReply, _| match reply.text.as_str() {
        "done" => Err(conductor_ai::ToolError::terminal("Not yet.")),
        _ => Ok(None),
    };
    let error = scene.try_run(scene.agent().tool(read::tool()).on_model_end(hook), "go").await.unwrap_err();
    assert_mentions(&error, "`on_model_end` failed: Not yet.");
}

async fn members_and_agents_that_are_tools_work_in_a_stateful_run(kind: Kind) {
    let (helper, writer) = (kind.plain_scene([]), kind.plain_scene([]));
    respond(&helper, reader(3, 2000));
    let helping = Reply::call(&helper.name, json!({"request": "read"}));
    conductor_ai_tests::model().script(writer.script(), [reading(7, 50), helping, Reply::text("written")]);
    let tool = ToolDef::agent(&helper.agent().description("Reads.").tool(read::tool()).build().unwrap());
    let member = writer.agent().tool(read::tool()).tool(tool).stateful().build().unwrap();
    let team = Agent::builder(format!("{}_team", writer.name)).agents([member], Strategy::sequential());
    let result = writer.run(team).await;
    let results: Vec<_> = result.tool_calls().iter().map(|call| call.result.clone()).collect();
    assert_eq!((result.text(), results), ("written", vec![value(text_of(7, 50)), value("done")]));
    assert_eq!(helper.results().len(), 3);
}

#[tokio::test]
async fn a_team_whose_members_take_turns_keeps_each_turn() {
    let scene = Kind::Server.plain_scene((0..5).map(|turn| Reply::text(format!("turn {turn}"))));
    let members = ["ann", "bob"].map(|name| Agent::builder(name).model(&scene.model).build().unwrap());
    let result =
        scene.run(Agent::builder(&scene.name).agents(members, Strategy::round_robin(Turns::up_to(5)))).await;
    assert_eq!(
        result.text(),
        "go\n\n[ann]: turn 0\n\n[bob]: turn 1\n\n[ann]: turn 2\n\n[bob]: turn 3\n\n[ann]: turn 4"
    );
}

#[tokio::test]
async fn a_team_whose_own_model_fails_after_its_members_turns_has_that_models_error() {
    let replies =
        ["ann", "noted", "DONE"].map(Reply::text).into_iter().chain([Reply::error(401, "No such key.")]);
    let scene = Kind::Hosted.plain_scene(replies);
    let member = Agent::builder("ann").model(&scene.model).build().unwrap();
    let error = scene.try_run(scene.agent().agents([member], Strategy::handoff()), "go").await.unwrap_err();
    assert_eq!(error.model_error().map(conductor_ai::ModelError::kind), Some(ModelErrorKind::Unauthorized));
}

#[tokio::test]
async fn a_plan_passes_large_results_from_step_to_step() {
    let scene = Kind::Server.plain_scene([]);
    let measure = ToolDef::from_fn("measure", "Measure.", async |arguments: serde_json::Map<_, _>, _| {
        Ok(arguments["text"].as_str().unwrap().len())
    });
    let measure =
        measure.with_input_schema(json!({"type": "object", "properties": {"text": {"type": "string"}}}));
    let page = |page| ToolCall::new(format!("p{page}"), "read", json!({"page": page, "bytes": 200_000}));
    let last = ToolCall::new("last", "measure", json!({"text": Plan::result("p0")}));
    let plan = (0..8).map(page).chain([last]).fold(Plan::new(), Plan::then);
    let planner = scene.agent().build().unwrap();
    let team = Agent::builder(format!("{}_team", scene.name))
        .agents([planner], Strategy::plan_execute(Planner::new(&scene.name)));
    let result =
        scene.try_run(team.tool(read::tool()).tool(measure), RunInput::new("go").plan(plan)).await.unwrap();
    assert_eq!((result.text(), result.tool_calls().len()), ("200000", 9));
}

#[tokio::test]
async fn replicas_that_take_turns_at_a_hosted_model_send_it_the_same_conversation() {
    let scene = Kind::Hosted.plain_scene([]);
    respond(&scene, reader(16, 3000));
    let replicas = Log::<usize>::default();
    let hook = async |_, ctx: conductor_ai::HookContext| {
        let (index, log) = ctx.value::<(usize, Log<usize>)>()?;
        log.push(*index);
        Ok(None)
    };
    let agent = scene.agent().tool(read::tool()).on_model_start(hook).build().unwrap();
    let runtimes = [0_usize, 1, 2]
        .map(|index| AgentRuntime::new(scene.config().provide((index, replicas.clone()))).unwrap());
    scene.runtime.deploy(&agent).await.unwrap();
    let handle = scene.runtime.client().start_deployed(&scene.name, "go").await.unwrap();
    // Each serves a few turns, and comes back once others have served some.
    let serving = async {
        for (runtime, turns) in runtimes.iter().cycle().zip([1, 4, 5, 8, 9, 12, 13, 99]) {
            let enough = conductor_ai_tests::eventually(async || replicas.entries().len() >= turns);
            runtime.serve([&agent], enough).await.unwrap();
        }
    };
    let result = tokio::select! {
        result = in_time(handle.result()) => result.unwrap(),
        () = serving => unreachable!(),
    };
    assert_read(&result, 16, 3000);
    assert_eq!(BTreeSet::from_iter(replicas.entries()).len(), 3);
    assert!(scene.requests().windows(2).all(|pair| pair[1].messages.starts_with(&pair[0].messages)));
    assert_eq!(scene.results().len(), 16);
}
