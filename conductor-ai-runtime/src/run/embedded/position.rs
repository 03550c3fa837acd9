//! How much of a journal a reader has been told.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::journal::Id;
use crate::run::position::{Told, decoded, no_position};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Position {
    /// Tells it from the positions of other runs.
    #[serde(rename = "r")]
    run: Told,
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

    pub fn to_text(&self) -> String {
        URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).unwrap_or_default())
    }
}
