//! What needs a Conductor server, or a secret, says so before any run.

use conductor_ai::{Agent, Guardrail, Media, Model, Strategy, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, ErrorKind, Outcome, RunQuery};
use conductor_ai_tests::{assert_error, assert_mentions, done};
use futures_util::StreamExt;
use serde_json::json;

use crate::{test, tool};

#[tokio::test]
async fn what_only_a_server_can_do_is_refused_by_name_at_any_depth() {
    let test = test().await;
    let agent = || test.agent("inner", []);
    let cases = [
        (agent().tool(ToolDef::external("score", "Score.")), "the tool `score` is external"),
        (agent().tool(ToolDef::media("leaflet", "Print.", Media::pdf())), "the tool `leaflet` makes media"),
        (agent().output_guardrail(Guardrail::external("moderate")), "the guardrail `moderate` is external"),
        (Agent::builder("inner").model(Model::server("openai/x")), "`openai/x` is a `Model::server`"),
        (Agent::builder("inner").description("Elsewhere.").external(), "it is external"),
    ];
    for (inner, problem) in cases {
        let team = Agent::builder("team").agents(
            [test.agent("first", []).build().unwrap(), inner.build().unwrap()],
            Strategy::sequential(),
        );
        let team = team.build().unwrap();
        let error = test.runtime().run(&team, "go").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Deploy);
        assert_mentions(&error, problem);
        assert_mentions(&error, "CONDUCTOR_SERVER_URL");
        assert!(!test.runtime().client().check_server([&team]).await.unwrap().is_ready());
    }
    assert_eq!(test.runtime().client().runs(RunQuery::all()).count().await, 0);
}

#[tokio::test]
async fn a_secret_comes_from_the_config_and_never_from_a_plain_variable() {
    let test = test().await;
    let reader = tool("read", async |ctx| Ok(ctx.credential("PATH")?.expose().len().into()))
        .with_credentials(["PATH"]);
    let replies = || [Reply::call("read", json!({})), done()];
    let agent = test.agent("reader", replies().into_iter().chain(replies())).tool(reader).build().unwrap();
    let result = test.runtime().run(&agent, "go").await.unwrap();
    assert_error(&result.tool_calls()[0].result, "the credential `PATH` is missing");
    let check = test.runtime().client().check_server([&agent]).await.unwrap();
    assert_mentions(&check, "give it to `Config::secret`, or set `CONDUCTOR_SECRET_PATH`");

    let runtime = AgentRuntime::new(test.config().secret("PATH", "dummy")).unwrap();
    assert_eq!(runtime.run(&agent, "go").await.unwrap().tool_calls()[0].result, conductor_ai_tests::value(5));
    assert!(runtime.client().check_server([&agent]).await.unwrap().is_ready());
}

#[tokio::test]
async fn a_missing_secret_of_a_hook_or_a_model_names_the_remedy_to_the_caller() {
    let test = test().await;
    let hooked =
        test.agent("hooked", []).credentials(["KEY"]).on_agent_start(async |_, _| Ok(None)).build().unwrap();
    let error = test.runtime().run(&hooked, "go").await.unwrap_err();
    assert_eq!(error.outcome(), Some(&Outcome::Failed));
    assert_mentions(&error, "Config::secret");

    let keyed = Agent::builder("keyed")
        .model(Model::hosted("openai/x").base_url(test.scripted().url()).credential("KEY"));
    let error = test.runtime().run(&keyed.build().unwrap(), "go").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_mentions(&error, "CONDUCTOR_SECRET_KEY");
}
