//! How often the queues are looked at.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::lock;

const QUICKEST: Duration = Duration::from_millis(10);
const SLOWEST: Duration = Duration::from_millis(125);
/// This many looks in the time that a task takes to come add at most that share to the time.
const LOOKS_PER_WAIT: u32 = 8;
const SHORTEST_WAIT: Duration = QUICKEST.saturating_mul(LOOKS_PER_WAIT);

/// Quick while tasks follow each other closely, and slow while they are far apart or do not come.
pub(super) struct Pace {
    rhythm: Mutex<Rhythm>,
    quickened: Notify,
}

struct Rhythm {
    last_work: Instant,
    /// How long tasks have lately taken to come.
    usual_wait: Duration,
}

impl Pace {
    pub fn new() -> Self {
        let rhythm = Mutex::new(Rhythm { last_work: Instant::now(), usual_wait: SHORTEST_WAIT });
        Self { rhythm, quickened: Notify::new() }
    }

    /// A run has begun, and may have a task at any moment.
    pub fn expect_work(&self) {
        self.quicken(|_| SHORTEST_WAIT);
    }

    /// One long wait says little about the next, so it only doubles the usual one.
    pub fn note_tasks(&self) {
        self.quicken(|rhythm| rhythm.last_work.elapsed().clamp(SHORTEST_WAIT, rhythm.usual_wait * 2));
    }

    /// By the time that the server has taken a result, it has queued any task that follows directly.
    pub fn note_result(&self) {
        self.quicken(|rhythm| rhythm.usual_wait);
    }

    /// Waits until the next look is due.
    pub async fn pause(&self) {
        let wait = {
            let rhythm = lock(&self.rhythm);
            rhythm.last_work.elapsed().max(rhythm.usual_wait)
        };
        let due = Instant::now() + (wait / LOOKS_PER_WAIT).min(SLOWEST);
        tokio::time::sleep(QUICKEST).await;
        drop(tokio::time::timeout_at(due, self.quickened.notified()).await);
    }

    fn quicken(&self, usual_wait: impl FnOnce(&Rhythm) -> Duration) {
        let mut rhythm = lock(&self.rhythm);
        *rhythm = Rhythm { usual_wait: usual_wait(&rhythm), last_work: Instant::now() };
        self.quickened.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the looks that it takes to find a task that comes after `wait`, and how late it is found.
    async fn turn(pace: &Pace, wait: Duration) -> (u32, Duration) {
        let (comes, mut looks) = (Instant::now() + wait, 0);
        while Instant::now() < comes {
            pace.pause().await;
            looks += 1;
        }
        pace.note_tasks();
        pace.note_result();
        (looks, comes.elapsed())
    }

    async fn next_pause(pace: &Pace) -> Duration {
        let began = Instant::now();
        pace.pause().await;
        began.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn slower_turns_take_no_more_looks_and_are_found_within_a_share_of_their_time() {
        for wait in [100, 400, 1000].map(Duration::from_millis) {
            let pace = Pace::new();
            for _ in 0..4 {
                turn(&pace, wait).await;
            }
            let (looks, late) = turn(&pace, wait).await;
            assert!(looks <= LOOKS_PER_WAIT + 1 && late <= wait / 7, "{wait:?}: {looks}, {late:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_quiet_hour_does_not_slow_the_turns_after_it() {
        let pace = Pace::new();
        tokio::time::sleep(Duration::from_secs(3600)).await;
        assert_eq!(next_pause(&pace).await, SLOWEST);
        pace.note_tasks();
        assert_eq!([next_pause(&pace).await, next_pause(&pace).await], [QUICKEST, QUICKEST * 2]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_result_at_any_moment_of_a_long_pause_ends_it() {
        for moment in [0, 5, 50].map(Duration::from_millis) {
            let pace = Pace::new();
            tokio::time::sleep(Duration::from_secs(60)).await;
            let deliver = async {
                tokio::time::sleep(moment).await;
                pace.note_result();
            };
            assert_eq!(tokio::join!(next_pause(&pace), deliver).0, moment.max(QUICKEST));
        }
    }
}
