//! Starting a run from a moment of another.

use std::collections::BTreeMap;

use conductor_ai::__runtime::agent_spec;
use conductor_ai::{Agent, ToolResult};
use serde_json::{Value, json};

use super::handle::to_its_end;
use super::input::make_storable;
use super::refusals::{no_such_call, unforkable};
use super::{AgentRuntime, RunHandle, RunInput};
use crate::earlier::{Earlier, check_readable};
use crate::journal::{Fork, Kept};
use crate::machine::{Env, Moment, Run};
use crate::protocol::history::start_of;
use crate::protocol::limits::{MAX_INPUT_BYTES, NOT_RUN, stored_size};
use crate::protocol::payload::{ATTACHMENTS, attachments_in, fork};
use crate::protocol::record::{Entry, Progress, Record};
use crate::protocol::sealed::{seal, tagged};
use crate::{Error, Result, deploy, random_id, workflow};

impl AgentRuntime {
    /// Starts a new run of `agent` from just before one call of another run, which is left as it is.
    ///
    /// The new run has the conversation and the state of that moment. It makes the call again with the same arguments,
    /// and goes on from there. The other calls of that turn keep their results. `agent` is the one that made the
    /// call, as it is now, such as with a mended tool.
    ///
    /// ```no_run
    /// # async fn example(runtime: conductor_ai_runtime::AgentRuntime, mended: conductor_ai::Agent, result: conductor_ai_runtime::RunResult) -> conductor_ai_runtime::Result<()> {
    /// let suspect = &result.tool_calls()[3].call;
    /// let handle = runtime.fork(&mended, result.execution_id(), &suspect.id).await?;
    /// println!("{}", handle.result().await?);
    /// # Ok(()) }
    /// ```
    pub async fn fork(
        &self,
        agent: &Agent,
        execution_id: impl AsRef<str>,
        call_id: &str,
    ) -> Result<RunHandle> {
        let (original, client) = (self.handle(execution_id), self.client());
        #[cfg(feature = "embedded")]
        if let Some(embedded) = &client.embedded {
            return client.started(embedded.fork(agent, &original.execution_id, call_id)).await;
        }
        let id = original.id()?;
        let execution = client.api.execution(id).await.map_err(|error| error.of_run(id))?;
        check_readable(&client.api, id, &execution, start_of(&execution).as_ref()).await?;
        let entries = Earlier::read(&client.api, &execution).await?.entries;
        // The record has only part of a fork's first reply, until that turn has ended.
        let is_whole =
            |moment: &Moment| moment.fork.reply.tool_calls.last().is_some_and(|call| !call.id.is_empty());
        let moment = Run::moment_before(&entries, call_id, Env::unknown())
            .filter(is_whole)
            .ok_or_else(|| no_such_call(id, call_id))?;
        let files = attachments_in(&execution.input).to_vec();
        if let Some(problem) = problem(agent, &moment, &files, client.config.amendments) {
            return Err(Error::invalid(format!("run {id} cannot be forked: {problem}")).of_run(id));
        }
        let mut input = input_at(&moment);
        let trace = input.begin_trace(&client.api, &client.config.tracer, agent.name());
        let (runtime, agent) = (self.clone(), agent.clone());
        let start = async move {
            let start = |input| runtime.start_fork(&agent, input, &moment, &files);
            runtime.client().start_once(agent.name(), input, trace, start).await
        };
        to_its_end(start).await
    }

    async fn start_fork(
        &self,
        agent: &Agent,
        input: RunInput,
        moment: &Moment,
        files: &[Value],
    ) -> Result<RunHandle> {
        let (client, (crew, own_domain)) = (self.client(), self.crew_for(agent, &random_id()).await?);
        let (deployment, workflow) = client.deployer.fork(agent).await?;
        let mut start = input.to_start(&deployment, client.config.domain.as_deref())?;
        start.context.extend(tagged_state(moment));
        start.context.extend((!files.is_empty()).then(|| (ATTACHMENTS.to_owned(), json!(files))));
        make_storable(&client.api, &mut start.context).await;

        let jobs = deploy::jobs(agent).into_iter().filter(|job| job.is_local() || own_domain.is_none());
        let tasks = jobs
            .map(|job| job.task)
            .chain(deployment.external_tasks.into_iter().filter(|_| own_domain.is_none()));
        let domain = own_domain.as_ref().or(start.run_id.as_ref());
        let domains: BTreeMap<_, _> = tasks.filter_map(|task| Some((task, domain?))).collect();
        let mut input = json!({"prompt": start.prompt, "media": [], "context": start.context, "session_id": start.session_id});
        for (key, sealed) in sealed_parts(moment) {
            input[key] = client.api.storable(&sealed).await.into();
        }
        let request = json!({"name": start.name, "version": start.version, "workflowDef": workflow, "taskToDomain": domains, "input": input});
        let handle = self.handle(client.api.start_defined(&request).await?);
        Ok(RunHandle { hosting: Some(crew.host(&handle.execution_id)), ..handle })
    }
}

fn problem(agent: &Agent, moment: &Moment, files: &[Value], has_amendments: bool) -> Option<String> {
    let spec = agent_spec(agent);
    let [conversation, reply] = sealed_parts(moment).map(|(_, sealed)| stored_size(&sealed));
    let files_bytes: usize = files.iter().filter_map(Value::as_str).map(str::len).sum();
    let bytes = conversation + reply + stored_size(&seal(&moment.opening.state)) + files_bytes / 2;
    Some(if let Some(problem) = unforkable(agent, &moment.opening.name) {
        problem
    } else if !has_amendments {
        "the server's own workflow cannot begin in a turn; turn amendments on".to_owned()
    } else if !files.is_empty() && !spec.takes_attachments() {
        "it has files from memory, so the agent needs a `Model::hosted`".to_owned()
    } else if bytes > MAX_INPUT_BYTES {
        format!(
            "it had {bytes} bytes by then, and a run can begin with {MAX_INPUT_BYTES}; choose an earlier call"
        )
    } else if reply > workflow::room_for_calls(spec) {
        format!(
            "that turn takes {reply} bytes with its other results, and has room for {}; choose another call",
            workflow::room_for_calls(spec)
        )
    } else {
        return None;
    })
}

/// Only computed instructions are shown its prompt, since the conversation has that already.
fn input_at(moment: &Moment) -> RunInput {
    let prompt = Some(&*moment.opening.prompt).filter(|text| !text.trim().is_empty());
    moment.opening.session.iter().fold(RunInput::new(prompt.unwrap_or("Go on.")), RunInput::session_id)
}

fn tagged_state(moment: &Moment) -> impl Iterator<Item = (String, Value)> {
    moment.opening.state.clone().into_iter().map(|(key, value)| (key, tagged(value)))
}

fn sealed_parts(Moment { fork, .. }: &Moment) -> [(&'static str, String); 2] {
    let entries: Vec<Entry> = fork.conversation.iter().map(Entry::from).collect();
    [
        (fork::MOMENT, seal(&json!({"entries": entries, "turn": fork.turns.saturating_add(1)}))),
        (fork::REPLY, seal(&record_of(fork))),
    ]
}

/// A workflow keeps only the results that hooks and guardrails have seen.
fn record_of(Fork { reply, kept, .. }: &Fork) -> Record {
    let mut calls: Vec<Progress> = reply.tool_calls.iter().cloned().map(Progress::from).collect();
    let mut all_changes = Vec::new();
    for (index, call) in calls.iter_mut().enumerate() {
        if let Some(Kept { result, changes, is_checked: true }) = kept.get(&index)
            && *result != ToolResult::Error(NOT_RUN.to_owned())
        {
            (call.result, call.kept) = (Some(result.clone()), true);
            all_changes.push(json!({"updates": changes.updates, "removals": changes.removals}));
        }
    }
    let (text, reasoning) = (reply.text.clone(), reply.reasoning.clone());
    let rest = [("changes".to_owned(), all_changes.into())].into_iter().collect();
    Record { text, calls, reasoning, rest, ..Record::default() }
}
