//! All that the command prints. No stored text gets past it with a character that a terminal would obey.

use std::fmt::Write as _;
use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();
pub(super) const WARY: Style = AnsiColor::Yellow.on_default();
pub(super) const BUSY: Style = AnsiColor::Cyan.on_default();

/// What a shell gives for a program that its reader has left.
const BROKEN_PIPE: i32 = 141;
const UNWRITABLE: i32 = 5;

/// The further lines of a text are indented, so that none can pass for a line of ours.
const NEW_LINE: &str = "\n    ";

pub(super) fn print(parts: &[(Style, &str)]) {
    write_out(&styled(parts));
}

pub(super) fn line(parts: &[(Style, &str)]) {
    write_out(&(styled(parts) + "\n"));
}

pub(super) fn json(value: &impl Serialize) {
    let mut line = String::new();
    // Serde escapes only the controls below the space.
    for character in serde_json::to_string(value).unwrap_or_default().chars() {
        if is_obeyed(character) {
            let _ = write!(line, "\\u{:04x}", u32::from(character));
        } else {
            line.push(character);
        }
    }
    write_out(&(line + "\n"));
}

/// For people, also beside JSON.
pub(super) fn remark(parts: &[(Style, &str)]) {
    drop(writeln!(anstream::stderr(), "{}", styled(parts)));
}

/// Anything but a yes is a no, and so is the end of the input.
pub(super) async fn confirm(question: &str) -> bool {
    drop(write!(anstream::stderr(), "{} [y/N] ", styled(&[(BOLD, question)])));
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()?.ok()).await.ok().flatten();
    answer.is_some_and(|answer| ["y", "yes"].contains(&&*answer.trim().to_lowercase()))
}

/// The cells of each column but the last are as wide as its widest.
pub(super) fn table<const N: usize>(heads: [&str; N], rows: Vec<[(Style, String); N]>) {
    let mut rows = [vec![heads.map(|head| (BOLD, head.to_owned()))], rows].concat();
    for (_, text) in rows.iter_mut().flatten() {
        *text = harmless(text, " ");
    }
    let width = |column: usize| rows.iter().map(|row| row[column].1.chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..N - 1).map(|column| width(column) + 2).collect();
    for row in &rows {
        let mut line = String::new();
        for ((style, text), width) in row.iter().zip(widths.iter().chain([&0])) {
            let _ = write!(
                line,
                "{style}{text}{style:#}{}",
                " ".repeat(width.saturating_sub(text.chars().count()))
            );
        }
        write_out(&(line + "\n"));
    }
}

fn styled(parts: &[(Style, &str)]) -> String {
    parts.iter().fold(String::new(), |mut all, (style, text)| {
        let _ = write!(all, "{style}{}{style:#}", harmless(text, NEW_LINE));
        all
    })
}

/// The controls, and the marks that would show a text in another order than it has.
fn is_obeyed(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn harmless(text: &str, new_line: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' => shown.push_str(new_line),
            _ if is_obeyed(character) && character != '\t' => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// The stream drops the styles unless it is a terminal that wants them.
fn write_out(text: &str) {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(BROKEN_PIPE),
        Err(error) => {
            remark(&[(BAD, "error: "), (PLAIN, &format!("the output cannot be written: {error}"))]);
            std::process::exit(UNWRITABLE)
        }
    }
}
