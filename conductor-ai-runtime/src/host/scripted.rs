//! Finds the scripted model of a local server, which stands in for every model that is named by a plain string.
//!
//! The server is asked, and not the `Config`, so that a worker in another process finds it too.

use std::borrow::Cow;

use conductor_ai::__runtime::{Key, ModelSpec};
use conductor_ai::Secret;
use tokio::sync::OnceCell;

use crate::client::{Api, is_loopback};
use crate::protocol::SCRIPTED_MODEL;

pub(super) struct Scripted {
    api: Api,
    /// Once the server has been asked.
    url: OnceCell<Option<String>>,
}

impl Scripted {
    pub fn new(api: &Api) -> Self {
        Self { api: api.clone(), url: OnceCell::new() }
    }

    /// `model`, as this process is to call it.
    pub async fn in_place_of<'a>(&self, model: &'a ModelSpec) -> crate::Result<Cow<'a, ModelSpec>> {
        if !model.is_plain() || !self.api.is_local() {
            return Ok(Cow::Borrowed(model));
        }
        let find = async || match self.api.stored("secrets", SCRIPTED_MODEL).await {
            Ok(url) => Ok(url.filter(|url| url.parse().is_ok_and(|url| is_loopback(&url)))),
            Err(error) if error.is_retryable() => Err(error),
            // A server that guards its secrets is no `DevServer`.
            Err(_) => Ok(None),
        };
        let Some(url) = self.url.get_or_try_init(find).await? else { return Ok(Cow::Borrowed(model)) };
        let mut model = model.clone();
        model.base_url.get_or_insert_with(|| url.clone());
        model.key.get_or_insert_with(|| Key::Given(Secret::new("dummy")));
        Ok(Cow::Owned(model))
    }
}
