//! The UI message stream of Vercel's AI SDK.

use std::collections::{BTreeMap, HashMap};

use conductor_ai::ToolResult;
use futures_util::{StreamExt, stream};
use http::{HeaderValue, Request};
use http_body::Body;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Grant;
use super::chat::{Chat, Intent, Said};
use super::http::{self as web, Asked, ChatResponse, Refusal, Route, Sent};
use super::piece::{Answer, Call, Ending, Piece, Words, id_of};
use super::story::Story;
use super::transcript::{Part, Turn};
use crate::AgentClient;
use crate::protocol::limits::DENIED;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Posted {
    id: String,
    #[serde(default)]
    messages: Vec<Message>,
    /// In their place, from a transport that sends only the last.
    message: Option<Message>,
    trigger: Option<String>,
    message_id: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    id: String,
    role: String,
    parts: Vec<Value>,
}

/// Writes the chunks of one response.
#[derive(Default)]
struct Writer {
    /// By its id, the kind of each part whose text has begun and not ended.
    open: BTreeMap<String, &'static str>,
    is_in_step: bool,
}

impl Sent for Posted {
    fn chat(&self) -> &str {
        &self.id
    }
}

impl AgentClient {
    /// Answers one request of Vercel's `useChat`, for an agent that some process serves. Route the path that the page
    /// names as its `api`, and all below it, to this.
    ///
    /// `grant` is given the id that the browser has for its chat. With `None`, the browser is told that there is no such chat.
    ///
    /// ```no_run
    /// use axum::extract::{Request, State};
    /// use conductor_ai_runtime::{AgentClient, ChatResponse, Grant};
    ///
    /// async fn chat(State(client): State<AgentClient>, request: Request) -> ChatResponse {
    ///     let user = "ann"; // From your login.
    ///     client.use_chat("support", request, async |chat| Some(Grant::conversation(format!("{user}/{chat}")))).await
    /// }
    /// ```
    pub async fn use_chat<Granted: Future<Output = Option<Grant>>>(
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
    Ok(match route {
        Route::Send(posted) => respond(take(&chat, posted).await?),
        Route::Messages => web::json(&chat.turns(None).await?.iter().flat_map(messages_of).collect()),
        Route::Stream => match chat.run_to_follow().await? {
            Some(run) => respond(chat.story_of(run)?),
            None => web::nothing(),
        },
        Route::Stop => chat.stop().await?,
        Route::File(run, index) => chat.file(&run, index).await?,
    })
}

async fn take(
    chat: &Chat,
    Posted { mut messages, message, trigger, message_id, .. }: Posted,
) -> Result<Story, Refusal> {
    let Message { id, role, parts } =
        message.or(messages.pop()).ok_or_else(|| Refusal::bad("Send a message."))?;
    if role == "assistant" {
        let last_step = parts.rsplit(|part| part["type"] == "step-start").next().unwrap_or_default();
        return chat.answer(last_step.iter().filter_map(answer_in).collect::<HashMap<_, _>>()).await;
    }
    if role != "user" {
        return Err(Refusal::bad("The last message must be the user's."));
    }
    let all = |kind, key| {
        parts.iter().filter(move |part| part["type"] == kind).filter_map(move |part| part[key].as_str())
    };
    let intent = match trigger.as_deref() {
        Some("regenerate-message") => Intent::Regenerate,
        _ if message_id.as_ref() == Some(&id) => Intent::Edit,
        _ => Intent::Send,
    };
    let (text, files) =
        (all("text", "text").collect::<Vec<_>>().join("\n"), all("file", "url").map(str::to_owned).collect());
    Ok(chat.story_of(chat.send(Said { id, text, files, intent }).await?.0)?)
}

fn answer_in(part: &Value) -> Option<(String, Answer)> {
    let (approval, text) = (&part["approval"], |value: &Value| value.as_str().map(str::to_owned));
    match part["state"].as_str()? {
        "approval-responded" => {
            let reason = text(&approval["reason"]).unwrap_or_default();
            Some((text(&approval["id"])?, Answer::Decision(approval["approved"] == true, reason)))
        }
        "output-available" => Some((text(&part["toolCallId"])?, Answer::Response(part["output"].clone()))),
        "output-error" => {
            Some((text(&part["toolCallId"])?, Answer::Decision(false, text(&part["errorText"])?)))
        }
        _ => None,
    }
}

fn respond(story: Story) -> ChatResponse {
    let start = json!({"type": "start", "messageId": story.run.execution_id()});
    let chunks = stream::unfold((story, Writer::default()), async |(mut story, mut writer)| {
        Some((stream::iter(writer.write(story.next().await?)), (story, writer)))
    });
    let data = stream::iter([start]).chain(chunks.flatten()).map(|chunk| chunk.to_string());
    let mut response = web::events(data.chain(stream::iter(["[DONE]".to_owned()])));
    response.headers_mut().insert("x-vercel-ai-ui-message-stream", HeaderValue::from_static("v1"));
    response
}

impl Writer {
    fn write(&mut self, piece: Piece) -> Vec<Value> {
        match piece {
            Piece::Step => {
                let ends = self.end_step();
                self.is_in_step = true;
                [ends, vec![json!({"type": "start-step"})]].concat()
            }
            Piece::Text(words) => {
                let (id, kind) = (words.id(), kind_of(&words));
                let start =
                    json!({"type": format!("{kind}-start"), "id": id, "providerMetadata": about(&words)});
                let start = self.open.insert(id.clone(), kind).is_none().then_some(start);
                start
                    .into_iter()
                    .chain([json!({"type": format!("{kind}-delta"), "id": id, "delta": words.text})])
                    .collect()
            }
            // The protocol cannot take a part back.
            Piece::Discard(reply) => {
                let open = [false, true]
                    .into_iter()
                    .filter_map(|is_reasoning| self.open.remove_entry(&id_of(&reply, is_reasoning)));
                let mark = json!({"conductor": {"discarded": true}});
                open.map(
                    |(id, kind)| json!({"type": format!("{kind}-end"), "id": id, "providerMetadata": mark}),
                )
                .collect()
            }
            Piece::Call(Call { id, name, arguments }) => {
                vec![
                    json!({"type": "tool-input-available", "toolCallId": id, "toolName": name, "input": arguments, "providerExecuted": true}),
                ]
            }
            Piece::Progress { call, text } => {
                vec![json!({"type": "data-progress", "id": call, "data": {"toolCallId": call, "text": text}})]
            }
            Piece::Result { call, result } => vec![match result {
                ToolResult::Value(output) => {
                    json!({"type": "tool-output-available", "toolCallId": call, "output": output})
                }
                ToolResult::Error(error) if error.starts_with(DENIED) => {
                    json!({"type": "tool-output-denied", "toolCallId": call})
                }
                ToolResult::Error(error) => {
                    json!({"type": "tool-output-error", "toolCallId": call, "errorText": error})
                }
            }],
            Piece::Asks(asks) => {
                let request = |super::piece::Ask { id, call, question }| match question {
                    None => json!({"type": "tool-approval-request", "approvalId": id, "toolCallId": call.id}),
                    // Its result is the page's to give.
                    Some(_) => {
                        json!({"type": "tool-input-available", "toolCallId": call.id, "toolName": call.name, "input": call.arguments, "providerExecuted": false})
                    }
                };
                let finish = json!({"type": "finish", "finishReason": "tool-calls"});
                asks.into_iter().map(request).chain(self.end_step()).chain([finish]).collect()
            }
            Piece::End(ending) => {
                let metadata = json!({"type": "message-metadata", "messageMetadata": metadata_of(&ending)});
                let last = match ending {
                    Ending::Answered => vec![json!({"type": "finish", "finishReason": "stop"})],
                    Ending::Stopped => vec![metadata, json!({"type": "abort"})],
                    Ending::Unanswered(outcome) => {
                        vec![metadata, json!({"type": "error", "errorText": Ending::problem(&outcome)})]
                    }
                };
                [self.end_step(), last].concat()
            }
        }
    }

    fn end_step(&mut self) -> Vec<Value> {
        let ends = std::mem::take(&mut self.open)
            .into_iter()
            .map(|(id, kind)| json!({"type": format!("{kind}-end"), "id": id}));
        ends.chain(std::mem::take(&mut self.is_in_step).then(|| json!({"type": "finish-step"}))).collect()
    }
}

fn kind_of(words: &Words) -> &'static str {
    if words.is_reasoning { "reasoning" } else { "text" }
}

fn about(words: &Words) -> Value {
    json!({"conductor": {"agent": words.agent}})
}

fn metadata_of(ending: &Ending) -> Option<Value> {
    match ending {
        Ending::Answered => None,
        Ending::Stopped => Some(json!({"outcome": "stopped"})),
        Ending::Unanswered(outcome) => Some(json!({"outcome": outcome})),
    }
}

fn messages_of(Turn { prompt, id, transcript }: &Turn) -> Vec<Value> {
    let files = prompt
        .files
        .iter()
        .map(|(media_type, url)| json!({"type": "file", "mediaType": media_type, "url": url}));
    let parts: Value = files.chain([json!({"type": "text", "text": prompt.text})]).collect();
    let answer = transcript.as_ref().map(|transcript| {
        let mut answer = json!({"id": id, "role": "assistant", "parts": transcript.parts.iter().map(part_of).collect::<Value>()});
        if let Some(metadata) = transcript.ending.as_ref().and_then(metadata_of) {
            answer["metadata"] = metadata;
        }
        answer
    });
    [json!({"id": prompt.id, "role": "user", "parts": parts})].into_iter().chain(answer).collect()
}

fn part_of(part: &Part) -> Value {
    let (call, result) = match part {
        Part::Step => return json!({"type": "step-start"}),
        Part::Text(words) => {
            return json!({"type": kind_of(words), "text": words.text, "state": "done", "providerMetadata": about(words)});
        }
        Part::Call(call, result) => (call, result),
    };
    let (state, key, value) = match result {
        Some(ToolResult::Value(output)) => ("output-available", "output", output.clone()),
        Some(ToolResult::Error(error)) if error.starts_with(DENIED) => {
            ("output-denied", "approval", json!({"id": call.id, "approved": false}))
        }
        Some(ToolResult::Error(error)) => ("output-error", "errorText", json!(error)),
        None => ("input-available", "input", call.arguments.clone()),
    };
    json!({"type": format!("tool-{}", call.name), "toolCallId": call.id, "input": call.arguments, "providerExecuted": true, "state": state, key: value})
}
