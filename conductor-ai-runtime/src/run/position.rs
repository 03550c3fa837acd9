//! How much of a journal a reader has been told.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::journal::Id;
use crate::{Error, Result};

const MAX_BYTES: usize = 64 * 1024;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Position {
    /// Tells it from the positions of other runs.
    #[serde(rename = "r")]
    run: Told,
    /// The same for a deleted run that has had its id.
    #[serde(rename = "n", default, skip_serializing_if = "Option::is_none")]
    nonce: Option<Told>,
    /// The entries whose events have all been told, and how many of the next one's.
    #[serde(rename = "j")]
    pub told: (usize, usize),
    /// The text and the reasoning of each reply that is still open.
    #[serde(rename = "s", default, skip_serializing_if = "BTreeMap::is_empty")]
    pub replies: BTreeMap<Id, [Told; 2]>,
    /// The number of the latest progress of each call that is still open.
    #[serde(rename = "p", default, skip_serializing_if = "BTreeMap::is_empty")]
    pub progress: BTreeMap<Id, u64>,
}

impl Position {
    /// An empty `text` is the start.
    pub fn parse(text: &str, run: &str) -> Result<Self> {
        let start = Self { run: Told::default().and(run), ..Self::default() };
        if text.trim().is_empty() {
            return Ok(start);
        }
        decoded::<Self>(text).filter(|position| position.run == start.run).ok_or_else(|| no_position(run))
    }

    /// For once its run has been read.
    pub fn pin(&mut self, run: &str, nonce: Option<&str>) -> Result<()> {
        let own = nonce.map(|nonce| Told::default().and(nonce));
        if std::mem::replace(&mut self.nonce, own).is_some_and(|given| Some(given) != own) {
            return Err(no_position(run));
        }
        Ok(())
    }

    pub fn to_text(&self) -> String {
        URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).unwrap_or_default())
    }
}

/// The length and the FNV-1a hash of a text, which grow with it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Told(usize, u32);

impl Default for Told {
    fn default() -> Self {
        Self(0, 0x811c_9dc5)
    }
}

impl Told {
    pub fn len(self) -> usize {
        self.0
    }

    pub fn and(self, text: &str) -> Self {
        let hash = text.bytes().fold(self.1, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        Self(self.0.saturating_add(text.len()), hash)
    }

    /// Whether it is how `whole` begins.
    pub fn begins(self, whole: &str) -> bool {
        whole.get(..self.0).is_some_and(|start| Self::default().and(start) == self)
    }
}

pub(super) fn decoded<T: DeserializeOwned>(text: &str) -> Option<T> {
    let text = Some(text.trim()).filter(|text| text.len() <= MAX_BYTES)?;
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(text).ok()?).ok()
}

pub(super) fn no_position(run: &str) -> Error {
    Error::invalid(format!(
        "that is no position in run {run}; give that of one of its events, or an empty one"
    ))
    .of_run(run)
}
