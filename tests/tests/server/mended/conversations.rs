//! A conversation keeps what a run has done before it was cut short.

use conductor_ai::{Budget, Guardrail, Strategy};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Event, Outcome, RunInput};
use conductor_ai_tests::{Log, Stage, assert_error, assert_mentions, done, in_time, value};
use futures_util::StreamExt;
use serde_json::json;

use super::{Gate, logging};

fn chat(prompt: &str) -> RunInput {
    RunInput::new(prompt).conversation("chat")
}

#[tokio::test]
async fn after_a_cancel_the_next_run_knows_the_finished_call_and_that_another_was_cut_short() {
    let (test, gate) = (Stage::default(), Gate::default());
    let replies = [Reply::call("pay", json!({})).and_call("wait", json!({})), done()];
    let agent = test
        .agent("clerk", replies)
        .tools([logging("pay", &Log::default()), gate.tool("wait")])
        .build()
        .unwrap();
    let handle = test.runtime().start(&agent, chat("Pay 500.")).await.unwrap();
    in_time(handle.events().any(async |event| matches!(event, Event::ToolResult { .. }))).await;
    handle.cancel("Stop.").await.unwrap();
    let error = handle.result().await.unwrap_err();
    assert_eq!(
        (error.progress().unwrap().messages().len(), error.progress().unwrap().tool_calls().len()),
        (4, 1)
    );

    let next = test.runtime().run(&agent, chat("Did you pay?")).await.unwrap();
    let request = test.requests("clerk").pop().unwrap();
    assert_eq!((request.prompt(), request.tool_results()[0]), ("Pay 500.", &value("pay is done")));
    assert_error(request.tool_results()[1], "may or may not have taken effect");
    assert_eq!(next.state().get("pay").unwrap(), Some(true));
    assert_eq!(
        test.runtime().client().conversation(agent.name(), "chat").messages().await.unwrap(),
        next.messages()
    );
}

#[tokio::test]
async fn so_it_does_after_a_spent_budget_or_an_outage() {
    for last in [Reply::call("pay", json!({})), Reply::error(401, "No.")] {
        let test = Stage::default();
        let agent = test
            .agent("clerk", [Reply::call("pay", json!({})), last, done()])
            .tool(logging("pay", &Log::default()));
        let agent = agent.budget(Budget::new().tool_calls(1)).build().unwrap();
        test.runtime().run(&agent, chat("Pay 500.")).await.unwrap_err();
        test.runtime().run(&agent, chat("Did you pay?")).await.unwrap();
        assert_eq!(test.requests("clerk")[2].tool_results()[0], &value("pay is done"));
    }
}

#[tokio::test]
async fn the_members_of_a_team_are_told_what_was_done() {
    let test = Stage::default();
    let clerk = test.agent("clerk", [Reply::call("pay", json!({})), Reply::error(401, "No."), done()]);
    let members = [
        clerk.tool(logging("pay", &Log::default())).build().unwrap(),
        test.agent("last", [done()]).build().unwrap(),
    ];
    let team = test.team("team").agents(members, Strategy::sequential()).build().unwrap();
    test.runtime().run(&team, chat("Pay 500.")).await.unwrap_err();
    let next = test.runtime().run(&team, chat("Did you pay?")).await.unwrap();
    assert_mentions(&test.requests("clerk")[2].prompt(), "pay({}) gave pay is done");
    assert_eq!(next.state().get("pay").unwrap(), Some(true));
}

#[tokio::test]
async fn a_prompt_that_a_guardrail_has_refused_is_not_kept() {
    let test = Stage::default();
    let agent = test
        .agent("clerk", [done(), done()])
        .input_guardrail(Guardrail::deny_pattern("cards", r"\d{4}"))
        .build()
        .unwrap();
    test.runtime().run(&agent, chat("Hello.")).await.unwrap();
    let error = test.runtime().run(&agent, chat("My card is 4242.")).await.unwrap_err();
    assert!(matches!(error.outcome(), Some(Outcome::Refused { .. })));
    let last = test.runtime().run(&agent, chat("Goodbye.")).await.unwrap();
    assert_eq!(
        last.messages().iter().filter_map(|message| message.text()).collect::<Vec<_>>(),
        ["Hello.", "done", "Goodbye.", "done"]
    );
}

#[tokio::test]
async fn a_finished_call_is_kept_when_a_guardrail_ends_the_turn_of_an_agent_with_hooks() {
    let (test, keys) = (Stage::default(), Log::default());
    let raise = Guardrail::deny_pattern("no", "done").on_fail(conductor_ai::OnFail::Raise);
    let agent = test
        .agent("clerk", [Reply::call("pay", json!({})).and_call("look", json!({})), done()])
        .tools([logging("pay", &keys), logging("look", &keys).with_output_guardrail(raise)])
        .on_model_end(async |_, _| Ok(None))
        .build()
        .unwrap();
    test.runtime().run(&agent, chat("Pay 500.")).await.unwrap_err();
    test.runtime().run(&agent, chat("Did you pay?")).await.unwrap();
    assert_eq!(test.requests("clerk")[1].tool_results()[0], &value("pay is done"));
}
