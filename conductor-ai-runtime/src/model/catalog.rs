//! The providers that have a name.

use conductor_ai::ModelApi::{self, ChatCompletions, Gemini, Messages, Responses};

pub(super) struct Row {
    /// Each is also how its variables begin, in upper case, as in `OPENAI_API_KEY` and `OPENAI_BASE_URL`.
    pub names: &'static [&'static str],
    /// Empty if it has no address of its own, or one for each region.
    pub url: &'static str,
    pub api: ModelApi,
    pub host: Host,
    /// The further variables that may hold its key.
    pub keys: &'static [&'static str],
}

/// Those that differ from the rest in more than their address.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Host {
    Usual,
    OpenAi,
    Azure,
    Vertex,
    Bedrock,
    Ollama,
    /// Its address is in `{NAME}_ENDPOINT`, and it may need no key.
    SelfHosted,
    DeepSeek,
    Fireworks,
    Mistral,
    OpenCode,
}

const fn row(names: &'static [&'static str], url: &'static str) -> Row {
    Row { names, url, api: ChatCompletions, host: Host::Usual, keys: &[] }
}

const OPENAI: &str = "https://api.openai.com/v1/";

#[rustfmt::skip]
const ROWS: &[Row] = &[
    Row { api: Responses, host: Host::OpenAi, ..row(&["openai", "openai_resp"], OPENAI) },
    Row { api: Messages, ..row(&["anthropic"], "https://api.anthropic.com/v1/") },
    Row { api: Gemini, keys: &["GOOGLE_API_KEY"], ..row(&["gemini", "google_gemini"], "https://generativelanguage.googleapis.com/v1beta/") },
    Row { api: Responses, host: Host::Azure, ..row(&["azure_openai", "azure", "azureopenai"], "") },
    Row { api: Gemini, host: Host::Vertex, ..row(&["vertex", "vertex_ai"], "") },
    Row { host: Host::Bedrock, keys: &["AWS_BEARER_TOKEN_BEDROCK"], ..row(&["bedrock", "aws_bedrock", "bedrock_api"], "") },
    Row { host: Host::Ollama, ..row(&["ollama"], "http://localhost:11434/v1/") },
    Row { keys: &["OLLAMA_API_KEY"], ..row(&["ollama_cloud"], "https://ollama.com/v1/") },
    row(&["aihubmix"], "https://aihubmix.com/v1/"),
    row(&["aliyun"], "https://dashscope.aliyuncs.com/compatible-mode/v1/"),
    row(&["api_route"], "https://global.api-route.com/v1/"),
    row(&["atlascloud"], "https://api.atlascloud.ai/v1/"),
    row(&["baidu"], "https://qianfan.baidubce.com/v2/"),
    row(&["bigmodel"], "https://open.bigmodel.cn/api/paas/v4/"),
    row(&["cloudgpu"], "https://cloudgpu.app/v1/"),
    row(&["cohere"], "https://api.cohere.ai/compatibility/v1/"),
    Row { host: Host::DeepSeek, ..row(&["deepseek"], "https://api.deepseek.com/v1/") },
    Row { host: Host::Fireworks, ..row(&["fireworks"], "https://api.fireworks.ai/inference/v1/") },
    Row { keys: &["GITHUB_TOKEN"], ..row(&["github_copilot"], "https://models.github.ai/inference/") },
    row(&["groq"], "https://api.groq.com/openai/v1/"),
    row(&["heabsy"], "https://api.heabsy.com/v1/"),
    Row { keys: &["HF_TOKEN"], ..row(&["huggingface"], "https://router.huggingface.co/v1/") },
    row(&["kimi"], "https://api.moonshot.ai/v1/"),
    row(&["litellm"], ""),
    row(&["mimo"], "https://api.mimo.com/openai/v1/"),
    Row { api: Messages, ..row(&["minimax"], "https://api.minimax.io/anthropic/v1/") },
    Row { host: Host::Mistral, ..row(&["mistral"], "https://api.mistral.ai/v1/") },
    row(&["moonshot"], "https://api.moonshot.cn/v1/"),
    row(&["nebius"], "https://api.studio.nebius.ai/v1/"),
    Row { host: Host::SelfHosted, ..row(&["omlx"], "http://127.0.0.1:8000/v1/") },
    Row { host: Host::OpenCode, ..row(&["opencode_go"], "https://opencode.ai/zen/go/v1/") },
    row(&["openrouter", "open_router"], "https://openrouter.ai/api/v1/"),
    row(&["perplexity"], "https://api.perplexity.ai/"),
    row(&["qwen_cloud"], "https://dashscope-intl.aliyuncs.com/compatible-mode/v1/"),
    row(&["requesty"], "https://router.requesty.ai/v1/"),
    row(&["runcrate"], "https://api.runcrate.ai/v1/"),
    row(&["together"], "https://api.together.xyz/v1/"),
    row(&["xai", "grok"], "https://api.x.ai/v1/"),
    row(&["zai"], "https://api.z.ai/api/paas/v4/"),
];

/// `genai_1` and so on, whose variables say all about them.
const NUMBERED: Row = Row { host: Host::SelfHosted, ..row(&[], "") };

impl Row {
    pub fn of(provider: &str) -> Result<&'static Self, String> {
        if let Some(row) = ROWS.iter().find(|row| row.names.contains(&provider)) {
            return Ok(row);
        }
        if provider.strip_prefix("genai_").is_some_and(|number| number.parse::<u8>().is_ok()) {
            return Ok(&NUMBERED);
        }
        if provider == "gemini_ix" {
            return Err("gemini's Interactions API is not spoken; write `gemini/` in place of `gemini_ix/`"
                .to_owned());
        }
        let known: Vec<_> = ROWS.iter().map(|row| row.names[0]).collect();
        Err(format!(
            "there is no provider `{provider}`; write `openai/` with a `base_url`, add a `Model::provider`, or choose among {}",
            known.join(", ")
        ))
    }

    /// The names of its variables with this `ending`, such as `API_KEY`. `provider` is how the user has written it.
    pub fn variables(&self, provider: &str, ending: &str) -> Vec<String> {
        let names = if self.names.is_empty() { &[provider] } else { self.names };
        names.iter().map(|name| format!("{}_{ending}", name.to_uppercase())).collect()
    }
}
