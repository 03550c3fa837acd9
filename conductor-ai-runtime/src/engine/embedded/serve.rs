//! Serves all the runs of some agents that nobody else drives: new ones, those whose wait is over, and a dead process's.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Embedded;
use super::claim::Claim;
use super::store::Wanted;
use crate::engine::driver::{Stay, sleep_until};
use crate::engine::{RunRow, Served};
use crate::journal::{Millis, now};
use crate::{Result, random_id};

/// How often it looks for dead processes and for schedules that are due.
const BETWEEN_SWEEPS: Duration = Duration::from_millis(250);
/// Of one agent in one look, so that replicas share a backlog.
const MAX_TAKEN: usize = 32;
/// A run that needs other code waits this long for a process that has it.
const STRANDED_AFTER: Millis = 60_000;

struct Post {
    served: Served,
    wanted: Wanted,
    /// The highest version that has been compared with its own.
    compared: u32,
}

struct Server {
    engine: Arc<Embedded>,
    posts: Vec<Post>,
    stop: CancellationToken,
    drivers: JoinSet<()>,
}

impl Embedded {
    /// Then the steps that are running get the grace period.
    pub async fn serve(self: &Arc<Self>, agents: Vec<Served>, shutdown: impl Future) -> Result<()> {
        let stop = self.site.shutdown.child_token();
        let _stops = stop.drop_guard_ref();
        let mut posts = Vec::new();
        for served in agents {
            let (agent, version) = (served.version.program.name.clone(), served.version.number());
            let wanted = Wanted {
                agent,
                domain: self.site.domain(),
                build: self.site.build(),
                version,
                covered: Vec::new(),
            };
            posts.push(Post { served, wanted, compared: 0 });
        }
        for post in &posts {
            self.make_current(&post.served.version, Some(self.site.build())).await?;
        }
        let server = Server { engine: Arc::clone(self), posts, stop: stop.clone(), drivers: JoinSet::new() };
        let serving = self.site.tasks.spawn(server.serve());
        stop.run_until_cancelled(shutdown).await;
        stop.cancel();
        drop(serving.await);
        // It has handed its runs back by the time that this is answered.
        self.database.read(|_| Ok(())).await
    }
}

impl Server {
    async fn serve(mut self) {
        let (mut changes, mut next_sweep) = (self.engine.database.watch_all(), Instant::now());
        while !self.stop.is_cancelled() {
            changes.mark_unchanged();
            while self.drivers.try_join_next().is_some() {}
            let is_sweep = next_sweep <= Instant::now();
            next_sweep = if is_sweep { Instant::now() + BETWEEN_SWEEPS } else { next_sweep };
            let looked = self.look(is_sweep).await;
            if !self.engine.is_disconnected.swap(looked.is_err(), Ordering::Relaxed)
                && let Err(error) = &looked
            {
                tracing::error!(%error, "no runs can be taken up, until the database works again");
            }
            let has_room = looked.is_ok() && self.room() > 0;
            tokio::select! {
                _ = changes.changed(), if has_room => {}
                () = sleep_until(looked.unwrap_or(None)), if has_room => {}
                Some(_) = self.drivers.join_next(), if !has_room => {}
                () = tokio::time::sleep_until(next_sweep) => {}
                () = self.stop.cancelled() => {}
            }
        }
        while self.drivers.join_next().await.is_some() {}
    }

    fn room(&self) -> usize {
        self.engine.site.config.max_tasks.saturating_sub(self.drivers.len())
    }

    /// Gives the time at which the next run needs a driver.
    async fn look(&mut self, is_sweep: bool) -> Result<Option<Millis>> {
        let engine = Arc::clone(&self.engine);
        if is_sweep {
            for owner in engine.database.read(super::store::Store::dead_owners).await? {
                engine.database.write_lightly(move |store| store.release_all_of(&owner)).await?;
            }
            for post in &mut self.posts {
                post.compare_versions(&engine).await?;
                engine.fire_schedules(&post.wanted.agent).await?;
            }
        }
        let mut next = None;
        for index in 0..self.posts.len() {
            let (wanted, limit) = (self.posts[index].wanted.clone(), self.room().min(MAX_TAKEN));
            let unserved = engine
                .database
                .read(move |store| store.unserved(&wanted, now() - STRANDED_AFTER, limit))
                .await?;
            let (due, later): (Vec<_>, Vec<_>) =
                unserved.into_iter().partition(|row| row.standing.wake <= Some(now()));
            next = next.into_iter().chain(later.iter().filter_map(|row| row.standing.wake)).min();
            if !due.is_empty() {
                self.take(due, index).await?;
            }
        }
        Ok(next)
    }

    /// Those of the `runs` that another process does not get first.
    async fn take(&mut self, runs: Vec<RunRow>, post: usize) -> Result<()> {
        let claiming = self.engine.database.write_lightly(move |store| {
            let claimed = |row: RunRow| {
                let token = random_id();
                store.claim(row.number, &token).map(|is_ours| is_ours.then_some((row, token))).transpose()
            };
            runs.into_iter().filter_map(claimed).collect::<Result<Vec<_>, _>>()
        });
        for (row, token) in claiming.await? {
            let (engine, served) = (Arc::clone(&self.engine), self.posts[post].served.clone());
            let (claim, stay) = (Claim::new(&engine, &row, token), Stay::WhileBusy(self.stop.clone()));
            self.drivers.spawn(async move { engine.drive_claimed(served, claim, stay).await });
        }
        Ok(())
    }
}

impl Post {
    async fn compare_versions(&mut self, engine: &Embedded) -> Result<()> {
        let agent = self.wanted.agent.clone();
        let highest = engine.database.read(move |store| store.highest_version(&agent)).await?;
        for number in self.compared + 1..=highest.unwrap_or(0) {
            let other = engine.version(&self.wanted.agent, Some(number)).await?;
            self.wanted.covered.extend(self.served.lack_for(&other.program).is_none().then_some(number));
            self.compared = number;
        }
        Ok(())
    }
}
