//! Limits on tokens, calls and cost, and the usage so far.

use conductor_ai::{Agent, Budget, Guardrail, Price, RunUsage, Strategy, ToolContext, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{BudgetLimit, Error, Outcome};
use conductor_ai_tests::{Log, Scene, assert_error, assert_mentions, done, in_time, model, scripted};
use serde_json::json;

use super::{paying, pipeline, till};
use crate::agent_tools::member;
use crate::teams::team;

fn limit_of(error: &Error) -> BudgetLimit {
    let Some(Outcome::OverBudget { limit, .. }) = error.outcome() else { panic!("{error:?}") };
    *limit
}

/// Its model never answers, and each reply takes 100 tokens.
fn spender(scene: &Scene, role: &str, tool: &ToolDef) -> conductor_ai::AgentBuilder {
    let agent = member(scene, role, []).tool(tool.clone());
    model().respond_with(&format!("{}_{role}", scene.name), |_| paying(&[1]).usage(90, 10));
    agent
}

#[tokio::test]
async fn no_model_is_called_once_the_tokens_are_used_up() {
    let (scene, (pay, _)) = (Scene::new([]), till());
    let agent = spender(&scene, "a", &pay).budget(Budget::new().total_tokens(500));
    let handle = scene.runtime.start(&agent.build().unwrap(), "go").await.unwrap();
    let error = in_time(handle.result()).await.unwrap_err();

    assert_eq!(
        (limit_of(&error), error.reason()),
        (BudgetLimit::Tokens, Some("it has used 500 tokens of 500"))
    );
    let progress = error.progress().unwrap();
    assert_eq!((progress.usage().total(), progress.tool_calls().len()), (500, 5));
    assert_mentions(&handle.retry().await.unwrap_err(), "its budget is used up");
}

#[tokio::test]
async fn a_turn_whose_calls_would_pass_the_limit_runs_none_and_the_last_allowed_leads_to_an_answer() {
    let (pay, paid) = till();
    let scene = Scene::new([paying(&[1]), paying(&[2, 3]), done(), paying(&[4, 5]), paying(&[6, 7])]);
    let agent = || scene.agent().tool(pay.clone()).budget(Budget::new().tool_calls(3));
    assert_eq!(scene.run(agent()).await.text(), "done");
    let error = scene.try_run(agent(), "go").await.unwrap_err();
    assert_eq!(
        (limit_of(&error), error.reason()),
        (BudgetLimit::ToolCalls, Some("it needs 4 tool calls, and may make 3"))
    );
    assert_eq!(super::sorted(&paid), [1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn parallel_members_and_an_agent_that_is_a_tool_share_the_budget_above_them() {
    let (scene, (pay, _)) = (Scene::new([]), till());
    let members = ["a", "b", "c"].map(|role| spender(&scene, role, &pay).build().unwrap());
    let parallel = team(&scene, &members, Strategy::parallel()).budget(Budget::new().total_tokens(1000));
    let error = scene.try_run(parallel, "go").await.unwrap_err();
    let used = error.progress().unwrap().usage().total();
    assert!(limit_of(&error) == BudgetLimit::Tokens && (1000..=1200).contains(&used), "{used}");

    let scene = Scene::new([]);
    let child = spender(&scene, "child", &pay).build().unwrap();
    model().script(scene.script(), [Reply::call(child.name(), json!({"request": "go"})).usage(50, 0)]);
    let parent = scene.agent().tool(ToolDef::agent(&child)).budget(Budget::new().total_tokens(300));
    let error = scene.try_run(parent, "go").await.unwrap_err();
    assert_eq!((limit_of(&error), error.progress().unwrap().usage().total()), (BudgetLimit::Tokens, 350));
}

#[tokio::test]
async fn a_members_own_budget_counts_only_its_run_and_a_childs_is_an_error_to_the_model() {
    let (scene, (pay, _)) = (Scene::new([]), till());
    let first = member(&scene, "first", [done().usage(1000, 0)]);
    let second = spender(&scene, "second", &pay).budget(Budget::new().total_tokens(150));
    let error = scene.try_run(pipeline(&scene, [first, second]), "go").await.unwrap_err();
    assert_eq!((limit_of(&error), error.progress().unwrap().usage().total()), (BudgetLimit::Tokens, 1200));

    let scene = Scene::new([]);
    let child = spender(&scene, "child", &pay).budget(Budget::new().total_tokens(1)).build().unwrap();
    model().script(scene.script(), [Reply::call(child.name(), json!({"request": "go"})), done()]);
    scene.run(scene.agent().tool(ToolDef::agent(&child))).await;
    assert_error(&scene.results()[0], "it has used 100 tokens of 1");
}

#[tokio::test]
async fn the_cost_is_at_each_models_price_and_a_judge_is_not_asked_past_it() {
    let scene = Scene::new([done().usage(1_000_000, 100_000), done().usage(2_000_000, 0)]);
    let judge = scripted(format!("openai/{}_judge", scene.name));
    model()
        .respond_with(&format!("{}_judge", scene.name), |_| Reply::text(r#"{"passed": true}"#).usage(10, 10));
    let budget = Budget::new().cost(2.5).price(&scene.model, Price::per_million(1.25, 10.0));
    let agent =
        |budget| scene.agent().output_guardrail(Guardrail::model("kind", &judge, "Be kind.")).budget(budget);
    assert_mentions(&agent(budget.clone()).build().unwrap_err(), &format!("no price for `{}`", judge.name()));

    let budget = budget.price(&judge, Price::per_million(0.0, 0.0));
    assert_eq!(scene.run(agent(budget.clone())).await.text(), "done");
    let error = scene.try_run(agent(budget), "go").await.unwrap_err();
    assert_eq!((limit_of(&error), error.reason()), (BudgetLimit::Cost, Some("it has cost 2.5000 of 2.5")));
    assert_eq!(model().requests(&format!("{}_judge", scene.name)).len(), 1);
}

#[tokio::test]
async fn tools_and_hooks_read_what_the_whole_run_has_used() {
    let (scene, seen) = (Scene::new([]), Log::<RunUsage>::default());
    let (of_tool, of_hook) = (seen.clone(), seen.clone());
    let look = ToolDef::from_blocking_fn("look", "Look.", move |(): (), ctx: ToolContext| {
        of_tool.push(tokio::runtime::Handle::current().block_on(ctx.usage())?);
        Ok(())
    });
    let first = member(&scene, "first", [done().usage(1_000_000, 0)]);
    let second = member(
        &scene,
        "second",
        [Reply::call("look", json!({})).usage(480_000, 5000), done().usage(250_000, 0)],
    );
    let second = second.tool(look).on_agent_end(move |_, ctx| {
        let seen = of_hook.clone();
        async move { ctx.usage().await.map(|usage| seen.push(usage)).map(|()| None) }
    });
    let prices = ["first", "second"].map(|role| format!("openai/{}_{role}", scene.name));
    let budget =
        prices.iter().fold(Budget::new(), |budget, model| budget.price(model, Price::per_million(1.0, 4.0)));
    scene.run(pipeline(&scene, [first, second]).budget(budget)).await;

    let seen: Vec<_> = seen
        .entries()
        .iter()
        .map(|usage| json!([usage.tokens.total(), usage.tool_calls, usage.cost]))
        .collect();
    assert_eq!(json!(seen), json!([[1_485_000, 1, 1.5], [1_735_000, 1, 1.75]]));
}

#[test]
fn a_budget_that_makes_no_sense_is_refused() {
    for (budget, problem) in [
        (Budget::new().total_tokens(0), "must be above 0"),
        (Budget::new().cost(f64::NAN), "must be above 0"),
        (
            Budget::new().price("openai/m", Price::per_million(1.0, 1.0).cached(-1.0)),
            "the price of `openai/m`",
        ),
    ] {
        assert_mentions(&Agent::builder("a").model("openai/m").budget(budget).build().unwrap_err(), problem);
    }
}
