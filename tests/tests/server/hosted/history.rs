//! A reply goes back as it came to the model that wrote it, and fitted to any other.

use axum::response::Response;
use conductor_ai::{AgentBuilder, Compaction, Guardrail, Message, ModelReply, ToolCall, ToolResult};
use conductor_ai_runtime::RunInput;
use conductor_ai_tests::{Scene, assert_mentions, done, tests_embedded, value};
use serde_json::{Value, json};

use super::stand_in::{
    Sent, answering, chat, chat_call, claude, claude_says, gemini, message_item, refusal, replying,
    responses, unmarked,
};
use super::{ANTHROPIC, GEMINI, OPENAI, REASONER};
use crate::conversation::bulk;
use crate::tools::echo;

const BINDER: &str = "anthropic/claude-opus-5-5";
const STALE: &str = "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.";

type Change = fn(AgentBuilder) -> AgentBuilder;

fn thinking(signature: &str) -> Value {
    json!({"type": "thinking", "thinking": "So.", "signature": signature})
}

fn tool_use(id: &str, name: &str, input: &Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": name, "input": input})
}

#[tokio::test]
async fn each_api_gets_its_reply_back_in_its_order_with_the_blocks_that_we_do_not_know() {
    let (input, unknown) =
        (json!({"text": "a"}), json!({"type": "hologram", "$": [1.0, null, {"a": "${x}"}]}));
    let blocks = json!([thinking("1"), tool_use("a", "echo", &input), unknown, {"type": "text", "text": "And:"}, thinking("2"), tool_use("b", "echo", &input)]);
    let call = json!({"type": "function_call", "id": "fc", "call_id": "a", "name": "echo", "arguments": "{ \"text\" : \"a\" }", "status": "completed"});
    let items =
        json!([{"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "x"}, unknown, call]);
    let parts = json!([
        {"text": "First.", "thoughtSignature": "1"}, unknown,
        {"functionCall": {"id": "a", "name": "echo", "args": input}, "thoughtSignature": "2"}, {"functionCall": {"name": "echo", "args": input}},
    ]);
    let mut signed = chat_call("call:with.a/long+id-of-more-than-forty-characters");
    signed["extra_content"] = json!({"google": {"thought_signature": "1"}});
    let details = json!([{"type": "reasoning.text", "text": "So.", "signature": "1", "index": 0}]);
    let message = json!({"role": "assistant", "content": "", "reasoning": "So.", "reasoning_details": details, "tool_calls": [signed]});

    for (name, replies, place, expected) in [
        (BINDER, [claude(&blocks, "tool_use"), claude_says("done")], "/messages/1/content", &blocks),
        (
            REASONER,
            [responses(&items), responses(&json!([message_item("m", "final_answer", "done")]))],
            "/input",
            &items,
        ),
        (
            GEMINI,
            [gemini(&parts, "STOP"), gemini(&json!([{"text": "done"}]), "STOP")],
            "/contents/1/parts",
            &parts,
        ),
        (OPENAI, [chat(&message), chat(&json!({"content": "done"}))], "/messages/1", &message),
    ] {
        let (scene, sent) = replying(name, replies).await;
        scene.run(scene.agent().tool(echo::tool())).await;
        let again = sent.entries()[1].body.pointer(place).unwrap().clone();
        assert_eq!(
            &if name == REASONER { json!(again.as_array().unwrap()[1..4]) } else { again },
            expected,
            "{name}"
        );
    }
}

#[tokio::test]
async fn what_a_hook_has_taken_out_of_a_reply_is_neither_kept_nor_sent() {
    let call = json!({"type": "function_call", "id": "fc", "call_id": "a", "name": "echo", "arguments": r#"{"text": "4111"}"#});
    let first = json!([
        message_item("m1", "commentary", "It is 41"),
        message_item("m2", "commentary", "11, 4111."),
        call
    ]);
    let (scene, sent) = replying(
        REASONER,
        [responses(&first), responses(&json!([message_item("m3", "final_answer", "done")]))],
    )
    .await;
    let agent = scene.agent().tool(echo::tool()).on_model_end(async |mut reply, _| {
        reply.text = reply.text.replace("4111", "[card]");
        reply.tool_calls.iter_mut().for_each(|call| call.arguments = json!({"text": "[card]"}));
        Ok(Some(reply))
    });
    let (result, again) = (scene.run(agent).await, sent.entries().pop().unwrap());
    assert_mentions(&again.text, "It is [card], [card].");
    assert!(!format!("{} {}", again.body["input"], json!(result.messages())).contains("4111"));
}

/// Signs its thinking with the size and the sum of all before it, and refuses a request in which that has changed.
fn binding(calls: Vec<(&'static str, Value)>) -> impl Fn(&Sent) -> Response {
    let turns = std::sync::atomic::AtomicUsize::new(0);
    move |sent| {
        let body = unmarked(&sent.body);
        let messages = body["messages"].as_array().unwrap();
        let signature = |before: usize| {
            let prefix = json!([body["system"], body["tools"], messages[..before]]).to_string();
            format!("{}/{}", prefix.len(), prefix.bytes().map(u64::from).sum::<u64>())
        };
        let is_stale = |(index, message): (usize, &Value)| {
            message["content"][0].get("signature").is_some_and(|own| *own != signature(index))
        };
        if messages.iter().enumerate().any(is_stale) {
            return refusal(400, &json!({"message": STALE}));
        }
        if sent.text.contains("Write a summary") {
            return claude_says("A summary.");
        }
        let (thought, turn) =
            (thinking(&signature(messages.len())), turns.fetch_add(1, std::sync::atomic::Ordering::SeqCst));
        match calls.get(turn) {
            Some((name, input)) => {
                claude(&json!([thought, tool_use(&format!("c{turn}"), name, input)]), "tool_use")
            }
            None => {
                claude(&json!([thought, {"type": "text", "text": format!("Answer {turn}.")}]), "end_turn")
            }
        }
    }
}

fn thoughts_in(sent: &[Sent]) -> Vec<usize> {
    sent.iter().map(|sent| sent.text.matches("\"signature\"").count()).collect()
}

#[tokio::test]
async fn thinking_that_is_bound_to_what_has_changed_is_left_out_and_the_rest_goes_back() {
    let echoes = |count| vec![("echo", json!({"text": "a"})); count];
    let reminding: fn(AgentBuilder) -> AgentBuilder = |agent| {
        agent.on_model_start(async |mut messages, _| {
            messages.extend((messages.len() == 3).then(|| Message::user("Hurry.")));
            Ok(Some(messages))
        })
    };
    let searching = [echoes(1), vec![("search_tools", json!({"query": "bulk"}))], echoes(2)].concat();
    let large = [vec![("bulk", json!({"bytes": 6000})); 3], echoes(1)].concat();
    let cases: [(Change, _, &[usize]); 5] = [
        (|agent| agent, echoes(2), &[0, 1, 2]),
        (reminding, echoes(3), &[0, 1, 1, 2]),
        (|agent| agent.tools_on_demand([bulk::tool()]), searching, &[0, 1, 0, 1, 2]),
        (|agent| agent.output_guardrail(Guardrail::deny_pattern("first", "Answer 1")), echoes(1), &[0, 1, 2]),
        (
            |agent| agent.tool(bulk::tool()).compaction(Compaction::above_tokens(4000)),
            large,
            &[0, 1, 2, 1, 2],
        ),
    ];
    for (change, calls, expected) in cases {
        let (scene, sent) = answering(BINDER, binding(calls)).await;
        scene.run(change(scene.agent().tool(echo::tool()))).await;
        assert_eq!(thoughts_in(&sent.entries()), expected);
    }
}

#[tokio::test]
async fn changed_instructions_cost_one_run_its_earlier_thinking_and_no_other() {
    let (scene, sent) = answering(BINDER, binding(Vec::new())).await;
    let agent = |instructions| scene.agent().instructions(instructions);
    let history = scene.run(agent("It is Monday.")).await.messages().to_vec();
    for instructions in ["It is Tuesday.", "It is Monday."] {
        scene.try_run(agent(instructions), RunInput::new("And?").history(history.clone())).await.unwrap();
    }
    assert_eq!(thoughts_in(&sent.entries()), [0, 0, 1]);
}

#[tokio::test]
async fn stored_thinking_that_is_refused_is_left_out_from_then_on() {
    // As the release stored it, with nothing that says what it is bound to.
    let opaque = json!([{"signature": {"signature": "old", "is_of_call": false}}, {"signed": "So."}]);
    let old = json!([{"role": "user", "text": "Hi."}, {"role": "assistant", "text": "Hello.", "reasoning": {"text": "So.", "opaque": opaque, "model": BINDER}}]);
    let (scene, sent) = answering(BINDER, binding(vec![("echo", json!({"text": "a"})); 2])).await;
    let input = RunInput::new("And?").history(serde_json::from_value::<Vec<Message>>(old).unwrap());
    scene.try_run(scene.agent().tool(echo::tool()), input).await.unwrap();
    assert_eq!(sent.entries()[0].body["messages"][1]["content"][0], thinking("old"));
    assert_eq!(thoughts_in(&sent.entries()), [1, 0, 1, 2]);
}

fn with_call(id: &str) -> [Message; 2] {
    let (call, mut reply) = (ToolCall::new(id, "echo", json!({"text": "a"})), ModelReply::default());
    reply.tool_calls.push(call.clone());
    [Message::Assistant(reply), Message::tool(&call, value("a"))]
}

#[tokio::test]
async fn another_providers_ids_are_fitted_alike_in_the_call_and_its_result() {
    let ids = ["x".repeat(46), "functions.echo:0".to_owned(), "call_1".to_owned(), "call_1".to_owned()];
    let history = [vec![Message::user("Go.")], ids.iter().flat_map(|id| with_call(id)).collect()].concat();
    for (family, max_length) in [(OPENAI, 40), (REASONER, 40), (ANTHROPIC, 64), ("mistral/large", 9)] {
        let scene = Scene::hosted(family, [done()]);
        scene.try_run(scene.agent(), RunInput::new("And?").history(history.clone())).await.unwrap();
        let id_in = |message: Message| match message {
            Message::Assistant(mut reply) => Some(reply.tool_calls.pop()?.id),
            Message::Tool { call_id, .. } => Some(call_id),
            _ => None,
        };
        let sent: Vec<String> = scene.last_request().messages.into_iter().filter_map(id_in).collect();
        assert!(sent.chunks(2).all(|pair| pair[0] == pair[1]), "{family}: {sent:?}");
        assert_eq!(sent.iter().collect::<std::collections::HashSet<_>>().len(), 4, "{family}: {sent:?}");
        assert!(sent.iter().all(|id| id.len() <= max_length && !id.contains(':')), "{family}: {sent:?}");
    }
}

#[tokio::test]
async fn an_id_is_fitted_for_a_fallback_with_the_name_of_the_model_that_made_it() {
    let calling = chat(&json!({"tool_calls": [chat_call(&"x".repeat(46))]}));
    let (scene, _) = replying(OPENAI, [calling]).await;
    let (spare, _) = answering(OPENAI, |sent| {
        if sent.text.contains(&"x".repeat(41)) {
            refusal(400, &json!("Invalid 'messages[1].tool_calls[0].id': string too long."))
        } else {
            chat(&json!({"content": "done"}))
        }
    })
    .await;
    let agent = scene.agent().model(scene.model.clone().fallback(&spare.model)).tool(echo::tool());
    assert_eq!(scene.run(agent).await.text(), "done");
}

#[tokio::test]
async fn a_call_of_another_model_gets_the_reasoning_that_its_endpoint_insists_on() {
    let history = [&[Message::user("Go.")], &with_call("a")[..]].concat();
    for (name, place, words, requests) in [
        ("deepseek/v4", "/messages/1/reasoning_content", "", 1),
        (
            "openai/kimi",
            "/messages/1/reasoning_content",
            "reasoning_content is missing in assistant tool call message",
            2,
        ),
        (
            "openai/gemini-4",
            "/messages/1/tool_calls/0/extra_content/google/thought_signature",
            "Function call is missing a thought_signature",
            2,
        ),
        (GEMINI, "/contents/1/parts/0/thoughtSignature", "", 1),
    ] {
        let answer = move |sent: &Sent| match sent.body.pointer(place) {
            None => refusal(400, &json!({"message": words})),
            Some(_) if name == GEMINI => gemini(&json!([{"text": "done"}]), "STOP"),
            Some(_) => chat(&json!({"content": "done"})),
        };
        let (scene, sent) = answering(name, answer).await;
        scene.try_run(scene.agent(), RunInput::new("And?").history(history.clone())).await.unwrap();
        assert_eq!(sent.entries().len(), requests, "{name}");
    }
}

#[tokio::test]
async fn a_history_with_half_of_a_call_is_mended_or_refused() {
    let ([_, orphan], [unanswered, _], [call, late]) = (with_call("a"), with_call("b"), with_call("c"));
    let input = RunInput::new("And?").history([orphan, unanswered, call, Message::user("Wait."), late]);
    let scene = Scene::hosted(ANTHROPIC, [done()]);
    scene.try_run(scene.agent(), input.clone()).await.unwrap();
    let sent = scene.last_request();
    assert_eq!(sent.prompt(), "(An earlier call of the tool `echo` gave this result.)\na");
    assert_eq!(
        sent.tool_results(),
        [&ToolResult::Error("The result of this call is not known.".into()), &value("a")]
    );
    assert_eq!(sent.messages[5..], [Message::user("Wait."), Message::user("And?")]);
    assert_eq!(
        [2, 4].map(|index| sent.body["messages"][index]["content"][0]["is_error"].clone()),
        [json!(true), Value::Null]
    );

    if !tests_embedded() {
        let on_server = Scene::on_server([]);
        let error = on_server.try_run(on_server.agent(), input).await.unwrap_err();
        assert_eq!(error.kind(), conductor_ai_runtime::ErrorKind::Invalid);
        assert_mentions(&error, "only the call `a` or only its result");
    }
}
