//! Limits on what a run may use.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Model, TokenUsage};

/// The most that one run may use, with its members, its guardrails' models and the agents that are its tools.
///
/// No model is called once the tokens or the cost have reached their limit, so the last call can pass it.
///
/// ```
/// use conductor_ai::{Agent, Budget, Price};
///
/// let budget = Budget::new()
///     .total_tokens(500_000)
///     .tool_calls(200)
///     .cost(2.50)
///     .price("provider/model", Price::per_million(1.25, 10.0).cached(0.125));
/// let agent = Agent::builder("coder").model("provider/model").budget(budget).build()?;
/// # Ok::<(), conductor_ai::BuildError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Budget(pub(crate) BudgetSpec);

/// The parts of a [`Budget`], as a run's record holds them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct BudgetSpec {
    pub tokens: Option<u64>,
    pub tool_calls: Option<u64>,
    pub cost: Option<f64>,
    pub(crate) prices: BTreeMap<String, Rates>,
}

/// What a million tokens of a model cost, in any currency.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Price(Rates);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rates {
    pub input: f64,
    pub output: f64,
    pub cached: f64,
    pub cache_written: f64,
}

/// Which steps of an agent a budget in its tree must be checked before.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Metering {
    pub model_calls: bool,
    pub tool_calls: bool,
}

/// It is no setting, so an agent is the same one inside a budget and outside.
impl PartialEq for Metering {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Budget {
    /// One without limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits the input and output tokens together.
    pub fn total_tokens(mut self, tokens: u64) -> Self {
        self.0.tokens = Some(tokens);
        self
    }

    /// Limits the tool calls. A turn whose calls would pass that runs none of them.
    pub fn tool_calls(mut self, calls: u64) -> Self {
        self.0.tool_calls = Some(calls);
        self
    }

    /// Limits the cost. Each model in the run then needs a [`price`](Self::price).
    pub fn cost(mut self, cost: f64) -> Self {
        self.0.cost = Some(cost);
        self
    }

    /// Gives the price of a model, or of the one with this name. Its fallbacks need their own.
    pub fn price(mut self, model: impl Into<Model>, price: Price) -> Self {
        self.0.prices.insert(model.into().name().to_owned(), price.0);
        self
    }
}

impl Price {
    /// For tokens that the model reads, and those that it writes.
    pub fn per_million(input: f64, output: f64) -> Self {
        Self(Rates { input, output, cached: input, cache_written: input })
    }

    /// For input that is read from the provider's cache. The default is the price of any input.
    pub fn cached(self, price: f64) -> Self {
        Self(Rates { cached: price, ..self.0 })
    }

    /// The same for input that is written to it.
    pub fn cache_written(self, price: f64) -> Self {
        Self(Rates { cache_written: price, ..self.0 })
    }
}

impl BudgetSpec {
    /// The cost of each model's tokens together, or else the name of one that has no price.
    pub fn cost_of<'a>(&self, usage: &'a BTreeMap<String, TokenUsage>) -> Result<f64, &'a str> {
        let cost = |(model, used): (&'a String, &TokenUsage)| -> Result<f64, &'a str> {
            let rates = self.prices.get(model).ok_or(model.as_str())?;
            let fresh = used.input.saturating_sub(used.cached).saturating_sub(used.cache_written);
            let parts = [
                (fresh, rates.input),
                (used.output, rates.output),
                (used.cached, rates.cached),
                (used.cache_written, rates.cache_written),
            ];
            #[expect(clippy::cast_precision_loss, reason = "no run has 2^53 tokens")]
            Ok(parts.iter().map(|(tokens, rate)| *tokens as f64 * rate).sum::<f64>() / 1e6)
        };
        usage.iter().try_fold(0.0, |total, used| Ok(total + cost(used)?))
    }
}
