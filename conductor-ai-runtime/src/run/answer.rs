//! A run's answer as a value of the caller's type.

use serde::de::DeserializeOwned;

use crate::{Error, ErrorKind, Result, RunResult};

impl RunResult {
    /// The answer, read as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.text).map_err(|error| {
            Error::new(
                ErrorKind::Decode,
                format!("the answer is not a `{}`: {error}", std::any::type_name::<T>()),
            )
            .of_run(&self.execution_id)
            .with_source(error)
        })
    }
}
