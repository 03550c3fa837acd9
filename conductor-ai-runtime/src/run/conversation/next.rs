//! Makes the next run of a conversation.

use conductor_ai::Message;

use super::Conversation;
use crate::engine::conductor::Conductor;
use crate::engine::conductor::numbering::{Numbering, hashed};
use crate::engine::{Draft, Engine, Journal, RunRow};
use crate::error::if_found;
use crate::journal::Left;
use crate::protocol::nonce;
use crate::protocol::payload::{InConversation, Starter};
use crate::run::refusals::busy;
use crate::run::{Busy, RunHandle, RunInput};
use crate::{Error, ErrorKind, Result, Status, random_id};

/// How many of the latest starts a repeated idempotency key is looked for in.
const REMEMBERED_STARTS: usize = 100;

/// The end of a conversation, as one start finds it.
pub(crate) struct Tail {
    /// The ids of its runs, newest first. On the embedded engine only the first is needed.
    pub latest: Box<dyn Iterator<Item = String> + Send + Sync>,
    /// Whether the start's idempotency key has started one of them, so that it will only find that.
    pub is_known: bool,
    /// On Conductor, the idempotency key and the place of the start's run.
    numbered: Option<(String, InConversation)>,
}

/// What lies before a run.
#[derive(Default)]
pub(super) struct Past {
    /// What the latest run that has begun leaves.
    pub left: Left,
    pub scope: Option<String>,
    /// The last run, if it has a journal.
    last: Option<RunRow>,
    /// Those that have not ended, newest first.
    pub open: Vec<RunHandle>,
}

impl Tail {
    /// Makes the `draft` the next run.
    pub(super) fn place(self, mut draft: Draft) -> Draft {
        if let Some((key, place)) = self.numbered {
            (draft.key, draft.place) =
                (Some(key), Some(InConversation { seeded: draft.opening.history.len(), ..place }));
        }
        draft
    }
}

impl Conversation {
    /// Only a run that `has_journal`, and takes no other's place, can be stored before its turn.
    pub(in crate::run) async fn next(
        &self,
        input: &RunInput,
        draft_of: &(dyn Fn(&RunInput) -> Result<Draft> + Sync),
        has_journal: bool,
    ) -> Result<Draft> {
        // A start that would be refused interrupts nothing.
        let alone = draft_of(input)?;
        loop {
            let mut tail = self.tail(input.idempotency_key.as_deref()).await?;
            if tail.is_known {
                return Ok(tail.place(alone));
            }
            let Past { left, scope, last, open } = self.past(&mut tail.latest).await?;
            let mut draft = match (open.first(), &last, input.busy) {
                (None, ..) => match &input.replaces {
                    Some(run) => {
                        let (first, before) = self.before(run).await?;
                        let mut draft =
                            draft_of(&input.clone().after(self.past_of(&before, &first).await?.left)?)?;
                        draft.opening.replaces = Some(first);
                        draft
                    }
                    None => draft_of(&input.clone().after(left).map_err(Error::about_input)?)?,
                },
                (Some(_), Some(last), Busy::Queue) if has_journal && input.replaces.is_none() => {
                    input.check_has_no_history()?;
                    let mut draft = alone;
                    draft.opening.behind = Some(last.id.clone());
                    draft
                }
                (Some(run), _, Busy::Queue) => {
                    run.until_ended().await?;
                    continue;
                }
                (Some(_), _, Busy::Interrupt) => {
                    input.check_has_no_history()?;
                    cancel_all(&open, "A later message has interrupted it.").await?;
                    continue;
                }
                (Some(run), ..) => return Err(busy(run.execution_id())),
            };
            (draft.opening.scope, draft.after) = (scope, last);
            return Ok(tail.place(draft));
        }
    }

    /// Cancels its open run and those that are queued, as a chat's Stop button does. It keeps what they have done.
    ///
    /// It is no error if there is none.
    pub async fn cancel(&self, reason: &str) -> Result<()> {
        cancel_all(&self.past(&mut self.tail(None).await?.latest).await?.open, reason).await
    }

    pub(crate) async fn tail(&self, key: Option<&str>) -> Result<Tail> {
        match &self.engine {
            Engine::Conductor(conductor) => Box::pin(self.tail_on_server(conductor, key)).await,
            #[cfg(feature = "embedded")]
            Engine::Embedded(embedded) => {
                let (last, is_known) =
                    embedded.last_of_conversation(&self.agent, &self.id, key.map(str::to_owned)).await?;
                Ok(Tail { latest: Box::new(last.into_iter()), is_known, numbered: None })
            }
        }
    }

    async fn tail_on_server(&self, conductor: &Conductor, own: Option<&str>) -> Result<Tail> {
        let (api, agent, key) = (conductor.api.clone(), self.agent.clone(), self.key());
        let numbering = Numbering { api: &api, agent: &agent, key: &key };
        let (numbers, own) =
            (numbering.numbers(&conductor.seen).await?, hashed(&own.map_or_else(random_id, str::to_owned)));
        let last = match numbers.clone().next_back() {
            Some(number) => api.brief_record(&numbering.run_id(number)).await?,
            None => None,
        };
        let InConversation { mut starts, note, .. } =
            last.and_then(|last| Starter::of(&last.input).conversation).unwrap_or_default();
        let known = starts.iter().rev().position(|start| *start == own).filter(|back| *back < numbers.len());
        let number = if let Some(back) = known {
            starts.truncate(starts.len() - back);
            numbers.end - back - 1
        } else {
            starts.push(own);
            starts.drain(..starts.len().saturating_sub(REMEMBERED_STARTS));
            numbers.end
        };
        let place = InConversation {
            key: key.clone(),
            number,
            nonce: nonce::new(),
            seeded: 0,
            starts,
            id: self.id.clone(),
            note,
        };
        let numbered = Some((numbering.run_key(number), place));
        let id_of = move |number| Numbering { api: &api, agent: &agent, key: &key }.run_id(number);
        Ok(Tail { latest: Box::new(numbers.rev().map(id_of)), is_known: known.is_some(), numbered })
    }

    /// From the ids of the runs before, newest first. One without a journal leaves nothing unless it has answered.
    async fn past(&self, latest: &mut (dyn Iterator<Item = String> + Send + Sync)) -> Result<Past> {
        for id in latest {
            let run = self.handle(id);
            let Some(earlier) = run.earlier().await? else {
                let queue = self.engine.queue_from(run.execution_id()).await?;
                let open = queue.iter().filter(|journal| journal.run.ending().is_none());
                return Ok(Past {
                    left: queue.last().map(|begun| begun.run.left(begun.env())).unwrap_or_default(),
                    scope: queue.first().map(Journal::scope),
                    last: queue.first().map(|last| last.row.clone()),
                    open: open.map(|journal| self.handle(journal.row.id.clone())).collect(),
                });
            };
            if earlier.status().await? != Status::Ended {
                return Ok(Past { open: vec![run], ..Past::default() });
            }
            if let Some((messages, state)) = earlier.left_behind().await? {
                return Ok(Past { left: Left { messages, state }, ..Past::default() });
            }
        }
        Ok(Past::default())
    }

    /// The id of the run whose place `run` has, which may be its own, and those of the runs before that, oldest first.
    pub(super) async fn before(&self, run: &str) -> Result<(String, Vec<String>)> {
        let mut ids = self.run_ids().await?;
        let stranger = || {
            Error::new(
                ErrorKind::NotFound,
                format!("run {run:?} is not of this conversation; give one of its `runs`"),
            )
        };
        let own = ids.iter().position(|id| id == run).ok_or_else(stranger)?;
        let journal = self.handle(run.to_owned()).journal().await?;
        let first = journal.and_then(|journal| journal.run.root()?.opening.replaces.clone());
        // The server may have removed that.
        let index = first.map_or(own, |first| ids.iter().position(|id| *id == first).unwrap_or(0));
        let first = ids.split_off(index).swap_remove(0);
        Ok((first, ids))
    }

    /// What lies before the run `first`, which has the runs with these `ids` before it.
    pub(super) async fn past_of(&self, ids: &[String], first: &str) -> Result<Past> {
        if !ids.is_empty() {
            return self.past(&mut ids.iter().rev().cloned()).await;
        }
        let Some(journal) = self.handle(first.to_owned()).journal().await? else {
            return Ok(Past::default());
        };
        let given = journal.run.root().into_iter().flat_map(|root| &root.said).filter(|said| said.seeded);
        let messages: Vec<Message> = given.map(|said| said.message.clone()).collect();
        Ok(Past {
            left: Left { messages, ..Left::default() },
            scope: Some(journal.scope()),
            ..Past::default()
        })
    }
}

/// The newest first, so that none begins meanwhile.
async fn cancel_all(open: &[RunHandle], reason: &str) -> Result<()> {
    for run in open {
        match if_found(run.cancel(reason).await) {
            Err(error) if error.kind() != ErrorKind::NotRunning => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
