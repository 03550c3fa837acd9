//! The rules for names, which providers, queues and workflow expressions all depend on.

pub(crate) const MAX_LENGTH: usize = 64;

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
    Err("a credential is given by its name on the server, such as `GITHUB_TOKEN`: letters, digits and `_`"
        .to_owned())
}

/// Splits `provider/model`.
pub(crate) fn split_model(model: &str) -> Result<(&str, &str), String> {
    let parts =
        model.split_once('/').filter(|(provider, name)| is_word(provider, &['-']) && !name.is_empty());
    parts.ok_or_else(|| {
        format!("the model `{model}` must be written `provider/model`, such as `openai/gpt-4o-mini`")
    })
}

/// A model's name as typed, without stray spaces and with the provider in lower case.
pub(crate) fn tidy_model(model: &str) -> String {
    match model.split_once('/') {
        Some((provider, name)) => format!("{}/{}", provider.trim().to_ascii_lowercase(), name.trim()),
        None => model.trim().to_owned(),
    }
}
