//! The six hooks.

use std::sync::Arc;

use conductor_ai::{
    CallOverride, CallbackHandler, CompletedCall, HookContext, HookResult, Message, ModelReply, ToolCall,
    ToolError, ToolResult, callbacks,
};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Outcome, RunInput};
use conductor_ai_tests::{Log, PROVIDERS, Scene, TOKEN, assert_error, assert_mentions, done, get, value};
use serde_json::json;

use crate::tools::echo;

/// Writes down what each hook gets, and overrides nothing.
#[derive(Default)]
pub struct Watcher(pub Log<String>);

#[callbacks]
impl CallbackHandler for Watcher {
    async fn on_agent_start(&self, prompt: String, _: &HookContext) -> HookResult<String> {
        self.0.push(format!("agent start: {prompt}"));
        Ok(None)
    }

    async fn on_model_start(&self, messages: Vec<Message>, _: &HookContext) -> HookResult<Vec<Message>> {
        let texts: Vec<&str> = messages.iter().map(|message| message.text().unwrap_or("<result>")).collect();
        self.0.push(format!("model start: {}", texts.join("|")));
        Ok(None)
    }

    async fn on_model_end(&self, reply: ModelReply, _: &HookContext) -> HookResult<ModelReply> {
        self.0.push(format!("model end: {} with {} calls", reply.text, reply.tool_calls.len()));
        Ok(None)
    }

    async fn on_tool_start(&self, call: ToolCall, _: &HookContext) -> HookResult<CallOverride> {
        assert!(!call.id.is_empty());
        self.0.push(format!("tool start: {} {}", call.name, call.arguments));
        Ok(None)
    }

    async fn on_tool_end(&self, done: CompletedCall, _: &HookContext) -> HookResult<ToolResult> {
        self.0.push(format!("tool end: {} {}", done.call.name, json!(done.result)));
        Ok(None)
    }

    async fn on_agent_end(&self, answer: String, _: &HookContext) -> HookResult<String> {
        self.0.push(format!("agent end: {answer}"));
        Ok(None)
    }
}

#[tokio::test]
async fn p27_all_six_fire_with_their_payloads_and_pass_them_on() {
    for provider in PROVIDERS {
        let scene = Scene::on(
            provider,
            [Reply::call("echo", json!({"text": "a"})).and_call("echo", json!({"text": 2})), done()],
        );
        let watcher = Arc::new(Watcher::default());
        let result = scene
            .run(scene.agent().instructions("Be brief.").tool(echo::tool()).callbacks(Arc::clone(&watcher)))
            .await;
        let expected = [
            "agent start: go",
            "model start: Be brief.|go",
            "model end:  with 2 calls",
            r#"tool start: echo {"text":"a"}"#,
            r#"tool start: echo {"text":"2"}"#,
            r#"tool end: echo {"value":"a"}"#,
            r#"tool end: echo {"value":"2"}"#,
            "model start: Be brief.|go||<result>|<result>",
            "model end: done with 0 calls",
            "agent end: done",
        ];
        assert_eq!(watcher.0.entries(), expected, "{provider}");
        assert_eq!((result.text(), scene.results()), ("done", vec![value("a"), value("2")]));
    }
}

#[tokio::test]
async fn p28_each_of_the_six_overrides_its_value() {
    for provider in PROVIDERS {
        let scene =
            Scene::on(provider, [Reply::call("echo", json!({"text": "model"})), Reply::text("answer")]);
        let agent = scene
            .agent()
            .tool(echo::tool())
            .on_agent_start(async |prompt, _| Ok(Some(prompt + " hooked")))
            .on_model_start(async |mut messages, _| {
                let is_first = messages.len() == 1;
                messages.push(Message::user("just this once"));
                Ok(is_first.then_some(messages))
            })
            .on_model_end(async |mut reply, _| {
                match reply.tool_calls.len() {
                    0 => reply.text += " edited",
                    _ => reply.tool_calls.push(ToolCall::new("added", "echo", json!({"text": "forbidden"}))),
                }
                Ok(Some(reply))
            })
            .on_tool_start(async |call, _| {
                let refusal = CallOverride::Refuse("Not that.".to_owned());
                Ok(Some(if call.id == "added" {
                    refusal
                } else {
                    CallOverride::Arguments(json!({"text": "original"}))
                }))
            })
            .on_tool_end(async |done, _| Ok((done.result == value("original")).then(|| value("replaced"))))
            .on_agent_end(async |answer, _| Ok(Some(answer + " finally")));
        let result = scene.run(agent).await;

        let requests = scene.requests();
        assert_eq!(
            requests[0].messages,
            [Message::user("go hooked"), Message::user("just this once")],
            "{provider}"
        );
        assert_eq!(scene.results()[0], value("replaced"));
        assert_error(&scene.results()[1], "Not that.");
        let second = requests[1].body.to_string();
        assert!(!second.contains("just this once") && !second.contains("original"), "{second}");
        assert_eq!(result.text(), "answer edited finally");
    }
}

#[tokio::test]
async fn p28_hooks_work_without_tools_and_can_turn_calls_into_an_answer() {
    let scene = Scene::new([Reply::call("anything", json!({}))]);
    let agent = scene
        .agent()
        .credentials(["TOKEN"])
        .on_agent_start(async |_, ctx| {
            let has_token = ctx.credential("TOKEN")?.expose() == TOKEN;
            Ok(Some(format!("{has_token} {:?} {:?}", ctx.session_id(), ctx.state().get::<u8>("n")?)))
        })
        .on_model_end(async |_, _| Ok(Some(ModelReply::new("no calls"))))
        .on_agent_end(async |answer, ctx| Ok(Some(format!("{answer} {:?}", ctx.state().get::<u8>("n")?))));
    let result = scene.try_run(agent, RunInput::new("go").session_id("s").state("n", 1)).await.unwrap();
    assert_eq!(
        (scene.last_request().prompt(), result.text()),
        (r#"true Some("s") Some(1)"#, "no calls Some(1)")
    );
}

struct Named(&'static str, Option<&'static str>, Log<&'static str>);

#[callbacks]
impl CallbackHandler for Named {
    async fn on_agent_end(&self, _: String, _: &HookContext) -> HookResult<String> {
        self.2.push(self.0);
        Ok(self.1.map(str::to_owned))
    }
}

#[tokio::test]
async fn p29_handlers_and_closures_run_in_order_until_one_overrides() {
    let (scene, log) = (Scene::new([done()]), Log::default());
    let seen = log.clone();
    let agent = scene
        .agent()
        .callbacks(Named("first", None, log.clone()))
        .on_agent_end(move |_, _| {
            seen.push("closure");
            async { Ok(None) }
        })
        .callbacks(Named("third", Some("by third"), log.clone()))
        .callbacks(Named("fourth", Some("by fourth"), log.clone()));
    assert_eq!(scene.run(agent).await.text(), "by third");
    assert_eq!(log.entries(), ["first", "closure", "third"]);
}

#[tokio::test]
async fn p30_only_written_hooks_get_tasks_and_tool_guardrails_share_them() {
    let scene = Scene::calling("echo", json!({"text": "a"}));
    let guarded = echo::tool().with_input_guardrail(conductor_ai::Guardrail::deny_pattern("none", "zzz"));
    let agent = scene
        .agent()
        .tool(guarded)
        .callbacks(Named("n", None, Log::default()))
        .on_tool_start(async |_, _| Ok(None));
    let run = get(&format!("workflow/{}", scene.run(agent).await.execution_id())).await;

    let tasks = conductor_ai_tests::tasks_of(run["workflowId"].as_str().unwrap()).await;
    let tasks = tasks.iter().filter(|task| task["workflowTask"]["type"] == "SIMPLE");
    let expected =
        [format!("{}_before_tool", scene.name), "echo".to_owned(), format!("{}_after_agent", scene.name)];
    assert_eq!(tasks.map(|task| task["taskType"].as_str().unwrap()).collect::<Vec<_>>(), expected);
    assert_eq!(run["workflowDefinition"]["metadata"]["agentDef"]["callbacks"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn a_hook_that_fails_or_panics_lets_nothing_through() {
    let scene = Scene::calling("echo", json!({"text": "unchecked"}));
    let agent = scene
        .agent()
        .tool(echo::tool())
        .on_tool_end(async |_, _| Err(ToolError::terminal("the scanner is down")));
    let error = scene.try_run(agent, "go").await.unwrap_err();
    assert_eq!((error.outcome(), scene.requests().len()), (Some(&Outcome::Failed), 1));
    assert_mentions(&error, "the hook `on_tool_end` failed: the scanner is down");

    let scene = Scene::new([done()]);
    let error =
        scene.try_run(scene.agent().on_agent_start(async |_, _| panic!("a bug")), "go").await.unwrap_err();
    assert_mentions(&error, "the hook `on_agent_start` failed: it panicked: a bug");
    assert_eq!(scene.requests().len(), 0);
}
