//! A schema's `pattern`, which is written in JavaScript's dialect.

use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};

#[derive(Clone, Debug)]
pub(crate) struct Matcher {
    pub source: String,
    engine: Arc<Engine>,
}

#[derive(Debug)]
enum Engine {
    Linear(Regex),
    /// For lookarounds and backreferences. It gives up after a million steps back.
    Backtracking(fancy_regex::Regex),
}

impl Matcher {
    pub fn new(source: &str) -> Result<Self, String> {
        let engine = match Regex::new(&ascii_classes(source)) {
            Ok(regex) => Engine::Linear(regex),
            Err(_) => Engine::Backtracking(
                fancy_regex::Regex::new(&ascii_classes(&escape_literals(source)))
                    .map_err(|error| error.to_string())?,
            ),
        };
        Ok(Self { source: source.to_owned(), engine: Arc::new(engine) })
    }

    /// A text on which the engine gives up does not match.
    pub fn is_match(&self, text: &str) -> bool {
        match &*self.engine {
            Engine::Linear(regex) => regex.is_match(text),
            Engine::Backtracking(regex) => regex.is_match(text).unwrap_or(false),
        }
    }

    /// Whether it may be offered as a `pattern`: providers that compile one have no lookarounds.
    pub fn is_portable(&self) -> bool {
        matches!(*self.engine, Engine::Linear(_))
    }
}

impl PartialEq for Matcher {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

/// In JSON Schema `\d` and `\w` are ASCII; to `regex` they are all of Unicode's digits and letters.
fn ascii_classes(pattern: &str) -> String {
    let mut translated = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            Some('d') => translated.push_str("[[:digit:]]"),
            Some('D') => translated.push_str("[[:^digit:]]"),
            Some('w') => translated.push_str("[[:word:]]"),
            Some('W') => translated.push_str("[[:^word:]]"),
            escaped => translated.extend([character].into_iter().chain(escaped)),
        }
    }
    translated
}

/// Respells what JavaScript takes literally and Rust as syntax, such as `[` within a class.
fn escape_literals(pattern: &str) -> String {
    static ESCAPE_OR_CLASS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\\.|\[(?:\\.|[^\\\]])*\]").expect("it is valid"));
    static WITHIN_CLASS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\\.|[\[&~]").expect("it is valid"));
    let within_class = |found: &Captures<'_>| match &found[0] {
        r"\0" => r"\x00".to_owned(),
        r"\b" => r"\x08".to_owned(),
        r"\<" | r"\>" => found[0][1..].to_owned(),
        "[" | "&" | "~" => format!(r"\{}", &found[0]),
        escape => escape.to_owned(),
    };
    let respelled = ESCAPE_OR_CLASS.replace_all(pattern, |found: &Captures<'_>| match &found[0] {
        "[^]" => r"[\s\S]".to_owned(),
        "[]" => r"[^\s\S]".to_owned(),
        r"\b" => r"\b".to_owned(),
        other => match other.strip_prefix('[') {
            Some(class) => format!("[{}", WITHIN_CLASS.replace_all(class, within_class)),
            None => within_class(found),
        },
    });
    respelled.into_owned()
}
