//! What a model is sent once its conversation has grown long.

use conductor_ai::{AgentBuilder, Compaction, Message, ModelErrorKind, ToolResult};
use conductor_ai_runtime::dev::{ModelRequest, Reply};
use conductor_ai_runtime::{Event, RunInput, RunResult};
use conductor_ai_tests::long::{SUMMARY, assert_read, next_page, read, reader, text_of};
use conductor_ai_tests::{Scene, TOKEN, assert_mentions, done, in_time, value};
use futures_util::StreamExt;
use serde_json::json;

use super::{Kind, respond};

const TOO_LONG: &str = "This model's maximum context length is 16385 tokens.";

for_both_kinds!(
    old_results_are_cleared_seldom_and_before_the_server_would_condense,
    old_turns_are_summarised_when_clearing_is_not_enough,
    a_long_history_is_summarised_before_the_first_turn_and_a_hook_sees_that_request,
    a_request_that_is_too_long_is_compacted_and_made_again,
    a_request_that_is_still_too_long_fails_the_run,
    the_tokens_that_the_provider_reports_count,
);

fn compacting(scene: &Scene, tokens: u32) -> AgentBuilder {
    scene.agent().instructions("Read on.").tool(read::tool()).compaction(Compaction::above_tokens(tokens))
}

/// With the summary of each compaction.
async fn run(
    scene: &Scene,
    agent: AgentBuilder,
    input: impl Into<RunInput>,
) -> (RunResult, Vec<Option<String>>) {
    let handle = scene.runtime.start(&agent.build().unwrap(), input).await.unwrap();
    let mut summaries = Vec::new();
    for event in in_time(handle.events().collect::<Vec<_>>()).await {
        match event {
            Event::Compacted { agent, tokens_before, tokens_after, summary, .. } => {
                assert!(agent == scene.name && tokens_after < tokens_before);
                summaries.push(summary);
            }
            Event::Text { text, .. } => assert!(!text.contains("dull")),
            Event::Ended(result) => return (result.unwrap(), summaries),
            _ => {}
        }
    }
    unreachable!()
}

fn turns(scene: &Scene) -> Vec<ModelRequest> {
    scene.requests().into_iter().filter(|request| !request.tools.is_empty()).collect()
}

/// How many requests do not begin with the one before, so that a provider's cache misses.
fn breaks(turns: &[ModelRequest]) -> usize {
    turns.windows(2).filter(|pair| !pair[1].messages.starts_with(&pair[0].messages)).count()
}

/// The instructions and the prompt are there, each call has its result, and the last two results are whole.
#[track_caller]
fn assert_sound(request: &ModelRequest, prompt: &str, bytes: usize) {
    let texts: Vec<_> = request.messages.iter().filter_map(Message::text).collect();
    assert!(texts[0] == "Read on." && texts.contains(&prompt));
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for message in &request.messages {
        match message {
            Message::Assistant(reply) => calls.extend(reply.tool_calls.iter().map(|call| &call.id)),
            Message::Tool { call_id, .. } => results.push(call_id),
            _ => {}
        }
    }
    assert_eq!(calls, results);
    let recent = request.tool_results().into_iter().rev().zip((0..next_page(request)).rev());
    assert!(recent.take(2).all(|(result, page)| *result == value(text_of(page, bytes))));
}

async fn old_results_are_cleared_seldom_and_before_the_server_would_condense(kind: Kind) {
    let (scene, prompt) = (kind.scene([]), "Read it all. ".repeat(40));
    respond(&scene, reader(16, 20_000));
    // That is twice the window which the server knows for this model.
    let (result, summaries) = run(&scene, compacting(&scene, 34_000), &*prompt).await;
    assert_read(&result, 16, 20_000);
    assert_eq!((result.messages().len(), &summaries[..]), (34, &[None, None][..]));

    let turns = turns(&scene);
    assert_eq!((turns.len(), breaks(&turns)), (17, 2));
    for request in &turns {
        assert_sound(request, &prompt, 20_000);
        assert!(request.body.to_string().len() < 34_000 * 4 + 5000);
    }
    assert_eq!(scene.results()[0], value("[An old result, cleared to save room.]"));
    assert!(!scene.everything_sent().contains("condensed"));
}

async fn old_turns_are_summarised_when_clearing_is_not_enough(kind: Kind) {
    let (scene, read) = (kind.scene([]), reader(14, 60));
    respond(&scene, move |request| match next_page(request) {
        page @ ..14 if !request.tools.is_empty() => {
            Reply::call("read", json!({"page": page, "bytes": 60, "note": "n".repeat(1000)})).usage(1, 1)
        }
        _ => read(request),
    });
    let noting =
        conductor_ai::ToolDef::from_fn("read", "Read.", async |arguments: serde_json::Map<_, _>, _| {
            Ok(text_of(usize::try_from(arguments["page"].as_u64().unwrap()).unwrap(), 60))
        });
    let number = json!({"type": "integer"});
    let schema = json!({"type": "object", "properties": {"page": number, "bytes": number, "note": {"type": "string"}}});
    let agent = scene.agent().instructions("Read on.").tool(noting.with_input_schema(schema)).max_turns(15);
    let (result, summaries) = run(&scene, agent.compaction(Compaction::above_tokens(2000)), "go").await;
    assert_read(&result, 14, 60);
    assert_eq!(summaries, vec![Some(SUMMARY.to_owned()); 2]);
    assert_eq!(
        (result.messages().len(), result.usage().input, result.usage().output),
        (30, 14 + 2 * 7, 14 + 2 * 3)
    );
    assert_eq!(result.usage_by_model().count(), 1);

    let turns = turns(&scene);
    for request in &turns {
        assert_sound(request, "go", 60);
    }
    assert_eq!((turns.len(), breaks(&turns)), (15, 2));
    assert_mentions(&scene.last_request().messages[2].text().unwrap(), SUMMARY);
    let asked: Vec<_> = scene.requests().into_iter().filter(|request| request.tools.is_empty()).collect();
    assert_mentions(&asked[0].prompt(), &format!("[result of read]: {}", text_of(0, 60)));
    assert_mentions(&asked[1].prompt(), SUMMARY);
    assert!(!scene.everything_sent().contains(TOKEN));
}

async fn a_long_history_is_summarised_before_the_first_turn_and_a_hook_sees_that_request(kind: Kind) {
    let scene = kind.scene([]);
    respond(&scene, reader(1, 60));
    let said = |index| {
        [Message::user(format!("card 4111, {index} {}", "u".repeat(900))), Message::assistant("Noted.")]
    };
    let history: Vec<Message> = (0..12).flat_map(said).collect();
    let redact = async |messages: Vec<Message>, _| {
        Ok(Some(serde_json::from_str(&json!(messages).to_string().replace("card 4111", "[card]"))?))
    };
    let agent = compacting(&scene, 2000).on_model_start(redact);
    let (result, summaries) = run(&scene, agent, RunInput::new("go").history(history.clone())).await;
    assert_eq!((summaries.len(), &result.messages()[..24]), (1, &history[..]));

    let requests = scene.requests();
    assert_mentions(&requests[0].prompt(), "[user]: [card], 0 ");
    assert_mentions(&requests[1].messages[1].text().unwrap(), SUMMARY);
    assert_sound(&requests[1], "go", 60);
    assert!(requests.len() == 3 && !scene.everything_sent().contains("card 4111"));
}

async fn a_request_that_is_too_long_is_compacted_and_made_again(kind: Kind) {
    let (scene, read) = (kind.scene([]), reader(5, 10_000));
    respond(&scene, move |request| match request.body.to_string().len() {
        ..35_000 => read(request),
        _ => Reply::error(400, TOO_LONG),
    });
    let (result, summaries) = run(&scene, compacting(&scene, 100_000).max_turns(6), "go").await;
    assert_read(&result, 5, 10_000);
    assert_eq!((result.text(), summaries), ("done", vec![None]));
}

async fn a_request_that_is_still_too_long_fails_the_run(kind: Kind) {
    let (scene, read) = (kind.scene([]), reader(9, 10_000));
    respond(
        &scene,
        move |request| if next_page(request) < 3 { read(request) } else { Reply::error(400, TOO_LONG) },
    );
    let error = scene.try_run(compacting(&scene, 100_000), "go").await.unwrap_err();
    assert_eq!(error.model_error().map(conductor_ai::ModelError::kind), Some(ModelErrorKind::ContextTooLong));
    let mut refused: Vec<_> = turns(&scene).into_iter().skip(3).map(|request| request.messages).collect();
    refused.dedup();
    assert_eq!(refused.len(), 2);
}

async fn the_tokens_that_the_provider_reports_count(kind: Kind) {
    let scene = kind.scene([]);
    respond(&scene, |request| match next_page(request) {
        8 => done(),
        // As for Chinese, each character is a token.
        page => conductor_ai_tests::long::reading(page, 2000)
            .usage(u32::try_from(request.body.to_string().len()).unwrap(), 1),
    });
    let (_, summaries) = run(&scene, compacting(&scene, 12_000), "go").await;
    assert_eq!(summaries, [None]);
    assert!(matches!(&scene.results()[0], ToolResult::Value(text) if text.to_string().contains("cleared")));
}
