//! The result of a run on Conductor.

use super::result::{finished, progress};
use crate::client::{Api, Execution};
use crate::earlier::{Earlier, complete};
use crate::machine::{Env, Run};
use crate::{Result, RunResult};

/// The answer of a run that has ended, or the error that says why it has none.
pub(super) async fn conclude(api: &Api, id: &str, execution: &Execution) -> Result<RunResult> {
    let run = ended_run(api, id, execution).await?;
    let mut result = progress(id, &run, Env::unknown());
    complete(&mut result, execution).map_err(|error| error.of_run(id))?;
    finished(result, &run, Env::unknown())
}

pub(super) async fn ended_run(api: &Api, id: &str, execution: &Execution) -> Result<Run> {
    Ok(Earlier::ended(api, id, execution).await.map_err(|error| error.of_run(id))?.run())
}
