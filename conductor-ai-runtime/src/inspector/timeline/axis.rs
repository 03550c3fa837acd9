//! The time that bars are drawn on. A wait of a day would leave nothing to see of the other steps, so it is shortened.

use serde::Serialize;

use crate::journal::Millis;
use crate::machine::Run;

/// A stretch in which nothing is at work may be this long, or else such a part of all work before it.
const MIN_IDLE_ROOM: Millis = 500;
const PARTS_OF_WORK: Millis = 5;

#[derive(Clone, Copy, Default, Serialize)]
pub(in crate::inspector) struct Axis {
    /// That of the latest entry, from the start of the run.
    pub time: Millis,
    /// Where that is drawn.
    pub place: Millis,
    /// How much further the next entry can be drawn, if nothing is at work.
    room: Option<Millis>,
    #[serde(skip)]
    worked: Millis,
}

impl Axis {
    pub(super) fn move_to(&mut self, time: Millis) {
        let passed = time.saturating_sub(self.time);
        self.time = time;
        self.place = self.place.saturating_add(passed.min(self.room.unwrap_or(passed)));
        self.worked = self.worked.saturating_add(if self.room.is_none() { passed } else { 0 });
    }

    /// The `run` has the latest entry.
    pub(super) fn look_at(&mut self, run: &Run) {
        let is_idle = run.work().next().is_none();
        self.room = is_idle.then(|| (self.worked / PARTS_OF_WORK).max(MIN_IDLE_ROOM));
    }
}
