//! The files of a run, as it begins with them and as its messages hold them.

use conductor_ai::Message;

use crate::engine::{Draft, Engine};
use crate::files::limits::Limits;
use crate::files::{self, File, referred_to};
use crate::journal::{Fact, Opening};
use crate::machine::Program;
use crate::protocol::payload::media_of;
use crate::protocol::reference::Reference;
use crate::{Error, Result};

/// Of the attachments that one run's messages, or a start that can store none apart, hold as `data:` URLs. It is base64.
const MAX_INLINE_LENGTH: usize = 3_000_000;

/// Puts the latest attachments into their `messages`, as far as they are small.
pub(super) async fn fill_in_small(messages: &mut [Message], engine: &Engine) -> Result<()> {
    let mut room = MAX_INLINE_LENGTH;
    for url in messages.iter_mut().rev().flat_map(media_of).collect::<Vec<_>>() {
        if let Some(left) = Reference::parse(url).and_then(|file| room.checked_sub(file.length)) {
            room = left;
            files::fill_in(url, engine).await?;
        }
    }
    Ok(())
}

/// For a schedule, or an agent whose runs have no journal: puts the attachments back where they were given.
pub(super) async fn put_back(Draft { opening, files, .. }: &mut Draft, engine: &Engine) -> Result<()> {
    let (mut room, Opening { history, media, .. }) = (MAX_INLINE_LENGTH, opening);
    for url in history.iter_mut().flat_map(media_of).chain(media).collect::<Vec<_>>() {
        let Some(Reference { key, length, .. }) = Reference::parse(url) else { continue };
        room = room.checked_sub(length).ok_or_else(|| {
            Error::invalid("a schedule, or an agent that an earlier release has deployed, takes 2 MiB of files; shrink them")
        })?;
        match files.iter().filter(|file| file.key == key).find_map(|file| file.text.as_deref()) {
            Some(text) => url.clone_from(text),
            None => _ = files::fill_in(url, engine).await?,
        }
    }
    files.clear();
    Ok(())
}

/// Has a fork or a branch hold all that it refers to, so that it outlasts the runs that it comes from.
pub(super) fn hold_all(Draft { opening, fork, files, .. }: &mut Draft) {
    let (scope, mut results) = (opening.scope.as_deref(), Vec::new());
    let mut messages: Vec<&mut Message> = opening.history.iter_mut().collect();
    match fork {
        Some(Fact::Branched(Some(all))) => messages.extend(all),
        Some(Fact::Forked(fork)) => {
            let calls =
                fork.kept.iter().filter_map(|(index, kept)| Some((fork.reply.tool_calls.get(*index)?, kept)));
            results.extend(calls.map(|(call, kept)| Message::tool(call, kept.result.clone())));
            messages.extend(fork.conversation.iter_mut().map(|said| &mut said.message).chain(&mut results));
        }
        _ => {}
    }
    files.extend(messages.into_iter().flat_map(|message| referred_to(message, scope)));
    files.sort_by(|a, b| (&a.key, a.text.is_none()).cmp(&(&b.key, b.text.is_none())));
    files.dedup_by(|a, b| a.key == b.key);
}

/// Refuses attachments that the models of `program` would.
pub(super) fn check(draft: &mut Draft, program: &Program) -> Result<()> {
    let Draft { opening: Opening { media, history, .. }, files, .. } = draft;
    if media.is_empty() {
        return Ok(());
    }
    // A team's members get the history as text, and a compaction may shorten it.
    let counts_history = program.has_turns() && program.compact_above.is_none();
    let earlier: Vec<&mut String> =
        history.iter_mut().filter(|_| counts_history).flat_map(files::urls_in).collect();
    let whole = |url: &String| {
        let key = Reference::parse(url)?.key;
        files.iter().find(|File { key: own, .. }| own == key)?.text.clone()
    };
    for limits in program.readers().into_iter().map(Limits::of) {
        media
            .iter()
            .try_for_each(|url| limits.check_file(whole(url).as_deref().unwrap_or(url)))
            .map_err(Error::invalid)?;
        limits.check_total(media.iter().chain(earlier.iter().map(|url| &**url))).map_err(Error::invalid)?;
    }
    Ok(())
}
