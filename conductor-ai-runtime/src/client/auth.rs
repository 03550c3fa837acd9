//! The token that signs each request.

use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::RequestBuilder;
use reqwest::header::{HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use super::{Api, REQUEST_TIMEOUT};
use crate::config::Auth;
use crate::{Error, ErrorKind, Result};

const KEY_TOKEN_LIFETIME: Duration = Duration::from_secs(45 * 60);
const SOURCE_TOKEN_LIFETIME: Duration = Duration::from_secs(60);
/// How long a refused key is left alone, however many requests want a token.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);

/// Shared, so that a request can say which token was refused. It is empty from a server that has no
/// route for tokens, which is asked again too if it then refuses a request.
pub(super) type Token = Arc<Option<HeaderValue>>;

pub(super) struct Tokens {
    auth: Auth,
    header: HeaderName,
    latest: Mutex<Option<Fetched>>,
}

struct Fetched {
    /// An error is the refusal's message.
    token: Result<Token, String>,
    until: Instant,
}

impl Tokens {
    pub fn new(auth: Auth) -> Result<Self> {
        let name = if let Auth::Source { header, .. } = &auth { header.trim() } else { "x-authorization" };
        let header = name.parse().map_err(|_| {
            Error::invalid("`token_source` takes a header's name first, such as `Authorization`")
        })?;
        Ok(Self { auth, header, latest: Mutex::new(None) })
    }

    /// A token other than `refused`. Requests that need a new one at the same time share one fetch.
    pub async fn current(&self, api: &Api, refused: Option<&Token>) -> Result<Option<Token>> {
        if matches!(self.auth, Auth::None) {
            return Ok(None);
        }
        let mut latest = self.latest.lock().await;
        let is_refused = |fetched: &Fetched| matches!((&fetched.token, refused), (Ok(token), Some(refused)) if Arc::ptr_eq(token, refused));
        let fetched =
            match latest.take().filter(|fetched| Instant::now() < fetched.until && !is_refused(fetched)) {
                Some(fetched) => fetched,
                None => self.fetch(api).await?,
            };
        let token = latest.insert(fetched).token.clone();
        token.map(Some).map_err(|message| Error::new(ErrorKind::Unauthorized, message))
    }

    pub fn sign(&self, request: RequestBuilder, token: Option<&Token>) -> RequestBuilder {
        match token.and_then(|token| token.as_ref().as_ref()) {
            Some(value) => request.header(&self.header, value),
            None => request,
        }
    }

    async fn fetch(&self, api: &Api) -> Result<Fetched> {
        #[derive(Deserialize)]
        struct Reply {
            token: String,
        }
        let (text, lifetime) = match &self.auth {
            Auth::None => (Ok(None), KEY_TOKEN_LIFETIME),
            Auth::Key { key, secret } => {
                let request = api.post(&["token"], &json!({"keyId": key, "keySecret": secret.expose()}));
                let text = match request
                    .successful(request.transmit(request.body.as_deref(), |request| request).await?)
                    .await
                {
                    Ok(response) => Ok(Some(request.parse::<Reply>(&api.text_of(response).await?)?.token)),
                    Err(error) if error.status() == Some(404) => Ok(None),
                    Err(error) if error.is_retryable() => return Err(error),
                    Err(_) => {
                        Err("the server refused the key; check CONDUCTOR_AUTH_KEY and CONDUCTOR_AUTH_SECRET"
                            .to_owned())
                    }
                };
                (text, KEY_TOKEN_LIFETIME)
            }
            Auth::Source { fetch, .. } => {
                let text = tokio::time::timeout(REQUEST_TIMEOUT, fetch())
                    .await
                    .unwrap_or_else(|elapsed| Err(elapsed.into()));
                let failed =
                    |error| Error::new(ErrorKind::Unreachable, format!("the token source failed: {error}"));
                (Ok(Some(text.map_err(failed)?)), SOURCE_TOKEN_LIFETIME)
            }
        };
        let token = text.and_then(|text| text.as_deref().map(header_value).transpose()).map(Arc::new);
        let until = Instant::now() + if token.is_ok() { lifetime } else { PAUSE_AFTER_REFUSAL };
        Ok(Fetched { token, until })
    }
}

fn header_value(text: &str) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::from_str(text.trim())
        .map_err(|_| "the token holds characters that no header may".to_owned())?;
    value.set_sensitive(true);
    Ok(value)
}
