//! Sends answers and messages to a run of the embedded engine.

use std::sync::Arc;

use crate::embedded::Engine;
use crate::journal::{Answer, Id};
use crate::machine::Mail;
use crate::protocol::limits::MAX_REPLY_BYTES;
use crate::{Error, Result};

/// Where the answer to a wait goes.
#[derive(Clone)]
pub(super) struct EmbeddedWait {
    pub engine: Arc<Engine>,
    pub step: Id,
}

impl EmbeddedWait {
    /// Says whether it was still open.
    pub async fn answer(&self, run: &str, answer: Answer) -> Result<bool> {
        let given = serde_json::json!(answer);
        check_mail(&given, "an answer").map_err(|error| error.of_run(run))?;
        Ok(self.engine.send(run, Mail::Answer(self.step, answer)).await?.is_ok())
    }
}

/// A journal could not be read back with a deeper value in it.
pub(super) fn check_mail(value: &serde_json::Value, what: &str) -> Result<()> {
    const MAX_DEPTH: usize = crate::protocol::limits::MAX_RESULT_DEPTH - 10;
    if conductor_ai::__runtime::is_too_deep(value, MAX_DEPTH) || value.to_string().len() > 2 * MAX_REPLY_BYTES
    {
        let limit = 2 * MAX_REPLY_BYTES;
        return Err(Error::invalid(format!(
            "{what} may take {limit} bytes, and be {MAX_DEPTH} levels deep; send less"
        )));
    }
    Ok(())
}
