//! Runs an agent on many cases, and judges how it does.
//!
//! ```no_run
//! use conductor_ai_runtime::dev::evals::{Case, Eval, Evaluator};
//!
//! # async fn example(runtime: conductor_ai_runtime::AgentRuntime, agent: conductor_ai::Agent) -> conductor_ai_runtime::Result<()> {
//! let case = Case::new("refund", "Refund order 7.").expect(Evaluator::calls(["find_order", "refund"]));
//! let report = Eval::new([case]).repeats(5).run(&runtime, &agent).await?;
//! println!("{report}");
//! report.assert_pass_rate(0.8);
//! # Ok(()) }
//! ```

mod case;
mod evaluator;
mod formats;
mod judge;
mod report;
mod row;
mod table;
mod trial;
mod written;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use conductor_ai::{Agent, Model};
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish};

pub use self::case::Case;
pub use self::evaluator::Evaluator;
pub use self::report::{CaseReport, Failure, Report, Trial};
pub use self::row::Row;
use self::trial::{Bench, OnWait};
use crate::{AgentRuntime, Error, Result, Wait};

/// Of all cases and their repeats together.
const MAX_TRIALS: usize = 1_000_000;

/// Cases, and how they are run.
#[must_use]
pub struct Eval {
    cases: Vec<Case>,
    evaluators: Vec<Evaluator>,
    judge: Option<Model>,
    on_wait: Option<OnWait>,
    repeats: usize,
    concurrency: usize,
    timeout: Duration,
}

impl Eval {
    /// Each case once, four at a time.
    pub fn new(cases: impl IntoIterator<Item = Case>) -> Self {
        Self {
            cases: cases.into_iter().collect(),
            evaluators: Vec::new(),
            judge: None,
            on_wait: None,
            repeats: 1,
            concurrency: 4,
            timeout: Duration::from_secs(600),
        }
    }

    /// Adds an evaluator to every case.
    pub fn expect(mut self, evaluator: Evaluator) -> Self {
        self.evaluators.push(evaluator);
        self
    }

    /// The model that decides each [`Evaluator::rubric`].
    pub fn judge(self, model: impl Into<Model>) -> Self {
        Self { judge: Some(model.into()), ..self }
    }

    /// Has `answer` answer each wait, such as an approval. Without it, a run that waits has failed.
    pub fn on_wait<F, Fut>(self, answer: F) -> Self
    where
        F: Fn(Wait) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<()>> + Send + 'static,
    {
        Self { on_wait: Some(Arc::new(move |wait| Box::pin(answer(wait)))), ..self }
    }

    /// How often each case is run, since a model does not always answer alike.
    pub fn repeats(self, repeats: usize) -> Self {
        Self { repeats, ..self }
    }

    /// How many runs are under way at once.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// After how long a run, or the judge's, is cancelled and has failed. The default is ten minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Runs them all, with a progress bar if the standard error is a terminal.
    ///
    /// A run that fails is a failed trial, and the others go on. The error is for a mistake in the eval, or an agent
    /// that cannot be deployed, before any run has begun.
    pub async fn run(self, runtime: &AgentRuntime, agent: &Agent) -> Result<Report> {
        if let Some(problem) = self.problem() {
            return Err(Error::invalid(format!("the eval cannot be run: {problem}")));
        }
        let judge = self.judge.map(judge::agent).transpose()?;
        for agent in judge.iter().chain([agent]) {
            runtime.prepare(agent).await?;
        }
        let (runtime, agent, on_wait) = (runtime.clone(), agent.clone(), self.on_wait);
        let bench =
            Bench { runtime, agent, judge, on_wait, evaluators: self.evaluators, timeout: self.timeout };

        let due: Vec<usize> =
            (0..self.cases.len()).flat_map(|index| std::iter::repeat_n(index, self.repeats)).collect();
        let bar = ProgressBar::new(due.len() as u64).with_finish(ProgressFinish::AndClear);
        bar.tick();
        let (bench, cases) = (&bench, &self.cases);
        let mut reports: Vec<CaseReport> = cases.iter().map(|case| CaseReport::new(&case.name)).collect();
        let mut trials = stream::iter(due)
            .map(|index| async move { (index, bench.try_case(&cases[index]).await) })
            .buffer_unordered(self.concurrency);
        while let Some((index, trial)) = trials.next().await {
            reports[index].trials.push(trial);
            bar.inc(1);
        }
        Ok(Report { agent: bench.agent.name().to_owned(), cases: reports })
    }

    fn problem(&self) -> Option<String> {
        let evaluators = || self.evaluators.iter().chain(self.cases.iter().flat_map(|case| &case.evaluators));
        let mut names = BTreeSet::new();
        let repeated = self.cases.iter().find(|case| !names.insert(&case.name));
        let unjudged =
            self.cases.iter().find(|case| case.evaluators.is_empty() && self.evaluators.is_empty());
        let rules = [
            (self.cases.is_empty(), "it has no case"),
            (self.repeats == 0 || self.concurrency == 0, "`repeats` and `concurrency` must be 1 or more"),
            (
                self.cases.len().saturating_mul(self.repeats) > MAX_TRIALS,
                "it has over a million runs; lower `repeats`",
            ),
            (
                self.judge.is_none() && evaluators().any(Evaluator::needs_judge),
                "a rubric needs a model; name one with `judge`",
            ),
            (
                self.judge.is_some() && !evaluators().any(Evaluator::needs_judge),
                "its `judge` has no rubric to decide; drop it",
            ),
        ];
        (rules.into_iter().find(|(broken, _)| *broken).map(|(_, problem)| problem.to_owned()))
            .or_else(|| evaluators().find_map(Evaluator::problem))
            .or_else(|| Some(format!("two cases are named `{}`; rename one", repeated?.name)))
            .or_else(|| {
                Some(format!("nothing is expected of the case `{}`; add an evaluator", unjudged?.name))
            })
    }
}

impl fmt::Debug for Eval {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Eval").field("cases", &self.cases.len()).finish_non_exhaustive()
    }
}
