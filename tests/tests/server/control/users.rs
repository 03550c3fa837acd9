//! Credentials of the run's own user.

use conductor_ai::{HookContext, Http, Mcp, Secret, ToolDef, ToolError, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Config, RunInput};
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{
    Log, Scene, TOKEN, assert_error, assert_mentions, done, model, notebook, stored, tests_embedded, value,
};
use serde_json::json;

use super::{pipeline, results};
use crate::agent_tools::member;

/// Use the token.
#[tool]
fn sign_in(fails: bool, #[credential("OTHER")] token: Secret) -> Result<usize, ToolError> {
    if fails {
        Err(ToolError::terminal(format!("{} is refused", token.expose())))
    } else {
        Ok(token.expose().len())
    }
}

/// The server has a secret of that name too, which nobody must get.
fn resolving(config: Config) -> Config {
    config.resolve_credential("OTHER", async |ctx: HookContext| {
        let tenant: String = ctx.state().get("tenant")?.unwrap_or_default();
        Ok(ctx
            .session_id()
            .filter(|user| *user != "nobody")
            .map(|user| Secret::new(format!("token-of-{user}-at-{tenant}"))))
    })
}

fn of(user: &str) -> RunInput {
    RunInput::new("go").session_id(user).state("tenant", "x")
}

#[tokio::test]
async fn each_users_token_reaches_local_and_http_tools_and_hooks_and_is_neither_stored_nor_shown() {
    let (scene, (url, received), seen) =
        (Scene::new([]).configured(resolving), endpoint(json!("ok")).await, Log::<String>::default());
    let http =
        ToolDef::http("get", "Get.", Http::get(url).header("Authorization", "Bearer ${OTHER}").hosted());
    let calls = Reply::call("sign_in", json!({"fails": false}))
        .and_call("sign_in", json!({"fails": true}))
        .and_call("get", json!({}));
    let log = seen.clone();
    let clerk = member(&scene, "clerk", [calls.clone(), done(), calls, done()]).credentials(["OTHER"]);
    let clerk = clerk.tools([sign_in::tool(), http]).on_agent_end(move |_, ctx| {
        log.push(ctx.credential("OTHER").unwrap().expose());
        async { Ok(None) }
    });
    let agent = pipeline(&scene, [clerk]);
    let tokens = ["token-of-ann-at-x", "token-of-robert-at-x"];
    for (user, token) in ["ann", "robert"].into_iter().zip(tokens) {
        let result = scene.try_run(agent.clone(), of(user)).await.unwrap();
        assert_eq!(results(&result)[0], value(token.len()));
        assert_error(&results(&result)[1], "[OTHER] is refused");
        assert_eq!(received.entries().last().unwrap().headers["authorization"], format!("Bearer {token}"));
        assert!(!stored(result.execution_id()).await.contains("token-of"));
    }
    assert_eq!(seen.entries(), tokens);
}

#[tokio::test]
async fn a_user_without_one_does_not_get_the_servers_and_nobody_is_asked_to_approve() {
    let scene = Scene::calling("sign_in", json!({"fails": false})).configured(resolving);
    scene.try_run(scene.agent().tool(sign_in::tool().with_approval_required()), of("nobody")).await.unwrap();
    assert_error(&scene.results()[0], "the credential `OTHER` is missing for this user");
}

#[tokio::test]
async fn users_of_an_mcp_server_have_sessions_of_their_own() {
    let resolve = async |ctx: HookContext| {
        Ok(Some(Secret::new(if ctx.session_id() == Some("ann") { TOKEN } else { "token-of-bob" })))
    };
    let scene = Scene::new([]).configured(|config| config.resolve_credential("TOKEN", resolve));
    model().respond_with(scene.script(), |request| match request.tool_results().len() {
        0 => Reply::call("note", json!({"text": request.prompt()})),
        _ => done(),
    });
    let stdio =
        ToolDef::mcp("notebook", Mcp::stdio([env!("CARGO_BIN_EXE_notebook")])).with_credentials(["TOKEN"]);
    let agent = scene.agent().tool(stdio).build().unwrap();
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let runs = async {
        let mut notes = Vec::new();
        for (user, note) in [("ann", "a"), ("bob", "b"), ("ann", "c")] {
            notes.extend(results(
                &scene.runtime.run(&agent, RunInput::new(note).session_id(user)).await.unwrap(),
            ));
        }
        drop(stop);
        notes
    };
    let (served, notes) = tokio::join!(scene.runtime.serve([&agent], stopped), runs);
    assert_eq!((served.unwrap(), notes), ((), vec![value("a"), value("b"), value("a|c")]));

    let url = Mcp::url(notebook::serve(true).await).header("X-Token", "${TOKEN}");
    let over_http =
        |server: Mcp| scene.agent().tool(ToolDef::mcp("remote", server).with_credentials(["TOKEN"]));
    assert_eq!(
        results(&scene.try_run(over_http(url.clone().hosted()), of("ann")).await.unwrap()),
        [value("go")]
    );
    if !tests_embedded() {
        assert_mentions(
            &scene.try_run(over_http(url), of("ann")).await.unwrap_err(),
            "make that tool `hosted`",
        );
    }
}

#[tokio::test]
async fn a_resolvers_terminal_error_is_the_calls_with_or_without_approval() {
    for tool in [sign_in::tool(), sign_in::tool().with_approval_required()] {
        let revoked = async |_| Err(ToolError::terminal("revoked"));
        let scene = Scene::calling("sign_in", json!({"fails": false}))
            .configured(|config| config.resolve_credential("OTHER", revoked));
        scene.run(scene.agent().tool(tool)).await;
        assert_error(&scene.results()[0], "the resolver of `OTHER` failed: revoked");
    }
}
