//! A run that is queued behind another of its conversation.

use conductor_ai::__runtime::BoxFuture;

use super::{Engine, Journal};
use crate::client::patiently;
use crate::journal::{Failure, Output};
use crate::machine::Report;
use crate::protocol::shedding::make_room;
use crate::{Error, Result};

impl Engine {
    /// The run with this `id`, and those that it is queued behind. The last is the latest that has begun.
    pub async fn queue_from(&self, id: &str) -> Result<Vec<Journal>> {
        let (mut queue, mut next) = (Vec::new(), Some(id.to_owned()));
        while let Some(id) = next {
            let journal = self.load(&id).await?;
            next = journal.run.behind().map(str::to_owned);
            queue.push(journal);
        }
        Ok(queue)
    }

    /// Gives what the run with this `id` leaves, once it has ended.
    pub(super) fn wait_behind(self, mut id: String) -> BoxFuture<Report> {
        let waiting = async move {
            loop {
                let journal = patiently(|| self.load_at_end(&id)).await?;
                // It has ended before its turn.
                if let Some(earlier) = journal.run.behind() {
                    earlier.clone_into(&mut id);
                    continue;
                }
                let mut left = journal.run.left(journal.env());
                make_room(&mut left.messages, usize::MAX).map_err(Error::invalid)?;
                return Ok(Output::Continued(Box::new(left)));
            }
        };
        Box::pin(async move {
            waiting.await.map_err(|error: Error| {
                Box::new(Failure { message: error.to_string(), ..Failure::default() })
            })
        })
    }

    async fn load_at_end(&self, id: &str) -> Result<Journal> {
        let (_, mut feed) = self.follow(id).await?;
        feed.skip_progress();
        loop {
            let standing = feed.row().await?.standing;
            if standing.ended.is_some() {
                return self.load(id).await;
            }
            feed.until_changed(standing.deadline).await?;
        }
    }
}
