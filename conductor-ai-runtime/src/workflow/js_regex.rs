//! Rewrites a pattern of the `regex` crate for the server's JavaScript, with the `u` flag.
//!
//! The two differ in syntax, in flags, and in what `\d`, `\w`, `\b` and `.` match. The parsed form
//! has none of these left, so a guardrail means the same on an agent as on a tool.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

const WORD: &str = r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]";

/// `None` for a pattern that `build()` has refused.
pub(super) fn translate(pattern: &str) -> Option<String> {
    regex_syntax::parse(pattern).ok().map(|hir| expression(&hir))
}

fn expression(hir: &Hir) -> String {
    match hir.kind() {
        HirKind::Empty => "(?:)".to_owned(),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).chars().map(escape).collect(),
        HirKind::Class(Class::Unicode(class)) => set(class.iter().map(|range| (range.start(), range.end()))),
        HirKind::Class(Class::Bytes(class)) => {
            set(class.iter().map(|range| (range.start().into(), range.end().into())))
        }
        HirKind::Look(look) => assertion(*look),
        HirKind::Repetition(repetition) => {
            let max = repetition.max.map(|max| max.to_string()).unwrap_or_default();
            format!(
                "(?:{}){{{},{max}}}{}",
                expression(&repetition.sub),
                repetition.min,
                if repetition.greedy { "" } else { "?" }
            )
        }
        HirKind::Capture(capture) => expression(&capture.sub),
        HirKind::Concat(parts) => parts.iter().map(expression).collect(),
        HirKind::Alternation(parts) => {
            format!("(?:{})", parts.iter().map(expression).collect::<Vec<_>>().join("|"))
        }
    }
}

fn set(ranges: impl Iterator<Item = (char, char)>) -> String {
    let ranges =
        ranges.map(
            |(start, end)| {
                if start == end { escape(start) } else { format!("{}-{}", escape(start), escape(end)) }
            },
        );
    format!("[{}]", ranges.collect::<String>())
}

fn escape(character: char) -> String {
    if character.is_alphanumeric() { character.to_string() } else { character.escape_unicode().to_string() }
}

fn assertion(look: Look) -> String {
    let start = |word| format!("(?<!{word})(?={word})");
    let end = |word| format!("(?<={word})(?!{word})");
    match look {
        Look::Start => "^".to_owned(),
        Look::End => "$".to_owned(),
        Look::StartLF => r"(?<![^\n])".to_owned(),
        Look::EndLF => r"(?![^\n])".to_owned(),
        Look::StartCRLF => r"(?:^|(?<=\n)|(?<=\r)(?!\n))".to_owned(),
        Look::EndCRLF => r"(?:$|(?=\r)|(?<!\r)(?=\n))".to_owned(),
        Look::WordAscii => r"\b".to_owned(),
        Look::WordAsciiNegate => r"\B".to_owned(),
        Look::WordUnicode => format!("(?:{}|{})", start(WORD), end(WORD)),
        Look::WordUnicodeNegate => format!("(?!{}|{})", start(WORD), end(WORD)),
        Look::WordStartAscii => start(r"\w"),
        Look::WordEndAscii => end(r"\w"),
        Look::WordStartUnicode => start(WORD),
        Look::WordEndUnicode => end(WORD),
        Look::WordStartHalfAscii => r"(?<!\w)".to_owned(),
        Look::WordEndHalfAscii => r"(?!\w)".to_owned(),
        Look::WordStartHalfUnicode => format!("(?<!{WORD})"),
        Look::WordEndHalfUnicode => format!("(?!{WORD})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::cases::{list, section, text};

    #[test]
    fn the_scripts_are_tested_on_what_a_pattern_is_translated_to() {
        for case in list(&section("verdicts")) {
            assert_eq!(translate(text(case, "pattern")).unwrap(), text(case, "source"));
        }
    }
}
