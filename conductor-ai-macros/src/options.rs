//! The options in `#[tool(..)]`.

use darling::FromMeta;
use proc_macro2::TokenStream;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, LitStr, Meta, Path, Token};

use crate::report::{Report, nearest};

/// Each option, and how it is written.
const OPTIONS: [(&str, &str); 12] = [
    ("name", r#"name = "get_weather""#),
    ("description", r#"description = "What it does.""#),
    ("approval_required", "approval_required"),
    ("approval_when", "approval_when = path::to_fn"),
    ("sequential", "sequential"),
    ("external", "external"),
    ("timeout_seconds", "timeout_seconds = 60"),
    ("credentials", r#"credentials = ["GITHUB_TOKEN"]"#),
    ("stateful", "stateful"),
    ("retry_count", "retry_count = 2"),
    ("retry_delay_seconds", "retry_delay_seconds = 2"),
    ("retry_policy", r#"retry_policy = "fixed""#),
];
const WORKER_OPTIONS: [&str; 6] =
    ["timeout_seconds", "sequential", "stateful", "retry_count", "retry_delay_seconds", "retry_policy"];
const POLICIES: [&str; 3] = ["fixed", "linear_backoff", "exponential_backoff"];
const MAX_NAME_LENGTH: usize = 64;
const MAX_DELAY_SECONDS: u64 = 24 * 60 * 60;

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is an option of its own")]
pub struct Options {
    pub name: Option<LitStr>,
    pub description: Option<Expr>,
    pub approval_required: bool,
    pub approval_when: Option<Path>,
    pub sequential: bool,
    pub external: bool,
    pub stateful: bool,
    pub timeout_seconds: Option<u64>,
    pub credentials: Vec<LitStr>,
    pub retry_count: Option<u32>,
    pub retry_delay_seconds: Option<u64>,
    pub retry_policy: Option<LitStr>,
    /// What was written for each option, rightly or not. `None` if nothing could be read.
    written: Option<Vec<(&'static str, Meta)>>,
}

impl Options {
    pub fn parse(tokens: TokenStream, report: &mut Report) -> Self {
        let mut options = Self::default();
        let Ok(entries) = Punctuated::<Meta, Token![,]>::parse_terminated.parse2(tokens.clone()) else {
            report.error(
                tokens,
                r#"expected options separated by commas, such as `description = "..", retry_count = 0`"#,
            );
            return options;
        };
        let mut written: Vec<(&str, Meta)> = Vec::new();
        for entry in entries {
            let word = darling::util::path_to_string(entry.path());
            let names = OPTIONS.map(|(name, _)| name);
            let meant = if word == "retries" { Some("retry_count") } else { nearest(&word, &names) };
            let Some((name, usage)) = OPTIONS.into_iter().find(|(name, _)| Some(*name) == meant) else {
                report.error(
                    entry.path(),
                    format!("unknown option `{word}`; the options are {}", names.join(", ")),
                );
                continue;
            };
            if name != word {
                report.error(entry.path(), format!("unknown option `{word}`; did you mean `{name}`?"));
            } else if written.iter().any(|(_, earlier)| earlier.path().is_ident(name)) {
                report.error(entry.path(), format!("`{name}` is given twice; keep one"));
            } else if options.set(name, &entry).is_err() {
                report.error(&entry, format!("write this option as `{usage}`"));
            }
            written.push((name, entry));
        }
        options.written = Some(written);
        options.check(report);
        options
    }

    /// Reads and removes the `#[tool]` attributes. `None` if there are none.
    pub fn take(attributes: &mut Vec<Attribute>, report: &mut Report) -> Option<Self> {
        let is_tool = |attribute: &mut Attribute| {
            attribute.path().segments.last().is_some_and(|last| last.ident == "tool")
        };
        let mut lists = Punctuated::<TokenStream, Token![,]>::new();
        let mut found = false;
        for attribute in attributes.extract_if(.., is_tool) {
            found = true;
            match attribute.meta {
                Meta::List(list) if !list.tokens.is_empty() => lists.push(list.tokens),
                Meta::NameValue(entry) => report.error(entry, r#"write `#[tool(description = "..")]`"#),
                _ => {}
            }
        }
        found.then(|| Self::parse(quote::quote!(#lists), report))
    }

    /// Whether the user may have meant to give this option, so that its absence is no new mistake.
    pub fn may_have(&self, option: &str) -> bool {
        self.written.as_ref().is_none_or(|written| written.iter().any(|(name, _)| *name == option))
    }

    fn set(&mut self, name: &str, entry: &Meta) -> darling::Result<()> {
        match name {
            "name" => self.name = FromMeta::from_meta(entry)?,
            "description" => self.description = Some(entry.require_name_value()?.value.clone()),
            "approval_required" => self.approval_required = FromMeta::from_meta(entry)?,
            "approval_when" => self.approval_when = FromMeta::from_meta(entry)?,
            "sequential" => self.sequential = FromMeta::from_meta(entry)?,
            "external" => self.external = FromMeta::from_meta(entry)?,
            "stateful" => self.stateful = FromMeta::from_meta(entry)?,
            "timeout_seconds" => self.timeout_seconds = FromMeta::from_meta(entry)?,
            "credentials" => self.credentials = FromMeta::from_meta(entry)?,
            "retry_count" => self.retry_count = FromMeta::from_meta(entry)?,
            "retry_delay_seconds" => self.retry_delay_seconds = FromMeta::from_meta(entry)?,
            _ => self.retry_policy = FromMeta::from_meta(entry)?,
        }
        Ok(())
    }

    fn check(&self, report: &mut Report) {
        if let Some(name) = self.name.as_ref().filter(|name| !is_tool_name(&name.value())) {
            report.error(name, NAME_RULE);
        }
        self.credentials.iter().for_each(|name| check_credential(name, report));
        if let Some(policy) =
            self.retry_policy.as_ref().filter(|policy| !POLICIES.contains(&policy.value().as_str()))
        {
            let remedy = match nearest(&policy.value(), &POLICIES) {
                Some(meant) => format!("did you mean \"{meant}\"?"),
                None => format!("write one of \"{}\"", POLICIES.join("\", \"")),
            };
            report.error(policy, format!("unknown retry policy; {remedy}"));
        }
        for (name, entry) in self.written.iter().flatten().filter(|(name, entry)| entry.path().is_ident(name))
        {
            match *name {
                _ if self.external && WORKER_OPTIONS.contains(name) => {
                    report.error(
                        entry,
                        format!("`{name}` is up to the process that serves an external tool; remove it"),
                    );
                }
                "approval_when" if self.approval_required => {
                    report.error(
                        entry,
                        "with `approval_required` every call needs approval; keep one of the two",
                    );
                }
                "timeout_seconds" if self.timeout_seconds == Some(0) => {
                    report.error(entry, "a timeout of 0 would end every call; leave it out to have none");
                }
                "retry_delay_seconds" if self.retry_delay_seconds > Some(MAX_DELAY_SECONDS) => {
                    report.error(
                        entry,
                        format!("the delay can be at most a day; write {MAX_DELAY_SECONDS} or less"),
                    );
                }
                _ => {}
            }
        }
    }
}

pub const NAME_RULE: &str =
    "a tool's name must be 1 to 64 letters, digits, `_` or `-`, and start with a letter or `_`";

fn is_word(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn is_tool_name(name: &str) -> bool {
    name.len() <= MAX_NAME_LENGTH && !name.starts_with('-') && is_word(&name.replace('-', "_"))
}

pub fn check_credential(name: &LitStr, report: &mut Report) {
    if !is_word(&name.value()) {
        report
            .error(name, r#"write the credential's name in letters, digits and `_`, such as "GITHUB_TOKEN""#);
    }
}
