//! What one attempt runs user code with, and the credentials that it has been given.

use std::sync::{Arc, Mutex};

use conductor_ai::__runtime::{Work, reworded, traced_to_setup};
use conductor_ai::{CredentialError, Secret, ToolContext, ToolError};

use super::{Kit, Secrets};
use crate::lock;
use crate::mask::Mask;
use crate::worker::Attempt;

pub(crate) struct Harness {
    pub kit: Arc<Kit>,
    pub attempt: Attempt,
    /// Those that the engine has.
    delivered: Secrets,
    /// Those that resolvers have given.
    resolved: Mutex<Secrets>,
}

impl Harness {
    pub fn new(kit: Arc<Kit>, attempt: Attempt, delivered: Secrets) -> Self {
        Self { kit, attempt, delivered, resolved: Mutex::default() }
    }

    pub async fn run<T: Send + 'static>(&self, work: Work<Result<T, ToolError>>) -> Result<T, ToolError> {
        self.attempt.run(work).await
    }

    pub fn delivered(&self, name: &str) -> Result<Secret, CredentialError> {
        let found = self.delivered.get(name).filter(|secret| !secret.expose().is_empty());
        found.cloned().ok_or_else(|| (self.kit.missing)(name))
    }

    /// The outer error is that of its resolver, which gets a `bare` context. The inner one says that there is none.
    pub async fn credential(
        &self,
        name: &str,
        bare: &(dyn Fn() -> ToolContext + Sync),
    ) -> Result<Result<Secret, ToolError>, ToolError> {
        let Some(resolve) = self.kit.resolvers.get(name) else {
            return Ok(self.delivered(name).map_err(Into::into));
        };
        if let Some(known) = lock(&self.resolved).get(name) {
            return Ok(Ok(known.clone()));
        }
        let (resolve, ctx) = (Arc::clone(resolve), bare());
        let own = ctx.clone().into();
        let resolving = Work::Async(Box::pin(async move { resolve(own).await }));
        let given = self.run(resolving).await.map_err(|error| traced_to_setup(&ctx, error));
        let given = given.map_err(|error| blame(&format!("the resolver of `{name}`"), &error))?;
        let given = given.filter(|secret| !secret.expose().is_empty());
        lock(&self.resolved).extend(given.clone().map(|secret| (name.to_owned(), secret)));
        Ok(given
            .ok_or_else(|| ToolError::terminal(format!("the credential `{name}` is missing for this user"))))
    }

    /// All that are `declared`, and no others.
    pub async fn credentials(
        &self,
        declared: &std::collections::BTreeSet<String>,
        bare: &(dyn Fn() -> ToolContext + Sync),
    ) -> Result<Secrets, ToolError> {
        let mut credentials = Secrets::new();
        for name in declared {
            credentials.insert(name.clone(), self.credential(name, bare).await??);
        }
        Ok(credentials)
    }

    pub fn mask(&self) -> Mask {
        let resolved = lock(&self.resolved);
        Mask::new(self.delivered.iter().chain(&*resolved).map(|(name, secret)| (name, secret.expose())))
    }
}

/// The same error, saying whose it is.
pub(crate) fn blame(culprit: &str, error: &ToolError) -> ToolError {
    reworded(error, format!("{culprit} failed: {error}"))
}
