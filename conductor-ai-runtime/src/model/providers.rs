//! Makes one attempt at a call, with the concessions that its provider needs.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use conductor_ai::__runtime::{Key, ModelSpec};
use conductor_ai::provider::{Live, Request, Response};
use conductor_ai::{ModelErrorKind, Secret};
use reqwest::Url;

use super::api::Outgoing;
use super::concession::Concession;
use super::endpoint::Endpoint;
use super::exchange::Exchange;
use super::failure::{Failure, Sequel};
use super::keys::{self, Tokens};
use super::rate;
use crate::client::http_client;
use crate::config::variable;
use crate::lock;

/// What the calls of one runtime share.
#[derive(Default)]
pub(crate) struct Providers {
    /// The user's own.
    http: Option<reqwest::Client>,
    /// By the origin of each endpoint.
    clients: Mutex<HashMap<String, reqwest::Client>>,
    /// What each model has needed, by its name and its URL.
    concessions: Mutex<HashMap<(String, Url), HashSet<Concession>>>,
    tokens: Tokens,
}

/// Says what keeps this process from calling `model`.
pub(crate) fn check(model: &ModelSpec) -> Result<(), String> {
    if model.provider.is_some() {
        return Ok(());
    }
    let endpoint = Endpoint::of(model, &variable)?;
    if !cfg!(feature = "tls") && endpoint.url.scheme() == "https" {
        return Err("it needs the `tls` feature of conductor-ai-runtime".to_owned());
    }
    keys::check(model, endpoint.row, &variable)
}

impl Providers {
    pub fn new(http: Option<reqwest::Client>) -> Self {
        Self { http, ..Self::default() }
    }

    /// Makes one attempt. `max_tokens` is the request's, if the user has set that.
    pub async fn call(
        &self,
        model: &ModelSpec,
        mut request: Request,
        max_tokens: Option<u32>,
        live: Live,
    ) -> Result<Response, Failure> {
        let mut keys: Vec<Secret> = request.api_key.iter().cloned().collect();
        let calling = async {
            let Some(Key::Source(source)) = &model.key else {
                return self.ask(model, request, max_tokens, &live).await;
            };
            loop {
                keys.push(self.tokens.get(source, keys.last()).await?);
                request.api_key = keys.last().cloned();
                match self.ask(model, request.clone(), max_tokens, &live).await {
                    // The token may have run out since it was fetched.
                    Err(failure)
                        if failure.error.kind() == ModelErrorKind::Unauthorized
                            && failure.sequel != Sequel::End
                            && keys.len() == 1 =>
                    {
                        rate::wait(model, &live).await
                    }
                    result => return result,
                }
            }
        };
        let result = calling.await;
        result.map_err(|failure| Failure { error: keys::masked(failure.error, model, &keys), ..failure })
    }

    async fn ask(
        &self,
        model: &ModelSpec,
        request: Request,
        max_tokens: Option<u32>,
        live: &Live,
    ) -> Result<Response, Failure> {
        if let Some(provider) = &model.provider {
            return Ok(provider.call((request, live.clone())).finish().await?);
        }
        let endpoint = Endpoint::for_request(model, &request.tuning, &variable)
            .map_err(|problem| Failure::new(ModelErrorKind::BadRequest, problem))?;
        let (http, name) = (self.client(&endpoint.url)?, (model.name.clone(), endpoint.url.clone()));
        let mut concessions: Vec<Concession> =
            lock(&self.concessions).get(&name).into_iter().flatten().cloned().collect();
        let outgoing =
            Outgoing { request: &request, model, endpoint: &endpoint, max_tokens, concessions: &[] };
        let mut exchange = Exchange::new(&Outgoing { concessions: &concessions, ..outgoing })?;
        loop {
            let failure =
                match exchange.make(&http, &Outgoing { concessions: &concessions, ..outgoing }, live).await {
                    // Only a call that works shows that they were needed.
                    Ok(response) => {
                        for concession in concessions.into_iter().filter(Concession::is_lasting) {
                            lock(&self.concessions).entry(name.clone()).or_default().insert(concession);
                        }
                        return Ok(response);
                    }
                    Err(failure) => failure,
                };
            let possible =
                Concession::after(&failure, endpoint.api, &exchange.body, request.answer_schema.as_ref());
            let changed = |concession: Concession| {
                let name = concession.name();
                let concessions = [&concessions[..], &[concession]].concat();
                let next = Exchange::new(&Outgoing { concessions: &concessions, ..outgoing }).ok()?;
                (next.body != exchange.body).then_some((name, concessions, next))
            };
            let Some(next) = possible.into_iter().filter(|new| !concessions.contains(new)).find_map(changed)
            else {
                return Err(failure);
            };
            tracing::warn!(model = model.name, "it has refused a request, and is asked {}", next.0);
            (_, concessions, exchange) = next;
            rate::wait(model, live).await;
        }
    }

    fn client(&self, url: &Url) -> Result<reqwest::Client, Failure> {
        let (mut clients, origin) = (lock(&self.clients), url.origin().ascii_serialization());
        if let Some(client) = self.http.as_ref().or(clients.get(&origin)) {
            return Ok(client.clone());
        }
        let client =
            http_client(url).map_err(|error| Failure::new(ModelErrorKind::Other, error.to_string()))?;
        Ok(clients.entry(origin).or_insert(client).clone())
    }
}
