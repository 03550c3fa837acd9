//! A journal on a server is a row of pages, each the input of an execution that does nothing.
//!
//! A page's key is its number, so of two processes that add a page at the same moment, one does and the other reads
//! what came first.

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::client::{Api, JOURNAL, idle_task, run_id};
use crate::engine::row::Standing;
use crate::journal::{Entry, FORMAT, Id, Millis};
use crate::machine::{Env, Run};
use crate::protocol::codec::{decode, encode};
use crate::{Error, ErrorKind, Result, random_id};

/// The workflow of the executions which hold the text of a large one.
pub(super) const PART: &str = "conductor_ai_part";
/// The key in an execution's `context`.
const KEY: &str = "conductor-ai:page";

/// Escaped once more, a part is still within what PostgreSQL can index.
const MAX_PART_BYTES: usize = 256 * 1024;
const PARALLEL_PARTS: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Page {
    pub head: Head,
    pub entries: Vec<Entry>,
}

/// How the run stands after a page.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Head {
    pub standing: Standing,
    /// When it next has a step to do.
    pub due: Option<Millis>,
    /// The wait that Conductor's own routes are shown.
    pub shown: Option<Id>,
    pub holder: Option<Holder>,
    /// The one that has first driven it.
    pub build: Option<String>,
    #[serde(default)]
    pub seen: Seen,
}

/// The one driver that may do the run's steps.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Holder {
    pub token: String,
    /// The domain that only its process polls.
    pub domain: String,
}

/// What the journal has taken in of that which others have done through Conductor's own routes.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Seen {
    /// The time at which they have ended the run, and how many pages that end stands for.
    pub end: Option<(Millis, usize)>,
    pub is_paused: bool,
    pub retry: Millis,
}

/// What an execution's input has of a page.
#[derive(Serialize, Deserialize)]
pub(super) struct Cover {
    format: u32,
    /// Tells it from any other page that was meant to have its number.
    stamp: String,
    /// The page, or else the ids of its parts.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<String>,
}

/// The pages of one run.
#[derive(Clone, Copy)]
pub(super) struct Pages<'a> {
    pub api: &'a Api,
    /// See [`RunRow::unique`](crate::engine::RunRow::unique).
    pub unique: &'a str,
}

impl Head {
    pub fn first(run: &Run, env: Env<'_>) -> Self {
        let standing = Standing::of(run, env);
        Self { standing, due: None, shown: None, holder: None, build: None, seen: Seen::default() }
            .after(run, env)
    }

    pub fn after(self, run: &Run, env: Env<'_>) -> Self {
        Self {
            standing: Standing::of(run, env),
            due: run.work().map(|(_, due)| due).min(),
            shown: run.waits().next().map(|(step, _)| step),
            holder: self.holder.filter(|_| run.ending().is_none()),
            ..self
        }
    }

    pub fn has_ended(&self) -> bool {
        self.standing.ended.is_some()
    }

    pub fn is_held_by(&self, token: &str) -> bool {
        self.holder.as_ref().is_some_and(|holder| holder.token == token)
    }
}

impl Cover {
    pub fn of(input: &Value) -> Option<Self> {
        Self::deserialize(&input["context"][KEY]).ok()
    }

    pub fn to_context(&self) -> Map<String, Value> {
        Map::from_iter([(KEY.to_owned(), json!(self))])
    }
}

impl Pages<'_> {
    /// The first is in the run's own input, unless another program has started that.
    pub fn id_of(self, number: usize) -> String {
        run_id(JOURNAL, &self.key_of(number))
    }

    pub async fn read<T: DeserializeOwned>(self, number: usize) -> Result<Option<T>> {
        match self.cover_of(number).await? {
            Some(cover) => self.open(cover).await.map(Some),
            None => Ok(None),
        }
    }

    /// Stores the text of a large `page`. It is no part of the journal until its cover is.
    pub async fn cover(self, page: &(impl Serialize + Sync)) -> Result<Cover> {
        let mut cover = Cover { format: FORMAT, stamp: random_id(), text: encode(page), parts: Vec::new() };
        if cover.text.len() > MAX_PART_BYTES {
            let text = std::mem::take(&mut cover.text);
            for parts in parts_of(&text).collect::<Vec<_>>().chunks(PARALLEL_PARTS) {
                let writes =
                    parts.iter().map(|part| note(self.api, PART, self.unique, json!({"text": part})));
                cover.parts.extend(try_join_all(writes).await?);
            }
        }
        Ok(cover)
    }

    /// Gives the page that has this `number`, unless it is the one under `cover`. Safe to repeat.
    pub async fn write(self, number: usize, cover: &Cover) -> Result<Option<Page>> {
        self.offer(number, cover).await?;
        let stored = self.cover_of(number).await?.ok_or_else(|| {
            Error::new(ErrorKind::Unreachable, "the server has not kept a page of the run's journal")
        })?;
        if stored.stamp == cover.stamp { Ok(None) } else { self.open(stored).await.map(Some) }
    }

    /// The same, for when it does not matter which came first.
    pub async fn offer(self, number: usize, cover: &Cover) -> Result<()> {
        self.api.offer(self.key_of(number), cover.to_context()).await
    }

    pub async fn open<T: DeserializeOwned>(self, Cover { format, mut text, parts, .. }: Cover) -> Result<T> {
        if format > FORMAT {
            let problem = format!("its journal has format {format}, and this release reads up to {FORMAT}");
            return Err(Error::new(ErrorKind::Server, format!("{problem}; update conductor-ai")));
        }
        let reads: Vec<_> = parts.iter().map(|id| self.api.brief_record(id)).collect();
        let mut parts = stream::iter(reads).buffered(PARALLEL_PARTS);
        while let Some(part) = parts.try_next().await? {
            text.push_str(part.as_ref().and_then(|part| part.input["text"].as_str()).ok_or_else(expired)?);
        }
        decode(&text).ok_or_else(unreadable)
    }

    pub async fn cover_of(self, number: usize) -> Result<Option<Cover>> {
        let input = self.api.first_offer(&self.key_of(number)).await?;
        input.map(|input| Cover::of(&input).ok_or_else(unreadable)).transpose()
    }

    fn key_of(self, number: usize) -> String {
        format!("{}-{number}", self.unique)
    }
}

fn parts_of(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = (0..=text.len().min(MAX_PART_BYTES)).rev().find(|end| text.is_char_boundary(*end))?;
        let part;
        (part, text) = text.split_at(end);
        Some(part).filter(|part| !part.is_empty())
    })
}

/// Stores the `input` in an execution that does nothing, which is found by its `name` and its `correlation`. Gives its id.
pub(super) async fn note(api: &Api, name: &str, correlation: &str, input: Value) -> Result<String> {
    let definition = json!({"name": name, "version": 1, "schemaVersion": 2, "tasks": [idle_task()]});
    api.start_defined(
        &json!({"name": name, "correlationId": correlation, "workflowDef": definition, "input": input}),
    )
    .await
}

pub(super) fn expired() -> Error {
    let message = format!(
        "the server has removed part of the run's journal; have it keep the executions of `{JOURNAL}` and `{PART}` for \
         as long as their runs"
    );
    Error::new(ErrorKind::Server, message)
}

fn unreadable() -> Error {
    Error::new(ErrorKind::Server, "a page of the run's journal cannot be read; update conductor-ai")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_end_between_characters_and_add_up_to_their_text() {
        let text = "a\u{1f600}".repeat(MAX_PART_BYTES / 2);
        let parts: Vec<&str> = parts_of(&text).collect();
        assert_eq!((parts.len(), parts.concat() == text), (3, true));
        assert!(parts.iter().all(|part| part.len() <= MAX_PART_BYTES));
    }
}
