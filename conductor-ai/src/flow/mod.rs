//! An agent whose loop is the user's own function.

mod definition;
mod error;
mod link;
mod typed;

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::StreamExt;
use futures_util::future::select;
use futures_util::stream::FuturesUnordered;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::definition::FlowSpec;
pub use self::error::{FlowError, Mishap};
pub use self::link::{FlowLink, FlowRequest, StepBody};
pub use self::typed::{conform_to, text_of_input};
use self::typed::{from_answer, from_value, schema_of, to_value};
use crate::retry::Retries;
use crate::{RetryPolicy, ToolContext, ToolError};

/// What a [flow](crate::AgentBuilder::flow) takes its steps with. Clones are cheap.
///
/// Each step is stored with its result. After a kill, a wait or a sleep the function is run again from its start, and
/// is given those results in the order in which they came. So it must take the same steps from the same results: all
/// that touches the outside belongs in a [`step`](Self::step).
///
/// A step begins when it is first awaited, and is abandoned if its future is dropped.
#[derive(Clone)]
pub struct Flow {
    link: Arc<dyn FlowLink>,
    /// The index of its item in each `map` that it is within.
    branch: Vec<usize>,
    retries: Retries,
}

impl Flow {
    pub(crate) fn new(link: Arc<dyn FlowLink>) -> Self {
        Self { link, branch: Vec::new(), retries: Retries::default() }
    }

    /// Runs one of the agents or flows that it [`uses`](crate::AgentBuilder::uses), and gives its answer.
    ///
    /// A text is its prompt as it is, and any other `input` as JSON.
    pub async fn agent(&self, name: &str, input: impl Serialize) -> Result<String, FlowError> {
        let prompt = text_of_input(&input).map_err(|problem| format!("the input of `{name}` {problem}"))?;
        from_value(&self.request(FlowRequest::Agent { name: name.to_owned(), prompt }).await?, "the answer")
    }

    /// The same, with the answer read as a `T`. Give an agent that [`answer_type`](crate::AgentBuilder::answer_type).
    pub async fn agent_as<T: DeserializeOwned + 'static>(
        &self,
        name: &str,
        input: impl Serialize,
    ) -> Result<T, FlowError> {
        let answer = self.agent(name, input).await?;
        Ok(from_answer(&answer).map_err(|problem| format!("the answer of `{name}` {problem}"))?)
    }

    /// Calls one of its tools, with that tool's approval, guardrails and retries, and the flow's hooks on tool calls.
    pub async fn call<T: DeserializeOwned>(
        &self,
        tool: &str,
        arguments: impl Serialize,
    ) -> Result<T, FlowError> {
        let arguments =
            to_value(&arguments).map_err(|problem| format!("the arguments of `{tool}` {problem}"))?;
        let result = self.request(FlowRequest::Call { name: tool.to_owned(), arguments }).await?;
        from_value(&result, &format!("the result of `{tool}`"))
    }

    /// Runs `body`, and stores its result. One that fails is tried twice more, as a tool is.
    ///
    /// A kill may come between its effect and its result, so pass `ctx.idempotency_key()` to whatever must happen once.
    /// The context also has the run's state, the provided values and the flow's credentials. The body must not block.
    pub async fn step<T, F, Fut>(&self, name: &str, body: F) -> Result<T, FlowError>
    where
        T: Serialize + DeserializeOwned,
        F: FnOnce(ToolContext) -> Fut + Clone + Send,
        Fut: Future<Output = Result<T, ToolError>> + Send,
    {
        let body: StepBody<'_> = Box::new(move |ctx| {
            let body = body.clone();
            Box::pin(async move {
                to_value(&body(ctx).await?)
                    .map_err(|problem| ToolError::terminal(format!("its result {problem}")))
            })
        });
        let result = self.link.step(&self.branch, name, self.retries, body).await?;
        from_value(&result, &format!("the result of the step `{name}`"))
    }

    /// The same flow, whose [steps](Self::step) are retried so many times, after delays that grow by this `policy`.
    #[must_use]
    pub fn with_retries(&self, count: u32, delay: Duration, policy: RetryPolicy) -> Self {
        Self { retries: Retries::new(count, delay, policy), ..self.clone() }
    }

    /// Puts a question to a person, and waits for an answer that fits `T`. For a `bool`, `approve` and `reject` answer too.
    pub async fn ask<T: DeserializeOwned + JsonSchema>(&self, question: &str) -> Result<T, FlowError> {
        let request = FlowRequest::Ask { question: question.to_owned(), schema: schema_of::<T>() };
        let (answer, step) = self.link.request(&self.branch, request).await?;
        from_value(&answer, &format!("the answer to {question:?}")).map_err(|error| error.of_step(step))
    }

    /// Waits for the next message that is sent to the run.
    pub async fn message<T: DeserializeOwned>(&self) -> Result<T, FlowError> {
        let (message, step) = self.link.request(&self.branch, FlowRequest::Message).await?;
        // One that is no object has been put into one.
        let inner = message.get("message").filter(|inner| !inner.is_object() && is_alone(&message));
        let read = match inner.map(|inner| from_value(inner, "the message")) {
            Some(Err(error)) => from_value(&message, "").map_err(|_| error),
            Some(read) => read,
            None => from_value(&message, "the message"),
        };
        read.map_err(|error| error.of_step(step))
    }

    /// Waits for so long. No process needs to be up meanwhile.
    pub async fn sleep(&self, duration: Duration) -> Result<(), FlowError> {
        let millis = duration.as_millis().try_into().unwrap_or(u64::MAX);
        self.request(FlowRequest::Sleep(millis)).await.map(drop)
    }

    /// Does `each` for all the `items`, up to `limit` at once, and gives the results in the order of the items.
    ///
    /// The first error abandons the rest. To have them all finish, let `each` return `Ok` of its own result.
    pub async fn map<I, T, F, Fut>(&self, items: I, limit: usize, each: F) -> Result<Vec<T>, FlowError>
    where
        I: IntoIterator,
        F: FnOnce(Self, I::Item) -> Fut + Clone,
        Fut: Future<Output = Result<T, FlowError>>,
    {
        if limit == 0 {
            return Err("the limit of `map` is 0; give at least 1".into());
        }
        let (mut items, mut open, mut results) = (items.into_iter(), FuturesUnordered::new(), Vec::new());
        loop {
            while let Some(item) = (open.len() < limit).then(|| items.next()).flatten() {
                let flow = Self { branch: [&self.branch[..], &[results.len()]].concat(), ..self.clone() };
                open.push(numbered(results.len(), each.clone()(flow, item)));
                results.push(None);
            }
            let Some((index, result)) = open.next().await else {
                return Ok(results.into_iter().flatten().collect());
            };
            results[index] = Some(result?);
        }
    }

    /// Gives what the first of the two to finish gives, and abandons the other.
    pub async fn race<T>(&self, one: impl Future<Output = T>, other: impl Future<Output = T>) -> T {
        select(pin!(one), pin!(other)).await.factor_first().0
    }

    /// Abandons `work` if it takes longer than the `limit`, with an error that [is a timeout](FlowError::is_timeout).
    pub async fn timeout<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, FlowError>>,
    ) -> Result<T, FlowError> {
        let expiry = async {
            self.sleep(limit).await?;
            Err(FlowError::of(Mishap::TimedOut, format!("a part of the flow has had its {limit:?}"), None))
        };
        self.race(work, expiry).await
    }

    /// When the flow got its latest result, or else when it began. It is the same each time that the function is run.
    pub fn now(&self) -> SystemTime {
        self.link.now()
    }

    /// A random number, which is stored. For many, seed a generator with it.
    pub fn random(&self) -> u64 {
        self.link.random(&self.branch)
    }

    /// Whether this run takes the change of this name. It is false if the run had passed this place before the change
    /// was made, and stays as it first was for the whole run.
    pub fn patched(&self, name: &str) -> bool {
        self.link.patched(name)
    }

    async fn request(&self, request: FlowRequest) -> Result<Value, FlowError> {
        Ok(self.link.request(&self.branch, request).await?.0)
    }
}

async fn numbered<T>(index: usize, work: impl Future<Output = T>) -> (usize, T) {
    (index, work.await)
}

fn is_alone(object: &Value) -> bool {
    object.as_object().is_some_and(|entries| entries.len() == 1)
}

impl fmt::Debug for Flow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Flow").field("branch", &self.branch).finish_non_exhaustive()
    }
}
