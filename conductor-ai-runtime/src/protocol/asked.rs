//! What a model is asked, in a form that is the same in every run of the same conversation.

use conductor_ai::Message;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::images;
use super::reference::{Reference, describe};
use crate::hex;

const FILE: &str = "(a file of the input)";

/// Without the ids of calls and a model's reasoning, which are the provider's, and without the bytes of files.
pub(crate) fn comparable(message: &Message) -> Value {
    let mut message = json!(message);
    remove(&mut message, &["call_id", "reasoning"]);
    items(&mut message, "tool_calls").for_each(|call| remove(call, &["id"]));
    let is_file = |url: &str| describe(url).is_some();
    for url in items(&mut message, "media").filter(|url| url.as_str().is_some_and(is_file)) {
        *url = FILE.into();
    }
    // The key of a file differs from run to run.
    for url in images::urls_in(&mut message) {
        if let Some(file) = Reference::parse(url) {
            *url = Reference { key: "", ..file }.to_string();
        }
    }
    message
}

/// A hash of the messages that `on_model_start` has `made`, unless they are those that it was `given`.
pub(crate) fn hash_of_change(given: &[Message], made: &[Message]) -> Option<String> {
    // Most hooks only look, and a long conversation is costly to convert.
    if given == made {
        return None;
    }
    let [given, mut messages] =
        [given, made].map(|messages| messages.iter().map(comparable).collect::<Value>());
    (given != messages).then(|| {
        messages.sort_all_objects();
        format!("sha256:{}", hex(&Sha256::digest(messages.to_string())[..8]))
    })
}

/// Those of the list under `key`, if there is one.
pub(crate) fn items<'a>(object: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

pub(crate) fn remove(object: &mut Value, keys: &[&str]) {
    if let Some(entries) = object.as_object_mut() {
        entries.retain(|key, _| !keys.contains(&key.as_str()));
    }
}
