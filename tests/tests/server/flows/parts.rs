//! Agents and tools in a flow, and a flow in a team or as a tool.

use std::sync::Arc;
use std::time::Duration;

use conductor_ai::{Budget, Flow, Guardrail, Mcp, Strategy, ToolDef, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Decision, Event, Outcome, RunInput, WaitKind};
use conductor_ai_tests::{Log, Stage, assert_mentions, done, in_time, notebook, plain_tool, value};
use futures_util::StreamExt;
use serde_json::{Value, json};

use super::{next_wait, note, run, start};

/// Pay.
#[tool(approval_required)]
fn pay(cents: u32, #[state("user")] user: String) -> String {
    format!("{user} pays {cents}")
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
enum Mood {
    Glad,
}

#[tokio::test]
async fn a_flow_runs_agents_and_flows_and_has_their_text_calls_and_tokens() {
    let test = Stage::default();
    let counting =
        plain_tool("count", async |ctx| Ok(ctx.state().set("counted", true).map(|()| json!(1))?));
    let replies =
        [Reply::call("count", json!({})).usage(5, 1), Reply::text("Card 4111 is fine.").usage(7, 2)];
    let writer = test.agent("writer", replies).tool(counting).build().unwrap();
    let judge = test.agent("judge", [Reply::text("Glad")]).answer_type::<Mood>().build().unwrap();
    let name = judge.name().to_owned();
    let inner = test
        .team("inner")
        .uses([&judge])
        .flow(async move |flow: Flow, texts: Vec<String>| flow.agent_as::<Mood>(&name, texts).await);
    let inner = inner.build().unwrap();
    let names = [writer.name().to_owned(), inner.name().to_owned()];
    let flow = test.team("outer").uses([&writer, &inner]).flow(async move |flow: Flow, topic: String| {
        let draft = flow.agent(&names[0], topic).await?;
        Ok((flow.agent_as::<Mood>(&names[1], [&draft]).await?, draft))
    });
    let handle =
        start(&test, flow.output_guardrail(Guardrail::deny_pattern("cards", "4111").replace_with("[card]")))
            .await;
    let texts = handle.events().filter_map(async |event| match event {
        Event::Text { agent, text, .. } if agent == writer.name() => Some(text),
        _ => None,
    });
    assert_eq!(in_time(texts.collect::<String>()).await, "Card [card] is fine.");
    let result = handle.result().await.unwrap();
    assert_eq!(result.text(), r#"["Glad","Card [card] is fine."]"#);
    assert_eq!(
        (test.requests("writer")[0].prompt(), test.requests("judge")[0].prompt()),
        ("go", r#"["Card 4111 is fine."]"#)
    );
    assert_eq!(
        (result.tool_calls().len(), result.usage().total(), json!(result.state().to_map())),
        (1, 15, json!({"counted": true}))
    );
}

#[tokio::test]
async fn a_retry_goes_on_inside_the_agent_whose_model_was_down() {
    let (test, log) = (Stage::default(), Log::<String>::default());
    let paid = log.clone();
    let paying = plain_tool("pay", move |_| {
        paid.push("pay");
        std::future::ready(Ok(Value::Null))
    });
    let replies = [Reply::call("pay", json!({})), Reply::error(400, "It is down."), done()];
    let clerk = test.agent("clerk", replies).tool(paying).build().unwrap();
    let (name, noted) = (clerk.name().to_owned(), log.clone());
    let inner = test.team("inner").uses([&clerk]).flow(async move |flow: Flow, (): ()| {
        note(&flow, &noted, "before").await?;
        flow.agent(&name, "Pay.").await
    });
    let inner = inner.build().unwrap();
    let name = inner.name().to_owned();
    let handle = start(
        &test,
        test.team("outer").uses([&inner]).flow(async move |flow: Flow, (): ()| flow.agent(&name, ()).await),
    )
    .await;
    let error = in_time(handle.result()).await.unwrap_err();
    assert!(error.model_error().is_some());
    assert_mentions(&error, "It is down.");
    assert_eq!(in_time(handle.retry().await.unwrap().result()).await.unwrap().text(), "done");
    assert_eq!(log.entries(), ["before", "pay"]);
}

#[tokio::test]
async fn a_call_has_its_hooks_and_its_approval() {
    let test = Stage::default();
    let flow = test.team("payer").tool(pay::tool()).flow(async |flow: Flow, (): ()| {
        let invalid = flow.call::<String>("pay", json!({"cents": "many"})).await.unwrap_err().to_string();
        let paid: String = flow.call("pay", json!({"cents": 900})).await?;
        let mut refusals = Vec::new();
        for cents in [1, 2] {
            refusals
                .push(flow.call::<String>("pay", json!({"cents": cents})).await.unwrap_err().is_rejected());
        }
        Ok((invalid.contains("`cents`"), paid, refusals))
    });
    let flow = flow.on_tool_end(async |done, _| {
        Ok(json!(done.result)["value"].as_str().map(|text| value(text.to_uppercase())))
    });
    let handle =
        test.runtime().start(&flow.build().unwrap(), RunInput::new("go").state("user", "ann")).await.unwrap();
    for decision in [Decision::approve_with(json!({"cents": 500})), Decision::deny("No.")] {
        let wait = next_wait(&handle).await;
        let WaitKind::Approval { calls, .. } = wait.kind() else { panic!("{wait:?}") };
        wait.decide([(&calls[0].id, decision)]).await.unwrap();
    }
    next_wait(&handle).await.reject("Never.").await.unwrap();
    let result = in_time(handle.result()).await.unwrap();
    assert_eq!(result.text(), r#"[true,"ANN PAYS 500",[true,true]]"#);
    assert_eq!(result.tool_calls()[1].result, value("ANN PAYS 500"));
}

#[tokio::test]
async fn calls_have_their_retries_and_a_sequential_tool_takes_one_at_a_time() {
    let (test, holders, counts) = (Stage::default(), Arc::new(()), Log::<usize>::default());
    let counted = counts.clone();
    let write = plain_tool("write", move |ctx| {
        let holding = Arc::clone(&holders);
        counted.push(Arc::strong_count(&holding) - 1);
        async move {
            tokio::time::sleep(Duration::from_millis(30)).await;
            drop(holding);
            if ctx.attempt() == 1 { Err("busy".into()) } else { Ok(json!(ctx.attempt())) }
        }
    });
    let server = Mcp::url(notebook::serve(false).await).header("X-Token", "${TOKEN}").hosted();
    let tools = [
        write.with_sequential().with_retry_delay(Duration::ZERO),
        ToolDef::mcp("notebook", server).with_credentials(["TOKEN"]),
    ];
    let flow = test.team("writer").tools(tools).flow(async |flow: Flow, (): ()| {
        flow.call::<Value>("sketch", ()).await?;
        flow.map(0..3, 3, async |flow, _| flow.call::<u32>("write", ()).await).await
    });
    assert_eq!(run(&test, flow, "go").await.unwrap().text(), "[2,2,2]");
    assert_eq!(counts.entries(), [1; 6]);
}

#[tokio::test]
async fn a_budget_ends_a_flow_whatever_its_function_does_with_errors() {
    let test = Stage::default();
    let talker = test.agent("talker", (0..9).map(|_| done().usage(60, 0))).build().unwrap();
    let name = talker.name().to_owned();
    let flow = test.team("spender").uses([&talker]).budget(Budget::new().total_tokens(100)).flow(
        async move |flow: Flow, (): ()| {
            for _ in 0..9 {
                drop(flow.agent(&name, "Talk.").await);
            }
            Ok(())
        },
    );
    assert!(matches!(run(&test, flow, "go").await.unwrap_err().outcome(), Some(Outcome::OverBudget { .. })));
    assert_eq!(test.requests("talker").len(), 2);
}

#[tokio::test]
async fn a_flow_is_a_member_and_a_tool_with_the_schema_of_its_input() {
    let test = Stage::default();
    let adder = test.team("adder").description("Add.").flow(async |flow: Flow, numbers: Vec<u32>| {
        if numbers.is_empty() {
            return Err("there are no numbers".into());
        }
        flow.step("add", async |_| Ok(numbers.iter().sum::<u32>())).await
    });
    let adder = adder.build().unwrap();
    let calls =
        Reply::call(adder.name(), json!({"request": [1, 2]})).and_call(adder.name(), json!({"request": []}));
    let clerk = test.agent("clerk", [calls, done()]).tool(ToolDef::agent(&adder)).build().unwrap();
    let shouter =
        test.team("shouter").flow(async |_: Flow, text: String| Ok(text.to_uppercase())).build().unwrap();
    let result =
        run(&test, test.team("team").agents([clerk, shouter], Strategy::sequential()), "go").await.unwrap();
    assert!(result.text().starts_with("GO") && result.text().ends_with("DONE"), "{}", result.text());
    let request = test.requests("clerk").pop().unwrap();
    assert_eq!(request.body["tools"][0]["function"]["parameters"]["properties"]["request"]["type"], "array");
    assert_eq!(*request.tool_results()[0], value("3"));
    assert_mentions(&json!(request.tool_results()[1]), "there are no numbers");
}

#[tokio::test]
async fn a_schedule_starts_a_flow() {
    let (scene, log) = (conductor_ai_tests::Scene::new([]), Log::<String>::default());
    let noted = log.clone();
    let flow = conductor_ai::Agent::builder(&scene.name)
        .flow(async move |flow: Flow, days: Vec<u8>| note(&flow, &noted, &format!("{days:?}")).await);
    let flow = flow.build().unwrap();
    let scheduling = async {
        let client = scene.runtime.client();
        let refused = client.schedule(&scene.name, "* * * * * *", &flow, "daily").await.unwrap_err();
        assert_mentions(&refused, "RunInput::json");
        client.schedule(&scene.name, "* * * * * *", &flow, RunInput::json([1, 2])).await.unwrap();
        conductor_ai_tests::eventually(async || !log.entries().is_empty()).await;
        client.delete_schedule(&scene.name).await.unwrap();
    };
    scene.serving(&flow, scheduling).await;
    assert_eq!(log.entries()[0], "[1, 2]");
}

#[tokio::test]
async fn an_agents_timeout_ends_its_flow_as_one_and_a_retry_gives_it_its_time_again() {
    let test = Stage::default();
    let slow = test
        .agent("slow", [done().stalled_after(0), done()])
        .timeout(Duration::from_secs(5))
        .build()
        .unwrap();
    let name = slow.name().to_owned();
    let handle = start(
        &test,
        test.team("waiter")
            .uses([&slow])
            .flow(async move |flow: Flow, (): ()| flow.agent(&name, "Go.").await),
    )
    .await;
    assert_eq!(in_time(handle.result()).await.unwrap_err().outcome(), Some(&Outcome::TimedOut));
    assert_eq!(in_time(handle.retry().await.unwrap().result()).await.unwrap().text(), "done");
}
