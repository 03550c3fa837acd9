//! A tool that ends the run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use anyhow::Context;
use conductor_ai::{Secret, TerminalError, ToolDef, tools};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Outcome, RunHandle, RunQuery};
use conductor_ai_tests::{Log, Scene, done, in_time, model, value};
use futures_util::TryStreamExt;
use serde_json::json;

use super::{answer, paying, pipeline, results, till};
use crate::agent_tools::member;

#[derive(Default)]
struct Database {
    is_up: AtomicBool,
    queries: Log<()>,
}

#[tools]
impl Database {
    /// Query.
    #[tool(sequential)]
    fn query_orders(&self, #[credential("TOKEN")] token: Secret) -> anyhow::Result<u8> {
        self.queries.push(());
        let down = || TerminalError::fatal(format!("no answer to {} & ${{HOME}}", token.expose()));
        self.is_up.load(SeqCst).then_some(42).with_context(down)
    }
}

async fn fails_and_is_retried(handle: &RunHandle, database: &Database) -> RunHandle {
    let error = in_time(handle.result()).await.unwrap_err();
    let reason = "the tool `query_orders` failed: no answer to [TOKEN] & ${HOME}";
    assert_eq!((error.outcome(), error.reason()), (Some(&Outcome::Failed), Some(reason)));
    assert_eq!(database.queries.entries().len(), 1);
    database.is_up.store(true, SeqCst);
    handle.retry().await.unwrap()
}

#[tokio::test]
async fn the_model_is_not_asked_again_and_a_retry_makes_only_that_call_and_those_behind_it() {
    for (turn, calls) in [
        (Reply::call("query_orders", json!({})), 1),
        (paying(&[2]).and_call("query_orders", json!({})).and_call("pay", json!({"cents": 3})), 3),
    ] {
        let ((pay, paid), database) = (till(), Arc::new(Database::default()));
        let scene = Scene::new([paying(&[1]), turn, done()]);
        let agent = scene.agent().tool(pay.with_sequential()).tools(Arc::clone(&database)).build().unwrap();
        let handle = scene.runtime.start(&agent, "go").await.unwrap();
        in_time(handle.result()).await.unwrap_err();
        assert_eq!((scene.requests().len(), paid.entries().len()), (2, calls.min(2)));
        let failed = RunQuery::agent(&scene.name).outcome(Outcome::Failed);
        assert!(scene.runtime.client().runs(failed).try_next().await.unwrap().is_some());

        let result = answer(&fails_and_is_retried(&handle, &database).await).await;
        assert!(results(&result).contains(&value(42)));
        assert_eq!((paid.entries(), database.queries.entries().len()), ([1, 2, 3][..calls].to_vec(), 2));
    }
}

#[tokio::test]
async fn it_ends_the_topmost_run_from_a_members_leg_and_from_an_agent_that_is_a_tool() {
    let (scene, database) = (Scene::new([]), Arc::new(Database::default()));
    let (pay, paid) = till();
    let clerk = member(&scene, "clerk", [paying(&[1]), Reply::call("query_orders", json!({})), done()]);
    let agent = pipeline(&scene, [clerk.tool(pay).tools(Arc::clone(&database))]).build().unwrap();
    let handle = fails_and_is_retried(&scene.runtime.start(&agent, "go").await.unwrap(), &database).await;
    assert_eq!(
        (results(&answer(&handle).await), paid.entries()),
        (vec![value("paid 1"), value(42)], vec![1])
    );

    let (scene, database) = (Scene::new([]), Arc::new(Database::default()));
    let child = member(
        &scene,
        "child",
        [Reply::call("query_orders", json!({})), Reply::call("query_orders", json!({})), done()],
    );
    let child = child.tools(Arc::clone(&database)).build().unwrap();
    model().script(scene.script(), [Reply::call(child.name(), json!({"request": "go"})), done()]);
    let handle = scene
        .runtime
        .start(&scene.agent().tool(ToolDef::agent(&child)).build().unwrap(), "go")
        .await
        .unwrap();
    let result = answer(&fails_and_is_retried(&handle, &database).await).await;
    assert_eq!(results(&result), [value("done")]);
}
