//! Runs that the engine starts by itself.

use conductor_ai::__runtime::agent_spec;
use conductor_ai::Agent;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::files;
use super::starting::{check_input, warn_unless_served};
use super::{AgentClient, RunInput};
use crate::client::Api;
use crate::engine::Engine;
#[cfg(feature = "embedded")]
use crate::engine::embedded::{Embedded, ScheduleRow};
use crate::{Error, ErrorKind, Result, deploy};

const MAX_NAME_LENGTH: usize = 128;

/// A stored schedule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schedule {
    /// Its name, which no other in the file or on the server has.
    pub name: String,
    /// When it fires, in six fields with the seconds first. Empty if another program gave it several.
    pub cron: String,
    /// Whether it has been paused.
    pub paused: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    name: String,
    cron_expression: Option<String>,
    #[serde(default)]
    paused: bool,
}

impl Stored {
    fn into_schedule(self) -> Schedule {
        Schedule { name: self.name, cron: self.cron_expression.unwrap_or_default(), paused: self.paused }
    }
}

#[cfg(feature = "embedded")]
fn schedule_of(row: ScheduleRow) -> Schedule {
    Schedule { name: row.name, cron: row.cron, paused: row.is_paused }
}

impl AgentClient {
    /// Deploys `agent`, and has the engine start this version of it whenever `cron` matches, in UTC.
    ///
    /// `cron` has five fields, or six with the seconds first. A schedule of the same name is
    /// replaced, and stays paused if it was. Its runs need a process that serves the agent.
    ///
    /// ```no_run
    /// # async fn example(client: conductor_ai_runtime::AgentClient, agent: conductor_ai::Agent) -> conductor_ai_runtime::Result<()> {
    /// client.schedule("morning-digest", "30 9 * * MON-FRI", &agent, "Sum up yesterday's tickets.").await?;
    /// # Ok(()) }
    /// ```
    pub async fn schedule(
        &self,
        name: &str,
        cron: &str,
        agent: &Agent,
        input: impl Into<RunInput>,
    ) -> Result<Schedule> {
        let (name, input) = (checked(name)?, input.into());
        if agent_spec(agent).is_stateful() {
            return Err(deploy::stateful_elsewhere(agent.name()));
        }
        if input.is_for_one_start() {
            return Err(Error::invalid(
                "a schedule takes no idempotency key, conversation or timeout; set the timeout on the agent",
            ));
        }
        let (cron, version) = (self.checked_cron(cron).await?, self.make_current(agent).await?);
        let mut draft = input.to_draft(&version.deployment)?;
        check_input(agent_spec(agent), &draft.opening.prompt)?;
        files::put_back(&mut draft, &self.engine).await?;
        let opening = draft.opening;
        warn_unless_served(&self.engine, &version.deployment, true).await?;
        match &self.engine {
            Engine::Conductor(own) => {
                let replaced: Option<Stored> =
                    own.api.get(&["scheduler", "schedules", name]).json_if_found().await?;
                let schedule = json!({
                    "name": name,
                    "cronExpression": cron,
                    "zoneId": "UTC",
                    "paused": replaced.is_some_and(|replaced| replaced.paused),
                    "startWorkflowRequest": own.scheduled_start(&version, &opening)?,
                });
                own.api.post(&["scheduler", "schedules"], &schedule).json().await.map(Stored::into_schedule)
            }
            #[cfg(feature = "embedded")]
            Engine::Embedded(own) => own.schedule(name, cron, &version, opening).await.map(schedule_of),
        }
    }

    /// The schedules of the agent with this name.
    pub async fn schedules(&self, agent: &str) -> Result<Vec<Schedule>> {
        match &self.engine {
            Engine::Conductor(own) => {
                let request = own.api.get(&["scheduler", "schedules"]).query("workflowName", agent.trim());
                Ok(request.json::<Vec<Stored>>().await?.into_iter().map(Stored::into_schedule).collect())
            }
            #[cfg(feature = "embedded")]
            Engine::Embedded(own) => {
                Ok(own.schedules(agent.trim()).await?.into_iter().map(schedule_of).collect())
            }
        }
    }

    /// Keeps a schedule from firing. Runs that it has started go on.
    pub async fn pause_schedule(&self, name: &str) -> Result<()> {
        self.set_paused(checked(name)?, true).await
    }

    /// Lets a schedule fire again. One that is not paused is left as it is.
    pub async fn resume_schedule(&self, name: &str) -> Result<()> {
        self.set_paused(checked(name)?, false).await
    }

    /// Removes a schedule. The agent stays deployed.
    pub async fn delete_schedule(&self, name: &str) -> Result<()> {
        let name = checked(name)?;
        match &self.engine {
            Engine::Conductor(own) => {
                find(&own.api, name).await?;
                own.api.request(Method::DELETE, &["scheduler", "schedules", name]).done().await
            }
            #[cfg(feature = "embedded")]
            Engine::Embedded(own) => own.delete_schedule(name).await,
        }
    }

    async fn set_paused(&self, name: &str, is_paused: bool) -> Result<()> {
        match &self.engine {
            Engine::Conductor(own) if find(&own.api, name).await?.paused == is_paused => Ok(()),
            Engine::Conductor(own) => {
                let route = ["scheduler", "schedules", name, if is_paused { "pause" } else { "resume" }];
                own.api.request(Method::PUT, &route).done().await
            }
            #[cfg(feature = "embedded")]
            Engine::Embedded(own) => own.set_paused(name, is_paused).await,
        }
    }

    /// The server stores any expression, and never fires one that it cannot read.
    async fn checked_cron(&self, cron: &str) -> Result<String> {
        let fields: Vec<&str> = cron.split_whitespace().collect();
        let cron = format!("{}{}", if fields.len() == 5 { "0 " } else { "" }, fields.join(" "));
        if matches!(fields[..], [.., day, _, weekday] if ![day, weekday].iter().any(|field| ["*", "?"].contains(field)))
            && (5..=6).contains(&fields.len())
        {
            return Err(Error::invalid(format!(
                "`{cron}` names days of the month and of the week, and the server, unlike cron, fires only when both match; make two schedules"
            )));
        }
        let never = Error::invalid(format!(
            "`{cron}` is not a cron expression that ever matches; write one such as `30 9 * * MON-FRI`"
        ));
        let api = match &self.engine {
            Engine::Conductor(own) => &own.api,
            #[cfg(feature = "embedded")]
            Engine::Embedded(_) => return if Embedded::ever_matches(&cron) { Ok(cron) } else { Err(never) },
        };
        let request =
            api.get(&["scheduler", "nextFewSchedules"]).query("cronExpression", &cron).query("limit", "1");
        match request.json_once::<Vec<Value>>().await {
            Ok(times) if !times.is_empty() => Ok(cron),
            Err(error) if !matches!(error.status(), Some(400 | 500)) => Err(error),
            _ => Err(never),
        }
    }
}

async fn find(api: &Api, name: &str) -> Result<Stored> {
    let found = api.get(&["scheduler", "schedules", name]).json_if_found().await?;
    found.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("the server has no schedule `{name}`")))
}

/// The server stores any name, even one that no route can then reach.
fn checked(name: &str) -> Result<&str> {
    let name = name.trim();
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_word && (1..=MAX_NAME_LENGTH).contains(&name.len()) && name != "search" {
        return Ok(name);
    }
    Err(Error::invalid(format!(
        "a schedule's name is 1 to {MAX_NAME_LENGTH} letters, digits, `_` or `-`, and not `search`"
    )))
}
