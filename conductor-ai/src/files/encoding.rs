//! Keeps a change from damaging a file that is not UTF-8, and says why such a file's text does not match.

use std::io;

/// What a model reads in place of a byte that is not UTF-8.
const STAND_IN: char = char::REPLACEMENT_CHARACTER;
const CAUSE: &str = "its encoding is not UTF-8, but perhaps Latin-1 or Windows-1252";

/// Of `old`, which was not found in `file`.
pub(super) fn check_sought(file: &[u8], old: &str) -> io::Result<()> {
    if old.is_ascii() || str::from_utf8(file).is_ok() {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "{CAUSE}, so `old_text` cannot match what is shown as {STAND_IN}; \
         replace only the ASCII text before or after that, or have the file converted to UTF-8"
    )))
}

/// Of `new`, which is to become a part of `file`. One that is UTF-8 but for some stray bytes can take more.
pub(super) fn check_inserted(file: &[u8], new: &str) -> io::Result<()> {
    let has_utf8 = || file.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
    if new.is_ascii() || str::from_utf8(file).is_ok() || (has_utf8() && !new.contains(STAND_IN)) {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "{CAUSE}, and `new_text` would mix two encodings; keep to ASCII, or have the file converted to UTF-8"
    )))
}

/// Of `content`, which is to take the place of the file that `read` gives.
pub(super) fn check_rewritten(read: impl FnOnce() -> io::Result<Vec<u8>>, content: &str) -> io::Result<()> {
    if content.contains(STAND_IN) && read().is_ok_and(|file| str::from_utf8(&file).is_err()) {
        return Err(io::Error::other(format!(
            "{CAUSE}, and each {STAND_IN} in `content` would destroy the character that it stands for; \
             replace only the parts that change"
        )));
    }
    Ok(())
}
