//! Calls that must not overlap.

use std::sync::Arc;
use std::time::Duration;

use conductor_ai::{ToolContext, ToolError, Tools, tools};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentRuntime, Health};
use conductor_ai_tests::{Log, Scene, assert_error, done, eventually, in_time, value};
use serde_json::json;

use super::{answer, pipeline, results};
use crate::agent_tools::member;
use crate::steering::Gate;

struct Editor {
    file: tempfile::NamedTempFile,
    steps: Log<String>,
}

#[tools]
impl Editor {
    /// Add a word to the file and to the state.
    #[tool(sequential)]
    async fn append(&self, word: &str, millis: u64, ctx: &ToolContext) -> Result<String, ToolError> {
        self.steps.push(format!("{word} begins"));
        let old = std::fs::read_to_string(&self.file)?;
        tokio::time::sleep(Duration::from_millis(millis)).await;
        ctx.state().set("words", ctx.state().get::<String>("words")?.unwrap_or_default() + word)?;
        self.steps.push(format!("{word} ends"));
        if word == "!" {
            return Err(ToolError::terminal("no such word"));
        }
        std::fs::write(&self.file, old + word)?;
        Ok(word.repeat(2000))
    }

    /// Read the file.
    #[tool(sequential)]
    fn read(&self) -> std::io::Result<String> {
        std::fs::read_to_string(&self.file)
    }
}

fn editor() -> Arc<Editor> {
    Arc::new(Editor { file: tempfile::NamedTempFile::new().unwrap(), steps: Log::default() })
}

#[tokio::test]
async fn edits_run_in_the_models_order_on_replicas_with_one_slot_each_and_see_each_others_state() {
    let words = [("a", 3000), ("b", 200), ("!", 50), ("c", 0), ("d", 0)];
    let edits = words.iter().fold(Reply::call("read", json!({})), |reply, (word, millis)| {
        reply.and_call("append", json!({"word": word, "millis": millis}))
    });
    let (scene, editor) = (Scene::new([]).configured(|config| config.max_tasks_per_tool(1)), editor());
    let writer = member(&scene, "writer", [edits.and_call("read", json!({})), done()]);
    let agent = pipeline(&scene, [writer.tools(Arc::clone(&editor))]).build().unwrap();
    let replica = AgentRuntime::new(scene.config().max_tasks_per_tool(1)).unwrap();
    let mut result = None;
    let running = async {
        eventually(async || replica.health() == Health::Serving).await;
        result = Some(in_time(scene.runtime.run(&agent, "go")).await.unwrap());
    };
    replica.serve([&agent], running).await.unwrap();

    let (result, steps) =
        (result.unwrap(), words.map(|(word, _)| ["begins", "ends"].map(|step| format!("{word} {step}"))));
    assert_eq!(editor.steps.entries(), steps.concat());
    let results = results(&result);
    assert_eq!([&results[0], &results[6]], [&value(""), &value("abcd")]);
    assert_error(&results[3], "no such word");
    assert_eq!(result.state().get::<String>("words").unwrap().unwrap(), "abcd");
}

#[tokio::test]
async fn other_tools_run_beside_them_and_one_whose_worker_has_gone_keeps_its_place() {
    let calls = Reply::call("slow", json!({}))
        .and_call("append", json!({"word": "a", "millis": 0}))
        .and_call("free", json!({}));
    let scene = Scene::new([calls, done()]).configured(|config| config.shutdown_grace(Duration::ZERO));
    let (slow, free, editor) = (Gate::new(), Gate::new(), editor());
    let agent = scene.agent().tools(Arc::clone(&editor).into_tools());
    let agent = agent.tools([slow.tool("slow").with_sequential(), free.tool("free")]).build().unwrap();
    free.open();
    let handle = scene.runtime.start(&agent, "go").await.unwrap();
    tokio::join!(slow.entered(1), free.entered(1));
    scene.runtime.shutdown().await;

    free.open();
    let handle =
        AgentRuntime::new(scene.config()).unwrap().attach(&agent, handle.execution_id()).await.unwrap();
    eventually(async || slow.log.entries().iter().filter(|entry| **entry == "began").count() == 2).await;
    assert!(editor.steps.entries().is_empty());
    slow.open();
    assert_eq!(results(&answer(&handle).await)[..2], [value("through"), value("a".repeat(2000))]);
}
