//! Answers of a given type.
//!
//! The server would show the model a schema without its descriptions and enum values, and check
//! nothing. Here the whole schema joins the instructions, and a guardrail decodes the answer.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::AgentBuilder;
use crate::decode::{Form, conform, deserialize};
use crate::guardrail::{Check, GuardrailSpec};
use crate::schema::{Input, generator, strict};
use crate::work::{Callable, Work};
use crate::{Guardrail, HookContext, ToolError, Verdict};

/// The name of the guardrail that decodes an answer. No user's guardrail can have it.
pub const ANSWER_CHECK: &str = "answer.type";

/// What an agent's answer must be.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AnswerType {
    pub instructions: String,
    pub check: GuardrailSpec,
    /// What a provider can enforce of it.
    pub schema: Option<Value>,
    pub problem: Option<String>,
}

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
    /// let agent = conductor_ai::Agent::builder("triage").model("openai/gpt-4o-mini").answer_type::<Triage>().build()?;
    /// # Ok::<(), conductor_ai::BuildError>(())
    /// ```
    pub fn answer_type<T: DeserializeOwned + JsonSchema + 'static>(mut self) -> Self {
        let mut schema = generator().into_root_schema_for::<T>();
        schema.remove("$schema");
        let mut schema = schema.to_value();
        schema.sort_all_objects();
        let input = Arc::new(Input::of::<Holder<T>>());
        let enforced = input
            .shape()
            .ok()
            .and_then(|holder| strict::render(&holder.root.as_object()?.field("answer")?.node));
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
    let fenced = text
        .split_once("```")
        .and_then(|(_, rest)| rest.rsplit_once("```"))
        .map(|(code, _)| code.trim_start_matches(char::is_alphabetic));
    let parse = |json: &str| serde_json::from_str::<Value>(json).ok();
    // A string or an enum's value may come without its quotes, and then a fence is part of the text.
    let is_all_fenced = text.trim().starts_with("```") && text.trim().ends_with("```");
    let (bare, fenced) = (Some(json!(text)), fenced.and_then(parse));
    let readings =
        if is_all_fenced { [parse(text), fenced.clone(), bare] } else { [parse(text), bare, fenced.clone()] };
    let fitting = readings.into_iter().flatten().find_map(|value| decode::<T>(input, &value).ok());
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

fn decode<T: DeserializeOwned>(input: &Input, value: &Value) -> Result<Value, ToolError> {
    let mut holder =
        conform(input.shape().map_err(ToolError::terminal)?, json!({"answer": value}), Form::Decoded)?;
    let answer = holder["answer"].take();
    deserialize::<T>(&answer, Some("answer")).map(|_| answer)
}
