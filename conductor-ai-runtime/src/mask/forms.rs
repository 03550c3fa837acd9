//! The texts that give a secret away.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use serde_json::Value;

use super::MIN_MASKED_LENGTH;

/// Less than this could be in other base64 by chance.
const MIN_BASE64_LENGTH: usize = 8;

pub(super) fn of(secret: &str) -> Vec<String> {
    let token = ["Bearer ", "Basic "].iter().find_map(|scheme| secret.strip_prefix(scheme)).unwrap_or(secret);
    let mut forms = vec![secret.to_owned(), token.to_owned()];
    forms.extend(password_in(token));
    forms.extend(in_base64(token).filter(|form| form.len() >= MIN_BASE64_LENGTH));
    forms.retain(|form| form.len() >= MIN_MASKED_LENGTH);
    forms.sort();
    forms.dedup();
    forms
}

pub(super) fn parsed(secret: &str) -> Option<Value> {
    let digits = Some(secret.trim_start_matches('0')).filter(|rest| rest.len() >= MIN_MASKED_LENGTH)?;
    serde_json::from_str(digits).ok().filter(|value: &Value| value.is_number() || value.is_object())
}

/// If `token` is that of Basic authentication. Where the password is empty, the user's name is the key.
fn password_in(token: &str) -> Option<String> {
    let pair = String::from_utf8(STANDARD.decode(token).ok()?).ok()?;
    let (user, password) = pair.split_once(':')?;
    Some(if password.is_empty() { user } else { password }.to_owned())
}

/// By itself, and at each of the three offsets that it can have in a longer text, such as `user:secret`.
fn in_base64(secret: &str) -> impl Iterator<Item = String> {
    let at = move |offset: usize| {
        [STANDARD, URL_SAFE].into_iter().flat_map(move |engine| {
            let whole = engine.encode([&[0, 0][..offset], secret.as_bytes()].concat());
            // The characters at each end have bits of its neighbours too.
            let (start, end) = ((offset * 4).div_ceil(3), (offset + secret.len()) * 4 / 3);
            [start..end, start..whole.len()].map(|part| whole.get(part).unwrap_or_default().to_owned())
        })
    };
    (0..3).flat_map(at)
}
