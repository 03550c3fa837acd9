//! Gives each version number of an agent to one definition.
//!
//! On PostgreSQL, two requests that create the same version at once can both succeed, and the later replaces the earlier.

use serde_json::Map;
use sha2::{Digest, Sha256};

use crate::client::Api;
use crate::{Error, ErrorKind, Result, hex};

/// The key in an execution's `context`.
const KEY: &str = "conductor-ai:fingerprint";
/// How far below the highest version another process may still be creating its own.
const MAX_OVERTAKEN: usize = 8;

/// The number under which to create the workflow with this `fingerprint`. The `stored` versions come highest first.
pub(super) async fn version(api: &Api, agent: &str, fingerprint: &str, stored: &[u32]) -> Result<u32> {
    let key_of = |version: u32| format!("version-{}-{version}", hex(Sha256::digest(agent)));
    let is_ours = async |version| -> Result<Option<bool>> {
        Ok(api.first_offer(&key_of(version)).await?.map(|input| input["context"][KEY] == fingerprint))
    };
    let mut version = stored.first().copied().unwrap_or(0);
    for gap in (1..version).rev().take(MAX_OVERTAKEN).filter(|lower| !stored.contains(lower)) {
        if is_ours(gap).await? == Some(true) {
            return Ok(gap);
        }
    }
    loop {
        version += 1;
        api.offer(key_of(version), Map::from_iter([(KEY.to_owned(), fingerprint.into())])).await?;
        let lost = || {
            let problem =
                format!("the server has not reserved version {version} of `{agent}`; deploy it again");
            Error::new(ErrorKind::Deploy, problem)
        };
        if is_ours(version).await?.ok_or_else(lost)? {
            return Ok(version);
        }
    }
}
