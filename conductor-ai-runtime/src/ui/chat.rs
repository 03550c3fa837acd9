//! One granted conversation, and what either protocol does with it.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use conductor_ai::__runtime::{IMAGE_TYPES, split_data_url};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::StatusCode;

use super::Grant;
use super::http::{ChatResponse, Refusal, checked, nothing, whole};
use super::piece::Answer;
use super::story::Story;
use super::transcript::{Prompt, Turn, inherited};
use crate::engine::conductor::numbering::hashed;
use crate::journal::{Label, Opening, now};
use crate::protocol::reference::describe;
use crate::run::Exchange;
use crate::{AgentClient, Conversation, Result, RunHandle, RunInput, Status};

const PARALLEL_READS: usize = 8;
/// A page that has loaded the messages while a run was open asks for the stream within this.
const JUST_ENDED_MILLISECONDS: u64 = 60_000;

pub(super) struct Chat {
    client: AgentClient,
    agent: String,
    conversation: Conversation,
    grant: Grant,
    /// That of its own routes.
    path: String,
}

/// A user's message, as the browser has sent it.
pub(super) struct Said {
    pub id: String,
    pub text: String,
    /// Each a `data:` URL, or that of a file of the message which this one replaces.
    pub files: Vec<String>,
    pub intent: Intent,
}

pub(super) enum Intent {
    /// If it has been sent before with other content, it is an edit all the same.
    Send,
    Edit,
    Regenerate,
    /// With the id of its request. If another has sent it, and that run has ended, it is to be regenerated.
    Run(String),
}

impl Chat {
    pub fn new(
        client: &AgentClient,
        agent: &str,
        grant: Option<Grant>,
        path: String,
    ) -> Result<Self, Refusal> {
        let grant =
            grant.filter(|grant| !grant.conversation.trim().is_empty()).ok_or_else(Refusal::not_found)?;
        let conversation = client.conversation(agent, &grant.conversation);
        Ok(Self { client: client.clone(), agent: agent.to_owned(), conversation, grant, path })
    }

    pub fn handle(&self, run: &str) -> RunHandle {
        self.client.handle(run)
    }

    pub fn story_of(&self, run: RunHandle) -> Result<Story> {
        Story::new(run, self.grant.may_answer)
    }

    /// Gives the message's run, and whether this has started it.
    pub async fn send(&self, said: Said) -> Result<(RunHandle, bool), Refusal> {
        let message = checked(said.id.clone())?;
        let is_new = matches!(said.intent, Intent::Send | Intent::Run(_))
            && !self.conversation.tail(Some(&message)).await?.is_known;
        let earlier = if is_new { None } else { self.run_of_message(&message).await? };
        let request = match &said.intent {
            Intent::Run(request) => checked(request.clone())?,
            _ => String::new(),
        };
        let (mut input, mut key) = (self.input_of(&said, earlier.as_ref())?, message.clone());
        if let Some((run, opening)) = earlier {
            let is_same_request = opening.label.as_ref().is_some_and(|label| label.request == request);
            let is_repeated = match said.intent {
                Intent::Send | Intent::Edit => true,
                Intent::Regenerate => false,
                Intent::Run(_) => is_same_request || run.status().await? != Status::Ended,
            };
            if is_repeated && self.has_same_content(&said, &opening).await? {
                return Ok((run, false));
            }
            key = hashed(&format!("{}:{message}", run.execution_id()));
            input.replaces = Some(run.execution_id().to_owned());
        }
        input.label = Some(Label { message, request });
        Ok((self.client.start_deployed(&self.agent, input.idempotency_key(key)).await?, true))
    }

    /// Gives the rest of the last run, after the wait that the `answers` are for.
    pub async fn answer(&self, answers: HashMap<String, Answer>) -> Result<Story, Refusal> {
        let mut story = self.story_of(self.last().await?.ok_or_else(Refusal::not_found)?)?;
        story.answer(answers).await.map(|()| story)
    }

    pub async fn stop(&self) -> Result<ChatResponse, Refusal> {
        self.conversation.cancel("The user has stopped it.").await?;
        Ok(nothing())
    }

    /// The last run, unless a page that has just loaded the messages is sure to have all of it.
    pub async fn run_to_follow(&self) -> Result<Option<RunHandle>> {
        let Some(run) = self.last().await? else { return Ok(None) };
        let is_fresh = match run.journal().await? {
            Some(journal) if journal.run.branched.is_some() => false,
            Some(journal) => {
                journal.row.standing.ended.is_none_or(|ended| ended + JUST_ENDED_MILLISECONDS > now())
            }
            None => run.status().await? != Status::Ended,
        };
        Ok(is_fresh.then_some(run))
    }

    /// Oldest first. The turn of the run `until` has only its prompt, and is the last.
    pub async fn turns(&self, until: Option<&RunHandle>) -> Result<Vec<Turn>> {
        let (mut exchanges, until) =
            (self.conversation.exchanges().await?, until.map(RunHandle::execution_id));
        if let Some(last) = exchanges.iter().position(|exchange| Some(exchange.run.execution_id()) == until) {
            exchanges.truncate(last + 1);
        }
        let reads: Vec<_> = exchanges.into_iter().map(|exchange| self.turns_of(exchange, until)).collect();
        stream::iter(reads).buffered(PARALLEL_READS).try_concat().await
    }

    pub async fn file(&self, run: &str, index: usize) -> Result<ChatResponse, Refusal> {
        if !self.conversation.run_ids().await?.iter().any(|id| id == run) {
            return Err(Refusal::not_found());
        }
        let journal = self.client.handle(run).journal().await?;
        let url = journal
            .and_then(|journal| journal.run.root()?.opening.media.get(index).cloned())
            .unwrap_or_default();
        let media_type = shown_type(&url).ok_or_else(Refusal::not_found)?;
        Ok(whole(StatusCode::OK, media_type, self.client.file(&url).await?))
    }

    async fn last(&self) -> Result<Option<RunHandle>> {
        Ok(self.conversation.tail(None).await?.latest.next().map(|id| self.client.handle(id)))
    }

    async fn turns_of(&self, exchange: Exchange, until: Option<&str>) -> Result<Vec<Turn>> {
        let Exchange { run, opening, messages, is_inherited } = exchange;
        let id = run.execution_id().to_owned();
        if is_inherited {
            return Ok(inherited(&id, &messages));
        }
        let opening = match opening {
            Some(opening) => opening,
            None => Opening { prompt: run.prompt().await?, ..Opening::default() },
        };
        let file =
            |(index, url): (usize, &String)| Some((shown_type(url)?.to_owned(), self.url_of(&run, index)));
        let files = opening.media.iter().enumerate().filter_map(file).collect();
        let prompt = Prompt { id: message_id(&run, &opening), text: opening.prompt, files };
        if until == Some(&id) || run.status().await? != Status::Ended {
            return Ok(vec![Turn { prompt, id, transcript: None }]);
        }
        let mut story = self.story_of(run)?;
        while story.next().await.is_some() {}
        Ok(vec![Turn { prompt, id, transcript: Some(story.transcript) }])
    }

    /// The one that counts now.
    async fn run_of_message(&self, message: &str) -> Result<Option<(RunHandle, Opening)>> {
        let is_wanted = |(run, opening): &(RunHandle, Opening)| message_id(run, opening) == message;
        // Most often it is the last.
        if let Some(run) = self.last().await?
            && let Some(opening) =
                run.journal().await?.and_then(|journal| Some(journal.run.root()?.opening.clone()))
            && let Some(last) = Some((run, opening)).filter(is_wanted)
        {
            return Ok(Some(last));
        }
        let exchanges =
            self.conversation.exchanges().await?.into_iter().filter(|exchange| !exchange.is_inherited);
        Ok(exchanges.map(|exchange| (exchange.run, exchange.opening.unwrap_or_default())).rfind(is_wanted))
    }

    /// A URL of the browser's choice would have the provider or the server fetch it.
    fn input_of(&self, said: &Said, earlier: Option<&(RunHandle, Opening)>) -> Result<RunInput, Refusal> {
        said.files.iter().try_fold(self.grant.input.clone().prompt(&said.text), |input, url| {
            if let Some(stored) = earlier.and_then(|(_, opening)| stored_file(url, opening)) {
                return Ok(input.media(stored));
            }
            let (media_type, bytes) =
                upload(url).ok_or_else(|| Refusal::bad("Send each file as a `data:` URL in base64."))?;
            Ok(input.attach(bytes, media_type))
        })
    }

    async fn has_same_content(&self, said: &Said, opening: &Opening) -> Result<bool> {
        if said.text != opening.prompt || said.files.len() != opening.media.len() {
            return Ok(false);
        }
        for (url, own) in said.files.iter().zip(&opening.media) {
            if stored_file(url, opening) != Some(own)
                && (describe(own).is_none()
                    || upload(url).map(|(_, bytes)| bytes) != Some(self.client.file(own).await?))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn url_of(&self, run: &RunHandle, index: usize) -> String {
        format!("{}/files/{}/{index}", self.path, run.execution_id())
    }
}

/// The attachment of `opening` that we have given out under this `url`, perhaps for a run whose place it has taken.
fn stored_file<'a>(url: &str, opening: &'a Opening) -> Option<&'a String> {
    let (_, index) = url.rsplit_once("/files/").filter(|_| !url.starts_with("data:"))?.1.split_once('/')?;
    opening.media.get(index.parse::<usize>().ok()?)
}

fn message_id(run: &RunHandle, opening: &Opening) -> String {
    opening
        .label
        .as_ref()
        .map_or_else(|| format!("{}-prompt", run.execution_id()), |label| label.message.clone())
}

fn upload(url: &str) -> Option<(&str, Vec<u8>)> {
    let (media_type, data) = split_data_url(url)?;
    Some((media_type.split(';').next()?, BASE64_STANDARD.decode(data).ok()?))
}

/// A browser would run a file of some other types.
fn shown_type(url: &str) -> Option<&str> {
    describe(url)
        .map(|(media_type, _)| media_type)
        .filter(|own| IMAGE_TYPES.contains(own) || *own == "application/pdf")
}
