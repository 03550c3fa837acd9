//! The stop condition of a lone agent.

use conductor_ai::{Condition, Guardrail, ToolContext, ToolError, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{Scene, assert_mentions, done, model};
use serde_json::json;

use super::pipeline;
use crate::agent_tools::member;
use crate::tools::echo;

/// Hand the work in.
#[tool]
fn submit(text: &str, ctx: &ToolContext) -> Result<String, ToolError> {
    ctx.state().set("submitted", true)?;
    Ok(text.repeat(1000))
}

fn saying(text: &str) -> Reply {
    Reply::call("echo", json!({"text": text})).usage(10, 0)
}

#[tokio::test]
async fn a_tools_result_is_the_answer_once_the_condition_holds_and_a_team_goes_on_with_it() {
    let scene = Scene::new([]);
    let last = Reply::call("submit", json!({"text": "${HOME}"})).and_call("echo", json!({"text": "b"}));
    let writer = member(&scene, "writer", [saying("a"), Reply::call("submit", json!({})), last]);
    let writer = writer.tools([echo::tool(), submit::tool()]).until(Condition::tool_result("submit", ""));
    let result = scene.run(pipeline(&scene, [writer, member(&scene, "reader", [done()])])).await;

    let written = format!("{}_writer", scene.name);
    assert_eq!((result.member_answer(&written), result.text()), (Some(&*"${HOME}".repeat(1000)), "done"));
    assert_eq!((model().requests(&written).len(), result.tool_calls().len()), (3, 4));
}

#[tokio::test]
async fn each_kind_of_condition_applies() {
    let is_submitted = Condition::from_fn(async |_, ctx| Ok(ctx.state().get("submitted")?.unwrap_or(false)));
    for (condition, answer) in [
        (Condition::text("B"), "b".to_owned()),
        (Condition::turns(2).and(Condition::tokens(20)), "b".to_owned()),
        (is_submitted, "c".repeat(1000)),
        (Condition::text("never"), "done".to_owned()),
    ] {
        let replies = [saying("a"), saying("b"), Reply::call("submit", json!({"text": "c"})), done()];
        let scene = Scene::new(replies);
        let result = scene.run(scene.agent().tools([echo::tool(), submit::tool()]).until(condition)).await;
        assert_eq!((result.text(), result.messages().last().unwrap().text()), (&*answer, Some(&*answer)));
    }
}

#[tokio::test]
async fn one_that_could_not_hold_or_would_pass_by_a_check_is_refused() {
    let scene = Scene::new([]);
    let agent = || scene.agent().tool(echo::tool());
    for (agent, problem) in [
        (scene.agent(), "it has no tools"),
        (agent(), "names the tool `submit`"),
        (agent().output_guardrail(Guardrail::deny_pattern("g", "x")), "put the guardrail on the tool"),
        (pipeline(&scene, [member(&scene, "a", [])]), "`Turns::until`"),
    ] {
        assert_mentions(&agent.until(Condition::tool_result("submit", "")).build().unwrap_err(), problem);
    }
}
