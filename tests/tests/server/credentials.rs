//! Credentials.

use conductor_ai::{Secret, ToolContext, ToolDef, ToolError, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{
    Log, OTHER, Scene, TOKEN, assert_error, assert_mentions, done, stored, tests_embedded, value,
};
use serde_json::json;

/// Say which secrets arrived, without giving them away.
#[tool]
async fn which_secrets(#[credential("TOKEN")] token: Secret, ctx: &ToolContext) -> [bool; 2] {
    [token.expose() == TOKEN, ctx.optional_credential("OTHER").is_some_and(|other| other.expose() == OTHER)]
}

#[tokio::test]
async fn p07_credentials_of_the_tool_and_its_agent_arrive() {
    let scene = Scene::calling("which_secrets", json!({}));
    let result = scene.run(scene.agent().credentials(["OTHER"]).tool(which_secrets::tool())).await;
    assert_eq!(scene.results(), [value(json!([true, true]))]);
    let record = stored(result.execution_id()).await;
    assert!(!record.contains(TOKEN) && !record.contains(OTHER));

    // The first agent's secret is not shown to this agent's calls.
    let scene = Scene::calling("which_secrets", json!({}));
    scene.run(scene.agent().tool(which_secrets::tool())).await;
    assert_eq!(scene.results(), [value(json!([true, false]))]);
}

#[tokio::test]
async fn p08_a_missing_credential_fails_before_the_body_runs() {
    // Cargo sets this variable, so a worker that fell back on its environment would find it.
    const IN_OUR_ENVIRONMENT: &str = "CARGO_PKG_NAME";
    assert!(std::env::var(IN_OUR_ENVIRONMENT).is_ok());
    let log = Log::<()>::default();
    let seen = log.clone();
    let needy = ToolDef::from_blocking_fn("needy", "Need a secret.", move |(): (), _| {
        seen.push(());
        Ok(())
    });
    let scene = Scene::calling("needy", json!({}));
    let result = scene.run(scene.agent().tool(needy.with_credentials([IN_OUR_ENVIRONMENT]))).await;

    assert_error(&scene.results()[0], "the credential `CARGO_PKG_NAME` is missing");
    assert_eq!(log.entries().len(), 0);
    if !tests_embedded() {
        let mut tasks = conductor_ai_tests::tasks_of(result.execution_id()).await;
        tasks.retain(|task| task["taskType"] == "needy");
        assert_eq!((tasks.len(), &tasks[0]["pollCount"]), (1, &json!(1)));
    }
    assert_mentions(&stored(result.execution_id()).await, "`CONDUCTOR_SECRET_CARGO_PKG_NAME`");
}

/// Fail with a secret in the message.
#[tool(retry_count = 0)]
async fn careless(#[credential("TOKEN")] token: &Secret) -> Result<(), ToolError> {
    Err(format!("GET /?key={} failed", token.expose()).into())
}

/// Use a secret that is not declared.
#[tool]
async fn undeclared(ctx: &ToolContext) -> anyhow::Result<()> {
    ctx.credential("TOKEN")?;
    Ok(())
}

#[tokio::test]
async fn an_error_names_a_secret_and_never_holds_it() {
    let scene = Scene::new([Reply::call("careless", json!({})).and_call("undeclared", json!({})), done()]);
    scene.run(scene.agent().tools([careless::tool(), undeclared::tool()])).await;
    assert_error(&scene.results()[0], "GET /?key=[TOKEN] failed");
    assert_error(&scene.results()[1], "The tool is unavailable.");
}
