//! Calls a hosted model's provider. It knows nothing of tasks or runs.

mod access;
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
use crate::client::http_client;
use crate::lock;

/// What the calls of one runtime share.
#[derive(Default)]
pub(crate) struct Providers {
    /// By the origin of a base URL that is not the provider's own.
    clients: Mutex<HashMap<Option<String>, Client>>,
    /// The models that have refused to enforce an answer's schema, each with that schema.
    unenforced: Mutex<HashSet<(String, String)>>,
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

    /// Only a refusal tells which models cannot enforce a schema. The answer is checked either way.
    async fn call_built_in(
        &self,
        model: &ModelSpec,
        mut request: Request,
        live: &Live,
    ) -> Result<Response, ModelError> {
        let access =
            Access::of(model).map_err(|problem| ModelError::new(ModelErrorKind::BadRequest, problem))?;
        let client = self.client(&access)?;
        if let Some(schema) = &request.answer_schema {
            let pair = (model.name.clone(), schema.to_string());
            if !lock(&self.unenforced).contains(&pair) {
                match quietly(stream::call(&client, &access, &request, live)).await {
                    Err(error) if failure::is_about_answer_schema(&error) => {
                        tracing::warn!(
                            model = model.name,
                            "it cannot enforce the answer's schema, so answers are only checked"
                        );
                        lock(&self.unenforced).insert(pair);
                    }
                    result => return result,
                }
            }
        }
        request.answer_schema = None;
        quietly(stream::call(&client, &access, &request, live)).await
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
