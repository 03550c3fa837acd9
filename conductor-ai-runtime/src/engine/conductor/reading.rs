//! Reads a run from the server, and takes in what others have done to it through Conductor's own routes.

use std::sync::Arc;

use serde::Deserialize;

use super::book::Book;
use super::dialect::{self, Team};
use super::keys::domain_of;
use super::page::{Cover, Head, Page, Pages, expired};
use super::root::Root;
use super::{Conductor, not_found};
use crate::client::{Api, JOURNAL, Record, WorkflowStatus};
use crate::engine::row::unique;
use crate::engine::{Journal, RunRow};
use crate::journal::{End, Entry, Id, now};
use crate::machine::{Env, Mail, Refused, Run};
use crate::protocol::FORMAT;
use crate::protocol::payload::{FATAL, Starter};
use crate::protocol::stamp::Stamp;
use crate::{Error, ErrorKind, Outcome, Result};

impl Conductor {
    /// Whether the run with this id has a journal, as those of earlier formats and of other SDKs have not.
    pub async fn has_journal(&self, id: &str) -> Result<bool> {
        if self.shelf.get(id).is_some() {
            return Ok(true);
        }
        let record = self.api.brief_record(id).await.map_err(|error| error.of_run(id))?;
        Ok(has_journal(&record.filter(|record| record.name() != JOURNAL).ok_or_else(|| not_found(id))?))
    }

    /// The run as it stands.
    pub(super) async fn look(&self, id: &str) -> Result<(Arc<Book>, Root)> {
        let looking = async {
            let root = read_root(&self.api, id).await?;
            let book = self.book_of(&root.0).await?;
            book.keep_up_with(&self.api, &root).await.map(|()| (book, root))
        };
        looking.await.map_err(|error| error.of_run(id))
    }

    pub(super) async fn book_of(&self, root: &Record) -> Result<Arc<Book>> {
        let (id, nonce) = (&root.id, nonce_of(root));
        if let Some(book) = self.shelf.get(id).filter(|book| book.row.nonce.as_ref() == Some(&nonce)) {
            return Ok(book);
        }
        let stamp = Stamp::of(&root.definition);
        if let Some(format) = stamp.format.filter(|format| *format > FORMAT) {
            let problem = format!("run {id} has format {format}, and this release reads up to {FORMAT}");
            return Err(Error::new(ErrorKind::Server, format!("{problem}; update conductor-ai")));
        }
        let Some(program) = self.program_in(&stamp)? else {
            self.shelf.remove(id);
            return Err(Error::invalid(format!(
                "run {id} has no journal, since an earlier release or another SDK has deployed its agent"
            )));
        };
        let pages = Pages { api: &self.api, unique: &unique_of(root) };
        let first: Page = match Cover::of(&root.input) {
            Some(cover) => pages.open(cover).await?,
            None => match pages.read(0).await? {
                Some(first) => first,
                None if root.tasks.iter().any(|task| task.output_data["pages"].is_u64()) => {
                    return Err(expired());
                }
                None => {
                    let env = Env { program: &program, now: now(), seed: id };
                    let (run, entries) = Run::begin_with(dialect::opening_of(root), None, env);
                    let first = Page { head: Head::first(&run, env), entries };
                    pages.write(0, &pages.cover(&first).await?).await?.unwrap_or(first)
                }
            },
        };
        let place = Starter::of(&root.input).conversation;
        let row = RunRow {
            number: 0,
            id: id.clone(),
            nonce: Some(nonce),
            agent: root.name().to_owned(),
            version: root.version(),
            domain: domain_of(root).unwrap_or_default(),
            session: Run::of(&first.entries).root().and_then(|root| root.opening.session.clone()),
            conversation: place.as_ref().map(|place| place.id.clone()).unwrap_or_default(),
            is_stateful: program.is_stateful,
            started: root.create_time,
            standing: first.head.standing.clone(),
            claim: None,
        };
        let book = Book::new(row, program, place, Team::of(&root.input), first);
        book.note_company();
        Ok(self.shelf.put(book))
    }
}

pub(crate) fn has_journal(root: &Record) -> bool {
    Stamp::of(&root.definition).format >= Some(FORMAT)
}

/// Another program's start brings none.
pub(super) fn nonce_of(root: &Record) -> String {
    Starter::of(&root.input)
        .conversation
        .map_or_else(|| format!("{:x}-0", root.create_time), |place| place.nonce)
}

pub(super) fn unique_of(root: &Record) -> String {
    unique(&root.id, Some(&nonce_of(root)))
}

pub(super) async fn read_root(api: &Api, id: &str) -> Result<Root> {
    api.record(id)
        .await
        .map(Root)
        .map_err(|error| if error.kind() == ErrorKind::NotFound { not_found(id) } else { error })
}

impl Book {
    /// Brings the book up to date, and gives the run's execution.
    pub async fn look(&self, api: &Api) -> Result<Root> {
        let root = read_root(api, &self.row.id).await?;
        if self.row.nonce != Some(nonce_of(&root.0)) {
            return Err(not_found(&self.row.id));
        }
        self.keep_up_with(api, &root).await.map(|()| root)
    }

    /// The `root` has been read first, so the journal has all that it tells of.
    async fn keep_up_with(&self, api: &Api, root: &Root) -> Result<()> {
        self.catch_up(api).await?;
        if self.head().1 < root.noted_pages() {
            return Err(expired());
        }
        while let Some((number, page)) = self.import(root) {
            if !self.write(api, number, page).await? {
                self.catch_up(api).await?;
            }
        }
        let (head, pages) = self.head();
        if head.has_ended() && root.has_ended() && pages_shown(root, &head) >= Some(pages) {
            self.state.send_if_modified(|state| std::mem::replace(&mut state.settled, pages) != pages);
        }
        Ok(())
    }

    /// Offers `mail` to the run, whatever else is added to it meanwhile. Without any, only the time has passed.
    pub async fn receive(
        &self,
        api: &Api,
        mail: Option<Mail>,
        change: impl Fn(&mut Head),
    ) -> Result<(Journal, Result<(), Refused>)> {
        loop {
            let (mut journal, head, number) = self.journal();
            let (entries, taken) = self.offer(&mut journal, mail.clone());
            if entries.is_empty() {
                return Ok((journal, taken));
            }
            let mut head = head.after(&journal.run, journal.env());
            change(&mut head);
            self.note_company();
            if self.write(api, number, Page { head, entries }).await? {
                return Ok((journal, taken));
            }
            self.catch_up(api).await?;
        }
    }

    fn offer(&self, journal: &mut Journal, mail: Option<Mail>) -> (Vec<Entry>, Result<(), Refused>) {
        let (mut entries, taken) = journal.receive(mail);
        if journal.is_interrupted_by(&entries) {
            entries.extend(journal.keep_shown(&self.state.borrow().bulletins));
        }
        (entries, taken)
    }

    /// The page, with its number, for something that the `root` has and the journal lacks.
    fn import(&self, root: &Root) -> Option<(usize, Page)> {
        let (head, pages) = self.head();
        let (mut seen, is_paused) = (head.seen.clone(), root.0.status == WorkflowStatus::Paused);
        let answered =
            root.answered_waits().find(|task| Id::deserialize(&task.input_data["step"]).ok() == head.shown);
        let mail = if let Some((step, task)) = head.shown.zip(answered)
            && let Some(answer) = dialect::answer(&self.journal().0, step, &task.output_data)
        {
            Mail::Answer(step, answer)
        } else if root.has_ended() && pages_shown(root, &head).is_none() {
            seen.end = Some((root.0.end_time, pages + 1));
            Mail::Halt(end_of(root))
        } else if root.0.last_retried_time > seen.retry {
            seen.retry = root.0.last_retried_time;
            Mail::Retry
        } else if is_paused != seen.is_paused && !root.has_ended() && !head.has_ended() {
            seen.is_paused = is_paused;
            if is_paused { Mail::Pause } else { Mail::Resume }
        } else {
            return None;
        };
        let (mut journal, head, number) = self.journal();
        if number != pages {
            return self.import(root);
        }
        let (entries, _) = self.offer(&mut journal, Some(mail));
        Some((number, Page { head: Head { seen, ..head.after(&journal.run, journal.env()) }, entries }))
    }
}

/// For a `root` that has ended: how many pages that end stands for. `None` if the journal has yet to take it in.
pub(super) fn pages_shown(root: &Root, head: &Head) -> Option<usize> {
    root.own_end().or(head.seen.end.filter(|(time, _)| *time >= root.0.end_time).map(|(_, pages)| pages))
}

fn end_of(root: &Root) -> End {
    match (root.0.status, root.reason().strip_prefix(FATAL)) {
        (_, Some(fatal)) => End::new(Outcome::Failed, fatal),
        (WorkflowStatus::Terminated, _) => End::new(Outcome::Cancelled, root.reason()),
        (WorkflowStatus::TimedOut, _) => End::new(Outcome::TimedOut, root.reason()),
        _ => End::new(Outcome::Failed, root.reason()),
    }
}
