//! Asking the server through an outage.

use backon::Retryable;

use super::patient_backoff;
use crate::{Error, Result};

/// Rides out an outage of any length, which is logged once.
pub(crate) async fn patiently<T, Fut: Future<Output = Result<T>>>(request: impl FnMut() -> Fut) -> Result<T> {
    let mut is_logged = false;
    let log = |error: &Error, _| {
        if !std::mem::replace(&mut is_logged, true) {
            tracing::warn!(%error, "cannot reach the run; retrying until it works");
        }
    };
    request.retry(patient_backoff()).when(Error::is_retryable).notify(log).await
}
