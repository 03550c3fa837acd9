//! What a model's name says of the settings that it takes.
//!
//! Only old models are listed. A name with no version in it, such as an alias, is taken for the newest.

/// The major and the minor number.
pub type Version = (u32, u32);

const NEWEST: Version = (u32::MAX, 0);
/// Those who serve a maker's models through that maker's own API.
const CLAUDE_HOSTS: [&str; 6] = ["anthropic", "vertex", "vertex_ai", "bedrock", "aws_bedrock", "bedrock_api"];
const GPT_HOSTS: [&str; 5] = ["openai", "openai_resp", "azure", "azure_openai", "azureopenai"];

/// Whose model it is, where it is reached through its maker's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Anthropic's.
    Claude(Version),
    /// Openai's. Its o-series counts as 5.0, the first that reasons.
    Gpt(Version),
    /// Google's.
    Gemini(Version),
    /// Anyone else's, or one whose name does not say.
    Other,
}

impl Family {
    /// Of `provider/model`.
    pub fn of(model: &str) -> Self {
        let model = model.to_ascii_lowercase();
        let (provider, name) = model.split_once('/').unwrap_or_default();
        match name.split_once("claude") {
            Some((_, rest)) if CLAUDE_HOSTS.contains(&provider) => Self::Claude(version_in(rest)),
            _ if GPT_HOSTS.contains(&provider) => gpt_version(name).map_or(Self::Other, Self::Gpt),
            _ if ["gemini", "google_gemini", "vertex", "vertex_ai"].contains(&provider) => {
                Self::Gemini(gemini_version(name))
            }
            _ => Self::Other,
        }
    }

    /// Whether it is one of openai's that reason.
    pub fn is_gpt_reasoner(self) -> bool {
        matches!(self, Self::Gpt(version) if version >= (5, 0))
    }
}

/// The first numbers among the words of `name`. A longer one is a date.
fn version_in(name: &str) -> Version {
    let number = |word: &str| word.parse::<u32>().ok().filter(|_| word.len() <= 2);
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric()).map(number).skip_while(Option::is_none);
    words.next().flatten().map_or(NEWEST, |major| (major, words.next().flatten().unwrap_or(0)))
}

fn gpt_version(name: &str) -> Option<Version> {
    let name = name.trim_start_matches("ft:");
    let is_numbered = |rest: &&str| rest.starts_with(|c: char| c.is_ascii_digit());
    if ["gpt-3", "gpt-4", "chatgpt-", "gpt-audio"].iter().any(|old| name.starts_with(old)) {
        Some((4, 0))
    } else if name.strip_prefix('o').as_ref().is_some_and(is_numbered) || name.starts_with("codex") {
        Some((5, 0))
    } else {
        name.strip_prefix("gpt-").filter(is_numbered).map(version_in)
    }
}

fn gemini_version(name: &str) -> Version {
    let is_old = ["gemini-1", "gemini-2", "gemma-2", "gemma-3"].iter().any(|old| name.contains(old));
    if is_old { (2, 0) } else { NEWEST }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_its_version_as_each_host_spells_it() {
        for (name, family) in [
            ("anthropic/claude-sonnet-4-6", Family::Claude((4, 6))),
            ("anthropic/claude-3-5-haiku-20241022", Family::Claude((3, 5))),
            ("anthropic/Claude-Sonnet-4-20250514", Family::Claude((4, 0))),
            ("anthropic/claude-opus-4.7", Family::Claude((4, 7))),
            ("anthropic/claude-mythos-preview", Family::Claude(NEWEST)),
            ("vertex/claude-opus-4-1@20250805", Family::Claude((4, 1))),
            ("bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", Family::Claude((4, 5))),
            ("openai/gpt-5.4-mini", Family::Gpt((5, 4))),
            ("azure/gpt-10", Family::Gpt((10, 0))),
            ("azure/gpt-35-turbo", Family::Gpt((4, 0))),
            ("openai/ft:gpt-4o-mini:acme::9x", Family::Gpt((4, 0))),
            ("openai/o4-mini", Family::Gpt((5, 0))),
            ("gemini/gemini-2.5-pro", Family::Gemini((2, 0))),
            ("vertex/gemini-flash-latest", Family::Gemini(NEWEST)),
            ("openai/gpt-oss-120b", Family::Other),
            ("openai/olmo-2", Family::Other),
            ("anthropic/glm-5", Family::Other),
            ("openrouter/anthropic/claude-opus-5-5", Family::Other),
        ] {
            assert_eq!(Family::of(name), family, "{name}");
        }
    }
}
