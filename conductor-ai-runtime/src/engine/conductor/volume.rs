//! A server gives one page to a request, so a long journal is also kept in volumes, each a copy of many pages.
//!
//! They are only a cache. A reader who finds none reads the pages.

use super::page::{Page, Pages};
use crate::Result;

/// The volume with the number `n` leads to the end of the first `n` times so many pages.
pub(super) const PAGES_IN_VOLUME: usize = 64;
/// Larger pages are as quick to read by themselves.
pub(super) const MAX_VOLUME_BYTES: usize = 2 << 20;

/// The volumes of the run that has these pages.
#[derive(Clone, Copy)]
pub(super) struct Volumes<'a>(pub Pages<'a>);

impl Volumes<'_> {
    pub async fn read(self, number: usize) -> Result<Option<Page>> {
        Pages { unique: &self.series(), ..self.0 }.read(number).await
    }

    pub async fn write(self, number: usize, volume: &Page) -> Result<()> {
        // Its parts are found and deleted with those of the pages.
        let cover = self.0.cover(volume).await?;
        Pages { unique: &self.series(), ..self.0 }.offer(number, &cover).await
    }

    /// Of the executions that a journal of so many `pages` may have.
    pub fn ids(self, pages: usize) -> Vec<String> {
        let series = Pages { unique: &self.series(), ..self.0 };
        (1..=pages / PAGES_IN_VOLUME).map(|number| series.id_of(number)).collect()
    }

    fn series(self) -> String {
        format!("{}-volume", self.0.unique)
    }
}
