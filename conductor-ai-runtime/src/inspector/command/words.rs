//! Ids, times and counts as people read them.

use std::time::Duration;

use clap::builder::styling::Style;
use conductor_ai::TokenUsage;

use super::terminal::{BAD, BUSY, GOOD, WARY};

/// Among a million runs, two seldom share so many.
const SHORT_ID_CHARS: usize = 13;

pub(super) fn short(execution_id: &str) -> String {
    execution_id.chars().take(SHORT_ID_CHARS).collect()
}

/// Of a time in RFC 3339, to the second.
pub(super) fn clock(time: &str) -> String {
    time.split('.').next().unwrap_or(time).replace('T', " ")
}

pub(super) fn span(span: Duration) -> String {
    match span.as_secs() {
        0 => format!("{}ms", span.as_millis()),
        1..60 => format!("{:.1}s", span.as_secs_f64()),
        seconds => {
            let all = humantime::format_duration(Duration::from_secs(seconds)).to_string();
            all.split(' ').take(2).collect::<Vec<_>>().join(" ")
        }
    }
}

pub(super) fn tokens(usage: TokenUsage) -> String {
    format!("{} tokens in, {} out", usage.input, usage.output)
}

pub(super) fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn style_of(standing: &str) -> Style {
    match standing {
        "answered" => GOOD,
        "running" => BUSY,
        "waiting" | "paused" => WARY,
        _ => BAD,
    }
}
