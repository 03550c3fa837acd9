//! Finds the conversations of a session, which the server's index cannot. The latest run of each leaves a note.

use serde_json::json;

use super::numbering::{Numbering, hashed};
use super::page::note;
use super::{Conductor, keys};
use crate::Result;
use crate::client::{Api, Record};
use crate::error::if_found;
use crate::journal::{Millis, now};
use crate::protocol::payload::{InConversation, Starter};

const CHAT: &str = "conductor_ai_chat";

#[derive(Clone, Copy)]
pub(super) struct Session<'a> {
    pub api: &'a Api,
    pub agent: &'a str,
    pub domain: &'a str,
    pub id: &'a str,
}

impl Conductor {
    /// The ids of the latest runs of the session's conversations, newest first. Some may be no more, or not the latest.
    pub async fn latest_of_session(&self, agent: &str, id: &str) -> Result<Vec<String>> {
        let session = Session { api: &self.api, agent, domain: &self.site.domain(), id };
        let mut notes = self.api.correlated(CHAT, &[session.correlation()]).await?;
        notes.sort_by_key(|note| std::cmp::Reverse(note.input["time"].as_u64()));
        Ok(notes.iter().filter_map(|note| Some(note.input["run"].as_str()?.to_owned())).collect())
    }
}

impl Session<'_> {
    /// Before the start of the run at this `place`. Gives the note's id.
    pub async fn note(self, place: &InConversation) -> Result<String> {
        self.note_at(place, now()).await
    }

    async fn note_at(self, place: &InConversation, time: Millis) -> Result<String> {
        let run = Numbering { api: self.api, agent: self.agent, key: &place.key }.run_id(place.number);
        note(self.api, CHAT, &self.correlation(), json!({"run": run, "time": time})).await
    }

    fn correlation(self) -> String {
        hashed(&json!([self.agent, self.domain, self.id]).to_string())
    }
}

/// For the last run of a conversation, which is being deleted: the one before it is the latest again.
pub(super) async fn forget(api: &Api, root: &Record, place: &InConversation) -> Result<()> {
    let (agent, domain) = (root.name(), keys::domain_of(root).unwrap_or_default());
    let Some(id) = root.session() else { return Ok(()) };
    let (session, numbering) =
        (Session { api, agent, domain: &domain, id }, Numbering { api, agent, key: &place.key });
    if let Some(number) = place.number.checked_sub(1)
        && let Some(before) =
            api.brief_record(&numbering.run_id(number)).await?.filter(|run| run.session() == Some(id))
        && let Some(place) = Starter::of(&before.input).conversation
    {
        session.note_at(&place, before.create_time).await?;
    }
    for note in api.correlated(CHAT, &[session.correlation()]).await? {
        if note.input["run"] == *root.id {
            if_found(api.remove(&note.id).await)?;
        }
    }
    Ok(())
}
