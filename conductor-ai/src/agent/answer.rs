//! Answers of a given type.
//!
//! Not every provider enforces a schema, so the whole schema joins the instructions, and a guardrail decodes the answer.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::AgentBuilder;
use crate::decode::{Form, conform, deserialize};
use crate::guardrail::Check;
use crate::schema::order::put_in_order;
use crate::schema::{Input, generator, strict};
use crate::spec::AnswerType;
use crate::work::{Callable, Work};
use crate::{Guardrail, HookContext, ToolError, Verdict};

/// The name of the guardrail that decodes an answer. No user's guardrail can have it.
pub const ANSWER_CHECK: &str = "answer.type";
const MAX_STRUCTURES_TRIED: usize = 16;

/// Lets an answer of any type be decoded as arguments are.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Holder<T> {
    answer: T,
}

impl AgentBuilder {
    /// Makes the answer JSON that decodes to a `T`, which the result's `json` then gives.
    ///
    /// The model is shown the type's whole schema, which a hosted model's provider also enforces where it can.
    /// An answer that does not fit goes back to it with
    /// the error, up to three times. That check is local work, and follows the output guardrails.
    ///
    /// ```
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Triage {
    ///     /// Whether a person must look at it today.
    ///     urgent: bool,
    /// }
    ///
    /// let agent = conductor_ai::Agent::builder("triage").model("provider/model").answer_type::<Triage>().build()?;
    /// # Ok::<(), conductor_ai::BuildError>(())
    /// ```
    pub fn answer_type<T: DeserializeOwned + JsonSchema + 'static>(mut self) -> Self {
        let mut schema = generator().into_root_schema_for::<T>();
        schema.remove("$schema");
        let mut schema = schema.to_value();
        schema.sort_all_objects();
        let input = Arc::new(Input::of::<Holder<T>>());
        let mut enforced = input
            .shape()
            .ok()
            .and_then(|holder| strict::render(&holder.root.as_object()?.field("answer")?.node));
        if let Some(strict) = &mut enforced {
            put_in_order::<T>(strict, &schema);
        }
        let problem = input.shape().err().map(|problem| format!("the answer's type: {problem}"));
        self.spec.answer_input = Some(Arc::clone(&input));
        let check = Callable::new(0, move |(text, _): (String, HookContext)| {
            let input = Arc::clone(&input);
            Work::Blocking(Box::new(move || Ok(judge::<T>(&input, &text))))
        });
        self.spec.answer_type = Some(AnswerType {
            instructions: format!(
                "Give your final answer as JSON alone, fitting this JSON Schema:\n{schema}"
            ),
            schema: enforced,
            check: Guardrail::new(ANSWER_CHECK, Check::Function(check)).0,
            problem,
        });
        self
    }
}

fn judge<T: DeserializeOwned>(input: &Input, text: &str) -> Verdict {
    let Some(text) = after_reasoning(text) else {
        return Verdict::fail("It is all reasoning. End that, and then give the answer.");
    };
    let (before, rest) = text.split_once("```").unwrap_or_default();
    let (code, after) = rest.rsplit_once("```").unwrap_or_default();
    let fenced = parse(code.trim_start_matches(char::is_alphabetic));
    let fit = |value: Option<&Value>| decode::<T>(input, value?).ok();
    // A string or an enum's value may come without its quotes, and then a fence is part of the text.
    let is_all_fenced = text.trim().starts_with("```") && text.trim().ends_with("```");
    let of_fence = fit(fenced.as_ref());
    let preferred = of_fence.clone().filter(|answer| is_all_fenced || is_structure(answer));
    let (whole, bare) = (fit(parse(text).as_ref()), fit(Some(&json!(text))));
    let answers_in = |text| structures_in(text).filter_map(|value| fit(Some(&value))).filter(is_structure);
    let is_ambiguous = match &of_fence {
        _ if whole.is_some() => false,
        // The fence may hold a draft: in a passage of reasoning that then closes, or beside another answer.
        Some(answer) if preferred.is_some() || bare.is_none() => {
            ["</", "[/"].iter().any(|closing| after.contains(closing))
                || answers_in(before).chain(answers_in(after)).any(|other| other != *answer)
        }
        // A type that takes a text or a structure would take the two together for a text.
        _ => bare.is_some() && answers_in(text).next().is_some(),
    };
    if is_ambiguous {
        return Verdict::fail("It has other text beside the JSON. Give the JSON alone.");
    }
    let fitting = whole.or(preferred).or(bare).or(of_fence);
    let likeliest = || parse(text).or(fenced).unwrap_or_else(|| json!(text));
    match fitting.map_or_else(|| decode::<T>(input, &likeliest()), Ok) {
        Ok(answer) => Verdict::fix("", answer.to_string()),
        Err(error) => Verdict::fail(error.to_string().replacen(
            "Invalid arguments",
            "It does not fit the JSON Schema",
            1,
        )),
    }
}

/// What follows any leading reasoning, which may hold a draft. Some templates leave out the tag that opens it.
fn after_reasoning(text: &str) -> Option<&str> {
    let is_opened = text.trim_start().starts_with("<think>");
    match text.split_once("</think>").map(|(_, rest)| rest.trim_start()) {
        Some(rest) if is_opened || (parse(text).is_none() && rest.starts_with(['{', '[', '`'])) => Some(rest),
        _ => (!is_opened).then_some(text),
    }
}

/// The objects that begin somewhere in `text`, and the lists that begin a line of it.
fn structures_in(text: &str) -> impl Iterator<Item = Value> {
    let starts = text.match_indices('{').chain(text.match_indices("\n[")).take(MAX_STRUCTURES_TRIED);
    starts
        .filter_map(|(start, _)| serde_json::Deserializer::from_str(&text[start..]).into_iter().next()?.ok())
}

fn is_structure(value: &Value) -> bool {
    value.is_object() || value.is_array()
}

fn parse(json: &str) -> Option<Value> {
    serde_json::from_str(json).ok()
}

fn decode<T: DeserializeOwned>(input: &Input, value: &Value) -> Result<Value, ToolError> {
    let mut holder =
        conform(input.shape().map_err(ToolError::terminal)?, json!({"answer": value}), Form::Decoded)?;
    let answer = holder["answer"].take();
    deserialize::<T>(&answer, Some("answer")).map(|_| answer)
}
