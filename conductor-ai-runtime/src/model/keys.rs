//! A model's key: where it comes from, how it is sent, and keeping it out of errors.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use conductor_ai::__runtime::{Key, ModelSpec, TokenSource};
use conductor_ai::{ModelApi, ModelError, ModelErrorKind, Secret};
use percent_encoding::percent_decode_str;

use super::catalog::{Host, Row};
use super::endpoint::{Endpoint, Variables};
use crate::config::variable;
use crate::lock;
use crate::mask::Mask;

const TOKEN_LIFE: Duration = Duration::from_secs(60);
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
/// A shorter value turns up in ordinary words.
const MIN_SETTING_LENGTH: usize = 8;
const MAX_ERROR_CHARS: usize = 2000;

/// The key that this process has. A credential comes with each task instead, and a token is fetched.
pub(crate) fn key_of(model: &ModelSpec) -> Option<Secret> {
    key_among(model, &variable)
}

fn key_among(model: &ModelSpec, variable: Variables<'_>) -> Option<Secret> {
    match &model.key {
        Some(Key::Given(key)) => Some(key.clone()),
        // Any other header may be a gateway's, which passes on the provider's key.
        None if model.provider.is_none() && model.headers.get("authorization").is_none() => {
            // `OLLAMA_API_KEY` is for its cloud.
            let row = Row::of(model.parts().0).ok().filter(|row| row.host != Host::Ollama)?;
            variables_of(model, row).iter().find_map(|name| variable(name)).map(Secret::new)
        }
        _ => None,
    }
}

fn variables_of(model: &ModelSpec, row: &Row) -> Vec<String> {
    row.variables(model.parts().0, "API_KEY")
        .into_iter()
        .chain(row.keys.iter().map(|&name| name.to_owned()))
        .collect()
}

pub(super) fn check(model: &ModelSpec, row: &Row, variable: Variables<'_>) -> Result<(), String> {
    let has_key_header = KEY_HEADERS.iter().any(|name| model.headers.get(name).is_some());
    let needs_none =
        model.key.is_some() || has_key_header || matches!(row.host, Host::Ollama | Host::SelfHosted);
    let names = variables_of(model, row).join(" or ");
    match key_among(model, variable) {
        Some(key) if !key.expose().chars().all(|c| c.is_ascii_graphic()) => {
            Err("its key holds a space or a character that no header may; copy it again".to_owned())
        }
        Some(_) => Ok(()),
        None if needs_none => Ok(()),
        None if row.host == Host::Bedrock => {
            let remedy =
                "it has no key; set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
            variable("AWS_ACCESS_KEY_ID")
                .and(variable("AWS_SECRET_ACCESS_KEY"))
                .map(drop)
                .ok_or_else(|| remedy.to_owned())
        }
        None if row.host == Host::Vertex => {
            Err("it has no key; give it an access token with `Model::token_source`, or in VERTEX_API_KEY"
                .to_owned())
        }
        None => Err(format!(
            "it has no key; set {names}, or use `Model::api_key` or `Model::credential`. An endpoint that needs none takes any"
        )),
    }
}

/// The header that holds `key`, and its value.
pub(super) fn header(model: &ModelSpec, endpoint: &Endpoint, key: &Secret) -> (&'static str, String) {
    let name = match (endpoint.row.host, endpoint.api) {
        _ if matches!(model.key, Some(Key::Source(_))) => None,
        (Host::Vertex | Host::Bedrock, _) => None,
        (_, ModelApi::Messages) => Some("x-api-key"),
        (_, ModelApi::Gemini) => Some("x-goog-api-key"),
        (Host::Azure, _) => Some("api-key"),
        _ => None,
    };
    name.map_or_else(
        || ("authorization", format!("Bearer {}", key.expose())),
        |name| (name, key.expose().to_owned()),
    )
}

/// A provider may repeat all that it was sent: the `keys`, the headers and the URL. The error is shortened too.
pub(super) fn masked(error: ModelError, model: &ModelSpec, keys: &[Secret]) -> ModelError {
    let mut secrets: Vec<String> = Vec::new();
    let headers = model.headers.filled(|_| String::new());
    for (_, value) in headers.filter(|(name, _)| !name.to_ascii_lowercase().ends_with("-beta")) {
        secrets.extend(value.split_whitespace().map(str::to_owned));
    }
    if let Ok(Endpoint { url, .. }) = Endpoint::of(model, &variable) {
        let values =
            url.query().unwrap_or_default().split('&').filter_map(|pair| Some(pair.split_once('=')?.1));
        for value in values.chain(url.password()) {
            secrets.extend([value.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned()]);
        }
    }
    secrets.retain(|secret| secret.len() >= MIN_SETTING_LENGTH);
    let of_aws = ["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN"].into_iter().filter_map(variable);
    let keys = keys.iter().map(|key| key.expose().to_owned()).chain(of_aws);
    secrets.extend(keys);
    let name = "key".to_owned();
    let words = Mask::new(secrets.iter().map(|secret| (&name, &**secret))).text(&error.to_string());
    error.with_message(words.chars().take(MAX_ERROR_CHARS).collect::<String>())
}

/// The latest token of each source, with the time of its fetch.
#[derive(Default)]
pub(super) struct Tokens(Mutex<Vec<(TokenSource, Arc<Token>)>>);

/// Locked during a fetch, so that calls which begin together share one.
type Token = tokio::sync::Mutex<Option<(Secret, Instant)>>;

impl Tokens {
    /// One that is not the `refused` one, unless the source gives that again.
    pub async fn get(&self, source: &TokenSource, refused: Option<&Secret>) -> Result<Secret, ModelError> {
        let token = self.of(source);
        let mut token = token.lock().await;
        let is_refused = |known: &Secret| refused.is_some_and(|refused| refused.expose() == known.expose());
        if let Some((known, _)) =
            token.as_ref().filter(|(known, time)| time.elapsed() < TOKEN_LIFE && !is_refused(known))
        {
            return Ok(known.clone());
        }
        let fetched = source.call(()).finish().await;
        let fetched = fetched.map_err(|error| {
            ModelError::new(ModelErrorKind::Connection, format!("its `token_source` has failed: {error}"))
        })?;
        Ok(token.insert((Secret::new(fetched.trim()), Instant::now())).0.clone())
    }

    fn of(&self, source: &TokenSource) -> Arc<Token> {
        let mut all = lock(&self.0);
        // A program may build a model, and so a source, for each run.
        let is_fresh = |token: &Token| {
            token
                .try_lock()
                .is_ok_and(|known| known.as_ref().is_some_and(|(_, time)| time.elapsed() < TOKEN_LIFE))
        };
        all.retain(|(_, token)| Arc::strong_count(token) > 1 || is_fresh(token));
        let known = all.iter().find(|(known, _)| known == source).map(|(_, token)| Arc::clone(token));
        known.unwrap_or_else(|| {
            let token = Arc::default();
            all.push((source.clone(), Arc::clone(&token)));
            token
        })
    }
}

#[cfg(test)]
mod tests {
    use conductor_ai::__runtime::model_chain;
    use conductor_ai::Model;

    use super::*;

    #[test]
    fn only_the_users_own_authorization_takes_the_place_of_the_providers_variable() {
        let has_key = |header| {
            let model = Model::hosted("openai/m").header(header, "own");
            key_among(&model_chain(&model)[0], &|_| Some("sk-dummy".to_owned())).is_some()
        };
        assert_eq!(["x-api-key", "Authorization"].map(has_key), [true, false]);
    }

    #[test]
    fn a_key_is_masked_however_the_provider_escapes_it() {
        let error = ModelError::from_status(401, r"a/b+c=1, a\/b\u002Bc=1, a%2Fb%2Bc%3D1");
        let error = masked(error, &model_chain(&Model::hosted("openai/m"))[0], &[Secret::new("a/b+c=1")]);
        assert_eq!(error.to_string(), "[key], [key], [key]");
    }
}
