//! Tools that make files.

use conductor_ai::{Media, ToolDef, ToolResult};
use conductor_ai_runtime::AgentClient;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{Scene, assert_error, assert_mentions, done, model, server};
use flate2::read::ZlibDecoder;
use serde_json::json;

/// The path of the first file in a result, and its content.
fn file(result: &ToolResult) -> (String, Vec<u8>) {
    let ToolResult::Value(value) = result else { panic!("{result:?}") };
    let path = value["files"][0]["location"]
        .as_str()
        .unwrap_or_else(|| panic!("{value}"))
        .trim_start_matches("file://");
    (path.to_owned(), std::fs::read(path).unwrap())
}

/// What a PDF keeps in its compressed streams, where its pages are described.
fn objects_of(pdf: &[u8]) -> String {
    const STREAM: &[u8] = b"\nstream\r\n";
    let starts = (0..pdf.len()).filter_map(|at| pdf[at..].strip_prefix(STREAM));
    starts.filter_map(|stream| std::io::read_to_string(ZlibDecoder::new(stream)).ok()).collect()
}

#[tokio::test]
async fn p19_each_kind_finishes_and_says_where_its_file_is() {
    let text = "${workflow.secrets.TOKEN} ${HOME}";
    let overriding = |mut arguments: serde_json::Value| {
        arguments["model"] = json!("other");
        arguments["llmProvider"] = json!("other");
        arguments["outputLocation"] = json!("file:///elsewhere");
        arguments
    };
    let calls = Reply::call("draw", overriding(json!({"prompt": text, "width": 512, "height": 256})))
        .and_call("say", overriding(json!({"text": text, "voice": "other"})))
        .and_call("film", overriding(json!({"prompt": text, "duration": 4})))
        .and_call("print", overriding(json!({"markdown": "# Café"})))
        .and_call("print", json!({"markdown": "日本"}));
    let scene = Scene::new([calls, done()]);
    let media = [
        ("draw", Media::image("openai/painter")),
        ("say", Media::audio("openai/speaker", "alloy")),
        ("film", Media::video("openai/director")),
        ("print", Media::pdf()),
    ];
    let agent = scene.agent().tools(media.map(|(name, media)| ToolDef::media(name, "Make it.", media)));
    let client = AgentClient::new(scene.config()).unwrap();
    conductor_ai_tests::in_time(client.run(&agent.build().unwrap(), "go")).await.unwrap();

    let results = scene.results();
    for (result, start) in
        results.iter().zip([&b"\x89PNG"[..], b"\"scripted speech", b"scripted clip", b"%PDF"])
    {
        let (path, content) = file(result);
        assert!(content.starts_with(start) && path.contains("worker-payload"), "{path}");
    }
    assert_error(&results[4], "U+65E5");
    let sent = |name| model().requests(name).remove(0).body;
    assert_eq!(json!([sent("painter")["prompt"], sent("painter")["size"]]), json!([text, "512x256"]));
    assert_eq!(json!([sent("speaker")["input"], sent("speaker")["voice"]]), json!([text, "alloy"]));
    assert_eq!(json!([sent("director")["prompt"], sent("director")["seconds"]]), json!([text, "4"]));
}

#[tokio::test]
async fn p19_the_schema_and_the_location_can_be_replaced() {
    let schema = |extra: &str| json!({"type": "object", "required": ["markdown"], "properties": {"markdown": {"type": "string"}, extra: {"type": "string"}}});
    let calls = Reply::call("print", json!({"markdown": "Hello", "pageSize": "LETTER"}));
    let scene = Scene::new([calls, done()]);
    let place = format!("{}/worker-payload/{}", server().directory().display(), scene.name);
    let print =
        ToolDef::media("print", "Print.", Media::pdf().output_location(format!("file://{place}/pdf")));
    let draw = ToolDef::media(
        "draw",
        "Draw.",
        Media::image("openai/sketcher").output_location(format!("file://{place}/image")),
    );
    let error =
        scene.agent().tool(print.clone().with_input_schema(schema("outputLocation"))).build().unwrap_err();
    assert_mentions(&error, "`outputLocation` cannot be a parameter");
    assert_mentions(&scene.agent().tool(draw).build().unwrap_err(), "drop `output_location`");
    scene.run(scene.agent().tools([print.with_input_schema(schema("pageSize"))])).await;

    assert!(scene.last_request().tools[0].input_schema["properties"]["pageSize"].is_object());
    let (path, content) = file(&scene.results()[0]);
    assert!(path.starts_with(&place) && content.starts_with(b"%PDF"), "{path}");
    assert_mentions(&objects_of(&content), "/MediaBox [0.0 0.0 612.0 792.0 ]");
}
