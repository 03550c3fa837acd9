//! The files that a test keeps beside it.

use std::fs;
use std::path::Path;

use conductor_ai::Message;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Error, Result, RunInput};

const MAX_FILE_BYTES: u64 = 64 * 1024 * 1024;

/// Without a BOM.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let unreadable =
        |problem: String| Error::invalid(format!("`{}` cannot be read: {problem}", path.display()));
    if path.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
        return Err(unreadable(format!("it is over {MAX_FILE_BYTES} bytes; make it smaller")));
    }
    let bytes = fs::read(path).map_err(|error| unreadable(error.to_string()))?;
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        let cause = match bytes[..] {
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => "it is in UTF-16".to_owned(),
            _ => format!("line {line} is in another encoding, such as Windows-1252"),
        };
        unreadable(format!("{cause}; save it as UTF-8"))
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Makes the file's folder too. What could not be read again is not written.
pub(super) fn write_json(path: &Path, content: &impl Serialize) -> Result<()> {
    let write = || {
        let text = serde_json::to_string_pretty(content)? + "\n";
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(std::io::Error::other(format!("it would be over {MAX_FILE_BYTES} bytes")));
        }
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, text)
    };
    write().map_err(|error| Error::invalid(format!("`{}` cannot be written: {error}", path.display())))
}

/// From the fields that a case and a recording both have.
pub(super) fn run_input(
    prompt: String,
    session_id: Option<String>,
    state: &Map<String, Value>,
    history: Vec<Message>,
) -> RunInput {
    let input = session_id.into_iter().fold(RunInput::new(prompt).history(history), RunInput::session_id);
    state.iter().fold(input, |input, (key, value)| input.state(key, value))
}
