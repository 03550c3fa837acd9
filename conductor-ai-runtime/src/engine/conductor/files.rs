//! A file on a server is stored as a page of its own. Each run that holds it leaves two notes: one that is found by the
//! run, and one that is found by the file.

use futures_util::future::BoxFuture;
use serde_json::json;

use super::Conductor;
use super::page::{PART, Pages, note};
use crate::Result;
use crate::client::{Api, patiently};
use crate::error::if_found;
use crate::files::{File, Source};

const HOLD: &str = "conductor_ai_hold";

fn name_of(key: &str) -> String {
    format!("file-{key}")
}

impl Source for Conductor {
    fn file<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>>> {
        Box::pin(async move {
            let pages = Pages { api: &self.api, unique: &name_of(key) };
            patiently(|| pages.read(0)).await
        })
    }
}

/// For the run with this `unique`. The notes come first, so a delete finds whatever a killed process has left.
pub(super) async fn keep(api: &Api, unique: &str, File { key, text }: &File) -> Result<()> {
    let pages = Pages { api, unique: &name_of(key) };
    note(api, HOLD, unique, json!({"file": key})).await?;
    note(api, HOLD, pages.unique, json!({"run": unique})).await?;
    match text {
        Some(text) if pages.cover_of(0).await?.is_none() => {
            pages.offer(0, &pages.cover(&**text).await?).await
        }
        _ => Ok(()),
    }
}

/// Removes the files that only the run with this `unique` holds.
pub(super) async fn release(api: &Api, unique: &str) -> Result<()> {
    for hold in api.correlated(HOLD, &[unique.to_owned()]).await? {
        release_one(api, unique, &[name_of(hold.input["file"].as_str().unwrap_or_default())]).await?;
        if_found(api.remove(&hold.id).await)?;
    }
    Ok(())
}

async fn release_one(api: &Api, unique: &str, name: &[String; 1]) -> Result<()> {
    let (pages, holds) = (Pages { api, unique: &name[0] }, || api.correlated(HOLD, name));
    for own in holds().await?.iter().filter(|hold| hold.input["run"] == unique) {
        if_found(api.remove(&own.id).await)?;
    }
    if !holds().await?.is_empty() {
        return Ok(());
    }
    let cover = pages.cover_of(0).await?;
    let parts: Vec<String> = api.correlated(PART, name).await?.into_iter().map(|part| part.id).collect();
    if_found(api.remove(&pages.id_of(0)).await)?;
    // Another run may have come to hold it meanwhile, and have found it stored.
    if !holds().await?.is_empty() {
        return if let Some(cover) = cover { pages.offer(0, &cover).await } else { Ok(()) };
    }
    for part in parts {
        if_found(api.remove(&part).await)?;
    }
    Ok(())
}
