//! A provider that a user has plugged in.

use conductor_ai::provider::{Live, Provider, Request, Response};
use conductor_ai::{Message, Model, ModelError, ModelReply, ToolCall};
use conductor_ai_tests::{Log, Scene, assert_mentions, value};
use serde_json::json;

use super::{all_events, shown, start};
use crate::tools::echo;

/// Is busy at first, then calls a tool, and then answers.
struct Oracle(Log<Request>);

impl Provider for Oracle {
    async fn call(&self, request: Request, live: Live) -> Result<Response, ModelError> {
        self.0.push(request.clone());
        let mut reply = ModelReply::default();
        match (self.0.entries().len(), &*request.model) {
            (_, "broken") => panic!("it is out of order"),
            (1, _) => return Err(ModelError::from_status(503, "Busy.")),
            (2, _) => reply.tool_calls = vec![ToolCall::new("", "echo", json!(r#"{"text": "[1] a"}"#)); 2],
            _ => {
                live.text("The ");
                reply = ModelReply::new("The end.");
            }
        }
        Ok(Response::new(reply))
    }
}

#[tokio::test]
async fn a_users_provider_gets_the_loop_the_retries_and_live_text() {
    let log = Log::default();
    let scene =
        Scene::with(|_| Model::hosted("delphi/oracle").provider(Oracle(log.clone())).api_key("dummy"), []);
    let handle = start(&scene, scene.agent().tool(echo::tool()).top_p(0.5)).await;
    assert_eq!(shown(&all_events(&handle).await), [(&*scene.name, "The end.".to_owned())]);

    let last = log.entries().pop().unwrap();
    assert_eq!(
        (last.api_key.unwrap().expose(), last.tuning.top_p, &*last.tools[0].name),
        ("dummy", Some(0.5), "echo")
    );
    let [.., Message::Tool { call_id: first, .. }, Message::Tool { call_id: second, result, .. }] =
        &last.messages[..]
    else {
        panic!("{:?}", last.messages)
    };
    assert!(first != second && *result == value("[1] a"));
}

#[tokio::test]
async fn a_provider_that_panics_fails_its_run() {
    let scene = Scene::with(|_| Model::hosted("delphi/broken").provider(Oracle(Log::default())), []);
    assert_mentions(&scene.try_run(scene.agent(), "go").await.unwrap_err(), "it is out of order");
}
