//! Attachments, large pictures and long results. An engine stores each once, apart from the journals that refer to it.

pub(crate) mod limits;
pub(crate) mod long;
pub(crate) mod spill;

use std::sync::Arc;

use conductor_ai::__runtime::split_data_url;
use conductor_ai::{Message, ToolResult};
use futures_util::future::BoxFuture;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::protocol::images;
use crate::protocol::payload::media_of;
use crate::protocol::reference::Reference;
use crate::{Result, hex};

/// One that a run is to hold. It lasts for as long as any run does.
#[derive(Clone)]
pub(crate) struct File {
    pub key: String,
    /// A `data:` URL, or a long result. `None` if another run has stored it.
    pub text: Option<Arc<String>>,
}

pub(crate) trait Source: Send + Sync {
    /// `None` if no run holds it.
    fn file<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>>>;
}

/// The runs that go on from each other share a `scope`, within which the same content has the same key.
pub(crate) fn key_of(scope: &str, id: &str) -> String {
    hex(&Sha256::digest(format!("{scope}/{id}"))[..16])
}

fn id_of(content: &str) -> String {
    hex(&Sha256::digest(content)[..8])
}

/// If `url` holds its file, takes that out, and leaves a reference.
pub(crate) fn set_aside(url: &mut String, scope: &str) -> Option<File> {
    let (media_type, data) = split_data_url(url)?;
    let key = key_of(scope, &id_of(url));
    let reference = Reference { key: &key, length: data.len(), media_type }.to_string();
    Some(File { key, text: Some(Arc::new(std::mem::replace(url, reference))) })
}

/// The URLs of its attachments, or of the pictures in its result.
pub(crate) fn urls_in(message: &mut Message) -> Vec<&mut String> {
    match message {
        Message::Tool { result: ToolResult::Value(value), .. } => images::urls_in(value).collect(),
        other => media_of(other).iter_mut().collect(),
    }
}

/// All that `message` refers to.
pub(crate) fn referred_to(message: &mut Message, scope: Option<&str>) -> Vec<File> {
    let mut keys: Vec<String> =
        urls_in(message).iter().filter_map(|url| Some(Reference::parse(url)?.key.to_owned())).collect();
    if let (Message::Tool { result: ToolResult::Value(value), .. }, Some(scope)) = (message, scope) {
        keys.extend(long::cuts_in(value).iter().map(|cut| key_of(scope, cut.id)));
    }
    keys.into_iter().map(|key| File { key, text: None }).collect()
}

/// Puts the file in place of a reference to it. Says whether `url` is no reference now.
pub(crate) async fn fill_in(url: &mut String, source: &dyn Source) -> Result<bool> {
    let Some(file) = Reference::parse(url) else { return Ok(true) };
    Ok(source.file(file.key).await?.map(|whole| *url = whole).is_some())
}

/// About how many bytes [`make_whole`] reads.
pub(crate) fn bytes_left_out(result: &mut Value) -> usize {
    let texts: Vec<usize> = long::cuts_in(result).iter().map(|cut| cut.bytes).collect();
    let images = images::urls_in(result).filter_map(|url| Some(Reference::parse(url)?.length));
    images.chain(texts).fold(0, usize::saturating_add)
}

/// Undoes [`long::shorten`], as far as the files are still stored.
pub(crate) async fn make_whole(result: &mut Value, scope: &str, source: &dyn Source) -> Result<()> {
    // One that was stored as a whole may have long texts of its own.
    if result.is_string() {
        long::restore(result, scope, source).await?;
    }
    for text in long::texts_in(result) {
        long::restore(text, scope, source).await?;
    }
    for url in images::urls_in(result).collect::<Vec<_>>() {
        fill_in(url, source).await?;
    }
    Ok(())
}
