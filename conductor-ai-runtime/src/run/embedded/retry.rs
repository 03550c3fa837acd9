//! Has a failed run go on, with a further span.

use super::EmbeddedRun;
use super::trace::RunSpan;
use crate::Result;

impl EmbeddedRun {
    pub async fn retry(&self) -> Result<Self> {
        let served = match &self.agent {
            Some(agent) => Some(self.engine.prepare(agent).await?),
            None => None,
        };
        let row = self.row().await?;
        if row.is_stateful && served.is_none() {
            return Err(crate::deploy::stateful_elsewhere(&row.agent).of_run(&self.id));
        }
        let span = RunSpan::resume(&self.engine, &self.id).await;
        let retried = self.engine.retry(&self.id, served.as_ref()).await?;
        RunSpan::follow(span, retried.map(|()| self.clone()).map_err(|refused| self.refusal(&refused)))
    }
}
