//! Whether the server would call a model where its operator has said.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use conductor_ai::__runtime::{AgentSpec, ServerModel};
use serde_json::json;

use crate::client::{Api, ProviderStatus};
use crate::lock;

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

/// The providers whose base URL the server uses only beside a key, each with the name of that.
const KEYS: [(&str, &str); 6] = [
    ("openai", "OPENAI_API_KEY"),
    ("anthropic", "ANTHROPIC_API_KEY"),
    ("mistral", "MISTRAL_API_KEY"),
    ("cohere", "COHERE_API_KEY"),
    ("grok", "XAI_API_KEY"),
    ("perplexity", "PERPLEXITY_API_KEY"),
];

/// Those that have been found in order.
#[derive(Default)]
pub(super) struct Providers(Mutex<BTreeSet<String>>);

impl Providers {
    /// What is wrong with a provider that the server calls for `agent`, as far as the server says.
    pub async fn problem(&self, api: &Api, agent: &AgentSpec) -> Option<String> {
        let on_server = agent.models().filter(|model| !model.is_hosted);
        let mut names: BTreeSet<String> =
            on_server.map(|model| ServerModel::new(&model.name).provider.to_lowercase()).collect();
        names.retain(|name| name == "azureopenai" || KEYS.iter().any(|(provider, _)| provider == name));
        names.retain(|name| !lock(&self.0).contains(name));
        if names.is_empty() {
            return None;
        }
        for status in api.providers().await.iter().filter(|status| names.contains(&status.name)) {
            if let Some(problem) = problem_of(api, status).await {
                return Some(problem);
            }
            lock(&self.0).insert(status.name.clone());
        }
        None
    }
}

async fn problem_of(
    api: &Api,
    ProviderStatus { name, configured, base_url }: &ProviderStatus,
) -> Option<String> {
    // The server knows this spelling only while it has one of the two.
    if name == "azureopenai" && !configured && base_url.is_none() {
        let problem = "for `azureopenai/` the server needs the secret AZURE_OPENAI_API_KEY, or AZURE_OPENAI_BASE_URL; \
                       add one, or write `azure_openai/` to use the server's own settings";
        return Some(problem.to_owned());
    }
    let (_, key) = KEYS.iter().find(|(provider, _)| provider == name && base_url.is_some())?;
    (matches!(api.has_secret(key).await, Ok(false)) && lacks_variable(api, key).await).then(|| {
        format!(
            "the server has a base URL for {name} but no key, so it would ignore that URL and send the prompts to the vendor; \
             set {key} on the server, to any value if the endpoint needs none"
        )
    })
}

/// The server reads a variable of its environment into an expression. Here the value only completes the name of an
/// input, so that it is stored nowhere.
async fn lacks_variable(api: &Api, name: &str) -> bool {
    let inputs = json!({"isUnset": format!("${{workflow.input['unset_${{{name}}}']}}")});
    // The server takes a name that is no variable's only if it is a step's.
    let step = json!({"name": "probe", "taskReferenceName": name, "type": "SET_VARIABLE", "inputParameters": inputs});
    let record = api.probe(&[step], &json!({"unset_null": true, "unset_": true}), PROBE_TIMEOUT).await;
    record.is_ok_and(|record| record["tasks"][0]["inputData"]["isUnset"] == true)
}
