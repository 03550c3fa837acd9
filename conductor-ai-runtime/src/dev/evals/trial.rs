//! Runs one case once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use conductor_ai::__runtime::BoxFuture;
use conductor_ai::{Agent, Verdict};

use super::case::Case;
use super::evaluator::{Evaluator, Kind, Rule};
use super::judge;
use super::report::{Failure, Trial};
use crate::{AgentRuntime, Error, ErrorKind, Result, RunHandle, RunInput, RunResult, Wait};

/// What a failure of the run itself is listed under.
const RUN: &str = "the run";
/// For a run that has been cancelled to give up what it has done.
const LAST_LOOK: Duration = Duration::from_secs(10);

pub(super) type OnWait = Arc<dyn Fn(Wait) -> BoxFuture<Result<()>> + Send + Sync>;

/// What all the trials of an eval share.
pub(super) struct Bench {
    pub runtime: AgentRuntime,
    pub agent: Agent,
    pub judge: Option<Agent>,
    pub on_wait: Option<OnWait>,
    pub evaluators: Vec<Evaluator>,
    pub timeout: Duration,
}

/// A run that has given no answer: why, and how far it has come.
struct Unanswered(Error, Option<Box<RunResult>>);

impl Bench {
    pub async fn try_case(&self, case: &Case) -> Trial {
        let began = Instant::now();
        let ended = self.run(&self.agent, case.input.clone()).await;
        let (seconds, mut failures) = (began.elapsed().as_secs_f64(), Vec::new());
        let (result, execution_id) = match &ended {
            Ok(result) => {
                for evaluator in case.evaluators.iter().chain(&self.evaluators) {
                    let reason = self.fault(evaluator, result).await;
                    failures
                        .extend(reason.map(|reason| Failure { evaluator: evaluator.to_string(), reason }));
                }
                (Some(result), Some(result.execution_id()))
            }
            Err(Unanswered(error, progress)) => {
                failures.push(Failure { evaluator: RUN.to_owned(), reason: error.to_string() });
                (progress.as_deref(), error.execution_id())
            }
        };
        Trial {
            execution_id: execution_id.map(str::to_owned),
            seconds,
            usage: result.map(RunResult::usage).unwrap_or_default(),
            transcript: result.filter(|_| !failures.is_empty()).map(ToString::to_string),
            failures,
        }
    }

    async fn fault(&self, evaluator: &Evaluator, result: &RunResult) -> Option<String> {
        match (&evaluator.0, &self.judge) {
            (Kind::Rule(Rule::Rubric(statement)), Some(agent)) => {
                let ruled = self.run(agent, judge::prompt(statement, result).into()).await;
                let fault =
                    ruled.map_err(|Unanswered(error, _)| error).and_then(|ruled| judge::fault(&ruled));
                fault.unwrap_or_else(|error| Some(format!("the judge has failed: {error}")))
            }
            (Kind::Rule(rule), _) => rule.fault(result),
            (Kind::Function { judge, .. }, _) => {
                let (judge, result) = (Arc::clone(judge), result.clone());
                match tokio::spawn(async move { judge(result).await }).await {
                    Ok(Verdict::Pass) => None,
                    Ok(Verdict::Fail { reason, .. }) => Some(reason),
                    Ok(other) => Some(format!("{other:?}")),
                    Err(panic) => Some(panic.to_string()),
                }
            }
        }
    }

    /// No run is left open.
    async fn run(&self, agent: &Agent, input: RunInput) -> Result<RunResult, Unanswered> {
        let handle = self.runtime.start(agent, input).await.map_err(|error| Unanswered(error, None))?;
        let late =
            |_| Err(Error::new(ErrorKind::Timeout, format!("it has not ended after {:?}", self.timeout)));
        let error = match tokio::time::timeout(self.timeout, self.follow(&handle)).await.unwrap_or_else(late)
        {
            Ok(result) => return Ok(result),
            Err(error) => error.of_run(handle.execution_id()),
        };
        let mut progress = error.progress().cloned();
        if error.outcome().is_none() && handle.cancel("The eval has given up on it.").await.is_ok() {
            progress =
                handle.result_within(LAST_LOOK).await.map_or_else(|ended| ended.progress().cloned(), Some);
        }
        Err(Unanswered(error, progress.map(Box::new)))
    }

    async fn follow(&self, handle: &RunHandle) -> Result<RunResult> {
        let mut answered = None;
        while let Some(wait) = handle.next_wait().await? {
            let open = Error::new(
                ErrorKind::Waiting,
                format!("nothing has answered {wait}; do that in `Eval::on_wait`"),
            );
            let is_again = answered.replace(wait.id().to_owned()).is_some_and(|id| id == wait.id());
            let answer = Arc::clone(self.on_wait.as_ref().filter(|_| !is_again).ok_or(open)?);
            let answering = tokio::spawn(async move { answer(wait).await });
            answering.await.map_err(|panic| Error::invalid(format!("in `on_wait`, {panic}")))??;
        }
        handle.result().await
    }
}
