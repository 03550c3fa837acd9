//! Takes what is large out of a step's result, and puts it back for those who need all of it.

use std::collections::HashSet;
use std::pin::pin;

use conductor_ai::__runtime::{ModelSpec, SetupFault, ToolSpec, model_chain};
use conductor_ai::{Message, ModelErrorKind, ToolError, ToolResult};
use futures_util::FutureExt;
use tokio::sync::SemaphorePermit;

use super::Scene;
use crate::client::patiently;
use crate::files::limits::Limits;
use crate::files::spill::Spilled;
use crate::files::{self, long};
use crate::model::failure::Failure;
use crate::protocol::images;
use crate::protocol::limits::check_result;
use crate::protocol::payload::media_of;

const GONE: &str = "\n[A file was attached here, and is no longer stored.]";

/// The room that some files take in memory, until it is dropped.
pub(in crate::host) type Room<'a> = Option<SemaphorePermit<'a>>;

pub(super) fn unstored(error: &crate::Error) -> ToolError {
    SetupFault::new(format!("a file of the run cannot be stored or read: {error}")).into()
}

impl<'a> Scene<'a> {
    /// Makes a `result` of `tool` fit its turn's record. If it `is_final`, the model gets it as it then is.
    pub(super) async fn shortened(
        &self,
        result: ToolResult,
        tool: Option<&ToolSpec>,
        is_final: bool,
    ) -> Result<ToolResult, ToolError> {
        let ToolResult::Value(mut value) = result else { return Ok(result) };
        if let Err(problem) = check_result(&value) {
            return Ok(ToolResult::Error(problem));
        }
        let reader = self.agent.model.as_ref().and_then(|model| model_chain(model).first());
        if let Some(limits) =
            reader.filter(|model| is_final && model.is_hosted).map(|model| Limits::of(&model.name))
            && let Err(problem) = images::urls_in(&mut value).try_for_each(|url| limits.check_file(url))
        {
            return Ok(ToolResult::Error(format!(
                "The call has run, but its result cannot be shown: {problem}."
            )));
        }
        let (mut files, mut keys) = (long::shorten(&mut value, tool, &self.place.scope), HashSet::new());
        files.retain(|file| keys.insert(file.key.clone()));
        let bytes = files.iter().filter_map(|file| Some(file.text.as_ref()?.len())).sum();
        let mut room = pin!(self.place.slots.storing.take(bytes));
        let (_room, files) = if let Some(room) = room.as_mut().now_or_never() {
            (room, files)
        } else {
            let spilled: Vec<Spilled> = files.into_iter().map(Spilled::new).collect();
            let room = room.await;
            (room, spilled.into_iter().map(Spilled::into_file).collect::<Result<Vec<_>, _>>()?)
        };
        for file in files {
            patiently(|| self.venue.keep(file.clone())).await.map_err(|error| unstored(&error))?;
        }
        Ok(ToolResult::Value(value))
    }

    /// Undoes that.
    pub(super) async fn make_whole(&self, result: &mut ToolResult) -> Result<Room<'a>, ToolError> {
        let ToolResult::Value(value) = result else { return Ok(None) };
        let room = self.room_for(files::bytes_left_out(value)).await;
        if room.is_some() {
            files::make_whole(value, &self.place.scope, self.venue)
                .await
                .map_err(|error| unstored(&error))?;
        }
        Ok(room)
    }

    pub(super) async fn room_for(&self, bytes: usize) -> Room<'a> {
        self.place.slots.using.take(bytes).await
    }

    /// Puts the files into the `messages` of a request to `model`, unless it would refuse them.
    pub(in crate::host) async fn attach_files(
        &self,
        messages: &mut [Message],
        model: &ModelSpec,
    ) -> Result<Room<'a>, Failure> {
        let (limits, urls) = (Limits::of(&model.name), messages.iter_mut().flat_map(media_of));
        let urls: Vec<&String> = urls.map(|url| &*url).collect();
        let refused = |problem| Failure::new(ModelErrorKind::BadRequest, problem);
        urls.iter().try_for_each(|url| limits.check_file(url)).map_err(refused)?;
        let total = limits.check_total(urls.into_iter());
        let room = self
            .room_for(total.map_err(|problem| Failure::new(ModelErrorKind::ContextTooLong, problem))?)
            .await;
        for message in messages.iter_mut().filter(|_| room.is_some()) {
            let Message::User { text, media, .. } = message else { continue };
            for mut url in std::mem::take(media) {
                if files::fill_in(&mut url, self.venue)
                    .await
                    .map_err(|error| refused(unstored(&error).to_string()))?
                {
                    media.push(url);
                } else {
                    tracing::warn!(
                        "a file of the conversation is no longer stored, and the model is told so"
                    );
                    text.push_str(GONE);
                }
            }
        }
        Ok(room)
    }
}
