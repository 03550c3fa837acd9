//! What stands in a message for a file that is stored apart from it.

use std::fmt;

const SCHEME: &str = "conductor-ai:file/";
const KEY_LENGTH: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Reference<'a> {
    /// Nobody can guess it, so whoever has it may read the file.
    pub key: &'a str,
    /// Of the file's base64.
    pub length: usize,
    pub media_type: &'a str,
}

impl<'a> Reference<'a> {
    pub fn parse(url: &'a str) -> Option<Self> {
        let (key, rest) = url.strip_prefix(SCHEME)?.split_once(';')?;
        let (length, media_type) = rest.split_once(';')?;
        let is_key = key.len() == KEY_LENGTH && key.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_key.then_some(Self { key, length: length.parse().ok()?, media_type })
    }
}

impl fmt::Display for Reference<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{SCHEME}{};{};{}", self.key, self.length, self.media_type)
    }
}

/// The type and the length of the base64 of a file from memory, whether its `url` holds it or refers to it.
pub(crate) fn describe(url: &str) -> Option<(&str, usize)> {
    let held =
        conductor_ai::__runtime::split_data_url(url).map(|(media_type, data)| (media_type, data.len()));
    held.or_else(|| Reference::parse(url).map(|file| (file.media_type, file.length)))
}
