//! Finds a text however its characters are escaped: for JSON, for JSON inside JSON, by `Debug`, in a URL or in HTML.
//!
//! Encoders differ in which characters they escape, so no list of whole spellings would do.

use super::MIN_MASKED_LENGTH;

/// What can begin a character that is not written as itself.
pub(super) const ESCAPES: [u8; 4] = *b"\\%&+";
/// Each level of quoting doubles them.
const MAX_BACKSLASHES: usize = 16;
/// That of `\ud83d\ude00`.
const MAX_ESCAPE_BYTES: usize = 12;

pub(super) struct Matcher {
    /// Whether a text may break off in the middle of a secret.
    is_cut: bool,
    /// The places up to which the characters so far can have been read, and the same with one more.
    ends: Vec<usize>,
    next: Vec<usize>,
}

impl Matcher {
    pub fn new(is_cut: bool) -> Self {
        Self { is_cut, ends: Vec::new(), next: Vec::new() }
    }

    /// That of the longest spelling of `wanted` with which `text` begins.
    pub fn length(&mut self, wanted: &str, text: &str) -> Option<usize> {
        let first = text.as_bytes().first()?;
        if wanted.as_bytes().first() != Some(first) && !ESCAPES.contains(first) {
            return None;
        }
        self.ends.clear();
        self.ends.push(0);
        for (matched, character) in wanted.char_indices() {
            self.next.clear();
            for &end in &self.ends {
                if self.is_cut && matched >= MIN_MASKED_LENGTH && breaks_off(&text[end..]) {
                    return Some(text.len());
                }
                after(character, &text[end..], |rest| self.next.push(text.len() - rest.len()));
            }
            if self.next.is_empty() {
                return None;
            }
            self.next.sort_unstable();
            self.next.dedup();
            std::mem::swap(&mut self.ends, &mut self.next);
        }
        self.ends.last().copied()
    }
}

/// Whether nothing is left but perhaps a part of one character.
fn breaks_off(rest: &str) -> bool {
    rest.is_empty() || (rest.len() < MAX_ESCAPE_BYTES && rest.starts_with(['\\', '%', '&', '\u{fffd}']))
}

/// Gives `found` what follows each spelling of `wanted` with which `text` begins.
fn after<'a>(wanted: char, text: &'a str, mut found: impl FnMut(&'a str)) {
    text.strip_prefix(wanted).into_iter().for_each(&mut found);
    let escaped = match text.as_bytes().first() {
        Some(b'+') if wanted == ' ' => text.get(1..),
        Some(b'%') => after_percent(wanted, text),
        Some(b'&') => after_entity(wanted, text),
        Some(b'\\') => {
            let run = backslashes(text);
            let doubled = [2, 4, 8, 16].into_iter().filter(|count| wanted == '\\' && *count <= run);
            doubled.for_each(|count| found(&text[count..]));
            after_backslashes(wanted, &text[run..])
        }
        _ => None,
    };
    escaped.into_iter().for_each(found);
}

fn backslashes(text: &str) -> usize {
    text.bytes().take(MAX_BACKSLASHES).take_while(|byte| *byte == b'\\').count()
}

fn after_backslashes(wanted: char, text: &str) -> Option<&str> {
    if let Some(braced) = text.strip_prefix("u{") {
        return after_number(wanted.into(), 16, braced)?.strip_prefix('}');
    }
    if text.starts_with('u') {
        return wanted.encode_utf16(&mut [0; 2]).iter().try_fold(text, |text, unit| {
            after_hex((*unit).into(), 4, text[backslashes(text)..].strip_prefix('u')?)
        });
    }
    text.strip_prefix(match wanted {
        '"' | '\'' | '/' => wanted,
        '\n' => 'n',
        '\r' => 'r',
        '\t' => 't',
        '\u{8}' => 'b',
        '\u{c}' => 'f',
        _ => return None,
    })
}

/// A URL inside another's query is encoded twice.
fn after_percent(wanted: char, text: &str) -> Option<&str> {
    ["%25", "%"].into_iter().find_map(|sign| {
        let mut buffer = [0; 4];
        let mut bytes = wanted.encode_utf8(&mut buffer).bytes();
        bytes.try_fold(text, |text, byte| after_hex(byte.into(), 2, text.strip_prefix(sign)?))
    })
}

fn after_entity(wanted: char, text: &str) -> Option<&str> {
    if let Some(number) = text.strip_prefix("&#") {
        let (radix, digits) = number.strip_prefix(['x', 'X']).map_or((10, number), |digits| (16, digits));
        return after_number(wanted.into(), radix, digits)?.strip_prefix(';');
    }
    text.strip_prefix(match wanted {
        '&' => "&amp;",
        '<' => "&lt;",
        '>' => "&gt;",
        '"' => "&quot;",
        '\'' => "&apos;",
        _ => return None,
    })
}

fn after_hex(wanted: u32, digits: usize, text: &str) -> Option<&str> {
    let (number, rest) = text.split_at_checked(digits)?;
    after_number(wanted, 16, number)?.is_empty().then_some(rest)
}

fn after_number(wanted: u32, radix: u32, text: &str) -> Option<&str> {
    let digits = text.chars().take(MAX_ESCAPE_BYTES).take_while(|digit| digit.is_digit(radix)).count();
    let (number, rest) = text.split_at(digits);
    (u32::from_str_radix(number, radix) == Ok(wanted)).then_some(rest)
}
