//! Teams.
//!
//! The server's steps for a strategy join text in scripts, where it would fill in secrets, and turn
//! the state into strings. They are kept, and are given only what they cannot harm: inert text, and
//! the whole state packed into one sealed string. Each member's own amended workflow takes the place
//! of the one that the server compiled from its outline.

use conductor_ai::__runtime::{AgentSpec, Job, Team};
use conductor_ai::Strategy;
use serde_json::{Value, json};

use super::chain::Chain;
use super::compiled::Surprise;
use super::script::Script;
use crate::deploy::workflow::{Step, at};
use crate::payload::{FORMAT, PACKED};
use crate::sealed::{literal, seal};

/// What a guardrail's judge is made from, as it is from a lone agent's model call.
pub(super) fn model_step(agent: &AgentSpec) -> Step {
    let provider = agent.model.as_deref().and_then(|model| model.split('/').next());
    let inputs = agent
        .base_url
        .as_ref()
        .map_or(Value::Null, |url| literal(json!({"llmProvider": provider, "baseUrl": url})));
    Step { name: "LLM_CHAT_COMPLETE".to_owned(), ..Step::new("LLM_CHAT_COMPLETE", String::new(), inputs) }
}

pub(super) fn add(
    run: &mut Chain<'_>,
    team: &Team,
    tasks: &[Step],
    members: &[(String, Value)],
    jobs: &[Job],
) -> Result<(), Surprise> {
    let open = run.inline("open", Script::new(include_str!("js/open_team.js")), Value::Null);
    let mut rewiring =
        Rewiring { run, team, members, open, latest: None, outputs: Vec::new(), worker_tasks: Vec::new() };
    let mut tasks = json!(tasks);
    rewiring.walk(&mut tasks);
    let Rewiring { outputs, worker_tasks, .. } = rewiring;
    if let Some(task) = worker_tasks.iter().find(|task| jobs.iter().all(|job| job.task != **task)) {
        return Err(format!("it has the task `{task}`, which nothing would serve"));
    }
    if let Some((name, _)) = members.iter().find(|(name, _)| outputs.iter().all(|(found, _)| found != name)) {
        return Err(format!("it has no step for the member `{name}`"));
    }
    run.steps.extend(serde_json::from_value::<Vec<Step>>(tasks).map_err(|error| error.to_string())?);

    let output_of = |part| at(&run.reference(part), "output");
    let (mode, mut inputs) = match &team.strategy {
        Strategy::Sequential(_) => ("sequential", json!({"members": outputs})),
        Strategy::Parallel => ("parallel", json!({"members": outputs})),
        Strategy::Handoff | Strategy::Router(_) => {
            ("summary", json!({"summary": output_of("final"), "route": output_of("route_norm")}))
        }
        Strategy::Swarm(..) => {
            ("summary", json!({"summary": output_of("final"), "handoff": output_of("handoff_check")}))
        }
        Strategy::RoundRobin(_) | Strategy::Random(_) | Strategy::Manual(_) => {
            ("transcript", json!({"transcript": "${workflow.variables.conversation}"}))
        }
        _ => return Err("its strategy is not one that the server compiles".to_owned()),
    };
    inputs["packed"] = json!("${workflow.variables._agent_state}");
    if worker_tasks.contains(&format!("{}_termination", run.agent.name)) {
        inputs["termination"] = json!(output_of("termination"));
    }
    close(run, Script::new(include_str!("js/close_team.js")).config(&json!({"mode": mode})), inputs);
    Ok(())
}

/// Adds `script`, which returns the team's answer and its context in one record.
pub(super) fn close(run: &mut Chain<'_>, script: Script, inputs: Value) {
    run.admit("close", script, inputs);
    let closed = run.inline("closed", Script::new(include_str!("js/closed_team.js")), Value::Null);
    run.context = at(&closed, "output.result.context");
}

struct Rewiring<'a> {
    run: &'a Chain<'a>,
    team: &'a Team,
    members: &'a [(String, Value)],
    open: String,
    /// In a pipeline, the step of the stage before.
    latest: Option<String>,
    /// Each member's name, and the expression for its output.
    outputs: Vec<(String, String)>,
    worker_tasks: Vec<String>,
}

impl Rewiring<'_> {
    fn walk(&mut self, value: &mut Value) {
        match value {
            Value::Object(_) if value["taskReferenceName"].is_string() => {
                self.step(value);
                for inner in ["decisionCases", "defaultCase", "loopOver", "forkTasks"] {
                    value.get_mut(inner).into_iter().for_each(|steps| self.walk(steps));
                }
            }
            Value::Object(cases) => cases.values_mut().for_each(|steps| self.walk(steps)),
            Value::Array(steps) => steps.iter_mut().for_each(|step| self.walk(step)),
            _ => {}
        }
    }

    fn step(&mut self, step: &mut Value) {
        for (input, key) in [("prompt", "prompt"), ("conversation", "prompt"), ("ctx", "context")] {
            if let Some(Value::String(text)) = step["inputParameters"].get_mut(input) {
                *text = text.replace(
                    &at("workflow.input", key),
                    &at(&self.open, &format!("output.result.team.{key}")),
                );
            }
        }
        let reference = step["taskReferenceName"].as_str().unwrap_or_default().to_owned();
        let is = |part| reference == self.run.reference(part);
        match step["type"].as_str().unwrap_or_default() {
            "SUB_WORKFLOW" if is("router") => {
                self.walk(&mut step["subWorkflowParam"]["workflowDefinition"]["tasks"])
            }
            "SUB_WORKFLOW" => self.member(step, &reference),
            "LLM_CHAT_COMPLETE" => {
                let own = model_step(self.run.agent).inputs;
                if own.get("llmProvider") == Some(&step["inputParameters"]["llmProvider"]) {
                    step["inputParameters"]["baseUrl"] = own["baseUrl"].clone();
                }
            }
            "INLINE" if is("select") => self.select(step),
            // Nothing reads it, and a `-` in a member's name breaks its script.
            "INLINE" if is("aggregate") => {
                step["inputParameters"] = json!({"evaluatorType": "graaljs", "expression": "0"})
            }
            "HUMAN" => {
                step["inputParameters"]["wait"] =
                    json!(seal(&json!({"kind": "selection", "agents": self.names()})))
            }
            // Turning the person's choice into a number needs no worker.
            "SIMPLE" if is("process_selection") => {
                let script = Script::new(include_str!("js/selection.js")).config(&json!(self.names()));
                step["type"] = json!("INLINE");
                step["inputParameters"]["evaluatorType"] = json!("graaljs");
                step["inputParameters"]["expression"] = json!(script.source());
            }
            "SWITCH" if is("switch") && matches!(self.team.strategy, Strategy::Manual(_)) => {
                step["inputParameters"]["switchCaseValue"] =
                    json!(at(&self.run.reference("process_selection"), "output.result"));
            }
            "SIMPLE" => {
                let packed =
                    self.latest.as_ref().map_or("workflow.variables._agent_state".to_owned(), |stage| {
                        format!("{stage}.output.context")
                    });
                let context = format!("${{{packed}['{PACKED}']}}");
                let transcript = step["inputParameters"]["conversation"].take();
                step["inputParameters"] =
                    json!({"format": FORMAT, "context": context, "credentials": self.run.agent.credentials});
                if is("router") {
                    step["inputParameters"]["record"] = transcript;
                }
                // The server would write a `-` in the team's name as `_`.
                if is("termination") {
                    step["name"] = json!(format!("{}_termination", self.run.agent.name));
                }
                self.worker_tasks.extend(step["name"].as_str().map(str::to_owned));
            }
            _ => {}
        }
    }

    fn member(&mut self, step: &mut Value, reference: &str) {
        let compiled_name = step["subWorkflowParam"]["name"].as_str().unwrap_or_default();
        let is_swarm = matches!(self.team.strategy, Strategy::Swarm(..));
        let name = compiled_name.strip_suffix("_swarm_wf").filter(|_| is_swarm).unwrap_or(compiled_name);
        let Some((name, workflow)) = self.members.iter().find(|(member, _)| member == name) else { return };
        step["subWorkflowParam"] = workflow.clone();
        // These two travel with the state.
        step["inputParameters"]["media"] = json!([]);
        step["inputParameters"]["session_id"] = json!("");
        if matches!(self.team.strategy, Strategy::Sequential(_)) {
            // After a gate, the server stops passing the state on.
            if let Some(stage) = self.latest.replace(reference.to_owned()) {
                step["inputParameters"]["context"] = json!(at(&stage, "output.context"));
            }
        }
        self.outputs.push((name.clone(), at(reference, "output")));
    }

    /// The server begins with the second member, and picks by the turn's number whoever spoke last.
    fn select(&self, step: &mut Value) {
        let names = self.names();
        let may_follow = |from: &&str| {
            (0..names.len()).filter(|index| self.team.permits(from, names[*index])).collect::<Vec<_>>()
        };
        let config = json!({
            "names": names,
            "next": names.iter().map(may_follow).collect::<Vec<_>>(),
            "isRandom": matches!(self.team.strategy, Strategy::Random(_)),
        });
        let script = Script::new(include_str!("js/select.js")).config(&config);
        step["inputParameters"] = json!({"evaluatorType": "graaljs", "expression": script.source(), "packed": "${workflow.variables._agent_state}"});
    }

    fn names(&self) -> Vec<&str> {
        self.members.iter().map(|(name, _)| name.as_str()).collect()
    }
}
