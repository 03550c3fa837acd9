//! Files that a caller attaches, and images that tools return.

use conductor_ai::{Agent, Image, Mcp, Strategy, ToolDef, tool};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{ErrorKind, RunInput};
use conductor_ai_tests::notebook::{self, SKETCH};
use conductor_ai_tests::{HOSTED_MODELS, Scene, assert_error, assert_mentions, done, get, model};
use serde_json::json;

use super::{ANTHROPIC, OPENAI};
use crate::tools::echo;

/// Bytes, and their base64.
const PICTURE: (&[u8], &str) = (b"\x89PNG picture", "iVBORyBwaWN0dXJl");
const PDF: (&[u8], &str) = (b"%PDF-1.7 ", "JVBERi0xLjcg");

/// Draw a chart.
#[tool]
fn chart(media_type: &str) -> (&'static str, Image) {
    ("Sales", Image::new(PICTURE.0, media_type))
}

#[tokio::test]
async fn attached_files_reach_each_provider_in_every_turn_and_in_a_later_run() {
    for family in HOSTED_MODELS {
        let scene = Scene::hosted(family, [Reply::call("echo", json!({"text": "a"})), done(), done()]);
        let (agent, takes_pdf) = (scene.agent().tool(echo::tool()), !family.starts_with("ollama"));
        let input = RunInput::new("What is this?").attach(PICTURE.0, " Image/PNG ");
        let input = if takes_pdf { input.attach(PDF.0, "application/pdf") } else { input };
        let result = scene.try_run(agent.clone(), input).await.unwrap();
        scene.try_run(agent, RunInput::new("And?").history(result.messages())).await.unwrap();
        for request in scene.requests() {
            let count = |base64| request.body.to_string().matches(base64).count();
            assert_eq!([count(PICTURE.1), count(PDF.1)], [1, takes_pdf.into()], "{}", request.body);
        }
    }
}

#[tokio::test]
async fn a_large_file_reaches_a_teams_member_and_is_not_copied_from_step_to_step() {
    let scene = Scene::hosted(ANTHROPIC, [Reply::call("echo", json!({"text": "a"})), done()]);
    let member = Agent::builder(format!("{}_reader", scene.name)).model(&scene.model).tool(echo::tool());
    let team = Agent::builder(&scene.name).agents([member.build().unwrap()], Strategy::parallel());
    let input = RunInput::new("Read it.").attach(vec![7; 2 * 1024 * 1024], "application/pdf");
    let result = scene.try_run(team, input).await.unwrap();
    assert!(scene.last_request().body.to_string().len() > 2_790_000);
    assert!(get(&format!("workflow/{}", result.execution_id())).await.to_string().len() < 100_000);
}

#[tokio::test]
async fn a_file_that_cannot_be_shown_is_refused_before_the_run() {
    let scene = Scene::hosted(OPENAI, []);
    let input = || RunInput::new("go");
    for (agent, input, problem) in [
        (scene.agent(), input().attach(vec![0; 32 * 1024 * 1024 + 1], "image/png"), "over 33554432 bytes"),
        (scene.agent(), input().attach(b"a,b", "text/csv"), "use one of image/png"),
        (scene.agent(), input().attach(b"", "image/png"), "is empty"),
        (
            scene.agent().model(conductor_ai::Model::server("openai/m")),
            input().attach(PICTURE.0, "image/png"),
            "`Model::hosted`",
        ),
    ] {
        let error = scene.try_run(agent, input).await.unwrap_err();
        assert_eq!((error.kind(), error.execution_id()), (ErrorKind::Invalid, None));
        assert_mentions(&error, problem);
    }
    let on_ollama = scene.agent().model(model().hosted("ollama/unasked"));
    let error = scene.try_run(on_ollama, input().attach(PDF.0, "application/pdf")).await.unwrap_err();
    assert_mentions(&error, "cannot read application/pdf; send its text");
}

#[tokio::test]
async fn the_image_of_a_local_tool_is_shown_as_an_image() {
    for family in HOSTED_MODELS {
        let calls = ["image/png", "image/bmp"].map(|kind| json!({"media_type": kind}));
        let calls = Reply::call("chart", calls[0].clone()).and_call("chart", calls[1].clone());
        let scene = Scene::hosted(family, [calls, done()]);
        scene.run(scene.agent().tool(chart::tool().with_retry_count(0))).await;
        assert_eq!(scene.results()[0], conductor_ai_tests::value(json!(["Sales", "[image 1, shown below]"])));
        assert_error(&scene.results()[1], "image/bmp");
        assert_eq!(scene.last_request().body.to_string().matches(PICTURE.1).count(), 1, "{family}");
    }
}

#[tokio::test]
async fn the_image_of_an_mcp_tool_is_shown_as_an_image() {
    let server = Mcp::url(notebook::serve(false).await).header("X-Token", "${TOKEN}");
    for server in [server.clone(), server.hosted()] {
        let scene = Scene::hosted(ANTHROPIC, [Reply::call("sketch", json!({})), done()]);
        scene.run(scene.agent().tool(ToolDef::mcp("notebook", server).with_credentials(["TOKEN"]))).await;
        let source = json!({"type": "base64", "media_type": "image/png", "data": SKETCH});
        assert_eq!(scene.last_request().body["messages"][3]["content"][0]["source"], source);
    }
}

#[tokio::test]
async fn a_url_is_sent_as_the_type_that_it_is_given() {
    let url = "https://files.example/get?id=7";
    let input = RunInput::new("Read it.").media_of_type(url, " Application/PDF; a=b");
    for (family, place, expected) in [
        (
            ANTHROPIC,
            "/messages/0/content/0",
            json!({"type": "document", "source": {"type": "url", "url": url}}),
        ),
        (HOSTED_MODELS[1], "/input/0/content/0", json!({"type": "input_file", "file_url": url})),
        (
            HOSTED_MODELS[3],
            "/contents/0/parts/0",
            json!({"fileData": {"mimeType": "application/pdf", "fileUri": url}}),
        ),
    ] {
        let scene = Scene::hosted(family, [done()]);
        scene.try_run(scene.agent(), input.clone()).await.unwrap();
        assert_eq!(scene.last_request().body.pointer(place), Some(&expected));
    }
    let (scene, on_server) = (Scene::hosted(OPENAI, []), Scene::on_server([]));
    assert_mentions(&scene.try_run(scene.agent(), input.clone()).await.unwrap_err(), "give its bytes");
    assert_mentions(
        &on_server.try_run(on_server.agent(), input).await.unwrap_err(),
        "cannot be told a file's type",
    );
    let untyped = RunInput::new("go").media_of_type(url, "pdf");
    assert_mentions(&scene.try_run(scene.agent(), untyped).await.unwrap_err(), "is not a media type");
}
