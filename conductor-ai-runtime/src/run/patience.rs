//! Reading a run through an outage.

use backon::Retryable;

use crate::client::patient_backoff;
use crate::{Error, Result};

/// Rides out an outage of any length, which is logged once.
pub(super) async fn patiently<T, Fut: Future<Output = Result<T>>>(request: impl FnMut() -> Fut) -> Result<T> {
    let mut is_logged = false;
    let log = |error: &Error, _| {
        if !std::mem::replace(&mut is_logged, true) {
            tracing::warn!(%error, "cannot read the run; retrying until it works");
        }
    };
    request.retry(patient_backoff()).when(Error::is_retryable).notify(log).await
}
