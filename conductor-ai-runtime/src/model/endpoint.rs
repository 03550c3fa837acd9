//! Where a model is, and in which API it is spoken to.

use conductor_ai::__runtime::{Family, ModelSpec};
use conductor_ai::ModelApi;
use conductor_ai::provider::Tuning;
use reqwest::Url;

use super::catalog::{Host, Row};

const OLLAMA_PORT: u16 = 11434;
const OPENAI_HOSTS: [&str; 4] =
    ["api.openai.com", ".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"];

/// Reads a variable of the environment.
pub(super) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) struct Endpoint {
    pub row: &'static Row,
    pub api: ModelApi,
    /// Where its requests go.
    pub url: Url,
    /// The provider's name for the model.
    pub model: String,
    /// Whether it is one of openai's models, as far as its name and its host say.
    pub is_openais: bool,
}

impl Endpoint {
    /// An error does not repeat the URL, which may hold a key.
    pub fn of(model: &ModelSpec, variable: Variables<'_>) -> Result<Self, String> {
        Self::for_request(model, &Tuning::default(), variable)
    }

    pub fn for_request(model: &ModelSpec, tuning: &Tuning, variable: Variables<'_>) -> Result<Self, String> {
        let (provider, name) = model.parts();
        let row = Row::of(provider)?;
        if provider == "bedrock_api" && model.family() == Family::Other {
            return Err(
                "Bedrock's Converse API is not spoken; write `bedrock/` for a model that Bedrock offers \
                        through Chat Completions, or add a `Model::provider`"
                    .to_owned(),
            );
        }
        let base = base_url(model, row, variable)?;
        let is_at_openai = row.host == Host::Azure
            || base.host_str().is_some_and(|host| OPENAI_HOSTS.iter().any(|own| host.ends_with(own)));
        let api = model.api.unwrap_or_else(|| match usual_api(model, row, is_at_openai) {
            // Responses takes none, so the name is that of an older model.
            ModelApi::Responses if !tuning.stop_sequences.is_empty() => ModelApi::ChatCompletions,
            usual => usual,
        });
        let name = match row.host {
            Host::Fireworks if !name.contains('/') => format!("accounts/fireworks/models/{name}"),
            _ if api == ModelApi::Gemini => name.trim_start_matches("models/").to_owned(),
            _ => name.to_owned(),
        };
        let is_openais = is_at_openai || matches!(model.family(), Family::Gpt(_));
        Ok(Self { row, api, url: route(base, row.host, api, &name), model: name, is_openais })
    }
}

fn usual_api(model: &ModelSpec, row: &Row, is_at_openai: bool) -> ModelApi {
    match (row.host, model.family(), model.parts()) {
        (_, _, ("openai_resp", _)) => ModelApi::Responses,
        (_, Family::Claude(_), _) => ModelApi::Messages,
        (Host::OpenCode, _, (_, name)) if name.to_lowercase().starts_with("minimax-") => ModelApi::Messages,
        (_, family @ Family::Gpt(_), _) if !family.is_gpt_reasoner() => ModelApi::ChatCompletions,
        // An endpoint that copies openai's API seldom has more than this.
        (Host::OpenAi, Family::Other, _) if !is_at_openai => ModelApi::ChatCompletions,
        _ => row.api,
    }
}

fn base_url(model: &ModelSpec, row: &Row, variable: Variables<'_>) -> Result<Url, String> {
    let provider = model.parts().0;
    let mut names = row.variables(provider, "BASE_URL");
    if matches!(row.host, Host::Azure | Host::SelfHosted) {
        names.splice(0..0, row.variables(provider, "ENDPOINT"));
    }
    let given = model.base_url.clone().or_else(|| names.iter().find_map(|name| variable(name)));
    let text = match (given, row.host) {
        (Some(given), _) => given,
        (None, Host::Ollama) => variable("OLLAMA_HOST").map_or_else(|| row.url.to_owned(), ollama_url),
        (None, Host::Vertex) => vertex_url(variable)?,
        (None, Host::Bedrock) => format!("https://bedrock-runtime.{}.amazonaws.com", aws_region(variable)?),
        (None, _) if row.url.is_empty() => {
            return Err(format!("it has no address; set {}, or use `Model::base_url`", names[0]));
        }
        (None, _) => row.url.to_owned(),
    };
    let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| format!("its base URL ({}) must look like https://host/v1", names[0]))
}

/// Ollama's own variable may lack the scheme and the port.
fn ollama_url(host: String) -> String {
    match host {
        url if url.contains("://") => url,
        host if host.contains(':') => format!("http://{host}"),
        host => format!("http://{host}:{OLLAMA_PORT}"),
    }
}

fn vertex_url(variable: Variables<'_>) -> Result<String, String> {
    let project = word_in(&["VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"], variable)?;
    let project = project.ok_or("it has no project; set GOOGLE_CLOUD_PROJECT")?;
    let location = word_in(&["VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION"], variable)?;
    let location = location.as_deref().unwrap_or("global");
    let host = match location {
        "global" => "aiplatform".to_owned(),
        "us" | "eu" => format!("aiplatform.{location}.rep"),
        _ => format!("{location}-aiplatform"),
    };
    Ok(format!("https://{host}.googleapis.com/v1/projects/{project}/locations/{location}"))
}

pub(super) fn aws_region(variable: Variables<'_>) -> Result<String, String> {
    Ok(word_in(&["AWS_REGION", "AWS_DEFAULT_REGION"], variable)?.unwrap_or_else(|| "us-east-1".to_owned()))
}

/// The first of these variables, which becomes part of a host's name or of a path.
fn word_in(names: &[&str], variable: Variables<'_>) -> Result<Option<String>, String> {
    let Some((name, word)) = names.iter().find_map(|name| Some((name, variable(name)?))) else {
        return Ok(None);
    };
    if !word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(format!("{name} may hold only letters, digits and `-`"));
    }
    Ok(Some(word.to_ascii_lowercase()))
}

/// People write a base URL with its API's version or without, as each provider's own SDK takes it.
fn route(mut url: Url, host: Host, api: ModelApi, model: &str) -> Url {
    let base = url.path().trim_end_matches('/').to_owned();
    let base = if host == Host::Ollama { base.trim_end_matches("/api") } else { &base };
    let has_version = base.rsplit('/').next().is_some_and(|last| last.starts_with("v1"));
    let is_perplexity = url.host_str() == Some("api.perplexity.ai");
    let version = match (host, api) {
        _ if has_version || is_perplexity => "",
        (Host::Vertex, _) => "",
        (Host::Bedrock, ModelApi::Messages) if base.is_empty() => "/anthropic/v1",
        (Host::Bedrock | Host::Azure, _) if base.is_empty() => "/openai/v1",
        (_, ModelApi::Gemini) => "/v1beta",
        (Host::Bedrock | Host::Azure | Host::Ollama, _) | (_, ModelApi::Messages) => "/v1",
        _ if base.is_empty() => "/v1",
        _ => "",
    };
    url.set_path(&format!("{base}{version}"));
    let (predict, generate) = (format!("{model}:streamRawPredict"), format!("{model}:streamGenerateContent"));
    let rest: &[&str] = match (host, api) {
        (Host::Vertex, ModelApi::Messages) => &["publishers", "anthropic", "models", &predict],
        (Host::Vertex, ModelApi::Gemini) => &["publishers", "google", "models", &generate],
        (_, ModelApi::Gemini) => &["models", &generate],
        (_, ModelApi::Messages) => &["messages"],
        (_, ModelApi::Responses) => &["responses"],
        _ => &["chat", "completions"],
    };
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(rest);
    }
    if api == ModelApi::Gemini {
        url.query_pairs_mut().append_pair("alt", "sse");
    }
    url
}

#[cfg(test)]
mod tests {
    use conductor_ai::__runtime::model_chain;
    use conductor_ai::Model;

    use super::*;

    fn url_of(model: &Model, variables: &[(&str, &str)]) -> String {
        let variable = |name: &str| Some(variables.iter().find(|(known, _)| *known == name)?.1.to_owned());
        Endpoint::of(&model_chain(model)[0], &variable)
            .map_or_else(|problem| problem, |found| found.url.into())
    }

    #[test]
    fn a_base_url_as_people_type_it_names_the_same_api() {
        for (model, typed, meant) in [
            ("openai/m", ["http://h", " http://h/v1 ", "HTTP://H/v1/"], "http://h/v1/chat/completions"),
            (
                "openai/m",
                ["http://h/x?k=1", "http://h/x/?k=1", "http://h/x?k=1\r\n"],
                "http://h/x/chat/completions?k=1",
            ),
            ("Anthropic/m", ["http://h/x", "http://h/x/", "http://h/x/v1"], "http://h/x/v1/messages"),
            (
                "gemini/a?b",
                ["http://h", "http://h/", "http://h/v1beta"],
                "http://h/v1beta/models/a%3Fb:streamGenerateContent?alt=sse",
            ),
            ("ollama/m", ["http://h", "http://h/v1", "http://h/api/"], "http://h/v1/chat/completions"),
            (
                "azure/m",
                ["http://h/", "http://h/openai", "http://h/openai/v1/"],
                "http://h/openai/v1/responses",
            ),
            (
                "bedrock/claude",
                ["http://h", "http://h/anthropic", "http://h/anthropic/v1"],
                "http://h/anthropic/v1/messages",
            ),
        ] {
            assert_eq!(typed.map(|url| url_of(&Model::hosted(model).base_url(url), &[])), [meant; 3]);
        }
    }

    #[test]
    fn a_provider_is_found_by_its_variables() {
        let google = [("GOOGLE_CLOUD_PROJECT", "shop"), ("GOOGLE_CLOUD_LOCATION", "Europe-West4")];
        for (model, variables, url) in [
            ("ollama/m", &[][..], "http://localhost:11434/v1/chat/completions"),
            ("ollama/m", &[("OLLAMA_HOST", "gpu")], "http://gpu:11434/v1/chat/completions"),
            ("ollama/m", &[("OLLAMA_HOST", "gpu:1")], "http://gpu:1/v1/chat/completions"),
            ("grok/m", &[("GROK_BASE_URL", "http://h")], "http://h/v1/chat/completions"),
            ("genai_2/m", &[("GENAI_2_ENDPOINT", "http://h/x")], "http://h/x/chat/completions"),
            ("azure/shop", &[("AZURE_OPENAI_ENDPOINT", "https://h")], "https://h/openai/v1/responses"),
            ("azure/shop", &[], "it has no address; set AZURE_OPENAI_ENDPOINT, or use `Model::base_url`"),
            (
                "bedrock/eu.anthropic.claude-opus-5-5",
                &[("AWS_REGION", "eu-west-1")],
                "https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1/messages",
            ),
            (
                "bedrock/m",
                &[("AWS_REGION", "h.example/")],
                "AWS_REGION may hold only letters, digits and `-`",
            ),
            (
                "vertex/claude-opus-5-5",
                &google[..1],
                "https://aiplatform.googleapis.com/v1/projects/shop/locations/global/publishers/anthropic/models/claude-opus-5-5:streamRawPredict",
            ),
            (
                "vertex/gemini-4",
                &google,
                "https://europe-west4-aiplatform.googleapis.com/v1/projects/shop/locations/europe-west4/publishers/google/models/gemini-4:streamGenerateContent?alt=sse",
            ),
        ] {
            assert_eq!(url_of(&Model::hosted(model), variables), url);
        }
    }

    #[test]
    fn only_openais_old_models_and_its_copies_get_chat_completions() {
        let elsewhere = |name| Model::hosted(name).base_url("http://h");
        for (model, ending) in [
            (Model::hosted("openai/gpt-4.1"), "/chat/completions"),
            (Model::hosted("openai/a-new-name"), "/responses"),
            (elsewhere("openai/gpt-6-luna"), "/responses"),
            (elsewhere("openai/gpt-oss-120b"), "/chat/completions"),
            (elsewhere("openai/gpt-oss-120b").api(ModelApi::Responses), "/responses"),
            (elsewhere("openai_resp/m"), "/responses"),
            (elsewhere("azure/gpt-4o"), "/chat/completions"),
            (Model::hosted("openai/shop").base_url("https://a.openai.azure.com/openai/v1"), "/responses"),
        ] {
            assert!(url_of(&model, &[]).ends_with(ending), "{model:?}");
        }
    }

    #[test]
    fn each_provider_that_was_released_has_an_address_or_an_upgrade_step() {
        let released = "openai openai_resp gemini google_gemini anthropic fireworks together groq aihubmix kimi mimo moonshot \
            nebius xai grok deepseek mistral zai bigmodel aliyun qwen_cloud baidu cohere ollama ollama_cloud omlx vertex \
            github_copilot opencode_go bedrock_api open_router openrouter atlascloud requesty api_route heabsy runcrate cloudgpu minimax";
        for provider in released.split_whitespace() {
            let url = url_of(&Model::hosted(format!("{provider}/claude")), &[("VERTEX_PROJECT_ID", "shop")]);
            assert!(url.starts_with("http"), "{provider}: {url}");
        }
        for (model, step) in
            [("gemini_ix/m", "write `gemini/`"), ("bedrock_api/amazon.nova", "write `bedrock/`")]
        {
            assert!(url_of(&Model::hosted(model), &[]).contains(step));
        }
    }
}
