//! Sends one request, and reads its reply.

use std::time::SystemTime;

use conductor_ai::provider::{Live, Response};
use conductor_ai::{ModelApi, ModelError, ModelErrorKind, ModelReply};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::api::{Codec, Outgoing, codec};
use super::catalog::Host;
use super::concession::Concession;
use super::draft::Draft;
use super::events::Events;
use super::failure::Failure;
use super::json::{InOrder, merge};
use super::original::Original;
use super::turns::is_fit_id;
use super::{aws, keys, rate};
use crate::config::variable;

/// A provider pauses after some ten calls of its own tools.
const MAX_PAUSES: usize = 20;

pub(super) struct Exchange {
    codec: Box<dyn Codec>,
    pub body: Value,
}

impl Exchange {
    pub fn new(outgoing: &Outgoing<'_>) -> Result<Self, ModelError> {
        let mut codec = codec(outgoing.endpoint.api);
        let mut body = codec.write(outgoing)?;
        outgoing.model.extra_body.iter().for_each(|fields| merge(&mut body, fields.clone()));
        Ok(Self { codec, body })
    }

    pub async fn make(
        &mut self,
        http: &reqwest::Client,
        outgoing: &Outgoing<'_>,
        live: &Live,
    ) -> Result<Response, Failure> {
        let mut draft = Draft::new(live.clone());
        let heard = self.hear(http, outgoing, live, &mut draft).await;
        heard
            .and_then(|()| self.response(outgoing, &mut draft))
            .map_err(|failure| Failure { usage: draft.usage, ..failure })
    }

    async fn hear(
        &mut self,
        http: &reqwest::Client,
        outgoing: &Outgoing<'_>,
        live: &Live,
        draft: &mut Draft,
    ) -> Result<(), Failure> {
        for _ in 0..=MAX_PAUSES {
            let body = serde_json::to_vec(&InOrder(&self.body, &[])).map_err(|error| unsendable(&error))?;
            let request =
                http.post(outgoing.endpoint.url.clone()).headers(headers(outgoing, &body)?).body(body);
            let response = request.send().await.map_err(|error| Failure::of_transport(&error))?;
            let mut events = Events::of(response, live.clone()).await?;
            while !draft.is_whole
                && let Some((event, bytes)) = events.next().await?
            {
                let failure = Failure::in_event(&event);
                // One that fails may still say what the reply has cost.
                self.codec.read(event, bytes, draft);
                failure.map_or_else(|| draft.check_size(), Err)?;
            }
            // Some copies of an API give no reason for the end.
            if events.has_ended_well() && draft.ending.is_none() && draft.has_heard() {
                draft.ending = Some("stop".to_owned());
            }
            events.close().await;
            if !self.codec.resume(&mut self.body, draft) {
                return Ok(());
            }
            rate::wait(outgoing.model, live).await;
        }
        Err(Failure::new(
            ModelErrorKind::Other,
            format!(
                "it has paused its reply more than {MAX_PAUSES} times; limit the uses of its `provider_tool`"
            ),
        ))
    }

    fn response(&mut self, outgoing: &Outgoing<'_>, draft: &mut Draft) -> Result<Response, Failure> {
        let (parts, mut reply) = (self.codec.finish(draft), ModelReply::default());
        let binding = self.codec.binding(&parts);
        let mut original = Original::apart(outgoing.endpoint.api, parts, &mut reply);
        (original.binding, original.is_fresh_start) =
            (binding, outgoing.concessions.contains(&Concession::FreshStart));
        // Only a reply that is known to be the model's own goes back with ids that look unfit.
        let has_odd_ids = reply.tool_calls.iter().any(|call| !is_fit_id(&call.id, outgoing.endpoint));
        draft.finish(reply, original, has_odd_ids)
    }
}

fn headers(outgoing: &Outgoing<'_>, body: &[u8]) -> Result<HeaderMap, ModelError> {
    let Outgoing { request, model, endpoint, .. } = *outgoing;
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
    let mut set = |name: &str, value: &str| {
        let mut value = HeaderValue::from_str(value).map_err(|error| unsendable(&error))?;
        value.set_sensitive(true);
        headers.insert(name.parse::<HeaderName>().map_err(|error| unsendable(&error))?, value);
        Ok::<_, ModelError>(())
    };
    if endpoint.api == ModelApi::Messages && endpoint.row.host != Host::Vertex {
        set("anthropic-version", "2023-06-01")?;
    }
    match &request.api_key {
        Some(key) => {
            let (name, value) = keys::header(model, endpoint, key);
            set(name, &value)?;
        }
        None if endpoint.row.host == Host::Bedrock => {
            let signed = aws::signature(&endpoint.url, body, SystemTime::now(), &variable);
            signed
                .map_err(|error| unsendable(&error))?
                .iter()
                .try_for_each(|(name, value)| set(name, value))?;
        }
        None => {}
    }
    model.headers.filled(|_| String::new()).try_for_each(|(name, value)| set(name, &value))?;
    Ok(headers)
}

fn unsendable(cause: &dyn std::fmt::Display) -> ModelError {
    ModelError::new(
        ModelErrorKind::BadRequest,
        format!("the request cannot be made ({cause}); check the key"),
    )
}
