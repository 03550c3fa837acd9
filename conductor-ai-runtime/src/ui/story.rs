//! Tells a run's events as pieces, and gives it the browser's answers.

use std::collections::{HashMap, HashSet, VecDeque};

use conductor_ai::{ToolCall, ToolResult};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::StatusCode;
use serde_json::json;

use super::http::Refusal;
use super::piece::{Answer, Ask, Call, Ending, Piece, Words};
use super::transcript::Transcript;
use crate::machine::text_of;
use crate::{Decision, ErrorKind, Event, Outcome, Result, RunHandle, RunResult, TimedEvent, Wait, WaitKind};

const CUT_SHORT: &str = "The call was cut short.";

pub(super) struct Story {
    pub run: RunHandle,
    /// All that it has told, or passed over.
    pub transcript: Transcript,
    events: BoxStream<'static, TimedEvent>,
    may_answer: bool,
    ready: VecDeque<Piece>,
    is_over: bool,
    /// By an agent and a model's id for a call: how many such calls have ended.
    ended: HashMap<(String, String), usize>,
    /// The ids of the calls that the browser knows to be open.
    open: HashSet<String>,
    /// Whether any text has followed the latest result.
    has_spoken: bool,
}

impl Story {
    pub fn new(run: RunHandle, may_answer: bool) -> Result<Self> {
        let (transcript, ready, is_over, ended, open, has_spoken) = Default::default();
        let events = run.events_after("")?.boxed();
        Ok(Self { run, transcript, events, may_answer, ready, is_over, ended, open, has_spoken })
    }

    /// `None` after its end, or after the browser has been asked.
    pub async fn next(&mut self) -> Option<Piece> {
        while self.ready.is_empty() && !self.is_over {
            let event = self.events.next().await?.event;
            self.tell(event);
        }
        self.ready.pop_front()
    }

    /// Passes over all up to the wait that these `answers` are for, and answers that unless it is over.
    pub async fn answer(&mut self, mut answers: HashMap<String, Answer>) -> Result<(), Refusal> {
        if !self.may_answer {
            return Err(Refusal(StatusCode::FORBIDDEN, "This chat's user may not answer that.".to_owned()));
        }
        while let Some(TimedEvent { event, .. }) = self.events.next().await {
            if let Event::Waiting(wait) | Event::WaitEnded { wait } = &event {
                let (asks, is_open) = (self.asks_of(wait), matches!(event, Event::Waiting(_)));
                if asks.iter().any(|ask| answers.contains_key(&ask.id)) {
                    if is_open {
                        give(wait, asks.iter().map(|ask| answers.remove(&ask.id)).collect()).await?;
                    }
                    // The browser has these from the response that has asked it.
                    for ask in asks {
                        self.open_call(ask.call);
                    }
                    self.ready.clear();
                    return Ok(());
                }
            }
            self.tell(event);
            if self.is_over {
                break;
            }
        }
        Err(Refusal(StatusCode::CONFLICT, "That is no longer asked. Load the chat again.".to_owned()))
    }

    fn tell(&mut self, event: Event) {
        match event {
            Event::ModelCall { .. } if self.open.is_empty() => self.say(Piece::Step),
            Event::Text { agent, reply_id: reply, text } => {
                self.has_spoken = true;
                self.say(Piece::Text(Words { reply, agent, is_reasoning: false, text }));
            }
            Event::Reasoning { agent, reply_id: reply, text } => {
                self.say(Piece::Text(Words { reply, agent, is_reasoning: true, text }));
            }
            Event::Discard { reply_id, .. } => self.say(Piece::Discard(reply_id)),
            Event::ToolCall { agent, call } => self.open_call(self.call_of(&agent, &call)),
            Event::Progress { agent, call_id, text } => {
                self.say(Piece::Progress { call: self.id_of(&agent, &call_id), text });
            }
            Event::ToolResult { agent, call: done } => {
                let call = self.call_of(&agent, &done.call);
                self.open_call(call.clone());
                self.open.remove(&call.id);
                *self.ended.entry((agent, done.call.id)).or_default() += 1;
                self.has_spoken = false;
                self.say(Piece::Result { call: call.id, result: done.result });
            }
            Event::Waiting(wait) if self.may_answer => {
                let asks = self.asks_of(&wait);
                // A page sends its answers once all the calls of the last step are settled, which an agent's own is not.
                if !self.open.is_empty() && asks.iter().any(|ask| ask.question.is_none()) {
                    self.say(Piece::Step);
                }
                for ask in &asks {
                    self.open_call(ask.call.clone());
                }
                self.is_over = !asks.is_empty();
                self.ready.extend(self.is_over.then_some(Piece::Asks(asks)));
            }
            // One who was asked has had the calls in this order.
            Event::WaitEnded { wait } if self.may_answer => {
                self.asks_of(&wait).into_iter().for_each(|ask| self.open_call(ask.call))
            }
            Event::Ended(end) => self.end(end),
            _ => {}
        }
    }

    fn end(&mut self, end: Result<RunResult>) {
        for call in std::mem::take(&mut self.open) {
            self.say(Piece::Result { call, result: ToolResult::Error(CUT_SHORT.to_owned()) });
        }
        let ending = match end.as_ref().map_err(crate::Error::outcome) {
            Ok(_) => Ending::Answered,
            Err(Some(Outcome::Cancelled | Outcome::Stopped)) => Ending::Stopped,
            Err(outcome) => Ending::Unanswered(text_of(&json!(outcome.unwrap_or(&Outcome::Failed))["kind"])),
        };
        match end {
            // A tool or a plan has given it.
            Ok(result) if !self.has_spoken && !result.text().is_empty() => {
                let (reply, text) = (format!("{}-answer", self.run.execution_id()), result.text().to_owned());
                self.say(Piece::Text(Words { reply, agent: String::new(), is_reasoning: false, text }));
            }
            Err(error) if error.outcome().is_none() => {
                tracing::error!(%error, "a chat's run cannot be followed")
            }
            _ => {}
        }
        self.is_over = true;
        self.say(Piece::End(ending));
    }

    fn say(&mut self, piece: Piece) {
        self.transcript.add(&piece);
        self.ready.push_back(piece);
    }

    fn open_call(&mut self, call: Call) {
        if self.open.insert(call.id.clone()) {
            self.say(Piece::Call(call));
        }
    }

    fn id_of(&self, agent: &str, call_id: &str) -> String {
        let earlier = self.ended.get(&(agent.to_owned(), call_id.to_owned())).unwrap_or(&0);
        format!("{}-{agent}-{call_id}-{earlier}", self.run.execution_id())
    }

    fn call_of(&self, agent: &str, call: &ToolCall) -> Call {
        Call { id: self.id_of(agent, &call.id), name: call.name.clone(), arguments: call.arguments.clone() }
    }

    /// A review shows what a guardrail has refused, so that is not for a browser.
    fn asks_of(&self, wait: &Wait) -> Vec<Ask> {
        match wait.kind() {
            WaitKind::Approval { pending, .. } => {
                let ask = |(index, pending): (usize, &crate::PendingCall)| Ask {
                    id: format!("{}-{index}", wait.id()),
                    call: self.call_of(wait.agent(), &pending.call),
                    question: None,
                };
                pending.iter().enumerate().map(ask).collect()
            }
            WaitKind::Question { question, call } => {
                let call = self.call_of(wait.agent(), call);
                vec![Ask { id: call.id.clone(), call, question: Some(question.clone()) }]
            }
            _ => Vec::new(),
        }
    }
}

/// There is one of the `answers` for each of the wait's asks, unless the browser has left it out.
async fn give(wait: &Wait, answers: Vec<Option<Answer>>) -> Result<(), Refusal> {
    let given = if let WaitKind::Approval { pending, .. } = wait.kind() {
        let decision = |answer| match answer {
            Some(Answer::Decision(true, _)) => Ok(Decision::approve()),
            Some(Answer::Decision(false, reason)) => Ok(Decision::deny(reason)),
            _ => Err(Refusal::bad("Approve or deny each of the calls, and send them together.")),
        };
        let decisions = answers.into_iter().map(decision).collect::<Result<Vec<_>, _>>()?;
        wait.decide(pending.iter().map(|pending| &pending.call.id).zip(decisions)).await
    } else {
        match answers.into_iter().flatten().next() {
            Some(Answer::Response(response)) => wait.respond(response).await,
            Some(Answer::Decision(true, reason)) => wait.approve(&reason).await,
            Some(Answer::Decision(false, reason)) => wait.reject(&reason).await,
            None => Ok(()),
        }
    };
    match given {
        // A second click, or someone else, has come first.
        Err(error) if error.kind() != ErrorKind::NothingWaiting => Err(error.into()),
        _ => Ok(()),
    }
}
