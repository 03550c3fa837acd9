//! A budget covers all that is below its agent.

use conductor_ai::{Budget, Inbox, ToolDef};
use conductor_ai_runtime::Outcome;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{Log, Stage, done};
use serde_json::json;

use super::logging;

#[tokio::test]
async fn it_ends_its_own_agent_when_one_that_is_a_tool_would_exceed_it() {
    let (test, keys) = (Stage::default(), Log::default());
    let twice = Reply::call("pay", json!({})).and_call("pay", json!({}));
    let clerk = test.agent("clerk", [twice]).tool(logging("pay", &keys)).build().unwrap();
    let boss = test
        .agent("boss", [Reply::call("ask", json!({"request": "Pay."})), done()])
        .tool(ToolDef::agent(&clerk).with_name("ask"))
        .budget(Budget::new().tool_calls(2));
    let error = test.runtime().run(&boss.build().unwrap(), "go").await.unwrap_err();
    assert!(matches!(error.outcome(), Some(Outcome::OverBudget { .. })), "{error}");
    assert_eq!((keys.entries().len(), test.requests("boss").len()), (0, 1));
}

#[tokio::test]
async fn it_counts_a_look_for_messages_that_does_not_wait() {
    let test = Stage::default();
    let agent = test
        .agent("poller", vec![Reply::call("look", json!({})); 5])
        .tool(ToolDef::wait_for_message("look", "Look.", Inbox::one().non_blocking()))
        .budget(Budget::new().tool_calls(2));
    let error = test.runtime().run(&agent.build().unwrap(), "go").await.unwrap_err();
    assert!(matches!(error.outcome(), Some(Outcome::OverBudget { .. })), "{error}");
    assert_eq!(error.progress().unwrap().tool_calls().len(), 2);
}
