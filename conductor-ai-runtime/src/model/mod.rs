//! Calls a hosted model's provider. It knows nothing of tasks or runs.

mod access;
mod completions;
mod extra;
mod failure;
mod frames;
mod messages;
mod request;
mod responses;
pub(crate) mod retry;
mod stream;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use conductor_ai::__runtime::{ModelSpec, Work};
use conductor_ai::provider::{Live, Request, Response};
use conductor_ai::{ModelError, ModelErrorKind};
use genai::Client;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, dispatcher};

use self::access::Access;
pub(crate) use self::access::{check, key_of};
use self::extra::Extra;
use crate::client::http_client;
use crate::lock;

/// What the calls of one runtime share.
#[derive(Default)]
pub(crate) struct Providers {
    /// By the origin of a base URL that is not the provider's own.
    clients: Mutex<HashMap<Option<String>, Client>>,
    /// What has been refused, each with the model's name.
    refused: Mutex<HashSet<(String, Extra)>>,
}

impl Providers {
    /// Prepares one attempt.
    pub fn call(
        self: &Arc<Self>,
        model: &ModelSpec,
        request: Request,
        live: Live,
    ) -> Work<Result<Response, ModelError>> {
        if let Some(provider) = &model.provider {
            return provider.call((request, live));
        }
        let (providers, model) = (Arc::clone(self), model.clone());
        Work::Async(Box::pin(async move { providers.call_built_in(&model, request, &live).await }))
    }

    async fn call_built_in(
        &self,
        model: &ModelSpec,
        mut request: Request,
        live: &Live,
    ) -> Result<Response, ModelError> {
        let access =
            Access::of(model).map_err(|problem| ModelError::new(ModelErrorKind::BadRequest, problem))?;
        let client = self.client(&access)?;
        let is_known = |extra: &Extra| lock(&self.refused).contains(&(model.name.clone(), extra.clone()));
        let (unwanted, mut extras): (Vec<_>, Vec<_>) =
            Extra::all_in(&request).into_iter().partition(is_known);
        for extra in unwanted {
            extra.remove_from(&mut request);
        }
        let mut dropped = Vec::new();
        loop {
            let result = quietly(stream::call(&client, &access, &request, live)).await;
            let is_refused =
                |extra: &mut Extra| result.as_ref().is_err_and(|error| extra.is_refused_by(error));
            let Some(extra) = extras.extract_if(.., is_refused).next() else {
                // Only a call that works without them shows that they were the cause.
                lock(&self.refused).extend(dropped.into_iter().filter(|_| result.is_ok()));
                return result;
            };
            tracing::warn!(model = model.name, "it refuses {}, and is asked without", extra.name());
            extra.remove_from(&mut request);
            dropped.push((model.name.clone(), extra));
        }
    }

    fn client(&self, access: &Access) -> Result<Client, ModelError> {
        let origin = access.base_url.as_ref().map(|url| url.origin().ascii_serialization());
        let mut clients = lock(&self.clients);
        if let Some(client) = clients.get(&origin) {
            return Ok(client.clone());
        }
        let failed = |error: String| ModelError::new(ModelErrorKind::Other, error);
        let http = http_client(access.base_url.as_ref()).map_err(|error| failed(error.to_string()))?;
        let client =
            Client::builder().with_reqwest(http).build().map_err(|error| failed(error.to_string()))?;
        Ok(clients.entry(origin).or_insert(client).clone())
    }
}

/// `genai` logs URLs and whole error bodies, which may repeat a key.
async fn quietly<T>(future: impl Future<Output = T>) -> T {
    // Setting any subscriber, even none, would end the program's fallback to the `log` crate.
    if dispatcher::get_default(Dispatch::is::<NoSubscriber>) {
        future.await
    } else {
        future.with_subscriber(Dispatch::none()).await
    }
}
