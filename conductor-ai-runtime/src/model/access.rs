//! Where a model's provider is, in which API it is spoken to, and with which key.

use conductor_ai::__runtime::{Key, ModelSpec};
use conductor_ai::Secret;
use genai::adapter::AdapterKind;
use reqwest::Url;

use crate::config::variable;

const LOCAL_OLLAMA: &str = "http://localhost:11434";
const OLLAMA_PORT: u16 = 11434;

pub(super) struct Access {
    pub adapter: AdapterKind,
    /// `None` for the provider's own. Its path ends with a slash.
    pub base_url: Option<Url>,
    /// Whether it is an endpoint that only copies openai's API.
    pub is_compatible: bool,
    pub has_cache_marks: bool,
}

impl Access {
    pub fn of(model: &ModelSpec) -> Result<Self, String> {
        let adapter = adapter_of(model)?;
        let base_url = base_url_of(model, adapter)?;
        let is_openais_own = matches!(
            AdapterKind::from_model(model.parts().1),
            Ok(AdapterKind::OpenAI | AdapterKind::OpenAIResp)
        );
        Ok(Self {
            adapter,
            is_compatible: adapter == AdapterKind::OpenAI
                && base_url.is_some()
                && !is_openais_own
                && !model.parts().1.starts_with("ft:"),
            base_url,
            has_cache_marks: adapter == AdapterKind::Anthropic && model.cache_marks != Some(false),
        })
    }
}

/// Says what keeps this process from calling `model`.
pub(crate) fn check(model: &ModelSpec) -> Result<(), String> {
    if model.provider.is_some() {
        return Ok(());
    }
    let access = Access::of(model)?;
    if !cfg!(feature = "tls") && access.base_url.is_none_or(|url| url.scheme() == "https") {
        return Err("it needs the `tls` feature of conductor-ai-runtime".to_owned());
    }
    match (key_of(model), access.adapter.default_key_env_name()) {
        (Some(key), _) if !key.expose().chars().all(|c| c.is_ascii_graphic()) => {
            Err("its key holds a space or a character that no header may; copy it again".to_owned())
        }
        (None, Some(name)) if model.credential().is_none() => Err(format!(
            "it has no key; set {name}, or use `Model::api_key` or `Model::credential`. An endpoint that needs none takes any"
        )),
        _ => Ok(()),
    }
}

/// The key that this process has. A credential comes with each task instead.
pub(crate) fn key_of(model: &ModelSpec) -> Option<Secret> {
    match &model.key {
        Some(Key::Given(key)) => Some(key.clone()),
        None if model.provider.is_none() => {
            let adapter = adapter_of(model).ok()?;
            let googles = || variable("GOOGLE_API_KEY").filter(|_| adapter == AdapterKind::Gemini);
            variable(adapter.default_key_env_name()?).or_else(googles).map(Secret::new)
        }
        _ => None,
    }
}

fn adapter_of(model: &ModelSpec) -> Result<AdapterKind, String> {
    let (provider, name) = model.parts();
    let provider = match provider {
        "openai" if reasons_in_responses(name) => "openai_resp",
        // As the server spells them.
        "grok" => "xai",
        "google_gemini" => "gemini",
        "openrouter" => "open_router",
        other => other,
    };
    AdapterKind::from_lower_str(provider).ok_or_else(|| {
        let known: Vec<_> = AdapterKind::all().iter().map(AdapterKind::as_lower_str).collect();
        format!(
            "there is no provider `{provider}`; write `openai/` with a `base_url`, add a `Model::provider`, or choose among {}",
            known.join(", ")
        )
    })
}

/// Only openai's Responses API keeps the reasoning of these models between turns.
fn reasons_in_responses(name: &str) -> bool {
    let is_o_series =
        name.strip_prefix('o').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    is_o_series || matches!(AdapterKind::from_model(name), Ok(AdapterKind::OpenAIResp))
}

/// The URL is not repeated in an error, since it may hold a key.
fn base_url_of(model: &ModelSpec, adapter: AdapterKind) -> Result<Option<Url>, String> {
    let name = format!("{}_BASE_URL", adapter.as_lower_str().trim_end_matches("_resp").to_uppercase());
    let ollamas = || (adapter == AdapterKind::Ollama).then(|| ollama_url(variable("OLLAMA_HOST")));
    let Some(text) = model.base_url.clone().or_else(|| variable(&name)).or_else(ollamas) else {
        return Ok(None);
    };
    let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| format!("its base URL ({name}) must look like https://host/v1"))?;
    Ok(Some(with_version(url, adapter)))
}

/// Ollama's own variable may lack the scheme and the port.
fn ollama_url(host: Option<String>) -> String {
    match host {
        None => LOCAL_OLLAMA.to_owned(),
        Some(url) if url.contains("://") => url,
        Some(host) if host.contains(':') => format!("http://{host}"),
        Some(host) => format!("http://{host}:{OLLAMA_PORT}"),
    }
}

/// People write a base URL with its API's version or without, as each provider's own SDK takes it.
fn with_version(mut url: Url, adapter: AdapterKind) -> Url {
    let path = url.path().trim_end_matches('/');
    let has_version = path.rsplit('/').next().is_some_and(|last| last.starts_with("v1"));
    let path = match adapter {
        AdapterKind::Ollama => format!("{}/", path.trim_end_matches("/v1").trim_end_matches("/api")),
        AdapterKind::Anthropic if !has_version => format!("{path}/v1/"),
        AdapterKind::Gemini if !has_version => format!("{path}/v1beta/"),
        AdapterKind::OpenAI | AdapterKind::OpenAIResp if path.is_empty() => "/v1/".to_owned(),
        _ => format!("{path}/"),
    };
    url.set_path(&path);
    url
}

#[cfg(test)]
mod tests {
    use conductor_ai::__runtime::model_chain;
    use conductor_ai::Model;

    use super::*;

    fn access(name: &str, url: &str) -> Access {
        Access::of(&model_chain(&Model::hosted(name).base_url(url))[0]).unwrap()
    }

    #[test]
    fn a_base_url_as_people_type_it_names_the_same_api() {
        for (model, typed, meant) in [
            ("openai/m", ["http://h", " http://h/v1 ", "HTTP://H/v1/"], "http://h/v1/"),
            ("openai/m", ["http://h/x/api", "http://h/x/api/", "http://h/x/api\r\n"], "http://h/x/api/"),
            ("Anthropic/m", ["http://h/x", "http://h/x/", "http://h/x/v1"], "http://h/x/v1/"),
            ("gemini/m", ["http://h", "http://h/", "http://h/v1beta"], "http://h/v1beta/"),
            ("ollama/m", ["http://h", "http://h/v1", "http://h/api/"], "http://h/"),
        ] {
            assert_eq!(typed.map(|url| access(model, url).base_url.unwrap().to_string()), [meant; 3]);
        }
        let hosts = [None, Some("gpu"), Some("gpu:1"), Some("https://gpu")]
            .map(|host| ollama_url(host.map(str::to_owned)));
        assert_eq!(hosts, [LOCAL_OLLAMA, "http://gpu:11434", "http://gpu:1", "https://gpu"]);
    }

    #[test]
    fn openais_reasoning_models_get_the_api_that_keeps_their_reasoning() {
        for (names, adapter) in [
            (["gpt-5", "gpt-5.1-codex-max", "o4-mini"], AdapterKind::OpenAIResp),
            (["gpt-4o-mini", "gpt-oss-120b", "olmo-2"], AdapterKind::OpenAI),
        ] {
            assert_eq!(names.map(|name| access(&format!("openai/{name}"), "http://h").adapter), [adapter; 3]);
        }
    }
}
