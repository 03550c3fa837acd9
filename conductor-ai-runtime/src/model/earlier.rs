//! Reads the `Reasoning::opaque` of a reply that version 0.1.0 has stored: a list of its thoughts.

use conductor_ai::{ModelApi, ModelReply};
use serde::Deserialize;
use serde_json::{Value, json};

use super::json::merge;
use super::original::{Original, Slot};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Thought {
    Signature {
        signature: String,
        /// Whether it goes on the reply's first call.
        is_of_call: bool,
    },
    /// What the signature before it signs.
    Signed(String),
    /// A block that goes back as it came.
    Block(Value),
    /// Whether openai means the text as a comment or as the answer.
    Phase(String),
}

pub(super) fn original(reply: &ModelReply, api: ModelApi) -> Option<Original> {
    let (mut blocks, mut of_text, mut of_call) = (Vec::<Value>::new(), Value::Null, Value::Null);
    for thought in Vec::<Thought>::deserialize(&reply.reasoning.as_ref()?.opaque).ok()? {
        match (thought, api) {
            (Thought::Signature { signature, .. }, ModelApi::Messages) => {
                blocks.push(json!({"type": "thinking", "thinking": "", "signature": signature}));
            }
            (Thought::Signed(text), ModelApi::Messages) => {
                merge(blocks.last_mut()?, json!({"thinking": text}))
            }
            (Thought::Signature { signature, is_of_call }, ModelApi::Gemini) => {
                *(if is_of_call { &mut of_call } else { &mut of_text }) =
                    json!({"thoughtSignature": signature});
            }
            (Thought::Block(block), ModelApi::Messages | ModelApi::Responses) => blocks.push(block),
            (Thought::Phase(phase), ModelApi::Responses) => of_text = json!({"phase": phase}),
            _ => return None,
        }
    }
    let text = Slot::Text { bytes: reply.text.len(), lead: String::new(), block: of_text };
    let call = reply.tool_calls.first().map(|call| Slot::Call {
        name: call.name.clone(),
        written: None,
        block: of_call,
    });
    Some(Original::new(api, blocks.into_iter().map(Slot::Other).chain([text]).chain(call).collect()))
}
