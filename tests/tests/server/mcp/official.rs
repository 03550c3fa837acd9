//! The servers that the protocol's makers publish.

use std::process::Command;

use conductor_ai::{Mcp, ToolDef, ToolResult};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::peers::{self, Everything};
use conductor_ai_tests::{Scene, assert_error, assert_mentions, by_engine, done, in_time, run, value};
use serde_json::json;

/// Some of its other tools fetch a URL or print the environment.
const HARMLESS: [&str; 4] =
    ["echo", "get-resource-links", "get-resource-reference", "get-structured-content"];

fn with_both_models(replies: &[Reply]) -> [Scene; 2] {
    [Scene::on_server(replies.to_vec()), Scene::hosted("anthropic/claude-sonnet-4-6", replies.to_vec())]
}

fn text_of(result: &ToolResult) -> String {
    let ToolResult::Value(value) = result else { panic!("{result:?}") };
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[tokio::test]
async fn the_filesystem_server_gets_exact_arguments_and_gives_each_thing_once() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name| directory.path().join(name);
    let (long, picture) = ("word ".repeat(28_000), "QUFB".repeat(13_000));
    std::fs::write(path("long.txt"), &long).unwrap();
    std::fs::write(path("a.png"), "A".repeat(39_000)).unwrap();
    std::fs::write(path("a.wav"), "A".repeat(400_000)).unwrap();
    let edits = json!([{"oldText": "[1,2]", "newText": "{\"a\":1}"}]);
    let calls = Reply::call("edit_file", json!({"path": path("list.txt"), "edits": edits, "dryRun": null}))
        .and_call("read_text_file", json!({"path": path("long.txt"), "head": null}))
        .and_call("read_media_file", json!({"path": path("a.png")}))
        .and_call("read_media_file", json!({"path": path("a.wav")}))
        .and_call("read_text_file", json!({"path": path("absent.txt")}));
    for (scene, pictures) in with_both_models(&[calls, done()]).into_iter().zip([by_engine(0, 1), 1]) {
        std::fs::write(path("list.txt"), "x = [1,2]").unwrap();
        scene.run(scene.agent().tool(ToolDef::mcp("files", peers::filesystem(directory.path())))).await;

        assert_eq!(std::fs::read_to_string(path("list.txt")).unwrap(), "x = {\"a\":1}");
        let results = scene.results();
        assert!(results[1] == value(json!({"content": long})));
        assert!(text_of(&results[2]).len() < 100, "{:?}", results[2]);
        assert_eq!(scene.last_request().body.to_string().matches(&picture).count(), pictures);
        assert_eq!(results[3], value("[audio content, which cannot be shown]"));
        assert_error(&results[4], "ENOENT");
    }
}

#[tokio::test]
async fn the_everything_server_gives_links_and_structure_and_may_restart() {
    let mut everything = Everything::start().await;
    let server = ToolDef::mcp("everything", Mcp::url(everything.url()).hosted().only(HARMLESS));
    let calls = Reply::call("get-resource-links", json!({"count": 1}))
        .and_call("get-resource-reference", json!({"resourceType": "Text", "resourceId": 2}))
        .and_call("get-structured-content", json!({"location": "Chicago"}));
    let scene = Scene::new([calls, done()]);
    scene.run(scene.agent().tool(server.clone())).await;
    let results = scene.results();
    assert_mentions(&text_of(&results[0]), "[resource_link: demo://resource/dynamic/");
    assert_mentions(&text_of(&results[1]), "text/2, text/plain]\nResource 2: This is a plaintext resource");
    assert!(
        matches!(&results[2], ToolResult::Value(weather) if weather["humidity"].is_number()),
        "{results:?}"
    );

    let scene = Scene::calling("echo", json!({"message": "a"}));
    let (handle, wait) = scene.run_to_wait(scene.agent().tool(server.clone().with_approval_required())).await;
    everything.restart().await;
    wait.approve("").await.unwrap();
    in_time(handle.result()).await.unwrap();
    assert_eq!(scene.results(), [value("Echo: a")]);

    let unhosted = ToolDef::mcp("everything", Mcp::url(everything.url()).only(HARMLESS));
    let scene = Scene::new([]);
    assert_mentions(&scene.try_run(scene.agent().tool(unhosted), "go").await.unwrap_err(), "`Mcp::hosted`");
}

#[tokio::test]
async fn two_git_servers_are_told_apart_by_a_prefix() {
    let repositories = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [ours, theirs] = repositories.each_ref().map(tempfile::TempDir::path);
    for (repository, message) in [(ours, "First of ours"), (theirs, "First of theirs")] {
        run(Command::new("git").arg("init").arg(repository));
        let author = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com"];
        run(Command::new("git")
            .args(author)
            .args(["commit", "--allow-empty", "-m", message])
            .current_dir(repository));
    }
    let log = |repository| json!({"repo_path": repository, "max_count": null, "start_timestamp": null});
    let calls = Reply::call("git_log", log(ours)).and_call("their_git_log", log(theirs));
    let scene = Scene::hosted("gemini/gemini-3-pro", [calls, done()]);
    let servers = [
        ToolDef::mcp("ours", peers::git(ours)),
        ToolDef::mcp("theirs", peers::git(theirs).prefix("their_").only(["git_log"])),
    ];
    scene.run(scene.agent().tools(servers)).await;
    assert_mentions(&text_of(&scene.results()[0]), "First of ours");
    assert_mentions(&text_of(&scene.results()[1]), "First of theirs");

    let offered = scene.last_request().tools.pop().unwrap().input_schema;
    assert_eq!(offered["properties"]["start_timestamp"]["type"], "string");
    assert!(!scene.everything_sent().contains("anyOf"));
}
