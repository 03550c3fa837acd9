//! The spellings that some file system takes for one name.

/// File systems ignore case, final dots, streams and invisible characters.
pub(super) fn plainest(name: &str) -> String {
    let is_invisible = |sign| matches!(sign, '\u{200C}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{206A}'..='\u{206F}' | '\u{FEFF}');
    let visible = name.split(':').next().unwrap_or(name).replace(is_invisible, "");
    visible.trim_end_matches(['.', ' ']).to_ascii_lowercase()
}
