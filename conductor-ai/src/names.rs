//! The rules for names, which providers, queues and workflow expressions all depend on.

pub(crate) const MAX_LENGTH: usize = 64;

/// The types of the tasks that the server runs itself.
const SERVER_TASKS: [&str; 42] = [
    "AGENT",
    "CALL_MCP_TOOL",
    "CANCEL_AGENT",
    "DECISION",
    "DO_WHILE",
    "DYNAMIC",
    "EVENT",
    "EXCLUSIVE_JOIN",
    "FORK",
    "GENERATE_AUDIO",
    "GENERATE_IMAGE",
    "GENERATE_PDF",
    "GENERATE_VIDEO",
    "GET_AGENT_CARD",
    "HTTP",
    "HUMAN",
    "INLINE",
    "JDBC",
    "JOIN",
    "JSON_JQ_TRANSFORM",
    "KAFKA_PUBLISH",
    "LAMBDA",
    "LIST_API_TOOLS",
    "LIST_MCP_TOOLS",
    "LLM_CHAT_COMPLETE",
    "LLM_GENERATE_EMBEDDINGS",
    "LLM_GET_EMBEDDINGS",
    "LLM_INDEX_TEXT",
    "LLM_SEARCH_EMBEDDINGS",
    "LLM_SEARCH_INDEX",
    "LLM_STORE_EMBEDDINGS",
    "LLM_TEXT_COMPLETE",
    "NOOP",
    "PLANNER_CONTEXT_FETCH",
    "PLAN_AND_COMPILE",
    "PULL_WORKFLOW_MESSAGES",
    "SET_VARIABLE",
    "START_WORKFLOW",
    "SUB_WORKFLOW",
    "SWITCH",
    "TERMINATE",
    "WAIT",
];

fn is_word(name: &str, also: &[char]) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || also.contains(&c))
}

/// For tools and guardrails.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    if is_word(name, &['-']) && name.len() <= MAX_LENGTH {
        return Ok(());
    }
    Err(format!(
        "the name must be 1 to {MAX_LENGTH} letters, digits, `_` or `-`, and start with a letter or `_`"
    ))
}

/// For a name that is also that of a worker's task, which the server would take for one of its own.
pub(crate) fn check_task_name(name: &str) -> Result<(), String> {
    if SERVER_TASKS.contains(&name) {
        return Err("the server has a task of this name; write it in lower case".to_owned());
    }
    Ok(())
}

pub(crate) fn check_agent_name(name: &str) -> Result<(), String> {
    check_name(name)?;
    // The server builds step names from it, and marks a step's turn with `__`.
    if format!("{}_", name.replace('-', "_")).contains("__") {
        return Err("the name must not end in `_` or `-`, or hold two of them in a row".to_owned());
    }
    if ["list", "executions"].contains(&name) {
        return Err("the name clashes with one of the server's routes; choose another".to_owned());
    }
    Ok(())
}

pub(crate) fn check_credential(name: &str) -> Result<(), String> {
    if is_word(name, &[]) {
        return Ok(());
    }
    // It is not repeated: what stands in place of a name is often the secret itself.
    Err("a credential is given by its name, such as `GITHUB_TOKEN`: letters, digits and `_`".to_owned())
}

/// Splits `provider/model`.
pub(crate) fn split_model(model: &str) -> Result<(&str, &str), String> {
    let parts =
        model.split_once('/').filter(|(provider, name)| is_word(provider, &['-']) && !name.is_empty());
    parts.ok_or_else(|| {
        format!("the model `{model}` must be written `provider/model`, as in `openai/{model}`")
    })
}

/// A model's name as typed, without stray spaces and with the provider in lower case.
pub(crate) fn tidy_model(model: &str) -> String {
    match model.split_once('/') {
        Some((provider, name)) => format!("{}/{}", provider.trim().to_ascii_lowercase(), name.trim()),
        None => model.trim().to_owned(),
    }
}
