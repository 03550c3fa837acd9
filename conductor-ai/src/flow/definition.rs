//! A flow's function, with its types taken off.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::typed::{from_text, holding, schema_of, text_of_answer};
use super::{Flow, FlowError, FlowLink};
use crate::schema::Input;
use crate::work::{BoxFuture, Callable};

/// A flow's function, from its prompt to its answer.
#[derive(Clone, Debug)]
pub struct FlowSpec {
    function: Callable<(Flow, String), Result<String, FlowError>>,
    check: fn(&str) -> Result<(), String>,
    /// What it takes as a tool.
    pub(crate) parameters: Arc<Input>,
}

fn input_of<T: DeserializeOwned>(prompt: &str) -> Result<T, String> {
    from_text(prompt).map_err(|problem| format!("the flow's input {problem}"))
}

impl FlowSpec {
    pub(crate) fn new<Input, Answer, F, Fut>(function: F) -> Self
    where
        F: FnOnce(Flow, Input) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<Answer, FlowError>> + Send + 'static,
        Input: DeserializeOwned + JsonSchema + 'static,
        Answer: Serialize + 'static,
    {
        let function = Callable::from_async(move |(flow, prompt): (Flow, String)| {
            let begun = input_of(&prompt).map(|input| function.clone()(flow, input));
            async move {
                let answer = begun?.await?;
                Ok(text_of_answer(&answer).map_err(|problem| format!("the answer {problem}"))?)
            }
        });
        let parameters = Arc::new(holding("request", schema_of::<Input>()));
        Self { function, check: |prompt| input_of::<Input>(prompt).map(drop), parameters }
    }

    /// No user code runs until it is polled.
    pub fn begin(&self, link: Arc<dyn FlowLink>, prompt: String) -> BoxFuture<Result<String, FlowError>> {
        Box::pin(self.function.call((Flow::new(link), prompt)).finish())
    }

    /// Why the function cannot take this `prompt`.
    pub fn check_input(&self, prompt: &str) -> Result<(), String> {
        (self.check)(prompt)
    }
}

impl PartialEq for FlowSpec {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
    }
}
