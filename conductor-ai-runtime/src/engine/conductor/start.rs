//! Starts a run's execution, whose input has the first page of its journal.

use std::sync::Arc;

use serde_json::{Value, json};

use super::bell::Bell;
use super::book::Book;
use super::chats::Session;
use super::claim::Claim;
use super::dialect::{OPENING, preview};
use super::keys::{Key, may_be_in};
use super::mirror::Role;
use super::page::{Head, Page, Pages};
use super::reading::{has_journal, nonce_of};
use super::{Conductor, delete, files, not_found};
use crate::client::{Record, Start, run_id};
use crate::engine::{Draft, RunRow, Served, Started, Version};
use crate::error::if_found;
use crate::journal::{End, Opening, now};
use crate::json_length;
use crate::machine::{Env, Mail, Run};
use crate::protocol::codec::encode;
use crate::protocol::payload::{EXTRAS, InConversation, Starter};
use crate::protocol::sealed::seal;
use crate::workflow::root::shift_task;
use crate::{Error, Outcome, Result, random_id};

/// The idempotency key of a start, and what else is to be done for it.
pub(crate) struct Keyed {
    pub key: String,
    pub place: InConversation,
    /// Whether the key may have started a run before.
    is_chosen: bool,
}

impl Conductor {
    pub async fn start(
        self: &Arc<Self>,
        version: &Version,
        draft: Draft,
        served: Option<&Served>,
    ) -> Result<Started> {
        let (agent, mut is_scoped) = (&version.program.name, false);
        loop {
            let mut keyed = self.keyed(agent, &draft, is_scoped).await?;
            let outdated = self.note_for_session(agent, &draft, &mut keyed.place).await?;
            let (id, bell) = (run_id(agent, &keyed.key), served.map(|_| Bell::new()));
            let (row, first) = self.begin(version, &id, &keyed, &draft, bell.as_ref());
            for file in &draft.files {
                files::keep(&self.api, &row.unique(), file).await?;
            }
            let cover = Pages { api: &self.api, unique: &row.unique() }.cover(&first).await?;
            let mut start = self.start_of(version, &draft.opening, Some(&keyed.place));
            start.context.extend(cover.to_context());
            self.api.start(&Start { idempotency_key: keyed.key.clone(), ..start }).await?;

            if let Some(rival) = self.rival_of(&id, &keyed).await? {
                delete::contents(&self.api, &row.unique()).await?;
                self.remove_note(keyed.place.note.as_deref()).await;
                match self.lost_to(&rival, &keyed) {
                    Some(Started::Known(id)) if has_journal(&rival) => {
                        return self.find_again(id, served).await;
                    }
                    Some(started) => return Ok(started),
                    None => is_scoped = true,
                }
                continue;
            }
            let book =
                self.shelf.put(Book::new(row, Arc::clone(&version.program), Some(keyed.place), None, first));
            if let Some(last) = &draft.after
                && self.has_changed(last, draft.opening.behind.is_some()).await?
            {
                let halt = Mail::Halt(End::new(Outcome::Cancelled, "The run before it has changed."));
                self.deliver(&id, Some(halt), None).await.map(drop)?;
                return self.delete(&id).await.map(|()| Started::Overtaken);
            }
            self.remove_note(outdated.as_deref()).await;
            match served.zip(bell) {
                // A branch has ended as it begins. A worker finds one that this leaves behind.
                _ if book.head().0.has_ended() => drop(book.mirror(&self.api, Role::Bystander).await),
                Some((served, bell)) => {
                    self.hold(
                        id.clone(),
                        served.clone(),
                        Some(Claim::new(self, &book, bell, self.terms.period)),
                    );
                }
                None => self.api.prod(&id).await,
            }
            return Ok(Started::New(id));
        }
    }

    /// The `place` has the note of the run before, which this gives if the new one stands for that.
    async fn note_for_session(
        &self,
        agent: &str,
        draft: &Draft,
        place: &mut InConversation,
    ) -> Result<Option<String>> {
        let (before, id) = (place.note.take(), &draft.opening.session);
        if let Some(id) = id.as_ref().filter(|_| !place.id.is_empty()) {
            place.note =
                Some(Session { api: &self.api, agent, domain: &self.site.domain(), id }.note(place).await?);
        }
        Ok(before.filter(|_| draft.after.as_ref().is_some_and(|last| last.session == *id)))
    }

    /// One that stays does no harm, and goes with its run.
    async fn remove_note(&self, id: Option<&str>) {
        if let Some(id) = id {
            drop(self.api.remove(id).await);
        }
    }

    /// The key of a run in no conversation is tried as it is, unless it `is_scoped` because another domain has won that.
    pub async fn keyed(&self, agent: &str, draft: &Draft, is_scoped: bool) -> Result<Keyed> {
        let place = draft.place.clone().unwrap_or_else(InConversation::alone);
        let Some(given) = &draft.key else { return Ok(Keyed { key: random_id(), place, is_chosen: false }) };
        let key = Key { agent, domain: self.site.config.domain.as_deref(), given };
        let is_as_given = !place.key.is_empty() || (!is_scoped && key.is_free(&self.api).await?);
        if !place.key.is_empty() && place.number > 0 {
            super::numbering::mark(&self.api, agent, &place).await?;
        }
        Ok(Keyed { key: if is_as_given { given.clone() } else { key.scoped() }, place, is_chosen: true })
    }

    /// The run that has this `id`, if another start has made it.
    pub async fn rival_of(&self, id: &str, keyed: &Keyed) -> Result<Option<Record>> {
        if !keyed.is_chosen {
            return Ok(None);
        }
        let root = self.api.brief_record(id).await?.ok_or_else(|| not_found(id))?;
        Ok((nonce_of(&root) != keyed.place.nonce).then_some(root))
    }

    /// `None` if the `rival` is of another domain, so that the start must be made again.
    pub fn lost_to(&self, rival: &Record, Keyed { place, .. }: &Keyed) -> Option<Started> {
        if place.key.is_empty() {
            return may_be_in(rival, self.site.config.domain.as_deref())
                .then(|| Started::Known(rival.id.clone()));
        }
        let is_same = Starter::of(&rival.input)
            .conversation
            .is_some_and(|theirs| theirs.starts.last() == place.starts.last());
        Some(if is_same { Started::Known(rival.id.clone()) } else { Started::Overtaken })
    }

    /// What a schedule asks the server to start.
    pub fn scheduled_start(&self, version: &Version, opening: &Opening) -> Result<Value> {
        let Start { name, version: number, prompt, mut context, session_id, run_id: domain, .. } =
            self.start_of(version, opening, None);
        context.insert(OPENING.to_owned(), encode(opening).into());
        let domains: Value = domain.into_iter().map(|domain| (shift_task(&name), domain)).collect();
        let input = json!({"prompt": prompt, "media": [], "context": context, "session_id": session_id});
        if json_length(&input) > crate::protocol::limits::MAX_PAYLOAD_BYTES {
            return Err(Error::invalid("the input is too large for a schedule; let a tool fetch it"));
        }
        Ok(json!({"name": name, "version": number, "taskToDomain": domains, "input": input}))
    }

    fn begin(
        &self,
        version: &Version,
        id: &str,
        keyed: &Keyed,
        draft: &Draft,
        bell: Option<&Bell>,
    ) -> (RunRow, Page) {
        let env = Env { program: &version.program, now: now(), seed: id };
        let (run, entries) = Run::begin_with(draft.opening.clone(), draft.fork.clone(), env);
        let (holder, build) = bell.map(|bell| (bell.holder.clone(), self.site.build())).unzip();
        let head = Head { holder, build, ..Head::first(&run, env) };
        let row = RunRow {
            number: 0,
            id: id.to_owned(),
            nonce: Some(keyed.place.nonce.clone()),
            agent: version.program.name.clone(),
            version: version.number(),
            domain: self.site.domain(),
            session: draft.opening.session.clone(),
            conversation: keyed.place.id.clone(),
            is_stateful: version.program.is_stateful,
            started: env.now,
            standing: head.standing.clone(),
            claim: None,
        };
        (row, Page { head, entries })
    }

    fn start_of(&self, version: &Version, opening: &Opening, place: Option<&InConversation>) -> Start {
        let extras = seal(&json!({"domain": self.site.domain(), "conversation": place}));
        Start {
            name: version.program.name.clone(),
            version: version.number(),
            prompt: preview(&opening.prompt),
            context: [(EXTRAS.to_owned(), extras.into())].into_iter().collect(),
            session_id: opening.session.clone(),
            run_id: self.site.config.domain.clone(),
            ..Start::default()
        }
    }

    async fn find_again(self: &Arc<Self>, id: String, served: Option<&Served>) -> Result<Started> {
        if let Some(served) = served {
            let (book, _) = self.look(&id).await?;
            if !book.head().0.has_ended() && served.lack_for(&book.program).is_none() {
                self.take_over(&book.row, served);
            }
        }
        Ok(Started::Known(id))
    }

    /// It may have been retried or deleted at the same moment. If the next run `is_queued`, it may go on.
    async fn has_changed(&self, last: &RunRow, is_queued: bool) -> Result<bool> {
        let now = if_found(self.row(&last.id).await)?;
        Ok(now.is_none_or(|now| {
            now.nonce != last.nonce || !(is_queued || now.standing.length == last.standing.length)
        }))
    }
}
