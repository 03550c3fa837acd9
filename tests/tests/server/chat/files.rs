//! Large pictures and attachments.

use conductor_ai::{Image, Message};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{ErrorKind, RunInput};
use conductor_ai_tests::{Scene, assert_error, assert_mentions, done, model, plain_tool, value};
use serde_json::{Value, json};

use super::chat;

const CLAUDE: &str = "anthropic/claude-sonnet-4-6";
const MIB: usize = 1024 * 1024;

/// The head of a PNG of that many pixels on a side, filled up.
fn png(side: u32, bytes: usize) -> Vec<u8> {
    let mut png = [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &side.to_be_bytes(), &side.to_be_bytes()].concat();
    png.resize(bytes, 7);
    png
}

fn screen(bytes: Vec<u8>) -> conductor_ai::ToolDef {
    let result = json!({"title": "Home", "image": Image::new(bytes, "image/png")});
    plain_tool("screen", move |_| std::future::ready(Ok(result.clone())))
}

/// The bytes of each file in the last request to Claude.
fn sent(scene: &Scene) -> Vec<usize> {
    let body = scene.last_request().body;
    let blocks =
        body["messages"].as_array().unwrap().iter().filter_map(|message| message["content"].as_array());
    blocks
        .flatten()
        .filter_map(|block| Some(block["source"]["data"].as_str()?.trim_end_matches('=').len() * 3 / 4))
        .collect()
}

fn media(message: &Message) -> &str {
    let Message::User { media, .. } = message else { panic!("{message:?}") };
    &media[0]
}

#[tokio::test]
async fn a_large_screenshot_reaches_the_model_and_the_hook() {
    let scene = Scene::hosted(CLAUDE, [Reply::call("screen", json!({})), done()]);
    let whole = value(json!({"title": "Home", "image": Image::new(png(2000, 1_600_000), "image/png")}));
    let expected = whole.clone();
    let agent = scene.agent().tool(screen(png(2000, 1_600_000))).on_tool_end(move |done, _| {
        std::future::ready(Ok((done.result != expected).then(|| value("The hook has not got it."))))
    });
    let result = scene.run(agent).await;
    assert_eq!(sent(&scene), [1_600_000]);
    assert!(json!(result).to_string().len() < 2000);
    assert!(
        scene
            .runtime
            .handle(result.execution_id())
            .whole_result(&result.tool_calls()[0].result)
            .await
            .unwrap()
            == whole
    );
}

#[tokio::test]
async fn both_documents_of_a_conversation_are_read_and_go_with_the_last_run_that_holds_them() {
    let scene = Scene::hosted(CLAUDE, [done(), done(), done()]);
    let client = scene.runtime.client();
    scene.try_run(scene.agent(), chat("One.").attach(vec![1; 5_000_000], "application/pdf")).await.unwrap();
    let second = scene
        .try_run(scene.agent(), chat("Two.").attach(vec![2; 1_200_000], "application/pdf"))
        .await
        .unwrap();
    assert_eq!(sent(&scene), [5_000_000, 1_200_000]);
    let (large, small) = (media(&second.messages()[0]), media(&second.messages()[2]));
    assert!(large.len() < 100 && small.starts_with("data:application/pdf;base64,"));
    assert!(client.file(large).await.unwrap() == vec![1; 5_000_000]);

    let other =
        scene.try_run(scene.agent(), RunInput::new("Three.").history(second.messages())).await.unwrap();
    assert_eq!(sent(&scene), [5_000_000, 1_200_000]);
    client.conversation(&scene.name, "chat").delete().await.unwrap();
    assert_eq!(client.file(large).await.unwrap().len(), 5_000_000);
    client.handle(other.execution_id()).delete().await.unwrap();
    assert_eq!(client.file(large).await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn what_the_provider_would_refuse_is_an_error_that_gives_its_limit() {
    let scene = Scene::hosted(CLAUDE, []);
    for (bytes, problem) in [
        (png(100, 8 * MIB), "takes 10 MB; shrink it"),
        (png(8001, 100), "8001 by 8001 pixels, and `anthropic/"),
    ] {
        let error = scene.try_run(scene.agent(), chat("See.").attach(&bytes, "image/png")).await.unwrap_err();
        assert_eq!((error.kind(), error.execution_id()), (ErrorKind::Invalid, None));
        assert_mentions(&error, problem);
        model().script(scene.script(), [Reply::call("screen", json!({})), done()]);
        scene.run(scene.agent().tool(screen(bytes))).await;
        assert_error(&scene.results()[0], problem);
    }
    let on_bedrock = Scene::hosted("bedrock/anthropic.claude-sonnet-4-6", []);
    let input = chat("Read.").attach(vec![0; 16 * MIB], "application/pdf");
    assert_mentions(&on_bedrock.try_run(on_bedrock.agent(), input).await.unwrap_err(), "may have 20 MB");
}

#[tokio::test]
async fn a_hook_may_shrink_an_image_that_is_too_large() {
    let scene = Scene::hosted(CLAUDE, [Reply::call("screen", json!({})), done()]);
    let shrink = async |_, _| Ok(Some(value(json!(Image::new(png(100, 99), "image/png")))));
    scene.run(scene.agent().tool(screen(png(9000, 300_000))).on_tool_end(shrink)).await;
    assert_eq!(sent(&scene), [99]);
}

#[tokio::test]
async fn a_result_past_the_limit_is_an_error_for_the_model() {
    let scene = Scene::calling("dump", json!({}));
    let dump = plain_tool("dump", async |_| Ok(Value::from("a".repeat(33 * MIB))));
    scene.run(scene.agent().tool(dump)).await;
    assert_error(&scene.results()[0], "and the limit is 33554432");
}
