//! The rule for the URL of a tool or a model.

/// The URL is not repeated, since it may hold a key.
pub(crate) fn check_url(url: &str) -> Result<(), String> {
    let rest = url
        .split_once("://")
        .filter(|(scheme, _)| ["http", "https"].contains(&&*scheme.to_ascii_lowercase()));
    let host = rest.and_then(|(_, rest)| rest.split(['/', '?']).next()).unwrap_or_default();
    if host.is_empty() || host.contains(['{', ' ']) {
        return Err("the URL must start with `http://` or `https://` and a fixed host".to_owned());
    }
    if url.contains("${") || url.contains('#') {
        return Err("the URL must not hold `${` or `#`; a secret goes in a header".to_owned());
    }
    Ok(())
}
