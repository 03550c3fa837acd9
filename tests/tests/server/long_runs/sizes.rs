//! No payload nears the size at which the server moves it, and what cannot fit is refused.

use conductor_ai::{Message, ToolDef, ToolResult};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{ErrorKind, Outcome, RunInput};
use conductor_ai_tests::long::{assert_read, publish, read, reader, reading, text_of};
use conductor_ai_tests::{assert_mentions, done, in_time, stored, value};
use serde_json::json;

use super::{Kind, records, respond};

for_both_kinds!(
    eight_results_of_250_kb_in_one_turn_all_arrive,
    a_hook_adds_a_line_to_thirty_results_of_20_kb,
    a_hook_on_results_sees_and_changes_large_ones,
    large_arguments_arrive_whole,
    the_largest_input_is_stored_whole_and_a_larger_one_is_refused,
);

fn all_at_once(pages: usize, bytes: usize) -> Reply {
    (1..pages)
        .fold(reading(0, bytes), |reply, page| reply.and_call("read", json!({"page": page, "bytes": bytes})))
}

async fn eight_results_of_250_kb_in_one_turn_all_arrive(kind: Kind) {
    let scene = kind.plain_scene([all_at_once(8, 250_000), done()]);
    let result = scene.run(scene.agent().tool(read::tool())).await;
    assert_read(&result, 8, 250_000);
    assert_eq!(result.messages().len(), 11);
    assert!(scene.results().iter().eq(result.tool_calls().iter().map(|call| &call.result)));
}

async fn a_hook_adds_a_line_to_thirty_results_of_20_kb(kind: Kind) {
    let scene = kind.plain_scene([]);
    respond(&scene, reader(30, 20_000));
    let hook = async |mut messages: Vec<Message>, _| {
        messages.push(Message::user("Keep going."));
        Ok(Some(messages))
    };
    let result = scene.run(scene.agent().tool(read::tool()).on_model_start(hook)).await;
    assert_read(&result, 30, 20_000);
    assert!(
        scene.requests().iter().all(|request| request.messages.last().unwrap().text() == Some("Keep going."))
    );
    assert_eq!(scene.results().len(), 30);

    if kind == Kind::Hosted {
        let (stored, conversation) =
            (stored(result.execution_id()).await.len(), json!(result.messages()).to_string().len());
        assert!(stored < 6 * conversation, "{stored} for {conversation}");
    }
}

async fn a_hook_on_results_sees_and_changes_large_ones(kind: Kind) {
    let scene = kind.plain_scene([all_at_once(6, 200_000), done()]);
    let hook = async |call: conductor_ai::CompletedCall, _| {
        let page = usize::try_from(call.call.arguments["page"].as_u64().unwrap()).unwrap();
        assert_eq!(call.result, value(text_of(page, 200_000)));
        Ok((page == 1).then(|| value(text_of(99, 200_000))))
    };
    let result = scene.run(scene.agent().tool(read::tool()).on_tool_end(hook)).await;
    let expected = [0, 99, 2, 3, 4, 5].map(|page| value(text_of(page, 200_000)));
    assert!(scene.results() == expected && result.tool_calls().iter().map(|call| &call.result).eq(&expected));
    stored(result.execution_id()).await;
}

async fn large_arguments_arrive_whole(kind: Kind) {
    let writing = |bytes| Reply::call("write", json!({"text": "x".repeat(bytes)}));
    let scene = kind.plain_scene([
        writing(700_000),
        writing(900_000),
        writing(200_000).and_call("publish", json!({"page": 1})),
        done(),
    ]);
    let write = ToolDef::from_fn("write", "Write.", async |arguments: serde_json::Map<_, _>, _| {
        Ok(arguments["text"].as_str().unwrap().len())
    });
    let write =
        write.with_input_schema(json!({"type": "object", "properties": {"text": {"type": "string"}}}));
    let (handle, wait) = scene.run_to_wait(scene.agent().tools([write, publish::tool()])).await;
    wait.approve("").await.unwrap();
    in_time(handle.result()).await.unwrap();
    let results = scene.results();
    assert_eq!(results[..3], [700_000, 900_000, 200_000].map(value));
    stored(handle.execution_id()).await;
}

async fn the_largest_input_is_stored_whole_and_a_larger_one_is_refused(kind: Kind) {
    let scene = kind.plain_scene([reading(0, 50), done()]);
    let history = [Message::user("h".repeat(1_000_000)), Message::assistant("So.")];
    let input = |bytes| RunInput::new("p".repeat(bytes)).history(history.clone());
    let agent = || scene.agent().tool(read::tool());
    let result = scene.try_run(agent(), input(290_000)).await.unwrap();
    assert_eq!(
        (result.messages().len(), scene.last_request().messages[2].text().map(str::len)),
        (6, Some(290_000))
    );
    stored(result.execution_id()).await;

    let error = scene.try_run(agent(), input(600_000)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_mentions(&error, "shorten them");
}

#[tokio::test]
async fn a_conversation_that_the_servers_model_cannot_be_sent_ends_the_run_with_the_remedy() {
    let scene = Kind::Server.plain_scene([all_at_once(8, 250_000), all_at_once(8, 250_000), done()]);
    let error = scene.try_run(scene.agent().tool(read::tool()), "go").await.unwrap_err();
    assert_eq!(error.outcome(), Some(&Outcome::Failed));
    assert_mentions(&error, "can be sent 3000000");
    assert_mentions(&error, "add a `compaction`, or use `Model::hosted`");
    let calls = error.progress().unwrap().tool_calls();
    assert!(calls.len() == 16 && calls.iter().all(|call| matches!(call.result, ToolResult::Value(_))));
    records(error.execution_id().unwrap()).await;
}

#[tokio::test]
async fn a_hook_may_rewrite_a_large_conversation_of_the_servers_model() {
    let scene = Kind::Server.plain_scene([all_at_once(2, 250_000), all_at_once(3, 250_000), done()]);
    let hook =
        async |messages: Vec<Message>, _| Ok(Some([vec![Message::system("Be brief.")], messages].concat()));
    let result = scene.run(scene.agent().tool(read::tool()).on_model_start(hook)).await;
    assert_eq!((scene.last_request().messages[0].text(), scene.results().len()), (Some("Be brief."), 5));
    stored(result.execution_id()).await;
}

#[tokio::test]
async fn sixteen_results_of_250_kb_in_one_turn_reach_a_hosted_model() {
    let scene = Kind::Hosted.plain_scene([all_at_once(16, 250_000), done()]);
    let result = scene.run(scene.agent().tool(read::tool())).await;
    assert_read(&result, 16, 250_000);
    assert_eq!(scene.results().len(), 16);
    stored(result.execution_id()).await;
}
