//! The Agent-User Interaction protocol, in its version 1.0.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use http::Request;
use http_body::Body;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Grant;
use super::chat::{Chat, Intent, Said};
use super::http::{self as web, Asked, ChatResponse, Refusal, Route, Sent};
use super::piece::{Answer, Ask, Call, Ending, Piece, Words};
use super::story::Story;
use super::transcript::{Part, Turn};
use crate::protocol::prompts::result_text;
use crate::{AgentClient, Result};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Posted {
    thread_id: String,
    run_id: String,
    #[serde(default)]
    messages: Vec<Value>,
    resume: Option<Vec<Value>>,
}

/// Writes the events of one response.
struct Writer {
    chat: Chat,
    story: Option<Story>,
    thread: String,
    request: String,
    /// By its id, whether each message that has begun and not ended is reasoning.
    open: BTreeMap<String, bool>,
}

impl Sent for Posted {
    fn chat(&self) -> &str {
        &self.thread_id
    }
}

impl AgentClient {
    /// Answers one request of an AG-UI client, as [`use_chat`](Self::use_chat) does one of Vercel's. `grant` is given the
    /// thread's id.
    ///
    /// A request whose last message is not the user's gets the thread's messages, and the rest of any run that is open.
    pub async fn ag_ui<Granted: Future<Output = Option<Grant>>>(
        &self,
        agent: &str,
        request: Request<impl Body<Error: Into<Box<dyn std::error::Error + Send + Sync>>>>,
        grant: impl FnOnce(String) -> Granted,
    ) -> ChatResponse {
        let serving = async {
            let Asked { chat, path, route } = web::read(request).await?;
            Box::pin(serve(Chat::new(self, agent, grant(chat).await, path)?, route)).await
        };
        serving.await.unwrap_or_else(Refusal::into_response)
    }
}

async fn serve(chat: Chat, route: Route<Posted>) -> Result<ChatResponse, Refusal> {
    match route {
        Route::Send(posted) => take(chat, posted).await,
        Route::Messages => Ok(web::json(&chat.turns(None).await?.iter().flat_map(messages_of).collect())),
        Route::Stream => Err(Refusal::not_found()),
        Route::Stop => chat.stop().await,
        Route::File(run, index) => chat.file(&run, index).await,
    }
}

async fn take(
    chat: Chat,
    Posted { thread_id, run_id, mut messages, resume }: Posted,
) -> Result<ChatResponse, Refusal> {
    let resume = resume.filter(|entries| !entries.is_empty());
    let (story, turns) = match (resume, messages.pop().filter(|last| last["role"] == "user")) {
        (Some(entries), _) => {
            (Some(chat.answer(entries.iter().filter_map(answer_in).collect()).await?), None)
        }
        (None, Some(message)) => {
            let (run, is_new) = chat.send(said_in(&message, &run_id)?).await?;
            let turns = if is_new { None } else { Some(chat.turns(Some(&run)).await?) };
            (Some(chat.story_of(run)?), turns)
        }
        (None, None) => {
            let turns = chat.turns(None).await?;
            let open =
                turns.last().filter(|last| last.transcript.is_none()).map(|last| chat.handle(&last.id));
            (open.map(|run| chat.story_of(run)).transpose()?, Some(turns))
        }
    };
    let mut first = vec![
        json!({"type": "RUN_STARTED", "threadId": thread_id, "runId": run_id, "protocolVersion": "1.0"}),
    ];
    first.extend(turns.as_deref().map(snapshot));
    let mut writer = Writer { chat, story, thread: thread_id, request: run_id, open: BTreeMap::new() };
    if writer.story.is_none() {
        first.extend(writer.finish(&json!({"type": "success"})));
    }
    let events = stream::unfold(writer, async |mut writer| {
        let piece = writer.story.as_mut()?.next().await?;
        Some((stream::iter(writer.write(piece).await), writer))
    });
    Ok(web::events(stream::iter(first).chain(events.flatten()).map(|event| event.to_string())))
}

fn said_in(message: &Value, request: &str) -> Result<Said, Refusal> {
    let text_of = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (mut texts, mut files) = (Vec::from_iter(message["content"].as_str().map(str::to_owned)), Vec::new());
    for part in message["content"].as_array().into_iter().flatten() {
        let source = &part["source"];
        match (part["type"].as_str(), source["type"].as_str()) {
            (Some("text"), _) => texts.push(text_of(&part["text"])),
            (_, Some("data")) => files.push(format!(
                "data:{};base64,{}",
                text_of(&source["mimeType"]),
                text_of(&source["value"])
            )),
            (_, Some("url")) => files.push(text_of(&source["value"])),
            _ => return Err(Refusal::bad("Send each file with a source of the type `data`.")),
        }
    }
    Ok(Said {
        id: text_of(&message["id"]),
        text: texts.join("\n"),
        files,
        intent: Intent::Run(request.to_owned()),
    })
}

fn answer_in(entry: &Value) -> Option<(String, Answer)> {
    let (payload, is_resolved) = (&entry["payload"], entry["status"] == "resolved");
    let reason = payload["reason"].as_str().unwrap_or_default().to_owned();
    let answer = match payload["approved"].as_bool().or(payload.as_bool()) {
        None if is_resolved => Answer::Response(payload.clone()),
        is_approved => Answer::Decision(is_resolved && is_approved == Some(true), reason),
    };
    Some((entry["interruptId"].as_str()?.to_owned(), answer))
}

impl Writer {
    async fn write(&mut self, piece: Piece) -> Vec<Value> {
        match piece {
            Piece::Step => self.end_messages(),
            Piece::Text(words) => self.write_text(&words),
            // Only all the messages can take one back.
            Piece::Discard(_) => match self.turns().await {
                Ok(turns) => [self.end_messages(), vec![snapshot(&turns)]].concat(),
                Err(error) => {
                    self.story = None;
                    vec![json!({"type": "RUN_ERROR", "message": Refusal::from(error).1})]
                }
            },
            Piece::Call(Call { id, name, arguments }) => vec![
                json!({"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": name}),
                json!({"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": arguments.to_string()}),
                json!({"type": "TOOL_CALL_END", "toolCallId": id}),
            ],
            Piece::Progress { call, text } => {
                vec![
                    json!({"type": "CUSTOM", "name": "progress", "value": {"toolCallId": call, "text": text}}),
                ]
            }
            Piece::Result { call, result } => {
                vec![
                    json!({"type": "TOOL_CALL_RESULT", "messageId": result_id(&call), "toolCallId": call, "content": result_text(&result)}),
                ]
            }
            Piece::Asks(asks) => self.finish(
                &json!({"type": "interrupt", "interrupts": asks.iter().map(interrupt_of).collect::<Value>()}),
            ),
            Piece::End(Ending::Answered) => self.finish(&json!({"type": "success"})),
            Piece::End(Ending::Stopped) => self.finish(&json!({"type": "cancelled"})),
            Piece::End(Ending::Unanswered(outcome)) => {
                let error =
                    json!({"type": "RUN_ERROR", "message": Ending::problem(&outcome), "code": outcome});
                [self.end_messages(), vec![error]].concat()
            }
        }
    }

    fn write_text(&mut self, words: &Words) -> Vec<Value> {
        let (id, mut events) = (words.id(), Vec::new());
        if self.open.insert(id.clone(), words.is_reasoning).is_none() {
            events.extend(if words.is_reasoning {
                vec![
                    json!({"type": "REASONING_START", "messageId": id}),
                    json!({"type": "REASONING_MESSAGE_START", "messageId": id, "role": "reasoning"}),
                ]
            } else {
                vec![json!({"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant", "name": words.agent})]
            });
        }
        let kind = if words.is_reasoning { "REASONING_MESSAGE_CONTENT" } else { "TEXT_MESSAGE_CONTENT" };
        events.push(json!({"type": kind, "messageId": id, "delta": words.text}));
        events
    }

    fn end_messages(&mut self) -> Vec<Value> {
        let ends = |(id, is_reasoning): (String, bool)| {
            let kinds = if is_reasoning {
                &["REASONING_MESSAGE_END", "REASONING_END"][..]
            } else {
                &["TEXT_MESSAGE_END"]
            };
            kinds.iter().map(move |kind| json!({"type": kind, "messageId": id}))
        };
        std::mem::take(&mut self.open).into_iter().flat_map(ends).collect()
    }

    fn finish(&mut self, outcome: &Value) -> Vec<Value> {
        let last = json!({"type": "RUN_FINISHED", "threadId": self.thread, "runId": self.request, "outcome": outcome});
        [self.end_messages(), vec![last]].concat()
    }

    /// With the last as far as it has been told.
    async fn turns(&mut self) -> Result<Vec<Turn>> {
        let Some((run, told)) =
            self.story.as_ref().map(|story| (story.run.clone(), story.transcript.clone()))
        else {
            return Ok(Vec::new());
        };
        let mut turns = self.chat.turns(Some(&run)).await?;
        if let Some(last) = turns.last_mut().filter(|last| last.id == run.execution_id()) {
            last.transcript = Some(told);
        }
        Ok(turns)
    }
}

fn interrupt_of(Ask { id, call, question }: &Ask) -> Value {
    let properties = json!({"approved": {"type": "boolean"}, "reason": {"type": "string"}});
    match question {
        Some(question) => {
            json!({"id": id, "reason": "input_required", "toolCallId": call.id, "message": question})
        }
        None => json!({
            "id": id,
            "reason": "tool_call",
            "toolCallId": call.id,
            "responseSchema": {"type": "object", "properties": properties, "required": ["approved"]},
        }),
    }
}

fn result_id(call: &str) -> String {
    format!("{call}-result")
}

fn snapshot(turns: &[Turn]) -> Value {
    json!({"type": "MESSAGES_SNAPSHOT", "messages": turns.iter().flat_map(messages_of).collect::<Value>()})
}

/// They have the ids that their events had.
fn messages_of(Turn { prompt, transcript, .. }: &Turn) -> Vec<Value> {
    let files = prompt.files.iter().map(|(media_type, url)| {
        let kind = if media_type.starts_with("image/") { "image" } else { "document" };
        json!({"type": kind, "source": {"type": "url", "value": url, "mimeType": media_type}})
    });
    let parts = || files.chain([json!({"type": "text", "text": prompt.text})]).collect();
    let content: Value = if prompt.files.is_empty() { json!(prompt.text) } else { parts() };
    let mut messages = vec![json!({"id": prompt.id, "role": "user", "content": content})];
    for part in transcript.iter().flat_map(|transcript| &transcript.parts) {
        match part {
            Part::Step => {}
            Part::Text(words) if words.is_reasoning => {
                messages.push(json!({"id": words.id(), "role": "reasoning", "content": words.text}))
            }
            Part::Text(words) => messages.push(
                json!({"id": words.id(), "role": "assistant", "name": words.agent, "content": words.text}),
            ),
            Part::Call(Call { id, name, arguments }, result) => {
                let call = json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
                messages.push(json!({"id": id, "role": "assistant", "toolCalls": [call]}));
                messages.extend(result.iter().map(|result| json!({"id": result_id(id), "role": "tool", "toolCallId": id, "content": result_text(result)})));
            }
        }
    }
    messages
}
