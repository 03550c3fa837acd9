//! An execution that has one task.

use serde_json::{Map, Value, json};

use super::book::Book;
use super::root::{object, seconds_until};
use crate::Result;
use crate::client::{Api, Correlated};
use crate::error::if_found;
use crate::journal::{Id, Millis};
use crate::protocol::limits::no_lease;
use crate::protocol::sealed::guarded;
use crate::workflow::root::shift_task;

/// The name of their workflows, which are not registered.
pub(super) const STEP: &str = "conductor_ai_step";
const REFERENCE: &str = "call";

pub(super) struct Errand {
    /// The task's own fields.
    pub fields: Value,
    /// In these, the server fills in secrets and nothing else.
    pub inputs: Map<String, Value>,
    /// By the name of each task.
    pub domains: Map<String, Value>,
}

impl Errand {
    /// One that the server does itself.
    pub fn of_type(kind: &str, name: &str, inputs: Value) -> Self {
        Self {
            fields: json!({"name": name, "type": kind, "retryCount": 0}),
            inputs: object(inputs),
            domains: Map::new(),
        }
    }

    /// It has the settings that the server has for a task of its name.
    pub fn external(name: &str, domain: Option<&str>, inputs: Value) -> Self {
        let domains = domain.map(|domain| (name.to_owned(), domain.into())).into_iter().collect();
        Self { domains, ..Self::of_type("SIMPLE", name, guarded(inputs)) }
    }

    /// One for a worker of ours, which never times out.
    pub fn for_worker(name: &str, domain: Option<&str>, inputs: &Value) -> Self {
        let mut definition = no_lease();
        definition["name"] = name.into();
        Self::external(name, domain, inputs.clone()).with("taskDefinition", definition)
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields[field] = value.into();
        self
    }

    /// Gives the execution's id. Its input also has the entries of `about`. It completes however its task ends, with
    /// that task's `status`, `reason` and `output`.
    pub async fn start(&self, api: &Api, correlation: &str, mut about: Value) -> Result<String> {
        // The server expands what stands in a definition, but not what it has put there.
        let place = |index| format!("${{workflow.input.values[{index}]}}");
        let mut task = self.fields.clone();
        task["inputParameters"] =
            self.inputs.keys().enumerate().map(|(index, key)| (key.clone(), place(index))).collect();
        task["optional"] = true.into();
        let reference = task["taskReferenceName"].as_str().unwrap_or(REFERENCE).to_owned();
        let of_task = |field: &str| format!("${{{reference}.{field}}}");
        let output = json!({"status": of_task("status"), "reason": of_task("reasonForIncompletion"), "output": of_task("output")});
        task["taskReferenceName"] = reference.into();
        about["values"] = self.inputs.values().cloned().collect();
        let request = json!({
            "name": STEP,
            "correlationId": correlation,
            "taskToDomain": self.domains,
            "workflowDef": {"name": STEP, "version": 1, "schemaVersion": 2, "tasks": [task], "outputParameters": output},
            "input": about,
        });
        api.start_defined(&request).await
    }
}

pub(super) async fn end_one(api: &Api, errand: &Correlated) -> Result<()> {
    if errand.status.has_ended() { Ok(()) } else { cancel(api, &errand.id).await }
}

pub(super) async fn cancel(api: &Api, id: &str) -> Result<()> {
    match if_found(api.cancel(id, "Its run no longer needs it.").await) {
        Err(error) if error.status() != Some(409) => Err(error),
        _ => Ok(()),
    }
}

pub(super) fn correlation(unique: &str, step: Id) -> String {
    format!("{unique}-{step}")
}

/// Ends the executions of a `step` that are open.
pub(super) async fn end(api: &Api, book: &Book, step: Id) -> Result<()> {
    end_those(api, &[correlation(&book.unique, step)]).await
}

/// The same for all of a run that has ended, with its bells and alarms.
pub(super) async fn end_all(api: &Api, book: &Book) -> Result<()> {
    let open = book.journal().0.run.steps.into_keys().map(|step| correlation(&book.unique, step));
    end_those(api, &open.chain([book.unique.clone()]).collect::<Vec<_>>()).await
}

async fn end_those(api: &Api, correlations: &[String]) -> Result<()> {
    for errand in api.correlated(STEP, correlations).await? {
        end_one(api, &errand).await?;
    }
    Ok(())
}

/// Has a worker look at a run that waits, once its `deadline` has come.
pub(super) async fn set_alarm(api: &Api, book: &Book, deadline: Millis) -> Result<()> {
    let alarm =
        Errand::for_worker(&shift_task(&book.row.agent), book.row.domain(), &json!({"run": book.row.id}));
    alarm.with("startDelay", seconds_until(deadline)).start(api, &book.unique, json!({})).await.map(drop)
}
