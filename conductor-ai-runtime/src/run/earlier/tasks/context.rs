//! The context that user code gets, and the credentials in it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use conductor_ai::__runtime::{BoxFuture, ContextParts, Link, SetupFaults, state_of};
use conductor_ai::{RunUsage, ToolContext, ToolError};
use serde_json::{Map, Value};

use super::{Desk, Visit, budget, open, unreadable};
use crate::client::Task;
use crate::host::Secrets;
use crate::host::progress::Notes;
use crate::protocol::nonce;
use crate::run::earlier::protocol::leg::run_of;
use crate::run::earlier::protocol::payload::StepInput;
use crate::run::earlier::protocol::record::{Context, RunBudget};

struct RunLink {
    desk: Arc<Desk>,
    root: String,
    budgets: Vec<RunBudget>,
    notes: Option<Notes>,
}

impl Link for RunLink {
    fn usage(&self) -> BoxFuture<Result<RunUsage, ToolError>> {
        let (desk, root, budgets) = (Arc::clone(&self.desk), self.root.clone(), self.budgets.clone());
        Box::pin(async move { budget::usage(&desk, &root, &budgets).await })
    }

    fn progress(&self, text: String) {
        if let Some(notes) = &self.notes {
            notes.add(text);
        }
    }
}

impl fmt::Debug for RunLink {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RunLink").field("root", &self.root).finish_non_exhaustive()
    }
}

impl Visit<'_> {
    /// The context for user code, which holds the `declared` credentials, all of them and no others.
    pub(super) async fn context(
        &self,
        run: &Context,
        declared: &BTreeSet<String>,
        notes: Option<Notes>,
    ) -> Result<ToolContext, ToolError> {
        let credentials = self.harness.credentials(declared, &|| self.bare_context(run)).await?;
        Ok(self.context_with(run, credentials, notes))
    }

    /// Reads the input of a hook's or guardrail's task.
    pub(super) async fn step(
        &self,
        input: Map<String, Value>,
    ) -> Result<(StepInput, ToolContext), ToolError> {
        let input: StepInput = serde_json::from_value(input.into()).map_err(|_| unreadable())?;
        let ctx = self.context(&open(&input.context)?, &input.credentials, None).await?;
        Ok((input, ctx))
    }

    /// The topmost run above the task.
    pub(super) fn root<'a>(&'a self, run: &'a Context) -> &'a str {
        let own = run_of(run.leg.as_ref(), &self.task.workflow_instance_id);
        run.origin.as_ref().map_or(own, |origin| &origin.root)
    }

    /// For a resolver.
    pub(super) fn bare_context(&self, run: &Context) -> ToolContext {
        self.context_with(run, Secrets::new(), None)
    }

    fn context_with(&self, run: &Context, credentials: Secrets, notes: Option<Notes>) -> ToolContext {
        let Task { workflow_instance_id: execution, reference_task_name: step, .. } = self.task;
        let (execution_id, step) = run.leg.as_ref().filter(|leg| leg.run != *execution).map_or_else(
            || (execution.clone(), step.clone()),
            |leg| (leg.run.clone(), leg.in_whole_run(step)),
        );
        let budgets = run.origin.as_ref().map(|origin| origin.budgets.clone()).unwrap_or_default();
        let link =
            RunLink { desk: Arc::clone(&self.host.desk), root: self.root(run).to_owned(), budgets, notes };
        let nonce = run.origin.as_ref().and_then(|origin| origin.nonce.as_deref());
        let ending = nonce.map(|nonce| format!(":{nonce}")).unwrap_or_default();
        ContextParts {
            idempotency_key: format!("{execution_id}:{step}{ending}"),
            execution_id,
            topmost_run: Some(self.root(run).to_owned()),
            incarnation: nonce.map(nonce::read),
            session_id: run.session.clone(),
            task_id: self.task.id.clone(),
            failed_attempts: self.failed_attempts,
            credentials,
            state: state_of(run.state.clone()),
            values: self.host.desk.kit.values.clone(),
            cancellation: self.harness.attempt.cancellation.clone(),
            link: Some(Arc::new(link)),
            faults: SetupFaults::default(),
        }
        .into_context()
    }
}
